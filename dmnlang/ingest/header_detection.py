"""The header step for text files and workbooks: titles, column names, and the extra rows under them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from dmnlang.arrays import Codes
from dmnlang.data.column import Column
from dmnlang.data.messages import format_count, format_excerpt, format_undo_hint
from dmnlang.data.normalization import is_placeholder, parse_plain_number
from dmnlang.ingest.header_rows import CandidateRow, Row, RowKind, combine_headings, is_legacy_qualtrics
from dmnlang.ingest.raw_table import RawTable, ReadOptions, build_table

HEAD_ROWS = 200
"""The number of leading rows from which the layout is detected."""

_MAX_TITLE_ROWS = 10
_MAX_EXTRA_ROWS = 2
_MIN_RECURRING_WORDS = 3


@dataclass
class Header:
    names: list[str]
    body_index: int
    """The index of the first row below the header."""
    labels: list[str] = field(default_factory=list)
    """The question text or unit of each column, if the header has such a row."""
    is_export: bool = False
    notes: list[str] = field(default_factory=list)

    def build_table(self, label: str, columns: Sequence[Column], lines: Codes) -> RawTable:
        """Return the table of the `columns` below this header, whose rows start on `lines`."""
        table = build_table(label, self.names, columns, self.labels)
        return replace(table, lines=lines, notes=self.notes + table.notes, is_export=self.is_export)


def detect_header(rows: Sequence[Row], line_numbers: Sequence[int], label: str, options: ReadOptions) -> Header:
    """Return the header of the table that starts with `rows`, at least one of which is not blank."""
    indices = list(islice((index for index, row in enumerate(rows) if any(map(str.strip, row))), HEAD_ROWS))
    filled = [rows[index] for index in indices]
    if not options.header:
        return Header(_generate_names(len(filled[0])), indices[0])
    if options.skip is None and options.header_rows is None and _is_first_row_a_case(filled):
        cause = f"The first row of {label} has values that recur below it, so it is a case"
        note = f"{cause} and the columns are V1, V2, …. {format_undo_hint('header_rows=1')}"
        return Header(_generate_names(len(filled[0])), indices[0], notes=[note])

    start = 0
    if options.skip is None and not _lacks_row_names_cell(filled):
        start = indices.index(find_header_index(rows[: indices[-1] + 1]))
        # Headings that span several columns fill few cells, so their row can look like a title.
        start = next((i for i in range(min(start, _MAX_TITLE_ROWS)) if _has_subheadings(filled[i:])), start)
    header = Header(list(filled[start]), indices[start] + 1, notes=_format_title_notes(label, filled[:start]))
    if _lacks_row_names_cell(filled[start:]):
        header.names.insert(0, "rownames")
        header.notes.append(f"The header of {label} is one cell short, so the first column is read as row names")
        return header

    is_automatic = options.header_rows is None
    extra_count = (options.header_rows or (1 if options.skip == 0 else 1 + _MAX_EXTRA_ROWS)) - 1
    descriptions = []
    for offset in range(start + 1, min(start + 1 + extra_count, len(filled))):
        kind = CandidateRow(header.names, filled[offset], filled[offset + 1 :]).detect_kind()
        if kind is None and is_automatic:
            break
        _apply_extra_row(header, filled[offset], kind or RowKind.LABELS)
        header.body_index = indices[offset] + 1
        example = next(cell for cell in filled[offset] if cell.strip())
        descriptions.append(
            f"line {line_numbers[indices[offset]]} as {kind and kind.value} ({format_excerpt(example)})"
        )
    if descriptions and is_automatic:
        header.notes.append(f"In {label}, read {', and '.join(descriptions)}. {format_undo_hint('header_rows=1')}")
    return header


def _apply_extra_row(header: Header, row: Row, kind: RowKind) -> None:
    cells = [cell.strip() for cell in row] + [""] * len(header.names)
    pairs = list(zip(header.names, cells, strict=False))
    header.is_export |= kind is not RowKind.UNITS
    if kind is RowKind.SUBHEADINGS:
        header.names = combine_headings(header.names, cells)
    elif kind is RowKind.LABELS and not header.labels:
        header.labels = [cell for _, cell in pairs]
        if is_legacy_qualtrics(header.names, cells):
            header.names = [cell if re.fullmatch(r"V\d+", name) else name for name, cell in pairs]
    elif kind is RowKind.UNITS and not header.labels:
        header.labels = ["" if is_placeholder(unit) else f"{name} ({unit.strip('()[]')})" for name, unit in pairs]


def _generate_names(width: int) -> list[str]:
    return [f"V{number}" for number in range(1, width + 1)]


def _has_subheadings(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and CandidateRow(rows[0], rows[1], rows[2:]).is_subheadings()


def _is_first_row_a_case(rows: Sequence[Row]) -> bool:
    """Return whether the first row is implausible as a header, and most of its cells recur among the values below.

    It is implausible if it repeats a cell, or has a number beside several words that recur.
    """
    cells = [cell.strip() for cell in rows[0]]
    has_repeats = len(set(cells)) < len(cells)
    if not all(cells) or not (has_repeats or any(map(str.isdecimal, cells))):
        return False
    candidate = CandidateRow(cells, cells, [row for row in rows[1:] if row != rows[0]])
    answers = candidate.list_recurring_answers()
    return bool(answers) and (has_repeats or sum(answer[0].isalpha() for answer in answers) >= _MIN_RECURRING_WORDS)


def _lacks_row_names_cell(rows: Sequence[Row]) -> bool:
    """Return whether each row has one more cell than the header, and a distinct first one, as R's write.table does."""
    header, *body = rows
    if not body or not all(map(str.strip, header)) or any(len(row) != len(header) + 1 for row in body):
        return False
    names = {row[0] for row in body}
    is_numbered = all(map(str.isdecimal, names))
    if len(header) == 1:  # These are more often decimal commas or lists.
        return len(body) > 2 and [row[0] for row in body] == list(map(str, range(1, len(body) + 1)))
    has_header_below = not is_numbered and _is_header_row(body[0], body[1:])  # The first row is then a title.
    is_plausible = is_numbered or (len(body) > 2 and not has_header_below and not body[1][0].isdecimal())
    return len(names) == len(body) and is_plausible and any(row[-1].strip() for row in body)


