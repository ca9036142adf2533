"""The counter of a data set's contingency tables."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats
from dmnlang.counting.index import BitsetIndex, compute_entropies
from dmnlang.counting.kernels import fill_table
from dmnlang.counting.state import CountState
from dmnlang.data.dataset import Dataset

_MAX_ROUNDED_CASES = 1 << 24
"""With more, the bit weights no longer resolve a fraction of a case."""


class ContingencyCounter:
    """Counts tables and caches entropies, on one thread."""

    def __init__(self, data: Dataset, cache_slot_count: int | None = None) -> None:
        self.cases = BitsetIndex(data)
        self.columns = self.cases.columns
        self._indices = {column: index for index, column in enumerate(self.columns)}
        self._sizes = self.cases.sizes.tolist()
        self._cache_slot_count = cache_slot_count or min(1024 * len(self.columns), 1 << 20)
        self.state = self.cases.create_state(self._cache_slot_count)
        self.cases.entropies = compute_entropies(self.state)  # through this state, so that it caches them

    @cached_property
    def rounded_state(self) -> CountState | None:
        """A state that counts approximately, by bit sets, if sampling weights make `state` pass over the rows."""
        if self.cases.exact_bits or self.cases.total > _MAX_ROUNDED_CASES:
            return None
        return self.cases.create_state(self._cache_slot_count, rounded=True)

    def approximate_weights(self) -> Self:
        """Return a counter that has `rounded_state`, if there is one, as its only state."""
        counter = copy(self)
        counter.state, counter.rounded_state = self.rounded_state or self.state, None
        return counter

    def count_columns(self, columns: Sequence[int]) -> Floats:
        """Call `count_table` for the variables at these `columns` of the data set."""
        return self.count_table([self._indices[column] for column in columns])

    def count_table(self, members: Sequence[int]) -> Floats:
        """Return the contingency table of `members`, which must have at most `limits.MAX_SEARCH_CELLS` cells."""
        shape = [self._sizes[member] for member in members]
        if prod(shape) > limits.MAX_SEARCH_CELLS:
            raise ValueError(f"expected at most {limits.MAX_SEARCH_CELLS} cells, got shape={shape}")
        cell_count = fill_table(self.state, np.array(members, np.int64))
        return (self.state.table[:cell_count] * self.state.unit).reshape(shape)
