"""Detection of numeric codes for non-response, such as -9 or 99, that lie outside a column's range of answers."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dmnlang.arrays import Floats, Ints
from dmnlang.data.normalization import MISSING, parse_plain_number
from dmnlang.ingest.raw_table import RawTable
lazy from dmnlang.ingest.count_tails import find_tail_values

MIN_COLUMN_COUNT = 2
"""A code must be out of range in this many columns."""

_MIN_BATTERY_SIZE = 3
_LONG_CODES = [
    *(10**digits - offset for digits in range(2, 10) for offset in (1, 2, 3)),
    *(int(digit * digits) for digits in range(2, 7) for digit in "78"),
]
_CODES = frozenset([7, 8, 9, *range(-9, 0), *_LONG_CODES, *(-code for code in _LONG_CODES)])
_CODE_STATES = frozenset(map(str, _CODES))


class MissingCodes(NamedTuple):
    """Outlying codes by column name."""

    missing: dict[str, tuple[str, ...]]
    ambiguous: dict[str, tuple[str, ...]]
    """Those that are kept, because they may be real values."""


def find_missing_codes(
    table: RawTable, states: Mapping[str, tuple[str, ...]], counts: Ints | None, literal: Collection[str]
) -> MissingCodes:
    """Return the non-response codes of the columns of `table` that have these `states`.

    A code must be clearly out of range in several columns. In the other columns a smaller gap then suffices.
    A positive code must lie beyond a gap in half of the columns that hold it, since a count also reaches 9 or 99.
    A value that may be the tail of a count is kept, and is no evidence for the other columns.
    """
    gaps: dict[str, Mapping[str, bool]] = {}
    holder_counts: Counter[str] = Counter()
    for name, column_states in states.items():
        numbers = table.columns[name].numbers
        if len(numbers) and not _CODES.isdisjoint((numbers.min(), numbers.max())):
            gaps[name] = _find_outlying_codes(np.union1d(_parse_states(column_states), numbers))
        elif not len(numbers) and not _CODE_STATES.isdisjoint(column_states):
            gaps[name] = _find_outlying_states(column_states)
        else:
            continue
        holder_counts.update(_CODE_STATES.intersection(column_states))
    candidates = _select_established_codes(gaps, holder_counts, literal)
    for name, tail in _find_tails(table, states, counts, candidates).items():
        gaps[name] = {code: is_clear for code, is_clear in gaps[name].items() if int(code) not in tail}
        holder_counts.subtract(map(str, tail))
    missing = _select_established_codes(gaps, holder_counts, literal)
    kept = {name: tuple(c for c in codes if c not in missing.get(name, ())) for name, codes in candidates.items()}
    return MissingCodes(missing, {name: codes for name, codes in kept.items() if codes})


def _select_established_codes(
    gaps: Mapping[str, Mapping[str, bool]], holder_counts: Counter[str], literal: Collection[str]
) -> dict[str, tuple[str, ...]]:
    clear_counts = Counter(code for codes in gaps.values() for code, is_clear in codes.items() if is_clear)
    outlying_counts = Counter(code for codes in gaps.values() for code in codes)
    established = {
        code
        for code, count in clear_counts.items()
        if count >= MIN_COLUMN_COUNT and (code[0] == "-" or 2 * outlying_counts[code] >= holder_counts[code])
    }
    selected = {name: _select_codes(codes, established, literal) for name, codes in gaps.items()}
    return {name: codes for name, codes in selected.items() if codes}


def _find_tails(
    table: RawTable,
    states: Mapping[str, tuple[str, ...]],
    counts: Ints | None,
    candidates: Mapping[str, tuple[str, ...]],
) -> dict[str, list[int]]:
    """Return the `candidates` of each column that may be the tail of a count."""
    positive = {name: [int(code) for code in codes if code[0] != "-"] for name, codes in candidates.items()}
    if not any(positive.values()):
        return {}
    battery_sizes = Counter(map(_remove_codes, states.values()))
    tails = {}
    for name in filter(positive.__getitem__, positive):
        header = f"{name} {table.variable_labels.get(name, '')}"
        is_battery_item = battery_sizes[_remove_codes(states[name])] >= _MIN_BATTERY_SIZE
        tails[name] = find_tail_values(header, table.columns[name], counts, positive[name], is_battery_item)
    return tails


@lru_cache(maxsize=256)
def _remove_codes(states: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(state for state in states if state not in _CODE_STATES and state != MISSING)


def _select_codes(codes: Mapping[str, bool], established: set[str], literal: Collection[str]) -> tuple[str, ...]:
    """Return those of a column's outlying `codes` that are missing.

    Codes come in families such as 7, 8 and 9, so a rare one is accepted next to an `established` one. Those that
    continue a scale below 0 must all be established.
    """
    adjoining = {code for code, is_clear in codes.items() if code[0] == "-" and not is_clear}
    candidates = [code for code in codes if code not in adjoining or adjoining <= established]
    return () if established.isdisjoint(candidates) else tuple(code for code in candidates if code not in literal)


def _parse_states(states: tuple[str, ...]) -> Floats:
    return np.array(sorted(value for value in map(parse_plain_number, states) if value is not None), np.float64)


@lru_cache(maxsize=256)  # The columns of a wide table mostly have the same states.
def _find_outlying_states(states: tuple[str, ...]) -> frozendict[str, bool]:
    return _find_outlying_codes(_parse_states(states))


def _find_outlying_codes(values: Floats) -> frozendict[str, bool]:
    """Map each code beyond a gap at either end of the sorted `values` to whether that gap is clear."""
    low_count = _count_low_codes(values)
    high_count, is_clear = _count_high_codes(values[low_count:])
    # Small negative numbers close below 0, 1, 2, 3 may be the tail of a difference, so they are not clear.
    is_near_zero = low_count and values[low_count - 1] >= -2 and values[low_count] == 0 and values[-1 - high_count] > 2
    codes = {code: bool(code <= -7 or not is_near_zero) for code in values[:low_count]}
    codes |= dict.fromkeys(values[len(values) - high_count :], is_clear)
    return frozendict({str(int(code)): is_clear for code, is_clear in codes.items()})


def _count_end_codes(values: Floats, sign: int) -> int:
    """Return how many leading `values` are codes with this `sign`."""
    count = 0
    while count < len(values) - 1 and sign * values[count] > 0 and values[count] in _CODES:
        count += 1
    return count


def _count_low_codes(values: Floats) -> int:
    for count in range(_count_end_codes(values, -1), 0, -1):
        code, answers = values[count - 1], values[count:]
        if answers[0] < 0:
            answers = answers[: len(answers) - _count_end_codes(answers[::-1], 1)]
        gap, steps = answers[0] - code, np.diff(answers)
        if answers[0] < 0:
            is_outlying = code <= -7 and gap > max(2, steps.max(initial=0)) and -code > answers[-1]
        elif gap == 1:  # as -1 below a scale from 0 to 10
            is_outlying = answers[-1] > 2 * count and np.median(steps) == 1
        else:
            is_symmetric = np.array_equal(-values[max(count - len(answers), 0) : count][::-1], answers)  # as -2 to 2
            is_outlying = gap >= 2 and gap > np.median(steps if len(steps) else 1) and not is_symmetric
        if is_outlying:
            return count
    return 0


def _count_high_codes(values: Floats) -> tuple[int, bool]:
    """Return the number of outlying codes at the high end of `values`, and whether their gap is clear."""
    result = 0, False
    for count in range(1, _count_end_codes(values[::-1], 1) + 1):
        code, answers = values[-count], values[:-count]
        gap, step = code - answers[-1], np.diff(answers).max(initial=1)
        is_regular = code > 9 or step == 1
        has_one_unused_point = len(answers) > 3 and answers[-1] - answers[0] == len(answers)
        if gap >= 2 * step and (is_regular or has_one_unused_point):
            is_clear = bool(is_regular and gap >= 3 and code >= 1.5 * answers[-1] and len(answers) > 1)
            if is_clear or not result[0]:
                result = count, is_clear
    return result
