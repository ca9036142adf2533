"""Counting a contingency table by a pass over the rows."""

from dmnlang.arrays import Ints
from dmnlang.counting.state import CountState
from dmnlang.jit import subroutine
from dmnlang.jit.primitives import load, select_minimum, store, zeros_like
from dmnlang.jit.vectors import LANES

MAX_SHORT_CELL = 0xFFFF


@subroutine
def count_by_rows(counter: CountState, sizes: Ints, members: Ints, size: int, cells: int) -> None:
    """Add each row's weight to its cell. A row with a code that is not below `sizes` goes to the spare cell `cells`."""
    for cell in range(cells):
        store(counter.table, cell, 0)
    if cells > MAX_SHORT_CELL:
        _count_large_table(counter, sizes, members, size, cells)
        return
    start, vector_count = 0, len(counter.weights) // LANES
    while start < vector_count:
        count = min(len(counter.row_cells), vector_count - start)
        _compute_row_cells(counter, sizes, members, size, start, count)
        _add_row_weights(
            counter.table, counter.packed_row_cells[: count * LANES // 4], counter.weights[start * LANES :]
        )
        start += count


@subroutine
def _compute_row_cells(counter: CountState, sizes: Ints, members: Ints, size: int, start: int, count: int) -> None:
    """Write to `counter.row_cells` the cells of `count` vectors of rows from vector `start`."""
    row_cells, codes, cells, length = counter.row_cells, counter.codes, 1, len(counter.weights) // LANES
    for position in range(size):
        states, offset = sizes[members[position]], members[position] * length + start
        for v in range(count):
            store(row_cells, v, load(row_cells, v) * (states if position else 0) + load(codes, offset + v))
        cells *= states
    for position in range(size):
        states, offset = sizes[members[position]], members[position] * length + start
        for v in range(count if states < counter.sizes[members[position]] else 0):
            is_observed = select_minimum(load(codes, offset + v) ^ states, zeros_like(codes) + 1)
            store(row_cells, v, (load(row_cells, v) - cells) * is_observed + cells)


@subroutine
def _add_row_weights(table: Ints, packed_cells: Ints, weights: Ints) -> None:
    """Loads bound this loop, so one of them reads four cells. Little-endian order is assumed."""
    for group in range(len(packed_cells)):
        word, row = load(packed_cells, group), 4 * group
        first, second = word & MAX_SHORT_CELL, word >> 16 & MAX_SHORT_CELL
        third, fourth = word >> 32 & MAX_SHORT_CELL, word >> 48 & MAX_SHORT_CELL
        store(table, first, load(table, first) + load(weights, row))
        store(table, second, load(table, second) + load(weights, row + 1))
        store(table, third, load(table, third) + load(weights, row + 2))
        store(table, fourth, load(table, fourth) + load(weights, row + 3))


@subroutine
def _count_large_table(counter: CountState, sizes: Ints, members: Ints, size: int, cells: int) -> None:
    length = len(counter.weights) // LANES
    for row in range(len(counter.weights)):
        cell, is_complete = 0, True
        for position in range(size):
            code = counter.codes[members[position] * length + row // LANES, row % LANES]
            cell, is_complete = cell * sizes[members[position]] + code, is_complete & (code < sizes[members[position]])
        counter.table[cell if is_complete else cells] += counter.weights[row]
