"""Writing tables that a spreadsheet opens safely and that load back to the same states."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from dmnlang import files
from dmnlang.data.dataset import Dataset, check_dataset
from dmnlang.data.normalization import parse_plain_number
from dmnlang.errors import DmnError
from dmnlang.ingest.readers.cells import FORMULA
from dmnlang.progress import get_observer
from dmnlang.tabular import CategoricalColumn, ColumnTable

_BATCH_CELLS = 1 << 20
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")


def format_cell(value: object) -> str:
    """Return `value` as a cell. Text that a spreadsheet would evaluate is prefixed with an apostrophe.

    >>> format_cell("=1+1"), format_cell(-2.5), format_cell("a,b")
    ("'=1+1", '-2.5', '"a,b"')
    """
    text = "" if value is None else str(value)
    if FORMULA.match(text) and parse_plain_number(text) is None and not isinstance(value, float | int):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_csv(path: files.StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table as CSV or, if `path` ends in .tsv, with tabs."""
    _write_rows(path, header, (map(format_cell, row) for row in rows))


def write_cases(path: files.StrPath, data: Dataset) -> None:
    """Write the states of the training cases, one case to a row. Raise DmnError if `path` is a source file."""
    check_dataset(data, "write_cases")
    for source in data.sources:
        files.check_not_overwritten(path, source.path, "loaded data")
    codes = data.design.expand_cases(data.codes)
    columns = (
        CategoricalColumn(column, variable.states) for variable, column in zip(data.variables, codes, strict=True)
    )
    write_table(path, ColumnTable(zip(data.names, columns, strict=True)))


def write_table(path: files.StrPath, table: ColumnTable) -> None:
    """Write a table of categorical and array columns. Each category is formatted once."""
    columns = list(table.columns.values())
    formatters = list(map(_create_batch_formatter, columns))
    row_count = len(columns[0].codes if isinstance(columns[0], CategoricalColumn) else columns[0])
    batch_size = max(256, _BATCH_CELLS // len(columns))
    batches = (
        zip(*(format_batch(slice(start, start + batch_size)) for format_batch in formatters), strict=True)
        for start in range(0, row_count, batch_size)
    )
    _write_rows(path, list(table.columns), chain.from_iterable(batches))


def _create_batch_formatter(column: Any) -> Callable[[slice], Iterable[str]]:
    if not isinstance(column, CategoricalColumn):
        format_value = str if column.dtype.kind in "iu" else format_cell
        return lambda rows: map(format_value, column[rows].tolist())
    cells = np.array([*map(format_cell, column.categories), ""], object)
    return lambda rows: cells[column._replace(codes=column.codes[rows]).normalize_codes()].tolist()


def _write_rows(path: files.StrPath, header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    suffix = files.get_format_suffix(path)
    if suffix not in _TEXT_SUFFIXES:
        raise DmnError(f"cannot write a table as {suffix}", "end the name with .csv or .tsv", str(path))
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    lines, batch_size, written_rows = map(separator.join, rows), _BATCH_CELLS // max(len(header), 1) + 1, 0
    with files.open_atomic_writer(path) as file:
        file.write((separator.join(map(format_cell, header)) + "\n").encode(errors="replace"))
        while batch := list(islice(lines, batch_size)):
            file.write(("\n".join(batch) + "\n").encode(errors="replace"))
            if len(batch) == batch_size:
                get_observer().advance("writing", written_rows := written_rows + batch_size, None)
