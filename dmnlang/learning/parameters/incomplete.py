"""Maximum-likelihood tables for cases with blanks, by EM, and completions of those cases."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import log, prod

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats, Ints
from dmnlang.data.dataset import Dataset
from dmnlang.data.deduplication import find_distinct_rows
from dmnlang.data.row_keys import rank_rows
from dmnlang.distribution.structure import Structure
from dmnlang.graphs.chordal import build_graph
from dmnlang.graphs.elimination import find_elimination_order
from dmnlang.learning.parameters.em import extrapolate_iterates, iterate_em
from dmnlang.learning.parameters.expectation import ExpectationStep
from dmnlang.model.model import Model
from dmnlang.progress import get_observer
from dmnlang.splitmix import hash_splitmix64

SEARCH_TOLERANCE, FINAL_TOLERANCE = 0.03, 0.001
"""The nats for each parameter that may remain to be gained, in a search and at its end. Sampling error is 0.5."""
MIN_TOLERANCE_NATS = 0.01
MAX_ITERATIONS = 1000
DEFAULT_WORK_BUDGET = 30_000_000
"""The work that may be spent after convergence: enough to make a small fit exact."""
_ITERATION_OVERHEAD = 50_000
"""The fixed cost of an iteration, in the units of `ExpectationStep.work`."""
_COLD_PSEUDOCOUNT, _WARM_PSEUDOCOUNT = 0.1, 0.01
"""Added to each initial count, of complete cases or of an earlier fit, since EM cannot leave a probability of 0."""
_MAX_STEP_LENGTH = 64.0
_NEGLIGIBLE_SHARE = 1e-13
"""An expected count below this share of K is the rounding error of a zero."""

type Constraint = Callable[[Sequence[Floats]], Sequence[Floats]]
"""Maps the expected counts of the tables to their fitted counts, if the tables are not free."""


class IncompleteCases:
    """The distinct training rows of a data set, over variables whose blanks are unobserved."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.variables = tuple(variable.without_missing for variable in data.variables)
        self.sizes = tuple(len(variable.states) for variable in self.variables)
        first_rows, self.row_indices = find_distinct_rows(data.codes, [size + 1 for size in self.sizes])
        self.codes = data.codes if len(first_rows) == data.design.row_count else data.codes.take(first_rows, axis=1)
        self.weights = np.bincount(self.row_indices, data.design.row_weights).astype(np.float64)

    @property
    def has_blanks(self) -> bool:
        """False if the variables have `missing` states only for the sake of the test cases."""
        return bool((self.codes.max(axis=1) >= self.sizes).any())

    @cached_property
    def exchangeable_groups(self) -> tuple[Ints, Ints, Ints]:
        """Groups of data rows with equal answers and design columns, sorted by their distinct row.

        For each: one data row, the number of cases, and a key of its design columns that ignores the row order.
        """
        design = self.data.design
        keys = design.list_sort_keys()
        design_keys = rank_rows(keys) if keys else np.zeros(design.row_count, np.int64)
        groups = rank_rows([self.row_indices, design_keys]) if keys else self.row_indices
        rows = np.empty(groups.max() + 1, np.int64)
        rows[groups] = np.arange(design.row_count)
        return rows, np.bincount(groups, design.counts).astype(np.int64), design_keys[rows]


class _EmSteps:
    """The E-step and M-step on the counts of all tables, concatenated."""

    def __init__(
        self, cases: IncompleteCases, structure: Structure, constrain: Constraint | None, max_circuit_words: int
    ) -> None:
        self._constrain, self._negligible_count = constrain, _NEGLIGIBLE_SHARE * cases.data.design.effective_size
        self._shapes = [[cases.sizes[variable] for variable in scope] for scope in structure.scopes]
        self.expectation = ExpectationStep(
            cases.sizes,
            structure.scopes,
            cases.codes,
            cases.weights,
            order=_find_order_by_name(cases.data.names, structure),
            max_circuit_words=max_circuit_words,
        )
        self._condition_cells = _index_conditions(structure)
        self._uniform = 1 / np.bincount(self._condition_cells)[self._condition_cells]

    def compute_expectations(self, counts: Floats) -> tuple[Floats, float]:
        """The parameters of the loop are counts, so that the log-likelihood is exactly that of their model."""
        self.latest_conditionals = self._compute_conditionals(counts)
        return self.expectation.compute_expected_counts(self.latest_conditionals)

    def drop_negligible(self, expected: Floats) -> Floats:
        return np.where(expected[:, 0] > self._negligible_count, expected[:, 0], 0.0)

    def split_tables(self, counts: Floats) -> list[Floats]:
        """Return views of the concatenated `counts`, one for each scope."""
        bounds = pairwise(self.expectation.table_starts.tolist())
        return [counts[start:stop].reshape(shape) for shape, (start, stop) in zip(self._shapes, bounds, strict=True)]

    def _compute_conditionals(self, counts: Floats) -> Floats:
        """The M-step: return the conditional probabilities of `counts`, as tables for one class."""
        if self._constrain:
            counts = np.concatenate(self._constrain(self.split_tables(counts)), axis=None)
        totals = np.bincount(self._condition_cells, counts)[self._condition_cells]
        return np.divide(counts, totals, out=self._uniform.copy(), where=totals > 0)[:, None]


