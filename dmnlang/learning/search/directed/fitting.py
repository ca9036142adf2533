"""Bayesian networks with given arcs, fitted to cases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.graphs.chordal import Graph
from dmnlang.learning.parameters.fitting import (
    has_unobserved_blanks,
    refit_by_em,
    shift_data_bits,
    sum_log_counts,
)
from dmnlang.model.fit_metadata import FitMetadata, Score
from dmnlang.model.model import Model
lazy from dmnlang.learning.parameters.incomplete import IncompleteCases

type Parents = Sequence[Sequence[int]]
"""Each variable's parents."""


def orient_along_order(graph: Graph, order: Sequence[int]) -> list[list[int]]:
    """Direct each link towards the end that `order` eliminates first.

    The families then lie in the cliques of the triangulation that `order` gives.

    >>> orient_along_order([{1}, {0, 2}, {1}], [0, 2, 1])
    [[1], [], [1]]
    """
    position = {node: index for index, node in enumerate(order)}
    return [sorted(y for y in neighbors if position[y] > position[x]) for x, neighbors in enumerate(graph)]


def tabulate_arc_structure_bits(score: Score, variables: int, max_arcs: int) -> Floats:
    """Return the structure bits of a DAG for 0 to `max_arcs` arcs, which count as links; families count as cliques."""
    empty_bits = score.compute_structure_bits(variables, 0, variables, variables)
    member_bits = score.compute_structure_bits(variables, 0, variables, variables + 1) - empty_bits
    return empty_bits + member_bits * np.arange(max_arcs + 1) + score.tabulate_link_bits(variables, max_arcs)


def compute_arc_structure_bits(score: Score, variables: int, arcs: int) -> float:
    return float(tabulate_arc_structure_bits(score, variables, arcs)[-1])


def fit_families(
    variables: tuple[Variable, ...], tables: Sequence[Factor], metadata: FitMetadata, prior: float, order: Sequence[int]
) -> Model:
    """Return the Bayesian network with these family counts. Its score, cases and steps are those of `metadata`.

    `order` is an elimination order of its moral graph.
    """
    families = [table.values for table in tables]
    contexts = [np.add.reduce(counts, -1) for counts in families]
    parameters = sum(counts.size for counts in families) - sum(counts.size for counts in contexts)
    model_bits = compute_arc_structure_bits(metadata.score, len(tables), sum(len(table.scope) - 1 for table in tables))
    model_bits += parameters * metadata.score.compute_parameter_bits(metadata.size)
    data_bits = max(sum_log_counts(contexts, contexts) - sum_log_counts(families, families), 0.0)
    fit = replace(metadata, model_bits=model_bits, data_bits=data_bits)
    return Model.from_counts("directed", variables, tuple(tables), fit, prior, tuple(order))


def restrict_families(model: Model, scopes: Sequence[Sequence[int]], order: Sequence[int]) -> Model:
    """Return the fitted Bayesian network `model` with each family reduced to its subset in `scopes`."""
    fit = model.fit
    assert fit is not None and model.counts is not None
    tables = [table.marginalize(scope) for table, scope in zip(model.counts, scopes, strict=True)]
    restricted = fit_families(model.variables, tables, fit, model.prior, order)
    if fit.data is None:
        return shift_data_bits(restricted, model, fit_families(model.variables, model.counts, fit, model.prior, order))
    if has_unobserved_blanks(fit.data, fit.missing):
        return refit_by_em(IncompleteCases(fit.data), restricted).finish_model()
    return restricted
