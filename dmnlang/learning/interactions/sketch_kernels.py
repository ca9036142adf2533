"""The third cumulants of all triples of binary sketches, as z-scores."""

from math import sqrt
from typing import Any

import numpy as np

from dmnlang.arrays import Codes, Floats, Ints, Sets
from dmnlang.counting.kernels import WORK_PER_KERNEL_CALL
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import count_trailing_zeros, find_lanes_above, load, popcount, zeros_like
from dmnlang.jit.structs import Struct
from dmnlang.jit.vectors import LANES
from dmnlang.learning.interactions.lane_kernels import BLOCK, LANE_MASK, TABLE_OFFSET, AdderState, count_masked_cases

NO_STATE = 255
MAX_HIT_SHARE = 0.05
"""If more of a prefix's triples pass, the lane screen is cheaper than fitting them."""


class SketchState(Struct):
    """The sketches' moments, and one thread's scratch space. Variable v of `adder.lanes` is at position v."""

    adder: AdderState
    position_count: int
    min_z: float
    bit_count: float
    """The length of a sketch."""
    means: Floats
    """A vector for each block."""
    deviations: Floats
    covariances: Floats
    """For each position, a vector for each block."""
    batch: Ints
    counts: Codes
    hits: Sets
    """Triples of positions."""
    hit_count: int


@kernel
def thin_states(codes: Codes, offsets: Ints, rates: Floats, uniform_draws: Floats, thinned: Codes) -> None:
    """Keep each code with the probability `rates[offset + code]`, and otherwise replace it by one that is no state."""
    for row in range(len(codes)):
        source, target, row_rates, draws = codes[row], thinned[row], rates[offsets[row] :], uniform_draws[row:]
        for case in range(len(source)):
            target[case] = source[case] | NO_STATE * (draws[case] >= row_rates[source[case]])


@subroutine
def _get_entry(vectors: Floats, position: int) -> Any:
    return vectors[position // LANES, position % LANES]


@subroutine
def _test_prefix(state: SketchState, a: int, b: int) -> int:
    """Leave in `batch` the lanes after `b` whose triple with `a` and `b` passes. Return the number of blocks."""
    batch, means, mask, bits = state.batch, state.means, state.adder.mask, state.adder.lanes.bits
    first_block = (b + 1) // LANES
    batch_size = len(means) - first_block
    for i in range(batch_size):
        start = (first_block + i) * LANES
        batch[i, BLOCK], batch[i, TABLE_OFFSET] = first_block + i, 2 * i
        batch[i, LANE_MASK] = (1 << min(state.position_count - start, LANES)) - (1 << max(b + 1 - start, 0))
    first, second = bits[a], bits[b]
    for word in range(len(mask)):
        mask[word] = first[word] & second[word]
    count_masked_cases(state.adder, batch, batch_size, state.counts, 0)

    covariances_a, covariances_b = state.covariances[a * len(means) :], state.covariances[b * len(means) :]
    mean_a, mean_b = _get_entry(means, a), _get_entry(means, b)
    mean_ab = _get_entry(covariances_a, b) + mean_a * mean_b
    limit = state.min_z * _get_entry(state.deviations, a) * _get_entry(state.deviations, b) / sqrt(state.bit_count)
    for i in range(batch_size):
        block, mean_abc = first_block + i, (zeros_like(means) + load(state.counts, 2 * i + 1)) * (1 / state.bit_count)
        cumulants = mean_abc - load(means, block) * mean_ab
        cumulants -= load(covariances_b, block) * mean_a + load(covariances_a, block) * mean_b
        batch[i, LANE_MASK] &= np.int64(find_lanes_above(cumulants, load(state.deviations, block) * limit))
    return batch_size


@kernel
def screen_triples(state: SketchState, prefixes: Ints, first_positions: Ints, start: int) -> int:
    """From prefix `start`, append to `hits` the triples whose z exceeds `min_z`. Return the next prefix.

    A prefix is two ascending positions. Its entry in `first_positions` is advanced past the sketched positions,
    unless too many of its triples pass; then none is appended.
    """
    batch, hits, work = state.batch, state.hits, 0
    for row in range(start, len(prefixes)):
        if state.hit_count + state.position_count > len(hits) or work > WORK_PER_KERNEL_CALL:
            return row
        a, b, pass_count = prefixes[row, 0], prefixes[row, 1], 0
        batch_size = _test_prefix(state, a, b)
        work += (batch_size + 4) * len(state.adder.mask)
        for i in range(batch_size):
            pass_count += popcount(np.uint64(batch[i, LANE_MASK]))
        if pass_count <= 4 + MAX_HIT_SHARE * (state.position_count - b):
            first_positions[row] = state.position_count
            for i in range(batch_size):
                mask = batch[i, LANE_MASK]
                while mask:
                    hits[state.hit_count, 0], hits[state.hit_count, 1] = a, b
                    hits[state.hit_count, 2] = batch[i, BLOCK] * LANES + count_trailing_zeros(np.uint64(mask))
                    state.hit_count, mask = state.hit_count + 1, mask & mask - 1
    return len(prefixes)
