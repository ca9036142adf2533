"""Selection of the codec for a text file."""

import codecs
from itertools import filterfalse, islice

lazy from chardet import detect_all

from dmnlang import files
from dmnlang.errors import DmnError
from dmnlang.patterns import compile_lazily

_DEFAULT_CODE_PAGE = "cp1252"
_CODE_PAGES = (*(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5")
_MAX_SAMPLED_LINES = 1000
_NON_ASCII_BYTES = bytes(range(128, 256))
_DIGIT_WITH_SYMBOL = compile_lazily(r"[0-9] ?[×°µ±½²³]")
_CELL = compile_lazily(r'[^,;\t"]+')


def look_up_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError, TypeError, ValueError:
        raise DmnError(f"unknown encoding '{name}'", 'try "utf-8", "utf-16" or "cp1252"', str(name)) from None


def detect_encoding(sample: bytes, label: str) -> str:
    """Return the encoding of the file that starts with `sample`. Unicode files do not import the detector."""
    if sample.isascii():
        return "utf_8"
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    if len(sample) == files.BUFFER_BYTES:  # Truncate at a character boundary.
        sample = sample.rstrip(_NON_ASCII_BYTES)
    try:
        sample.decode()
    except UnicodeDecodeError:
        return _detect_code_page(_join_non_ascii_cells(sample), label)
    return "utf_8"


def _join_non_ascii_cells(sample: bytes) -> bytes:
    """Return the distinct non-ASCII cells of `sample`.

    ASCII cells would dilute the detector's letter statistics, and a quantity such as `2×3` would mislead them.
    """
    lines = islice(filterfalse(bytes.isascii, sample.splitlines()), _MAX_SAMPLED_LINES)
    cells = dict.fromkeys(filterfalse(str.isascii, _CELL.findall(b",".join(lines).decode("latin_1"))))
    words = list(filterfalse(_DIGIT_WITH_SYMBOL.search, cells)) or cells
    return f" {' '.join(words)} ".encode("latin_1")


def _detect_code_page(text: bytes, label: str) -> str:
    """Return chardet's choice if the evidence against cp1252 is clear: two letters, and four times the confidence.

    Without that prior, words such as `Très` and `España` are read as Baltic or Central European.
    """
    results = detect_all(text, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False)
    confidences = {result["encoding"]: result["confidence"] for result in results}
    if (best := results[0]["encoding"]) is None:
        raise make_encoding_error(label)
    has_several_letters = len(set(text).intersection(_NON_ASCII_BYTES)) > 1
    is_clear = has_several_letters and confidences[best] > 4 * confidences.get(_DEFAULT_CODE_PAGE, 0)
    return best if is_clear else _DEFAULT_CODE_PAGE


def make_encoding_error(label: str, evidence: str = "") -> DmnError:
    hint = "the suffix selects the format; for text in a rare encoding, give encoding="
    return DmnError(f"{label} is not text in a common encoding{evidence}", hint)
