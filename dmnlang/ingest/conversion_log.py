"""The record of what type inference did to each column, and its notes."""

from collections.abc import Container
from enum import Enum

from dmnlang.data.messages import format_excerpt, format_undo_hint
from dmnlang.data.normalization import MISSING
from dmnlang.errors import format_names
from dmnlang.ingest.notes import format_columns, format_details, format_option
from dmnlang.ingest.state_encoding import StateEncoding
from dmnlang.quoting import quote_state, quote_variable


class Exclusion(Enum):
    """Why a column is set aside, as a phrase about one column and about several."""

    IDENTIFIER = "it looks like an identifier", "they look like identifiers"
    PERSONAL = "it looks like personal details", "they look like personal details"
    FREE_TEXT = "it is text with too many distinct values", "they are text with too many distinct values"
    BOOKKEEPING = "it is a survey tool's bookkeeping", "they are a survey tool's bookkeeping"
    EXPANDED = "the file also has its checkboxes", "the file also has their checkboxes"


class ConversionLog:
    """Each attribute is keyed by column name. A string value is the phrase for that column in a note."""

    def __init__(self) -> None:
        self.exclusions: dict[str, Exclusion] = {}
        self.numeric_exclusions: set[str] = set()
        self.missing_values: dict[str, tuple[str, ...]] = {}
        self.ambiguous_codes: dict[str, tuple[str, ...]] = {}
        self.write_ins: dict[str, str] = {}
        self.lists: dict[str, str] = {}
        self.bins: dict[str, str] = {}
        self.worded_scales: list[str] = []
        self.words_among_numbers: dict[str, str] = {}
        self.ambiguous_dates: list[str] = []
        self._merges: dict[str, str] = {}
        self._near_duplicates: dict[str, str] = {}

    def record_spellings(self, name: str, encoding: StateEncoding) -> None:
        if encoding.merged:
            merges = (
                f"{' and '.join(map(format_excerpt, others))} as {format_excerpt(retained)}"
                for retained, *others in encoding.merged
            )
            self._merges[name] = f"{format_names(merges, 3)} in {name}"
        if encoding.near_duplicates:
            renames = (f"{quote_state(old)} -> {quote_state(new)}" for old, new in encoding.near_duplicates[:3])
            self._near_duplicates[name] = f"recode {quote_variable(name)} {', '.join(renames)}"

    def format_notes(self, overridden_names: Container[str]) -> list[str]:
        """Return one note for each kind of conversion. Those of `overridden_names` were requested, and need no undo."""
        notes = [self._format_exclusion_note(reason) for reason in dict.fromkeys(self.exclusions.values())]
        if self.missing_values:
            values = list(dict.fromkeys(value for values in self.missing_values.values() for value in values))
            literal = ", ".join(value if value[-1].isdigit() else f'"{value}"' for value in values)
            conversion = f"Read {', '.join(values)} as missing in {format_columns(self.missing_values)}"
            notes.append(f"{conversion}. {format_undo_hint(f'literal=[{literal}]')}")
        if self.ambiguous_codes:
            notes.append(self._format_ambiguous_code_note())
        for verb, details in (("Merged", self.write_ins), ("Split", self.lists), ("Cut", self.bins)):
            if details:
                inferred = [name for name in details if name not in overridden_names]
                undo = f". {format_undo_hint(format_option('categorical', inferred))}" if inferred else ""
                notes.append(f"{verb} {format_details(details)}{undo}")
        if self.worded_scales:
            conversion = f"Ordered the answers of {format_columns(self.worded_scales)} by their wording"
            notes.append(f"{conversion}. {format_undo_hint('scales=false')}")
        if words := self.words_among_numbers:
            option = format_option("numeric", words)
            notes.append(f"Found {format_details(words)}. To cut the numbers, load with {option}")
        if self.ambiguous_dates:
            cause = f"the dates of {format_columns(self.ambiguous_dates)} may be day-first or month-first"
            notes.append(f"Made no bins: {cause} (write them as 2024-02-01)")
        if self._merges:
            notes.append(f"Read {format_details(self._merges)}. {format_undo_hint('case=keep')}")
        if self._near_duplicates:
            notes.append(f"Kept similar spellings apart. To merge them: {format_details(self._near_duplicates)}")
        return notes

    def _format_ambiguous_code_note(self) -> str:
        values = sorted({code for codes in self.ambiguous_codes.values() for code in codes}, key=int)
        name, codes = next(iter(self.ambiguous_codes.items()))
        return (
            f"Kept {', '.join(values)} in {format_columns(self.ambiguous_codes)}: a rare value beyond a gap may be a "
            f"real count or a missing code. If it is a code, load with na=[{', '.join(values)}] for all columns, or "
            f"recode {quote_variable(name)} {', '.join(f'{code} -> {MISSING}' for code in codes)}"
        )

    def _format_exclusion_note(self, reason: Exclusion) -> str:
        names = [name for name, each in self.exclusions.items() if each is reason]
        options = format_option("categorical", names)
        if numeric := [name for name in names if name in self.numeric_exclusions]:
            options += f" or {format_option('numeric', numeric)}"
        return f"Set aside {format_columns(names)}: {reason.value[len(names) > 1]}. {format_undo_hint(options)}"
