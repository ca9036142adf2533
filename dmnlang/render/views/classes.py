"""The views of latent classes."""

from collections.abc import Iterator

from dmnlang.render.blocks import COUNT, FOUR_DECIMALS, SHARE, Block, Cell, Table, TableColumn, TextLine
from dmnlang.render.views.registry import register_view
lazy from dmnlang.model.class_profiles import ClassProfiles
lazy from dmnlang.model.model import Model


@register_view("show classes")
def render_classes(profiles: ClassProfiles) -> Iterator[Block]:
    """Each class has one row for each of its answers, and its number and share in the first."""
    rows: list[list[Cell]] = []
    for row in profiles.rows:
        answers: list[list[Cell]] = [[f"{a.variable}: {a.state}", a.p, a.overall_p] for a in row.answers]
        answers = answers or [["", "", ""]]
        for index, answer in enumerate(answers):
            rows.append(["", "", *answer] if index else [str(row.number), row.share, *answer])
    columns = (TableColumn("class"), TableColumn("share", SHARE), TableColumn("distinctive answer"))
    yield Table("", (*columns, TableColumn("in the class", SHARE), TableColumn("overall", SHARE)), rows)


def render_class_selection(model: Model) -> Iterator[Block]:
    """Show the held-out scores from which `classes=auto` chose, if it did."""
    class_fit = model.fit.class_fit if model.fit else None
    if class_fit and class_fit.validation_scores:
        columns = (TableColumn("classes", COUNT), TableColumn("held-out log-likelihood", FOUR_DECIMALS))
        yield Table("Number of classes", columns, class_fit.validation_scores)
        yield TextLine(
            f"chosen: classes={model.classes}" + f" shrinkage={class_fit.shrinkage:g}" * bool(model.components)
        )
