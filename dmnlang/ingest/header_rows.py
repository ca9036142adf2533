"""Rules that tell the extra header rows of survey exports and spreadsheets from the first case."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from itertools import repeat
from math import isfinite

from dmnlang.data.normalization import is_missing_mark, is_nonresponse, is_placeholder
from dmnlang.data.value_parsing import parse_amount, parse_date

type Row = Sequence[str]

_RESPONSE_MARKERS = ("Response", "Open-Ended Response")
_IMPORT_ID_PREFIXES = ('{"ImportId"', "{'ImportId'")
_MAX_SAMPLED_COLUMNS = 60
_MAX_CATEGORICAL_VALUES = 22
_MAX_CONFLICT_SHARE = 0.1


class RowKind(Enum):
    SUBHEADINGS = "the options under each question"
    LABELS = "the labels of the columns"
    UNITS = "their units"
    IMPORT_IDS = "import identifiers"


class _Cell:
    """A cell of a candidate row, with the heading above it and the values below it."""

    def __init__(self, heading: str, text: str, values: Sequence[str]) -> None:
        self.heading, self.text, self._values = heading, text, values
        self.answers = set(map(str.strip, set(values))) - {""}
        self.recurs = text in self.answers
        self.is_checkbox_label = self.answers <= {text}

    @cached_property
    def is_over_full_column(self) -> bool:
        return bool(self._values) and sum(map(bool, map(str.strip, self._values))) >= 0.9 * len(self._values)

    @cached_property
    def is_data(self) -> bool:
        """Whether the cell is what a case would hold."""
        return self.recurs or is_missing_mark(self.text) or is_nonresponse(self.text) or _is_quantity(self.text)

    @cached_property
    def is_over_quantities(self) -> bool:
        answers = [answer for answer in self.answers if not is_placeholder(answer)]
        return bool(answers) and all(map(_is_quantity, answers))


class CandidateRow:
    """The `row` under the column `names`, which is either an extra header row or the first of the cases."""

    def __init__(self, names: Row, row: Row, below: Sequence[Row]) -> None:
        self._names, self._row, self._next_row = names, row, below[0] if below else ()
        self._has_header_width = len(row) == len(names)
        body = [each for each in below if len(each) == len(row)]
        self._case_count = len(body)
        columns = zip(*body, strict=True) if body else repeat(())
        self._cells = [
            _Cell(name.strip(), text.strip(), values)
            for name, text, values in zip(names[:_MAX_SAMPLED_COLUMNS], row, columns, strict=False)
        ]
        self._filled = [cell for cell in self._cells if cell.text]

    def detect_kind(self) -> RowKind | None:
        """Return the kind of header row; None for a case."""
        if _holds_import_ids(self._row):
            return RowKind.IMPORT_IDS
        if _holds_import_ids(self._next_row) or is_legacy_qualtrics(self._names, self._row):
            return RowKind.LABELS
        if self.is_subheadings():
            return RowKind.SUBHEADINGS
        if not self._filled or sum(cell.is_data for cell in self._filled) > _MAX_CONFLICT_SHARE * len(self._filled):
            return None
        return RowKind.UNITS if self._is_units() else RowKind.LABELS if self._is_labels() else None

    def list_recurring_answers(self) -> list[str]:
        """Return the cells that recur among varied values below, if they are most of the row."""
        answers = [cell.text for cell in self._cells if cell.recurs and not cell.is_checkbox_label]
        return answers if 2 * len(answers) > len(self._cells) else []

    def is_subheadings(self) -> bool:
        """Return whether the row holds options under headings that span columns, or `Response` under the others."""
        headings = [cell.heading for cell in self._cells]
        flags = _find_spanned_columns(headings, [cell.text for cell in self._cells])
        options = [cell for cell, is_spanned in zip(self._cells, flags, strict=True) if is_spanned]
        others = [cell for cell, is_spanned in zip(self._cells, flags, strict=True) if not is_spanned]
        marker_count = sum(cell.text in _RESPONSE_MARKERS and not cell.recurs for cell in others)
        if not self._has_header_width or not (options or marker_count):
            return False
        has_gap = any(cell.heading and not cell.text and cell.is_over_full_column for cell in others)
        if marker_count > 1 and has_gap:  # The layout is certain enough to allow for columns that were added later.
            return sum(cell.is_data and not cell.is_checkbox_label for cell in others) < marker_count
        conflict_count = sum(cell.is_data for cell in others)
        if not marker_count:
            conflict_count += sum(cell.is_data and not cell.is_checkbox_label for cell in options)
        if conflict_count > _MAX_CONFLICT_SHARE * marker_count:
            return False
        if marker_count:
            return marker_count > 1 or has_gap or bool(options)
        is_checkbox_group = all(cell.is_checkbox_label for cell in options) and "" in headings
        return has_gap or (is_checkbox_group and not any(cell.text for cell in others))

    def _is_units(self) -> bool:
        """Return whether the row has short texts over numbers or dates, and nothing that a case would have."""
        units = [cell for cell in self._filled if cell.is_over_quantities]
        others = [cell for cell in self._filled if not (cell.is_over_quantities or is_placeholder(cell.text))]
        if not units or len(self._cells) < 2 or any(len(cell.text.split()) > 3 for cell in units):
            return False
        if any(cell.is_over_full_column for cell in self._cells if is_placeholder(cell.text)):
            return all(0 < 2 * len(cell.answers) <= self._case_count for cell in others)
        return not others and len(units) > 1 and self._case_count > 1

    def _is_labels(self) -> bool:
        """Return whether the row holds questions, respellings of the names, or words that no column would."""
        question_count = sum(cell.text.endswith("?") and " " in cell.text for cell in self._filled)
        respelled_count = sum(
            cell.text != cell.heading and _fold_name(cell.text) == _fold_name(cell.heading) and len(cell.answers) > 0
            for cell in self._filled
        )
        words = [cell for cell in self._filled if not is_placeholder(cell.text)]
        over_quantities = {cell.text for cell in words if cell.is_over_quantities}
        regular_count = sum(
            0 < len(cell.answers) <= _MAX_CATEGORICAL_VALUES or cell.is_over_quantities for cell in words
        )
        return (
            question_count > 1
            or respelled_count > 1
            or (len(over_quantities) > 1 and self._case_count > 2)
            or (regular_count > 2 and self._case_count >= 2 * _MAX_CATEGORICAL_VALUES)
        )


def combine_headings(headings: Row, options: Row) -> list[str]:
    """Return the column names of a header with subheadings.

    >>> combine_headings(["ID", "Cook?", "Pets", ""], ["", "Response", "Cat", "Dog"])
    ['ID', 'Cook?', 'Pets: Cat', 'Pets: Dog']
    """
    names, question = [], ""
    flags = _find_spanned_columns([heading.strip() for heading in headings], options)
    for heading, option, is_spanned in zip(headings, options, flags, strict=False):
        question = heading.strip() or question
        if is_spanned and option not in _RESPONSE_MARKERS:
            names.append(f"{question}: {option}")
        else:
            names.append(heading if heading.strip() else option)
    return names


def _find_spanned_columns(headings: Row, options: Row) -> list[bool]:
    """Return whether each column has an option under a heading that it shares with a neighbor."""
    flags = [False] * len(headings)
    question = ""
    for index, heading in enumerate(headings):
        if question and heading in ("", question) and options[index]:
            flags[index], flags[index - 1] = True, bool(options[index - 1])
        question = heading or question
    return flags


def is_legacy_qualtrics(names: Row, labels: Row) -> bool:
    """Return whether `names` number the bookkeeping columns, whose real names are among the `labels`."""
    return ("V1", "ResponseID") in zip(names, labels, strict=False)


def _holds_import_ids(row: Row) -> bool:
    return 2 * sum(cell.startswith(_IMPORT_ID_PREFIXES) for cell in row) > len(row)


def _is_quantity(text: str) -> bool:
    if not any(map(str.isdigit, text[:12])):
        return False
    return any(isfinite(parse_amount(text, mark)) for mark in ".,") or any(
        isfinite(parse_date(text, notation)) for notation in ("day-first", "month-first")
    )


def _fold_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
