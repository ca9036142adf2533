"""A dictionary-encoded column of raw values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmnlang import limits
from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.normalization import format_number_state, normalize_text
from dmnlang.data.value_parsing import detect_notations, parse_amount

OVERFLOW = "(too many distinct values)"
"""Replaces further texts in a column that has more distinct texts than a variable can have states."""

_NO_NUMBERS = np.empty(0)
_MAX_BYTE_SCAN_CODES = 96
_IDENTITY_TRANSLATION = bytes(range(256))
type Mask = NDArray[np.bool_]
type Rows = slice | NDArray[Any]


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """Row i holds entry `codes[i]` of the `texts` followed by the `numbers`.

    Entries may repeat or go unused. Readers put values among the `numbers` only in high-cardinality columns.
    """

    texts: tuple[str, ...]
    codes: Codes
    numbers: Floats = field(default_factory=lambda: _NO_NUMBERS)
    ordered: bool = False
    """Whether the source defines the order of the texts."""
    labels: tuple[tuple[str, str], ...] = ()
    """The file's codes for those texts that are value labels: (code, label)."""
    is_scale: bool = False
    """Whether the source declares that order to be a scale."""

    @property
    def entry_count(self) -> int:
        return len(self.texts) + len(self.numbers)

    def get_entry_text(self, entry: int) -> str:
        size = len(self.texts)
        return self.texts[entry] if entry < size else format_number_state(self.numbers[entry - size])

    def get_cell(self, row: int) -> str:
        return normalize_text(self.get_entry_text(int(self.codes[row])))

    def take_rows(self, rows: Rows) -> Column:
        return replace(self, codes=self.codes[rows])

    def fill_rows(self, rows: Mask, text: str) -> Column:
        """Return the column with `text` in `rows`."""
        codes = self.codes.astype(get_code_dtype(self.entry_count + 1))
        codes += codes >= len(self.texts)
        np.putmask(codes, rows, len(self.texts))
        return replace(self, texts=(*self.texts, text), codes=codes)

    def count_entries(self, counts: Ints | None = None) -> Ints:
        """Return the number of cases that hold each entry."""
        return np.bincount(self.codes, counts, self.entry_count).astype(np.int64, copy=False)

    def match_rows(self, selected: Sequence[bool]) -> Mask:
        """Return a mask of the rows whose text is flagged in `selected`."""
        flags = np.zeros(self.entry_count, np.uint8)
        flags[: len(selected)] = selected
        return remap_codes(self.codes, flags).view(np.bool_)

    def parse_numbers(self) -> Floats:
        """Return each entry as a number; NaN if it is none."""
        return np.concatenate([[parse_amount(normalize_text(text)) for text in self.texts], self.numbers])

    def convert_numbers_to_texts(self) -> Column:
        """Return the column with its numbers as texts."""
        if not len(self.numbers):
            return self
        distinct, inverse = np.unique(self.numbers, return_inverse=True)
        texts = (*self.texts, *map(format_number_state, distinct.tolist()))
        entries = np.concatenate([np.arange(len(self.texts)), inverse + len(self.texts)])
        return replace(self, texts=texts, codes=remap_codes(self.codes, downcast_codes(entries)), numbers=_NO_NUMBERS)


def get_code_dtype(size: int) -> np.dtype[Any]:
    """Return the narrowest unsigned dtype for codes below `size`."""
    return np.min_scalar_type(max(size - 1, 0))


def get_signed_code_dtype(size: int) -> np.dtype[Any]:
    """Return the narrowest signed dtype for codes from −1 to below `size`."""
    return np.min_scalar_type(-size)


def downcast_codes(numbers: Sequence[int] | NDArray[Any]) -> Codes:
    array = np.asarray(numbers)
    return array.astype(get_code_dtype(int(array.max(initial=0)) + 1))


def remap_codes(codes: Codes, table: NDArray[Any]) -> NDArray[Any]:
    """Return `table[codes]`, without widening byte codes to 64-bit indices. It may be a view of `codes`."""
    if codes.itemsize == table.itemsize == 1:
        translation = table[:256].tobytes()
        if _IDENTITY_TRANSLATION.startswith(translation):
            return codes.view(table.dtype)
        return np.frombuffer(codes.tobytes().translate(translation.ljust(256)), table.dtype)
    return table.take(codes)