def count_filled_cells(row: Row) -> int:
    return len(list(filter(str.strip, row)))


def find_modal_length(rows: Sequence[Row]) -> tuple[int, int]:
    """Return the most frequent length of the `rows` that are not blank, and its frequency."""
    lengths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(lengths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def find_header_index(rows: Sequence[Row]) -> int:
    """Return the index of the first row that fills most of the table's width, and is not a title.

    >>> find_header_index([["Survey"], [], ["A", "B"], ["a", "x"]])
    2
    """
    sizes = [count_filled_cells(row) for row in rows]
    length = find_modal_length(rows)[0]
    width = min(max(sizes), length)
    # An index column has no name, and a comment may hold separators.
    sizes = [
        size + (0 < size == width - 1 == len(row) - 1 and not row[0]) for size, row in zip(sizes, rows, strict=True)
    ]
    comments = [bool(row) and row[0].startswith("#") and len(row) != width for row in rows]
    wide_indices = [i for i, size in enumerate(sizes) if 2 * size > width and not comments[i]]
    if not wide_indices:
        return sizes.index(max(sizes))
    first = wide_indices[0]
    full_indices = [i for i in wide_indices if sizes[i] >= width]
    if full_indices and full_indices[0] > first and sizes[full_indices[0] - 1] == 0:
        return full_indices[0]
    for later in full_indices[:_MAX_TITLE_ROWS]:  # A title may happen to hold as many separators as a header.
        is_separated = sizes[later - 1] == 0 or all(len(row) != length for row in rows[:later])
        candidates = (rows[i] for i in full_indices if first < i <= later)
        if (
            first < later <= _MAX_TITLE_ROWS
            and is_separated
            and all(_is_header_row(row, rows[later + 1 :]) for row in candidates)
        ):
            return later
    return first


def _is_header_row(row: Row, below: Sequence[Row]) -> bool:
    """Return whether `row` holds texts that never recur, above columns that are mostly numeric or repetitive."""
    if len(below) < 6 or not count_filled_cells(below[0]):
        return False
    body = [cells for cells in below if len(cells) == len(row)]
    regular_count = 0
    for name, cells in zip(row, zip(*body, strict=True), strict=False):
        values = set(map(str.strip, cells))
        if (
            name.strip() in values
            or parse_plain_number(name.strip()) is not None
            or (name and is_placeholder(name.strip()))
        ):
            return False
        regular_count += 2 * len(values) <= len(cells) or parse_plain_number(cells[0].strip()) is not None
    return 2 * regular_count > len(row)


def _format_title_notes(label: str, titles: Sequence[Row]) -> list[str]:
    if not titles:
        return []
    conversion = f"Passed over {format_count(len(titles), 'row')} above the header of {label}"
    return [f"{conversion}, starting with {format_excerpt(' '.join(titles[0]))}. {format_undo_hint('skip=0')}"]
