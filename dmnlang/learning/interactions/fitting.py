"""Fitting the highest-order terms of given sets of variables."""

from collections.abc import Sequence
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.index import BitsetIndex
from dmnlang.counting.kernels import MAX_SCOPE_SIZE
from dmnlang.jit.vectors import allocate_scratch
from dmnlang.learning.interactions.fit_kernels import (
    TABLE_TERM,
    TREND_TERM,
    FitState,
    fit_sets,
    fit_term,
    measure_confounders,
)
from dmnlang.learning.interactions.scores import StateScores
from dmnlang.progress import get_observer

type Term = Literal["table", "trend"]


class TermFit(NamedTuple):
    """The null and alternative models of one term. The arrays hold the cells that are not left out."""

    data_bits: float
    """The log2 of the likelihood ratio."""
    df: int
    coefficient: float
    """Of a trend term."""
    cell_indices: Ints
    """Flat indices in the table of the given variables and the set, in that order."""
    null_fitted: Floats
    """With one axis for the strata, and one for each member."""
    fitted: Floats


class TermFitter:
    """Fits terms on one thread. Variables are indices into a `BitsetIndex`."""

    def __init__(self, cases: BitsetIndex, scores: StateScores, tolerance_bits: float = 1e-7) -> None:
        counter = cases.create_state()
        observed, fitted, null_fitted, trend = (allocate_scratch(len(counter.table), np.float64) for _ in range(4))
        self._state = FitState(
            counter=counter,
            score_offsets=scores.offsets,
            scores=scores.values,
            answer_counts=scores.answer_counts,
            members=np.empty(MAX_SCOPE_SIZE + 1, np.int64),
            shape=np.empty(MAX_SCOPE_SIZE + 1, np.int64),
            axis_count=0,
            cell_count=0,
            total_cell_count=0,
            cell_indices=allocate_scratch(len(observed), np.int64),
            observed=observed,
            fitted=fitted,
            null_fitted=null_fitted,
            trend=trend,
            tolerance_bits=tolerance_bits,
            coefficient=0.0,
        )

    def compute_data_bits(self, sets: Sets, min_bits: Floats) -> Floats:
        """Return the data bits of each set's table term and trend term; −inf where they are under `min_bits`."""
        bits, start = np.full(min_bits.shape, -np.inf), 0
        while start < len(sets):
            start = fit_sets(self._state, sets, min_bits, bits, start)
            get_observer().advance("fitting interactions", start, None)
        return np.where(bits >= min_bits, bits, -np.inf)

    def fit_term(self, members: Sequence[int], term: Term, given: Sequence[int] = ()) -> TermFit | None:
        """Fit `term` as common to the strata of `given`. Return None if the table is empty or too large."""
        state, count = self._state, self._set_members(members, given)
        bits = fit_term(state, len(given), count, TABLE_TERM if term == "table" else TREND_TERM)
        if bits < 0:
            return None
        cells, shape = state.total_cell_count, state.shape[: len(members)].tolist()
        return TermFit(
            bits,
            prod(size - 1 for size in shape) if term == "table" else 1,
            state.coefficient,
            state.cell_indices[:cells].copy(),
            state.null_fitted[:cells].reshape(-1, *shape).copy(),
            state.fitted[:cells].reshape(-1, *shape).copy(),
        )

    def measure_confounders(self, members: Sequence[int], given: Sequence[int], candidates: Ints) -> Floats:
        """Return each candidate's weakest dependence on a member, given `given` and the other members, as a z-score."""
        min_z, start, count = np.full(len(candidates), -np.inf), 0, self._set_members(members, given)
        while start < len(candidates):
            start = measure_confounders(self._state, len(given), count, candidates, min_z, start)
        return min_z

    def _set_members(self, members: Sequence[int], given: Sequence[int]) -> int:
        count = len(given) + len(members)
        self._state.members[:count] = *given, *members
        return count
