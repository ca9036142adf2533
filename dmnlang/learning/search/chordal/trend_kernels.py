"""Kernels that score and add the trend links of a search."""

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Codes, Floats, Ints, Sets
from dmnlang.counting.kernels import WORK_PER_KERNEL_CALL, count_available_cases
from dmnlang.distribution.information import G2_PER_BIT
from dmnlang.graphs.node_sets import ONE
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import count_trailing_zeros, load
from dmnlang.jit.structs import Struct
from dmnlang.learning.parameters.trend_kernels import append_link, compute_saved_bits, fit_theta
from dmnlang.learning.parameters.trend_score_kernels import compute_score_statistic, initialize_fit
from dmnlang.learning.parameters.trend_state import SCOPE_SIZE, TrendState
from dmnlang.learning.search.chordal.graph_kernels import (
    SCORE_TOLERANCE_BITS,
    ChordalGraphState,
    apply_toggle,
    compute_structure_cost,
    count_strata,
    find_common_neighbors,
    has_member,
    is_separated,
)

type Features = NDArray[np.float32]

SCORE_TEST_SLACK = 1.3
"""The score statistic is multiplied by this, since it falls short of the likelihood ratio for a strong link."""


class TrendSearchState(Struct):
    graph: ChordalGraphState
    trends: TrendState
    free_scores: Ints
    """The parameters that each variable's scores add to a link; −1 if the variable gets no trend link."""
    max_clique_cells: int


@subroutine
def _count_parameters(state: TrendSearchState, x: int, y: int) -> int:
    return 1 + state.free_scores[x] + state.free_scores[y]  # type: ignore[no-any-return]


@subroutine
def _initialize_candidate(state: TrendSearchState, x: int, y: int) -> float:
    """Count the crux of the trend link `x`–`y` and return its model cost; infinity if it is not allowed."""
    graph, trends, counter = state.graph, state.trends, state.graph.counter
    x_size, y_size, parameters = graph.sizes[x], graph.sizes[y], _count_parameters(state, x, y)
    counter.work += 30
    if x == y or has_member(graph.adjacent, x, y) or min(state.free_scores[x], state.free_scores[y]) < 0:
        return np.inf
    size = find_common_neighbors(graph, x, y)
    strata = count_strata(graph, size)
    is_smaller_than_table = max(x_size, y_size) > 2 and parameters < strata * (x_size - 1) * (y_size - 1)
    if not is_smaller_than_table or strata * x_size * y_size > state.max_clique_cells:
        return np.inf
    cost = compute_structure_cost(graph, x, y, size, strata) + parameters * graph.parameter_bits
    if cost == np.inf or not is_separated(graph, x, y, size):
        return np.inf
    scope = trends.scopes[trends.link_count]
    scope[0], scope[1], trends.links[trends.link_count, SCOPE_SIZE] = x, y, size + 2
    for i in range(size):
        scope[i + 2] = graph.crux[i]
    cells = count_available_cases(counter, graph.sizes, scope, size + 2)
    observed, table, unit = trends.observed, counter.table, counter.unit
    for cell in range(cells):
        observed[cell] = table[cell] * unit
    counter.work += 500 + 6 * cells
    initialize_fit(trends)
    return cost


@kernel
def estimate_costs(state: TrendSearchState, pairs: Sets, costs: Floats, start: int) -> int:
    """Write an optimistic cost of each of `pairs`, by the score test, from row `start`. Return where to resume."""
    counter = state.graph.counter
    work_limit = counter.work + WORK_PER_KERNEL_CALL
    while start < len(pairs) and counter.work < work_limit:
        costs[start] = _initialize_candidate(state, pairs[start, 0] + 0, pairs[start, 1] + 0)
        if costs[start] < np.inf:
            costs[start] -= SCORE_TEST_SLACK * compute_score_statistic(state.trends) / G2_PER_BIT
        start += 1
    return start


@kernel
def try_add_trend_link(state: TrendSearchState, x: int, y: int) -> float:
    """Fit the trend link `x`–`y` and return its exact cost. Add it if that is below −SCORE_TOLERANCE_BITS."""
    cost = _initialize_candidate(state, x, y)
    if cost < np.inf:
        fit_theta(state.trends)
        saved_bits = compute_saved_bits(state.trends)
        cost -= saved_bits
        if cost < -SCORE_TOLERANCE_BITS:
            apply_toggle(state.graph, x, y, float(_count_parameters(state, x, y)), -saved_bits, cost)
            append_link(state.trends)
    return cost


@kernel
def list_pairs_through(graph: ChordalGraphState, x: int, y: int, pairs: Sets, count: int) -> int:
    """Append to `pairs[:count]` the unlinked pairs of `x` and a neighbor of `y`, each sorted; return the new count."""
    for w in range(graph.adjacent.shape[1]):
        word = graph.adjacent[y, w] & ~graph.adjacent[x, w]
        while word:
            other = 64 * w + count_trailing_zeros(word)
            pairs[count, 0], pairs[count, 1] = min(x, other), max(x, other)
            count += other != x
            word &= word - ONE
    return count


@kernel
def expand_codes(codes: Codes, features: Features, factors: Features, expanded: Features) -> None:
    """expanded(f, row) = features(f, codes(row)) · factors(row)."""
    for feature in range(len(features)):
        values, target = features[feature], expanded[feature]
        for row in range(len(codes)):
            target[row] = load(values, codes[row]) * factors[row]
