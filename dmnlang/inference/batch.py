"""Inference for many cases at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from math import log
from operator import call
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.deduplication import find_distinct_rows
from dmnlang.data.survey_design import count_cases
from dmnlang.distribution.factor import compute_log
from dmnlang.distribution.factorization import Distribution
from dmnlang.errors import DmnError, format_names
from dmnlang.inference.engine import Engine
from dmnlang.inference.layout import FactorLayout
from dmnlang.inference.lookup_kernels import add_log_entries
from dmnlang.ingest.transform import Observations, create_blank_codes, encode_observations
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer
from dmnlang.quoting import quote_state

LOOKUP_BATCH_SIZE = 1 << 15
"""Cases per task when each case needs only table lookups."""
ENGINE_BATCH_SIZE = 1 << 9
"""Cases per task when each case is a query."""


class EvidenceBatch(NamedTuple):
    observed: Observations
    codes: Codes
    """A row for each of the model's variables. The code one past a variable's last state is unobserved."""
    unseen_states: dict[str, dict[str, int]]
    """For each variable, the values for which the model has no state, with their case counts."""
    notes: tuple[str, ...]

    @property
    def unseen(self) -> int:
        return sum(sum(cases.values()) for cases in self.unseen_states.values())

    @property
    def weights(self) -> Floats:
        """The weight of each row: its count times its sampling weight."""
        weights = np.ones(self.codes.shape[1]) if self.observed.weights is None else self.observed.weights
        return weights if self.observed.counts is None else weights * self.observed.counts

    def count_cases(self, rows: NDArray[np.bool_]) -> int:
        return count_cases(rows, self.observed.counts)


def encode_cases(
    distribution: Distribution,
    source: Any,
    evidence: Sequence[int],
    targets: Sequence[int] = (),
    *,
    require_columns: bool = False,
    amount_columns: Mapping[str, str] = frozendict(),
) -> EvidenceBatch:
    """Encode the columns of `source` for the variables at the indices `evidence` and `targets`.

    A variable of the evidence that has no column is unobserved or, with `require_columns`, an error. Wholly empty
    rows are kept only if there are `targets` to predict. `amount_columns` is as for `encode_observations`.
    """
    indices = sorted(index for index in (*evidence, *targets) if index < distribution.observed_count)
    observed = encode_observations(
        [distribution.variables[index] for index in indices],
        source,
        keeps_empty_rows=bool(targets),
        amount_columns=amount_columns,
    )
    if not observed.cases:
        raise DmnError("there are no cases")
    present = dict(zip(indices, observed.present, strict=True))
    absent = [distribution.names[index] for index in evidence if not present[index]]
    if absent and (require_columns or len(absent) == len(evidence)):
        hint = "columns are matched to the model's variables by name"
        raise DmnError(f"the cases have no column for {format_names(absent)}", hint, absent[0])
    names = (distribution.names[index] for index in evidence)
    unseen = {name: observed.unseen_states[name] for name in names if name in observed.unseen_states}
    notes = list(observed.notes)
    if absent:
        notes.append(f"unobserved, since the cases have no such column: {format_names(absent)}")
    if unseen:
        values = (f"{name}={quote_state(state)}" for name, states in unseen.items() for state in states)
        notes.append(f"unobserved, since the model never saw the state: {format_names(values)}")
    codes: Codes = observed.codes
    if len(indices) < len(distribution.sizes):
        codes = create_blank_codes(distribution.sizes, codes.shape[1])
        codes[indices] = observed.codes
    return EvidenceBatch(observed, codes, unseen, tuple(notes))


def map_batches(title: str, solve_batch: Callable[[slice], Floats], case_count: int, batch_size: int) -> Floats:
    """Apply `solve_batch` to slices of `case_count` > 0 cases on threads, and concatenate the results."""
    batches = [slice(start, start + batch_size) for start in range(0, case_count, batch_size)]
    answers = []
    with open_task_pool(call, solve_batch) as run:
        for part in run(batches):
            answers.append(part)
            get_observer().advance(title, len(answers), len(batches))
    return np.concatenate(answers)


def look_up_log_weights(engine: Engine, target: int | None, codes: Codes, rows: slice) -> Floats:
    """Return the log weight of each case of `rows` (columns), for each state of `target` (rows).

    Without a `target` the weight is the case's probability, and every variable except a latent class must be observed.
    With one it is proportional to the posterior, and the variables of `find_markov_blanket` must be observed.
    """
    distribution = engine.distribution
    if not distribution.has_latent_class:
        return _sum_log_factors(engine.layouts[0], _find_factors(engine.layouts[0], target), target, codes, rows)
    log_weights = (_sum_over_classes(layout, target, codes, rows) for layout in engine.layouts)
    return np.asarray(reduce(np.logaddexp, log_weights) - log(len(engine.layouts)))


def find_complete_cases(distribution: Distribution, codes: Codes, variables: Iterable[int]) -> NDArray[np.bool_]:
    """Return whether each case of `codes` observes all of `variables`."""
    is_complete = np.ones(codes.shape[1], np.bool_)
    for variable in variables:
        is_complete &= codes[variable] < distribution.sizes[variable]
    return is_complete


def find_markov_blanket(distribution: Distribution, target: int) -> list[int]:
    """Return observable variables given which `target` is independent of the other observable variables."""
    if distribution.has_latent_class:
        return [variable for variable in range(distribution.observed_count) if variable != target]
    return sorted(distribution.components[0].structure.moral_graph[target])


def _sum_over_classes(layout: FactorLayout, target: int | None, codes: Codes, rows: slice) -> Floats:
    """Return the joint log probability of each case and each state of `target`, in one component."""
    latent, all_factors = layout.factorization.observed_count, _find_factors(layout, None)
    if target is None or target == latent:
        by_class = _sum_log_factors(layout, all_factors, latent, codes, rows)
        return _compute_log_sum(by_class)[None] if target is None else by_class
    target_factors = _find_factors(layout, target)
    shared = _sum_log_factors(layout, np.setdiff1d(all_factors, target_factors), latent, codes, rows)
    completed, by_state = codes[:, rows].copy(), []
    for state in range(layout.factorization.sizes[target]):
        completed[target] = state
        by_state.append(
            _compute_log_sum(shared + _sum_log_factors(layout, target_factors, latent, completed, slice(None)))
        )
    return np.array(by_state)


def _compute_log_sum(logs: Floats) -> Floats:
    """Return log Σ exp along the first axis."""
    shift = np.nan_to_num(logs.max(axis=0), neginf=0.0)
    return np.asarray(compute_log(np.exp(logs - shift).sum(axis=0)) + shift)


def _find_factors(layout: FactorLayout, variable: int | None) -> Ints:
    """Return the indices of the factors whose scope contains `variable`; of all factors if it is None."""
    return np.flatnonzero([variable is None or variable in factor.scope for factor in layout.factorization.factors])


def _sum_log_factors(layout: FactorLayout, factors: Ints, axis: int | None, codes: Codes, rows: slice) -> Floats:
    """Return the log product of `factors`, by state of the variable `axis` and by case of `rows`."""
    cases = range(codes.shape[1])[rows]
    logs = np.zeros((1 if axis is None else layout.factorization.sizes[axis], len(cases)))
    scope_start, members, strides, offset = (
        layout.arrays[name] for name in ("scope_start", "members", "strides", "offset")
    )
    cells, target = np.empty(1024, np.uint32), -1 if axis is None else axis
    add_log_entries(
        scope_start, members, strides, offset, layout.log_values, factors, target, codes, cases.start, cells, logs
    )
    return logs


def map_lookups(title: str, engine: Engine, solve_batch: Callable[[slice], Floats], case_count: int) -> Floats:
    """Call `map_batches` with a batch size that keeps the lookups of one task about constant."""
    distribution = engine.distribution
    class_count = distribution.sizes[-1] if distribution.has_latent_class else 1
    return map_batches(
        title, solve_batch, case_count, max(LOOKUP_BATCH_SIZE // class_count, min(LOOKUP_BATCH_SIZE, 1024))
    )


def solve_cases(title: str, engine: Engine, task: int, targets: Sequence[int], codes: Codes) -> Floats:
    """Return the engine's answer for each case of `codes` (variables × cases).

    Duplicate cases are answered once.
    """
    sizes = np.array(engine.distribution.sizes[: len(codes)])
    variables = np.flatnonzero(codes.min(axis=1) < sizes)
    first, inverse = find_distinct_rows(codes[variables], sizes[variables] + 1)

    def solve_batch(rows: slice) -> Floats:
        states = codes[np.ix_(variables, first[rows])].T.astype(np.int64)
        return engine.solve_cases(task, targets, variables, np.where(states < sizes[variables], states, -1))

    return map_batches(title, solve_batch, len(first), ENGINE_BATCH_SIZE)[inverse]
