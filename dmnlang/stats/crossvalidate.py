"""The held-out log-likelihood of each setting of `learn`'s options."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from math import prod, sqrt
from typing import Any

import numpy as np

from dmnlang import limits
from dmnlang.data.dataset import Dataset, check_dataset
from dmnlang.data.resampling import Folds
from dmnlang.data.splitting import hold_out_cases
from dmnlang.errors import DmnError, check_number
from dmnlang.learning.learn import learn
from dmnlang.learning.options import Options
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer
from dmnlang.tabular import ColumnTable, Tabular, tabulate_records


@dataclass(frozen=True)
class SettingResult:
    options: dict[str, Any]
    """The value of each option that was given as a list."""
    log_likelihood: float
    """The mean over all cases, in nats, each under the model that was learned without it.

    With a target, it is the log-likelihood of the target given the other variables.
    """
    standard_error: float | None
    """The standard error of the folds' means; None if some case was impossible."""
    links: float
    """The mean over the folds."""
    treewidth: int
    """The largest in any fold."""
    auc: float | None = None
    """With a target: the weighted mean over the folds in which two of its states occur."""
    target: str | None = None

    @property
    def log_loss(self) -> float | None:
        return None if self.target is None else 0.0 - self.log_likelihood

    def to_record(self) -> dict[str, Any]:
        """Return the options and the measures under their JSON names."""
        measures = {"log_likelihood": self.log_likelihood, "standard_error": self.standard_error}
        if self.target is not None:
            measures |= {"log_loss": self.log_loss, "auc": self.auc}
        return self.options | measures | {"mean_links": self.links, "max_treewidth": self.treewidth}


@dataclass(frozen=True)
class CrossValidationResult(Tabular):
    folds: int
    rows: tuple[SettingResult, ...]
    """In the order given, last option fastest."""

    def build_table(self) -> ColumnTable:
        return tabulate_records(row.to_record() for row in self.rows)

    @property
    def best(self) -> SettingResult:
        return max(self.rows, key=lambda row: row.log_likelihood)


def crossvalidate(
    data: Dataset, folds: int = 10, *, seed: int = 0, target: str | None = None, **options: Any
) -> CrossValidationResult:
    """Evaluate `learn` with `options` on held-out folds of the training cases.

    Options given as lists are tried in every combination, all on the same folds. Each fold's quantile bins
    are cut from its training cases. With a `target`, only the prediction of that variable is scored.
    """
    check_dataset(data, "crossvalidate")
    check_number("folds", folds, 2, limits.MAX_CROSSVALIDATION_LEARNS)
    if target is not None:
        data.index(target)
    options = {name: _convert_to_lists(value) for name, value in options.items()}
    lists = {name: list(value) for name, value in options.items() if _is_setting_list(name, value)}
    _check_lists(lists, folds)
    has_blanks = any(variable.missing is not None for variable in data.variables)
    if has_blanks and all(mode in lists.get("missing", ()) for mode in ("ignore", "state")):
        raise DmnError(
            "missing=state also scores the blanks and missing=ignore does not, so their log-likelihoods do not compare",
            "give missing= one value",
            "missing",
        )
    combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    settings = [options | combination | {"seed": seed} for combination in combinations]
    for setting in settings:
        if any(lists.get("directed", ())) and not setting["directed"]:  # arc constraints are for the other settings
            setting.update(require_arcs=(), forbid_arcs=(), tiers=())
        start = Options.from_keywords(**setting).start
        if start is not None and start.links and start.has_seen(data):
            raise DmnError(
                "the model to start from has seen the cases of every fold",
                "leave start out, and require the links that you know beforehand",
                "start",
            )

    items = list(product(range(len(settings)), range(folds)))
    rows: list[SettingResult] = []
    shared = (replace(data, test=None), Folds(data, folds, seed), settings, target)
    with open_task_pool(_evaluate_fold, shared, remote=True) as run:
        get_observer().advance("cross-validation", 0, len(items))
        results = run(items)
        for combination in combinations:
            fold_results = []
            for result in islice(results, folds):
                fold_results.append(result)
                get_observer().advance("cross-validation", len(rows) * folds + len(fold_results), len(items))
            rows.append(_summarize_folds(combination, fold_results, target))
    return CrossValidationResult(folds, tuple(rows))


def _convert_to_lists(value: Any) -> Any:
    """Return `value` with every nested iterable as a list or tuple, so that an iterator can be read for each fold."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    return (tuple if isinstance(value, tuple) else list)(map(_convert_to_lists, value))


def _is_setting_list(name: str, value: Any) -> bool:
    """Return whether `value` holds several settings. One value of a constraint is itself a list of lists."""
    if not isinstance(value, list | tuple) or name == "tiers":
        return False
    if name in ("require", "forbid", "require_arcs", "forbid_arcs"):
        return any(isinstance(item, list | tuple) and not (item and isinstance(item[0], str)) for item in value)
    return True


def _check_lists(lists: dict[str, list[Any]], folds: int) -> None:
    for name, values in lists.items():
        if not values:
            raise DmnError(f"the list for {name} is empty", "give at least one value", name)
    if (learns := folds * prod(map(len, lists.values()))) > limits.MAX_CROSSVALIDATION_LEARNS:
        raise DmnError(
            f"folds and the lists make {learns:,} learns, and the limit is {limits.MAX_CROSSVALIDATION_LEARNS:,}",
            "use fewer folds or shorter lists",
            "folds",
        )


@dataclass(frozen=True)
class _FoldResult:
    log_likelihood: float
    weight: float
    links: int
    treewidth: int
    auc: float | None = None


def _evaluate_fold(
    shared: tuple[Dataset, Folds, list[dict[str, Any]], str | None], item: tuple[int, int]
) -> _FoldResult:
    (data, folds, settings, target), (setting, fold) = shared, item
    data = hold_out_cases(data, folds.count_held_out(fold))
    assert data.test is not None
    model = learn(data, **settings[setting])
    if target is not None:
        prediction = model.predict(target, data.test)
        scored_weight = 0.0 if prediction.actual is None else float(prediction.weights[prediction.actual >= 0].sum())
        return _FoldResult(
            -(prediction.log_loss or 0.0), scored_weight, len(model.links), model.treewidth, prediction.auc
        )
    weight = data.test.design.total_weights.sum()
    return _FoldResult(model.evaluate(data.test).log_likelihood, float(weight), len(model.links), model.treewidth)


def _summarize_folds(options: dict[str, Any], fold_results: Sequence[_FoldResult], target: str | None) -> SettingResult:
    scored = [fold for fold in fold_results if fold.weight > 0]
    if len(scored) < 2:
        raise DmnError(f"'{target}' is known in fewer than two folds", "choose a target with more answers", "target")
    means = np.array([fold.log_likelihood for fold in scored])
    aucs = np.array([(fold.auc, fold.weight) for fold in scored if fold.auc is not None])
    return SettingResult(
        options,
        log_likelihood=float(np.average(means, weights=[fold.weight for fold in scored])),
        standard_error=float(means.std(ddof=1)) / sqrt(len(means)) if np.isfinite(means).all() else None,
        links=sum(fold.links for fold in fold_results) / len(fold_results),
        treewidth=max(fold.treewidth for fold in fold_results),
        auc=float(np.average(aucs[:, 0], weights=aucs[:, 1])) if len(aucs) else None,
        target=target,
    )
