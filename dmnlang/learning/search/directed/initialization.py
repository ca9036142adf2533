"""The initial DAG of a directed search. Variables are indexed in the order of their names."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import starmap
from math import prod

from dmnlang import limits
from dmnlang.errors import DmnError, format_names
from dmnlang.graphs.chordal import Graph, Link, build_graph
from dmnlang.graphs.elimination import compute_order_width, count_order_cells, find_elimination_order, find_greedy_order
from dmnlang.learning.options import Options
from dmnlang.learning.search.directed.fitting import orient_along_order
from dmnlang.model.fit_metadata import NamedLink, StepKind
from dmnlang.model.model import Model
from dmnlang.quoting import quote_arc, quote_link


@dataclass(frozen=True)
class InitialDag:
    """Each variable's parents, and an elimination order of the moral graph."""

    parents: list[list[int]]
    order: list[int]
    kind: StepKind


def convert_to_dag(model: Model, names: Sequence[str]) -> InitialDag:
    """Return the arcs of a directed model, or an orientation of another model's links with the same cliques."""
    if unshared_names := sorted(set(model.names) ^ set(names)):
        message = f"the model and the data have different variables: only one has {format_names(unshared_names)}"
        raise DmnError(message, "set start= to a model of this data", "start")
    columns = list(map(model.index, names))
    index_of = {column: node for node, column in enumerate(columns)}
    if model.is_directed:
        parents = [sorted(index_of[parent] for parent in model.parents[column]) for column in columns]
        return InitialDag(parents, [index_of[column] for column in model.elimination_order], "refinement")
    return orient_chordal_graph(model.chordal_graph, columns)


def orient_chordal_graph(graph: Graph, columns: Sequence[int]) -> InitialDag:
    """Return a DAG with the cliques of `graph`. Its variable i is the node `columns[i]` of `graph`."""
    index_of = {column: node for node, column in enumerate(columns)}
    renumbered = [{index_of[other] for other in graph[column]} for column in columns]
    order = find_greedy_order(renumbered)
    return InitialDag(orient_along_order(renumbered, order), order, "refinement")


def _encode_links(links: Sequence[NamedLink], names: Sequence[str]) -> set[Link]:
    """Return each link as index pairs in both directions."""
    index_of = {name: node for node, name in enumerate(names)}
    return {(index_of[x], index_of[y]) for a, b in links for x, y in ((a, b), (b, a))}


def _apply_constraints(
    start: InitialDag, names: Sequence[str], sizes: Sequence[int], options: Options
) -> list[list[int]]:
    """Return the parents without the forbidden arcs, and with the required ones where they close no cycle."""
    forbidden = _encode_links(options.forbid, names)
    parents = [
        {p for p in child_parents if (p, child) not in forbidden and sizes[p] > 1 and sizes[child] > 1}
        for child, child_parents in enumerate(start.parents)
    ]
    if options.require:
        rank = {node: index for index, node in enumerate(TopologicalSorter(dict(enumerate(parents))).static_order())}
        for parent, child in _encode_links(options.require, names):
            if rank[parent] < rank[child]:
                parents[child].add(parent)
    return list(map(sorted, parents))


def _find_bound_violation(
    graph: Graph, order: Sequence[int], sizes: Sequence[int], options: Options
) -> DmnError | None:
    subject = "the required links" if options.start is None else "the model to start from and any required links"
    if options.treewidth is not None and (width := compute_order_width(graph, order)) > options.treewidth:
        name, bound, requirement = "treewidth", options.treewidth, f"treewidth {width}"
    elif options.cells is not None and (cells := count_order_cells(graph, order, sizes)) > options.cells:
        name, bound, requirement = "cells", options.cells, f"{cells:,} cells"
    else:
        return None
    if required := [*starmap(quote_link, options.require), *starmap(quote_arc, options.require_arcs)]:
        subject += f" ({format_names(required)})"
    return DmnError(f"{subject} need {requirement}, but {name}={bound}", f"raise {name}=, or require fewer links", name)


def _has_directed_path(parents: Sequence[Iterable[int]], source: int, target: int) -> bool:
    visited, stack = {target}, [target]
    while stack and source not in visited:
        ancestors = set(parents[stack.pop()]) - visited
        visited |= ancestors
        stack += ancestors
    return source in visited


def _apply_arc_constraints(
    start_parents: Sequence[Sequence[int]], names: Sequence[str], options: Options, reverse: bool
) -> list[list[int]]:
    """Return the required arcs, and each arc of `start_parents` that is allowed and closes no cycle with them.

    Any other arc is reversed if it is a required link, or if `reverse` is set and the reverse is allowed.
    """
    constraints, index_of = options.arc_constraints, {name: node for node, name in enumerate(names)}
    parents: list[set[int]] = [set() for _ in names]
    for parent_name, child_name in constraints.required_arcs:
        parents[index_of[child_name]].add(index_of[parent_name])
    required_links = _encode_links(options.require, names)
    arcs = [(parent, child) for child, child_parents in enumerate(start_parents) for parent in child_parents]
    candidates = []
    for a, b in arcs:
        directions = [(a, b), (b, a)] if reverse or (a, b) in required_links else [(a, b)]
        allowed = [(x, y) for x, y in directions if constraints.is_allowed(names[x], names[y])]
        candidates.append(((a, b) not in required_links, len(allowed), allowed))
    for _, _, allowed in sorted(candidates):  # a link with two allowed directions can always be added last
        for parent, child in allowed:
            if not _has_directed_path(parents, child, parent):
                parents[child].add(parent)
                break
    return list(map(sorted, parents))


def _check_bounds(start: InitialDag, names: Sequence[str], sizes: Sequence[int], options: Options) -> InitialDag:
    """Return `start` with an elimination order that satisfies the bounds, or raise DmnError."""
    families = [(child, *child_parents) for child, child_parents in enumerate(start.parents)]
    for family in families:
        if (cells := prod(sizes[member] for member in family)) > limits.MAX_SEARCH_CELLS:
            raise DmnError(
                f"the table of {format_names(names[member] for member in family)} would have {cells:,} cells, "
                f"and a search takes at most {limits.MAX_SEARCH_CELLS:,}",
                "start with fewer links, or merge states with recode or bin",
            )
    moral, order = build_graph(len(names), families), start.order
    if options.has_arc_constraints or _find_bound_violation(moral, order, sizes, options):
        new_order = find_elimination_order(moral, sizes)
        if not (error := _find_bound_violation(moral, new_order, sizes, options)):
            order = new_order
        elif _find_bound_violation(moral, order, sizes, options):
            raise error
    return InitialDag(start.parents, order, start.kind)


def build_initial_dag(
    names: Sequence[str], sizes: Sequence[int], options: Options, start: InitialDag | None = None
) -> InitialDag:
    """Return `start`, `options.start` or the empty DAG, with the constraints applied.

    Raise DmnError if it violates a bound.
    """
    if options.start is not None:
        start = convert_to_dag(options.start, names)
    if start is None:
        required = build_graph(len(names), _encode_links(options.require, names))
        order = find_elimination_order(required, sizes)
        start = InitialDag(orient_along_order(required, order), order, "required")
    else:
        start = replace(start, parents=_apply_constraints(start, names, sizes, options))
    if options.has_arc_constraints:
        with suppress(DmnError):  # reversing arcs keeps their dependences, but may violate a bound
            parents = _apply_arc_constraints(start.parents, names, options, reverse=True)
            return _check_bounds(replace(start, parents=parents), names, sizes, options)
        start = replace(start, parents=_apply_arc_constraints(start.parents, names, options, reverse=False))
    return _check_bounds(start, names, sizes, options)
