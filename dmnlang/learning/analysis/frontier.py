"""Fit against the cost of inference: the best model at each treewidth."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dmnlang.data.dataset import Dataset
from dmnlang.errors import DmnError
from dmnlang.learning.interactions.budget import MAX_DEFAULT_LOOKAHEAD, MAX_DEFAULT_ORDER
from dmnlang.learning.learn import learn
from dmnlang.learning.options import Options
from dmnlang.model.model import Model
from dmnlang.progress import get_observer
from dmnlang.tabular import RecordList


@dataclass(frozen=True)
class FrontierRow:
    """The best model found within one bound on treewidth."""

    treewidth: int
    """The bound. The model may be narrower."""
    total_bits: float
    cells: int
    log_likelihood: float
    """The mean per case, in nats."""
    on: Literal["test", "train"]
    """The cases of `log_likelihood`: the test cases, if there are any."""
    model: Model = field(repr=False)


def _get_total_bits(model: Model) -> float:
    assert model.fit, "a learned model has a fit"
    return model.fit.total_bits


def _learn_within_treewidth(data: Dataset, width: int, narrower: Model | None, options: dict[str, Any]) -> Model:
    """Learn from the empty graph; if the result is no better than `narrower`, also learn from `narrower`."""

    def compute_objective(model: Model) -> float:
        return round(_get_total_bits(model) + float(options.get("cost", 0)) * model.cells, 6)

    model = learn(data, treewidth=width, **options)
    if narrower is None or compute_objective(model) < compute_objective(narrower):
        return model
    return min(narrower, learn(data, treewidth=width, **options | {"start": narrower}), key=compute_objective)


def frontier(data: Dataset, treewidth: int = 6, **options: Any) -> RecordList[FrontierRow]:
    """Return the best model at each bound from 0 to `treewidth`, with the `options` of `learn`.

    No row is worse than the one before. Bounds that are too tight for the required links or arcs have no row,
    and nor have those above the widest graph on these variables.
    """
    parsed_options = Options.from_keywords(treewidth=treewidth, **options)
    options = {name: value for name, value in parsed_options.to_keywords().items() if name != "treewidth"}
    max_width = min(treewidth, len(data.names) - 1)
    max_step_width = max(
        parsed_options.order or MAX_DEFAULT_ORDER, (parsed_options.lookahead or MAX_DEFAULT_LOOKAHEAD) + 1
    )
    may_exceed_bound = bool(parsed_options.require or parsed_options.require_arcs or parsed_options.start)
    rows: list[FrontierRow] = []
    for width in range(max_width + 1):
        get_observer().advance("frontier", width, max_width + 1)
        model = rows[-1].model if rows else None
        if model is None or width <= model.treewidth + max_step_width:
            try:  # Beyond that width the bound is inactive, so the previous model is reused.
                model = _learn_within_treewidth(data, width, model, options)
            except DmnError:
                if rows or width == max_width or not may_exceed_bound:
                    raise
                continue
        if rows and model is rows[-1].model:
            log_likelihood = rows[-1].log_likelihood
        else:
            log_likelihood = model.evaluate(data.test or data).log_likelihood
        on: Literal["test", "train"] = "test" if data.test else "train"
        rows.append(FrontierRow(width, _get_total_bits(model), model.cells, log_likelihood, on, model))
    return RecordList(rows, FrontierRow)
