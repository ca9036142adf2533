"""Views of probabilities and predictions."""

from collections.abc import Iterator, Mapping

from dmnlang.data.messages import format_count
from dmnlang.language.statements.data import DataSummary
from dmnlang.language.statements.files import WrittenFile
from dmnlang.language.statements.inference import EvaluationOutcome
from dmnlang.render.blocks import (
    COUNT,
    FOUR_DECIMALS,
    PROBABILITY,
    Block,
    Table,
    TableColumn,
    TextLine,
    format_number,
)
from dmnlang.render.views.data import render_data_summary
from dmnlang.render.views.programs import render_written_file
from dmnlang.render.views.registry import register_view
lazy from dmnlang.inference.evaluation import Evaluation
lazy from dmnlang.inference.prediction import Prediction
lazy from dmnlang.inference.queries import MostLikely


@register_view("marginals")
def _render_marginals(marginals: Mapping[str, Mapping[str, float]]) -> Iterator[Block]:
    rows = [(name, state, p) for name, states in marginals.items() for state, p in states.items()]
    yield Table("", (TableColumn("variable"), TableColumn("state"), TableColumn("p", PROBABILITY)), rows)


@register_view("most likely")
def _render_most_likely(result: MostLikely) -> Iterator[Block]:
    yield Table("", (TableColumn("variable"), TableColumn("state")), list(result.assignment.items()))
    yield TextLine(f"probability {format_number(result.p, PROBABILITY)}", "heading")


def _format_case_count(count: int, on: str) -> str:
    return format_count(count, f"{on} case") if on in ("train", "test") else f"{format_count(count, 'case')} of {on}"


@register_view("predict")
def _render_prediction(outcome: EvaluationOutcome[Prediction]) -> Iterator[Block]:
    prediction = outcome.result
    cases = _format_case_count(prediction.cases, outcome.on)
    if prediction.confusion is None or prediction.hits is None:
        totals = zip(prediction.states, prediction.predicted_counts.tolist(), strict=True)
        yield Table("", (TableColumn(f"predicted {prediction.target}"), TableColumn("cases", COUNT)), list(totals))
        yield TextLine(f"{cases}, in which {prediction.target} is not known", "heading")
    else:
        columns = (TableColumn("actual"), *(TableColumn(state, ",.0f") for state in prediction.states))
        rows = [(state, *row) for state, row in zip(prediction.states, prediction.confusion.tolist(), strict=True)]
        yield Table(f"{prediction.target}: actual against predicted", columns, rows)
        known_count = prediction.scored_cases
        text = f"{format_count(prediction.hits, 'hit')} in {cases}"
        if known_count:
            denominator = "" if known_count == prediction.cases else f" of the {known_count:,} known"
            text += f" ({prediction.hits / known_count:.1%}{denominator})"
        yield TextLine(f"{text}; the commonest state gets {format_number(prediction.majority_hits, COUNT)}", "heading")
        scores = {"log loss": prediction.log_loss, "Brier score": prediction.brier, "AUC": prediction.auc}
        yield TextLine(", ".join(f"{name} {format_number(score, FOUR_DECIMALS)}" for name, score in scores.items()))
        if prediction.weighted_accuracy is not None:
            yield TextLine(f"With the sampling weights, {prediction.weighted_accuracy:.1%} are hits.")
    if outcome.destination:
        yield from render_written_file(WrittenFile(outcome.destination))


@register_view("evaluate")
def _render_evaluation(outcome: EvaluationOutcome[Evaluation]) -> Iterator[Block]:
    mean = format_number(outcome.result.log_likelihood, FOUR_DECIMALS)
    yield TextLine(
        f"mean log-likelihood {mean} nats, over {_format_case_count(outcome.result.cases, outcome.on)}", "heading"
    )


@register_view("sample")
def _render_sample(outcome: DataSummary | WrittenFile) -> Iterator[Block]:
    return render_written_file(outcome) if isinstance(outcome, WrittenFile) else render_data_summary(outcome)
