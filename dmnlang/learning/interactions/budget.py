"""The counted work of a scan, and the default depth of a search. A unit of work is about a nanosecond of one core."""

from dataclasses import dataclass, replace
from math import comb, inf, log2
from typing import Self

import numpy as np

from dmnlang.counting.index import BitsetIndex
from dmnlang.data.dataset import Dataset
from dmnlang.distribution.information import G2_PER_BIT
from dmnlang.learning.options import Options

MAX_DEFAULT_ORDER, MAX_DEFAULT_LOOKAHEAD = 4, 3
LARGE_WORK_BUDGET = 60e9
"""For triples, without which a search misses the commonest pseudo-independent sets."""
MEDIUM_WORK_BUDGET = 2e9
SMALL_WORK_BUDGET = 5e6
"""For scans that rarely change the result."""
TINY_WORK_BUDGET, MAX_NARROW_VARIABLES = 1.5e5, 15
"""For steps of three links after a scan of triples, which finds nearly all of them, on more variables than this."""
MIN_SKETCHED_SIZE = 4
SKETCH_Z_AT_ZERO_GAIN = 4.0
"""The expected z-score of an interaction that saves just its parameters' cost. A clique needs about 1.7 times that."""
MAX_SKETCH_BYTES = 1 << 29


@dataclass(frozen=True)
class WorkModel:
    """The properties of a table that determine the work of screening a set of its variables."""

    variable_count: int
    """Not counting constants."""
    mean_size: float
    word_count: float
    """The length of a bit set."""
    density: float
    """The mean share of cases outside a variable's reference state."""
    case_count: float

    @classmethod
    def from_index(cls, cases: BitsetIndex) -> Self:
        sizes = [size for size in cases.sizes.tolist() if size > 1] or [2]
        count, mean_size = len(sizes), sum(sizes) / len(sizes)
        density = float(cases.bit_weights.sum()) / cases.bit_total / count
        return cls(count, mean_size, int(np.count_nonzero(cases.word_weights)), density, cases.total)

    @classmethod
    def from_data(cls, data: Dataset) -> Self:
        """Assume evenly filled states, so that no pass over the cases is needed."""
        sizes = [size for variable in data.variables if (size := len(variable.states)) > 1] or [2]
        mean_size, case_count = sum(sizes) / len(sizes), data.design.effective_size
        distinct_bits = 2 ** min(sum(map(log2, sizes)), 64) * log2(case_count + 1)
        row_bits = data.design.row_count * log2(case_count + 1)
        return cls(
            len(sizes), mean_size, 1 + min(case_count, distinct_bits, row_bits) / 64, 1 - 1 / mean_size, case_count
        )

    def estimate_work(self, member_count: int, set_count: int | None = None) -> float:
        """Return the work of screening `set_count` sets of `member_count` variables; by default, all of them."""
        size, word_count = self.mean_size, self.word_count
        table_work = 6.0 if size**member_count <= 8 else 1.2 * size**member_count
        adder_work = 0.3 * word_count * self.density ** (member_count - 1) * (size - 1)
        prefix_work = 100 + 6 * word_count * (size - 1) ** (member_count - 1) + 16 * table_work
        work = table_work + adder_work + prefix_work * min(member_count / self.variable_count, 1)
        return float(min(comb(self.variable_count, member_count) if set_count is None else set_count, 10**30) * work)

    def count_sketch_pairs(self, size: float, bits_per_df: float) -> float:
        """Return the length that sketches need for triples of variables with `size` answers."""
        g2_per_df = G2_PER_BIT * max(bits_per_df, 1e-9)
        return (SKETCH_Z_AT_ZERO_GAIN * self.case_count / g2_per_df) ** 2 / (size - 1) ** 3

    def estimate_sketch_work(self, size: float, bits_per_df: float) -> float:
        """Return the work of screening all triples on sketches, or infinity if they do not apply."""
        count = self.variable_count
        pair_count = self.count_sketch_pairs(size, bits_per_df) if size >= MIN_SKETCHED_SIZE else inf
        if count * (pair_count / 3 + 24 * count) > MAX_SKETCH_BYTES:
            return inf
        prefix_work = pair_count * (0.03 + 3 / size**2)
        return comb(count, 3) * (8 + pair_count / size**2 / 200) + comb(count, 2) * prefix_work + count * pair_count


def choose_search_depth(data: Dataset, options: Options) -> Options:
    """Return `options` with `order` and `lookahead`, where unset, as the highest whose work fits its budget."""
    if options.order and options.lookahead:
        return options
    model = WorkModel.from_data(data)
    order = options.order or _choose_order(
        model, options.penalty * options.scoring.compute_parameter_bits(model.case_count)
    )
    return replace(options, order=order, lookahead=options.lookahead or _choose_lookahead(model, options, order))


def _choose_order(model: WorkModel, bits_per_df: float) -> int:
    if min(model.estimate_work(3), model.estimate_sketch_work(model.mean_size, bits_per_df)) > LARGE_WORK_BUDGET:
        return 2
    return MAX_DEFAULT_ORDER if model.estimate_work(MAX_DEFAULT_ORDER) <= SMALL_WORK_BUDGET else 3


def _choose_lookahead(model: WorkModel, options: Options, order: int) -> int:
    """Return 3, 2 or 1.

    Three links can join any three unlinked variables. Two links can join any variable to any link, and there are about
    as many links as variables. The full search finds most such steps in its later passes, and more so after a scan of
    triples, so it gives them smaller budgets. A directed search continues from its result, and finds the rest.
    """
    if options.search == "full" and order > 2:
        triple_budget = SMALL_WORK_BUDGET if model.variable_count <= MAX_NARROW_VARIABLES else TINY_WORK_BUDGET
        pair_budget = 0 if options.directed else SMALL_WORK_BUDGET
    elif options.search == "full":
        triple_budget, pair_budget = SMALL_WORK_BUDGET, MEDIUM_WORK_BUDGET
    else:
        triple_budget = pair_budget = LARGE_WORK_BUDGET
    if model.estimate_work(3) <= triple_budget:
        return MAX_DEFAULT_LOOKAHEAD
    return 2 if model.estimate_work(3, model.variable_count**2) <= pair_budget else 1
