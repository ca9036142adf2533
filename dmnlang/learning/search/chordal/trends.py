"""The last pass of the full search: greedy addition of trend links."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import batched
from math import inf

import numpy as np

from dmnlang.arrays import Sets
from dmnlang.data.variable import Variable
from dmnlang.graphs.chordal import Link
from dmnlang.learning.parameters.trend_state import TABLE_OFFSET
from dmnlang.learning.parameters.trends import count_free_scores, create_trend_state
from dmnlang.learning.search.chordal.graph_kernels import LINKS, SCORE_TOLERANCE_BITS
from dmnlang.learning.search.chordal.search import ChordalSearch
from dmnlang.learning.search.chordal.trend_kernels import (
    TrendSearchState,
    estimate_costs,
    list_pairs_through,
    try_add_trend_link,
)
from dmnlang.learning.search.chordal.trend_screening import screen_disconnected_pairs
from dmnlang.progress import get_observer

MAX_CLIQUE_CELLS, MIN_CLIQUE_CELL_BOUND, TOTAL_CELL_BUDGET = 1 << 12, 1 << 8, 1 << 20
"""A trend link's clique has at most TOTAL_CELL_BUDGET / variables cells, clipped to the range of the other two.

A chordal graph has no more cliques than variables, so this also bounds the total.
"""
_PAIRS_PER_BATCH = 1 << 14
MAX_FREE_SCORES = 30
"""An unordered variable with more free scores gets no trend link."""


def compute_max_clique_cells(variable_count: int) -> int:
    """Return the largest clique, in cells, that the search creates with a trend link."""
    return min(max(TOTAL_CELL_BUDGET // variable_count, MIN_CLIQUE_CELL_BOUND), MAX_CLIQUE_CELLS)


class TrendSearch:
    """Adds to the graph of `search` the best trend link until none lowers the objective.

    A trend link leaves the margins of all existing cliques unchanged, so a candidate's gain changes only when it gains
    a common neighbor. Candidates wait in a heap, keyed by their cost without the term for the number of links.
    """

    def __init__(self, search: ChordalSearch, variables: Sequence[Variable]) -> None:
        """`variables` are the data set's, in the order of `search.names`."""
        if search.state.uses_available_cases:
            variables = [variable.without_missing for variable in variables]
        self.search = search
        max_cells = compute_max_clique_cells(len(variables))
        trends = create_trend_state(variables, max_cells, len(search.state.link_bits), 4 * max_cells)
        free_scores = count_free_scores(trends)
        is_eligible = (search.state.sizes > 1) & (free_scores <= MAX_FREE_SCORES)
        self.state = TrendSearchState(
            graph=search.state,
            trends=trends,
            free_scores=np.where(is_eligible, free_scores, -1),
            max_clique_cells=max_cells,
        )
        self.links: list[Link] = []
        self._heap: list[tuple[float, int, int, int]] = []
        """The key, the two ends, and their number of common neighbors when the key was computed."""
        self._pairs = np.empty((2 * len(variables) + 1, 2), np.int32)
        self._min_link_cost = self._find_min_link_cost(len(search.state.link_bits))

    def add_links(self) -> list[Link]:
        """Run the search, and return the trend links in the order of their addition."""
        graph = self.search.graph
        pairs = ((x, y) for x, near in enumerate(graph) for y in sorted(set().union(*(graph[v] for v in near)) - near))
        for batch in batched((pair for pair in pairs if pair[0] < pair[1]), _PAIRS_PER_BATCH, strict=False):
            self._push_candidates(np.array(batch, np.int32))
        while True:
            link_count = int(self.search.totals[LINKS])
            horizon = link_count + len(graph)  # Links get cheaper as the graph fills, so a screen expires.
            disconnected_pairs, is_truncated = screen_disconnected_pairs(
                self.search, self.state, self._find_min_link_cost(horizon)
            )
            self._push_candidates(disconnected_pairs)
            self._drain_heap()
            if self.search.totals[LINKS] <= (link_count if is_truncated else horizon):
                return self.links

    def _find_min_link_cost(self, max_link_count: int) -> float:
        """Return the least cost of encoding one more link in a graph of up to `max_link_count` links."""
        costs = np.diff(self.search.state.link_bits[: max_link_count + 2])
        return float(costs.min()) if len(costs) else 0.0

    def _push_candidates(self, pairs: Sets) -> None:
        costs, start, graph = np.empty(len(pairs)), 0, self.search.graph
        while start < len(pairs):
            start = estimate_costs(self.state, pairs, costs, start)
        keys = costs - self.search.get_next_link_cost()
        for row in np.flatnonzero(keys < -self._min_link_cost).tolist():
            x, y = pairs[row].tolist()
            heappush(self._heap, (round(float(keys[row]), 5), x, y, len(graph[x] & graph[y])))

    def _drain_heap(self) -> None:
        search, trends, heap = self.search, self.state.trends, self._heap
        link_cost = search.get_next_link_cost()
        while heap and heap[0][0] + link_cost < 0:
            _, x, y, separator_size = heappop(heap)
            if separator_size != len(search.graph[x] & search.graph[y]):
                continue
            cost = try_add_trend_link(self.state, x, y)
            if cost >= -SCORE_TOLERANCE_BITS:
                if cost < inf:  # it may yet pay, since each further link costs less to encode
                    heappush(heap, (max(cost, SCORE_TOLERANCE_BITS) - link_cost, x, y, separator_size))
                continue
            self.links.append((x, y))
            search.record_each_link("trend")
            get_observer().advance("adding trend links", search.totals[LINKS], None)
            if trends.links[trends.link_count, TABLE_OFFSET] + self.state.max_clique_cells > len(trends.tables):
                trends.tables = np.concatenate([trends.tables, trends.tables])
            count = list_pairs_through(search.state, x, y, self._pairs, 0)
            self._push_candidates(self._pairs[: list_pairs_through(search.state, y, x, self._pairs, count)])
            link_cost = search.get_next_link_cost()
