"""Sampling the tables that share all their lower-order margins with the observed one: its fibre.

Without the interaction, a table's probability given those margins is proportional to 1 / Π count!. A
reversible chain with that distribution runs from the observed table in both directions of time, the table
taking a random index in the sequence. Its rank is then uniform under the null however slowly the chain
mixes, and even if it cannot reach the whole fibre (Besag & Clifford 1989). Poor mixing costs only power.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from dmnlang.arrays import Floats, Ints
from dmnlang.distribution.information import compute_log_ratios
from dmnlang.learning.parameters.loglinear import fit_lower_order
from dmnlang.progress import get_observer
from dmnlang.stats.fibre_kernels import walk_fibre
from dmnlang.stats.significance import MAX_BATCH_ELEMENTS, Simulation, choose_simulation_count, compute_n_log_n
from dmnlang.stats.sparse_table import SparseContingencyTable

MIN_MOVES, DENSE_MOVES_PER_DF, SPARSE_MOVES_PER_DF = 16, 3, 12
"""The moves proposed between two sampled tables. Consecutive statistics then correlate by about 0.3 at most."""
MIN_DENSE_COUNT = 2
"""Below this median fitted count, most moves are rejected."""
MAX_TABULATED_COUNT = 1 << 12
FITTING_CYCLES = 12
"""For a weighted table's statistic. The rank is valid for any number that the data and the samples share."""


