"""The options that every reader takes, and the table that it returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Codes, Ints
from dmnlang.data.column import Column, Rows, find_used_codes
from dmnlang.data.normalization import canonicalize_state, normalize_text
from dmnlang.data.provenance import SourceFile, compute_fingerprint
from dmnlang.errors import DmnError, check_number, make_unknown_name_error
from dmnlang.ingest.genotypes import Genotypes
from dmnlang.ingest.notes import format_columns

FORMAT_OPTIONS = frozendict(
    dict.fromkeys(("header", "header_rows", "skip", "decimal"), "text files and workbooks")
    | {"sheet": "workbooks", "separator": "text files", "declared": ".sav, .dta and .sas7bdat files"}
    | {"encoding": "text, .sav, .dta and SAS files"}
)
"""The options that only some formats have, with a phrase for those formats."""

_MAX_HEADER_ROWS = 20
_FINGERPRINT_COLUMNS = 32
_FINGERPRINT_ROWS = 1024


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load` that say how to read a file."""

    header: bool = True
    skip: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    declared: str = "missing"
    header_rows: int | None = None
    covariates: Any = None
    verbatim_names: frozenset[str] = frozenset()
    """Columns whose texts must all be kept as written: lists of answers, strata and clusters."""
    keeps_empty_rows: bool = False
    """Whether a row of blanks is a case, so that results align with the source."""

    def __post_init__(self) -> None:
        if self.header not in (True, False):
            raise DmnError(f"header must be true or false, got {self.header!r}", "skip= skips lines above it", "header")
        if self.skip is not None and not (isinstance(self.skip, Integral) and self.skip >= 0):
            raise DmnError(f"skip must be a non-negative integer, got {self.skip!r}", subject="skip")
        if self.header_rows is not None:
            check_number("header_rows", self.header_rows, 1, _MAX_HEADER_ROWS)
            if not self.header:
                raise DmnError("header_rows cannot be combined with header=false", subject="header_rows")
        if self.decimal not in (None, ".", ","):
            raise DmnError(f'decimal must be "." or ",", got {self.decimal!r}', subject="decimal")
        if self.declared not in ("missing", "keep"):
            raise DmnError(f"declared must be 'missing' or 'keep', got {self.declared!r}", subject="declared")

    def list_given_names(self) -> list[str]:
        """Return the `FORMAT_OPTIONS` that differ from their defaults."""
        return [name for name in FORMAT_OPTIONS if getattr(self, name) != getattr(ReadOptions, name)]


