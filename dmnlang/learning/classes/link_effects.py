"""The design effect of each possible link, by which the link search multiplies its cost."""

import numpy as np
from numpy.typing import NDArray

from dmnlang.data.dataset import Dataset
from dmnlang.data.design_effects import DesignEffectEstimator
from dmnlang.distribution.information import compute_log_ratios
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.graph_search import find_candidates
from dmnlang.progress import get_observer


def estimate_link_effects(data: Dataset, cases: TrainingCases) -> NDArray[np.float32]:
    """Return the symmetric matrix of the design effects on the association of two variables; each is at least 1.

    It is estimated for the candidate links without classes. Any other pair gets the smaller of its two variables'
    mean effects, because a pair's effect is large only if both are clustered.
    """
    pairs = find_candidates(cases, cases.draw_labels(None, np.random.default_rng(0)), np.empty((0, 2), np.int64))
    estimator, effects = DesignEffectEstimator(data), np.empty(len(pairs))
    for index, (x, y) in enumerate(pairs.tolist()):
        get_observer().advance("estimating design effects", index, len(pairs))
        table, answered = estimator.count_table((x, y)), np.s_[: cases.sizes[x], : cases.sizes[y]]
        observed, scores = table[answered], np.full(table.shape, np.nan)
        products = np.outer(observed.sum(axis=1), observed.sum(axis=0))
        scores[answered] = compute_log_ratios(observed * observed.sum(), products)
        effects[index] = max(estimator.estimate_effect(scores), 1.0)
    ends, variable_count = pairs.ravel(), len(cases.sizes)
    totals, counts = np.bincount(ends, effects.repeat(2), variable_count), np.bincount(ends, None, variable_count)
    means = (totals / np.maximum(counts, 1)).astype(np.float32)
    matrix = np.minimum.outer(means, means)
    matrix[*pairs.T] = matrix[*pairs.T[::-1]] = effects
    return matrix
