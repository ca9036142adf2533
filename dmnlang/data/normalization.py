"""Normalization of cell text to states, and the order of states."""

import re
import unicodedata
from collections.abc import Iterable
from math import isfinite

MISSING = "missing"
"""The state of an empty cell."""

SKIPPED = "skipped"
"""The state of a question that was not asked."""

UNCHECKED = "unchecked"
"""The state of a checkbox that was left empty."""

WRITE_IN = "(write-in)"
"""The raw value of the alias that gives the state of a variable's write-in answers, whose texts are never stored."""

MAX_EXACT_INTEGER = 1e15
"""Larger integers may lose digits as floats, and are kept as text."""

_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_CODE = re.compile(r"[+-]?\d+(?:\.\d*)?", re.ASCII)
_DOUBLED_LETTERS = re.compile(r"(?:([^\W\d_])\1)+")
_PUNCTUATION = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])|[.,;]$")
_SIGNS = str.maketrans("−－．，", "--.,")
_LOOKALIKES = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()} | {
    **dict.fromkeys(map(ord, "\xa0\u2007\u2009\u202f\u3000"), ord(" ")),
    **dict.fromkeys(map(ord, "\u200b\u2060\ufeff")),
}
"""Full-width letters and digits, special spaces, and zero-width characters."""
_SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#null!", "#ref!", "#num!", "#name?"})
_MISSING_MARKS = _SPREADSHEET_ERRORS | {"na", "n/a", "nan", "null", "?", "."}
_PLACEHOLDERS = frozenset(
    {"", MISSING, SKIPPED, "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "unknown", "\\n"}
    | {"?", ".", "..", "-", "--", "–", "—", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | _SPREADSHEET_ERRORS
)
_NONRESPONSE = re.compile(
    r"(i )?(don['’]?t|do not) know|dk|unknown|not sure|unsure|no (answer|opinion|response)|not applicable|refused"
    r"|declined|prefer not to (say|answer)|.*\(n/a\)",
    re.IGNORECASE,
)


def normalize_text(text: str) -> str:
    """Return `text` stripped, in NFC form, with full-width characters and special spaces mapped to ASCII."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).translate(_LOOKALIKES).strip()


def normalize_signs(text: str) -> str:
    return text if text.isascii() else text.translate(_SIGNS)


def format_number_state(value: float) -> str:
    """Return the canonical text of a number.

    >>> format_number_state(3.0), format_number_state(0.25)
    ('3', '0.25')
    """
    return str(int(value)) if abs(value) < MAX_EXACT_INTEGER and value == int(value) else repr(float(value))


def _is_canonical_integer(text: str) -> bool:
    """Return whether `text` is a positive integer as `format_number_state` writes it: the commonest kind of cell."""
    return text.isdecimal() and text.isascii() and text[0] != "0" and len(text) <= 15


def parse_plain_number(text: str) -> float | None:
    """Return the value of a decimal or scientific literal; None for other text, and for a code such as 01.

    >>> [parse_plain_number(text) for text in ["10", "0", "01", "1" * 16, "٣"]]
    [10.0, 0.0, None, None, None]
    """
    if _is_canonical_integer(text):
        return float(text)
    text = normalize_signs(text)
    return value if _NUMBER.fullmatch(text) and isfinite(value := float(text)) else None


def canonicalize_state(text: str) -> str:
    """Return the state that the cell `text` denotes, preserving letter case.

    >>> [canonicalize_state(cell) for cell in [" 1.0", "01", "Yes ", "", "120", "１２"]]
    ['1', '01', 'Yes', 'missing', '120', '12']
    """
    if _is_canonical_integer(text):
        return text
    text = normalize_text(text)
    value = parse_plain_number(text)
    return text or MISSING if value is None else format_number_state(value)


def is_missing_mark(state: str) -> bool:
    """Return whether `state` is one of the marks that statistics programs write for a missing value."""
    return state.casefold() in _MISSING_MARKS


def is_placeholder(state: str) -> bool:
    """Return whether `state` is a blank or a usual stand-in for a number, such as NA or `unknown`."""
    return state.casefold() in _PLACEHOLDERS


def is_nonresponse(state: str) -> bool:
    """Return whether `state` is an answer that lies on no scale, such as `Don't know` or `Refused`."""
    return bool(_NONRESPONSE.fullmatch(state))


def are_genotypes(states: Iterable[str]) -> bool:
    """Return whether `states`, except placeholders, are one letter or doubled letters, so that case matters.

    >>> are_genotypes(["AA", "Aa", "aa", "NA"]), are_genotypes(["y", "Y", "n"])
    (True, False)
    """
    folded = {state.casefold() for state in states} - _PLACEHOLDERS
    if len(folded) == 1 and len(letter := min(folded)) == 1:
        return letter.isalpha()
    return bool(folded) and all(map(_DOUBLED_LETTERS.fullmatch, folded))


def find_near_duplicates(states: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Return pairs of states that differ only in spacing, hyphens or trailing punctuation.

    >>> find_near_duplicates(["part time", "part-time", "1-2", "12"])
    (('part-time', 'part time'),)
    """
    first: dict[str, str] = {}
    keys = ((_PUNCTUATION.sub("", state), state) for state in states if state[0].isalpha())
    return tuple((state, earlier) for key, state in keys if (earlier := first.setdefault(key, state)) != state)


def get_state_sort_key(state: str) -> tuple[int, float, str, str]:
    """Sort numbers and numeric codes by value, then text alphabetically, then `skipped` and `missing`."""
    if _NUMBER.fullmatch(state) or _CODE.fullmatch(state):
        return 0, float(state), state, state
    return 1 + _rank_nonresponse(state), 0.0, state.casefold(), state


def sort_states(states: Iterable[str], ordered: bool) -> tuple[str, ...]:
    """Return the distinct `states` with `skipped` and `missing` last: in the given order if `ordered`, else sorted."""
    distinct = dict.fromkeys(states)
    return tuple(sorted(distinct, key=_rank_nonresponse) if ordered else sorted(distinct, key=get_state_sort_key))


def _rank_nonresponse(state: str) -> int:
    return (state == SKIPPED) + 2 * (state == MISSING)
