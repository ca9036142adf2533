"""Dividing weighted rows into groups of equal weight, so that a weighted count is a sum of popcounts."""

import numpy as np

from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.jit.vectors import LANES, allocate_vectors

type WeightGroups = list[tuple[int, Ints]]
"""Pairs of a weight and the rows whose bits carry it. Each group starts a new word of the bit sets."""


def group_by_binary_digits(weights: Ints) -> WeightGroups:
    """Put each row in the group of every power of two in its weight, so that weighted popcounts are exact."""
    powers = (1 << power for power in range(int(weights.max()).bit_length()))
    return [(power, rows) for power in powers if len(rows := np.flatnonzero(weights & power != 0))]


def group_by_rounded_weight(weights: Ints, total: float, dither: Floats) -> WeightGroups:
    """Scale the weights so that their sum fits 32 bits, and round them to a small set of values.

    Only the remainder modulo the weight of a few cases is rounded, without bias, to levels a factor 2^(1/3) apart.
    The rounding error is therefore far below the sampling error of any count.
    """
    scaled, case_weight = weights * (2.0**29 / int(weights.sum())), 2.0**29 / total
    quantum = 1 << int(4 * case_weight).bit_length()
    quanta = (scaled * (1 / quantum)).astype(np.int64)
    levels = np.unique(np.append(np.rint(quantum * 2 ** (-np.arange(19) / 3)), 0))
    positions = np.interp(scaled - quanta * quantum, levels, np.arange(len(levels))) + dither
    row_levels = np.minimum(positions.astype(np.uint8), len(levels) - 1)
    groups = [(power * quantum, rows) for power, rows in group_by_binary_digits(quanta)]
    level_rows = np.split(
        row_levels.argsort(kind="stable"), np.bincount(row_levels, minlength=len(levels)).cumsum()[:-1]
    )
    return groups + [(int(level), rows) for level, rows in zip(levels, level_rows, strict=True) if level and len(rows)]


def assign_bits(groups: WeightGroups) -> tuple[Codes, Ints, Codes]:
    """Return the weight of each word, the row at each bit, and the mask of the bits in use, in 32-bit half words."""
    lengths = [-(-len(rows) // 64) for _, rows in groups]
    word_weights = allocate_vectors(-(-sum(lengths) // LANES), np.uint32)
    word_weights.reshape(-1)[: sum(lengths)] = np.repeat([weight for weight, _ in groups], lengths)
    bit_rows, is_occupied = np.zeros(64 * sum(lengths), np.int64), np.zeros(64 * sum(lengths), bool)
    start = stop = 0
    for (_, rows), length in zip(groups, lengths, strict=True):
        stop = start + len(rows)
        bit_rows[start:stop], is_occupied[start:stop] = rows, True
        start += 64 * length
    stop += -stop % LANES
    return word_weights, bit_rows[:stop], np.packbits(is_occupied[:stop], bitorder="little").view(np.uint32)
