"""Views of the cost of inference."""

from collections.abc import Iterator, Sequence

from dmnlang.errors import format_names
from dmnlang.render.blocks import (
    BITS,
    COUNT,
    FOUR_DECIMALS,
    Block,
    DefinitionList,
    Table,
    TableColumn,
    TextLine,
    format_cell_count,
)
from dmnlang.render.views.registry import register_view
from dmnlang.render.views.structure import describe_divergence, render_model_summary
lazy from dmnlang.learning.analysis.frontier import FrontierRow
lazy from dmnlang.learning.analysis.pruning import Core
lazy from dmnlang.learning.analysis.treewidth import Treewidth, Verdict
lazy from dmnlang.model.strength import Strength


@register_view("treewidth")
def _render_bounds(bounds: Treewidth) -> Iterator[Block]:
    width = str(bounds.upper) if bounds.lower == bounds.upper else f"from {bounds.lower} to {bounds.upper}"
    yield TextLine(f"treewidth {width}; inference needs {format_cell_count(bounds.cells)}", "heading")
    yield DefinitionList(
        [("lower bound by", bounds.by), ("elimination order", format_names(map(str, bounds.order), 30))]
    )


@register_view("treewidth at most")
def _render_verdict(verdict: Verdict) -> Iterator[Block]:
    yield TextLine(f"{verdict.verdict}, by {verdict.by}", "heading")
    yield TextLine(verdict.text)


@register_view("frontier")
def _render_frontier(rows: Sequence[FrontierRow]) -> Iterator[Block]:
    columns = [TableColumn("treewidth", COUNT), TableColumn("total bits", BITS), TableColumn("cells", COUNT)]
    columns.append(TableColumn(f"{rows[0].on} log-likelihood", FOUR_DECIMALS))
    yield Table("", columns, [(row.treewidth, row.total_bits, row.cells, row.log_likelihood) for row in rows])


@register_view("strength")
def _render_strengths(rows: Sequence[Strength]) -> Iterator[Block]:
    columns = (TableColumn("from"), TableColumn("to"), TableColumn("given"), TableColumn("bits", FOUR_DECIMALS))
    cells = [(*row.link, ", ".join(row.given), row.bits) for row in rows]
    yield Table("", columns, cells) if cells else TextLine("The model has no links.")


@register_view("core")
def _render_core(core: Core) -> Iterator[Block]:
    weak = [(a, b, bits, "removed") for a, b, bits in core.removed]
    weak += [(a, b, bits, "kept, for chordality") for a, b, bits in core.kept_weak]
    columns = (TableColumn("from"), TableColumn("to"), TableColumn("bits", FOUR_DECIMALS), TableColumn("outcome"))
    yield Table("", columns, weak) if weak else TextLine("No link is that weak.")
    if facts := describe_divergence(core.symmetric_kl_bits):
        yield DefinitionList(facts)
    yield from render_model_summary(core.model)
