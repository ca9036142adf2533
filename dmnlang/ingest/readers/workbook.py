"""Excel and OpenDocument workbooks."""

import io
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dmnlang import files
from dmnlang.data.column import Column, ColumnBuilder
from dmnlang.data.messages import format_excerpt
from dmnlang.errors import DmnError, format_names, make_unknown_name_error
from dmnlang.ingest.header_detection import HEAD_ROWS, count_filled_cells, detect_header
from dmnlang.ingest.raw_table import RawTable, ReadOptions
from dmnlang.ingest.readers.cells import build_typed_column, convert_decimal_commas, format_cell_value
from dmnlang.ingest.readers.ods_merges import CellRange, find_ods_merges
from dmnlang.ingest.readers.workbook_limits import check_sheet_size, inspect_archive

_BATCH_ROWS = 4096


def read_workbook(path: Path, label: str, options: ReadOptions) -> RawTable:
    content = io.BytesIO(files.read_bytes(path))
    try:
        # Finding the merged cells takes calamine a second pass over a sheet.
        archive = ZipFile(content) if content.read(2) == b"PK" else None
        has_merges = archive is None or inspect_archive(archive, path, label)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheet, notes = _select_sheet(book, label, options.sheet, has_merges)
        check_sheet_size(label, sheet.height, sheet.width, sheet.height * sheet.width)
        rows = sheet.to_python(skip_empty_area=True)
        merges = sheet.merged_cell_ranges if has_merges or archive is None else find_ods_merges(archive, sheet.name)
    except (BadZipFile, CalamineError, ExpatError, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        message = f"{label} is damaged, encrypted or not a workbook: {error}"
        raise DmnError(message, "save it again as .xlsx or CSV", str(path)) from None
    label = f"sheet {format_excerpt(sheet.name)} of {label}" if len(book.sheet_names) > 1 else label
    first_line = 1 + (sheet.start[0] if sheet.start else 0)
    skip_count = max(0, (options.skip or 0) + 1 - first_line)
    head = [list(map(format_cell_value, row)) for row in rows[skip_count : skip_count + HEAD_ROWS]]
    if not any(map(count_filled_cells, head)):
        raise DmnError(f"{label} is empty", "it needs a header and at least one case")
    header = detect_header(head, range(first_line + skip_count, first_line + len(rows)), label, options)
    start = skip_count + header.body_index
    _fill_merged_cells(rows, sheet, merges, start)
    columns = _build_columns(rows[start:], header.names, options)
    table = header.build_table(label, columns, np.arange(first_line + start, first_line + len(rows)))
    table.notes[:0] = notes
    convert_decimal_commas(table, options.decimal, "", options.verbatim_names)
    return table


def _fill_merged_cells(
    rows: list[list[Any]], sheet: CalamineSheet, merges: Sequence[CellRange], first_case: int
) -> None:
    """Copy the value of each range of merged cells among the cases to its other rows.

    A range within one row is left alone: it is a remark across the table, not an answer to each question.
    """
    row_offset, column_offset = sheet.start or (0, 0)
    remaining_count = len(rows) * sheet.width  # Valid ranges do not overlap, which bounds the work.
    for (top, left), (bottom, _) in merges:
        index, column = top - row_offset, left - column_offset
        if first_case <= index < len(rows) and 0 <= column < sheet.width and remaining_count > 0:
            for row in rows[index + 1 : bottom - row_offset + 1]:
                row[column] = rows[index][column]
                remaining_count -= 1


def _select_sheet(
    book: CalamineWorkbook, label: str, requested: str | int | None, has_merges: bool
) -> tuple[CalamineSheet, list[str]]:
    """Return the `requested` sheet, or else the first visible one that holds a table."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    read_sheet = partial(book.get_sheet_by_name, load_merged_cells=has_merges)
    if requested is not None:
        if str(requested) in names:
            return read_sheet(str(requested)), []
        if str(requested) in map(str, range(1, len(names) + 1)):
            return read_sheet(names[int(requested) - 1]), []
        error = make_unknown_name_error("sheet", str(requested), names, f" in {label}")
        raise DmnError(error.message, f"its sheets are {format_names(names)}", error.subject)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if not visible:
        raise DmnError(f"{label} has no worksheet")
    tables = (sheet for sheet in map(read_sheet, visible) if sheet.height > 1 and sheet.width > 1)
    selected = next(tables, None) or read_sheet(visible[0])
    others = [name for name in names if name != selected.name]
    note = f"Read sheet {format_excerpt(selected.name)} of {label}. For {format_names(others)}, load with sheet="
    return selected, [note] if others else []


def _build_columns(rows: Sequence[Sequence[Any]], names: Sequence[str], options: ReadOptions) -> list[Column]:
    builders = [ColumnBuilder(name.strip() in options.verbatim_names) for name in names]
    for start in range(0, len(rows), _BATCH_ROWS):
        for builder, cells in zip(builders, zip(*rows[start : start + _BATCH_ROWS], strict=True), strict=True):
            builder.append_chunk(build_typed_column(cells))
    return [builder.build_column() for builder in builders]
