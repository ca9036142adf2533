"""Kernels that encode a data set as bit sets."""

import numpy as np

from dmnlang.arrays import Codes, Floats, Ints, Words
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import find_lanes_above, load, popcount, store
from dmnlang.splitmix import draw_uniform

FIRST, SIZE, ANSWER_SIZE, REFERENCE = range(4)


@kernel
def gather_codes(codes: Codes, variables: Ints, rows: Ints, gathered: Codes) -> None:
    """Set `gathered[i, j]` to `codes[variables[i], rows[j]]`, several times faster than `numpy.take`."""
    for i in range(len(variables)):
        source, target = codes[variables[i]], gathered[i]
        for j in range(len(rows)):
            store(target, j, load(source, load(rows, j)))


@kernel
def compute_row_hashes(codes: Codes, variables: Ints, keys: Words, hashes: Floats) -> None:
    """Write a hash in [0, 1) of each row's `codes` of `variables`. `keys` is scratch space for a block of rows."""
    for start in range(0, len(hashes), len(keys)):
        block = hashes[start : start + len(keys)]
        for row in range(len(block)):
            keys[row] = 0
        for variable in variables:
            column = codes[variable][start:]
            for row in range(len(block)):
                keys[row] = keys[row] * np.uint64(0x100000001B3) + np.uint64(column[row])
        for row in range(len(block)):
            block[row] = draw_uniform(keys[row:])


@subroutine
def _pack_state(codes: Codes, state: int, occupied: Codes, word_weights: Codes, bitset: Codes) -> int:
    """Write to `bitset` the occupied bits whose code is `state`, and return their weight."""
    weight = 0
    for v in range(len(occupied)):
        half_word = ~find_lanes_above(load(codes, v) ^ state, 0) & np.uint64(load(occupied, v))
        store(bitset, v, half_word)
        weight += popcount(half_word) * load(word_weights, v >> 1)
    return weight


@kernel
def pack_bitsets(
    codes: Codes, variables: Ints, occupied: Codes, word_weights: Codes, bitsets: Codes, bit_weights: Ints
) -> None:
    """Choose each variable's reference state, and write the `bitsets` and `bit_weights` of its other states.

    `variables` has the columns FIRST to REFERENCE. `codes` has a vector for each of them and each element of
    `occupied`, which masks the bits in use. It and the rows of `bitsets` are 32-bit half words.
    """
    for index in range(len(variables)):
        variable, vectors, max_weight = variables[index], codes[index * len(occupied) :], -1
        first, last_state = variable[FIRST], variable[SIZE] - 1
        if first < 0 or last_state == 0:
            continue
        for state in range(last_state + 1):  # for now, state 0 is the reference, and is overwritten by state 1
            bitset = first + max(state - 1, 0)
            bit_weights[bitset] = weight = _pack_state(vectors, state, occupied, word_weights, bitsets[bitset])
            if weight > max_weight and state < variable[ANSWER_SIZE]:
                max_weight, variable[REFERENCE] = weight, state
        for state in range(variable[REFERENCE]):
            bit_weights[first + state] = _pack_state(vectors, state, occupied, word_weights, bitsets[first + state])
