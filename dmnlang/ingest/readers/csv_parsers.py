"""Three parsers for a block of complete lines of delimited text.

`parse_records` accepts any block, and reports malformed rows. The other two are faster, and return None for a block
that they might parse differently.
"""

import csv
import io
import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import csv as arrow_csv

from dmnlang.arrays import Codes, Ints
from dmnlang.data.column import Column, Mask, build_column
from dmnlang.data.messages import format_count
from dmnlang.errors import DmnError
lazy from dmnlang.ingest.readers.arrow import build_presence_column, convert_arrow_array

_MIN_COLUMNS_PER_LONG_COLUMN, _MAX_LONG_CELLS = 10, 1 << 13
"""Bounds on the cells of a grid that have over two characters. Each becomes a Python string, which pyarrow avoids."""
_SPACED_QUOTE = re.compile('^ +"', re.MULTILINE)
"""A quote that opens a cell after a space, which pyarrow takes for text."""


class CsvDialect(NamedTuple):
    """The separator and row width of a file."""

    label: str
    separator: str
    width: int
    min_width: int
    """Cells that a row must have. The header's last cells may be blank."""
    header: bool = True
    keeps_blank_lines: bool = False
    """Whether a blank line is a row, as it can be in a table of one column."""


class Records(NamedTuple):
    rows: list[list[str]]
    lines: list[int]
    """The line on which each row starts."""
    next_line: int
    remainder: str
    """The text of a last row that ends inside quotes."""


def split_records(text: str, separator: str, first_line: int, label: str) -> Records:
    """Return the rows of `text`, which ends with a line break."""
    source = io.StringIO(text).readlines()
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    rows, lines, start = [], [], 0
    try:
        for row in reader:
            end = reader.line_num
            if end == len(source) and _ends_inside_quotes(source[start:], separator):
                break
            if end > start + 1:  # A quote that was never closed would consume rows up to the next quote.
                next(csv.reader(source[start:end], delimiter=separator, skipinitialspace=True, strict=True))
            rows.append(row)
            lines.append(first_line + start)
            start = end
    except csv.Error:
        if '"' in source[start]:
            raise make_unclosed_quote_error(label, first_line + start) from None
        message = f"line {first_line + start} of {label} has a cell of over {csv.field_size_limit():,} characters"
        raise DmnError(message, "is it a table of cases?") from None
    return Records(rows, lines, first_line + start, "".join(source[start:]))


def _ends_inside_quotes(lines: list[str], separator: str) -> bool:
    return len(list(csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True))) == 1


def make_unclosed_quote_error(label: str, line: int) -> DmnError:
    hint = 'close it; a quote within a quoted cell is written ""'
    return DmnError(f"the row on line {line} of {label} opens a quote that is not closed", hint)


def parse_records(records: Records, dialect: CsvDialect) -> tuple[list[Column], list[int]]:
    """Return the columns of the rows that are not blank, and those rows' lines."""
    rows, lines = [], []
    for row, line in zip(records.rows, records.lines, strict=True):
        row = row or [""] * dialect.keeps_blank_lines
        if len(row) != dialect.width:
            if not any(map(str.strip, row)):
                continue
            if len(row) < dialect.min_width or any(map(str.strip, row[dialect.width :])):
                raise _make_ragged_row_error(row, line, dialect)
            row = (row + [""] * dialect.width)[: dialect.width]
        rows.append(row)
        lines.append(line)
    return [build_column(cells) for cells in zip(*rows, strict=True)], lines


def _make_ragged_row_error(row: list[str], line: int, dialect: CsvDialect) -> DmnError:
    if len(row) > dialect.width:
        hint = f"quote any value that holds {dialect.separator!r}, or skip a title with skip="
    else:
        hint = "give each row all its cells, even empty ones, and delete any note below the table"
    first = "the header" if dialect.header else "the first row"
    return DmnError(
        f"line {line} of {dialect.label} has {format_count(len(row), 'cell')}, but {first} has {dialect.min_width:,}",
        hint,
    )


def parse_grid(block: bytes, dialect: CsvDialect) -> list[Column] | None:
    """Read an unquoted block in which nearly all columns hold at most two characters, as genotypes and codes do."""
    if dialect.separator == " " or b'"' in block:
        return None
    return _parse_aligned_grid(block, dialect) or _parse_unaligned_grid(block, dialect)


def _parse_aligned_grid(block: bytes, dialect: CsvDialect) -> list[Column] | None:
    """Read a block in which every cell is one character."""
    stride = 2 * dialect.width
    if len(block) % stride or block[stride - 1 : stride] != b"\n":
        return None
    pairs = np.frombuffer(block, "<u2").reshape(-1, dialect.width)
    ends = np.full(dialect.width, ord(dialect.separator) << 8, np.uint16)
    ends[-1] = ord("\n") << 8
    cells = pairs - ends  # under 128 exactly where an ASCII character precedes the right end
    low, high = int(cells.min()), int(cells.max())
    special = [code for code in map(ord, ("\n", dialect.separator)) if low <= code <= high]
    if high >= 128 or any((cells == code).any() for code in special):
        return None
    texts = tuple(map(chr, range(low, high + 1)))
    codes = np.ascontiguousarray((cells.astype(np.uint8) - np.uint8(low)).T)
    return [Column(texts, row) for row in codes]


