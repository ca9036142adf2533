"""The part of a model's graph that a picture or a graph file shows, with the attributes of its edges."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

lazy import networkx

from dmnlang.distribution.direction import compute_sign, list_answers
from dmnlang.distribution.information import G2_PER_BIT, compute_conditional_information
from dmnlang.errors import DmnError, check_number
from dmnlang.model.fit_metadata import NamedLink
from dmnlang.model.model import Model
from dmnlang.progress import get_observer
lazy from dmnlang.model.strength import EdgeTable, iterate_edge_tables

type Frequencies = Mapping[NamedLink, float]
"""The share of bootstrap replicates in which each link was found."""

SIGN_DESCRIPTIONS = frozendict(
    {1: "rise together, or agree", -1: "one rises as the other falls", 0: "unordered, or no trend"}
)
HIDDEN_DESCRIPTION = "related only together with a third variable"
SKIP_DESCRIPTION = "related through who was asked"

_MIN_VISIBLE_SHARE = 0.2
"""The share of a link's strength below which its ends alone, or their answers alone, count as unrelated."""
_MIN_HIDDEN_BITS = 1e-4


class Edge(NamedTuple):
    ends: tuple[int, int]
    """Indices of the model's variables; an arc's parent comes first."""
    multi_link: bool
    """Whether a search added it in one step with other links."""
    frequency: float | None
    bits: float | None = None
    """The part of its `strength` that lies in the cases that answered both ends; None if it is not measured."""
    sign: int = 0
    hidden_by: tuple[int, ...] = ()
    """If its ends alone are nearly independent, the variables given which they are not."""
    is_skip_pattern: bool = False
    """Whether nearly all of its strength comes from which cases skipped a question."""

    @property
    def description(self) -> str:
        if self.is_skip_pattern:
            return SKIP_DESCRIPTION
        return HIDDEN_DESCRIPTION if self.hidden_by else SIGN_DESCRIPTIONS[self.sign]


class Subgraph(NamedTuple):
    model: Model
    nodes: list[int]
    """Indices of the model's variables."""
    edges: list[Edge]
    focus: int | None = None

    def restrict_to_nodes(self, nodes: Collection[int]) -> Subgraph:
        """Return the subgraph induced by `nodes`."""
        kept = set(nodes)
        return self._replace(nodes=sorted(kept), edges=[edge for edge in self.edges if kept.issuperset(edge.ends)])


def select_subgraph(
    model: Model, frequencies: Frequencies | None = None, focus: str | None = None, depth: int | None = None
) -> Subgraph:
    """Return the entire graph or, with `focus`, the variables within `depth` edges of it (by default 1)."""
    multi_link = {
        frozenset(link): len(step.links) > 1 and step.kind in ("lookahead", "interaction")
        for step in model.steps
        for link in step.links
    }
    link_frequencies = {frozenset(link): frequency for link, frequency in (frequencies or {}).items()}
    edges = []
    for x, y in model.structure.edges:
        link = frozenset((model.names[x], model.names[y]))
        frequency = None if frequencies is None else link_frequencies.get(link, 0.0)
        edges.append(Edge((x, y), multi_link.get(link, False), frequency))
    subgraph = Subgraph(model, list(range(len(model.names))), edges, None if focus is None else model.index(focus))
    if subgraph.focus is None:
        if depth is not None:
            raise DmnError(f"depth={depth} needs a focus", "name a variable with focus=", "depth")
        return subgraph
    depth = 1 if depth is None else depth
    check_number("depth", depth, 1, 10**9)
    graph = networkx.empty_graph(len(model.names))
    graph.add_edges_from(edge.ends for edge in edges)
    return subgraph.restrict_to_nodes(networkx.single_source_shortest_path_length(graph, subgraph.focus, depth))


def measure_edges(subgraph: Subgraph) -> Subgraph:
    """Return `subgraph` with the strength and sign of its edges, unless the model is too wide to compute them."""
    edges = {frozenset(edge.ends): edge for edge in subgraph.edges}
    try:
        for table in iterate_edge_tables(subgraph.model) if edges else ():
            if (ends := frozenset((table.x, table.y))) in edges:
                edges[ends] = _measure_edge(edges[ends], table, subgraph.model)
    except DmnError as error:
        get_observer().note(f"the strengths of the links are not shown: {error.message}")
        return subgraph
    return subgraph._replace(edges=list(edges.values()))


def _measure_edge(edge: Edge, table: EdgeTable, model: Model) -> Edge:
    first, second = model.variables[table.x], model.variables[table.y]
    answered = table.joint.reshape(-1, *table.joint.shape[-2:])[:, list_answers(first)][:, :, list_answers(second)]
    bits = marginal_bits = 0.0
    if share := float(answered.sum()):
        bits = share * compute_conditional_information(answered / share)
        marginal_bits = share * compute_conditional_information(answered.sum(axis=0) / share)
    # Sampling noise gives a large table some information: its G² is about its degrees of freedom.
    df = (answered.shape[1] - 1) * (answered.shape[2] - 1) * (len(answered) if table.exact else 1)
    is_significant = not model.fit or G2_PER_BIT * model.fit.size * bits > 2 * df + 10
    is_hidden = is_significant and marginal_bits < _MIN_VISIBLE_SHARE * bits and bits > _MIN_HIDDEN_BITS
    return edge._replace(
        bits=bits,
        sign=compute_sign(table.joint, first, second),
        hidden_by=tuple(index for index in table.given if is_hidden and index < len(model.variables)),
        is_skip_pattern=bits < _MIN_VISIBLE_SHARE * table.bits and table.bits > _MIN_HIDDEN_BITS,
    )
