"""Finding the distinct rows of a table of codes, in time linear in its size."""

from collections.abc import Sequence

import numpy as np

from dmnlang.arrays import Codes, Ints, Words
from dmnlang.jit import kernel, subroutine
from dmnlang.splitmix import GOLDEN_GAMMA

_PREFETCHED_ROWS, _PACKED_ROWS = 256, 2048


def find_distinct_rows(codes: Codes, sizes: Sequence[int] | Ints) -> tuple[Ints, Ints]:
    """Return the first row of each group of equal rows, in ascending order, and each row's index among them.

    `codes` has the shape (variables, rows), and the codes of variable i are in `range(sizes[i])`.

    >>> find_distinct_rows(np.uint8([[1, 0, 1, 0], [2, 1, 2, 0]]), [2, 3])
    (array([0, 1, 3]), array([0, 1, 0, 2]))
    """
    row_count, widths = codes.shape[1], np.array([int(size - 1).bit_length() for size in sizes], np.int64)
    keys = np.zeros((int(widths.sum()) // (65 - int(widths.max(initial=1))) + 1, row_count), np.uint64)
    slots = np.zeros(1 << (3 * row_count // 2).bit_length(), np.int64)
    first_rows, groups = np.empty(row_count, np.int64), np.empty(row_count, np.int64)
    group_count = _group_rows(np.ascontiguousarray(codes), widths, keys, slots, first_rows, groups)
    return first_rows[:group_count], groups


@subroutine
def _hash_rows(keys: Words, word_count: int, slots: Ints, start: int, hashes: Ints) -> int:
    """Write the `hashes` of a block of rows from `start`, and read their `slots`, so that the cache misses overlap.

    The result has no meaning: storing it keeps the reads from being optimized away.
    """
    checksum = 0
    for row in range(start, min(start + _PREFETCHED_ROWS, len(hashes))):
        digest = np.uint64(0)
        for word in range(word_count):
            digest = (digest + keys[word, row]) * GOLDEN_GAMMA
            digest = (digest ^ digest >> np.uint64(32)) * GOLDEN_GAMMA
        hashes[row] = np.int64(digest >> np.uint64(32))
    for row in range(start, min(start + _PREFETCHED_ROWS, len(hashes))):
        checksum += slots[(hashes[row] + 1) & (len(slots) - 1)]
    return checksum


@subroutine
def _pack_rows(codes: Codes, widths: Ints, keys: Words) -> int:
    """Pack the codes of each row into the zeroed `keys`, `widths` bits each. Return the number of words used."""
    word = 0
    for start in range(0, codes.shape[1], _PACKED_ROWS):
        word = shift = 0
        for variable in range(len(widths)):
            if shift + widths[variable] > 64:
                word, shift = word + 1, 0
            key, column = keys[word][start:], codes[variable][start : start + _PACKED_ROWS]
            for row in range(len(column) if widths[variable] else 0):
                key[row] |= np.uint64(column[row]) << np.uint64(shift)
            shift += widths[variable]
    return word + 1


@kernel
def _group_rows(codes: Codes, widths: Ints, keys: Words, slots: Ints, first_rows: Ints, groups: Ints) -> int:
    """Pack each row into the zeroed `keys`, group them in the zeroed hash table `slots`, and count the groups."""
    last_word = _pack_rows(codes, widths, keys) - 1
    group_count = 0
    for row in range(len(groups)):
        if row % _PREFETCHED_ROWS == 0:
            first_rows[group_count] = _hash_rows(keys, last_word + 1, slots, row, groups)
        slot = groups[row]
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] == 0:
                slots[slot], first_rows[group_count], groups[row] = row + 1, row, group_count
                group_count += 1
                break
            other, word = slots[slot] - 1, 0
            while word <= last_word and keys[word, other] == keys[word, row]:
                word += 1
            if word > last_word:
                groups[row] = groups[other]
                break
    return group_count
