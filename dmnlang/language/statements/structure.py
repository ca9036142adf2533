"""Statements that learn, edit, explain and compare the graph."""

from collections.abc import Iterable
from itertools import combinations
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from dmnlang.errors import DmnError
from dmnlang.language.runtime import roles
from dmnlang.language.runtime.arguments import ArgumentReader
from dmnlang.language.runtime.context import CommandContext, check_no_data_leakage
from dmnlang.language.runtime.results import CommandOutput, Result, convert_to_json, select_fields
from dmnlang.language.runtime.spec import Effect, define_statement
from dmnlang.language.statements.classes import CLASSES
from dmnlang.language.statements.shared_options import SEARCH, SEED, validate_search_options
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.diagnostics import LocatedError
from dmnlang.language.syntax.options import Option
from dmnlang.tabular import ColumnTable, DeferredTable, RecordList, tabulate_records
lazy from dmnlang.learning.analysis.comparison import compare
lazy from dmnlang.learning.editing import add_links, crux, remove_links
lazy from dmnlang.learning.learn import learn
lazy from dmnlang.learning.options import Options
lazy from dmnlang.stats.explanation import why

if TYPE_CHECKING:
    from dmnlang.model.fit_metadata import Change, NamedLink, Step
    from dmnlang.model.model import Model

_FILL = Option("fill", "flag", False, "Also add the links that keep the graph chordal.")
_TREND = Option("trend", "flag", False, "Give each link one association term instead of a full table.")
_SIGN_SUFFIXES = frozendict({1: " (+)", -1: " (−)", 0: ""})
_EDIT_FIELDS = "change, `added`, `removed`, model summary"


class EditOutcome(NamedTuple):
    before: Model
    after: Model
    step: Step


class CliqueRow(NamedTuple):
    clique: tuple[str, ...]
    separator: tuple[str, ...]
    cells: int
    trends: tuple[str, ...]
    """The trend links that first appear in this clique, each with its sign."""


def list_clique_rows(model: Model) -> list[CliqueRow]:
    """Return the cliques in an order with the running intersection property."""
    forest = model.forest
    labels = {
        link: f"{link[0]}–{link[1]}{_SIGN_SUFFIXES[trend.sign]}"
        for link, trend in zip(model.trend_links, model.trends, strict=True)
    }
    return [
        CliqueRow(
            names,
            tuple(model.names[member] for member in separator),
            model.count_cells(clique),
            tuple(labels.pop(link) for link in combinations(names, 2) if link in labels),
        )
        for names, clique, separator in zip(model.cliques, forest.cliques, forest.separators, strict=True)
    ]


def list_neighbors(model: Model) -> tuple[str, dict[str, list[str]]]:
    """Return a column title, and each variable's parents or, if the model is undirected, its neighbors."""
    is_directed = model.is_directed
    neighbors: dict[str, list[str]] = {name: [] for name in model.names}
    for a, b in model.arcs if is_directed else model.links:
        neighbors[b].append(a)
        if not is_directed:
            neighbors[a].append(b)
    return "parents" if is_directed else "linked to", neighbors


def defer_neighbor_table(model: Model) -> DeferredTable:
    def build_table() -> ColumnTable:
        title, neighbors = list_neighbors(model)
        return tabulate_records({"variable": name, title: names} for name, names in neighbors.items())

    return DeferredTable(build_table)


def _get_change_fields(change: Change | None) -> dict[str, Any]:
    """Return the JSON fields of a change. The deltas are null if `change` is None."""
    deltas = ("delta_parameters", "delta_model_bits", "delta_data_bits", "delta_total_bits")
    return select_fields(change, "crux", *deltas) if change else {"crux": [], **dict.fromkeys(deltas)}


def _get_step_fields(model: Model) -> list[dict[str, Any]]:
    return [select_fields(step, "kind", "links", "removed") | _get_change_fields(step.change) for step in model.steps]


