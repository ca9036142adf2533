"""The search of all sets of variables for those with the strongest interactions."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import combinations
from math import comb, inf, log2
from time import thread_time

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.index import BitsetIndex
from dmnlang.jit.vectors import LANES
from dmnlang.learning.interactions.budget import MIN_SKETCHED_SIZE, SMALL_WORK_BUDGET, WorkModel
from dmnlang.learning.interactions.fitting import TermFitter
from dmnlang.learning.interactions.scores import StateScores
from dmnlang.learning.interactions.screening import LaneLayout, Screener
from dmnlang.learning.interactions.sharding import ScanMonitor, SubsetShard, plan_waves
from dmnlang.model.fit_metadata import Score
from dmnlang.parallel.tasks import open_task_pool
lazy from dmnlang.learning.interactions.sketching import Sketches

type RankedSets = list[tuple[float, tuple[int, ...]]]
"""Gains with their sets, best first."""

MIN_SKETCH_PAIRS = 4096
MAX_UNSCREENED_CELLS = 4096
"""Sets whose tables have about this many cells in all are fitted faster than a screen is set up."""
_TIE_BITS = 1e-4


class InteractionScan:
    """Finds the `top` sets by gain: the data bits of a set's better term, less its cost in parameters and naming.

    A term qualifies if its gain is positive, or if its data bits reach `critical_bits[df]`.
    """

    critical_bits: Floats = np.empty(0)

    def __init__(
        self,
        cases: BitsetIndex,
        scores: StateScores,
        score: Score,
        top: int,
        *,
        target: int | None = None,
        excluded: Collection[int] = (),
        sketched: bool = False,
    ) -> None:
        """With `target`, every set holds it. With `sketched`, a long scan of many states screens on sketches."""
        self._cases, self._scores, self._top, self._target = cases, scores, top, target
        self.bits_per_df = score.penalty * score.compute_parameter_bits(cases.total)
        self._naming_weight, self._sketched = score.penalty, sketched
        self._dfs = scores.answer_counts - 1
        is_scanned = self._dfs > 0
        is_scanned[[*excluded, *([] if target is None else [target])]] = False
        order = np.lexsort((cases.entropies.round(6), cases.sizes, self._dfs, cases.first < 0))
        self._order = order[is_scanned[order]]  # sparse variables come first, because prefixes of them have few cases
        self._padding = -len(self._order) % LANES
        """The unused lanes. They lie in the first block, which the fewest prefixes need."""
        self._work_model, self._max_size = WorkModel.from_index(cases), 0

    def count_sets(self, size: int) -> int:
        return comb(len(self._order), self._count_free_members(size))

    def count_trend_sets(self, size: int) -> int:
        """Return the number of sets of ordered variables that are not all binary."""
        is_ordered, dfs, free_count = self._scores.is_ordered, self._dfs, self._count_free_members(size)
        if self._target is not None and not is_ordered[self._target]:
            return 0
        binary_count = (is_ordered & (dfs == 1))[self._order].sum() * (self._target is None or dfs[self._target] == 1)
        return comb(int(is_ordered[self._order].sum()), free_count) - comb(int(binary_count), free_count)

    def estimate_work(self, size: int) -> float:
        return self._work_model.estimate_work(size, self.count_sets(size))

    def compute_cost_bits(self, size: int, df: Floats | float) -> Floats:
        """Return the cost of a term's parameters, and of naming its set among all of `size` members."""
        return np.asarray(self._naming_weight * log2(self.count_sets(size)) + df * self.bits_per_df)

    def find_best_sets(self, sizes: range) -> RankedSets:
        """Return the best sets of these `sizes`. A shard only needs to beat the results that are already known."""
        work = {size: self.estimate_work(size) for size in sizes if self.count_sets(size)}
        hint = "lower order=, keep fewer variables, or use interactions with target="
        monitor = ScanMonitor("scanning for interactions", sum(map(self.count_sets, work)), hint)
        if not work:
            return []
        self._max_size, mean_size = max(work), self._work_model.mean_size
        cell_count = sum(self.count_sets(size) * mean_size**size for size in work)
        if cell_count * (1 + self._work_model.word_count / 64) <= MAX_UNSCREENED_CELLS:
            return self._fit_all_sets(work)
        self._sketches: Sketches | None = None
        if self._sketched and 3 in work:
            self._sketches, work[3] = self._create_sketches(work[3])
        if self._sketches is None:
            _ = self._layout  # built once here, rather than by each thread or worker
        ranked: RankedSets = []
        self._best_gains = np.empty(0)  # local tasks read it as it grows; remote ones get each wave's `min_gain`
        with open_task_pool(InteractionScan._scan_shard, self, remote=True) as run:
            for size in work:
                for wave in plan_waves(len(self._order) - 1, self._count_free_members(size) - 1, work[size]):
                    min_gain = self._find_min_gain(self._best_gains)
                    for found, seconds in run([(shard, min_gain) for shard in wave]):
                        if found:
                            ranked = self._select_best(ranked + found)
                            self._best_gains = np.array([gain for gain, _ in ranked])
                        monitor.record_shard(work[size] / sum(work.values()) / wave[0].shard_count, seconds)
        return ranked

    def _fit_all_sets(self, sizes: Iterable[int]) -> RankedSets:
        fitter = TermFitter(self._cases, self._scores)
        ranked: RankedSets = []
        fixed = () if self._target is None else (self._target,)
        for size in sizes:
            sets = [(*fixed, *free) for free in combinations(self._order.tolist(), self._count_free_members(size))]
            sorted_sets = np.sort(np.array(sets, np.int32))
            gains = self._compute_gains(fitter, sorted_sets, -inf)
            ranked += _list_sets(gains[gains > -inf], sorted_sets[gains > -inf])
        return self._select_best(ranked)

    def _select_best(self, ranked: RankedSets) -> RankedSets:
        return sorted(ranked, key=lambda entry: (-entry[0], entry[1]))[: self._top]

    def _find_min_gain(self, gains: Floats) -> float:
        """Return the gain that a set must exceed to rank among the `top` of `gains`."""
        return float(np.partition(gains, -self._top)[-self._top]) - _TIE_BITS if len(gains) >= self._top else -inf

    def _count_free_members(self, size: int) -> int:
        return size - (self._target is not None)

    def _create_sketches(self, exact_work: float) -> tuple[Sketches | None, float]:
        """Return sketches if they save work on a long scan of triples, and the scan's work."""
        variables = self._order[self._cases.first[self._order] >= 0]
        if exact_work <= SMALL_WORK_BUDGET or len(variables) < 3:
            return None, exact_work
        size = max(int(self._dfs[variables[len(variables) // 4]]) + 1, MIN_SKETCHED_SIZE)  # the lower quartile
        work = self._work_model.estimate_sketch_work(size, self.bits_per_df)
        if work > exact_work / 2 or self._dfs[variables[-3:]].prod() < (size - 1) ** 3:
            return None, exact_work
        pair_count = max(int(self._work_model.count_sketch_pairs(size, self.bits_per_df)), MIN_SKETCH_PAIRS)
        return Sketches(self._cases, self._scores, variables, pair_count, (size - 1) ** 3), work

    @cached_property
    def _layout(self) -> LaneLayout:
        layout = LaneLayout(self._cases, np.append(np.full(self._padding, -1), self._order), self._scores)
        if self._count_free_members(self._max_size) > 2:
            layout.cache_pair_counts()
        elif self._target is not None:
            layout.cache_pair_counts(self._target)
        return layout

    def _compute_min_bits(self, size: int, dfs: Ints, min_gain: float) -> Floats:
        """Return the data bits that a term with `dfs` degrees of freedom needs to qualify and to beat `min_gain`."""
        costs = self.compute_cost_bits(size, dfs.astype(np.float64))
        if not len(self.critical_bits):
            return costs + max(min_gain, 0)
        critical_bits = np.append(self.critical_bits, inf).take(dfs, mode="clip")
        return np.asarray(np.maximum(np.minimum(costs, critical_bits), costs + min_gain))

    def _scan_shard(self, item: tuple[SubsetShard, float]) -> tuple[RankedSets, float]:
        """Screen one shard and fit the sets that pass. Return the best of them, and the processor time taken."""
        start_time, (shard, min_gain) = thread_time(), item
        subsets = shard.list_subsets()[::-1]  # dense variables first: their larger gains raise the threshold early
        size, known_gains = shard.size + 1 + (self._target is not None), self._best_gains
        min_gain = max(min_gain, self._find_min_gain(known_gains))
        offsets, discounts = np.empty(len(subsets)), np.empty(len(self.critical_bits))
        all_dfs = np.arange(len(discounts))

        def set_thresholds() -> None:
            offsets[:] = self.compute_cost_bits(size, 0) + max(min_gain, 0)
            if len(discounts):
                discounts[:] = offsets[0] + all_dfs * self.bits_per_df - self._compute_min_bits(size, all_dfs, min_gain)

        set_thresholds()
        best_sets, best_gains, fitter = np.empty((0, size), np.int32), np.empty(0), None
        for hits in self._iterate_hits(subsets, offsets, discounts):
            fitter = fitter or TermFitter(self._cases, self._scores)
            hits.sort(axis=1)
            gains = self._compute_gains(fitter, hits, min_gain)
            best_sets, best_gains = np.concatenate([best_sets, hits]), np.concatenate([best_gains, gains])
            min_gain = max(min_gain, self._find_min_gain(np.concatenate([known_gains, best_gains])))
            best_sets, best_gains = best_sets[best_gains > min_gain], best_gains[best_gains > min_gain]
            set_thresholds()
        return self._select_best(_list_sets(best_gains, best_sets)), thread_time() - start_time

    def _iterate_hits(self, subsets: Ints, offsets: Floats, discounts: Floats) -> Iterator[Sets]:
        """Yield the sets that pass the screens. `subsets` are the prefixes, as positions in the scan's order."""
        first_positions = subsets[:, -1] + 1 if subsets.shape[1] else np.zeros(1, np.int64)
        if self._sketches is not None and subsets.shape[1] == 2:
            yield from self._sketches.iterate_hits(subsets, first_positions)
            is_pending = first_positions < len(self._order)
            subsets, first_positions = subsets[is_pending], first_positions[is_pending]
        if len(subsets):
            prefixes = self._order[subsets].astype(np.int32)
            if self._target is not None:
                prefixes = np.insert(prefixes, 0, self._target, axis=1)
            screener = Screener(self._layout, prefixes.shape[1] + 1, self.bits_per_df)
            yield from screener.iterate_hits(prefixes, offsets, first_positions + self._padding, discounts)

    def _compute_gains(self, fitter: TermFitter, sets: Sets, min_gain: float) -> Floats:
        """Return the gain of each set's better qualifying term, or −inf."""
        size, dfs = sets.shape[1], np.ones((len(sets), 2), np.int64)
        dfs[:, 0] = np.minimum(self._dfs[sets].prod(axis=1, dtype=np.float64), 1e18)
        min_bits = self._compute_min_bits(size, dfs, min_gain)
        min_bits[(dfs[:, 0] == 1) | ~self._scores.is_ordered[sets].all(axis=1), 1] = inf
        gains = fitter.compute_data_bits(sets, min_bits) - self.compute_cost_bits(size, dfs.astype(np.float64))
        return np.asarray(gains.max(axis=1).round(6))


def _list_sets(gains: Floats, sets: Sets) -> RankedSets:
    return list(zip(gains.tolist(), map(tuple, sets.tolist()), strict=True))
