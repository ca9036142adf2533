"""Counting the contingency tables of a prefix with each lane of a block, for the screen."""

import numpy as np

from dmnlang.arrays import Codes, Ints, Words
from dmnlang.jit import subroutine
from dmnlang.jit.primitives import load, store, zeros_like
from dmnlang.learning.interactions.lane_kernels import (
    BLOCK,
    RANGE_WORDS,
    TABLE_OFFSET,
    advance_word_range,
    count_masked_cases,
)
from dmnlang.learning.interactions.scores import list_included_cells
from dmnlang.learning.interactions.screen_state import ScreenState


@subroutine
def count_conjunctions(screen: ScreenState, batch_size: int) -> bool:
    """Call `_count_word_range` for each range of words."""
    screen.adder.word_stop = 0
    while advance_word_range(screen.adder):
        if not _count_word_range(screen, batch_size):
            return False
    return True


@subroutine
def _count_word_range(screen: ScreenState, batch_size: int) -> bool:
    """Count each conjunction of the prefix's non-reference states with each state of the batch's lanes.

    In `table`, a reference state then stands for all states. Return False if no set with this prefix can interact.
    """
    lanes, batch, prefix = screen.lanes, screen.batch, screen.prefix
    states, is_last_range = screen.shape[screen.member_count + 1 :], screen.adder.word_stop == len(screen.adder.mask)
    for i in range(screen.member_count):
        states[i] = lanes.layout.sizes[prefix[i]] - 1
    for cell in range(screen.cell_count - 1, -1, -1):
        bitset_count, last_bitset = 0, -1
        for i in range(screen.member_count):
            if states[i]:
                bitset_count, last_bitset = bitset_count + 1, lanes.layout.first[prefix[i]] + states[i] - 1
        cached = lanes.count_offsets[last_bitset + 1] if bitset_count < 2 else -1
        if cached >= 0:
            for i in range(batch_size):
                first_row = lanes.layout.rows[batch[i, BLOCK]]
                height = lanes.layout.rows[batch[i, BLOCK] + 1] - first_row
                for state in range(height):
                    counts = load(lanes.counts, cached + first_row + state)
                    store(screen.table, batch[i, TABLE_OFFSET] + cell * height + state, counts)
        else:
            is_empty = not _build_mask(screen, states, last_bitset) and len(screen.adder.mask) <= RANGE_WORDS
            if is_empty and screen.tests_interaction and screen.cell_count == cell + 1 == 1 << screen.member_count:
                return False  # an empty margin of a binary prefix leaves the interaction no degree of freedom
            count_masked_cases(screen.adder, batch, batch_size, screen.table, cell)
            if is_last_range and not states[0]:
                _add_first_member_states(screen, batch_size, cell)
        i = screen.member_count - 1
        while i > 0 and states[i] == 0:
            states[i] = lanes.layout.sizes[prefix[i]] - 1
            i -= 1
        states[i] -= 1
    return True


@subroutine
def _build_mask(screen: ScreenState, states: Ints, last_bitset: int) -> bool:
    """Put the cases of the conjunction `states` in `adder.mask`, and return whether there are any.

    If the first member's state is its reference, the cases of its other states, which are counted already, are omitted.
    """
    layout, start, stop, first = screen.lanes.layout, screen.adder.word_start, screen.adder.word_stop, screen.prefix[0]
    mask, source, union = screen.adder.mask[start:stop], layout.bits[last_bitset][start:stop], np.uint64(0)
    for i in range(screen.member_count):
        bitset = layout.first[screen.prefix[i]] + states[i] - 1
        if states[i] and (bitset != last_bitset or i == 0):
            union, source = _intersect_words(mask, source, layout.bits[bitset][start:], np.uint64(0)), mask
    for bitset in range(layout.first[first], layout.first[first] + (0 if states[0] else layout.sizes[first] - 1)):
        union, source = _intersect_words(mask, source, layout.bits[bitset][start:], ~np.uint64(0)), mask
    return bool(union)


