"""The distinct training rows from which latent classes are learned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.dataset import Dataset
from dmnlang.data.row_keys import rank_rows
from dmnlang.data.variable import Variable
from dmnlang.learning.classes.counting_kernels import LabeledCases
from dmnlang.learning.parameters.trends import compute_midranks, has_scale

_MAX_SCREENED_STATES = 4000
"""The number of state indicators, over all variables, whose covariances rank the candidate links."""
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """Distinct rows in lexicographic order, so that no result depends on the order of the input rows."""

    sizes: Ints
    codes: NDArray[np.uint16]
    """Shape (variables, rows). A code equal to the variable's size is a blank."""
    weights: Floats
    """They sum to K. A row of weight 0 is not trained on, but gets a log-likelihood."""
    modes: Ints
    """The most frequent state of each variable."""
    is_complete: NDArray[np.bool_]
    has_blanks: NDArray[np.bool_]
    """For each variable."""
    scores: Floats
    """The standardized midrank of each state of each variable; all 0 for a variable without a scale."""
    link_effects: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """The design effect of each pair of variables, which multiplies a link's cost; empty if all are 1."""

    @staticmethod
    def from_dataset(data: Dataset, variables: Sequence[Variable]) -> tuple[TrainingCases, Codes]:
        """Return the distinct rows of `data`, and the index among them of each row of `data`."""
        sizes = [len(variable.states) for variable in variables]
        ranks = rank_rows(list(data.codes))
        weights = np.bincount(ranks, data.design.row_weights).astype(np.float64)
        representatives = np.empty(len(weights), np.int64)
        representatives[ranks] = np.arange(len(ranks))
        codes, state_counts = data.codes.take(representatives, axis=1).astype(np.uint16), np.array(sizes, np.int64)
        modes = np.array(
            [np.bincount(row, minlength=size)[:size].argmax() for row, size in zip(codes, sizes, strict=True)]
        )
        scores = [
            compute_midranks(variable, np.bincount(row, weights, size)[:size])
            if has_scale(variable)
            else np.zeros(size)
            for variable, row, size in zip(variables, codes, sizes, strict=True)
        ]
        is_blank = codes >= state_counts[:, None].astype(np.uint16)
        return TrainingCases(
            state_counts, codes, weights, modes, ~is_blank.any(axis=0), is_blank.any(axis=1), np.concatenate(scores)
        ), ranks

    def with_weights(self, weights: Floats) -> TrainingCases:
        return replace(self, weights=weights)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def complete_codes(self) -> NDArray[np.uint16]:
        return self.codes if self.is_complete.all() else self.codes.compress(self.is_complete, axis=1)

    @cached_property
    def screened_states(self) -> tuple[Ints, Ints]:
        """The variable and state of each indicator: its most frequent states after the mode, or its only state."""
        max_count = max(_MAX_SCREENED_STATES // len(self.sizes), 1)
        states = []
        for row, size in zip(self.codes, self.sizes.tolist(), strict=True):
            by_frequency = np.argsort(-np.bincount(row, minlength=size)[:size], kind="stable")
            states.append(by_frequency[size > 1 :][:max_count])
        return np.repeat(np.arange(len(states)), list(map(len, states))), np.concatenate(states)

    @cached_property
    def gram_matrix(self) -> NDArray[np.float32]:
        """The weighted co-occurrence count of each pair of `screened_states`."""
        variables, states = self.screened_states
        gram = np.zeros((len(states), len(states)), np.float32)
        block_size = max(_BLOCK_CELLS // len(states), 1024)
        for start in range(0, len(self.weights), block_size):
            rows = slice(start, start + block_size)
            scaled = (self.codes[variables, rows] == states[:, None]) * np.sqrt(self.weights[rows], dtype=np.float32)
            gram += scaled @ scaled.T
        return gram

    def draw_labels(self, posteriors: NDArray[np.float32] | None, rng: np.random.Generator) -> LabeledCases:
        """Draw each case's class from its row of `posteriors`; if that is None, there is one class.

        A row that represents several cases is divided among the classes.
        """
        if posteriors is None:
            rows = np.flatnonzero(self.weights)
            classes, class_count, weights = np.zeros(len(rows), np.int64), 1, self.weights[rows]
        else:
            draw_counts = np.ceil(self.weights).astype(np.int64)
            class_count, blocks = posteriors.shape[1], []
            for start in range(0, len(posteriors), block_size := _BLOCK_CELLS // class_count):
                probabilities = posteriors[start : start + block_size].astype(np.float64)
                probabilities /= probabilities.sum(axis=1, keepdims=True)
                draws = rng.multinomial(draw_counts[start : start + block_size], probabilities)
                rows, classes = np.nonzero(draws)
                blocks.append((start + rows, classes, draws[rows, classes]))
            rows, classes, drawn = map(np.concatenate, zip(*blocks, strict=True))
            weights = drawn * self.weights[rows] / draw_counts[rows]
        return LabeledCases(
            codes=self.codes.take(rows, axis=1),
            sizes=self.sizes,
            has_blanks=self.has_blanks,
            classes=classes.astype(np.uint32),
            class_count=class_count,
            weights=weights,
            cells=np.empty(len(rows), np.uint32),
        )
