"""Views of models, of the steps that made them, and of changes to them."""

from collections.abc import Iterator, Sequence
from heapq import nlargest, nsmallest

from dmnlang.data.messages import format_count
from dmnlang.errors import format_names
from dmnlang.language.statements.structure import (
    CliqueRow,
    EditOutcome,
    get_search_depth,
    list_clique_rows,
    list_neighbors,
)
from dmnlang.render.blocks import (
    BITS,
    COUNT,
    DELTA_BITS,
    DELTA_COUNT,
    FOUR_DECIMALS,
    Block,
    DefinitionList,
    Table,
    TableColumn,
    TextLine,
    format_cell_count,
    format_item_list,
    format_link_labels,
    format_number,
)
from dmnlang.render.views.classes import render_class_selection
from dmnlang.render.views.registry import register_view
lazy from dmnlang.learning.analysis.comparison import Comparison
lazy from dmnlang.model.fit_metadata import Change, Step
lazy from dmnlang.model.model import Model
lazy from dmnlang.stats.explanation import Explanation

_MAX_LISTED_STEPS, _MAX_LISTED_CLIQUES = 40, 25
"""With more steps or cliques than this, `learn` shows only the largest."""
_PREVIEW_STEPS, _PREVIEW_CLIQUES, _PREVIEW_ITEMS = 8, 4, 4


@register_view("undo", "restore", "open", "generate")
def render_model_summary(model: Model) -> Iterator[Block]:
    counts = [format_count(len(model.names), "variable")]
    counts.append(format_count(len(model.arcs), "arc") if model.is_directed else format_count(len(model.links), "link"))
    if model.trends:
        counts[-1] += f" ({format_count(len(model.trends), 'trend')})"
    counts += [f"{model.classes:,} {'class' if model.classes == 1 else 'classes'}"] * model.reports_classes
    counts += [format_count(model.ensemble, "member")] * (model.ensemble > 1)
    counts += [
        f"treewidth {model.treewidth}",
        format_cell_count(model.cells),
        format_count(model.parameters, "parameter"),
    ]
    yield TextLine(", ".join(counts), "heading")
    if fit := model.fit:
        penalty = "" if fit.score.penalty == 1 else f"{fit.score.penalty:g} × "
        parts = f"{penalty}{fit.model_bits:,.1f} for the model + {fit.data_bits:,.1f} for the data"
        yield TextLine(f"{fit.total_bits:,.1f} bits = {parts} ({fit.score.name})")
    if model.reports_classes:
        yield TextLine(f"log-likelihood {format_number(model.log_likelihood, ',.3f')} nats")


def _build_clique_table(title: str, rows: Sequence[CliqueRow]) -> Table:
    columns = (TableColumn("clique"), TableColumn("separator"), TableColumn("cells", COUNT), TableColumn("trends"))
    cells = [(", ".join(row.clique), ", ".join(row.separator), row.cells, ", ".join(row.trends)) for row in rows]
    width = len(columns) if any(row.trends for row in rows) else len(columns) - 1
    return Table(title, columns[:width], [row[:width] for row in cells])


def _is_large(model: Model) -> bool:
    linked_clique_count = sum(len(clique) > 1 for clique in model.forest.cliques)
    return len(model.steps) > _MAX_LISTED_STEPS or linked_clique_count > _MAX_LISTED_CLIQUES


def _render_linked_cliques(model: Model) -> Iterator[Block]:
    """Variables with no link are listed together, since a wide table has thousands."""
    rows = list_clique_rows(model)
    linked = [row for row in rows if len(row.clique) > 1]
    is_large = _is_large(model)
    if is_large and linked:
        largest = nlargest(_PREVIEW_CLIQUES, linked, key=lambda row: (len(row.clique), row.cells))
        yield Table(
            f"The {len(largest)} largest of {format_count(len(linked), 'clique')}",
            (TableColumn("clique"), TableColumn("cells", COUNT)),
            [(format_names(row.clique), row.cells) for row in largest],
        )
    elif linked:
        yield _build_clique_table("Cliques", linked)
    if isolated := [row.clique[0] for row in rows if len(row.clique) == 1]:
        yield DefinitionList([("not linked", format_names(isolated) if is_large else format_item_list(isolated))])


def _list_step_links(step: Step, is_directed: bool) -> list[str]:
    removed = (f"not {link}" for link in format_link_labels(step.removed, is_directed))
    return [*format_link_labels(step.links, is_directed), *removed]


def _build_largest_steps_table(model: Model) -> Table:
    largest = nsmallest(_PREVIEW_STEPS, enumerate(model.steps, 1), key=lambda pair: pair[1].change.delta_total_bits)
    columns = (TableColumn("step", COUNT), TableColumn("by"), TableColumn("links"), TableColumn("bits", DELTA_BITS))
    rows = [
        (
            number,
            step.kind,
            format_names(_list_step_links(step, model.is_directed), _PREVIEW_ITEMS),
            step.change.delta_total_bits,
        )
        for number, step in largest
    ]
    return Table(f"The {len(rows)} largest of {format_count(len(model.steps), 'step')}", columns, rows)


