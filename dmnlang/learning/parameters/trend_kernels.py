"""Kernels that fit trend links.

A trend link x–y with common neighbors S gives its clique the table

    q(x, y | s) = a(x, s) · b(y, s) · exp(θ · u(x) · v(y)),

where a and b keep the model's margins p(x | s) and p(y | s), and θ maximizes the likelihood.
"""

from math import exp, log2

from dmnlang.arrays import Floats, Ints
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import load, store
from dmnlang.learning.parameters.trend_score_kernels import initialize_fit
from dmnlang.learning.parameters.trend_state import (
    PREVIOUS_LINK,
    TABLE_OFFSET,
    TINY,
    TrendState,
    fill_zeros,
    get_shape,
    marginalize_table,
    sum_other_end,
    sum_states,
)

MAX_ITERATIONS = 40
"""Convergence is sublinear under a nearly perfect association."""
MAX_EXPONENT, MAX_EXPONENT_STEP = 200.0, 4.0
"""Bounds on |θ · u · v| and on its change in one iteration. A perfect association has no finite maximum."""
TOLERANCE = 1e-4
"""The bound at convergence on the expected gain of a step, in nats, and on the mean error of a stratum's margin."""


@subroutine
def _fit_independence(state: TrendState) -> None:
    x_size, y_size, _, strata = get_shape(state, 0)
    p_x, p_y, fitted = state.model_margins[0], state.model_margins[1], state.fitted
    for i in range(x_size):
        for j in range(y_size):
            line = (i * y_size + j) * strata
            for s in range(strata):
                store(fitted, line + s, load(p_x, i * strata + s) * load(p_y, j * strata + s))
    fill_zeros(state.effects[1], y_size * strata)


@subroutine
def _update_effects(state: TrendState, axis: int) -> None:
    """α(x, s) = E_q[u · v − β | x, s], or the same with the ends exchanged."""
    size, other_size, stride, other_stride = get_shape(state, axis)
    strata, fitted, margin = state.stratum_count, state.fitted, state.model_margins[axis]
    effects, other_effects = state.effects[axis], state.effects[1 - axis]
    fill_zeros(effects, size * strata)
    for i in range(size):
        for j in range(other_size):
            line, product = i * stride + j * other_stride, state.scores[axis, i] * state.scores[1 - axis, j]
            for s in range(strata):
                term = load(fitted, line + s) * (product - load(other_effects, j * strata + s))
                store(effects, i * strata + s, load(effects, i * strata + s) + term)
    for cell in range(size * strata):
        store(effects, cell, load(effects, cell) / (load(margin, cell) + TINY))


@subroutine
def _compute_score_and_information(state: TrendState) -> tuple[float, float]:
    """Return the derivative of the log-likelihood in θ, Σ n · r, and the Fisher information, Σ n(s) · q · r².

    r = u · v − α − β is the derivative of log q. One update of α and β is exact at θ = 0; elsewhere they converge
    together with θ.
    """
    _update_effects(state, 0)
    _update_effects(state, 1)
    x_size, y_size, _, strata = get_shape(state, 0)
    observed, fitted, alpha, beta = state.observed, state.fitted, state.effects[0], state.effects[1]
    scores, variances = state.sums[0], state.sums[1]
    fill_zeros(scores, strata)
    fill_zeros(variances, strata)
    for i in range(x_size):
        for j in range(y_size):
            line, product = (i * y_size + j) * strata, state.scores[0, i] * state.scores[1, j]
            for s in range(strata):
                q = load(fitted, line + s)
                r = product - load(alpha, i * strata + s) - load(beta, j * strata + s) if q > 0 else 0.0
                store(scores, s, load(scores, s) + load(observed, line + s) * r)
                store(variances, s, load(variances, s) + q * r * r)
    score, information = 0.0, 1e-9
    for s in range(strata):
        score += scores[s]
        information += state.stratum_totals[0, s] * variances[s]
    return score, information


@subroutine
def _scale_to_margin(state: TrendState, axis: int, max_ratio: float) -> float:
    """Scale q to the model's margin of the end `axis`, by at most `max_ratio`. Return the mean error beforehand."""
    size, other_size, stride, other_stride = get_shape(state, axis)
    strata, fitted, margin, ratios = state.stratum_count, state.fitted, state.model_margins[axis], state.sums[axis]
    sum_other_end(state, fitted, axis, ratios)
    error = 0.0
    for cell in range(size * strata):
        error += abs(load(margin, cell) - load(ratios, cell))
        store(ratios, cell, min(load(margin, cell) / (load(ratios, cell) + TINY), max_ratio))
    for i in range(size):
        for j in range(other_size):
            line = i * stride + j * other_stride
            for s in range(strata):
                store(fitted, line + s, load(fitted, line + s) * load(ratios, i * strata + s))
    return error / strata


