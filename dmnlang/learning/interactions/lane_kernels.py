"""Counting the cases of one cell in every state of many variables at once.

Each case has a row of bits, one for each non-reference state of each variable. The column sums of the rows of a cell's
cases are all those counts. Carry-save adders (Harley and Seal) take five operations per case for 256 columns, and read
no case outside the cell. Popcounts are used instead where they are cheaper: for few columns, or very many cases.
"""

from typing import Any

import numpy as np

from dmnlang.arrays import Codes, Ints, Sets, Words
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import copy_eight_lanes, count_trailing_zeros, load, popcount, store, zeros_like
from dmnlang.jit.structs import Struct
from dmnlang.jit.vectors import LANES

ROWS_PER_STRIP = 8
"""A strip is the 256 columns that fit in one vector of bytes."""
WORDS_PER_TILE = 8
"""The words of each bit set that are transposed together. Their part of a strip fits in the L1 cache."""
PLANE_COUNT = 16
"""Bits in a column's sum."""
MAX_BATCH_CASES = 1 << 12
"""The number of case indices that are listed and summed together."""
MAX_CACHED_WORDS = 400
"""With more words of cases, a strip no longer fits in the L2 cache."""
RANGE_WORDS = 1024
"""The words of cases that are counted together, so that the bit sets are read from memory only once."""
MAX_SPARSE_BITS_PER_WORD = 7
MIN_RUN_WORDS = 24
"""If the runs are shorter on average, weighting each word's popcount is faster than a loop for each run."""
BLOCK, TABLE_OFFSET, LANE_MASK = range(3)
"""The columns of a batch."""
_TOP_BIT = np.uint64(1 << 63)


class LaneBits(Struct):
    """Bit sets by case. Variables lie in blocks of `LANES`, and state 0 of a variable is its reference state.

    A block has one row of lanes for each state of its largest variable.
    """

    sizes: Ints
    first: Ints
    """Each variable's first row in `bits`, or −1 if it has no bit sets."""
    bits: Words
    runs: Ints
    """For each run of words with equal weight: its end, and the weight."""
    word_weights: Codes
    variables: Sets
    """Shape (blocks, LANES), padded with −1."""
    rows: Ints
    """Each block's first row."""
    case_bits: Codes
    """For each strip of the non-reference rows: a vector for each case, and a last one of zeros.

    Bit r of byte l stands for lane l of the strip's row r.
    """


class AdderState(Struct):
    """One thread's scratch space."""

    lanes: LaneBits
    mask: Words
    """The cases to count."""
    word_start: int
    word_stop: int
    """The range of `mask` to count. Counts are added to those of the earlier words."""
    bit_positions: Codes
    """For each byte value, the positions of its set bits."""
    case_indices: Codes
    planes: Codes
    """For each strip, a vector for each bit of the column sums; once transposed, for each byte of each row's sums."""