def _build_steps_table(model: Model) -> Table:
    columns = (TableColumn("step", COUNT), TableColumn("by"), TableColumn("links"), TableColumn("crux"))
    change_columns = (TableColumn("params", DELTA_COUNT), TableColumn("bits", DELTA_BITS))
    rows = [
        (
            number,
            step.kind,
            ", ".join(_list_step_links(step, model.is_directed)),
            ", ".join(change.crux),
            change.delta_parameters,
            change.delta_total_bits,
        )
        for number, step in enumerate(model.steps, 1)
        for change in [step.change]
    ]
    return Table("Steps", (*columns, *change_columns), rows)


@register_view("learn")
def _render_learned_model(model: Model) -> Iterator[Block]:
    yield from render_class_selection(model)
    if model.components:
        yield from _render_linked_cliques(model) if model.links and model.ensemble == 1 else ()
    else:
        build_steps = _build_largest_steps_table if _is_large(model) else _build_steps_table
        yield build_steps(model) if model.steps else TextLine("No link pays for itself.")
        yield from _render_linked_cliques(model)
        depth = " ".join(f"{name}={value}" for name, value in get_search_depth(model).items())
        yield TextLine(f"Searched with {depth}")
    yield from render_model_summary(model)
    if _is_large(model) and model.ensemble == 1:
        statements = "show steps, " * (not model.components) + "show cliques, show model"
        yield TextLine(f'To see the rest: {statements}, or report "study.html".', "faint")


@register_view("show steps")
def _render_steps(model: Model) -> Iterator[Block]:
    yield _build_steps_table(model) if model.steps else TextLine("No step has led to this model.")


@register_view("show cliques")
def _render_cliques(model: Model) -> Iterator[Block]:
    yield _build_clique_table("", list_clique_rows(model))


@register_view("show model", "orient")
def _render_model(model: Model) -> Iterator[Block]:
    title, neighbors = list_neighbors(model)
    columns = (TableColumn("variable"), TableColumn(title))
    yield Table("", columns, [(name, ", ".join(names)) for name, names in neighbors.items()])
    yield from render_model_summary(model)


def _describe_change(change: Change) -> list[tuple[str, str]]:
    total, model, data = (
        format_number(bits, DELTA_BITS)
        for bits in (change.delta_total_bits, change.delta_model_bits, change.delta_data_bits)
    )
    verdict = "shorter" if change.delta_total_bits < 0 else "longer" if change.delta_total_bits else "the same"
    return [
        ("crux", format_item_list(change.crux)),
        ("change", f"{total} bits, {verdict} (model {model}, data {data})"),
        ("parameters", format_number(change.delta_parameters, DELTA_COUNT)),
    ]


@register_view("crux")
def _render_crux(change: Change) -> Iterator[Block]:
    yield DefinitionList(_describe_change(change))


@register_view("add links", "remove links")
def _render_edit(edit: EditOutcome) -> Iterator[Block]:
    def format_unique_cliques(model: Model, other: Model) -> str:
        shared = set(other.cliques)
        return format_item_list(f"{{{', '.join(clique)}}}" for clique in model.cliques if clique not in shared)

    changed = (("added", edit.step.links), ("removed", edit.step.removed))
    crux, *change = _describe_change(edit.step.change)
    links = [(label, format_item_list(format_link_labels(links))) for label, links in changed if links]
    cliques = [
        ("cliques gone", format_unique_cliques(edit.before, edit.after)),
        ("new cliques", format_unique_cliques(edit.after, edit.before)),
    ]
    yield DefinitionList([*links, crux, *cliques, *change]) if links else TextLine("The model has these links already.")
    yield from render_model_summary(edit.after)


@register_view("why")
def _render_explanation(explanation: Explanation) -> Iterator[Block]:
    yield TextLine(explanation.reason, "heading")
    yield TextLine(explanation.text)
    if explanation.change:
        yield DefinitionList(_describe_change(explanation.change))


@register_view("compare")
def _render_comparison(comparison: Comparison) -> Iterator[Block]:
    columns = [
        TableColumn("model"),
        *(TableColumn(title, COUNT) for title in ("links", "treewidth", "cells", "params")),
    ]
    columns += [TableColumn("total bits", BITS), TableColumn("test log-lik.", FOUR_DECIMALS)]
    rows = [
        (
            model.name,
            model.links,
            model.treewidth,
            model.cells,
            model.parameters,
            model.total_bits,
            model.log_likelihood,
        )
        for model in comparison.models
    ]
    yield Table("", columns, rows)
    only = [(f"only in {model.name}", format_item_list(format_link_labels(model.only))) for model in comparison.models]
    yield DefinitionList([*only, *describe_divergence(comparison.symmetric_kl_bits)])


def describe_divergence(bits: float | None) -> list[tuple[str, str]]:
    return [] if bits is None else [("symmetric KL", f"{format_number(bits, FOUR_DECIMALS)} bits")]