def find_used_codes(codes: Codes, size: int) -> list[int]:
    """Return the codes below `size` that occur in `codes`, in order."""
    if codes.itemsize == 1 and size <= _MAX_BYTE_SCAN_CODES:
        code_bytes = codes.tobytes()
        return [code for code in range(size) if code in code_bytes]
    seen = np.zeros(size, np.bool_)
    seen[codes] = True
    return list(np.flatnonzero(seen).tolist())


def build_column(cells: Sequence[str]) -> Column:
    """Return the column of `cells`, whose entries are numbered in order of first occurrence."""
    entries: defaultdict[str, int] = defaultdict(count().__next__)
    # One C loop looks up all the cells. itemgetter returns a tuple only for two keys or more.
    codes = itemgetter(*cells)(entries) if len(cells) > 1 else [entries[cell] for cell in cells]
    dtype = get_code_dtype(len(entries))
    return Column(tuple(entries), np.frombuffer(bytes(codes), dtype) if dtype.itemsize == 1 else np.array(codes, dtype))


class ColumnBuilder:
    """Concatenates the chunks of a column as they are read.

    A column with more distinct texts than a variable can have states `overflows`: further texts are discarded,
    unless they recur or `keeps_all_texts` is set.
    """

    def __init__(self, keeps_all_texts: bool = False) -> None:
        self._keeps_all_texts = keeps_all_texts
        self._entries: dict[str, int] = {}
        self._chunks: list[tuple[Codes, Codes, int]] = []
        self._numbers = bytearray()  # grows in place, whereas concatenating arrays would need twice the memory
        self._last_mapping: tuple[tuple[str, ...], Codes] = ((), np.empty(0, np.uint8))
        self.overflows = False

    def append_chunk(self, chunk: Column) -> None:
        entries, previous_count = self._entries, len(self._entries)
        if chunk.texts != self._last_mapping[0]:
            kept: Iterable[str] = chunk.texts
            if self.overflows:
                kept = (text if text in entries or not text.strip() else OVERFLOW for text in kept)
            table = [entries.setdefault(text, len(entries)) for text in kept]
            self._last_mapping = chunk.texts, np.array(table, get_code_dtype(len(entries)))
        self._chunks.append((chunk.codes, self._last_mapping[1], len(chunk.numbers)))
        self._numbers += np.ascontiguousarray(chunk.numbers).data
        max_entries = 2 * limits.MAX_STATE_COUNT  # twice the limit, since spellings may merge
        if not self._keeps_all_texts and previous_count <= max_entries < len(entries):
            sample = [normalize_text(text) for text in list(entries)[:: len(entries) // 200 + 1]]
            self.overflows = not self._has_repeats() and all(
                np.isnan(values).mean() > 0.5 for values in detect_notations(sample).values()
            )

    def _has_repeats(self) -> bool:
        """Return whether many texts recur, as the identifiers of clusters do."""
        counts = np.zeros(len(self._entries))
        for codes, table, _ in self._chunks:
            counts += np.bincount(table, np.bincount(codes, minlength=len(table))[: len(table)], len(counts))
        return bool((counts > 1).mean() > 0.1)

    def build_column(self) -> Column:
        """Return the complete column, and release the chunks."""
        chunks, self._chunks = self._chunks, []
        texts, numbers = tuple(self._entries), np.frombuffer(self._numbers) if self._numbers else _NO_NUMBERS
        self._numbers = bytearray()
        if len(chunks) == 1 and len(chunks[0][1]) == len(texts):
            return Column(texts, chunks[0][0], numbers)
        dtype = get_code_dtype(len(texts) + len(numbers))
        parts, first = [np.empty(0, dtype)], len(texts)
        for codes, table, number_count in chunks:
            if number_count:
                table = np.concatenate([table, np.arange(first, first + number_count, dtype=dtype)])
                first += number_count
            parts.append(remap_codes(codes, table))
        return Column(texts, np.concatenate(parts, dtype=dtype), numbers)


def concatenate_columns(chunks: Iterable[Column]) -> Column:
    """Return one column with the rows of all `chunks`, in order."""
    builder, ordered, is_scale = ColumnBuilder(keeps_all_texts=True), False, False
    labels: dict[str, str] = {}
    for chunk in chunks:
        builder.append_chunk(chunk)
        ordered |= chunk.ordered
        is_scale |= chunk.is_scale
        labels.update(chunk.labels)
    return replace(builder.build_column(), ordered=ordered, labels=tuple(labels.items()), is_scale=is_scale)