@subroutine
def _round_to_margins(state: TrendState) -> None:
    """Make both margins of q exact, however far the iteration got (Altschuler, Weed and Rigollet 2017, algorithm 2).

    With no margin above its target, adding the normalized outer product of the two deficits meets both targets.
    """
    x_size, y_size, _, strata = get_shape(state, 0)
    _scale_to_margin(state, 0, 1.0)
    fitted, deficits, totals = state.fitted, state.sums, state.effects[0]
    for axis in range(2):
        sum_other_end(state, fitted, axis, deficits[axis])
        for cell in range((y_size if axis else x_size) * strata):
            deficits[axis, cell] = max(state.model_margins[axis, cell] - deficits[axis, cell], 0.0)
    sum_states(state, deficits[0], x_size, totals)
    for i in range(x_size):
        for j in range(y_size):
            for s in range(strata):
                share = deficits[0, i * strata + s] / (totals[s] + TINY)
                fitted[(i * y_size + j) * strata + s] += share * deficits[1, j * strata + s]


@subroutine
def compute_saved_bits(state: TrendState) -> float:
    """Return Σ n · log2(q(x, y | s) / (p(x | s) · p(y | s)))."""
    x_size, y_size, _, strata = get_shape(state, 0)
    bits = 0.0
    for i in range(x_size):
        for j in range(y_size):
            for s in range(strata):
                cell = (i * y_size + j) * strata + s
                if state.observed[cell] > 0 and state.fitted[cell] > 0:
                    independent = state.model_margins[0, i * strata + s] * state.model_margins[1, j * strata + s]
                    bits += state.observed[cell] * log2(state.fitted[cell] / independent)
    return bits


@subroutine
def fit_theta(state: TrendState) -> None:
    """Alternate Fisher scoring of θ with proportional fitting of the margins."""
    _fit_independence(state)
    x_size, y_size, _, strata = get_shape(state, 0)
    u, v, fitted, max_product, margin_error = state.scores[0], state.scores[1], state.fitted, 1e-9, 0.0
    for i in range(x_size):
        for j in range(y_size):
            max_product = max(max_product, abs(u[i] * v[j]))
    max_theta, max_step = MAX_EXPONENT / max_product, MAX_EXPONENT_STEP / max_product
    for _ in range(MAX_ITERATIONS):
        score, information = _compute_score_and_information(state)
        step = min(max(score / information, -max_step, -max_theta - state.theta), max_step, max_theta - state.theta)
        if step * score < TOLERANCE and margin_error < TOLERANCE:
            break
        state.theta += step
        for i in range(x_size):
            for j in range(y_size):
                line, factor = (i * y_size + j) * strata, exp(step * u[i] * v[j])
                for s in range(strata):
                    store(fitted, line + s, load(fitted, line + s) * factor)
        margin_error = _scale_to_margin(state, 0, 1 / TINY) + _scale_to_margin(state, 1, 1 / TINY)
    _round_to_margins(state)


@subroutine
def append_link(state: TrendState) -> None:
    """Store the fitted counts of the current link, which makes it part of the model."""
    x_size, y_size, _, strata = get_shape(state, 0)
    link, offset = state.link_count, state.links[state.link_count, TABLE_OFFSET]
    for line in range(x_size * y_size):
        for s in range(strata):
            state.tables[offset + line * strata + s] = state.fitted[line * strata + s] * state.stratum_totals[1, s]
    for axis in range(2):
        state.links[link, PREVIOUS_LINK + axis] = state.latest_link[state.scopes[link, axis]]
        state.latest_link[state.scopes[link, axis]] = link
    state.links[link + 1, TABLE_OFFSET] = offset + x_size * y_size * strata
    state.link_count += 1


@kernel
def fit_next_link(state: TrendState, clique_counts: Floats, clique: Ints, computes_bits: bool) -> float:
    """Fit and append the link in row `state.link_count`, whose crux lies in `clique`.

    Return the data bits saved, or 0 without `computes_bits`.
    """
    marginalize_table(state, clique_counts, clique, -1, state.observed)
    initialize_fit(state)
    fit_theta(state)
    saved_bits = compute_saved_bits(state) if computes_bits else 0.0
    append_link(state)
    return saved_bits
