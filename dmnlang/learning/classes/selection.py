"""`classes=auto`: choosing the class count and the shrinkage on held-out parts of the training cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from math import ceil, sqrt

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.dataset import Dataset
from dmnlang.data.resampling import Folds
from dmnlang.inference.evaluation import compute_log_likelihoods
from dmnlang.learning.classes.fitting import ClassSolution, compute_ensemble_log_likelihoods
from dmnlang.learning.classes.plan import FitPlan, FitTask, Hyperparameters, run_fit_task
from dmnlang.model.model import Model
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer

FOLD_COUNT = 5
MIN_HELD_OUT_CASES = 1000
FOLD_BUDGET_VALUES = 400_000
"""Folds are used until they hold out `MIN_HELD_OUT_CASES`, or exceed this number of distinct rows times variables."""
FITS_PER_FOLD = 2
RETRY_FITS_PER_FOLD = 8
"""For the class count just below the chosen one, if its poor score may come from local optima."""
BASELINE_PENALTY_SCALES = (1.0, 0.5)
"""Classes must beat the plain model at both penalties: weak links that the first omits are no evidence of classes."""
CLASS_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
MEMBER_CLASS_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128)
INITIAL_MEMBER_CLASS_COUNT = 32
SHRINKAGES = (3.0, 10.0, 30.0, 90.0, 270.0)
PENALTY_SCALES = (0.5, 1.0, 2.0, 4.0)
MIN_CASES_PER_CLASS = 10
MIN_Z_FOR_CLASSES = 2.5
"""The standard errors by which classes must beat one class."""
MIN_Z_FOR_MORE_CLASSES = 1.0
MAX_LOST_NATS_PER_CLASS = 4.0
"""A single model takes fewer classes than the best while it loses less than both of these margins."""
MIN_NATS_PER_CLASS = 1.0
"""What each further class must add to the summed held-out log-likelihood, beyond those standard errors."""
MIN_MEMBERS_FOR_DOUBLING = 6
"""An ensemble of this size averages out more variance than the fits of a fold, and gets twice their classes."""

type _Runner = Callable[[Sequence[FitTask]], Iterator[ClassSolution]]


class _HeldOutUnits:
    """The sampling units of the held-out cases, for the variance of a sum over those cases."""

    def __init__(self, data: Dataset, distinct_rows: Codes, fold_counts: Sequence[Ints], total_weight: float) -> None:
        """`fold_counts` has each fold's cases in each row of `data`. All cases together weigh `total_weight`."""
        design = data.design
        case_weights = np.ones(design.row_count) if design.weights is None else design.weights
        case_weights = case_weights * (total_weight / design.total_weights.sum())
        self.fold_weights = [np.bincount(distinct_rows, counts * case_weights) for counts in fold_counts]
        """For each fold, the held-out weight of each distinct row."""
        is_scored, counts = np.array(self.fold_weights) > 0, np.array(fold_counts)
        folds, rows = np.nonzero(counts * case_weights)
        self._indices = (is_scored.cumsum() - 1).reshape(is_scored.shape)[folds, distinct_rows[rows]]
        self._counts, self._weights = counts[folds, rows], case_weights[rows]
        self._clusters = None if design.clusters is None else design.clusters[rows]

    def estimate_variance(self, centered: Floats) -> float:
        """Return the variance of the weighted sum of `centered`, which has each fold's held-out distinct rows."""
        values = centered[self._indices] * self._weights
        if self._clusters is None:
            return float(self._counts @ values**2)
        return float(np.square(np.bincount(self._clusters, self._counts * values)).sum())


