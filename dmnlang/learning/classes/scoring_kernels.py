"""The gain of one link given each case's class, computed on its crux: its ends, their separator and the class."""

from math import log

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.jit import subroutine
from dmnlang.jit.structs import Struct
from dmnlang.learning.classes.counting_kernels import LabeledCases, count_table

SCALING_ITERATIONS = 4
MAX_TREND_CLIQUE_CELLS = 512
"""A trend costs one parameter however large its clique is, but EM visits every cell for every class."""


class LinkScoringState(Struct):
    cases: LabeledCases
    scores: Floats
    """The score of each state of each variable, from its index in `state_starts`."""
    state_starts: Ints
    parameter_cost: float
    link_cost: float
    link_effects: NDArray[np.float32]
    """See `TrainingCases.link_effects`."""
    prefers_trend: bool
    """Whether the last link that was scored gains most as a trend."""
    work: int
    """The approximate number of operations that scoring it took."""
    # Scratch space
    table: Floats
    fitted: Floats
    row_totals: Floats
    column_totals: Floats
    ratios: Floats
    association: Floats


@subroutine
def _count_positive(values: Floats) -> int:
    count = 0
    for value in values:
        count += value > 0
    return count


@subroutine
def _compute_margins(table: Floats, height: int, width: int, row_totals: Floats, column_totals: Floats) -> float:
    """Write the margins of the height × width `table`, and return its total."""
    total = 0.0
    for y in range(width):
        column_totals[y] = 0.0
    for x in range(height):
        row_total = 0.0
        for y in range(width):
            row_total += table[x * width + y]
            column_totals[y] += table[x * width + y]
        row_totals[x] = row_total
        total += row_total
    return total


@subroutine
def _compute_log_ratio(table: Floats, fitted: Floats, cell_count: int) -> float:
    """Return Σ n log(n / fitted), in nats."""
    total = 0.0
    for cell in range(cell_count):
        if table[cell] > 0:
            total += table[cell] * log(table[cell] / fitted[cell])
    return total


@subroutine
def _fit_shared_association(scorer: LinkScoringState, table: Floats, class_count: int, height: int, width: int) -> None:
    """Scale `fitted` towards the model in which all classes have the same odds ratios, by proportional fitting."""
    fitted, size, ratios = scorer.fitted, height * width, scorer.ratios
    for _ in range(SCALING_ITERATIONS):
        for cell in range(size):
            total = 1e-300
            for index in range(class_count):
                total += fitted[index * size + cell]
            ratios[cell] = scorer.association[cell] / total
        for index in range(class_count):
            block = fitted[index * size :]
            for x in range(height):
                total = 1e-300
                for cell in range(x * width, (x + 1) * width):
                    block[cell] *= ratios[cell]
                    total += block[cell]
                ratio = scorer.row_totals[index * height + x] / total
                for cell in range(x * width, (x + 1) * width):
                    block[cell] *= ratio
            for y in range(width):
                total = 1e-300
                for x in range(height):
                    total += block[x * width + y]
                ratio = scorer.column_totals[index * width + y] / total
                for x in range(height):
                    block[x * width + y] *= ratio


@subroutine
def _score_trend(scorer: LinkScoringState, table: Floats, x: int, y: int) -> float:
    """Return half of Mantel's (1963) statistic for a linear association in the strata of `table`.

    It is 0 for two binary variables, whose table has one parameter already, for a variable without a scale, and for
    a clique over `MAX_TREND_CLIQUE_CELLS`.
    """
    height, width = scorer.cases.sizes[x], scorer.cases.sizes[y]
    if len(table) > MAX_TREND_CLIQUE_CELLS * scorer.cases.class_count:
        return 0.0
    row_scores, column_scores = scorer.scores[scorer.state_starts[x] :], scorer.scores[scorer.state_starts[y] :]
    if (
        min(height, width) < 2
        or height * width == 4
        or not (row_scores[0] or row_scores[1])
        or not (column_scores[0] or column_scores[1])
    ):
        return 0.0
    covariance = variance = 0.0
    for start in range(0, len(table), height * width):
        total = sum_u = sum_v = sum_uu = sum_vv = sum_uv = 0.0
        for i in range(height):
            for j in range(width):
                count, u, v = table[start + i * width + j], row_scores[i], column_scores[j]
                total, sum_u, sum_v = total + count, sum_u + count * u, sum_v + count * v
                sum_uu, sum_vv, sum_uv = sum_uu + count * u * u, sum_vv + count * v * v, sum_uv + count * u * v
        if total > 1.5:
            covariance += sum_uv - sum_u * sum_v / total
            variance += (sum_uu - sum_u * sum_u / total) * (sum_vv - sum_v * sum_v / total) / (total - 1)
    return covariance * covariance / (2 * variance) if variance > 1e-6 else 0.0


@subroutine
def score_link(scorer: LinkScoringState, scope: Ints, separator_size: int, separator_cells: int) -> float:
    """Return the penalized gain of the link between the two variables that follow the separator in `scope`.

    It is the best of three alternatives to independence given the separator and the class: one trend, one association
    table for all classes, or one for each. Only the states that occur in a stratum count towards its parameters.
    """
    cases = scorer.cases
    first, second = scope[separator_size], scope[separator_size + 1]
    height, width = cases.sizes[first], cases.sizes[second]
    effect = float(scorer.link_effects[first, second]) if len(scorer.link_effects) else 1.0
    size, parameter_cost = height * width, effect * scorer.parameter_cost
    table = scorer.table[: separator_cells * cases.class_count * size + 1]
    count_table(cases, scope[:separator_size], scope[separator_size : separator_size + 2], table)
    scorer.work = 2 * len(cases.weights) + 20 * len(table)
    trend_gain = _score_trend(scorer, table[:-1], first, second) - parameter_cost
    shared_gain = separate_gain = 0.0
    for configuration in range(separator_cells):
        strata, kept = table[configuration * cases.class_count * size :], 0
        for cell in range(size):
            scorer.association[cell] = 0.0
        for index in range(cases.class_count):
            rows, columns = scorer.row_totals[kept * height :], scorer.column_totals[kept * width :]
            total = _compute_margins(strata[index * size :], height, width, rows, columns)
            if total == 0:
                continue
            parameters = (_count_positive(rows[:height]) - 1) * (_count_positive(columns[:width]) - 1)
            if parameters:  # the other strata carry no information on the association
                separate_gain -= parameter_cost * parameters
                for x in range(height):
                    for y in range(width):
                        cell = x * width + y
                        strata[kept * size + cell] = strata[index * size + cell]
                        scorer.association[cell] += strata[index * size + cell]
                        scorer.fitted[kept * size + cell] = rows[x] * columns[y] / total
                kept += 1
        if kept:
            gain = _compute_log_ratio(strata, scorer.fitted, kept * size)
            separate_gain += gain
            if kept > 1:
                _fit_shared_association(scorer, strata, kept, height, width)
                gain -= _compute_log_ratio(strata, scorer.fitted, kept * size)
            rows, columns = scorer.row_totals, scorer.column_totals
            _compute_margins(scorer.association, height, width, rows, columns)
            parameters = (_count_positive(rows[:height]) - 1) * (_count_positive(columns[:width]) - 1)
            shared_gain += gain - parameter_cost * parameters
    scorer.prefers_trend = trend_gain > max(shared_gain, separate_gain)
    return max(trend_gain, shared_gain, separate_gain) - effect * scorer.link_cost
