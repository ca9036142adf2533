"""Laying out the cases for the screen, and running it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.index import BitsetIndex
from dmnlang.counting.kernels import MAX_SCOPE_SIZE
from dmnlang.jit.vectors import LANES, allocate_vectors
from dmnlang.learning.interactions.budget import WorkModel
from dmnlang.learning.interactions.lanes import LANE_BITS, LaneBlocks, list_weight_runs, split_into_blocks
from dmnlang.learning.interactions.scores import StateScores
from dmnlang.learning.interactions.screen_kernels import BATCH_CELLS, screen_sets
from dmnlang.learning.interactions.screen_state import LaneIndex, ScreenState
from dmnlang.progress import get_observer

MAX_SCREEN_CELLS = 1 << 14
"""A set with a larger table passes the screen unexamined."""
MAX_PAIR_CACHE_BYTES = 1 << 28


class LaneLayout:
    """The variables of `order` as the screen reads them; −1 is an unused lane. It can be pickled and shared."""

    def __init__(self, cases: BitsetIndex, order: Ints, scores: StateScores) -> None:
        self.order, variables = order, split_into_blocks(order)
        self.blocks = blocks = LaneBlocks(*list_weight_runs(cases), cases.sizes, cases.first, variables)
        self.density = WorkModel.from_index(cases).density
        margins = np.append(cases.bit_weights, 0)[blocks.bitsets]
        margins[blocks.rows[:-1]] = cases.bit_total
        values, answer_counts = _move_reference_first(cases, scores), scores.answer_counts
        lane_scores = values.take(scores.offsets[blocks.row_variables] + blocks.row_states, mode="clip")
        is_included = blocks.has_state & (blocks.row_variables >= 0) & ~np.isnan(lane_scores)
        is_varying = (variables >= 0) & (answer_counts[variables] > 1)
        row_heights = is_included.any(axis=1) * (blocks.row_states[:, 0] + 1)
        self._fields: dict[str, Any] = {
            "answer_counts": answer_counts,
            "entropies": cases.entropies,
            "is_ordered": scores.is_ordered,
            "score_offsets": scores.offsets,
            "scores": values,
            "scale": cases.total / cases.bit_total,
            "total": float(cases.total),
            "slack": 0.999 if cases.exact_bits else 0.75,
            "included_heights": np.maximum.reduceat(row_heights, blocks.rows[:-1]),
            "counts": margins.astype(np.int32),
            "count_offsets": np.append(0, np.full(len(cases.bit_weights), -1)),
            "included": -is_included.astype(np.int32),
            "lane_scores": np.where(is_included, lane_scores, 0).astype(np.float32),
            "dfs": (answer_counts[variables] - 1).astype(np.float32),
            "lane_entropies": np.where(is_varying, cases.entropies[variables], -np.inf).astype(np.float32),
            "trend_barriers": np.where(scores.is_ordered[variables], 0, np.inf).astype(np.float32),
            "unscreened": ((variables >= 0) & ~blocks.has_bitsets) @ LANE_BITS,
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lanes"}

    @cached_property
    def lanes(self) -> LaneIndex:
        return LaneIndex(layout=self.blocks.struct, **self._fields)

    def cache_pair_counts(self, variable: int | None = None) -> None:
        """Count the pairs of `variable`, or of all variables, with every lane, unless that exceeds the cache size.

        Call it before screening many prefixes that share variables. It does nothing if pairs are already cached.
        """
        lanes, layout = self.lanes, self.blocks.struct
        margins, bitsets = lanes.counts, np.arange(len(layout.bits))
        if variable is not None:
            bitsets = layout.first[variable] + np.arange((layout.sizes[variable] - 1) * (layout.first[variable] >= 0))
        if len(margins) > layout.rows[-1] or (len(bitsets) + 1) * margins.nbytes > MAX_PAIR_CACHE_BYTES:
            return
        self._fields["counts"] = lanes.counts = allocate_vectors((len(bitsets) + 1) * len(margins), np.int32, np.empty)
        lanes.counts[: len(margins)] = margins
        lanes.count_offsets[bitsets + 1] = len(margins) * np.arange(1, len(bitsets) + 1)
        self.blocks.count_pairs(bitsets, lanes.counts[len(margins) :])


def _move_reference_first(cases: BitsetIndex, scores: StateScores) -> Floats:
    """Return `scores.values` in the state order of `LaneIndex`."""
    owners = np.repeat(np.arange(len(cases.sizes)), cases.sizes)
    states, references = np.arange(len(owners)) - scores.offsets[owners], cases.reference[owners]
    return scores.values[scores.offsets[owners] + np.where(states == 0, references, states - (states <= references))]


def _label_blocks(variables: Ints, component: Ints) -> Ints:
    """Return the component of each block of `variables` that lies in one, and −1 for the others."""
    labels = component[np.where(variables >= 0, variables, variables.max(axis=1, keepdims=True))]
    return np.where((labels == labels[:, :1]).all(axis=1), labels[:, 0], -1)


class Screener:
    """Screens sets of up to `member_count` variables, on one thread.

    With `component`, the last member must depend on the prefix and lie in another component. Without it, all
    members must interact.
    """

    def __init__(
        self, layout: LaneLayout, member_count: int, bits_per_df: float, component: Ints | None = None
    ) -> None:
        lanes, sizes, variables = layout.lanes, layout.blocks.struct.sizes, layout.blocks.variables
        cell_count = min(MAX_SCREEN_CELLS, int(sizes.max()) ** member_count)
        observed, fitted, trend = allocate_vectors(3 * cell_count, np.float32, np.empty).reshape(3, -1, LANES)
        self._tiles = layout.blocks.split_tiles(layout.density ** (member_count - 1))
        self._state = ScreenState(
            lanes=lanes,
            adder=layout.blocks.create_adder(),
            tests_interaction=component is None,
            bits_per_df=bits_per_df,
            discounts=np.empty(0),
            component=np.arange(len(sizes)) if component is None else component,
            block_component=np.full(len(variables), -1) if component is None else _label_blocks(variables, component),
            first_block=0,
            stop_block=0,
            hits=np.empty((variables.size + 1024, member_count), np.int32),
            hit_count=0,
            prefix=np.empty(member_count, np.int64),
            member_count=0,
            cell_count=0,
            df=0.0,
            offset=0.0,
            max_bits=0.0,
            trend_threshold=0.0,
            included_count=0,
            included_cells=np.empty(cell_count, np.int64),
            score_products=np.empty(cell_count),
            block_discounts=np.zeros(variables.shape, np.float32),
            discounted_df=0.0,
            batch=np.empty((BATCH_CELLS, 3), np.int64),
            table=allocate_vectors(cell_count + BATCH_CELLS, np.int32, np.empty),
            observed=observed,
            fitted=fitted,
            trend=trend,
            shape=np.empty(2 * MAX_SCOPE_SIZE, np.int64),
        )

    def iterate_hits(
        self, prefixes: Sets, offsets: Floats, first_positions: Ints, discounts: Floats | None = None
    ) -> Iterator[Sets]:
        """Yield the sets that pass, in batches. The caller may tighten `offsets` and `discounts` between batches."""
        state = self._state
        if discounts is not None:
            state.discounts = discounts
        for state.first_block, state.stop_block in self._tiles:
            start = 0
            while start < len(prefixes):
                state.hit_count = 0
                start = screen_sets(state, prefixes, offsets, first_positions, start)
                get_observer().advance("screening", start, None)
                if state.hit_count:
                    yield state.hits[: state.hit_count].copy()
