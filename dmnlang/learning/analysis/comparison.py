"""Comparison of models by links, description length, cost of inference and test log-likelihood."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dmnlang.data.dataset import Dataset
from dmnlang.distribution.structure import ModelKind
from dmnlang.errors import DmnError
from dmnlang.learning.search.directed.fitting import compute_arc_structure_bits
from dmnlang.model.divergence import symmetric_kl_bits
from dmnlang.model.fit_metadata import NamedLink, Score
from dmnlang.model.model import Model
from dmnlang.tabular import ColumnTable, Tabular, tabulate_records
lazy from dmnlang.learning.classes.learn import compute_component_bits


@dataclass(frozen=True)
class ComparisonRow:
    """One model of a comparison. The bits are None for a model that was not fitted to cases."""

    name: str
    kind: ModelKind
    links: int
    treewidth: int
    cells: int
    parameters: int
    model_bits: float | None
    data_bits: float | None
    total_bits: float | None
    log_likelihood: float | None
    """The mean per test case, in nats."""
    only: tuple[NamedLink, ...]
    """The links that no other model has."""


@dataclass(frozen=True)
class Comparison(Tabular):
    """A row for each model, and the divergence between the first two."""

    models: tuple[ComparisonRow, ...]
    symmetric_kl_bits: float | None
    notes: tuple[str, ...]
    """Why a figure is absent, or cannot be compared."""

    def build_table(self) -> ColumnTable:
        return tabulate_records(self.models)


def _compute_description_lengths(model: Model, score: Score) -> tuple[float, float, float] | tuple[None, None, None]:
    """Return the model, data and total bits under `score`, whatever score the model was learned with."""
    if model.fit is None:
        return None, None, None
    model_bits = model.parameters * score.compute_parameter_bits(model.fit.size)
    if model.components:
        model_bits = sum(compute_component_bits(component, score, model.fit.size) for component in model.components)
    elif model.is_directed:
        model_bits += compute_arc_structure_bits(score, len(model.names), len(model.arcs))
    else:
        member_count = sum(map(len, model.cliques))
        model_bits += score.compute_structure_bits(len(model.names), len(model.links), len(model.cliques), member_count)
    return model_bits, model.fit.data_bits, score.penalty * model_bits + model.fit.data_bits


def _compute_test_log_likelihood(name: str, model: Model, test: Dataset, notes: list[str]) -> float | None:
    if model.has_seen(test):
        notes.append(f"{name} has seen the test cases, so it is not evaluated on them")
    elif not set(model.names).issubset(test.names):
        notes.append(f"the test cases lack some variables of {name}")
    else:
        try:
            return model.evaluate(test).log_likelihood
        except DmnError as error:
            notes.append(f"{name} cannot be evaluated on the test cases: {error.message}")
    return None


def _list_comparability_notes(models: Sequence[Model], rows: Sequence[ComparisonRow]) -> list[str]:
    """Return a note for each column of `rows` whose values refer to different cases or variables."""
    notes = []
    if len({(round(m.fit.size, 6), frozenset(m.variables)) for m in models if m.fit}) > 1:
        notes.append("the models describe different cases or variables, so their bits do not compare")
    scored_variables = {
        frozenset((variable.name, variable.missing is not None) for variable in model.variables)
        for model, row in zip(models, rows, strict=True)
        if row.log_likelihood is not None
    }
    if len(scored_variables) > 1:
        notes.append("the models differ in variables or in missing=, so their test log-likelihoods do not compare")
    return notes


def compare(models: Mapping[str, Model], *, data: Dataset | None = None, score: Score | None = None) -> Comparison:
    """Compare two or more labelled models, all under `score` (MDL by default), and on `data.test`."""
    if len(models) < 2:
        raise DmnError(f"compare requires at least two models, got {len(models)}", "name another model")
    link_frequencies = Counter(frozenset(link) for model in models.values() for link in model.links)
    notes: list[str] = []
    rows, test = [], data.test if data else None
    for name, model in models.items():
        model_bits, data_bits, total_bits = _compute_description_lengths(model, score or Score())
        rows.append(
            ComparisonRow(
                name=name,
                kind=model.kind,
                links=len(model.links),
                treewidth=model.treewidth,
                cells=model.cells,
                parameters=model.parameters,
                model_bits=model_bits,
                data_bits=data_bits,
                total_bits=total_bits,
                log_likelihood=_compute_test_log_likelihood(name, model, test, notes) if test else None,
                only=tuple(link for link in model.links if link_frequencies[frozenset(link)] == 1),
            )
        )
    notes += _list_comparability_notes(list(models.values()), rows)
    first, second, *_ = models.values()
    try:
        divergence = symmetric_kl_bits(first, second)
    except DmnError as error:
        notes.append(f"the divergence is unknown: {error.message}")
        divergence = None
    return Comparison(tuple(rows), divergence, tuple(notes))