@define_statement(
    "learn",
    family="Structure",
    usage="learn",
    summary="Search for the model with the minimum description length.",
    example="learn lookahead=2 search=rml penalty=1.5",
    json_fields=(
        "model summary, `steps` (each with `kind`, `links`, `removed` and a change), `order`, `lookahead`, `seconds`; "
        "with classes, also `classes`, `ensemble`, `log_likelihood`"
    ),
    options=(
        *SEARCH,
        *CLASSES,
        Option("start", "start", None, "Continue from the current model, or from a named one."),
        SEED,
    ),
    validate_options=validate_search_options,
    subject="data",
    effect=Effect.LEARN_MODEL,
)
def run_learn(context: CommandContext) -> CommandOutput:
    data = context.workspace.require_data()
    start_time = perf_counter()
    model = learn(data, **context.add_search_settings(context.options, data))
    seconds = perf_counter() - start_time
    context.workspace.commit_change(model=model, search=context.options, bootstrap=None)
    table = DeferredTable(lambda: tabulate_records(list_clique_rows(model)))
    return context.summarize_model(
        table=table, steps=_get_step_fields(model), **get_search_depth(model), seconds=seconds
    )


def get_search_depth(model: Model) -> dict[str, int]:
    """Return the `order` and `lookahead` of the search that learned `model`."""
    assert model.fit is not None
    return {name: model.fit.options[name] for name in ("order", "lookahead")}


def _commit_edit(context: CommandContext, edited: Model) -> CommandOutput:
    step = edited.steps[-1]
    outcome = EditOutcome(context.workspace.require_model(), edited, step)
    context.workspace.commit_change(model=edited)
    links = {"added": convert_to_json(step.links), "removed": convert_to_json(step.removed)}
    return context.summarize_model(outcome, **_get_change_fields(step.change), **links)


@define_statement(
    "add links",
    family="Structure",
    usage="add links <A, B>, <B, C>",
    summary="Add links. If the graph would not be chordal, the error shows a chordless cycle and the fill links.",
    example="add links <IMGUSPR, CAPAMTC> fill=true",
    json_fields=_EDIT_FIELDS,
    arguments=(roles.LINKS,),
    options=(_FILL, _TREND),
    subject="model",
    effect=Effect.EDIT,
)
def run_add_links(context: CommandContext, links: list[NamedLink]) -> CommandOutput:
    return _commit_edit(context, add_links(context.workspace.require_model(), links, **context.options))


@define_statement(
    "remove links",
    family="Structure",
    usage="remove links <A, B>",
    summary="Remove links.",
    example="remove links <SPECX, PCPFLAG> fill=true",
    json_fields=_EDIT_FIELDS,
    arguments=(roles.LINKS,),
    options=(_FILL,),
    subject="model",
    effect=Effect.EDIT,
)
def run_remove_links(context: CommandContext, links: list[NamedLink]) -> CommandOutput:
    return _commit_edit(context, remove_links(context.workspace.require_model(), links, **context.options))


@define_statement(
    "crux",
    family="Structure",
    usage="crux <A, B>, <B, C> · crux",
    summary="Score adding these links, without adding them. With no links, show the crux of the last change.",
    example="crux",
    json_fields="change",
    arguments=(roles.LINKS._replace(default=None),),
    options=(_FILL, _TREND),
    subject="model",
    effect=Effect.NONE,
)
def run_crux(context: CommandContext, links: list[NamedLink] | None) -> CommandOutput:
    model = context.workspace.require_model()
    if links is not None:
        change = crux(model, links, **context.options)
    elif model.steps:
        change = model.steps[-1].change
    else:
        raise DmnError("this model's links have not changed yet", "name the links to score: crux <A, B>")
    return CommandOutput(_get_change_fields(change), change)


def _read_single_link(reader: ArgumentReader, link: nodes.Link) -> NamedLink:
    links = reader.read_links([link])
    if len(links) != 1:
        raise LocatedError(f"why takes one link, got {len(links)}", "write why <A, B>", link.span)
    return links[0]


