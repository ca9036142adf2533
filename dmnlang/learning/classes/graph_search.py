"""Choosing the links given each case's class."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dmnlang.arrays import Ints, Words
from dmnlang.graphs.chordal import Link, build_graph, list_links
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.counting_kernels import LabeledCases
from dmnlang.learning.classes.families import Families, LinkGraph
from dmnlang.learning.classes.graph_kernels import LinkSearchState, improve_graph
from dmnlang.learning.classes.scoring_kernels import LinkScoringState
from dmnlang.progress import get_observer

REWEIGHTING_VARIANCE = 0.25
"""The variance of the random weight of one case. That of an ordinary bootstrap is 1."""
CANDIDATE_NEIGHBOR_COUNT = 16
"""With more than three times this many variables, each one's candidates are its most dependent neighbors."""


@dataclass(frozen=True)
class LinkRules:
    """The costs of links, in nats, and the bounds on them."""

    parameter_cost: float
    link_cost: float
    max_clique_size: int
    max_clique_cells: int
    max_cells: int
    """For the tables of one class."""
    allows_trends: bool
    fixed_links: frozenset[Link]
    """Required and forbidden links, which stay as they are in the initial graph."""

    @property
    def allows_links(self) -> bool:
        return self.max_clique_size > 1


def search_links(
    cases: TrainingCases, labeled: LabeledCases, graph: LinkGraph, rules: LinkRules, rng: np.random.Generator | None
) -> LinkGraph:
    """Return a local optimum near the chordal `graph`. `labeled` holds the rows of `cases` with their classes.

    With `rng`, links are scored on randomly reweighted cases: a Bayesian bootstrap with a reduced variance.
    """
    variable_count = len(cases.sizes)
    links = _stack_links(list_links(graph.neighbors))
    candidates = find_candidates(cases, labeled, links)
    capacity = 16 * len(candidates) + 1024
    weights = labeled.weights
    if rng is not None:
        labeled.weights = rng.gamma(weights / REWEIGHTING_VARIANCE, REWEIGHTING_VARIANCE)
    state = LinkSearchState(
        scorer=_create_scoring_state(cases, labeled, rules),
        adjacent=_pack_links(variable_count, links),
        is_screened=_pack_links(variable_count, candidates),
        is_fixed=_pack_links(variable_count, _stack_links(rules.fixed_links)),
        is_trend=_pack_links(variable_count, _stack_links(graph.trends)),
        candidates=candidates,
        scored_count=0,
        gains=np.empty(capacity),
        moves=np.empty((capacity, 4), np.int64),
        move_count=0,
        change_count=0,
        max_clique_size=rules.max_clique_size,
        max_clique_cells=rules.max_clique_cells,
        spare_cells=rules.max_cells - Families.from_graph(graph, cases.sizes).cell_count,
        budget=0.0,
        scope=np.empty(variable_count + 2, np.int64),
        visited=np.empty(variable_count // 64 + 1, np.uint64),
        queue=np.empty(variable_count, np.int64),
    )
    while not improve_graph(state):
        get_observer().advance("choosing links", state.change_count, None)
    labeled.weights = weights
    links_graph = build_graph(variable_count, _unpack_links(state.adjacent))
    return LinkGraph(links_graph, frozenset(_unpack_links(state.adjacent & state.is_trend)))


def _create_scoring_state(cases: TrainingCases, labeled: LabeledCases, rules: LinkRules) -> LinkScoringState:
    scratch_names = ("table", "fitted", "row_totals", "column_totals", "ratios", "association")
    return LinkScoringState(
        cases=labeled,
        scores=cases.scores * rules.allows_trends,
        state_starts=cases.sizes.cumsum() - cases.sizes,
        parameter_cost=rules.parameter_cost,
        link_cost=rules.link_cost,
        link_effects=cases.link_effects,
        prefers_trend=False,
        work=0,
        **{name: np.empty(rules.max_clique_cells * labeled.class_count + 1) for name in scratch_names},
    )


def _stack_links(links: Iterable[Link]) -> Ints:
    return np.array(list(links), np.int64).reshape(-1, 2)


def _unpack_links(matrix: Words) -> list[Link]:
    xs, ys = np.nonzero(np.unpackbits(matrix.view(np.uint8), axis=1, bitorder="little"))
    return [(x, y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True) if x < y]


def _pack_links(variable_count: int, links: Ints) -> Words:
    """Return the symmetric adjacency matrix of `links` as bit sets."""
    matrix = np.zeros((variable_count, variable_count // 64 + 1), np.uint64)
    for x, y in links.T, links.T[::-1]:
        np.bitwise_or.at(matrix, (x, y >> 6), np.uint64(1) << (y & 63).astype(np.uint64))
    return matrix


def find_candidates(cases: TrainingCases, labeled: LabeledCases, links: Ints) -> Ints:
    """Return the present `links` and the pairs that may become links, lower end first."""
    variable_count = len(cases.sizes)
    if variable_count <= 3 * CANDIDATE_NEIGHBOR_COUNT:
        pairs = _stack_links(combinations(range(variable_count), 2))
    else:
        statistics = _score_pairs(cases, labeled)
        neighbors = np.argpartition(-statistics, CANDIDATE_NEIGHBOR_COUNT)[:, :CANDIDATE_NEIGHBOR_COUNT]
        pairs = np.stack([np.repeat(np.arange(variable_count), CANDIDATE_NEIGHBOR_COUNT), neighbors.ravel()], axis=1)
    keys = np.sort(np.concatenate([pairs, links])) @ [variable_count, 1]
    return np.stack(np.divmod(np.unique(keys), variable_count), axis=1)


def _score_pairs(cases: TrainingCases, labeled: LabeledCases) -> np.ndarray:
    """Return each pair's Mantel–Haenszel statistic given the class, summed over its indicators."""
    variables, states = cases.screened_states
    singletons = Families(cases.sizes, tuple((variable,) for variable in range(len(cases.sizes))))
    counts = singletons.count_labeled(labeled).astype(np.float32)
    hits, totals = counts[singletons.offsets[variables] + states], np.maximum(counts[-1], 1e-9)
    shares = hits / totals
    variances = shares * np.maximum(1 - shares, 0)
    statistics = np.square(cases.gram_matrix - hits @ shares.T) / ((variances * totals) @ variances.T + 0.25)
    if len(variables) > len(cases.sizes):
        starts = np.flatnonzero(np.diff(variables, prepend=-1))
        statistics = np.add.reduceat(np.add.reduceat(statistics, starts), starts, axis=1)
    np.fill_diagonal(statistics, -1)
    return statistics  # type: ignore[no-any-return]
