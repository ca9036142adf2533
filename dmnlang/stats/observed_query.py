"""A query's answer beside what the training cases say, and the edit that would reconcile them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from dmnlang.data.dataset import Dataset
from dmnlang.data.variable import Variable
from dmnlang.errors import DmnError
from dmnlang.graphs.chordal import build_graph, build_junction_forest, list_links
from dmnlang.inference.evidence import Given
from dmnlang.inference.queries import QueryRow
from dmnlang.model.model import Model
from dmnlang.quoting import quote_variable
from dmnlang.stats.shares import DEFAULT_LEVEL, ConditionalShares, ShareEstimate, check_level
from dmnlang.stats.sparse_table import SparseContingencyTable
from dmnlang.tabular import ColumnTable, Tabular, tabulate_records

MISFIT_SIGNIFICANCE = 0.01
"""The probability that some row of a query is flagged although the model is right."""
_MIN_MISFIT_CASES = 5
"""The intervals' far tails are unreliable for smaller discrepancies."""


@dataclass(frozen=True)
class ObservedQueryRow:
    target: dict[str, str | list[str]]
    given: dict[str, str | list[str]]
    p: float
    """The model's probability."""
    cases: int | None
    """The number of training cases that match `given`. Like the later fields, None if the model has no cases."""
    matching_cases: int | None = None
    """The number of those that answered the targets."""
    observed_p: float | None = None
    """Their weighted share with the states `target`."""
    observed_low: float | None = None
    observed_high: float | None = None
    misfit: bool | None = None
    """Whether they reject `p`."""


@dataclass(frozen=True)
class ObservedQuery(Tabular):
    rows: tuple[ObservedQueryRow, ...]
    matching: int | None
    """The number of training cases that match the evidence."""
    level: float
    suggestion: str | None
    """If some row is a misfit: the statement that gives the model a full table over the query's variables."""
    notes: tuple[str, ...]
    variables: tuple[Variable, ...] = field(default=(), repr=False, compare=False)

    def build_table(self) -> ColumnTable:
        return tabulate_records(self.rows, self.variables)


def query_with_cases(
    model: Model,
    targets: str | Iterable[str | tuple[str, Any]],
    given: Given = None,
    free: Iterable[str] = (),
    *,
    level: float = DEFAULT_LEVEL,
) -> ObservedQuery:
    """Return P(`targets` | `given`, `free`) row by row, beside the shares of the matching training cases.

    A target is a name, which ranges over its states, or a pair of a name and a state. The `free` variables range over
    their joint states.
    """
    check_level(level)
    answer = model.query_table(targets, given, free)
    if not answer.rows[0].target:
        raise DmnError("a query needs a target variable, got targets=[]", "such as: query P(Y | A)")
    data, notes = model.training_data, list[str]()
    names = list(answer.rows[0].target | answer.rows[0].given)
    if data is None or not set(names).issubset(data.names):
        if data is None and model.fit is not None:
            notes.append("the model has no training cases, so these are its own figures, without intervals")
        rows = tuple(ObservedQueryRow(row.target, row.given, row.p, row.cases) for row in answer.rows)
        return ObservedQuery(rows, answer.matching, level, None, tuple(notes), model.variables)

    estimates = _estimate_rows(model, data, answer.rows, notes)
    strict_level = max(level, 1 - MISFIT_SIGNIFICANCE / len(estimates))
    misfits = [
        _is_rejected(row.p, estimate, strict_level) for row, estimate in zip(answer.rows, estimates, strict=True)
    ]
    suggestion = _suggest_edit(model, names) if any(misfits) else None
    if any(misfits) and suggestion is None:
        misfits = [False] * len(misfits)
        notes.append(
            "the model has a full table over these variables, and differs from the matching cases only through "
            "its prior and the cases with blanks, which it also uses"
        )
    rows = tuple(
        _build_row(row, estimate, level, misfit)
        for row, estimate, misfit in zip(answer.rows, estimates, misfits, strict=True)
    )
    return ObservedQuery(rows, answer.matching, level, suggestion, tuple(notes), model.variables)


def _build_row(row: QueryRow, estimate: ShareEstimate | None, level: float, misfit: bool) -> ObservedQueryRow:
    cases, share = (0, None) if estimate is None else (estimate.domain.cases, estimate.share)
    low, high = (None, None) if estimate is None else estimate.compute_interval(level)
    return ObservedQueryRow(row.target, row.given, row.p, row.cases, cases, share, low, high, misfit)


def _estimate_rows(
    model: Model, data: Dataset, rows: tuple[QueryRow, ...], notes: list[str]
) -> list[ShareEstimate | None]:
    """Return the observed share of each row; None where no case matches. Append to `notes`.

    Each term of the query becomes a variable whose states are the state sets that the rows name. A target's other
    answers form one more state. A case with any other code does not match.
    """
    is_matching = data.design.positive_counts > 0
    variables: list[Variable] = []
    row_groups, columns = [], []
    for is_target, terms in ((False, [row.given for row in rows]), (True, [row.target for row in rows])):
        for name in terms[0]:
            state_sets = [(value,) if isinstance(value := term[name], str) else tuple(value) for term in terms]
            groups = {states: index for index, states in enumerate(dict.fromkeys(state_sets))}
            variable, column = model.variables[model.index(name)], data.index(name)
            state_groups = np.full(len(data.variables[column].states), -1, np.int32)
            state_groups[: len(variable.states)] = len(groups) if is_target else -1
            for states, index in groups.items():
                state_groups[list(map(variable.index, states))] = index
            columns.append(state_groups.take(data.codes[column]))
            is_matching &= columns[-1] >= 0
            row_groups.append([groups[states] for states in state_sets])
            variables.append(Variable(str(len(variables)), tuple(map(str, range(len(groups) + 1)))))
    if not len(matching_rows := np.flatnonzero(is_matching)):
        return [None] * len(rows)
    codes = np.array([column.take(matching_rows) for column in columns], np.uint32)
    grouped = Dataset(tuple(variables), codes, data.design.take_rows(matching_rows))
    table, given_count = SparseContingencyTable(grouped, grouped.names, "state"), len(rows[0].given)
    shares = ConditionalShares(table, given_count)
    notes += [*table.list_design_notes(), *shares.notes]
    return [shares.get_estimate(key[:given_count], key[given_count:]) for key in zip(*row_groups, strict=True)]


def _is_rejected(p: float, estimate: ShareEstimate | None, level: float) -> bool:
    """Return whether `p` is outside the interval, and far enough from the observed share."""
    if estimate is None or abs(p - estimate.share) * estimate.domain.cases < _MIN_MISFIT_CASES:
        return False
    low, high = estimate.compute_interval(level)
    return low is not None and high is not None and not low <= p <= high


def _suggest_edit(model: Model, names: list[str]) -> str | None:
    """Return the statement that puts `names` in one full table; None if they are in one already."""
    indices = sorted(map(model.index, names))
    clique = "<" + ", ".join(quote_variable(model.names[index]) for index in indices) + ">"
    pairs = set(combinations((model.names[index] for index in indices), 2))
    if model.is_directed:
        if any({child, *parents}.issuperset(indices) for child, parents in enumerate(model.parents)):
            return None
    elif not pairs or (model.ensemble == 1 and pairs.issubset(set(model.links) - set(model.trend_links))):
        return None
    if model.components or model.kind != "decomposable":
        return f"require links {clique}, then learn again"
    graph = build_graph(len(model.names), [*list_links(model.chordal_graph), *combinations(indices, 2)])
    return f"add links {clique}" + (" fill=true" if build_junction_forest(graph) is None else "")
