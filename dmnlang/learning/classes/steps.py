"""The E-step and the M-step of EM for latent classes on a fixed graph.

Tables and counts have the shape (cells + 1, lanes): the cells of `Families`, then the class shares. The number of
lanes is the class count rounded up to a multiple of the vector width.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats
from dmnlang.jit.vectors import LANES, SHORT_LANES, allocate_vectors
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.expectation_kernels import (
    EPSILON,
    Vectors,
    accumulate_rows,
    list_row_cells,
    restore_baselines,
    subtract_baselines,
)
from dmnlang.learning.classes.families import Families
from dmnlang.learning.classes.maximization_kernels import OffsetModel, maximize_tables
from dmnlang.learning.parameters.expectation import ExpectationStep
from dmnlang.parallel.tasks import open_task_pool

type Tables = NDArray[np.float32]

_MAX_SHORT_CLASSES = 2 * SHORT_LANES
_MIN_TASK_ENTRIES = 1 << 19
"""The table lookups in one task of the E-step, which also bound the terms of a single-precision sum."""
_CHUNK_ROW_COUNT = 512
_UNUSED_LANE_LOG_SHARE = -1e30
_SHRINKAGE_PER_PRIOR_CASE = 100.0
_MIN_PRIOR_SCALE = 0.1


@dataclass(frozen=True)
class Priors:
    base: float
    """Pseudo-cases in each row of a table that is pooled over the classes."""
    tilt: float
    """The strength of the prior that pulls each class's offsets towards 0."""
    shrinkage: float
    """Pseudo-cases that pull each row of a class's own table towards the pooled table with the class's offsets."""

    @staticmethod
    def from_shrinkage(shrinkage: float, prior: float, is_member: bool) -> Priors:
        """Return priors whose strengths all grow with `shrinkage`. The first two are also proportional to `prior`.

        In a single model the tilt prior stays at most `prior`, since a stronger one blurs the classes' profiles.
        """
        strength = prior * max(shrinkage / _SHRINKAGE_PER_PRIOR_CASE, _MIN_PRIOR_SCALE)
        return Priors(strength, strength if is_member else min(strength, prior), shrinkage)


