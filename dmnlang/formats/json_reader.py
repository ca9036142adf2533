"""Reading and validating the format that `json_writer.py` writes."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from math import inf
from typing import Any, get_args

import numpy as np

from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.distribution.factorization import Factorization
from dmnlang.distribution.latent_class import LATENT_CLASS, build_class_factorization, create_class_variable
from dmnlang.distribution.structure import ModelKind
from dmnlang.errors import DmnError
from dmnlang.formats.json_fields import JsonField
from dmnlang.formats.json_writer import CLASS_FORMAT_VERSION, FORMAT_VERSION
from dmnlang.formats.validation import (
    TRUNCATION_HINT,
    CellBudget,
    ModelFormatError,
    check_acyclic,
    check_distinct,
    decode_utf8,
    make_fixed_locator,
    normalize_tables,
)
from dmnlang.graphs.chordal import build_graph, build_junction_forest, is_complete
from dmnlang.model.fit_metadata import (
    Change,
    ClassFit,
    FitMetadata,
    MissingMode,
    Score,
    ScoreName,
    Step,
    StepKind,
    TrendLink,
)
from dmnlang.model.model import Model


def read_json(content: bytes) -> Model:
    document = JsonField(_parse_json(content))
    if not isinstance(document.value, dict) or "format_version" not in document.value:
        raise ModelFormatError(
            1, "the file is not a dmnlang model: it has no format_version", "open a file that `save` wrote"
        )
    if (version := document["format_version"].read_number()) not in (FORMAT_VERSION, CLASS_FORMAT_VERSION):
        supported = f"{FORMAT_VERSION} and {CLASS_FORMAT_VERSION}"
        cause = f"this dmnlang reads versions {supported}, and the file has version {version:g}"
        raise ModelFormatError("format_version", cause, "open it with a newer dmnlang")
    kind = document["kind"].read_choice(get_args(ModelKind))
    variables = tuple(map(_read_variable, document["variables"].read_list(min_length=1)))
    names = [variable.name for variable in variables]
    check_distinct(names, "the variable {} is declared twice", "variables[{}]".format)
    indices = {name: index for index, name in enumerate(names)}
    fit = None if document["fit"].value is None else _read_fit(document["fit"], document["steps"], indices)
    prior = document["prior"].read_number(0, 1e12)
    if version == CLASS_FORMAT_VERSION:
        if fit is None or fit.class_fit is None:
            raise ModelFormatError("fit", "a model with latent classes needs a fit with class_fit")
        return Model.from_components(_read_components(document, variables), fit, prior)
    budget = CellBudget()
    tables = [_read_table(field, variables, indices, budget) for field in document["tables"].read_list()]
    if kind == "decomposable":
        tables = _order_clique_tables(tables, len(names))
        if fit and document["trends"].value is not None:
            fit = _read_trends(document, fit, variables, indices, tables)
    elif kind == "directed":
        tables = _check_family_tables(tables, names, are_counts=fit is not None)
    elif fit:
        raise ModelFormatError("fit", "a field has no counts, and so no fit")
    order = None if document["order"].value is None else _read_scope(document["order"], indices)
    if order is not None and len(order) < len(names):
        raise ModelFormatError("order", "it must name every variable")
    if fit:
        return Model.from_counts(kind, variables, tables, fit, prior, order)
    return Model.from_probabilities(kind, variables, tables, order).with_prior(prior)


def _parse_json(content: bytes) -> Any:
    try:
        return json.loads(decode_utf8(content))
    except json.JSONDecodeError as error:
        hint = TRUNCATION_HINT if "\n" not in error.doc[error.pos :].strip() else None
        raise ModelFormatError(
            error.lineno, f"the file is not valid JSON: {error.msg.lower().removesuffix(' at')}", hint
        ) from None
    except RecursionError, ValueError:
        raise ModelFormatError(
            1, "the file is not a dmnlang model: it nests too deeply, or a number is too long"
        ) from None


def _read_variable(field: JsonField) -> Variable:
    field["name"].read_string()
    states = [state.read_string() for state in field["states"].read_list(min_length=1)]
    check_distinct(states, "the state {} is listed twice", make_fixed_locator(field.path))
    try:
        return Variable.from_json(field.value)
    except DmnError as error:
        raise ModelFormatError(field.path, error.message, error.hint) from None


def _read_scope(field: JsonField, indices: dict[str, int]) -> tuple[int, ...]:
    names = [item.read_choice(indices) for item in field.read_list()]
    check_distinct(names, "{} is named twice", make_fixed_locator(field.path))
    return tuple(indices[name] for name in names)


def _read_table(
    field: JsonField, variables: tuple[Variable, ...], indices: dict[str, int], budget: CellBudget
) -> Factor:
    scope = _read_scope(field["scope"], indices)
    shape = [len(variables[member].states) for member in scope]
    cells = budget.reserve_cells(shape, "this table", make_fixed_locator(field.path))
    values = field["values"].read_weights(cells)
    with np.errstate(over="ignore"):
        if not 0 < values.sum() < inf:
            raise ModelFormatError(field.path, f"its values sum to {values.sum():g}")
    return Factor(scope, values.reshape(shape))


def _order_clique_tables(tables: list[Factor], variable_count: int) -> list[Factor]:
    """Return the tables in the order of the junction forest, after checking that their margins are consistent."""
    forest = build_junction_forest(build_graph(variable_count, (table.scope for table in tables)))
    table_indices = {tuple(sorted(table.scope)): index for index, table in enumerate(tables)}
    if forest is None or len(table_indices) < len(tables) or table_indices.keys() != set(forest.cliques):
        raise ModelFormatError("tables", "their scopes are not the cliques of a chordal graph over all the variables")
    ordered = [tables[table_indices[clique]].marginalize(clique) for clique in forest.cliques]
    for table, parent, separator in zip(ordered, forest.parents, forest.separators, strict=True):
        parent_table = ordered[max(parent, 0)]
        margin, parent_margin = table.marginalize(separator).values, parent_table.marginalize(separator).values
        if np.abs(margin - parent_margin).max() > 1e-6 * parent_margin.sum():
            cause = f"its margins disagree with those of tables[{table_indices[parent_table.scope]}]"
            raise ModelFormatError(f"tables[{table_indices[table.scope]}]", cause)
    return ordered


def _check_family_tables(tables: list[Factor], names: list[str], are_counts: bool) -> list[Factor]:
    if [table.scope[-1:] for table in tables] != [(child,) for child in range(len(names))]:
        raise ModelFormatError("tables", "there must be one for each variable in turn, with that variable last")
    check_acyclic([table.scope for table in tables], names, "tables[{}]".format)
    if not are_counts:
        normalize_tables([(table.values, make_fixed_locator(f"tables[{i}]")) for i, table in enumerate(tables)], names)
    return tables


def _read_components(document: JsonField, variables: tuple[Variable, ...]) -> Iterator[Factorization]:
    """Yield each ensemble member: its class shares, and one table for each variable."""
    all_shares, fields = document["class_shares"].read_list(min_length=1), document["tables"].read_list()
    latent, class_count = len(variables), len(all_shares[0].read_list(min_length=1))
    all_variables = (*variables, create_class_variable(class_count))
    names = [variable.name for variable in all_variables]
    check_distinct(names, "the variable {} is declared twice", "variables[{}]".format)
    if len(fields) != len(all_shares) * latent:
        raise ModelFormatError("tables", "there must be one for each variable in each entry of class_shares")
    indices, budget = {name: index for index, name in enumerate(names)}, CellBudget()
    for shares_field, member_fields in zip(all_shares, batched(fields, latent, strict=True), strict=True):
        shares = Factor((latent,), shares_field.read_weights(class_count))
        tables = [_read_table(field, all_variables, indices, budget) for field in member_fields]
        _check_family_tables([*tables, shares], names, are_counts=False)
        graph = build_graph(latent + 1, ((table.scope[-1], parent) for table in tables for parent in table.scope[:-1]))
        for field, table in zip(member_fields, tables, strict=True):
            if table.scope[0] != latent or not is_complete(graph, table.scope):
                raise ModelFormatError(field.path, f"its scope must start with {LATENT_CLASS}, and be pairwise linked")
        yield build_class_factorization(variables, shares.values, tables)


def _read_class_fit(field: JsonField) -> ClassFit:
    pairs = (item.read_list(min_length=2, max_length=2) for item in field["validation_scores"].read_list())
    scores = tuple((int(count.read_number(1)), score.read_number()) for count, score in pairs)
    return ClassFit(field["shrinkage"].read_number(0), scores)


def _read_fit(fit: JsonField, steps: JsonField, indices: dict[str, int]) -> FitMetadata:
    score = fit["score"]
    if not isinstance(options := fit.value.get("options", {}), dict):
        raise ModelFormatError("fit.options", "it must be an object")
    bits = None if score["bits"].value is None else score["bits"].read_number(0)
    return FitMetadata(
        Score(score["name"].read_choice(get_args(ScoreName)), score["penalty"].read_number(0), bits),
        fit["size"].read_number(0),
        fit["model_bits"].read_number(),
        fit["data_bits"].read_number(),
        tuple(_read_step(step, indices) for step in steps.read_list()),
        fit["missing"].read_choice(get_args(MissingMode)),
        provenance=fit["provenance"].value,
        options=frozendict(options),
        class_fit=None if fit["class_fit"].value is None else _read_class_fit(fit["class_fit"]),
    )


def _read_trends(
    document: JsonField,
    fit: FitMetadata,
    variables: tuple[Variable, ...],
    indices: dict[str, int],
    tables: list[Factor],
) -> FitMetadata:
    """Return `fit` with the trend links and the observed counts of the cliques, among `tables`, that contain one."""
    graph, budget = build_graph(len(variables), (table.scope for table in tables)), CellBudget()
    trends = tuple(_read_trend(field, variables, indices) for field in document["trends"].read_list())
    pairs = [frozenset(map(indices.__getitem__, trend.link)) for trend in trends]
    if len(set(pairs)) < len(pairs) or not all(len(pair) == 2 and is_complete(graph, pair) for pair in pairs):
        raise ModelFormatError("trends", "each must be a different link of the model")
    observed = tuple(
        _read_table(field, variables, indices, budget) for field in document["observed_tables"].read_list()
    )
    trend_graph = build_graph(len(variables), map(tuple, pairs))
    expected = {table.scope for table in tables if any(trend_graph[v].intersection(table.scope) for v in table.scope)}
    if {table.scope for table in observed} != expected:
        raise ModelFormatError("observed_tables", "there must be one for each clique that contains a trend link")
    return replace(fit, trends=trends, observed_tables=observed)


def _read_trend(trend: JsonField, variables: tuple[Variable, ...], indices: dict[str, int]) -> TrendLink:
    a, b = (end.read_choice(indices) for end in trend["link"].read_list(min_length=2, max_length=2))
    sizes = (len(variables[indices[end]].states) for end in (a, b))
    u, v = (
        tuple(score.read_number() for score in scores.read_list(size, size))
        for scores, size in zip(trend["scores"].read_list(min_length=2, max_length=2), sizes, strict=True)
    )
    return TrendLink(
        (a, b),
        trend["theta"].read_number(),
        int(trend["sign"].read_number(-1, 1)),
        (u, v),
        int(trend["parameters"].read_number(1)),
        int(trend["table_parameters"].read_number(1)),
        trend["saved_bits"].read_number(),
    )


def _read_step(step: JsonField, indices: dict[str, int]) -> Step:
    def read_links(field: JsonField) -> tuple[tuple[str, str], ...]:
        pairs = (link.read_list(min_length=2, max_length=2) for link in field.read_list())
        return tuple((a.read_choice(indices), b.read_choice(indices)) for a, b in pairs)

    change = step["change"]
    return Step(
        step["kind"].read_choice(get_args(StepKind)),
        read_links(step["links"]),
        read_links(step["removed"]),
        Change(
            tuple(name.read_choice(indices) for name in change["crux"].read_list()),
            int(change["delta_parameters"].read_number()),
            *(change[f"delta_{part}_bits"].read_number() for part in ("model", "data", "total")),
        ),
    )
