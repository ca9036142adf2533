"""Kernels that count contingency tables and compute their entropies."""

from math import log2

from dmnlang.arrays import Floats, Ints
from dmnlang.counting.bitset_kernels import count_by_bitsets, get_cache_slot
from dmnlang.counting.row_kernels import count_by_rows
from dmnlang.counting.state import MAX_BITSET_CELLS, CountState
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import load, store

MAX_SCOPE_SIZE = 64
"""An upper bound on the number of variables in a table."""
WORK_PER_KERNEL_CALL = 50_000_000
"""The work after which a kernel returns to Python, so that Python can handle SIGINT."""


@subroutine
def prefers_bitsets(counter: CountState, members: Ints, size: int, cells: int) -> bool:
    """Return whether the table of `members[:size]`, with this many `cells`, is counted by bit sets.

    The conjunctions of all members are new. Most others are cached, from the tables of subsets.
    """
    new_conjunction_count = 1
    for position in range(size):
        variable = load(members, position)
        if load(counter.first, variable) < 0:
            return False
        new_conjunction_count *= load(counter.sizes, variable) - 1
    work = (8 * new_conjunction_count + cells) * len(counter.word_weights) + 5 * cells
    return counter.exact_bits and cells <= MAX_BITSET_CELLS and 2 * work < len(counter.weights)


@subroutine
def count_available_cases(counter: CountState, sizes: Ints, members: Ints, size: int) -> int:
    """Write the integer table of `members[:size]` to `counter.table` in C order; return its cell count.

    `sizes` is `counter.sizes` to count all cases, or `counter.answer_sizes` to count those that observe every member.
    """
    cells, vector_count = 1, len(counter.word_weights)
    for position in range(size):
        cells *= sizes[members[position]]
    if prefers_bitsets(counter, members, size, cells):
        count_by_bitsets(counter, sizes, members, size, cells)
        counter.work += cells * (vector_count + 3) * 2
    else:
        count_by_rows(counter, sizes, members, size, cells)
        counter.work += cells * 2 + len(counter.weights) // 2
    return cells


@subroutine
def count_cells(counter: CountState, members: Ints, size: int) -> int:
    """Call `count_available_cases` for all cases, with a blank as a state."""
    return count_available_cases(counter, counter.sizes, members, size)


@kernel
def fill_table(counter: CountState, members: Ints) -> int:
    """Call `count_cells` from Python."""
    return count_cells(counter, members, len(members))


@subroutine
def compute_n_log_n(counter: CountState, weight: int) -> float:
    """Return n · log2 n for the n cases that the integer `weight` represents."""
    if weight < len(counter.n_log_n):
        return counter.n_log_n[weight]  # type: ignore[no-any-return]
    return weight * counter.unit * log2(weight * counter.unit)


@subroutine
def _count_entropy_bits(counter: CountState, members: Ints, size: int) -> float:
    table, n_log_n, bits = counter.table, counter.n_log_n, counter.total * log2(counter.total)
    for cell in range(count_cells(counter, members, size)):
        weight = load(table, cell)
        bits -= load(n_log_n, weight) if weight < len(n_log_n) else compute_n_log_n(counter, weight)
    return bits


@subroutine
def look_up_entropy_bits(counter: CountState, members: Ints, size: int, key: int) -> float:
    """Return `compute_entropy_bits` of `members[:size]`, whose salts sum to `key`."""
    slot = get_cache_slot(counter.cache_keys, key)
    if load(counter.cache_keys, slot) != key:
        bits = _count_entropy_bits(counter, members, size)
        store(counter.cache_keys, slot, key)
        store(counter.cache_values, slot + 1, bits)
    return load(counter.cache_values, slot + 1)  # type: ignore[no-any-return]


@subroutine
def compute_set_key(counter: CountState, members: Ints, size: int) -> int:
    """Return the cache key of the set `members[:size]`."""
    key = 0
    for position in range(size):
        key += load(counter.salts, load(members, position))
    return key


@subroutine
def compute_entropy_bits(counter: CountState, members: Ints, size: int) -> float:
    """Return K · H(`members[:size]`). Their table must have at most `limits.MAX_SEARCH_CELLS` cells."""
    return look_up_entropy_bits(counter, members, size, compute_set_key(counter, members, size)) if size else 0.0


@kernel
def compute_marginal_entropies(counter: CountState, member: Ints, entropies: Floats) -> None:
    """Write K · H of each variable to `entropies`. `member` is scratch space."""
    for variable in range(len(entropies)):
        member[0] = variable
        entropies[variable] = compute_entropy_bits(counter, member, 1)


@subroutine
def compute_complete_case_gain(counter: CountState, members: Ints, size: int) -> float:
    """Return n · I(x; y | S) over the n cases that observe every member. `members[:size]` is (*S, x, y)."""
    key = 3 * compute_set_key(counter, members, size - 2) + 5 * compute_set_key(counter, members[size - 2 :], 2)
    slot = get_cache_slot(counter.cache_keys, key)
    if counter.cache_keys[slot] == key:
        return counter.cache_values[slot + 1]  # type: ignore[no-any-return]
    sizes = counter.answer_sizes
    cells, table, gain = count_available_cases(counter, sizes, members, size), counter.table, 0.0
    y_size, x_size = sizes[members[size - 1]], sizes[members[size - 2]]
    for stratum in range(0, cells, y_size * x_size):
        cases = 0
        for x in range(x_size):
            margin = 0
            for y in range(y_size):
                margin += table[stratum + x * y_size + y]
                gain += compute_n_log_n(counter, table[stratum + x * y_size + y])
            gain -= compute_n_log_n(counter, margin)
            cases += margin
        for y in range(y_size):
            margin = 0
            for x in range(x_size):
                margin += table[stratum + x * y_size + y]
            gain -= compute_n_log_n(counter, margin)
        gain += compute_n_log_n(counter, cases)
    counter.cache_keys[slot], counter.cache_values[slot + 1] = key, gain
    return gain
