"""Design effects of contingency tables, from the variance formula of `variance.py`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.dataset import Dataset
from dmnlang.data.variance import compute_stratum_factors
from dmnlang.jit import kernel
from dmnlang.jit.primitives import load, store


class DesignEffectEstimator:
    """Estimates the design effects of many small tables of one data set, each in a compiled pass over the rows.

    Tables are on the scale of `Dataset.count_table`: they sum to K, and an effect of 1 means that K independent,
    equally weighted cases would be as precise.
    """

    def __init__(self, data: Dataset) -> None:
        design = data.design
        self._codes, self._design = data.codes, design
        self._sizes = np.array([len(variable.states) for variable in data.variables], np.int64)
        self._weights = design.total_weights * (design.effective_size / design.total_weights.sum())
        self._row_cells = np.empty(design.row_count, np.uint32)
        self._unit_factors, self._stratum_factors = compute_stratum_factors(design)
        self._strata = np.zeros(design.row_count, np.int64) if design.strata is None else design.strata
        present_units = design.count_present_units()
        self.df = min(int(np.maximum(present_units[present_units > 0] - 1, 1).sum()), int(present_units.sum()) - 1)
        """The degrees of freedom. A stratum with one unit present, as in a bootstrap replicate, still adds one."""

    @cached_property
    def max_effect(self) -> float:
        """An upper bound of every design effect, by the Cauchy–Schwarz inequality."""
        clusters = self._design.clusters
        unit_weights = self._case_weights if clusters is None else np.bincount(clusters, self._weights)
        return float(unit_weights.max() * self._unit_factors.max())

    @cached_property
    def _case_weights(self) -> Floats:
        return self._weights / np.maximum(self._design.case_counts, 1)

    @cached_property
    def _square_factors(self) -> Floats:
        return self._weights * self._case_weights * self._unit_factors[self._strata]

    def count_table(self, columns: Sequence[int]) -> Floats:
        """Return the contingency table of the variables at `columns`. `estimate_effect` refers to the last one."""
        indices = np.array(columns, np.int64)
        self._table = np.zeros(self._sizes[indices])
        _count_weighted_cells(self._codes, indices, self._sizes, self._weights, self._row_cells, self._table.ravel())
        return self._table

    def estimate_effect(self, scores: Floats) -> float:
        """Return the design effect of the mean of `scores`, which has the last table's shape. NaN cells are left out.

        With the scores log(observed / fitted), G² over this effect is at most the design's Wald statistic, so it is
        conservative however much the effects of the table's contrasts differ.
        """
        is_included = ~np.isnan(scores.ravel())
        counts, centred = self._table.ravel() * is_included, np.where(is_included, scores.ravel(), 0.0)
        centred -= is_included * (counts @ centred / (counts.sum() or 1))
        simple_variance = counts @ centred**2
        if simple_variance < 1e-12:
            return 1.0
        design = self._design
        if design.clusters is None:
            variance = _sum_weighted_squares(self._row_cells, centred, self._square_factors)
            stratum_totals = self._sum_scores(centred, self._strata, len(self._stratum_factors))
        else:
            totals = self._sum_scores(centred, design.clusters, len(design.cluster_strata))
            variance = float(self._unit_factors[design.cluster_strata] @ totals**2)
            stratum_totals = np.bincount(design.cluster_strata.clip(0), totals, len(self._stratum_factors))
        return max(float((variance + self._stratum_factors @ stratum_totals**2) / simple_variance), 0.0)

    def _sum_scores(self, scores: Floats, groups: Ints, group_count: int) -> Floats:
        totals = np.zeros(group_count)
        if group_count > 1:  # centred scores sum to 0
            _sum_scores_by_group(self._row_cells, scores, self._weights, groups, totals)
        return totals


@kernel
def _count_weighted_cells(
    codes: Codes, columns: Ints, sizes: Ints, weights: Floats, row_cells: Codes, table: Floats
) -> None:
    """Store each row's cell in `row_cells`, and add its weight to the flat `table`."""
    for index in range(len(columns)):
        column, size = codes[columns[index]], np.uint32(sizes[columns[index]] if index else 0)
        for row in range(len(row_cells)):
            row_cells[row] = row_cells[row] * size + column[row]
    for row in range(len(row_cells)):
        cell = load(row_cells, row)
        store(table, cell, load(table, cell) + load(weights, row))


@kernel
def _sum_scores_by_group(row_cells: Codes, scores: Floats, weights: Floats, groups: Ints, totals: Floats) -> None:
    """A group's rows are usually adjacent, so each run is summed in a register."""
    group, run_total = groups[0], 0.0
    for row in range(len(row_cells)):
        if groups[row] != group:
            totals[group] += run_total
            group, run_total = groups[row], 0.0
        run_total += weights[row] * scores[row_cells[row]]
    totals[group] += run_total


@kernel
def _sum_weighted_squares(row_cells: Codes, scores: Floats, factors: Floats) -> float:
    total = 0.0
    for row in range(len(row_cells)):
        total += factors[row] * scores[row_cells[row]] ** 2
    return total