class _Validator:
    """Scores hyperparameters by the log-likelihood of held-out cases, and caches the results."""

    def __init__(self, plan: FitPlan, units: _HeldOutUnits, run: _Runner) -> None:
        self._plan, self._units, self._held_out, self._run = plan, units, units.fold_weights, run
        self._weights = np.concatenate([weights[weights > 0] for weights in self._held_out])
        self.case_count = float(self._weights.sum())
        self._log_likelihoods: dict[Hyperparameters, Floats] = {}

    def compute_score(self, choice: Hyperparameters) -> float:
        """Return the mean log-likelihood of a held-out case."""
        if choice not in self._log_likelihoods:
            self.fit_folds(choice, FITS_PER_FOLD)
        return float(np.average(self._log_likelihoods[choice], weights=self._weights))

    def fit_folds(self, choice: Hyperparameters, fit_count: int) -> None:
        """Fit `choice` `fit_count` times in each fold, and store the held-out log-likelihoods."""
        get_observer().advance("choosing the classes", len(self._log_likelihoods), None)
        tasks = [
            FitTask(fold, self._plan.create_settings(choice, index), (self._plan.options.seed, 1, fold, index))
            for fold in range(len(self._held_out))
            for index in range(fit_count)
        ]
        folds = zip(batched(self._run(tasks), fit_count, strict=True), self._held_out, strict=True)
        self._log_likelihoods[choice] = np.concatenate(
            [self._combine_fits(fits)[weights > 0] for fits, weights in folds]
        )

    def _combine_fits(self, fits: Sequence[ClassSolution]) -> Floats:
        """Average the fits of an ensemble; for a single model, take the best restart."""
        if self._plan.is_ensemble:
            return compute_ensemble_log_likelihoods(fits)
        return max(fits, key=lambda fit: fit.objective).log_likelihoods

    def is_better(self, choice: Hyperparameters, other: Hyperparameters, min_z: float) -> bool:
        """Return whether `choice`, which has more classes, beats `other` by `min_z` paired standard errors."""
        self.compute_score(other)
        return self._beats_scores(choice, self._log_likelihoods[other], other.class_count, min_z)

    def beats_plain_models(self, choice: Hyperparameters, models: Iterable[Model]) -> bool:
        """Return whether `choice` clearly beats `models`, which were learned without classes, one for each fold."""
        codes = self._plan.cases.codes
        scores = [
            compute_log_likelihoods(model.engine, codes.compress(weights > 0, axis=1))
            for model, weights in zip(models, self._held_out, strict=True)
        ]
        return self._beats_scores(choice, np.concatenate(scores), 1, MIN_Z_FOR_CLASSES)

    def _beats_scores(self, choice: Hyperparameters, scores: Floats, class_count: int, min_z: float) -> bool:
        self.compute_score(choice)
        if np.isinf(scores).any():
            return True
        gain, standard_error = self._estimate_gain(self._log_likelihoods[choice] - scores)
        return gain > min_z * standard_error + MIN_NATS_PER_CLASS * (choice.class_count - class_count)

    def compute_gain(self, choice: Hyperparameters, other: Hyperparameters) -> float:
        """Return the summed held-out log-likelihood of `choice` less that of `other`, over its design effect."""
        self.compute_score(choice)
        self.compute_score(other)
        return self._estimate_gain(self._log_likelihoods[choice] - self._log_likelihoods[other])[0]

    def _estimate_gain(self, differences: Floats) -> tuple[float, float]:
        """Return the weighted sum of `differences` and its standard error, both divided by the sum's design effect."""
        total = float(self._weights @ differences)
        centered = differences - total / self.case_count
        simple_variance = float(self._weights @ centered**2)
        effect = max(self._units.estimate_variance(centered) / simple_variance, 1.0) if simple_variance > 0 else 1.0
        return total / effect, sqrt(simple_variance / effect)

    def walk_while_improving(
        self, best: Hyperparameters, choices: Iterable[Hyperparameters], max_failures: int = 1
    ) -> Hyperparameters:
        """Try `choices` in order until `max_failures` in a row do not beat `best`, and return the best."""
        failure_count = 0
        for choice in choices:
            if self.compute_score(choice) > self.compute_score(best):
                best, failure_count = choice, 0
            elif (failure_count := failure_count + 1) == max_failures:
                break
        return best

    def optimize_field(self, start: Hyperparameters, field: str, values: Sequence[float]) -> Hyperparameters:
        """Hill-climb one field through the ascending `values`: upwards, or else downwards."""
        current = getattr(start, field)
        for direction in ([v for v in values if v > current], [v for v in reversed(values) if v < current]):
            best = self.walk_while_improving(start, (start._replace(**{field: value}) for value in direction))  # type: ignore[arg-type]
            if best != start:
                return best
        return start

    def list_scores(self) -> tuple[tuple[int, float], ...]:
        """Return each class count that was tried, with its best score."""
        ranked = sorted((choice.class_count, self.compute_score(choice)) for choice in self._log_likelihoods)
        return tuple(dict(ranked).items())


