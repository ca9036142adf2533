"""Exact likelihood-ratio statistics of a set's highest-order term.

The null model has every lower-order term of the set, separately in each stratum of the given variables. The
alternative adds one term that all strata share: the full table of the set, or θ times the product of its scores.
"""

from math import exp, inf, log, log2, sqrt

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.kernels import WORK_PER_KERNEL_CALL, count_cells
from dmnlang.counting.state import CountState
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.structs import Struct
from dmnlang.learning.interactions.scores import list_included_cells, remove_lower_order
from dmnlang.learning.parameters.loglinear import EPSILON, scale_to_margins

NO_TERM, TABLE_TERM, TREND_TERM = range(3)
MAX_CYCLES = 200
"""Convergence is sublinear where empty cells put the maximum-likelihood fit on the boundary."""


class FitState(Struct):
    """One thread's table and scratch space. Tables hold only the included cells, with the strata slowest."""

    counter: CountState
    score_offsets: Ints
    scores: Floats
    answer_counts: Ints
    members: Ints
    """The given variables, then the set."""
    shape: Ints
    """Of one stratum."""
    axis_count: int
    cell_count: int
    """Of one stratum."""
    total_cell_count: int
    cell_indices: Ints
    """Each cell's flat index in the table of all states."""
    observed: Floats
    fitted: Floats
    null_fitted: Floats
    trend: Floats
    """The product of the set's scores, less any lower-order terms."""
    tolerance_bits: float
    """Fitting stops when a cycle changes the deviance by less."""
    coefficient: float
    """θ."""


@subroutine
def _load_table(fit: FitState, given_count: int, member_count: int) -> bool:
    """Count the table of `members[:member_count]`. Return False if it is empty or exceeds the buffers."""
    full_cell_count, fit.cell_count, fit.axis_count = 1.0, 1, member_count - given_count
    for i in range(member_count):
        full_cell_count *= fit.counter.sizes[fit.members[i]]
    if full_cell_count > len(fit.observed):
        return False
    for axis in range(fit.axis_count):
        fit.shape[axis] = fit.answer_counts[fit.members[given_count + axis]]
        fit.cell_count *= fit.shape[axis]
    count_cells(fit.counter, fit.members, member_count)
    fit.total_cell_count = list_included_cells(
        fit.score_offsets, fit.scores, fit.members, member_count, fit.cell_indices, fit.trend
    )
    for cell in range(fit.total_cell_count):
        fit.observed[cell], fit.fitted[cell] = fit.counter.table[fit.cell_indices[cell]] * fit.counter.unit, 1.0
    return fit.total_cell_count > 0


@subroutine
def _compute_deviance_bits(fit: FitState) -> float:
    """Return Σ n log2(n / q)."""
    bits = 0.0
    for cell in range(fit.total_cell_count):
        if fit.observed[cell] > 0:
            bits += fit.observed[cell] * log2(fit.observed[cell] / fit.fitted[cell])
    fit.counter.work += 20 * fit.total_cell_count
    return bits


@subroutine
def _scale_to_pooled_table(fit: FitState) -> None:
    for first in range(fit.cell_count):
        observed_sum, fitted_sum = 0.0, EPSILON
        for cell in range(first, fit.total_cell_count, fit.cell_count):
            observed_sum += fit.observed[cell]
            fitted_sum += fit.fitted[cell]
        for cell in range(first, fit.total_cell_count, fit.cell_count):
            fit.fitted[cell] *= observed_sum / fitted_sum


@subroutine
def _update_coefficient(fit: FitState) -> None:
    """Take a Newton step in θ along the residual trend, changing no log frequency by more than 1."""
    for start in range(0, fit.total_cell_count, fit.cell_count):
        remove_lower_order(fit.trend[start:], fit.fitted[start:], fit.shape, fit.axis_count, fit.cell_count)
    gradient, information, max_trend = 0.0, EPSILON, EPSILON
    for cell in range(fit.total_cell_count):
        gradient += (fit.observed[cell] - fit.fitted[cell]) * fit.trend[cell]
        information += fit.fitted[cell] * fit.trend[cell] ** 2
        if fit.fitted[cell] > 1e-6:
            max_trend = max(max_trend, abs(fit.trend[cell]))
    step = max(-1 / max_trend, min(gradient / information, 1 / max_trend))
    fit.coefficient += step
    for cell in range(fit.total_cell_count):
        fit.fitted[cell] *= exp(min(step * fit.trend[cell], 30.0))


@subroutine
def _fit_model(fit: FitState, term: int, min_bits: float) -> float:
    """Fit the lower-order terms and `term`, starting from `fitted`, and return the deviance in bits.

    Fitting only lowers the deviance, so it stops early once that is under `min_bits`.
    """
    bits = inf
    for _ in range(MAX_CYCLES):
        if term == TABLE_TERM:
            _scale_to_pooled_table(fit)
        elif term == TREND_TERM:
            _update_coefficient(fit)
        for start in range(0, fit.total_cell_count, fit.cell_count):
            scale_to_margins(fit.observed[start:], fit.fitted[start:], fit.shape, fit.axis_count, fit.cell_count)
        previous_bits, bits = bits, _compute_deviance_bits(fit)
        if bits < min_bits or abs(previous_bits - bits) < fit.tolerance_bits:
            break
    return bits


@subroutine
def _get_parity_sign(cell: int) -> float:
    cell ^= cell >> 4
    cell ^= cell >> 2
    return 1.0 - 2 * ((cell ^ cell >> 1) & 1)