def sample_fibres(table: SparseContingencyTable, strata: Sequence[tuple[slice, Ints]], seed: int) -> Simulation:
    """Return a statistic that orders tables as the test's does, for the data and for other tables of its fibre.

    A stratum is a range of the cells of `table`, with the tested variables' states there, numbered without gaps.
    """
    rng = np.random.default_rng(seed)
    axes = list(range(len(strata[0][1])))
    cases = None
    if table.design.is_weighted:
        given_count = len(table.states) - len(axes)
        axes.append(axes.pop(table.find_least_weighted_axis(range(given_count, len(table.states))) - given_count))
        cases = table.list_case_cells(), table.list_case_weights()
    chains = [_FibreChain(table.counts[cells], states[axes], _select_cases(cases, cells)) for cells, states in strata]
    total = choose_simulation_count(sum(chain.work_per_sample for chain in chains))
    earlier_count = int(rng.integers(total + 1))
    runs = [
        sum(chain.draw_statistics(length, rng) for chain in chains) for length in (earlier_count, total - earlier_count)
    ]
    stationary = np.concatenate([np.asarray(run)[total // 4 :] for run in runs])
    return Simulation("exact-conditional", sum(chain.observed for chain in chains), np.concatenate(runs), stationary)


def _select_cases(cases: tuple[Ints, Floats] | None, cells: slice) -> tuple[Ints, Floats] | None:
    """Return the cell, counted from the start of `cells`, and the weight of each case in `cells`."""
    if cases is None:
        return None
    start, stop = np.searchsorted(cases[0], [cells.start, cells.stop])
    return cases[0][start:stop] - cells.start, cases[1][start:stop]


class _FibreChain:
    """The Markov chain of one stratum."""

    def __init__(self, counts: Floats, states: Ints, cases: tuple[Ints, Floats] | None) -> None:
        """`counts` and `states` describe the occupied cells. With weights, `cases` has each case's cell and weight."""
        self._start = start = np.zeros(states.max(axis=1) + 1, np.int64)
        start[tuple(states)] = counts
        self._inverse_fitted = 1 / np.maximum(fit_lower_order(start.astype(np.float64)), 1e-9).ravel()
        self._log_factorials = np.log(np.arange(min(int(counts.sum()), MAX_TABULATED_COUNT) + 1).clip(1)).cumsum()
        self._assigner = None if cases is None else _WeightAssigner(states[:, cases[0]], cases[1], start.shape)
        is_dense = np.median(self._inverse_fitted) * MIN_DENSE_COUNT < 1 + 1e-6
        moves_per_df = DENSE_MOVES_PER_DF if is_dense else SPARSE_MOVES_PER_DF
        self._move_count = max(MIN_MOVES, moves_per_df * prod(size - 1 for size in start.shape))
        element_count = start.size + (0 if cases is None else len(cases[0]))
        self._batch_size = max(1, MAX_BATCH_ELEMENTS // max(element_count, self._move_count * start.ndim))
        self.work_per_sample = self._move_count * 2 ** (start.ndim + 2) + element_count * (start.ndim if cases else 1)
        unweighted = float(_compute_unweighted_statistics(start.reshape(1, -1))[0])
        self.observed = self._assigner.observed if self._assigner else unweighted

    def draw_statistics(self, length: int, rng: np.random.Generator) -> Floats:
        """Return the statistics of `length` tables of a run that starts at the observed table."""
        counts, shape = self._start.flatten(), np.array(self._start.shape, np.int64)
        corners, statistics = np.empty((2, 1 << (len(shape) - 1)), np.int64), np.empty(length)
        for start in range(0, length, self._batch_size):
            tables = np.empty((min(self._batch_size, length - start), counts.size), np.int64)
            rng_state = rng.integers(1 << 64, size=1, dtype=np.uint64)
            walk_fibre(
                counts, shape, self._inverse_fitted, self._log_factorials, self._move_count, rng_state, corners, tables
            )
            statistics[start : start + len(tables)] = (
                self._assigner.draw_statistics(tables, rng)
                if self._assigner
                else _compute_unweighted_statistics(tables)
            )
            get_observer().advance("sampling tables", start, length)
        return statistics


def _compute_unweighted_statistics(tables: Ints) -> Floats:
    """Return G² / 2, less a term that the margins fix."""
    return np.asarray(compute_n_log_n(tables.astype(np.float64)).sum(axis=1))


def _shuffle_within_groups(groups: Ints, values: Ints, rng: np.random.Generator) -> Ints:
    """Shuffle each row of `values` within the sorted `groups`, by sorting words of (group, random bits, value)."""
    value_bits, group_shift = int(values.max()).bit_length(), 63 - int(groups[-1]).bit_length()
    words = rng.integers(1 << (group_shift - value_bits), size=values.shape)
    words <<= value_bits
    words |= values
    words |= groups << group_shift
    words.sort(axis=-1)
    words &= (1 << value_bits) - 1
    return words


class _WeightAssigner:
    """Assigns the cases' weights to the cells of a sampled table, at random, within each line along the last axis.

    That is exact if the weights do not depend on the last variable, given the others.
    """

    def __init__(self, case_states: Ints, case_weights: Floats, shape: tuple[int, ...]) -> None:
        cell = np.ravel_multi_index(tuple(case_states), shape)
        order = np.argsort(cell, kind="stable")
        self._shape, self._weights = shape, case_weights[order]
        self._line, state = np.divmod(cell[order], shape[-1])
        self.observed = float(self._compute_statistics(state[None])[0])

    def draw_statistics(self, tables: Ints, rng: np.random.Generator) -> Floats:
        states = np.repeat(np.arange(tables.size) % self._shape[-1], tables.ravel()).reshape(len(tables), -1)
        return self._compute_statistics(_shuffle_within_groups(self._line, states, rng))

    def _compute_statistics(self, states: Ints) -> Floats:
        count, size = len(states), prod(self._shape)
        keys = np.arange(count)[:, None] * size + self._line * self._shape[-1] + states
        tables = np.bincount(keys.ravel(), np.tile(self._weights, count), count * size).astype(np.float64)
        fitted = fit_lower_order(tables.reshape(count, *self._shape), batch=True, cycles=FITTING_CYCLES).ravel()
        return np.asarray((tables * compute_log_ratios(tables, fitted)).reshape(count, size).sum(axis=1))
