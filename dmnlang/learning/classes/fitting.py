"""Fitting one latent class model: EM for its tables, alternating with a search for its links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import log

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.graphs.chordal import list_links
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.families import Families, LinkGraph
from dmnlang.learning.classes.graph_search import LinkRules, search_links
from dmnlang.learning.classes.steps import ClassExpectation, ClassMaximization, Priors, Tables
from dmnlang.learning.parameters.em import extrapolate_iterates, run_em

MEMBER_ITERATIONS = (10, 10, 20)
"""The EM iterations of an ensemble member. A link search runs between each two phases."""
RESTART_CYCLES = (6, 4, 8)
"""Likewise for a restart of a single model, in accelerated cycles of three iterations."""
MAX_FINAL_CYCLES = 300
MAX_FINAL_SEARCHES = 3
RESTART_TOLERANCE = 1e-4
FINAL_TOLERANCE = 1e-7
"""The log-likelihood for each case, in nats, that may remain to be gained when EM stops."""
_MAX_STEP_LENGTH = 32.0
_MATCHED_ROW_COUNT = 4096


@dataclass(frozen=True)
class FitSettings:
    class_count: int
    priors: Priors
    rules: LinkRules
    required_graph: LinkGraph
    initial_graph: LinkGraph | None = None
    """If set, every link search continues from the current graph; otherwise it starts from `required_graph`."""
    starts_with_links: bool = False
    """Whether links are searched before the classes are initialized."""
    is_member: bool = False
    """An ensemble member stops EM early, and searches for links on randomly reweighted cases."""


@dataclass(frozen=True, eq=False)
class ClassSolution:
    families: Families
    tables: Floats
    """Shape (cells + 1, classes), with the shares last."""
    log_likelihoods: Floats
    """For each row, including those of weight 0."""
    objective: float
    """The log-likelihood, minus the cost of the links and of their parameters in the pooled tables."""
    posteriors: Tables
    """For evenly spaced rows, times the square root of their weights: enough to match the classes of two solutions."""


def compute_ensemble_log_likelihoods(members: Sequence[ClassSolution]) -> Floats:
    """Return each row's log-likelihood under the mixture that gives `members` equal weights."""
    return np.asarray(reduce(np.logaddexp, (member.log_likelihoods for member in members)) - log(len(members)))


