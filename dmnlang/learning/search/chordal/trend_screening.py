"""Screening the pairs of variables in different components for a trend, by blocked matrix products."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce
from itertools import pairwise
from math import sqrt
from operator import iadd

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.index import BitsetIndex
from dmnlang.distribution.information import G2_PER_BIT
from dmnlang.graphs.chordal import Graph
from dmnlang.learning.parameters.trend_score_kernels import assign_midranks
from dmnlang.learning.parameters.trend_state import DIRECTION
from dmnlang.learning.search.chordal.search import ChordalSearch
from dmnlang.learning.search.chordal.trend_kernels import SCORE_TEST_SLACK, Features, TrendSearchState, expand_codes
from dmnlang.progress import get_observer

MAX_PAIRS_PER_VARIABLE = 32
MAX_FEATURE_ENTRIES, BLOCK_ENTRIES = 1 << 26, 1 << 23
"""The bounds on the feature values, and on their correlations, that are in memory at once."""
_FIXED_WORK, _WORK_PER_VARIABLE, _WORK_PER_FEATURE, _WORK_PER_PRODUCT = 200_000, 15_000, 0.7, 0.016
_WORK_PER_PAIR = 3000


def screen_disconnected_pairs(search: ChordalSearch, state: TrendSearchState, link_cost: float) -> tuple[Sets, bool]:
    """Return the pairs in different components whose trend link may pay, and whether weaker ones were left out.

    The statistic is K times the squared correlation of the midranks. An unordered variable has one feature for each
    state, and their squared correlations are summed.
    """
    labels, free_scores, trends = _label_components(search.graph), state.free_scores, state.trends
    members = np.flatnonzero(free_scores >= 0)
    is_in_largest = labels[members] == np.bincount(labels[members], minlength=1).argmax()
    members, outside_count = members[np.argsort(is_in_largest, kind="stable")], int((~is_in_largest).sum())
    labels = labels[members]
    if not _is_screen_faster(search.cases, free_scores[members], outside_count):
        rows, columns = np.nonzero(np.triu(labels[:outside_count, None] != labels))
        return np.sort(members[np.column_stack([rows, columns])], axis=1).astype(np.int32), False
    features = [
        _encode_states(trends.scales[v], trends.sizes[v], search.counter.count_table([v])) for v in members.tolist()
    ]
    starts = np.cumsum([0, *map(len, features)])
    costs = ((free_scores[members] + 0.5) * search.state.parameter_bits + link_cost / 2).astype(np.float32)
    block_size = max(1, BLOCK_ENTRIES * len(members) // int(starts[-1]) ** 2)
    ranges = list(pairwise([*range(0, outside_count, block_size), outside_count]))
    blocks = _iterate_correlations(
        search.cases, members, features, [slice(*starts[[*ends]].tolist()) for ends in ranges]
    )
    found, is_truncated = [], False
    for (first, stop), gains in zip(ranges, blocks, strict=True):
        count, offsets = stop - first, starts[first:] - starts[first]
        gains *= gains
        if offsets[-1] > len(offsets) - 1:
            gains = np.add.reduceat(np.add.reduceat(gains, offsets[:count], axis=0), offsets[:-1], axis=1)
        gains *= SCORE_TEST_SLACK * search.cases.total / G2_PER_BIT
        gains -= costs[first:]
        rows, columns = np.nonzero(gains > costs[first : first + count, None])
        is_candidate = (rows < columns) & (labels[first + rows] != labels[first + columns])
        rows, columns = rows[is_candidate], columns[is_candidate]
        order = np.lexsort((-gains[rows, columns].round(2), rows))
        is_kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < MAX_PAIRS_PER_VARIABLE
        found.append(members[first + np.column_stack([rows, columns])[order[is_kept]]])
        is_truncated |= not is_kept.all()
        get_observer().advance("screening for trend links", first + count, outside_count)
    return np.sort(np.concatenate(found), axis=1).astype(np.int32), is_truncated


def _is_screen_faster(index: BitsetIndex, free_scores: Ints, outside_count: int) -> bool:
    """Return whether matrix products take less work than a table for each pair with one of the first variables."""
    feature_counts = np.where(free_scores > 0, free_scores + 2, 1)
    feature_count, outside_feature_count = int(feature_counts.sum()), int(feature_counts[:outside_count].sum())
    row_work = feature_count * (_WORK_PER_FEATURE + _WORK_PER_PRODUCT * outside_feature_count)
    screen_work = _FIXED_WORK + _WORK_PER_VARIABLE * len(free_scores) + row_work * len(index.weights)
    pair_count = outside_count * (len(free_scores) - (outside_count + 1) / 2)
    return screen_work < pair_count * (index.estimate_table_work(2) + _WORK_PER_PAIR)


def _label_components(graph: Graph) -> Ints:
    """Return for each node the lowest node of its connected component."""
    labels = [-1] * len(graph)
    for root in range(len(graph)):
        pending = [root]
        while pending:
            if labels[node := pending.pop()] < 0:
                labels[node] = root
                pending += graph[node]
    return np.array(labels)


def _encode_states(scale: Ints, size: int, counts: Floats) -> Features:
    """Return centered features (features × codes) of unit length, given the `counts` of the codes.

    `scale` is the variable's row of `TrendState.scales`. A blank, whose code is `size`, gets 0.
    """
    answers, total = counts[:size], max(counts[:size].sum(), 1e-9)
    if scale[DIRECTION]:
        values = np.empty((1, size))
        assign_midranks(values[0], answers, scale)
        values /= sqrt(total)
    else:
        values = (np.eye(size) - answers[:, None] / total) / np.sqrt(np.maximum(answers, 1e-9))[:, None]
    features = np.zeros((len(values), len(counts)), np.float32)
    features[:, :size] = values
    return features


def _expand_features(index: BitsetIndex, members: Ints, features: Sequence[Features], rows: slice) -> Features:
    """Return the value of each feature of `members` in `rows`, times the square root of the row's weight."""
    codes, roots = (
        index.codes.reshape(len(index.sizes), -1),
        np.sqrt(index.weights[rows] * index.unit, dtype=np.float32),
    )
    block, start = np.empty((sum(map(len, features)), len(roots)), np.float32), 0
    for variable, values in zip(members.tolist(), features, strict=True):
        expand_codes(codes[variable, rows], values, roots, block[start : start + len(values)])
        start += len(values)
    return block


def _iterate_correlations(
    index: BitsetIndex, members: Ints, features: Sequence[Features], blocks: Sequence[slice]
) -> Iterator[Features]:
    """Yield for each of `blocks`, a range of features, its correlations with the features from its start on.

    The features are expanded for one range of rows at a time, and only once if one range has all rows.
    """
    step = min(max(MAX_FEATURE_ENTRIES // sum(map(len, features)), 2048), 1 << 14)
    row_ranges = [slice(start, start + step) for start in range(0, len(index.weights), step)]
    expand_rows = lru_cache(1)(partial(_expand_features, index, members, features))
    for block in blocks:
        yield reduce(iadd, (values[block] @ values[block.start :].T for values in map(expand_rows, row_ranges)))
