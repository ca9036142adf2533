"""Views of tests, the bootstrap and cross-validation."""

from collections.abc import Iterator

from dmnlang.data.messages import format_count
from dmnlang.language.runtime.values import format_value
from dmnlang.render.blocks import (
    COUNT,
    FOUR_DECIMALS,
    PROBABILITY,
    UNDERFLOWED_P,
    Block,
    Cell,
    Table,
    TableColumn,
    TextLine,
    format_number,
)
from dmnlang.render.views.registry import register_view
lazy from dmnlang.stats.bootstrap import BootstrapResult
lazy from dmnlang.stats.crossvalidate import CrossValidationResult
lazy from dmnlang.stats.significance import TestResult


@register_view("test", "test interaction")
def _render_test(test: TestResult) -> Iterator[Block]:
    p = f"p = {format_number(test.p, PROBABILITY)}" if test.p else f"p {UNDERFLOWED_P}"
    statistic = f"G² = {test.statistic:,.2f}, df = {test.df:,}"
    method: str = test.method
    if test.f_statistic is not None:
        statistic = f"F({test.numerator_df:,.2f}, {test.denominator_df:,.2f}) = {test.f_statistic:,.3f}"
        method = f"Rao–Scott, design effect {test.design_effect:,.2f}"
    yield TextLine(f"{statistic}, {p} ({method}, {format_count(test.cases, 'case')})", "heading")


@register_view("bootstrap")
def _render_bootstrap(bootstrap: BootstrapResult) -> Iterator[Block]:
    columns = (TableColumn("from"), TableColumn("to"), TableColumn("frequency", ".2f"), TableColumn("in the model"))
    rows = [(*row.link, row.frequency, "yes" if row.in_model else "no") for row in bootstrap.rows]
    resamples = format_count(bootstrap.replicates, "resample")
    yield (Table(f"Links over {resamples}", columns, rows) if rows else TextLine(f"No link came up in {resamples}."))


@register_view("crossvalidate")
def _render_crossvalidation(validation: CrossValidationResult) -> Iterator[Block]:
    best, target = validation.best.options, validation.best.target
    score_titles = ("log-likelihood", "std. error") if target is None else ("log loss", "std. error", "AUC")
    columns = [*map(TableColumn, best), *(TableColumn(title, FOUR_DECIMALS) for title in score_titles)]
    columns += [TableColumn("mean links", ",.1f"), TableColumn("max treewidth", COUNT)]
    rows: list[list[Cell]] = []
    for row in validation.rows:
        scores = (
            [row.log_likelihood, row.standard_error] if target is None else [row.log_loss, row.standard_error, row.auc]
        )
        rows.append([*map(format_value, row.options.values()), *scores, row.links, row.treewidth])
    subject = "fit" if target is None else f"prediction of {target}"
    yield Table(f"Held-out {subject} over {validation.folds:,} folds", columns, rows)
    if len(rows) > 1:
        yield TextLine("best: " + " ".join(f"{name}={format_value(value)}" for name, value in best.items()), "heading")