@dataclass
class RawTable:
    """Named columns of raw values."""

    label: str
    """The table's name in messages."""
    columns: dict[str, Column]
    lines: Codes | None = None
    """Each row's number in the file, if that differs from its index plus one."""
    line_noun: str = "row"
    notes: list[str] = field(default_factory=list)
    sources: tuple[SourceFile, ...] = ()
    genotypes: Genotypes | None = None
    """Variants that are already encoded, beside the `columns`."""
    variable_labels: dict[str, str] = field(default_factory=dict)
    """The question text or description of the columns that have one."""
    key_names: tuple[str, ...] = ()
    """The columns that the file's layout marks as identifiers."""
    is_export: bool = False
    """Whether the header has the extra rows of a survey tool."""
    blank_line_count: int = 0
    """Blank lines that the reader skipped."""
    empty_rows_before: Ints | None = None
    """For each row, the number of wholly empty rows above it that were dropped."""

    @property
    def row_count(self) -> int:
        if self.genotypes is not None:
            return int(self.genotypes.codes.shape[1])
        return len(next(iter(self.columns.values())).codes) if self.columns else 0

    def format_row_location(self, row: int) -> str:
        line = row + 1 if self.lines is None else self.lines[row]
        return f"{'the row on line' if self.line_noun == 'line' else 'row'} {line} of {self.label}"

    def require_column(self, name: str) -> str:
        """Return `name`. Raise DmnError if no column has it."""
        if name not in self.columns:
            raise make_unknown_name_error("column", str(name), self.columns, f" in {self.label}")
        return name

    def keep_rows(self, rows: Rows) -> None:
        self.lines = (np.arange(1, self.row_count + 1) if self.lines is None else self.lines)[rows]
        if self.empty_rows_before is not None:
            self.empty_rows_before = self.empty_rows_before[rows]
        for name, column in self.columns.items():
            self.columns[name] = column.take_rows(rows)
        if self.genotypes is not None:
            self.genotypes = replace(self.genotypes, codes=self.genotypes.codes[:, rows])

    def compute_fingerprint(self) -> str:
        """Return a digest of the row count and a sample of cells, independent of the file format."""
        names = sorted(self.columns)
        parts = [str(self.row_count)]
        for name in names[:: len(names) // _FINGERPRINT_COLUMNS + 1]:
            parts += _spell_sample(self.columns[name], self.row_count // _FINGERPRINT_ROWS + 1)
        if self.genotypes is not None:
            parts.append(self.genotypes.codes[:_FINGERPRINT_COLUMNS, :_FINGERPRINT_ROWS].tobytes().hex())
        return compute_fingerprint("\0".join(parts).encode(errors="replace"))


def _spell_sample(column: Column, step: int) -> list[str]:
    """Return the canonical text of every `step`th cell of `column`."""
    entries = column.codes[::step]
    if column.entry_count > len(entries):
        used, entries = np.unique(entries, return_inverse=True)
        distinct = used.tolist()
    else:
        distinct = range(column.entry_count)
    texts, text_count = column.texts, len(column.texts)
    spellings = [canonicalize_state(texts[i]) if i < text_count else column.get_entry_text(i) for i in distinct]
    cells: list[str] = np.array(spellings, object).take(entries).tolist()
    return cells


def check_table_size(label: str, row_count: int, column_count: int) -> None:
    for size, limit, noun in (
        (column_count, limits.MAX_COLUMNS, "columns"),
        (row_count, limits.MAX_DATA_ROWS, "rows"),
        (row_count * column_count, limits.MAX_DATA_CELLS, "cells"),
    ):
        if size > limit:
            raise DmnError(f"{label} has more than the limit of {limit:,} {noun}", "load a part of it")


def build_table(label: str, header: Sequence[str], columns: Sequence[Column], labels: Sequence[str] = ()) -> RawTable:
    """Return a table of `columns` with distinct names, and with the variable `labels` that are not empty.

    A column without a name is called V and its number, or is dropped if it is empty too.
    """
    names = [" ".join(normalize_text(name).splitlines()) for name in header]
    frequencies, taken_names = Counter(names), set(names)
    occurrences: Counter[str] = Counter()
    table, renamed = RawTable(label, {}), []
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name:
            if not len(column.numbers) and not any(map(str.strip, column.texts)):
                continue
            name = make_distinct_name(f"V{index + 1}", taken_names)
            if index == 0 and len(find_used_codes(column.codes, column.entry_count)) == len(column.codes):
                table.key_names = (name,)  # R and pandas write row names under an empty cell.
        elif frequencies[name] > 1:
            occurrences[name] += 1
            if option := _get_checkbox_label(column):
                renamed.append(name := make_distinct_name(f"{name}: {option}", taken_names))
            elif occurrences[name] > 1:
                renamed.append(name := make_distinct_name(f"{name}_{occurrences[name]}", taken_names))
        table.columns[name] = column
        if index < len(labels) and (text := " ".join(labels[index].split())) not in ("", name):
            table.variable_labels[name] = text
    if renamed:
        table.notes.append(f"The header of {label} repeats names, so columns are called {format_columns(renamed)}")
    return table


def _get_checkbox_label(column: Column) -> str | None:
    """Return the only value of `column`, if there is one and it is a word."""
    if len(column.numbers) or len(column.texts) > 3:
        return None
    texts = {normalize_text(text) for text in column.texts} - {""}
    return texts.pop() if len(texts) == 1 and any(map(str.isalpha, min(texts))) else None


def make_distinct_name(name: str, taken_names: set[str]) -> str:
    """Return `name`, with a numeric suffix if it is among `taken_names`, and add the result to them.

    >>> make_distinct_name("Pets", {"Pets", "Pets_2"})
    'Pets_3'
    """
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    taken_names.add(result := next(each for each in candidates if each not in taken_names))
    return result