def select_hyperparameters(
    plan: FitPlan, data: Dataset, distinct_rows: Codes
) -> tuple[Hyperparameters, tuple[tuple[int, float], ...]]:
    """Return the chosen hyperparameters, and the score of each class count that was tried.

    `distinct_rows` maps each row of `data` to its row in `plan.cases`.
    """
    cases, design = plan.cases, data.design
    max_classes = min(
        int(cases.total_weight / MIN_CASES_PER_CLASS),
        int(np.count_nonzero(cases.weights)),
        limits.MAX_CLASS_POSTERIORS // len(cases.weights),
        plan.max_cells // plan.count_min_cells(1),
    )
    fold_count = min(FOLD_COUNT, design.cluster_count or design.case_count)
    one_class = Hyperparameters(1, plan.default_shrinkage)
    if max_classes < 2 or fold_count < 2:
        return one_class, ()
    folds = Folds(data, fold_count, plan.options.seed)
    used_fold_count = min(
        max(FOLD_BUDGET_VALUES // cases.codes.size, 1),
        ceil(fold_count * MIN_HELD_OUT_CASES / cases.total_weight),
        fold_count,
    )
    held_out_counts = [folds.count_held_out(fold) for fold in range(used_fold_count)]
    units = _HeldOutUnits(data, distinct_rows, held_out_counts, cases.total_weight)
    remainders = (cases.weights - weights for weights in units.fold_weights)
    parts = tuple(cases.with_weights(np.where(rest > 1e-9 * cases.weights, rest, 0.0)) for rest in remainders)
    with open_task_pool(run_fit_task, parts, remote=True) as run:
        validator = _Validator(plan, units, run)
        select = _select_for_ensemble if plan.is_ensemble else _select_for_single_model
        best = select(validator, plan, max_classes)
        one_class = best._replace(class_count=1, starts_with_links=None)
        needs_classes = best.class_count > 1 and validator.is_better(best, one_class, MIN_Z_FOR_CLASSES)
        for scale in BASELINE_PENALTY_SCALES if plan.plain_graph else ():
            options = replace(plan.options, penalty=plan.options.penalty * scale)
            plain_models = (plan.learn_plain(_remove_cases(data, counts), options) for counts in held_out_counts)
            needs_classes = needs_classes and validator.beats_plain_models(best, plain_models)
    if plan.options.ensemble >= MIN_MEMBERS_FOR_DOUBLING and 2 * best.class_count <= min(max_classes, CLASS_COUNTS[-1]):
        best = best._replace(class_count=2 * best.class_count)
    return best if needs_classes else one_class, validator.list_scores()


def _remove_cases(data: Dataset, counts: Ints) -> Dataset:
    """Return `data` without `counts` of each row's cases, and with the same bins."""
    rows = data.design.case_counts > counts
    return replace(data.take_rows(rows), design=data.design.split_cases(counts)[0])


def _optimize_shrinkage(validator: _Validator, plan: FitPlan, start: Hyperparameters) -> Hyperparameters:
    return validator.optimize_field(start, "shrinkage", SHRINKAGES) if plan.options.shrinkage is None else start


def _select_for_single_model(validator: _Validator, plan: FitPlan, max_classes: int) -> Hyperparameters:
    def list_choices(template: Hyperparameters) -> list[Hyperparameters]:
        return [template._replace(class_count=count) for count in CLASS_COUNTS if count <= max_classes]

    one_class, *larger = list_choices(Hyperparameters(1, plan.default_shrinkage))
    best = validator.walk_while_improving(one_class, larger, max_failures=2)
    if best != one_class and (tuned := _optimize_shrinkage(validator, plan, best)) != best:
        larger = [choice for choice in list_choices(tuned) if choice.class_count > tuned.class_count]
        best = validator.walk_while_improving(tuned, larger, max_failures=2)
        smaller = [choice for choice in list_choices(tuned) if choice.class_count < tuned.class_count]
        best = validator.walk_while_improving(best, reversed(smaller), max_failures=2)
    chosen = best
    for choice in reversed([choice for choice in list_choices(best) if choice.class_count < best.class_count]):
        if choice.class_count > 1 and validator.is_better(best, choice, MIN_Z_FOR_CLASSES):
            validator.fit_folds(choice, RETRY_FITS_PER_FOLD)
        lost_nats = validator.compute_gain(best, choice)
        exceeds_max_loss = lost_nats > MAX_LOST_NATS_PER_CLASS * (best.class_count - choice.class_count)
        if exceeds_max_loss or validator.is_better(best, choice, MIN_Z_FOR_MORE_CLASSES):
            break
        chosen = choice
    return chosen


def _select_for_ensemble(validator: _Validator, plan: FitPlan, max_classes: int) -> Hyperparameters:
    class_counts = [count for count in MEMBER_CLASS_COUNTS if count <= max_classes]
    best = Hyperparameters(
        min(INITIAL_MEMBER_CLASS_COUNT, class_counts[-1]), plan.default_shrinkage, starts_with_links=False
    )
    allows_links = plan.options.treewidth != 0
    if allows_links:
        best = validator.walk_while_improving(best, [best._replace(starts_with_links=True)])
    best = validator.optimize_field(best, "class_count", class_counts)
    best = _optimize_shrinkage(validator, plan, best)
    if allows_links:
        best = validator.optimize_field(best, "penalty_scale", PENALTY_SCALES)
    return best
