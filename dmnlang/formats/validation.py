"""Validation shared by the readers of model files."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, islice, pairwise
from math import inf, prod

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats
from dmnlang.data.messages import format_excerpt
from dmnlang.errors import format_names

SUM_TOLERANCE = 0.02
"""The maximum difference between a distribution's sum and 1, so that (0.33, 0.33, 0.33) is accepted."""

TRUNCATION_HINT = "check whether the file is truncated"

type FileLocation = int | str
"""A line number, or the path of a JSON field."""

type Locator = Callable[[int], FileLocation]
"""Maps an item's index to its location in the file. It is called only to build an error."""

type ParsedTable = tuple[Floats, Locator]
"""A conditional table as read from a file, child last, and a locator that takes a row index."""


class ModelFormatError(Exception):
    """An error in a model file. `open_model` adds the file name."""

    def __init__(self, location: FileLocation, cause: str, hint: str | None = None) -> None:
        super().__init__(location, cause, hint)
        self.location = f"line {location}" if isinstance(location, int) else location
        self.cause = cause
        self.hint = hint


def make_fixed_locator(location: FileLocation) -> Callable[..., FileLocation]:
    """Return a locator that returns `location` for every index."""
    return lambda *_: location


def decode_utf8(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ModelFormatError(line, "the file is not UTF-8 text", "save it as UTF-8, or check its suffix") from None


def find_word_line(text: str, index: int) -> int:
    """Return the line number of `text.split()[index]`, or of the last word if `index` is out of range."""
    word = next(islice(re.finditer(r"\S+", text), index, None), None)
    return text.count("\n", 0, word.start() if word else len(text.rstrip())) + 1


class CellBudget:
    """Counts the cells that a file declares, before any is allocated."""

    def __init__(self) -> None:
        self._reserved_cells = 0

    def reserve_cells(self, shape: Sequence[int], description: str, locate: Callable[[], FileLocation]) -> int:
        """Return the cell count of `shape`, after checking it and the running total against the limits."""
        if len(shape) > limits.MAX_TABLE_AXES:
            cause = f"{description} has {len(shape):,} variables, and the limit is {limits.MAX_TABLE_AXES}"
        elif (cells := prod(shape)) > limits.MAX_TABLE_CELLS:
            cause = f"{description} needs {cells:,} cells, and the limit is {limits.MAX_TABLE_CELLS:,}"
        elif (total_cells := self._reserved_cells + cells) > limits.MAX_INFERENCE_CELLS:
            limit = limits.MAX_INFERENCE_CELLS
            cause = f"with {description} the model needs {total_cells:,} cells, and the limit is {limit:,}"
        else:
            self._reserved_cells = total_cells
            return cells
        raise ModelFormatError(locate(), cause, "reduce the model's treewidth with `core` or `learn treewidth=`")


def parse_numbers(words: Sequence[str], locate: Locator) -> Floats:
    """Parse `words` as finite, non-negative numbers. `locate` takes a word index."""
    try:
        values = np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        values = np.array([_parse_number(word) for word in words])
    # On the few values of a usual table, argmin and argmax are several times faster than reductions. Both find NaN.
    if len(words) and not 0 <= values[values.argmin()] <= values[values.argmax()] < inf:
        index = int(((values >= 0) & (values < inf)).argmin())
        raise ModelFormatError(locate(index), f"{format_excerpt(words[index])} is not a finite number of at least 0")
    return values


def _parse_number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return -1.0


def normalize_tables(tables: Sequence[ParsedTable], names: Sequence[str], hint: str | None = None) -> list[Floats]:
    """Return the conditional tables of the variables `names`, with each row scaled to sum to 1.

    All are checked in one array, since a wide model has many small tables.
    """
    shapes = [values.shape for values, _ in tables]
    cells = np.concatenate([values for values, _ in tables], axis=None)
    row_counts = [prod(shape[:-1]) for shape in shapes]
    row_lengths = np.repeat([shape[-1] for shape in shapes], row_counts)
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(cells, row_lengths.cumsum() - row_lengths)
    if len(invalid_rows := np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)):
        first_rows, row = [0, *accumulate(row_counts)], int(invalid_rows[0])
        index = bisect_right(first_rows, row) - 1
        cause = f"the probabilities of '{names[index]}' sum to {sums[row]:.6g}, not 1"
        raise ModelFormatError(tables[index][1](row - first_rows[index]), cause, hint)
    cells /= sums.repeat(row_lengths)
    bounds = pairwise([0, *accumulate(map(prod, shapes))])
    return [cells[start:stop].reshape(shape) for shape, (start, stop) in zip(shapes, bounds, strict=True)]


def check_distinct(names: Sequence[str], message_template: str, locate: Locator) -> None:
    """Raise ModelFormatError if `names` has a duplicate, which replaces the {} in `message_template`."""
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            raise ModelFormatError(locate(index), message_template.format(format_excerpt(name)))
        seen.add(name)


def check_acyclic(scopes: Sequence[Sequence[int]], names: Sequence[str], locate: Locator) -> None:
    """Raise ModelFormatError if the families in `scopes` (child last) form a cycle. `locate` takes a child index."""
    try:
        TopologicalSorter({scope[-1]: scope[:-1] for scope in scopes}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        cause = f"the arcs make a cycle through {format_names(names[node] for node in cycle[:-1])}"
        raise ModelFormatError(locate(cycle[0]), cause, "remove one of its arcs") from None