@kernel
def transpose_bitsets(bits: Words, bitsets: Ints, case_bits: Codes) -> None:
    """Fill in `LaneBits.case_bits`. `bitsets` has the bit set of each lane of each non-reference row, or −1."""
    for first_row in range(0, len(bitsets), ROWS_PER_STRIP):
        strip = case_bits[first_row // ROWS_PER_STRIP * (64 * bits.shape[1] + 1) :]
        for start in range(0, bits.shape[1], WORDS_PER_TILE):
            stop = min(start + WORDS_PER_TILE, bits.shape[1])
            for row in range(first_row, min(first_row + ROWS_PER_STRIP, len(bitsets))):
                for lane in range(LANES):
                    if bitsets[row, lane] >= 0:
                        _scatter_bytes(
                            bits[bitsets[row, lane]][start:stop], strip[64 * start + row - first_row :], lane
                        )
            for first_case in range(64 * start, 64 * stop, 8):
                _transpose_planes(strip, first_case)


@subroutine
def _scatter_bytes(words: Words, vectors: Codes, lane: int) -> None:
    """Write the bytes of `words` to `lane` of every eighth vector."""
    for index in range(len(words)):
        word, case = words[index], 64 * index
        vectors[case, lane], vectors[case + 8, lane] = word, word >> 8
        vectors[case + 16, lane], vectors[case + 24, lane] = word >> 16, word >> 24
        vectors[case + 32, lane], vectors[case + 40, lane] = word >> 32, word >> 40
        vectors[case + 48, lane], vectors[case + 56, lane] = word >> 48, word >> 56


@subroutine
def _swap_bits(a: Any, b: Any, factor: int, low_mask: int) -> tuple[Any, Any]:
    """Exchange the bits of `b` in `low_mask` with the other bits of `a`. Multiplying by `factor` aligns the two."""
    difference = ((a & 255 - low_mask) / factor ^ b) & low_mask
    return a ^ difference * factor, b ^ difference


@subroutine
def _transpose_planes(planes: Codes, first: int) -> None:
    """Transpose the 8 × 8 bit matrix in each byte lane of the eight vectors from `first`."""
    p0, p4 = _swap_bits(load(planes, first), load(planes, first + 4), 16, 0x0F)
    p1, p5 = _swap_bits(load(planes, first + 1), load(planes, first + 5), 16, 0x0F)
    p2, p6 = _swap_bits(load(planes, first + 2), load(planes, first + 6), 16, 0x0F)
    p3, p7 = _swap_bits(load(planes, first + 3), load(planes, first + 7), 16, 0x0F)
    _transpose_four_planes(planes, first, p0, p1, p2, p3)
    _transpose_four_planes(planes, first + 4, p4, p5, p6, p7)


@subroutine
def _transpose_four_planes(planes: Codes, first: int, p0: Any, p1: Any, p2: Any, p3: Any) -> None:
    p0, p2 = _swap_bits(p0, p2, 4, 0x33)
    p1, p3 = _swap_bits(p1, p3, 4, 0x33)
    p0, p1 = _swap_bits(p0, p1, 2, 0x55)
    p2, p3 = _swap_bits(p2, p3, 2, 0x55)
    store(planes, first, p0)
    store(planes, first + 1, p1)
    store(planes, first + 2, p2)
    store(planes, first + 3, p3)


@subroutine
def _add_two_rows(low: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Apply a full adder in each column. Return the new low bits and the carries."""
    parity = low ^ a
    return parity ^ b, low & a | parity & b


@subroutine
def _add_four_rows(ones: Any, twos: Any, rows: Codes, indices: Codes, start: int, offset: int) -> tuple[Any, Any, Any]:
    first, second = load(indices, start) + offset, load(indices, start + 1) + offset
    third, fourth = load(indices, start + 2) + offset, load(indices, start + 3) + offset
    ones, a = _add_two_rows(ones, load(rows, first), load(rows, second))
    ones, b = _add_two_rows(ones, load(rows, third), load(rows, fourth))
    twos, fours = _add_two_rows(twos, a, b)
    return ones, twos, fours


@subroutine
def _add_case_rows(adder: AdderState, case_count: int, first_strip: int, last_strip: int) -> None:
    """Sum the rows of `case_indices[:case_count]` into `planes`, and transpose them."""
    rows, indices, planes = adder.lanes.case_bits, adder.case_indices, adder.planes
    strip_length, depth = 64 * len(adder.mask) + 1, 4
    while case_count >> depth:
        depth += 1
    for i in range(16):
        store(indices, case_count + i, strip_length - 1)
    for strip in range(first_strip, last_strip + 1):
        offset, first_plane = strip * strip_length, strip * PLANE_COUNT
        for plane in range(first_plane, first_plane + (PLANE_COUNT if depth > 8 else 8)):
            store(planes, plane, 0)
        ones = twos = fours = eights = load(planes, first_plane)
        for group in range((case_count + 15) >> 4):
            ones, twos, a = _add_four_rows(ones, twos, rows, indices, 16 * group, offset)
            ones, twos, b = _add_four_rows(ones, twos, rows, indices, 16 * group + 4, offset)
            fours, first_carry = _add_two_rows(fours, a, b)
            ones, twos, a = _add_four_rows(ones, twos, rows, indices, 16 * group + 8, offset)
            ones, twos, b = _add_four_rows(ones, twos, rows, indices, 16 * group + 12, offset)
            fours, second_carry = _add_two_rows(fours, a, b)
            eights, carry = _add_two_rows(eights, first_carry, second_carry)
            for plane in range(first_plane + 4, first_plane + depth):
                partial_sum = load(planes, plane)
                store(planes, plane, partial_sum ^ carry)
                carry = partial_sum & carry
        store(planes, first_plane, ones)
        store(planes, first_plane + 1, twos)
        store(planes, first_plane + 2, fours)
        store(planes, first_plane + 3, eights)
        for first in range(first_plane, first_plane + depth, 8):
            _transpose_planes(planes, first)


@subroutine
def _list_two_bits(indices: Codes, count: int, word: Any, first_case: int) -> Any:
    """Write the cases of the two lowest set bits of `word` at `count`, and return the other bits."""
    store(indices, count, first_case + count_trailing_zeros(word | _TOP_BIT))
    word &= word - np.uint64(1)
    store(indices, count + 1, first_case + count_trailing_zeros(word | _TOP_BIT))
    return word & word - np.uint64(1)


@subroutine
def _list_two_bytes(indices: Codes, count: int, bit_positions: Codes, word: Any, first_case: int) -> int:
    """Write the cases of the two lowest bytes of `word` at `count`, and return the new count."""
    low, high = word & np.uint64(255), word >> np.uint64(8) & np.uint64(255)
    copy_eight_lanes(indices, count, bit_positions, low, first_case)
    copy_eight_lanes(indices, count + popcount(low), bit_positions, high, first_case + 8)
    return count + popcount(word & np.uint64(0xFFFF))


@subroutine
def _list_cases(adder: AdderState, start: int, stop: int, is_sparse: bool) -> tuple[int, int]:
    """List the set bits of `mask[start:stop]` until the batch is full. Return their count and the next word.

    Both variants write past the end of a word's cases, because a loop over single bits would be mispredicted.
    """
    indices, mask, bit_positions, count = adder.case_indices, adder.mask, adder.bit_positions, 0
    while start < stop and count < MAX_BATCH_CASES:
        word, case = load(mask, start), 64 * start
        if is_sparse:
            end = count + popcount(word)
            while word:
                word = _list_two_bits(indices, count + 2, _list_two_bits(indices, count, word, case), case)
                count += 4
            count = end
        else:
            count = _list_two_bytes(indices, count, bit_positions, word, case)
            count = _list_two_bytes(indices, count, bit_positions, word >> np.uint64(16), case + 16)
            count = _list_two_bytes(indices, count, bit_positions, word >> np.uint64(32), case + 32)
            count = _list_two_bytes(indices, count, bit_positions, word >> np.uint64(48), case + 48)
        start += 1
    return count, start


@subroutine
def _count_by_adders(adder: AdderState, batch: Ints, batch_size: int, table: Codes, cell: int, is_sparse: bool) -> None:
    lanes, rows, planes, word = adder.lanes, adder.lanes.rows, adder.planes, adder.word_start
    first_strip, last_strip = _find_strips(lanes, batch, batch_size)
    for run in range(len(lanes.runs)):
        end, weight = min(lanes.runs[run, 0], adder.word_stop), lanes.runs[run, 1]
        while word < end:
            case_count, word = _list_cases(adder, word, end, is_sparse)
            if not case_count:
                continue
            _add_case_rows(adder, case_count, first_strip, last_strip)
            for i in range(batch_size):
                block = batch[i, BLOCK]
                height = rows[block + 1] - rows[block]
                offset = batch[i, TABLE_OFFSET] + cell * height
                store(table, offset, load(table, offset) + case_count * weight)
                for state in range(1, height):
                    row = rows[block] - block + state - 1
                    plane = (row >> 3) * PLANE_COUNT + (row & 7)
                    sums = zeros_like(table) + load(planes, plane)
                    if case_count > 255:
                        sums += (zeros_like(table) + load(planes, plane + 8)) * 256
                    store(table, offset + state, load(table, offset + state) + sums * weight)


@subroutine
def _has_short_runs(adder: AdderState) -> bool:
    return len(adder.mask) < MIN_RUN_WORDS * len(adder.lanes.runs)


@subroutine
def _weigh_intersection(adder: AdderState, bits: Words) -> int:
    """Return the total weight of the cases in both `adder.mask` and `bits`, within the adder's range of words."""
    mask, runs, weights, start, total = adder.mask, adder.lanes.runs, adder.lanes.word_weights, adder.word_start, 0
    if _has_short_runs(adder):
        for word in range(np.uint64(start), np.uint64(adder.word_stop)):
            total += popcount(mask[word] & bits[word]) * weights[word]
        return total
    for run in range(len(runs)):
        case_count, stop = 0, min(runs[run, 0], adder.word_stop)
        for word in range(np.uint64(start), np.uint64(stop)):
            case_count += popcount(mask[word] & bits[word])
        total += case_count * runs[run, 1]
        start = max(start, stop)
    return total


@subroutine
def _count_by_popcount(adder: AdderState, batch: Ints, batch_size: int, table: Codes, cell: int) -> None:
    lanes, total = adder.lanes, _weigh_intersection(adder, adder.mask)
    for i in range(batch_size):
        block, lane_mask = batch[i, BLOCK], np.uint64(batch[i, LANE_MASK])
        offset = batch[i, TABLE_OFFSET] + cell * (lanes.rows[block + 1] - lanes.rows[block])
        store(table, offset, load(table, offset) + total)
        while lane_mask:
            lane = count_trailing_zeros(lane_mask)
            lane_mask &= lane_mask - np.uint64(1)
            variable = lanes.variables[block, lane]
            for state in range(1, lanes.sizes[variable]):
                table[offset + state, lane] += _weigh_intersection(adder, lanes.bits[lanes.first[variable] + state - 1])


@subroutine
def _find_strips(lanes: LaneBits, batch: Ints, batch_size: int) -> tuple[int, int]:
    """Return the first and last strip that hold a row of the batch. Reference rows are in no strip."""
    start, stop = batch[0, BLOCK], batch[batch_size - 1, BLOCK] + 1
    return (lanes.rows[start] - start) // ROWS_PER_STRIP, (lanes.rows[stop] - stop - 1) // ROWS_PER_STRIP


@subroutine
def count_masked_cases(adder: AdderState, batch: Ints, batch_size: int, table: Codes, cell: int) -> None:
    """Count the cases of `adder.mask` in each state of the blocks in `batch[:batch_size]`.

    Part number `cell` of each block's table gets a vector for each state; the reference state's is the count of all.
    """
    lanes, mask, rows = adder.lanes, adder.mask, adder.lanes.rows
    column_count = 0
    for i in range(batch_size):
        height = rows[batch[i, BLOCK] + 1] - rows[batch[i, BLOCK]]
        column_count += popcount(np.uint64(batch[i, LANE_MASK])) * (height - 1)
        for state in range(0 if adder.word_start else height):
            store(table, batch[i, TABLE_OFFSET] + cell * height + state, 0)
    word_count, case_count = adder.word_stop - adder.word_start, 0
    for word in range(np.uint64(adder.word_start), np.uint64(adder.word_stop)):
        case_count += popcount(mask[word])
    first_strip, last_strip = _find_strips(lanes, batch, batch_size)
    nanoseconds_per_row = 0.5 if len(mask) < MAX_CACHED_WORDS else 2.0
    adder_nanoseconds = min(8.0 * word_count, 2.0 * case_count + word_count)
    adder_nanoseconds += case_count * (last_strip + 1 - first_strip) * nanoseconds_per_row
    adder_nanoseconds += 30 * (len(lanes.runs) - 1)
    column_nanoseconds = 0.25 * word_count + 6 if _has_short_runs(adder) else 0.2 * word_count + 6 * len(lanes.runs)
    if column_count * column_nanoseconds < adder_nanoseconds:
        _count_by_popcount(adder, batch, batch_size, table, cell)
    else:
        _count_by_adders(adder, batch, batch_size, table, cell, case_count < MAX_SPARSE_BITS_PER_WORD * word_count)


@kernel
def count_pairs(adder: AdderState, batch: Ints, bitsets: Ints, counts: Codes) -> None:
    """Count each of `bitsets` with every row, into consecutive parts of `counts`. `batch` must list every block."""
    lanes, adder.word_stop = adder.lanes, 0
    while advance_word_range(adder):
        for index in range(len(bitsets)):
            mask, source = (
                adder.mask[adder.word_start : adder.word_stop],
                lanes.bits[bitsets[index]][adder.word_start :],
            )
            for word in range(len(mask)):
                mask[word] = source[word]
            count_masked_cases(adder, batch, len(batch), counts[index * lanes.rows[-1] :], 0)


@subroutine
def advance_word_range(adder: AdderState) -> bool:
    """Move the adder to its next range of words; return False if there is none."""
    adder.word_start, adder.word_stop = adder.word_stop, min(adder.word_stop + RANGE_WORDS, len(adder.mask))
    return adder.word_start < adder.word_stop
