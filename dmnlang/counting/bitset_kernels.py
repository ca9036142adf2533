"""Counting a contingency table by intersecting bit sets."""

from dmnlang.arrays import Ints
from dmnlang.counting.state import BITSET_OFFSET, CHUNK_VECTORS, KEY, PARENT, UNCOUNTED, CountState
from dmnlang.jit import subroutine
from dmnlang.jit.primitives import load, popcount_lanes, store, sum_lanes, zeros_like


@subroutine
def get_cache_slot(cache: Ints, key: int) -> int:
    return key >> 8 & len(cache) - 2


@subroutine
def _look_up_conjunctions(counter: CountState, sizes: Ints, members: Ints, size: int, root_key: int) -> int:
    """Write the cached count of each conjunction to `counter.table`; list the others and return their number.

    A cell's digit is 0 for a member that is unconstrained, and r + 1 for one that is in its bit set r.
    """
    keys, parents, offsets = (
        counter.conjunctions[KEY],
        counter.conjunctions[PARENT],
        counter.conjunctions[BITSET_OFFSET],
    )
    uncounted, table, cache = counter.conjunctions[UNCOUNTED], counter.table, counter.conjunction_cache
    keys[0], cells = root_key, 1
    for position in range(size - 1, -1, -1):
        variable, parent_count = members[position], cells
        for bitset in range(counter.first[variable], counter.first[variable] + sizes[variable] - 1):
            salt, offset = counter.salts[len(sizes) + bitset], bitset * len(counter.word_weights)
            for parent in range(parent_count):
                store(keys, cells + parent, load(keys, parent) + salt)
                store(parents, cells + parent, parent)
                store(offsets, cells + parent, offset)
            cells += parent_count
    for cell in range(1, cells):  # a loop of its own, so that its cache misses overlap
        slot = get_cache_slot(cache, load(keys, cell))
        store(table, cell, load(cache, slot + 1) | 0 - (load(cache, slot) != load(keys, cell)))
    uncounted_count = 0
    for cell in range(1, cells):
        store(uncounted, uncounted_count, cell)
        uncounted_count += load(table, cell) < 0
        store(table, cell, max(load(table, cell), 0))
    return uncounted_count


@subroutine
def _mask_complete_cases(counter: CountState, sizes: Ints, members: Ints, size: int, start: int, stop: int) -> int:
    """Set `counter.masks` to the rows whose codes are all below `sizes`; return the weight of the other rows."""
    bits, length = counter.bits, len(counter.word_weights)
    lane_counts = zeros_like(bits)
    for v in range(start, stop):
        incomplete = zeros_like(bits)
        for position in range(size):
            variable = members[position]
            if sizes[variable] < counter.sizes[variable]:
                incomplete = incomplete | load(bits, (counter.first[variable] + sizes[variable] - 1) * length + v)
        store(counter.masks, v - start, incomplete ^ -1)
        lane_counts += popcount_lanes(incomplete) * load(counter.word_weights, v)
    return sum_lanes(lane_counts)


@subroutine
def _count_conjunction(counter: CountState, cell: int, start: int, stop: int, is_masked: bool) -> int:
    """Return the weight of the rows in the vectors `start` to `stop` that satisfy the conjunction of `cell`."""
    bits, parents, offsets = counter.bits, counter.conjunctions[PARENT], counter.conjunctions[BITSET_OFFSET]
    count = 0
    for v in range(start, stop):
        rows, ancestor = load(bits, load(offsets, cell) + v), load(parents, cell)
        while ancestor:
            rows, ancestor = rows & load(bits, load(offsets, ancestor) + v), load(parents, ancestor)
        if is_masked:
            rows = rows & load(counter.masks, v - start)
        count += sum_lanes(popcount_lanes(rows) * load(counter.word_weights, v))
    return count


@subroutine
def _invert_conjunctions(counter: CountState, sizes: Ints, members: Ints, size: int, cells: int) -> None:
    """Turn the counts of conjunctions in `counter.table` into those of cells, by subtraction along each axis.

    Each pass transforms the last axis and moves it to the front, so all passes have the same access pattern.
    """
    source, target = counter.table, counter.spare_table
    for position in range(size - 1, -1, -1):
        states, reference = sizes[members[position]], counter.reference[members[position]]
        lines = cells >> 1 if states == 2 else cells // states
        for line in range(lines):
            remainder = load(source, line * states)
            for rank in range(states - 1):
                count = load(source, line * states + rank + 1)
                store(target, (rank + (rank >= reference)) * lines + line, count)
                remainder -= count
            store(target, reference * lines + line, remainder)
        source, target = target, source
    for cell in range(cells if size & 1 else 0):
        store(target, cell, load(source, cell))


@subroutine
def count_by_bitsets(counter: CountState, sizes: Ints, members: Ints, size: int, cells: int) -> None:
    """Count every conjunction of non-reference states by AND and popcount, and the other cells by subtraction.

    Tables share most of their conjunctions, so these counts are cached.
    """
    table, cache, length = counter.table, counter.conjunction_cache, len(counter.word_weights)
    keys, parents, uncounted = counter.conjunctions[KEY], counter.conjunctions[PARENT], counter.conjunctions[UNCOUNTED]
    root_key = 0
    for position in range(size):
        if sizes[members[position]] < counter.sizes[members[position]]:
            root_key += 7 * counter.salts[members[position]]
    uncounted_count = _look_up_conjunctions(counter, sizes, members, size, root_key)
    table[0], start = counter.bit_total, 0
    while start < length:
        stop = min(start + CHUNK_VECTORS, length)
        if root_key:
            table[0] -= _mask_complete_cases(counter, sizes, members, size, start, stop)
        for i in range(uncounted_count):
            cell = load(uncounted, i)
            if load(table, load(parents, cell)):
                store(table, cell, load(table, cell) + _count_conjunction(counter, cell, start, stop, root_key != 0))
        start = stop
    for i in range(uncounted_count):
        cell = load(uncounted, i)
        slot = get_cache_slot(cache, load(keys, cell))
        store(cache, slot, load(keys, cell))
        store(cache, slot + 1, load(table, cell))
    _invert_conjunctions(counter, sizes, members, size, cells)
