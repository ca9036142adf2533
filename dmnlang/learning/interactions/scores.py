"""Which states enter an interaction's table, and their scores in its trend term."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.counting.index import BitsetIndex
from dmnlang.data.dataset import Dataset
from dmnlang.jit import subroutine
from dmnlang.jit.primitives import load, store
from dmnlang.learning.parameters.loglinear import EPSILON
from dmnlang.model.fit_metadata import MissingMode
lazy from dmnlang.learning.parameters.trends import compute_midranks, has_scale


class StateScores(NamedTuple):
    """A score for each state of the variables of a `BitsetIndex`. Cases in a state scored NaN are left out."""

    offsets: Ints
    """The scores of variable v are `values[offsets[v] : offsets[v + 1]]`."""
    values: Floats
    is_ordered: NDArray[np.bool_]
    """Whether the variable may be a member of a trend term."""
    answer_counts: Ints
    """The number of each variable's states that are not left out."""


def create_nominal_scores(cases: BitsetIndex, missing: MissingMode) -> StateScores:
    """Return scores that allow no trend term, and leave out blanks unless `missing` is "state"."""
    offsets = np.append(0, cases.sizes.cumsum())
    values = np.zeros(offsets[-1])
    if missing == "ignore":
        values[(offsets[:-1] + cases.missing)[cases.answer_sizes < cases.sizes]] = np.nan
    answer_counts = cases.answer_sizes if missing == "ignore" else cases.sizes
    return StateScores(offsets, values, np.zeros(len(cases.sizes), np.bool_), answer_counts)


def create_ordinal_scores(data: Dataset, cases: BitsetIndex, missing: MissingMode) -> StateScores:
    """Return the midrank scores of trend links. Blank and skipped cases are left out unless `missing` is "state"."""
    scores, counts = create_nominal_scores(cases, missing), count_states(cases)
    for index, column in enumerate(cases.columns):
        variable, states = data.variables[column], slice(*scores.offsets[index : index + 2].tolist())
        if missing == "ignore" and variable.skipped is not None:
            scores.values[states][variable.skipped] = np.nan
        is_all_answers = missing == "ignore" or (variable.missing is None and variable.skipped is None)
        if is_all_answers and cases.first[index] >= 0 and has_scale(variable):
            scores.is_ordered[index] = True
            scores.values[states] += compute_midranks(variable, counts[states])
    return scores._replace(answer_counts=np.add.reduceat(~np.isnan(scores.values), scores.offsets[:-1], dtype=np.int64))


def count_states(cases: BitsetIndex) -> Floats:
    """Return the bit weight of each state, laid out as `StateScores.values`.

    A variable without bit sets has all its weight in its reference state.
    """
    owners = np.repeat(np.arange(len(cases.sizes)), cases.sizes)
    starts = cases.sizes.cumsum() - cases.sizes
    has_bitset = (cases.first[owners] >= 0) & (np.arange(len(owners)) != (starts + cases.reference)[owners])
    counts = np.zeros(len(owners))
    counts[has_bitset] = cases.bit_weights
    counts[starts + cases.reference] = cases.bit_total - np.bincount(owners, counts)
    return counts


@subroutine
def list_included_cells(offsets: Ints, scores: Floats, members: Any, count: int, cells: Ints, products: Floats) -> int:
    """List the cells of the table of `members[:count]` that have no state scored NaN, and return their number.

    `cells` gets their flat indices in the full table, and `products` the products of their states' scores.
    """
    cells[0], products[0], cell_count = 0, 1.0, 1
    for i in range(count):
        start, size = offsets[members[i]], offsets[members[i] + 1] - offsets[members[i]]
        included_count = 0
        for state in range(size):
            included_count += not np.isnan(scores[start + state])
        target = cell_count * included_count
        for source in range(cell_count - 1, -1, -1):  # in reverse, so that the expansion can be in place
            cell, product = cells[source], products[source]
            for state in range(size - 1, -1, -1):
                if not np.isnan(scores[start + state]):
                    target -= 1
                    cells[target], products[target] = cell * size + state, product * scores[start + state]
        cell_count *= included_count
    return cell_count


@subroutine
def remove_lower_order(term: Any, weights: Any, shape: Ints, axis_count: int, cell_count: int) -> None:
    """Subtract from `term` its weighted mean along each axis in turn: one cycle of backfitting.

    Repeated cycles converge to the residual of `term` on all lower-order terms. A cell is a number or a vector.
    """
    stride = 1
    for axis in range(axis_count - 1, -1, -1):
        size, block_start = shape[axis], 0
        while block_start < cell_count:
            for line in range(block_start, block_start + stride):
                total, weighted_sum = load(weights, line) + EPSILON, load(weights, line) * load(term, line)
                for state in range(1, size):
                    total += load(weights, line + state * stride)
                    weighted_sum += load(weights, line + state * stride) * load(term, line + state * stride)
                mean = weighted_sum / total
                for state in range(size):
                    store(term, line + state * stride, load(term, line + state * stride) - mean)
            block_start += stride * size
        stride *= size