@subroutine
def _intersect_words(target: Words, first: Words, second: Words, inversion: np.uint64) -> np.uint64:
    """Set `target` to `first & (second ^ inversion)`, and return the union of its words."""
    union = np.uint64(0)
    for word in range(len(target)):
        target[word] = first[word] & (second[word] ^ inversion)
        union |= target[word]
    return union


@subroutine
def _add_first_member_states(screen: ScreenState, batch_size: int, cell: int) -> None:
    """Add to `cell` the cells that differ from it in the first member's state."""
    rows, batch, table = screen.lanes.layout.rows, screen.batch, screen.table
    stride = screen.cell_count // screen.lanes.layout.sizes[screen.prefix[0]]
    for i in range(batch_size):
        height = rows[batch[i, BLOCK] + 1] - rows[batch[i, BLOCK]]
        start = batch[i, TABLE_OFFSET] + cell * height
        for offset in range(stride * height, screen.cell_count * height, stride * height):
            for vector in range(start, start + height):
                store(table, vector, load(table, vector) + load(table, vector + offset))


@subroutine
def build_binary_tables(screen: ScreenState, table: Codes) -> None:
    """`build_tables`, unrolled for three variables with two states."""
    abc, ab, ac, bc = load(table, 7), load(table, 6), load(table, 5), load(table, 3)
    a_only_c, b_only_c, ab_not_c = ac - abc, bc - abc, ab - abc
    only_c = load(table, 1) - ac - b_only_c
    only_b, only_a = load(table, 2) - ab - b_only_c, load(table, 4) - ab - a_only_c
    none = load(table, 0) - load(table, 1) - only_a - only_b - ab_not_c
    zero, scale = zeros_like(screen.observed), screen.lanes.scale
    store(screen.observed, 0, (zero + none) * scale)
    store(screen.observed, 1, (zero + only_c) * scale)
    store(screen.observed, 2, (zero + only_b) * scale)
    store(screen.observed, 3, (zero + b_only_c) * scale)
    store(screen.observed, 4, (zero + only_a) * scale)
    store(screen.observed, 5, (zero + a_only_c) * scale)
    store(screen.observed, 6, (zero + ab_not_c) * scale)
    store(screen.observed, 7, (zero + abc) * scale)


@subroutine
def _subtract_margins(table: Codes, cells: int, stride: int, size: int) -> None:
    """Along one axis of `table`, replace the margin that state 0 holds by that state's own count."""
    outer = 0
    while outer < cells:  # a stepped range would cost a division
        for line in range(outer, outer + stride):
            remainder = load(table, line)
            for state in range(1, size):
                remainder -= load(table, line + state * stride)
            store(table, line, remainder)
        outer += stride * size


@subroutine
def build_tables(screen: ScreenState, block: int, table: Codes) -> None:
    """Convert one block's conjunction counts to contingency tables in `observed`, without the cells left out."""
    lanes, first_row = screen.lanes, screen.lanes.layout.rows[block]
    if not screen.included_count:
        screen.included_count = list_included_cells(
            lanes.score_offsets,
            lanes.scores,
            screen.prefix,
            screen.member_count,
            screen.included_cells,
            screen.score_products,
        )
    stride = height = lanes.layout.rows[block + 1] - first_row
    _subtract_margins(table, screen.cell_count * height, 1, height)
    for i in range(screen.member_count - 1, -1, -1):
        _subtract_margins(table, screen.cell_count * height, stride, lanes.layout.sizes[screen.prefix[i]])
        stride *= lanes.layout.sizes[screen.prefix[i]]
    column_count = lanes.included_heights[block]
    for row in range(screen.included_count):
        for state in range(column_count):
            counts = load(table, screen.included_cells[row] * height + state) & load(lanes.included, first_row + state)
            store(screen.observed, row * column_count + state, (zeros_like(screen.observed) + counts) * lanes.scale)