@define_statement(
    "why",
    family="Structure",
    usage="why <A, B>",
    summary="Give the bits that a link saves or the reason it is absent, with the p-value of its conditional test.",
    example="why <SPECX, PCPFLAG>",
    json_fields="`reason`, `text`, `given`, `p`, `trend`, `sign`, change",
    arguments=(roles.Role(_read_single_link),),
    subject="model",
    effect=Effect.NONE,
)
def run_why(context: CommandContext, link: NamedLink) -> CommandOutput:
    model = context.workspace.require_model()
    options = Options.from_keywords(**context.add_search_settings(context.workspace.snapshot.search or {}, model))
    explanation = why(model, *link, options)
    fields = select_fields(explanation, "reason", "text", "given", "p", "trend", "sign") | _get_change_fields(
        explanation.change
    )
    return CommandOutput(fields, explanation)


@define_statement(
    "show model",
    family="Structure",
    usage="show model",
    summary="Show the links and the description length.",
    example="show model",
    json_fields="model summary",
    effect=Effect.NONE,
)
def run_show_model(context: CommandContext) -> CommandOutput:
    return context.summarize_model(table=defer_neighbor_table(context.workspace.require_model()))


@define_statement(
    "show cliques",
    family="Structure",
    usage="show cliques",
    summary="Show the cliques of the junction forest.",
    example="show cliques",
    json_fields="model summary, `rows`: `clique`, `separator`, `cells`, `trends`",
    effect=Effect.NONE,
)
def run_show_cliques(context: CommandContext) -> CommandOutput:
    rows = list_clique_rows(context.workspace.require_model())
    return context.summarize_model(table=RecordList(rows), rows=[convert_to_json(row._asdict()) for row in rows])


@define_statement(
    "show steps",
    family="Structure",
    usage="show steps",
    summary="Show the search steps and edits that produced the model.",
    example="show steps",
    json_fields="model summary, `steps`, `rows` (the same)",
    effect=Effect.NONE,
)
def run_show_steps(context: CommandContext) -> CommandOutput:
    steps = _get_step_fields(context.workspace.require_model())
    return context.summarize_model(table=RecordList(steps) if steps else None, steps=steps, rows=steps)


@define_statement(
    "undo",
    family="Structure",
    usage="undo",
    summary="Revert the last change to the data, the model or the constraints.",
    example="learn penalty=50\nundo",
    json_fields="model summary",
    effect=Effect.UNDO,
)
def run_undo(context: CommandContext) -> CommandOutput:
    context.workspace.undo()
    return context.summarize_model()


@define_statement(
    "restore",
    family="Structure",
    usage="restore $m",
    summary="Make a named model the current one.",
    example="let m = show model\nlearn penalty=50\nrestore $m",
    json_fields="model summary",
    arguments=(roles.MODEL,),
    effect=Effect.RESTORE_MODEL,
)
def run_restore(context: CommandContext, result: Result) -> CommandOutput:
    context.workspace.commit_change(model=result.model, search=result.search)
    return context.summarize_model()


def _read_labeled_models(reader: ArgumentReader, references: Iterable[nodes.Reference]) -> list[tuple[str, Any]]:
    return [(reference.span.text, reader.read_model_result(reference).model) for reference in references]


@define_statement(
    "compare",
    family="Structure",
    usage="compare $a, $b",
    summary="Compare named models: links, bits under the current score, treewidth, test log-likelihood and divergence.",
    example="let a = learn search=rml lookahead=1\nlet b = learn\ncompare $a, $b",
    json_fields="`models`, `symmetric_kl_bits`",
    arguments=(roles.make_sequence_role(_read_labeled_models),),
    effect=Effect.NONE,
)
def run_compare(context: CommandContext, labeled_models: list[tuple[str, Model]]) -> CommandOutput:
    if len(labeled_models) < 2:
        raise DmnError("compare takes two models or more", "write compare $a, $b")
    data = context.workspace.data
    models: dict[str, Model] = {}
    for reference, model in labeled_models:
        if data and data.test:
            check_no_data_leakage(model, data.test, reference)
        label = reference.removeprefix("$")
        models[f"{label} ({len(models) + 1})" if label in models else label] = model
    comparison = compare(models, data=data, score=context.workspace.score)
    context.notes += comparison.notes
    return CommandOutput(select_fields(comparison, "models", "symmetric_kl_bits"), comparison)
