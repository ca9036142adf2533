"""Removal of the rows that are not cases, and notes about rows that may not be."""

import numpy as np

from dmnlang.data.column import Column
from dmnlang.data.messages import format_count, format_excerpt, format_undo_hint
from dmnlang.data.normalization import canonicalize_state, parse_plain_number
from dmnlang.ingest.raw_table import RawTable
from dmnlang.quoting import quote_state, quote_variable

_MAX_SAMPLED_COLUMNS = 40
_MAX_SAMPLED_TEXTS = 110
_TOTALS = ("total", "totals", "grand total", "sum")
_CHANNEL_NAME, _PREVIEW_CHANNELS = "DistributionChannel", ("preview", "test")


def drop_empty_rows(table: RawTable) -> None:
    """Drop the rows in which every cell is blank, with a note that includes the reader's blank lines."""
    is_empty = np.ones(table.row_count, np.bool_)
    for column in table.columns.values():
        is_blank = [not text.strip() for text in column.texts]
        is_empty &= any(is_blank) and column.match_rows(is_blank)
        if not is_empty.any():
            break
    else:
        table.empty_rows_before = is_empty.cumsum()
        table.keep_rows(~is_empty)
    if count := table.blank_line_count + int(np.count_nonzero(is_empty)):
        table.notes.append(f"Passed over {format_count(count, 'wholly empty row')} of {table.label}")


def drop_total_row(table: RawTable) -> None:
    """Drop a last row that is labelled as a total and holds the sum of a column."""
    last_row = table.row_count - 1
    columns = [column for column in _sample_columns(table).values() if column.get_cell(last_row)]
    if (
        last_row < 2
        or not columns
        or not _is_total(columns[0].get_cell(last_row))
        or not _is_unique_text(columns[0], last_row)
    ):
        return
    for column in columns[1:]:
        values = column.parse_numbers()[column.codes]
        if values[last_row] > np.fmax.reduce(values[:last_row]) and np.isclose(
            np.nansum(values[:last_row]), values[last_row], 1e-3
        ):
            location = table.format_row_location(last_row)
            table.notes.append(f"Passed over {location}, which totals the others. {format_undo_hint('skip=0')}")
            table.keep_rows(slice(last_row))
            return


def report_suspect_rows(table: RawTable) -> None:
    """Add notes about a header that looks like a case, and a last case that looks like a total or a footnote."""
    sampled = _sample_columns(table)
    repeated_names = [name for name, column in sampled.items() if _repeats_name(name, column)]
    if 2 * len(repeated_names) > len(sampled) > 1:
        table.notes.append(
            f"The names in the header of {table.label} also occur as values. If it has no header, load with "
            f"header=false; if the header is repeated, "
            f"filter {_format_exclusion(repeated_names[0], repeated_names[0])}"
        )
    elif all(parse_plain_number(name) is not None for name in sampled):
        table.notes.append(f"The header of {table.label} is all numbers. If it is a case, load with header=false")
    elif len(sampled) == 1 and _is_space_separated(*next(iter(sampled.items()))):
        table.notes.append(f'{table.label} has one column. If spaces separate its cells, load with separator=" "')
    last_row = table.row_count - 1
    cells = [(name, cell) for name, column in sampled.items() if (cell := column.get_cell(last_row))]
    if cells and last_row > 1:
        name, cell = cells[0]
        is_only_cell = len(cells) == 1 and len(sampled) > 2 and " " in cell
        if (is_only_cell or _is_total(cell)) and _is_unique_text(sampled[name], last_row):
            table.notes.append(
                f"Kept {table.format_row_location(last_row)} as a case, though it reads {format_excerpt(cell)}. "
                f"If it is none, delete it or filter {_format_exclusion(name, cell)}"
            )


def report_preview_rows(table: RawTable) -> None:
    """Add a note about the previews and generated test responses in a Qualtrics export."""
    if (channel := table.columns.get(_CHANNEL_NAME)) is None:
        return
    if count := int(channel.match_rows([text in _PREVIEW_CHANNELS for text in channel.texts]).sum()):
        conditions = ", ".join(_format_exclusion(_CHANNEL_NAME, t) for t in _PREVIEW_CHANNELS if t in channel.texts)
        table.notes.append(
            f"Kept {format_count(count, 'preview or test response')} of {table.label} among the cases. "
            f"To remove them, load with categorical=[{_CHANNEL_NAME}] and filter {conditions}"
        )


def _sample_columns(table: RawTable) -> dict[str, Column]:
    return dict(list(table.columns.items())[:_MAX_SAMPLED_COLUMNS])


def _is_space_separated(name: str, column: Column) -> bool:
    """Return whether the header and the values have the same number of words, and more than one."""
    return " " in name and {len(text.split()) for text in column.texts[:_MAX_SAMPLED_TEXTS]} == {len(name.split())}


def _is_total(cell: str) -> bool:
    return cell.casefold().rstrip(":") in _TOTALS


def _is_unique_text(column: Column, row: int) -> bool:
    """Return whether `row` holds a non-numeric text that no other row holds."""
    word = canonicalize_state(column.get_cell(row)).casefold()
    if parse_plain_number(word) is not None:
        return False
    is_same = [text.strip().casefold() == word for text in column.texts]
    return int(column.match_rows(is_same).sum()) == 1


def _format_exclusion(name: str, state: str) -> str:
    return f"{quote_variable(name)}!={quote_state(state)}"


def _repeats_name(name: str, column: Column) -> bool:
    """Return whether `name` is also a value of `column`, other than the label of a checkbox."""
    texts = set(map(str.strip, column.texts[:_MAX_SAMPLED_TEXTS])) - {""}
    return name in texts and len(texts) > 1
