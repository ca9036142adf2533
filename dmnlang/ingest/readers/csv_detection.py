"""Detection of the format and separator of a delimited text file."""

import codecs
import csv
import re
from pathlib import Path

from dmnlang.errors import DmnError
from dmnlang.ingest import header_detection
from dmnlang.ingest.genotypes import VCF_HINT

_QUOTED_WORDS = re.compile(r'"[^"\n]*"( "[^"\n]*")+\n|"[^"\n]*"\n"[^"\n]*" \S|#?FID IID |#?IID \w')
"""The start of a table that R or PLINK has separated with spaces."""
_SEPARATORS = "\t;,|"
_FORMAT_SIGNATURES = frozendict(
    {
        (b"PK\3\4",): ("a workbook or a zip archive", "use the suffix .xlsx or .zip"),
        (b"\x1f\x8b",): ("compressed", "use the suffix .gz"),
        (b"PAR1\x15",): ("a Parquet file", "use the suffix .parquet"),
        (b"$FL2", b"$FL3"): ("an SPSS file", "use the suffix .sav"),
        (b"<stata_dta>",): ("a Stata file", "use the suffix .dta"),
        (b"\xd0\xcf\x11\xe0",): ("an old or encrypted Office file", "use the suffix .xls, or save it as .xlsx"),
        (b"##fileformat=VCF", b"#CHROM\tPOS\tID\tREF\tALT\tQUAL"): ("a VCF file, whose rows are variants", VCF_HINT),
        (b"HEADER RECORD*******LIB",): ("a SAS transport file", "use the suffix .xpt"),
        (b"%PDF-", b"\x89PNG"): ("a document or a picture", "load reads tables of cases"),
        (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): ("a web page or XML", "download the table itself"),
        (b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r"): ("JSON", "open reads a saved model; load reads tables"),
    }
)


def check_text_format(sample: bytes, path: Path, label: str) -> None:
    """Raise DmnError if `sample`, the start of `path`, has the signature of another format."""
    for signatures, (kind, hint) in _FORMAT_SIGNATURES.items():
        if sample.removeprefix(codecs.BOM_UTF8).startswith(signatures):
            raise DmnError(f"{label} is not a text table: it is {kind}", hint, str(path))


def detect_separator(head: str, given: str | None) -> str:
    """Return the separator that gives the most lines the same number of cells, and more than one."""
    if given is not None:
        separator = "\t" if given in ("tab", "\\t") else given
        if not (isinstance(separator, str) and len(separator) == 1 and separator.isascii()) or separator in '"\n\r\0':
            raise DmnError(f"separator must be one ASCII character, got {given!r}", 'such as ";" or "\\t"', "separator")
        return separator
    if _QUOTED_WORDS.match(head):
        return " "
    lines = head.split("\n", header_detection.HEAD_ROWS)[: header_detection.HEAD_ROWS]

    def score_separator(separator: str) -> tuple[float, int]:
        try:
            rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        except csv.Error:
            return 0, 0
        length, modal_count = header_detection.find_modal_length(rows)
        return (modal_count / sum(any(map(str.strip, row)) for row in rows), length) if length > 1 else (0, 0)

    scores = {separator: score_separator(separator) for separator in _SEPARATORS if separator in head}
    best = max(scores, key=scores.__getitem__, default=",")
    if _is_column_of_lists(lines, best):
        return next((separator for separator in _SEPARATORS if separator not in head), best)
    if best in scores and scores[best][0]:
        return best
    # One column, or a header whose rows are ragged.
    return next((separator for separator in ",\t;" if separator in lines[0]), ",")


def _is_column_of_lists(lines: list[str], separator: str) -> bool:
    """Return whether `separator` joins items that are also lines on their own, under a header of one cell."""
    if separator in lines[0]:
        return False
    items = {item for line in lines if separator in line for item in line.split(separator)} - {""}
    return not items.isdisjoint(lines[1:])