@subroutine
def _fit_binary_null(fit: FitState) -> float:
    """Fit the null model of up to eight binary variables in one stratum, and return the deviance in bits.

    The tables with the observed margins are n + t·s, where s = ±1 by a cell's parity. The fit is the root of
    Σ s ln(n + t·s), which is increasing in t; Newton's method finds it, safeguarded by bisection.
    """
    low, high = -inf, inf
    for cell in range(fit.cell_count):
        if _get_parity_sign(cell) > 0:
            low = max(low, -fit.observed[cell])
        else:
            high = min(high, fit.observed[cell])
    shift = 0.0 if low < 0 < high else (low + high) / 2
    for _ in range(MAX_CYCLES if low < high else 0):
        odds_ratio, slope = 1.0, 0.0
        for cell in range(fit.cell_count):
            sign = _get_parity_sign(cell)
            inverse = 1 / (fit.observed[cell] + sign * shift)
            odds_ratio *= inverse if sign < 0 else fit.observed[cell] + shift
            slope += inverse
        residual = log(odds_ratio)
        if residual * residual < slope * 1e-10:
            break
        low, high = (low, shift) if residual > 0 else (shift, high)
        shift -= residual / slope
        if not low < shift < high:
            shift = (low + high) / 2
    for cell in range(fit.cell_count):
        fit.fitted[cell] = fit.observed[cell] + _get_parity_sign(cell) * shift
    return _compute_deviance_bits(fit)


@subroutine
def _fit_null(fit: FitState, min_bits: float) -> float:
    is_binary = fit.total_cell_count == fit.cell_count
    for axis in range(fit.axis_count):
        is_binary &= fit.shape[axis] == 2
    return _fit_binary_null(fit) if is_binary else _fit_model(fit, NO_TERM, min_bits)


@kernel
def fit_sets(fit: FitState, sets: Sets, min_bits: Floats, bits: Floats, start: int) -> int:
    """From row `start`, compute the data bits of each set's table term and trend term. Return the next row.

    `min_bits` and `bits` have a column for each term. A result under its minimum may be inexact, or left unchanged.
    """
    member_count, work_limit = sets.shape[1], fit.counter.work + WORK_PER_KERNEL_CALL
    while start < len(sets) and fit.counter.work < work_limit:
        for i in range(member_count):
            fit.members[i] = sets[start, i]
        if _load_table(fit, 0, member_count):
            bits[start, 0] = null_bits = _fit_null(fit, min(min_bits[start, 0], min_bits[start, 1]))
            if null_bits >= min_bits[start, 1]:
                bits[start, 1] = null_bits - _fit_model(fit, TREND_TERM, -inf)
        start += 1
    return start


@kernel
def fit_term(fit: FitState, given_count: int, member_count: int, term: int) -> float:
    """Return the data bits of `term` for `members`, or −1 if they have no table. Keep both fitted tables."""
    if not _load_table(fit, given_count, member_count):
        return -1.0
    list_included_cells(
        fit.score_offsets, fit.scores, fit.members[given_count:], fit.axis_count, fit.counter.table, fit.trend
    )
    null_bits, fit.coefficient = _fit_null(fit, -inf), 0.0
    for cell in range(fit.total_cell_count):
        fit.null_fitted[cell], fit.trend[cell] = fit.fitted[cell], fit.trend[cell % fit.cell_count]
    return max(null_bits - _fit_model(fit, term, -inf), 0.0)


@subroutine
def _compute_dependence_z(fit: FitState, stride: int, size: int, last_size: int) -> float:
    """Test the last axis against the axis with `stride`, given all others. Return G² as a normal deviate.

    Empty rows and columns add no degrees of freedom. The transformation is Wilson and Hilferty's.
    """
    observed, column_sums, g2, df = fit.observed, fit.fitted, 0.0, 0
    for block_start in range(0, fit.total_cell_count, stride * size):
        for first in range(block_start, block_start + stride, last_size):
            total, row_count, column_count = 0.0, 0, 0
            for column in range(last_size):
                column_sums[column] = 0.0
                for row in range(size):
                    column_sums[column] += observed[first + row * stride + column]
                total += column_sums[column]
                column_count += column_sums[column] > 0
            for row in range(size):
                row_sum = 0.0
                for column in range(last_size):
                    row_sum += observed[first + row * stride + column]
                row_count += row_sum > 0
                for column in range(last_size):
                    count = observed[first + row * stride + column]
                    if count > 0:
                        g2 += 2 * count * log(count * total / (row_sum * column_sums[column]))
            df += (row_count - 1) * (column_count - 1) if total > 0 else 0
    fit.counter.work += 20 * fit.total_cell_count
    return ((max(g2, 0.0) / df) ** (1 / 3) - 1 + 2 / (9 * df)) / sqrt(2 / (9 * df)) if df else -inf


@kernel
def measure_confounders(
    fit: FitState, given_count: int, member_count: int, candidates: Ints, min_z: Floats, start: int
) -> int:
    """From `start`, compute each candidate's weakest dependence on one member of the set, given all other `members`.

    Return the next index. `min_z` is left unchanged for a candidate whose table exceeds the buffers.
    """
    work_limit = fit.counter.work + WORK_PER_KERNEL_CALL
    while start < len(candidates) and fit.counter.work < work_limit:
        fit.members[member_count] = candidates[start]
        if _load_table(fit, given_count, member_count + 1):
            stride = last_size = fit.shape[fit.axis_count - 1]
            min_z[start] = inf
            for axis in range(fit.axis_count - 2, -1, -1):
                min_z[start] = min(min_z[start], _compute_dependence_z(fit, stride, fit.shape[axis], last_size))
                stride *= fit.shape[axis]
        start += 1
    return start
