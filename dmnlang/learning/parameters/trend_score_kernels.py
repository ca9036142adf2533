"""The scores u and v of a trend link, and its score test."""

from math import sqrt

from dmnlang.arrays import Floats, Ints
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import load
from dmnlang.learning.parameters.trend_state import (
    DIRECTION,
    MISSING,
    SCOPE_SIZE,
    SKIPPED,
    TINY,
    TrendState,
    get_shape,
    load_margins,
)


@subroutine
def _standardize_scores(scores: Floats, counts: Floats) -> None:
    """Scale the centered `scores` of states with these `counts` to unit variance, or to 0 if they have none."""
    total, squares = 0.0, 0.0
    for i in range(len(counts)):
        total += counts[i]
        squares += counts[i] * scores[i] * scores[i]
    for i in range(len(counts)):
        scores[i] = scores[i] * sqrt(total / squares) if squares > 1e-18 * total else 0.0


@kernel
def assign_midranks(scores: Floats, counts: Floats, scale: Ints) -> None:
    """Write the standardized midranks of states with these `counts`. `scale` is a row of `TrendState.scales`."""
    total = 0.0
    for i in range(len(counts)):
        scores[i] = total + counts[i] / 2
        total += counts[i] if i != scale[SKIPPED] and i != scale[MISSING] else 0.0
    for i in range(len(counts)):
        is_answer = i != scale[SKIPPED] and i != scale[MISSING]
        scores[i] = scale[DIRECTION] * (scores[i] / (total + TINY) - 0.5) if is_answer else 0.0
    _standardize_scores(scores, counts)


@subroutine
def _assign_singular_vectors(state: TrendState) -> None:
    """Score each unordered end by the leading singular vector of the residual table, through power iteration.

    residuals(i, j) = Σ over cases of (1[x = i] − p(i | s)) · (1[y = j] − p(j | s)), and the inner product of scores
    is weighted by the state counts in `state.sums`, as in correspondence analysis.
    """
    x_size, y_size, _, strata = get_shape(state, 0)
    scope, residuals, counts = state.scopes[state.link_count], state.residuals, state.sums
    n, p, n_s = state.observed_margins, state.model_margins, state.stratum_totals[0]
    is_x_ordered, is_y_ordered = state.scales[scope[0], DIRECTION], state.scales[scope[1], DIRECTION]
    largest, start_state = -1.0, 0
    for i in range(x_size):
        for j in range(y_size):
            residual = 0.0
            for s in range(strata):
                p_x, p_y = p[0, i * strata + s], p[1, j * strata + s]
                residual += state.observed[(i * y_size + j) * strata + s] + n_s[s] * p_x * p_y
                residual -= n[0, i * strata + s] * p_y + p_x * n[1, j * strata + s]
            residuals[i * y_size + j] = residual
            if residual * residual > largest * counts[0, i] * counts[1, j] + 1e-12:
                largest, start_state = residual * residual / (counts[0, i] * counts[1, j] + TINY), j
    for j in range(0 if is_y_ordered else y_size):
        state.scores[1, j] = j == start_state
    for step in range(2 if is_x_ordered or is_y_ordered else 32):
        axis = step & 1
        if not state.scales[scope[axis], DIRECTION]:
            size, other_size = (y_size, x_size) if axis else (x_size, y_size)
            for i in range(size):
                projection = 0.0
                for j in range(other_size):
                    projection += residuals[j * y_size + i if axis else i * y_size + j] * state.scores[1 - axis, j]
                state.scores[axis, i] = projection / counts[axis, i] if counts[axis, i] > 0 else 0.0
            _standardize_scores(state.scores[axis], counts[axis][:size])


@subroutine
def initialize_fit(state: TrendState) -> None:
    """Given the crux and `state.observed`, set the margins and the scores."""
    scope, strata = state.scopes[state.link_count], 1
    for position in range(2, state.links[state.link_count, SCOPE_SIZE]):
        strata *= state.sizes[scope[position]]
    state.theta, state.stratum_count = 0.0, strata
    load_margins(state)
    for axis in range(2):
        counts, margin = state.sums[axis][: state.sizes[scope[axis]]], state.observed_margins[axis]
        for i in range(len(counts)):
            counts[i] = 0.0
            for s in range(strata):
                counts[i] += load(margin, i * strata + s)
        assign_midranks(state.scores[axis], counts, state.scales[scope[axis]])
    if not (state.scales[scope[0], DIRECTION] and state.scales[scope[1], DIRECTION]):
        _assign_singular_vectors(state)


@subroutine
def compute_score_statistic(state: TrendState) -> float:
    """Return the score statistic of θ = 0, which approximates G².

    It is (Σ n · (u − ū) · (v − v̄))² / Σ n(s) · Var(u) · Var(v), with the model's means and variances in each stratum.
    """
    x_size, y_size, _, strata = get_shape(state, 0)
    score, information = 0.0, 1e-9
    for i in range(x_size):
        for j in range(y_size):
            count = 0.0
            for s in range(strata):
                count += load(state.observed, (i * y_size + j) * strata + s)
            score += count * state.scores[0, i] * state.scores[1, j]
    for s in range(strata):
        u_sum, u_mean, u_variance = _compute_moments(state, 0, x_size, s)
        v_sum, v_mean, v_variance = _compute_moments(state, 1, y_size, s)
        score += state.stratum_totals[0, s] * u_mean * v_mean - u_sum * v_mean - v_sum * u_mean
        information += state.stratum_totals[0, s] * u_variance * v_variance
    return score * score / information


@subroutine
def _compute_moments(state: TrendState, axis: int, size: int, stratum: int) -> tuple[float, float, float]:
    """Return the observed sum of the scores of the end `axis` in `stratum`, and the model's mean and variance."""
    observed_sum, mean, mean_square = 0.0, 0.0, 0.0
    for i in range(size):
        value, cell = state.scores[axis, i], i * state.stratum_count + stratum
        observed_sum += load(state.observed_margins[axis], cell) * value
        mean += load(state.model_margins[axis], cell) * value
        mean_square += load(state.model_margins[axis], cell) * value * value
    return observed_sum, mean, max(mean_square - mean * mean, 0.0)
