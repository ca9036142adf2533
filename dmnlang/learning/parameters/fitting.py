"""The decomposable model of a given graph: its tables and its description length."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats
from dmnlang.data.dataset import Dataset
from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.distribution.structure import DecomposableStructure
from dmnlang.errors import DmnError, format_names
from dmnlang.graphs.chordal import (
    Clique,
    Graph,
    JunctionForest,
    Link,
    build_graph,
    build_junction_forest,
    list_links,
    sort_link,
)
from dmnlang.graphs.crux import find_crux
from dmnlang.model.fit_metadata import Change, FitMetadata, MissingMode, NamedLink, Score, TrendLink, check_missing_mode
from dmnlang.model.model import Model
lazy from dmnlang.learning.parameters.incomplete import EmFit, IncompleteCases
lazy from dmnlang.learning.parameters.trends import TrendFitter


def compute_entropy_bits(counts: Floats) -> float:
    """Return K · H of a contingency table whose sum is K.

    >>> compute_entropy_bits(np.array([4.0, 4.0, 0.0]))
    8.0
    """
    positive_counts = counts[counts > 0]
    return float(positive_counts @ np.log2(positive_counts.sum() / positive_counts))


def check_table_size(variables: Sequence[Variable], scope: Clique) -> None:
    """Raise DmnError if the table over `scope` would exceed the limit on cells or on axes."""
    if len(scope) > limits.MAX_TABLE_AXES:
        raise DmnError(
            f"the table of {format_names(variables[member].name for member in scope)} would have {len(scope):,} "
            f"variables, and the limit is {limits.MAX_TABLE_AXES}",
            "link fewer variables",
        )
    cells = prod(len(variables[member].states) for member in scope)
    if cells > limits.MAX_TABLE_CELLS:
        raise DmnError(
            f"the table of {format_names(variables[member].name for member in scope)} would have {cells:,} cells, "
            f"and the limit is {limits.MAX_TABLE_CELLS:,}",
            "link fewer variables, or merge states with recode or bin",
        )


def _build_checked_forest(variables: Sequence[Variable], graph: Graph) -> JunctionForest:
    forest = build_junction_forest(graph)
    if forest is None:
        raise DmnError("the links are not chordal", "add links that break each cycle of four or more")
    for clique in forest.cliques:
        check_table_size(variables, clique)
    return forest


def fit_graph(
    variables: tuple[Variable, ...],
    graph: Graph,
    count_clique: Callable[[Clique], Floats],
    metadata: FitMetadata,
    prior: float,
    trend_links: Sequence[Link] = (),
) -> Model:
    """Return the model of a chordal `graph`, with tables from `count_clique` and the other fields of `metadata`.

    `trend_links` are those links of `graph` that carry one association term, in the order of fitting.
    """
    forest = _build_checked_forest(variables, graph)
    observed = fitted = [count_clique(clique) for clique in forest.cliques]
    trends: tuple[TrendLink, ...] = ()
    if trend_links:
        fitted, trends = TrendFitter(variables, graph, forest.cliques, trend_links).fit_counts(observed)
    tables = tuple(map(Factor, forest.cliques, fitted, strict=True))
    observed_tables = [
        Factor(table.scope, counts)
        for table, counts in zip(tables, observed, strict=True)
        if counts is not table.values
    ]
    observed_margins = fitted_margins = _sum_to_separators(forest, observed)
    if trends:
        fitted_margins = _sum_to_separators(forest, fitted)
    data_bits = max(sum_log_counts(observed_margins, fitted_margins) - sum_log_counts(observed, fitted), 0.0)
    parameters = sum(counts.size for counts in observed) - sum(counts.size for counts in observed_margins)
    parameters += sum(trend.parameters - trend.table_parameters for trend in trends)
    link_count, member_count = sum(map(len, graph)) // 2, sum(map(len, forest.cliques))
    model_bits = metadata.score.compute_structure_bits(len(variables), link_count, len(tables), member_count)
    model_bits += parameters * metadata.score.compute_parameter_bits(metadata.size)
    fit = replace(
        metadata,
        model_bits=model_bits,
        data_bits=data_bits,
        trends=trends,
        observed_tables=tuple(observed_tables),
    )
    return Model.from_counts("decomposable", variables, tables, fit, prior)


def _sum_to_separators(forest: JunctionForest, counts: Sequence[Floats]) -> list[Floats]:
    return [
        np.add.reduce(table, tuple([axis for axis, member in enumerate(clique) if member not in separator]))
        for table, clique, separator in zip(counts, forest.cliques, forest.separators, strict=True)
    ]


def sum_log_counts(observed: Sequence[Floats], fitted: Sequence[Floats]) -> float:
    """Return Σ observed · log2 fitted over all cells. A fitted count that underflowed to 0 stays finite."""
    return float((np.concatenate(observed, axis=None) * np.log2(np.concatenate(fitted, axis=None) + 1e-300)).sum())


def fit_graph_by_em(
    cases: IncompleteCases,
    graph: Graph,
    metadata: FitMetadata,
    prior: float,
    trend_links: Sequence[Link] = (),
    find_initial_counts: Callable[[Clique], Floats | None] = lambda _: None,
) -> EmFit:
    """`fit_graph` for cases with blanks. The counts of the model are expected counts."""
    variables, cliques = cases.variables, _build_checked_forest(cases.variables, graph).cliques

    def build_model(counts: list[Floats]) -> Model:
        count_clique = dict(zip(cliques, counts, strict=True)).__getitem__
        return fit_graph(variables, graph, count_clique, metadata, prior, trend_links)

    constrain = TrendFitter(variables, graph, cliques, trend_links).fit_tables if trend_links else None
    initial_counts = list(map(find_initial_counts, cliques))
    return EmFit(cases, DecomposableStructure(cases.sizes, cliques), build_model, initial_counts, constrain)


def refit_by_em(
    cases: IncompleteCases,
    model: Model,
    *,
    initial_counts: Iterable[Factor] | None = None,
    max_circuit_words: int = limits.MAX_CIRCUIT_WORDS,
) -> EmFit:
    """Fit the links or arcs of `model` to `cases`. Its score, steps and prior are kept.

    EM starts from the last of `initial_counts` that has each table's scope; by default, from the model's counts.
    """
    assert model.fit is not None and model.counts is not None
    metadata, scopes = replace(model.fit, data=cases.data), model.structure.scopes
    counts = {table.scope: table.values for table in (model.counts if initial_counts is None else initial_counts)}
    if not model.is_directed:
        return fit_graph_by_em(cases, model.chordal_graph, metadata, model.prior, list_trend_links(model), counts.get)

    def build_model(counts: list[Floats]) -> Model:
        tables = map(Factor, scopes, counts, strict=True)
        return Model.from_counts("directed", cases.variables, tables, metadata, model.prior, model.structure.order)

    return EmFit(cases, model.structure, build_model, list(map(counts.get, scopes)), None, max_circuit_words)


def has_unobserved_blanks(data: Dataset, missing: MissingMode) -> bool:
    """Return whether a model of `data` omits some `missing` state, and so needs EM."""
    return missing == "ignore" and any(variable.missing for variable in data.variables)


def list_model_variables(data: Dataset, missing: MissingMode) -> tuple[Variable, ...]:
    """Return the variables of a model of `data`."""
    return data.variables if missing == "state" else tuple(variable.without_missing for variable in data.variables)


def create_fit_metadata(data: Dataset, score: Score, missing: MissingMode) -> FitMetadata:
    """Return the fit metadata of `data` that does not depend on the graph."""
    return FitMetadata(score, data.design.effective_size, 0.0, 0.0, missing=missing, data=data)


def fit_links(
    data: Dataset,
    links: Iterable[NamedLink] = (),
    *,
    score: Score = Score(),  # noqa: B008 (it is immutable)
    prior: float = 1.0,
    missing: MissingMode = "ignore",
) -> Model:
    """Return the decomposable model of `data` with exactly these `links`, which must be chordal."""
    check_missing_mode(missing)
    graph = build_graph(len(data.variables), ((data.index(a), data.index(b)) for a, b in links))
    metadata = create_fit_metadata(data, score, missing)
    if has_unobserved_blanks(data, missing):
        return fit_graph_by_em(IncompleteCases(data), graph, metadata, prior).finish_model()
    return fit_graph(data.variables, graph, data.count_table, metadata, prior)


def shift_data_bits(edited: Model, original: Model, complete_fit: Model) -> Model:
    """Return `edited`, a fit to the counts of `original`, with data bits that continue from those of `original`.

    `complete_fit` is `original` refitted to its own counts. The two differ if those are expected counts: the bits of
    `original` are then those of the observed answers alone.
    """
    assert edited.fit and original.fit and complete_fit.fit
    data_bits = edited.fit.data_bits + (original.fit.data_bits - complete_fit.fit.data_bits)
    return replace(edited, fit=replace(edited.fit, data_bits=data_bits))


def list_trend_links(model: Model) -> list[Link]:
    """Return the trend links of `model` by variable index, in the order of fitting."""
    return [(model.index(a), model.index(b)) for a, b in (trend.link for trend in model.trends)]


def compute_change(before: Model, after: Model) -> Change:
    """Return the change from one fitted model to another of the same cases and score."""
    assert before.fit and after.fit
    old, new = before.chordal_graph, after.chordal_graph
    old_links, new_links = set(list_links(old)), set(list_links(new))
    old_trends, new_trends = (set(map(sort_link, list_trend_links(model))) for model in (before, after))
    converted = (old_trends ^ new_trends) & new_links
    members = find_crux(new, new_links - old_links | converted) | find_crux(old, old_links - new_links)
    return Change(
        tuple(sorted(after.names[member] for member in members)),
        after.parameters - before.parameters,
        after.fit.model_bits - before.fit.model_bits,
        after.fit.data_bits - before.fit.data_bits,
        after.fit.total_bits - before.fit.total_bits,
    )
