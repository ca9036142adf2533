"""The blocks that display a result in any medium. Their text is unescaped: each medium escapes it."""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Literal, NamedTuple
lazy from decimal import Decimal

from dmnlang.errors import format_names

type Cell = str | float | None


def format_number(number: float | None, number_format: str) -> str:
    """Return `number` in the format specification `number_format`, or a dash for None.

    >>> format_number(1234.56, ",.1f"), format_number(-1e-9, "+,.1f"), format_number(3e-7, "p")
    ('1,234.6', '+0.0', '3.0e-07')
    """
    if number is None:
        return "-"
    if number_format == "p":  # a probability, which must not look like 0 unless it is
        return f"{number:.1e}" if 0 < number < 1e-4 else f"{number:.4f}"
    if isinstance(number, int) and abs(number) >= 10**18:  # the cells of a wide model may overflow a float
        return f"{Decimal(number):.2e}"
    return format(number, number_format.replace(",.", "z,.")) if isfinite(number) else str(number)


class TextLine(NamedTuple):
    text: str
    style: Literal["plain", "heading", "faint", "verbatim"] = "plain"
    """`verbatim` text keeps its own line breaks, and is not wrapped."""


class DefinitionList(NamedTuple):
    pairs: Sequence[tuple[str, str]]
    """Labels and their text."""


class TableColumn(NamedTuple):
    title: str
    number_format: str = ""
    """The format specification for numbers; empty for a text column."""

    @property
    def is_numeric(self) -> bool:
        return bool(self.number_format)

    def format_cell(self, cell: Cell) -> str:
        return cell if isinstance(cell, str) else format_number(cell, self.number_format)


class Table(NamedTuple):
    title: str
    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[Cell]]


type Block = TextLine | DefinitionList | Table

COUNT = ","
BITS = ",.1f"
DELTA_COUNT = "+,"
DELTA_BITS = "+,.1f"
FOUR_DECIMALS = ",.4f"
PROBABILITY = "p"
SHARE = ".1%"

UNDERFLOWED_P = "< 1e-300"
"""Shown for a p-value that is 0 in floating point."""
_MAX_LISTED_ITEMS = 40


def format_level(level: float) -> str:
    """Return a confidence level as a percentage, without rounding it to an integer."""
    return f"{100 * level:g}%"


def format_cell_count(cell_count: int) -> str:
    """Return a model's number of cells with its noun, in scientific notation if it is very large."""
    return "1 cell" if cell_count == 1 else f"{format_number(cell_count, COUNT)} cells"


def format_link_labels(links: Iterable[Sequence[str]], directed: bool = False) -> list[str]:
    return [("→" if directed else "–").join(link) for link in links]


def format_item_list(items: Iterable[str]) -> str:
    return format_names(items, _MAX_LISTED_ITEMS) or "none"


def format_alternatives(states: str | Sequence[str]) -> str:
    return states if isinstance(states, str) else " or ".join(states)