class _Fitter:
    """Holds the current graph and tables of one fit."""

    def __init__(self, cases: TrainingCases, settings: FitSettings, seed: tuple[int, ...]) -> None:
        self._cases, self._settings, self._rng = cases, settings, np.random.default_rng(seed)

    def initialize_randomly(self) -> None:
        """Start from the pooled tables, with a random factor for each class and state."""
        cases, settings, class_count = self._cases, self._settings, self._settings.class_count
        pooled = cases.draw_labels(None, self._rng)
        graph = settings.initial_graph or settings.required_graph
        if settings.starts_with_links:
            graph = search_links(cases, pooled, graph, settings.rules, self._rng if settings.is_member else None)
        self._set_graph(graph)
        counts = self._families.count_labeled(pooled).repeat(class_count, axis=1) / class_count
        if class_count > 1:
            counts[:-1] *= self._rng.exponential(size=(cases.sizes.sum(), class_count))[self._families.child_states]
        self._tables = self._maximization.initialize_tables(counts)

    def initialize_from(self, solution: ClassSolution) -> None:
        self._set_graph(solution.families.build_graph())
        counts, _ = self._expectation.compute_expected_counts(self._expectation.pad_tables(solution.tables))
        self._tables = self._maximization.initialize_tables(counts[:, : self._settings.class_count])

    def _set_graph(self, graph: LinkGraph) -> None:
        self._graph, self._families = graph, Families.from_graph(graph, self._cases.sizes)
        self._expectation = ClassExpectation(self._cases, self._families, self._settings.class_count)
        self._maximization = ClassMaximization(
            self._cases, self._families, self._settings.class_count, self._settings.priors
        )

    def update_links(self, continues: bool) -> bool:
        """Search for links given classes drawn from their posterior, and return whether the graph changed."""
        cases, settings = self._cases, self._settings
        if not settings.rules.allows_links:
            return False
        labeled = cases.draw_labels(self._expectation.compute_posteriors(self._tables)[0], self._rng)
        start = self._graph if continues else settings.required_graph
        graph = search_links(cases, labeled, start, settings.rules, self._rng if settings.is_member else None)
        if graph == self._graph:
            return False
        self._set_graph(graph)
        self._tables = self._maximization.initialize_tables(self._families.count_labeled(labeled))
        return True

    def fit_tables(self, max_iterations: int, tolerance: float) -> None:
        self._tables = run_em(
            self._expectation.compute_expected_counts,
            self._maximization.maximize_tables if self._settings.is_member else self._extrapolate_tables,
            self._tables,
            tolerance=tolerance * self._cases.total_weight,
            max_iterations=max_iterations,
        ).parameters

    def _extrapolate_tables(self, counts: Tables) -> Tables:
        """Take two EM steps, extrapolate along them, and take a third.

        `counts` are those of the current tables. An extrapolation that lowers the log-likelihood is discarded.
        """
        expect, maximize = self._expectation.compute_expected_counts, self._maximization.maximize_tables
        first = maximize(counts)
        counts, log_likelihood = expect(first)
        second = maximize(counts)
        extrapolated = extrapolate_iterates(self._tables, first, second, _MAX_STEP_LENGTH)
        extrapolated[:, : self._settings.class_count] = self._families.normalize_tables(
            extrapolated[:, : self._settings.class_count]
        )
        counts, extrapolated_log_likelihood = expect(extrapolated)
        self._tables = maximize(counts) if extrapolated_log_likelihood >= log_likelihood else second
        return self._tables

    def build_solution(self) -> ClassSolution:
        families, rules, weights = self._families, self._settings.rules, self._cases.weights
        posteriors, log_likelihoods = self._expectation.compute_posteriors(self._tables)
        link_parameter_count = families.parameter_count - int((self._cases.sizes - 1).sum())
        cost = rules.parameter_cost * link_parameter_count + rules.link_cost * families.link_count
        if len(effects := self._cases.link_effects) and (links := list_links(self._graph.neighbors)):
            cost *= float(effects[*np.transpose(links)].mean())
        tables = families.normalize_tables(self._tables[:, : self._settings.class_count].astype(np.float64))
        rows = slice(None, None, len(weights) // _MATCHED_ROW_COUNT + 1)
        matched = posteriors[rows] * np.sqrt(weights[rows, None], dtype=np.float32)
        return ClassSolution(families, tables, log_likelihoods, float(log_likelihoods @ weights) - cost, matched)


def fit_from_random_start(cases: TrainingCases, settings: FitSettings, seed: tuple[int, ...]) -> ClassSolution:
    """Return an ensemble member, or one restart of a single model."""
    fitter = _Fitter(cases, settings, seed)
    fitter.initialize_randomly()
    schedule = MEMBER_ITERATIONS if settings.is_member else RESTART_CYCLES
    for phase, iteration_count in enumerate(schedule if settings.rules.allows_links else [sum(schedule)]):
        if phase:
            fitter.update_links(continues=settings.initial_graph is not None)
        fitter.fit_tables(iteration_count, 0.0 if settings.is_member else RESTART_TOLERANCE)
    return fitter.build_solution()


def refine_solution(
    cases: TrainingCases, settings: FitSettings, seed: tuple[int, ...], solution: ClassSolution
) -> ClassSolution:
    """Run EM to convergence from `solution`, and update the links until they no longer change."""
    fitter = _Fitter(cases, replace(settings, is_member=False), seed)
    fitter.initialize_from(solution)
    fitter.fit_tables(MAX_FINAL_CYCLES, FINAL_TOLERANCE)
    best = fitter.build_solution()
    for _ in range(MAX_FINAL_SEARCHES):
        if not fitter.update_links(continues=True):
            break
        fitter.fit_tables(MAX_FINAL_CYCLES, FINAL_TOLERANCE)
        best = max(best, fitter.build_solution(), key=lambda candidate: candidate.objective)
    return best
