"""Arranging bit sets side by side in blocks of lanes, for counting by carry-save adders."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dmnlang.arrays import Codes, Ints, Words
from dmnlang.counting.index import BitsetIndex
from dmnlang.jit.vectors import LANES, allocate_vectors
from dmnlang.learning.interactions.lane_kernels import (
    MAX_BATCH_CASES,
    PLANE_COUNT,
    ROWS_PER_STRIP,
    AdderState,
    LaneBits,
    count_pairs,
    transpose_bitsets,
)

MAX_TILE_BYTES = 400_000
MIN_TILED_DENSITY = 0.04
LANE_BITS = np.uint64(1) << np.arange(LANES, dtype=np.uint64)
_BIT_POSITIONS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)


def list_weight_runs(cases: BitsetIndex) -> tuple[Words, Ints]:
    """Return the bit sets without padding words, one per row, and `LaneBits.runs`."""
    word_weights = cases.word_weights.reshape(-1)
    word_weights = word_weights[: np.count_nonzero(word_weights)]
    bits = np.ascontiguousarray(cases.bits.reshape(-1, cases.word_weights.size)[:, : len(word_weights)])
    ends = np.append(np.flatnonzero(word_weights[1:] != word_weights[:-1]) + 1, len(word_weights))
    return bits, np.column_stack([ends, word_weights[ends - 1].astype(np.int64)])


def split_into_blocks(variables: Ints) -> Ints:
    """Return `variables` in rows of `LANES`, padded with −1."""
    return np.append(variables, np.full(-len(variables) % LANES, -1)).reshape(-1, LANES)


class LaneBlocks:
    """The arrays of a `LaneBits`. It can be pickled, and shared between threads."""

    def __init__(self, bits: Words, runs: Ints, sizes: Ints, first: Ints, variables: Ints) -> None:
        self.variables = variables
        self.has_bitsets = (first[variables] >= 0) & (variables >= 0)
        lane_sizes = np.where(self.has_bitsets, sizes[variables], 1)
        heights = lane_sizes.max(axis=1)
        self.rows = np.append(0, heights.cumsum())
        row_blocks = np.repeat(np.arange(len(variables)), heights)
        self.row_states = (np.arange(self.rows[-1]) - self.rows[row_blocks])[:, None]
        self.row_variables = variables[row_blocks]
        self.has_state = self.row_states < lane_sizes[row_blocks]
        """With `row_states` and `row_variables`, indexed by row and lane."""
        self.bitsets = np.where(
            (self.row_states > 0) & self.has_state, first[self.row_variables] + self.row_states - 1, -1
        )

        strip_rows = self.bitsets[self.row_states[:, 0] > 0]
        self._strip_count = max(1, -(-len(strip_rows) // ROWS_PER_STRIP))
        case_bits = allocate_vectors((64 * bits.shape[1] + 1) * self._strip_count, np.uint8)
        transpose_bitsets(bits, strip_rows, case_bits)
        self._fields = {"sizes": sizes, "first": first, "bits": bits, "runs": runs, "case_bits": case_bits}
        self._fields["word_weights"] = runs[:, 1].astype(np.uint32)[
            runs[:, 0].searchsorted(np.arange(bits.shape[1]), "right")
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "struct"}

    @cached_property
    def struct(self) -> LaneBits:
        return LaneBits(variables=self.variables.astype(np.int32), rows=self.rows, **self._fields)

    def split_tiles(self, mask_density: float) -> list[tuple[int, int]]:
        """Return ranges of blocks whose case rows fit in the L2 cache, if counting them tile by tile is faster.

        Each tile lists a mask's cases again, which only pays if they are a large share of all cases.
        """
        block_count = len(self.variables)
        tile_strips = MAX_TILE_BYTES * self._strip_count // self.struct.case_bits.size
        if not 0 < 2 * tile_strips < self._strip_count or mask_density < MIN_TILED_DENSITY:
            return [(0, block_count)]
        tiles = (self.rows[:-1] - np.arange(block_count)) // (tile_strips * ROWS_PER_STRIP)
        return list(pairwise([*np.flatnonzero(np.diff(tiles, prepend=-1)).tolist(), block_count]))

    def create_adder(self) -> AdderState:
        return AdderState(
            lanes=self.struct,
            mask=np.empty(self.struct.bits.shape[1], np.uint64),
            word_start=0,
            word_stop=self.struct.bits.shape[1],
            bit_positions=_BIT_POSITIONS,
            case_indices=np.empty(MAX_BATCH_CASES + 96, np.int32),
            planes=allocate_vectors(self._strip_count * PLANE_COUNT, np.uint8),
        )

    def count_pairs(self, bitsets: Ints, counts: Codes) -> None:
        """Fill `counts` with a vector for each of `bitsets` and each row."""
        lane_masks = (self.has_bitsets @ LANE_BITS).astype(np.int64)
        batch = np.column_stack([np.arange(len(lane_masks)), self.rows[:-1], lane_masks])
        adder, step = self.create_adder(), 1 + 2**30 // self.struct.case_bits.size
        for start in range(0, len(bitsets), step):
            count_pairs(adder, batch, bitsets[start : start + step], counts[start * self.rows[-1] :])