def _parse_unaligned_grid(block: bytes, dialect: CsvDialect) -> list[Column] | None:
    """Read a block of cells of up to two characters. A few columns, such as identifiers and weights, may be longer."""
    if dialect.width < 2 or not block.isascii() or b"\0" in block:
        return None
    if b" " in block and (block[0] == ord(" ") or b"\n " in block or f"{dialect.separator} ".encode() in block):
        return None  # `split_records` drops the spaces that start a cell.
    characters = np.frombuffer(block, np.uint8)
    is_text = characters != ord("\n")
    row_count = len(block) - int(np.count_nonzero(is_text))
    is_text &= characters != ord(dialect.separator)
    if not row_count or len(block) - np.count_nonzero(is_text) != row_count * dialect.width:
        return None
    max_long_count = min(dialect.width // _MIN_COLUMNS_PER_LONG_COLUMN, _MAX_LONG_CELLS // row_count)
    long_ends = _find_long_cell_ends(is_text, max_long_count * row_count)
    if long_ends is None:
        return None
    ends = np.flatnonzero(~is_text)
    long_indices = np.flatnonzero(np.bincount(ends.searchsorted(long_ends) % dialect.width))
    line_ends = ends[dialect.width - 1 :: dialect.width]
    if len(long_indices) > max_long_count or (characters[line_ends] != ord("\n")).any():
        return None
    padded = np.zeros(len(block) + 2, np.uint8)
    np.multiply(characters, is_text.view(np.uint8), out=padded[2:])
    last_characters = padded[1:].take(ends).reshape(row_count, dialect.width)  # 0 for a blank
    first_characters = padded.take(ends).reshape(last_characters.shape)
    first_characters *= (last_characters > 0).view(np.uint8)
    first_characters[:, long_indices] = last_characters[:, long_indices] = 0
    if (columns := _build_short_columns(first_characters, last_characters)) is None:
        return None
    text = block.decode()
    for index in long_indices.tolist():
        stops = ends[index :: dialect.width]
        starts = 1 + (ends[index - 1 :: dialect.width] if index else np.append(-1, line_ends[:-1]))
        if (stops - starts).max() > csv.field_size_limit():
            return None
        bounds = zip(starts.tolist(), stops.tolist(), strict=True)
        columns[index] = build_column([text[start:stop] for start, stop in bounds])
    return columns


def _find_long_cell_ends(is_text: Mask, max_count: int) -> Ints | None:
    """Return the end of each cell of over two characters; None if there are over `max_count`."""
    is_long_end = ~is_text[3:]
    for offset in range(3):
        is_long_end &= is_text[offset : offset + len(is_long_end)]
    return np.flatnonzero(is_long_end) + 3 if np.count_nonzero(is_long_end) <= max_count else None


def _build_short_columns(first_characters: Codes, last_characters: Codes) -> list[Column] | None:
    """Return the columns of a grid of two ASCII characters, in which 0 is none.

    A cell's key is one byte, so the result is None if pairs are drawn from more than 16 characters.
    """
    keys, alphabet = last_characters, _list_bytes(last_characters)
    texts = {character: chr(character).strip("\0") for character in alphabet}
    if first_characters.any():
        if len(alphabet := bytes(sorted({*alphabet, *_list_bytes(first_characters)}))) > 16:
            return None
        high, low = (_rank_bytes(array.tobytes(), alphabet) for array in (first_characters, last_characters))
        keys, pairs = (high * 16 + low).reshape(keys.shape), product(enumerate(alphabet.decode()), repeat=2)
        texts = {16 * i + j: (a + b).strip("\0") for (i, a), (j, b) in pairs}
    candidates, columns = bytes(filter(keys.tobytes().__contains__, texts)), []
    for content in map(np.ndarray.tobytes, np.ascontiguousarray(keys.T)):
        used = bytes(filter(content.__contains__, candidates))
        columns.append(Column(tuple([texts[key] for key in used]), _rank_bytes(content, used)))
    return columns


def _list_bytes(values: Codes) -> bytes:
    """Return the distinct `values`, in ascending order."""
    return bytes(filter(values.tobytes().__contains__, range(values.max() + 1)))


def _rank_bytes(content: bytes, alphabet: bytes) -> Codes:
    """Return the index in `alphabet` of each byte of `content`."""
    return np.frombuffer(content.translate(bytes.maketrans(alphabet, bytes(range(len(alphabet))))), np.uint8)


def parse_with_arrow(
    block: bytes,
    dialect: CsvDialect,
    high_cardinality: Sequence[bool],
    overflowing: Sequence[bool],
    decimal_points: Sequence[bool],
) -> list[Column] | None:
    """Read a block that has one full row on each line.

    `high_cardinality` columns are not dictionary-encoded. In columns flagged in `decimal_points`,
    a point is known to be a decimal point.
    """
    quoted = b'"' in block
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :].decode() if quoted else ""
    if quoted and (len(last_line) > csv.field_size_limit() or _ends_inside_quotes([last_line], dialect.separator)):
        return None
    names = list(map(str, range(dialect.width)))
    string_type, dictionary_type = pa.string(), pa.dictionary(pa.int32(), pa.string())
    types = {
        name: string_type if a or b else dictionary_type
        for name, a, b in zip(names, high_cardinality, overflowing, strict=True)
    }
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=dialect.separator),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
        return None
    (batch,) = table.to_batches()
    columns = [
        build_presence_column(array) if overflows else convert_arrow_array(array, has_points)
        for array, overflows, has_points in zip(batch.columns, overflowing, decimal_points, strict=True)
    ]
    if quoted and any(_SPACED_QUOTE.search("\n".join(column.texts)) for column in columns):
        return None
    return columns
