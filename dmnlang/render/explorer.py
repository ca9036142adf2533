"""The report's graph: its picture, its table of links, and the data for the script that searches it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from dmnlang import limits
from dmnlang.render.blocks import FOUR_DECIMALS, Table, TableColumn, format_number
from dmnlang.render.edges import Edge, Subgraph
from dmnlang.render.escaping import escape_controls
from dmnlang.render.findings import rank_edges, tabulate_edge
lazy from dmnlang.render.canvas import encode_image
lazy from dmnlang.render.figures import build_graph_figure

_MAX_CROSS_TABLE_CELLS = 900
_MAX_CROSS_TABLES = 5000
_MAX_DRAWN_EDGES = 2500


class Explorer(NamedTuple):
    svg: Markup | None
    links: Table
    script_data: dict[str, Any]


def build_explorer(graph: Subgraph, display_names: Sequence[str]) -> Explorer:
    model, edges = graph.model, rank_edges(graph)
    drawn = _select_drawn_part(graph, edges)
    svg = None
    if drawn.edges:
        document = encode_image(build_graph_figure(drawn), ".svg").decode()
        svg = Markup(document[document.index("<svg") :])  # matplotlib has escaped the text
    tables = (tabulate_edge(model, edge) if rank < _MAX_CROSS_TABLES else None for rank, edge in enumerate(edges))
    links: list[dict[str, Any]] = [
        {
            "ends": table.indices if table else edge.ends,
            "summary": ""
            if edge.bits is None
            else f"{edge.description} ({format_number(edge.bits, FOUR_DECIMALS)} bits)",
            "counts": table.counts.round(2).tolist() if table and table.counts.size <= _MAX_CROSS_TABLE_CELLS else None,
        }
        for edge, table in zip(edges, tables, strict=True)
    ]
    tabulated = {end for link in links if link["counts"] for end in link["ends"]}
    variables = [
        {
            "name": escape_controls(variable.name),
            "label": escape_controls(variable.label or ""),
            "display": display_names[index],
            "states": list(map(escape_controls, variable.states)) if index in tabulated else [],
        }
        for index, variable in enumerate(model.variables)
    ]
    script_data = {
        "variables": variables,
        "links": links,
        "boxes": drawn.nodes if svg else [],
        "connectors": [edge.ends for edge in drawn.edges],
        "target": graph.focus,
        "hasCases": model.training_data is not None and not model.training_data.design.is_weighted,
    }
    columns = (TableColumn("from"), TableColumn("to"), TableColumn("bits", FOUR_DECIMALS), TableColumn("direction"))
    rows = [(*(display_names[end] for end in edge.ends), edge.bits, edge.description) for edge in edges]
    return Explorer(svg, Table("", columns, rows), script_data)


def _select_drawn_part(graph: Subgraph, ranked_edges: Sequence[Edge]) -> Subgraph:
    """Return the entire graph or, if it is too large to read, the variables of its strongest edges."""
    if len(graph.nodes) > limits.MAX_REPORT_VARIABLES:
        ends = dict.fromkeys(end for edge in ranked_edges for end in edge.ends)
        graph = graph.restrict_to_nodes(list(ends)[: limits.MAX_REPORT_VARIABLES // 2])
    return graph._replace(edges=rank_edges(graph)[:_MAX_DRAWN_EDGES])
