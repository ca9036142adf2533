"""Removing the links that a search on available cases added in the wrong order.

In a chain A–B–C with B often blank, A–C has the most cases and so can gain most. It is then added first, and the
two true links make it redundant. Structural EM rarely removes it, since the completions of B are drawn with it.
"""

from dataclasses import replace
from itertools import combinations
from math import e, log2, prod

from dmnlang import limits
from dmnlang.counting.counter import ContingencyCounter
from dmnlang.distribution.information import compute_conditional_information
from dmnlang.graphs.chordal import Link, build_graph, is_complete, list_links
from dmnlang.learning.options import Options
from dmnlang.learning.parameters.incomplete import IncompleteCases
from dmnlang.learning.search.chordal.learn import SearchResult
from dmnlang.model.fit_metadata import Change, Step


def remove_redundant_links(
    result: SearchResult, cases: IncompleteCases, counter: ContingencyCounter, options: Options
) -> SearchResult:
    """Remove, weakest first, the table links that would not pay given their common neighbors even without blanks.

    A link's gain on the available cases of its crux, less the gain expected by chance, is scaled up to all cases.
    """
    names, score, size = cases.data.names, options.scoring, cases.data.design.effective_size
    graph, trends = [set(neighbors) for neighbors in result.graph], build_graph(len(names), result.trend_links)
    table_graph = [neighbors - trend_neighbors for neighbors, trend_neighbors in zip(graph, trends, strict=True)]
    required, steps = set(map(frozenset, options.require)), list(result.steps)
    candidates: dict[Link, tuple[float, list[str], Change]] = {}

    def score_link(x: int, y: int) -> None:
        candidates.pop((x, y), None)
        common = sorted(table_graph[x] & table_graph[y])
        if not common or y not in table_graph[x] or frozenset((names[x], names[y])) in required:
            return
        if not (is_complete(table_graph, common) and is_complete(graph, graph[x] & graph[y])):
            return
        crux = (*common, x, y)
        if prod(cases.sizes[member] + 1 for member in crux) > limits.MAX_SEARCH_CELLS:
            return
        table = counter.count_columns(crux)
        table = table[tuple(slice(cases.sizes[member]) for member in crux)]
        parameter_count = prod(table.shape[:-2]) * (table.shape[-2] - 1) * (table.shape[-1] - 1)
        model_bits, gain = parameter_count * score.compute_parameter_bits(size), compute_conditional_information(table)
        cost = score.penalty * model_bits
        threshold = min(parameter_count * log2(e) / 2 + cost * float(table.sum()) / size, cost)
        if gain < threshold:
            change = Change(tuple(sorted(names[v] for v in crux)), -parameter_count, -model_bits, gain, gain - cost)
            candidates[x, y] = gain / threshold, sorted((names[x], names[y])), change

    for link in list_links(table_graph):
        score_link(*link)
    while candidates:
        x, y = min(candidates, key=lambda link: candidates[link][:2])
        steps.append(Step("refinement", (), ((names[x], names[y]),), candidates[x, y][2]))
        for neighbors in graph, table_graph:
            neighbors[x].remove(y)
            neighbors[y].remove(x)
        for link in combinations(sorted(graph[x] & graph[y] | {x, y}), 2):
            score_link(*link)
    return replace(result, graph=graph, steps=tuple(steps))
