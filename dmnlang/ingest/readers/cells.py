"""Conversion of spreadsheet cells: typed values, escaped formulas and decimal commas."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats
from dmnlang.data.column import Column, Mask, build_column, get_code_dtype
from dmnlang.data.messages import format_undo_hint
from dmnlang.data.normalization import MAX_EXACT_INTEGER, format_number_state, is_placeholder, normalize_text
from dmnlang.data.value_parsing import is_digit_code, parse_amount
from dmnlang.errors import format_names
from dmnlang.ingest.multiselect import are_code_lists
from dmnlang.ingest.raw_table import RawTable

FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""The start of a spreadsheet formula, after any escaping apostrophes."""

_MAX_LIST_ENTRIES = 20
_MAX_INTEGER_SPAN = 95
_SAMPLE_SIZE = 512
_NULLABLE_TYPES = (float, datetime, np.floating, np.datetime64, np.timedelta64)
_GROUPED = re.compile(r"-?(0|[1-9]\d{0,2}(\.\d{3})*)")


def unescape_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that escapes a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def format_cell_value(value: object) -> str:
    """Return a typed value as a text file would hold it. None, NaN, NaT and pandas.NA are blank."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ == "NAType" or (isinstance(value, _NULLABLE_TYPES) and value != value):
        return ""
    if isinstance(value, float):
        return format_number_state(value)
    if isinstance(value, timedelta):
        return format_number_state(value.total_seconds())
    if isinstance(value, datetime) and value.time() == time() and not value.utcoffset():
        return date.isoformat(value)
    return str(value)


def build_integer_column(values: NDArray[Any], is_valid: Mask) -> Column | None:
    """Return the column of integers that span few values, as coded answers do, without hashing them; else None."""
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int16)
    if not len(values) or not ((integers == values) | ~is_valid).all():
        return None
    has_blanks = not is_valid.all()
    if has_blanks:
        integers *= is_valid
    low, high = int(integers.min()), int(integers.max())
    if high - low >= _MAX_INTEGER_SPAN:
        return None
    codes, texts = (integers - low).astype(np.uint8), tuple(map(str, range(low, high + 1)))
    return Column(("", *texts), (codes + 1) * is_valid) if has_blanks else Column(texts, codes)


def split_numbers(
    values: Sequence[Any], reserved: Iterable[tuple[Any, Any]] = (), is_enabled: bool = True
) -> tuple[Mask, Floats, Sequence[Any]]:
    """Return which `values` stay numbers, those numbers, and the other values.

    Numbers are split off only where there are so many distinct ones that formatting each as text would be slow.
    Those in the `reserved` closed intervals are not.
    """
    sample = set(values[:: len(values) // _SAMPLE_SIZE + 1])
    if not is_enabled or sum(type(value) is float for value in sample) < _SAMPLE_SIZE // 2:
        return np.empty(0, np.bool_), np.empty(0), values
    numbers = np.array([value if type(value) is float else nan for value in values])
    is_number = np.abs(numbers) < MAX_EXACT_INTEGER
    for low, high in reserved:
        if not isinstance(low, str):
            is_number &= (numbers < low) | (numbers > high)
    return is_number, numbers[is_number], [values[row] for row in np.flatnonzero(~is_number).tolist()]


def merge_numbers(others: Column, is_number: Mask, numbers: Floats) -> Column:
    """Return the column that has `numbers` in the rows `is_number`, and the cells of `others` in the rest."""
    if not len(numbers):
        return others
    codes = np.empty(len(is_number), get_code_dtype(len(others.texts) + len(numbers)))
    codes[~is_number] = others.codes
    codes[is_number] = np.arange(len(others.texts), len(others.texts) + len(numbers))
    return replace(others, codes=codes, numbers=numbers)


def build_typed_column(values: Sequence[Any]) -> Column:
    """Return a column of a spreadsheet's typed values, formatting each distinct one once."""
    is_number, numbers, others = split_numbers(values)
    column = build_column(others)
    entries: tuple[Any, ...] = column.texts
    if (0 in entries or 1 in entries) and bool in set(map(type, others)):  # True equals 1, but is another state
        column = build_column(list(map(format_cell_value, others)))
    return merge_numbers(replace(column, texts=tuple(map(format_cell_value, column.texts))), is_number, numbers)


def convert_decimal_commas(
    table: RawTable, decimal: str | None, separator: str, verbatim_names: Collection[str]
) -> None:
    """Rewrite decimal commas as points, with a note unless `decimal` is given. A workbook has no `separator`."""
    if decimal == ".":
        return
    converted: dict[str, list[str]] = {}
    for name, column in table.columns.items():
        if name in verbatim_names:
            continue
        characters = "".join(column.texts)
        if decimal == "," and not separator:  # Only the numbers that were typed as text have commas.
            texts = (_convert_decimal_comma(text) if "," in text else text for text in column.texts)
            table.columns[name] = replace(column, texts=tuple(texts))
            continue
        if decimal == "," or ("," in characters and _has_decimal_commas(column, separator)):
            conversion = "commas as decimal points"
        elif separator == ";" and "." in characters and _has_thousands_points(column):
            conversion = "points as marks of thousands"
        else:
            continue
        table.columns[name] = replace(column, texts=tuple(map(_convert_decimal_comma, column.texts)))
        converted.setdefault(conversion, []).append(name)
    if decimal is None:
        table.notes += [
            f"Read {conversion} in {format_names(names)}. " + format_undo_hint('decimal="."')
            for conversion, names in converted.items()
        ]


def has_decimal_points(cells: Iterable[str]) -> bool:
    """Return whether any of `cells` has a point that cannot be a thousands separator."""
    return any("." in cell and not _GROUPED.fullmatch(normalize_text(cell)) for cell in cells)


def _has_thousands_points(column: Column) -> bool:
    """Return whether the column mixes forms like 190 and 2.800; fixed decimals would also give 190.000."""
    texts = [text for text in map(normalize_text, column.texts) if not is_placeholder(text)]
    return not len(column.numbers) and all(map(_GROUPED.fullmatch, texts)) and len({"." in t for t in texts}) == 2


def _convert_decimal_comma(cell: str) -> str:
    text = normalize_text(cell)
    return cell if is_digit_code(text) or isnan(value := parse_amount(text, ",")) else format_number_state(value)


def _has_decimal_commas(column: Column, separator: str) -> bool:
    """Return whether every cell is a number with a decimal comma, and that is the likelier interpretation.

    1,234 alone is read as thousands, except in a semicolon-separated file. In a comma-separated file, a few
    values such as 1,3 are more likely lists of answers.
    """
    texts = [text for text in map(normalize_text, column.texts) if not is_placeholder(text)]
    if (separator == "," and column.entry_count <= _MAX_LIST_ENTRIES) or (column.numbers % 1).any():
        return False
    if are_code_lists(texts) or any(isnan(parse_amount(text, ",")) for text in texts):
        return False
    return separator == ";" or any(isnan(parse_amount(text)) for text in texts)
