"""Learning a decomposable model: the passes of the search, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from dmnlang.counting.counter import ContingencyCounter
from dmnlang.data.dataset import Dataset
from dmnlang.graphs.chordal import Clique, Graph, Link, build_graph, is_complete, list_links
from dmnlang.learning.constraints import triangulate_required_links
from dmnlang.learning.interactions.budget import choose_search_depth
from dmnlang.learning.interactions.scan import InteractionScan, RankedSets
from dmnlang.learning.interactions.scores import create_nominal_scores
from dmnlang.learning.options import Options
from dmnlang.learning.parameters.fitting import compute_entropy_bits, create_fit_metadata, fit_graph
from dmnlang.learning.search.chordal.graph_kernels import OBJECTIVE, SCORE_TOLERANCE_BITS
from dmnlang.learning.search.chordal.lookahead import Lookahead
from dmnlang.learning.search.chordal.refinement import Refinement
from dmnlang.learning.search.chordal.search import ChordalSearch
from dmnlang.model.fit_metadata import NamedLink, Step
from dmnlang.model.model import Model
lazy from dmnlang.learning.search.chordal.trends import TrendSearch

MIN_LISTED_SETS = 32
"""The scan lists this many sets, or one per variable if that is more; four times as many with any `effort`."""


@dataclass(frozen=True)
class SearchResult:
    """A chordal graph over the columns of a data set, and the steps that led to it."""

    graph: Graph
    trend_links: tuple[Link, ...]
    """Those links of `graph` that are trends, in the order of their addition."""
    steps: tuple[Step, ...]


def learn_decomposable(data: Dataset, options: Options) -> Model:
    """Return the model with the shortest description found."""
    counter = ContingencyCounter(data)
    result = search_decomposable(data, options, counter)
    metadata = replace(create_fit_metadata(data, options.scoring, options.missing), steps=result.steps)
    return fit_graph(data.variables, result.graph, counter.count_columns, metadata, options.prior, result.trend_links)


def search_decomposable(data: Dataset, options: Options, counter: ContingencyCounter) -> SearchResult:
    """Search for the graph, without fitting its tables. With blanks, each link is scored on its available cases."""
    required = triangulate_required_links(data, options)
    for link in options.start.links if options.start else ():
        for name in link:
            data.index(name)
    search, columns = _search_table_links(counter, choose_search_depth(data, options), required), counter.columns
    trend_links: list[Link] = []
    if options.search == "full" and options.trends and search.state.sizes.max() > 2:
        trend_links = TrendSearch(search, [data.variables[column] for column in columns]).add_links()
    graph = build_graph(len(columns), ((columns[x], columns[y]) for x, y in list_links(search.graph)))
    return SearchResult(graph, tuple((columns[x], columns[y]) for x, y in trend_links), tuple(search.steps))


def _search_table_links(counter: ContingencyCounter, options: Options, required: Sequence[NamedLink]) -> ChordalSearch:
    assert options.order is not None and options.lookahead is not None
    ranked: RankedSets | None = None
    max_set_size = options.order if options.treewidth is None else min(options.order, options.treewidth + 1)
    if options.search == "full" and max_set_size >= 3:  # runs first, since it may print a time estimate
        scores, top = (
            create_nominal_scores(counter.cases, options.missing),
            max(MIN_LISTED_SETS, len(counter.columns)) * (4 if options.effort else 1),
        )
        scan = InteractionScan(counter.cases, scores, options.scoring, top, sketched=True)
        ranked = scan.find_best_sets(range(3, max_set_size + 1))
    interactions = None if ranked is None else [members for _, members in ranked]
    hidden = _select_hidden_interactions(counter, ranked or [])
    lookahead = _add_single_links(counter, options, required, interactions, [])
    single_link_objective = lookahead.search.totals[OBJECTIVE]
    if options.search == "rml" or _is_greedy_optimal(options):
        lookahead.run_search(options.lookahead)
        return lookahead.search
    best = _add_link_sets(lookahead, options, interactions or (), hidden)

    # Inserting one interaction can block another. In the empty graph, disjoint sets never block each other.
    if not all(is_complete(best.search.graph, members) for members in hidden):
        lookahead = _add_single_links(counter, options, required, interactions, hidden)
        if lookahead.search.totals[OBJECTIVE] < single_link_objective:
            other = _add_link_sets(lookahead, options, interactions or (), hidden)
            if other.search.totals[OBJECTIVE] < best.search.totals[OBJECTIVE] - SCORE_TOLERANCE_BITS:
                best = other
    best.anneal_graph(interactions or (), options.effort)
    return best.search


def _add_single_links(
    counter: ContingencyCounter,
    options: Options,
    required: Sequence[NamedLink],
    interactions: Sequence[Clique] | None,
    initial_cliques: Sequence[Clique],
) -> Lookahead:
    """Start a search from the required links, the start model and `initial_cliques`, and add single links."""
    search = ChordalSearch(counter, options)
    search.freeze_links(options.forbid)
    lookahead = Lookahead(search, interactions)
    lookahead.impose_links("required", required)
    if start := options.start:  # its trend links are candidates again in the trend pass
        trends = set(map(frozenset, start.trend_links))
        lookahead.impose_links("start", [link for link in start.links if frozenset(link) not in trends])
    for members in initial_cliques:
        lookahead.impose_links("interaction", combinations((search.names[member] for member in members), 2))
    search.freeze_links(options.require)
    lookahead.run_search(1)
    return lookahead


def _add_link_sets(
    lookahead: Lookahead, options: Options, interactions: Sequence[Clique], hidden: Sequence[Clique]
) -> Refinement:
    """Finish RML+ and insert the cliques that it cannot reach."""
    assert options.lookahead is not None
    lookahead.run_search(options.lookahead)
    refinement = Refinement(lookahead.search, *lookahead.pairs, hidden, options.seed)
    refinement.insert_cliques(interactions, is_exhaustive=options.effort > 0)
    return refinement


def _is_greedy_optimal(options: Options) -> bool:
    """Return whether the graph is a forest with additive link costs, for which RML+ is Kruskal's algorithm."""
    is_additive = options.score != "xiang" and not options.cost and options.cells is None
    return options.treewidth == 1 and is_additive and options.start is None


def _select_hidden_interactions(counter: ContingencyCounter, ranked: RankedSets) -> list[Clique]:
    """Return the sets whose interaction is most of their total correlation, omitting any that overlaps a better set."""
    hidden, covered = [], set[int]()
    for gain, members in ranked:
        if covered.isdisjoint(members):
            covered.update(members)
            if 2 * gain > counter.cases.entropies[list(members)].sum() - compute_entropy_bits(
                counter.count_table(members)
            ):
                hidden.append(members)
    return hidden
