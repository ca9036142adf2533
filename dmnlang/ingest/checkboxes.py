"""Detection of checkboxes, whose blanks are an answer, and of the cases that broke off before reaching them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.data.column import Column, Mask
from dmnlang.data.messages import format_undo_hint
from dmnlang.data.normalization import MISSING, UNCHECKED
from dmnlang.data.questions import CheckboxRule
from dmnlang.data.survey_design import count_cases
from dmnlang.ingest.encoded_column import EncodedColumn
from dmnlang.ingest.notes import format_columns
from dmnlang.ingest.question_rules import BlankMasks

_NO_LABEL = re.compile(rf"0|no?|false|{UNCHECKED}|-\d+|\d{{3,}}|-?\d+([-./:, T]\d+)+", re.IGNORECASE)
"""Values that do not mark a checked box: negations, dates, and numbers other than the code of an option."""
_HEADING = re.compile(r"(.+?)(?:: |/| ?\[|___)|([A-Za-z]+\d+)_")
_MAX_BLOCK_SIZE = 100
_MAX_BREAK_OFF_QUESTIONS = 12
_MIN_BREAK_OFF_Z_SCORE = 3.0
_MIN_BREAK_OFF_SHARE = 0.8
"""Of the cases that left the other questions blank, this share must have left the block empty too."""


def convert_checkboxes(
    columns: dict[str, EncodedColumn], raw_columns: Mapping[str, Column], counts: Ints | None
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Turn the blanks of the checkboxes among `columns` into `unchecked`. Return their blocks, and the notes.

    `raw_columns` holds those that have blanks, in order. A block is a run of checkboxes under one heading.
    """
    masks = BlankMasks(raw_columns)
    boxes = {name for name in raw_columns if _is_checkbox(columns[name], masks)}
    if not boxes:
        return [], []
    runs = groupby(columns, lambda name: _get_heading(name) if name in boxes else None)
    blocks = [tuple(names) for heading, names in runs if heading is not None]
    index_by_name = {name: index for index, name in enumerate(columns)}
    questions = [name for name in raw_columns if name not in boxes and masks.find_blank_rows(name).any()]
    question_indices = [index_by_name[name] for name in questions]
    has_break_offs = False
    for block in blocks:
        start = int(np.searchsorted(question_indices, index_by_name[block[-1]]))
        later = questions[start :: (len(questions) - start - 1) // _MAX_BREAK_OFF_QUESTIONS + 1 or 1]
        # After the last question, only the preceding one can show that a case had stopped.
        evidence = later or questions[-1:]
        rule = CheckboxRule()
        if evidence and len(block) <= _MAX_BLOCK_SIZE:
            is_empty, is_nonresponse = masks.count_blanks(block) == len(block), masks.find_nonresponse_rows(evidence)
            if _has_break_offs(is_empty, is_nonresponse, len(evidence), counts):
                rule = CheckboxRule(block=block, questions=tuple(evidence))
                has_break_offs = True
        for name in block:
            # In a column that has both, a mark such as N/A means that the box was not shown.
            own_rule = replace(rule, includes_marks=not masks.find_blank_rows(name, False).any())
            coding = replace(columns[name].variable.coding, checkbox=own_rule)
            columns[name] = columns[name].fill_rows(masks.find_unchecked_rows(name, own_rule), UNCHECKED, coding)
    note = f"Read the blanks of {format_columns([name for block in blocks for name in block])} as unchecked"
    if has_break_offs:
        note += ", except in cases that broke off before them"
    return blocks, [f"{note}. {format_undo_hint('checkboxes=false')}"]


def _is_checkbox(column: EncodedColumn, masks: BlankMasks) -> bool:
    variable = column.variable
    label = variable.states[0]
    if variable.states[1:] != (MISSING,) or variable.coding.bins or _NO_LABEL.fullmatch(label):
        return False
    # A number other than 1 beside NA is more likely a constant with missing values, such as a monomorphic variant.
    return bool(masks.find_blank_rows(variable.name, includes_marks=label == "1" or not label.isdecimal()).any())


def _get_heading(name: str) -> str:
    return match[match.lastindex or 0] if (match := _HEADING.match(name)) else ""


def _has_break_offs(is_empty: Mask, is_nonresponse: Mask, question_count: int, counts: Ints | None) -> bool:
    """Return whether the cases that left other questions blank also left the block empty, beyond chance."""
    total = len(is_empty) if counts is None else float(counts.sum())
    empty, nonresponse, both = (
        float(count_cases(rows, counts)) for rows in (is_empty, is_nonresponse, is_empty & is_nonresponse)
    )
    if question_count == 1 and both == empty:  # This is a follow-up, asked only of those who checked a box.
        return False
    variance = empty * nonresponse * (total - empty) * (total - nonresponse) / total**3
    excess = both - empty * nonresponse / total
    return (
        both >= _MIN_BREAK_OFF_SHARE * nonresponse and excess > 0 and excess**2 >= _MIN_BREAK_OFF_Z_SCORE**2 * variance
    )
