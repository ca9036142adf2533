"""CSV and TSV files, read a block at a time."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from dmnlang import files, limits
from dmnlang.arrays import Codes
from dmnlang.data.column import Column, ColumnBuilder
from dmnlang.errors import DmnError
from dmnlang.ingest import header_detection
from dmnlang.ingest.raw_table import RawTable, ReadOptions, check_table_size
from dmnlang.ingest.readers.cells import convert_decimal_commas, has_decimal_points, unescape_formula
from dmnlang.ingest.readers.csv_detection import check_text_format, detect_separator
from dmnlang.ingest.readers.csv_parsers import (
    CsvDialect,
    Records,
    make_unclosed_quote_error,
    parse_grid,
    parse_records,
    parse_with_arrow,
    split_records,
)
from dmnlang.ingest.readers.text_encoding import detect_encoding, look_up_encoding, make_encoding_error
from dmnlang.parallel.context import get_thread_count
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer

BLOCK_CHARACTERS = 2 << 20
"""Characters read at a time."""
MIN_ARROW_CELLS = 150_000
"""Below this many cells, the csv module is faster than importing pyarrow."""

_MAX_BLOCK_CHARACTERS = 24 << 20
_MAX_PENDING_CHARACTERS = 48 << 20
_HEAD_CHARACTERS = 1 << 16
_MIN_HEAD_LINES = 64
_MIN_WIDE_HEAD_LINES = 16
_MAX_SAMPLE_LINES = 1000
_MIN_BLOCK_CHARACTERS_PER_COLUMN = 2048
_MIN_CARDINALITY_SAMPLE_ROWS, _HIGH_CARDINALITY_SHARE = 50, 0.8
"""A column is not dictionary-encoded if, in at least so many rows, more than this share of its cells are distinct."""
_MAX_HEAD_CHARACTERS = 1 << 18


def read_csv(path: Path, label: str, options: ReadOptions) -> RawTable:
    with files.open_decompressed(path) as stream:
        sample = stream.peek()
        check_text_format(sample, path, label)
        encoding = (
            look_up_encoding(options.encoding) if options.encoding is not None else detect_encoding(sample, label)
        )
        size = None if files.is_compressed(path) else os.path.getsize(path)
        try:
            with io.TextIOWrapper(stream, encoding) as text:
                table = _CsvReader(text, label, options, size).read_table()
        except UnicodeError:
            line = _find_undecodable_line(path, encoding)
            message = f"line {line} of {label} is not {encoding.replace('_', '-')} text"
            raise DmnError(message, 'give its encoding, such as encoding="cp1252"', str(path)) from None
    if options.encoding is None and not encoding.startswith("utf"):
        table.notes.insert(
            0, f"{label} is not Unicode, and was read as {encoding}. If letters look wrong, give encoding="
        )
    return table


def _find_undecodable_line(path: Path, encoding: str) -> int:
    line = 1
    with files.open_decompressed(path) as stream, io.TextIOWrapper(stream, encoding, "replace") as text:
        try:
            while (block := text.read(BLOCK_CHARACTERS)) and "\ufffd" not in block:
                line += block.count("\n")
        except UnicodeError:  # UTF-16 without its byte-order mark
            return line
    return line + block.partition("\ufffd")[0].count("\n")


class _CsvReader:
    def __init__(self, text: TextIO, label: str, options: ReadOptions, size: int | None) -> None:
        self._text, self._label, self._options, self._file_size = text, label, options, size
        self._characters_read = 0
        self._line = 1
        self._remainder = ""
        self._lines: list[Codes] = []
        self._row_count = self._blank_line_count = 0
        self._has_apostrophes = False

    def read_table(self) -> RawTable:
        head, records, separator = self._read_head()
        options = self._options
        check_table_size(self._label, 0, max(map(len, records.rows)))
        header = header_detection.detect_header(records.rows, records.lines, self._label, options)
        min_width = max(number for number, name in enumerate(header.names, 1) if name.strip())
        keeps_blank_lines = options.keeps_empty_rows and len(header.names) == 1
        self._dialect = CsvDialect(
            self._label, separator, len(header.names), min_width, options.header, keeps_blank_lines
        )
        self._builders = [ColumnBuilder(name.strip() in options.verbatim_names) for name in header.names]

        body_line = [*records.lines, records.next_line][header.body_index]
        body_prefix = head.split("\n", body_line - self._line)[-1]
        self._line = body_line
        self._read_body(body_prefix)

        columns = [builder.build_column() for builder in self._builders]
        if self._has_apostrophes or "'" in head:
            header.names = list(map(unescape_formula, header.names))
            columns = [replace(column, texts=tuple(map(unescape_formula, column.texts))) for column in columns]
        table = header.build_table(self._label, columns, np.concatenate([np.empty(0, np.uint32), *self._lines]))
        table.line_noun, table.blank_line_count = "line", self._blank_line_count
        convert_decimal_commas(table, options.decimal, separator, options.verbatim_names)
        return table

    def _read_block(self, size: int) -> str:
        """Return about `size` more characters, in complete lines."""
        block = self._text.read(size)
        if block and block[-1] != "\n":
            end = self._text.readline(limits.MAX_ROW_CHARACTERS)
            if len(end) == limits.MAX_ROW_CHARACTERS:
                message = f"{self._label} has a line longer than the limit of {limits.MAX_ROW_CHARACTERS:,} characters"
                raise DmnError(message, "is it a table of cases?")
            block += end if end.endswith("\n") else end + "\n"
        self._characters_read += len(block)
        return block

    def _read_head(self) -> tuple[str, Records, str]:
        """Return the first lines, their rows and the separator."""
        for _ in range(self._options.skip or 0):
            if not self._read_block(1):
                raise DmnError(f"{self._label} ends before line {self._line}", "skip fewer lines", "skip")
            self._line += 1
        head = self._read_block(_HEAD_CHARACTERS).removeprefix("\ufeff")
        while head.count("\n") < (_MIN_HEAD_LINES if len(head) < _MAX_HEAD_CHARACTERS else _MIN_WIDE_HEAD_LINES) and (
            more := self._read_block(_HEAD_CHARACTERS)
        ):
            head += more
        if "\0" in head:
            line = self._line + head.partition("\0")[0].count("\n")
            raise make_encoding_error(self._label, f": line {line} holds a NUL character")
        separator = detect_separator(head, self._options.separator)
        records = self._split_leading_lines(head, header_detection.HEAD_ROWS, separator, self._line)
        if sum(any(map(str.strip, row)) for row in records.rows) < header_detection.HEAD_ROWS < head.count("\n"):
            records = self._split_leading_lines(head, _MAX_SAMPLE_LINES, separator, self._line)
        if not any(map(header_detection.count_filled_cells, records.rows)):
            if records.remainder:
                raise make_unclosed_quote_error(self._label, records.next_line)
            if head.strip(f"\n {separator}") or self._read_block(1):
                raise DmnError(f"{self._label} starts with no table", "skip its blank lines with skip=")
            raise DmnError(f"{self._label} is empty", "it needs a header and at least one case")
        return head, records, separator

    def _split_leading_lines(self, text: str, max_lines: int, separator: str, first_line: int) -> Records:
        return split_records("\n".join(text.split("\n", max_lines)[:-1]) + "\n", separator, first_line, self._label)

    def _read_body(self, body_prefix: str) -> None:
        dialect = self._dialect
        size = min(
            max(BLOCK_CHARACTERS, _MIN_BLOCK_CHARACTERS_PER_COLUMN * dialect.width),
            max(BLOCK_CHARACTERS, _MAX_BLOCK_CHARACTERS),
        )
        first = body_prefix + self._read_block(size)
        blocks: Iterator[str] = chain([first] if first else [], iter(partial(self._read_block, size), ""))
        self._body_prefix, self._body_line = body_prefix, self._line
        self._is_large = len(first) >= BLOCK_CHARACTERS or first.count("\n") * dialect.width >= MIN_ARROW_CELLS
        self._decimal_points = [self._options.decimal != ","] * dialect.width
        if self._is_large and self._options.decimal is None and dialect.separator == ";":
            self._decimal_points = [has_decimal_points(row[i] for row in self._sample) for i in range(dialect.width)]
        group_size = max(1, min(4 * get_thread_count(), _MAX_PENDING_CHARACTERS // size))
        with open_task_pool(_CsvReader._parse_fast, self) as parse:
            while group := list(islice(blocks, group_size)):
                for block, columns in zip(group, parse(group), strict=True):
                    self._append_block(block, columns)
                    if self._is_large:
                        get_observer().advance(
                            "reading",
                            min(self._characters_read, self._file_size or self._characters_read),
                            self._file_size,
                        )
        if self._remainder:
            raise make_unclosed_quote_error(self._label, self._line)

    @cached_property
    def _sample(self) -> list[list[str]]:
        """The first full rows of the body, from which pyarrow's column types are chosen."""
        dialect = self._dialect
        records = self._split_leading_lines(self._body_prefix, _MAX_SAMPLE_LINES, dialect.separator, self._body_line)
        return [row for row in records.rows if len(row) == dialect.width]

    @cached_property
    def _high_cardinality(self) -> list[bool]:
        if len(self._sample) < _MIN_CARDINALITY_SAMPLE_ROWS:
            return [False] * self._dialect.width
        return [
            len(set(cells)) > _HIGH_CARDINALITY_SHARE * len(self._sample) for cells in zip(*self._sample, strict=True)
        ]

    def _parse_fast(self, block: str) -> list[Column] | None:
        encoded = block.encode()
        columns = parse_grid(encoded, self._dialect)
        if columns is None and self._is_large and self._dialect.separator != " ":
            overflowing = [builder.overflows for builder in self._builders]
            return parse_with_arrow(encoded, self._dialect, self._high_cardinality, overflowing, self._decimal_points)
        return columns

    def _append_block(self, block: str, columns: list[Column] | None) -> None:
        self._has_apostrophes |= "'" in block
        if columns is None or self._remainder:
            records = split_records(self._remainder + block, self._dialect.separator, self._line, self._label)
            columns, lines = parse_records(records, self._dialect)
            self._lines.append(np.array(lines, np.uint32))
            self._blank_line_count += len(records.rows) - len(lines)
            self._line, self._remainder = records.next_line, records.remainder
        else:
            self._lines.append(np.arange(self._line, self._line + len(columns[0].codes), dtype=np.uint32))
            self._line += len(columns[0].codes)
        self._row_count += len(self._lines[-1])
        check_table_size(self._label, self._row_count + self._blank_line_count, self._dialect.width)
        for builder, column in zip(self._builders, columns, strict=False):  # none, if every line was blank
            builder.append_chunk(column)
