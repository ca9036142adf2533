"""Distinguishing the upper tail of a count, such as 9 children, from a non-response code with the same value."""

import numpy as np

from dmnlang.arrays import Floats, Ints
from dmnlang.data.bins import count_distinct_values
from dmnlang.data.column import Column
from dmnlang.ingest.identifiers import split_name_words
from dmnlang.patterns import compile_lazily

_COUNT_NAME = compile_lazily(
    r"\b(how many|(number|no|nr) of|n|nb|num|count|cnt|size|times|(year|month|week|day|night|hour)s)\b"
    r"|(children|kids|siblings|births|pregnancies|parity|visits|admissions|rooms|hhsize)\b"
)
_MIN_ANSWER_COUNT = 3
_MAX_TAIL_RATIO = 3
"""A tail reaches 9, or this multiple of the largest other value."""
_MIN_HEAP_CASES, _MIN_HEAP_SHARE, _CERTAIN_HEAP_CASES = 4, 0.03, 30
_MAX_EXPECTED_GAP_CASES = 3
_HEAD_ROWS = 8192


def find_tail_values(
    header: str, column: Column, counts: Ints | None, codes: list[int], is_battery_item: bool
) -> list[int]:
    """Return those of the positive outlying `codes` of `column` that may be real values of a count.

    `is_battery_item` is whether several columns have the same answers. A code that many cases hold is a heap beyond
    a gap, which no tail produces.
    """
    entry_values = column.parse_numbers()
    if np.count_nonzero(entry_values[column.codes[:_HEAD_ROWS]] == min(codes)) >= _CERTAIN_HEAP_CASES:
        return []  # This saves a pass over the rows of a large table.
    values, case_counts = count_distinct_values(entry_values, column.count_entries(counts))
    is_answer = (values >= 0) & (values < min(codes))
    answers = values[is_answer]
    if not len(answers) or not _is_count(header, answers, case_counts[is_answer], is_battery_item):
        return []
    reachable = [code for code in codes if code <= max(9, _MAX_TAIL_RATIO * answers[-1])]
    min_heap_cases = np.clip(_MIN_HEAP_SHARE * case_counts.sum(), _MIN_HEAP_CASES, _CERTAIN_HEAP_CASES)
    return [] if (case_counts[np.isin(values, reachable)] >= min_heap_cases).any() else reachable


def _is_count(header: str, answers: Floats, case_counts: Ints, is_battery_item: bool) -> bool:
    """Return whether two signs of a count hold: its name, a zero, a thin tail, and no battery."""
    has_count_name = bool(_COUNT_NAME.search(split_name_words(header)))
    if len(answers) < _MIN_ANSWER_COUNT:
        return has_count_name
    # Extrapolate the last two frequencies geometrically to the first value of the gap.
    has_thin_tail = case_counts[-1] ** 2 < _MAX_EXPECTED_GAP_CASES * case_counts[-2]
    return sum(map(bool, (has_count_name, answers[0] == 0, has_thin_tail, not is_battery_item))) >= 2
