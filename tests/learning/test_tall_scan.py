from itertools import combinations

import numpy as np
import pytest
from simulated import make_dataset

from dmnlang.counting.index import BitsetIndex
from dmnlang.learning.interactions.lane_kernels import RANGE_WORDS
from dmnlang.learning.interactions.scores import create_nominal_scores
from dmnlang.learning.interactions.screening import LaneLayout, Screener
from dmnlang.learning.parameters.loglinear import fit_lower_order


@pytest.mark.parametrize("caches_pairs", [False, True])
@pytest.mark.parametrize("has_counts", [False, True])
def test_screen_over_several_word_ranges_passes_exactly_the_interacting_sets(has_counts, caches_pairs):
    rng, row_count = np.random.default_rng(0), 150_000
    codes = rng.integers(3, size=(16, row_count)) * (rng.random((16, row_count)) < np.linspace(0.05, 1, 16)[:, None])
    for target, a, b in ((0, 14, 15), (11, 1, 10), (8, 12, 13)):
        codes[target] = np.where(
            rng.random(row_count) < 0.08, (codes[a] + codes[b]) % 3, rng.integers(3, size=row_count)
        )
    data = make_dataset(codes, counts=rng.integers(1, 4, row_count) if has_counts else None)
    index = BitsetIndex(data)
    assert np.count_nonzero(index.word_weights) > RANGE_WORDS
    layout = LaneLayout(index, np.arange(16), create_nominal_scores(index, "ignore"))
    if caches_pairs:
        layout.cache_pair_counts()
    prefixes = np.array(list(combinations(range(15), 2)), np.int32)
    hits = Screener(layout, 3, 0.0).iterate_hits(prefixes, np.full(len(prefixes), 100.0), prefixes[:, 1] + np.int64(1))
    passed = {tuple(members) for batch in hits for members in batch.tolist()}
    assert passed == {(0, 14, 15), (1, 10, 11), (8, 12, 13)}
    for members in passed:
        table = data.count_table(members)
        assert (table * np.log2(table / fit_lower_order(table))).sum() > 100
