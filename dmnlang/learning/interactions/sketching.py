"""A probabilistic screen for triples with many degrees of freedom, whose cost does not grow with their tables.

A variable's sketch has one bit for each of P sampled pairs of cases: whether the two agree. The third cumulant of three
sketches estimates the squared norm of the variables' additive (Lancaster) interaction, whatever its pattern. As a
z-score it is standard normal without interaction, and otherwise has a mean of about √(P / df) · G² / K.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets, Words
from dmnlang.counting.index import BitsetIndex, hash_rows
from dmnlang.counting.index_kernels import gather_codes
from dmnlang.jit.vectors import LANES, allocate_vectors
from dmnlang.learning.interactions.lanes import LaneBlocks, split_into_blocks
from dmnlang.learning.interactions.scores import StateScores, count_states
from dmnlang.learning.interactions.sketch_kernels import SketchState, screen_triples, thin_states
from dmnlang.progress import get_observer

PAIRS_PER_CASE, MIN_SAMPLED_CASES = 16, 2048
"""The pairs come from a sample of the cases, since gathering all of them can take longer than the screen."""
VARIABLE_COUNTS, MIN_Z_SCORES = (40, 200), (2.3, 3.0)
"""The z-score that a triple needs is interpolated between these points. A short scan can afford more exact fits."""


class Sketches:
    """Sketches of `variables`, which must have bit sets. It can be pickled, and shared between threads."""

    def __init__(
        self, cases: BitsetIndex, scores: StateScores, variables: Ints, pair_count: int, min_df: float
    ) -> None:
        """`pair_count` must suffice for triples with `min_df` degrees of freedom. No others are screened."""
        self._variables, self._dfs, self._min_df = variables, scores.answer_counts[variables] - 1, min_df
        bits, positions = _compare_cases(cases, scores, variables, pair_count), np.arange(len(variables))
        lanes, bit_count = split_into_blocks(positions), 64 * bits.shape[1]
        self._blocks = LaneBlocks(bits, np.array([[bits.shape[1], 1]]), np.full(len(bits), 2), positions, lanes)
        counts = allocate_vectors(len(variables) * 2 * len(lanes), np.int32, np.empty)
        self._blocks.count_pairs(positions, counts)
        product_means = counts[1::2].reshape(len(variables), -1) / np.float32(bit_count)
        means = np.where(lanes >= 0, product_means.diagonal()[lanes], 0)
        covariances = product_means - np.outer(product_means.diagonal(), means)
        self._fields: dict[str, Any] = {
            "position_count": len(variables),
            "min_z": np.interp(len(variables), VARIABLE_COUNTS, MIN_Z_SCORES),
            "bit_count": float(bit_count),
            "means": means.astype(np.float32),
            "deviations": np.sqrt(means * (1 - means)).astype(np.float32),
            "covariances": covariances.astype(np.float32).reshape(-1, LANES),
        }

    def iterate_hits(self, prefixes: Ints, first_positions: Ints) -> Iterator[Sets]:
        """Yield the passing triples of the `prefixes` that can be screened, and advance their `first_positions`.

        A prefix is two ascending positions in `variables`, which must be sorted by their number of answers.
        """
        rows = np.flatnonzero(prefixes[:, 1] + 1 < len(self._variables))
        first, second = prefixes[rows].T
        rows = rows[self._dfs[first] * self._dfs[second] * self._dfs[second + 1] >= self._min_df]
        block_count = len(self._blocks.variables)
        state = SketchState(
            adder=self._blocks.create_adder(),
            batch=np.empty((block_count, 3), np.int64),
            counts=allocate_vectors(2 * block_count, np.int32),
            hits=np.empty((len(self._variables) + 1024, 3), np.int32),
            hit_count=0,
            **self._fields,
        )
        selected, advanced, start = prefixes[rows], first_positions[rows], 0
        while start < len(rows):
            state.hit_count = 0
            start = screen_triples(state, selected, advanced, start)
            get_observer().advance("screening", start, None)
            if state.hit_count:
                yield self._variables[state.hits[: state.hit_count]].astype(np.int32)
        first_positions[rows] = advanced


def _compare_cases(cases: BitsetIndex, scores: StateScores, variables: Ints, pair_count: int) -> Words:
    """Return a sketch of at least `pair_count` bits for each of `variables`.

    A pair is a case and one that follows it closely in a pseudo-random cyclic order. Agreements in a common state are
    thinned out to the rate of an even distribution, so that the state does not hide an interaction of the others.
    """
    all_codes, rng = cases.codes.reshape(len(cases.sizes), -1), np.random.default_rng(0)
    case_count = 64 * max(1, int(min(cases.total, max(pair_count / PAIRS_PER_CASE, MIN_SAMPLED_CASES))) // 64)
    rows = _sample_rows(cases.weights, hash_rows(all_codes), case_count)[rng.permutation(case_count)]
    codes = np.empty((len(variables), case_count), np.uint8)
    gather_codes(all_codes, variables, rows, codes)

    counts = np.where(np.isnan(scores.values), 0.0, count_states(cases))
    even_counts = np.add.reduceat(counts, scores.offsets[:-1]) / scores.answer_counts
    rates = np.repeat(even_counts, cases.sizes) / np.where(counts > 0, counts, np.inf)
    thinned = np.empty_like(codes)
    thin_states(codes, scores.offsets[variables], rates, rng.random(case_count + len(variables)), thinned)
    shifts = range(1, 1 + -(-pair_count // case_count))
    cyclic = np.tile(codes, 2 + len(shifts) // case_count)
    agreements = [np.packbits(thinned == cyclic[:, shift : shift + case_count], axis=1) for shift in shifts]
    return np.hstack(agreements).view(np.uint64)


def _sample_rows(weights: Ints, hashes: Floats, count: int) -> Ints:
    """Return `count` rows in proportion to their `weights`. The rows' `hashes` decide the rounding and the order."""
    rows = np.arange(len(weights)).repeat((weights * (count / int(weights.sum())) + hashes).astype(np.int64))
    return np.resize(rows[hashes[rows].argsort()], count)