class EmFit:
    """The tables of one decomposable or directed structure, fitted to incomplete cases."""

    def __init__(
        self,
        cases: IncompleteCases,
        structure: Structure,
        build_model: Callable[[list[Floats]], Model],
        initial_counts: Sequence[Floats | None] = (),
        constrain: Constraint | None = None,
        max_circuit_words: int = limits.MAX_CIRCUIT_WORDS,
    ) -> None:
        """Run EM to `SEARCH_TOLERANCE`. `build_model` returns the model of complete cases with the given counts.

        A table with no `initial_counts` starts from the cases that answered all its variables.
        """
        self.cases, self._build_model = cases, build_model
        steps = self._steps = _EmSteps(cases, structure, constrain, max_circuit_words)
        counts = steps.expectation.count_complete_cells() + _COLD_PSEUDOCOUNT
        for table, initial in zip(steps.split_tables(counts), initial_counts, strict=False):
            if initial is not None:
                table[...] = initial + _WARM_PSEUDOCOUNT
        self._parameter_count, self._iteration_count = structure.parameters, 1
        self._iterations = iterate_em(steps.compute_expectations, steps.drop_negligible, counts, _extrapolate_counts)
        self._state = next(self._iterations)
        self._run_iterations(0.0, 1)  # The rate of convergence needs two gains.
        self._iterate_to_tolerance(SEARCH_TOLERANCE)

    @cached_property
    def model(self) -> Model:
        """The model at the current iterate."""
        model = self._build_model(self._steps.split_tables(self._state.parameters))
        assert model.fit is not None
        return replace(model, fit=replace(model.fit, data_bits=max(-self._state.log_likelihood / log(2), 0.0)))

    def finish_model(self, work_budget: int = DEFAULT_WORK_BUDGET) -> Model:
        """Continue to `FINAL_TOLERANCE`, then towards machine precision while `work_budget` lasts; return the model."""
        if self._iterate_to_tolerance(FINAL_TOLERANCE):
            self._run_iterations(0.0, work_budget // (self._steps.expectation.work + _ITERATION_OVERHEAD))
        else:
            get_observer().note(
                f"EM stopped at its limit of {MAX_ITERATIONS:,} iterations, so the tables are approximate; "
                "some linked variables are rarely answered together"
            )
        return self.model

    def complete_cases(self, seed: int) -> Dataset:
        """Return the cases with each one's blanks drawn from their posterior, under the same design.

        The result does not depend on the order of the rows or columns.
        """
        cases, (rows, counts, design_keys) = self.cases, self.cases.exchangeable_groups
        seeds = hash_splitmix64(hash_splitmix64(np.array([seed + 1], np.uint64)) + design_keys.astype(np.uint64))
        codes, counts, groups = self._steps.expectation.complete_rows(
            self._steps.latest_conditionals, cases.row_indices[rows], counts, seeds
        )
        design = cases.data.design.take_rows(rows[groups], counts)
        return Dataset(cases.variables, codes, design)

    def _iterate_to_tolerance(self, tolerance_per_parameter: float) -> bool:
        tolerance = max(MIN_TOLERANCE_NATS, tolerance_per_parameter * self._parameter_count)
        self._run_iterations(tolerance, MAX_ITERATIONS - self._iteration_count)
        return self._state.remaining_gain <= tolerance

    def _run_iterations(self, tolerance: float, max_iterations: int) -> None:
        for _ in range(max_iterations):
            if self._state.remaining_gain <= tolerance:
                break
            self._state, self._iteration_count = next(self._iterations), self._iteration_count + 1
            vars(self).pop("model", None)


def _extrapolate_counts(first: Floats, second: Floats, third: Floats) -> Floats:
    return extrapolate_iterates(first, second, third, _MAX_STEP_LENGTH, weights=1 / (third + 1))


def _find_order_by_name(names: Sequence[str], structure: Structure) -> list[int]:
    """Return an elimination order that does not depend on the order of the columns."""
    if structure.order:
        return list(structure.order)
    columns = sorted(range(len(names)), key=names.__getitem__)
    ranks = {column: rank for rank, column in enumerate(columns)}
    graph = build_graph(len(names), ([ranks[variable] for variable in scope] for scope in structure.scopes))
    return [columns[rank] for rank in find_elimination_order(graph, [structure.sizes[column] for column in columns])]


def _index_conditions(structure: Structure) -> Ints:
    """Return for each cell of the concatenated tables the index of its row: its table and conditioning states."""
    indices = np.empty(sum(map(structure.count_cells, structure.scopes)), np.int64)
    first_cell = first_row = 0
    for scope, given in zip(structure.scopes, structure.conditions, strict=True):
        shape = [structure.sizes[variable] for variable in scope]
        row_shape = [size if variable in given else 1 for variable, size in zip(scope, shape, strict=True)]
        last_cell, last_row = first_cell + prod(shape), first_row + prod(row_shape)
        indices[first_cell:last_cell].reshape(shape)[...] = np.arange(first_row, last_row).reshape(row_shape)
        first_cell, first_row = last_cell, last_row
    return indices