class _ClassLanes:
    """Allocates arrays with one lane for each class."""

    def __init__(self, class_count: int) -> None:
        self.class_count = class_count
        self._is_short = class_count <= _MAX_SHORT_CLASSES
        self._vector_shape = (1, SHORT_LANES) if self._is_short else (LANES,)
        self.block_count = -(-class_count // self._vector_shape[-1])

    def allocate_table(self, row_count: int) -> Tables:
        return allocate_vectors(row_count * self.block_count, np.float32, is_short=self._is_short).reshape(
            row_count, self.block_count * self._vector_shape[-1]
        )

    def pad_table(self, values: Floats | Tables) -> Tables:
        padded = self.allocate_table(len(values))
        padded[:, : self.class_count] = values
        return padded

    def view_vectors(self, table: Tables) -> Vectors:
        return table.reshape(-1, *self._vector_shape)


class ClassExpectation:
    """The E-step. Complete rows go through the vector kernel, and rows with blanks through `ExpectationStep`."""

    def __init__(self, cases: TrainingCases, families: Families, class_count: int) -> None:
        self._cases, self._families, self._lanes = cases, families, _ClassLanes(class_count)
        self._baselines = families.find_cells(cases.modes)
        self._list_entries()
        work = self._row_starts + 4 * np.arange(len(self._row_starts))
        task_entries = max(_MIN_TASK_ENTRIES, 64 * families.cell_count)
        bounds = np.searchsorted(work, np.linspace(0, work[-1], work[-1] // task_entries + 2).round()).tolist()
        self._tasks = [slice(start, end) for start, end in pairwise(bounds)]
        self._logs = self._lanes.allocate_table(families.cell_count + 1)
        self._scratch = [self._lanes.allocate_table(_CHUNK_ROW_COUNT) for _ in self._tasks]
        self._incomplete = None
        if (is_incomplete := ~cases.is_complete).any():
            self._incomplete = ExpectationStep(
                families.sizes.tolist(),
                [*families.scopes, ()],
                cases.codes.compress(is_incomplete, axis=1),
                cases.weights[is_incomplete],
                by_row=True,
                order=families.elimination_order,
            )

    def _list_entries(self) -> None:
        """List the cells of the complete rows. Sorting the rows by length makes the kernel's loops predictable."""
        cases, families, codes = self._cases, self._families, self._cases.complete_codes
        layout = (families.sizes, families.scope_starts, families.members, families.offsets, self._baselines)
        cells, cursors = np.empty(codes.shape[1], np.uint32), np.zeros(codes.shape[1], np.int64)
        list_row_cells(codes, *layout, self._lanes.block_count, cells, cursors, cells[:0])
        order = np.argsort(cursors.astype(np.min_scalar_type(len(codes))), kind="stable")
        self._rows = np.flatnonzero(cases.is_complete)[order]
        self._weights, self._row_starts = cases.weights[self._rows], np.append(0, cursors[order].cumsum())
        self._entries = np.empty(self._row_starts[-1] + 1, np.uint32)
        cursors[order] = self._row_starts[:-1]
        list_row_cells(codes, *layout, self._lanes.block_count, cells, cursors, self._entries)

    def pad_tables(self, tables: Floats) -> Tables:
        return self._lanes.pad_table(tables)

    def compute_expected_counts(self, tables: Tables) -> tuple[Tables, float]:
        """Return the expected counts and the total log-likelihood."""
        counts, log_likelihoods = self._run_pass(tables, self._scratch)
        log_likelihood = float(log_likelihoods @ self._weights)
        if self._incomplete:
            incomplete_counts, incomplete_log_likelihood = self._incomplete.compute_expected_counts(
                self._unpad_tables(tables)
            )
            counts[:, : self._lanes.class_count] += incomplete_counts
            log_likelihood += incomplete_log_likelihood
        return counts, log_likelihood

    def compute_posteriors(self, tables: Tables) -> tuple[Tables, Floats]:
        """Return the class posterior and the log-likelihood of each row."""
        is_complete, class_count = self._cases.is_complete, self._lanes.class_count
        posteriors, log_likelihoods = np.empty((len(is_complete), class_count), np.float32), np.empty(len(is_complete))
        sorted_posteriors = self._lanes.allocate_table(len(self._rows) + 1)
        _, log_likelihoods[self._rows] = self._run_pass(
            tables, [sorted_posteriors[rows.start :] for rows in self._tasks]
        )
        posteriors[self._rows] = sorted_posteriors[:-1, :class_count]
        if self._incomplete:
            results = self._incomplete.compute_row_posteriors(self._unpad_tables(tables))
            posteriors[~is_complete], log_likelihoods[~is_complete] = results
        return posteriors, log_likelihoods

    def _unpad_tables(self, tables: Tables) -> Floats:
        return np.ascontiguousarray(tables[:, : self._lanes.class_count], np.float64)

    def _run_pass(self, tables: Tables, posteriors: list[Tables]) -> tuple[Tables, Floats]:
        """Return the counts and log-likelihoods of the complete rows. `posteriors` holds a buffer for each task."""
        lanes, offsets, logs = self._lanes, self._families.offsets, self._logs
        np.log(np.maximum(tables, EPSILON, out=logs), out=logs)
        subtract_baselines(lanes.view_vectors(logs), offsets, self._baselines, lanes.block_count)
        logs[-1, lanes.class_count :] = _UNUSED_LANE_LOG_SHARE
        maxima, totals = np.empty((2, len(self._rows)))

        def accumulate_counts(log_vectors: Vectors, task: int) -> Tables:
            counts, rows = lanes.allocate_table(len(tables)), self._tasks[task]
            accumulate_rows(
                log_vectors,
                self._row_starts[rows.start :],
                self._entries,
                self._weights[rows],
                lanes.view_vectors(posteriors[task]),
                lanes.block_count,
                lanes.view_vectors(counts),
                maxima[rows],
                totals[rows],
            )
            return counts

        if len(self._tasks) == 1:
            counts = accumulate_counts(lanes.view_vectors(logs), 0)
        else:
            with open_task_pool(accumulate_counts, lanes.view_vectors(logs)) as run:
                counts = reduce(iadd, run(range(len(self._tasks))))
        restore_baselines(lanes.view_vectors(counts), offsets, self._baselines, lanes.block_count)
        return counts, maxima + np.log(totals, dtype=np.float32)


class ClassMaximization:
    """The M-step. It keeps the offset model of the last call, from which the next call continues."""

    def __init__(self, cases: TrainingCases, families: Families, class_count: int, priors: Priors) -> None:
        lanes = self._lanes = _ClassLanes(class_count)
        sizes, cell_counts = families.sizes, np.diff(families.offsets)
        self._model = OffsetModel(
            **{name: getattr(families, name) for name in ("sizes", "scope_starts", "members", "offsets")},
            trend_counts=np.array(families.trend_counts, np.int64),
            state_starts=sizes.cumsum() - sizes,
            scores=cases.scores,
            block_count=lanes.block_count,
            base_prior=priors.base,
            tilt_prior=priors.tilt,
            shrinkage=priors.shrinkage,
            **{name: 1 / np.repeat(sizes, cell_counts) for name in ("bases", "free_tables")},
            slopes=np.zeros(len(families.members)),
            **{name: np.empty(cell_counts.max()) for name in ("pooled", "expected", "backoff", "exponents")},
        )
        self._share_prior = np.float64(priors.tilt / class_count + EPSILON)
        self._tilts = lanes.view_vectors(lanes.allocate_table(int(sizes.sum())))
        self._tilts[:] = 1
        self._scratch = lanes.view_vectors(lanes.allocate_table(2 * int(sizes.max())))

    def initialize_tables(self, counts: Floats | Tables) -> Tables:
        """Return the tables for `counts` of shape (cells + 1, classes), with the offset model near convergence."""
        return self.maximize_tables(self._lanes.pad_table(counts), step_count=8)

    def maximize_tables(self, counts: Tables, step_count: int = 1) -> Tables:
        lanes = self._lanes
        tables = lanes.allocate_table(len(counts))
        maximize_tables(
            self._model, lanes.view_vectors(counts), step_count, self._tilts, self._scratch, lanes.view_vectors(tables)
        )
        totals = counts[-1, : lanes.class_count] + self._share_prior
        tables[-1, : lanes.class_count] = totals / totals.sum()
        return tables
