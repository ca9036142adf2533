"""Design-based variances of weighted totals, by the with-replacement formula.

With t_hu the total of sampling unit u in stratum h, the variance of the grand total is

    Σ_h n_h / (n_h − 1) · Σ_u (t_hu − mean_h)²  =  Σ_h [n_h / (n_h − 1) · Σ_u t_hu² − (Σ_u t_hu)² / (n_h − 1)].

The right side needs no term for a unit whose total is 0, so it also serves a subpopulation. The variance of a smooth
function of totals is that of its linearisation, whose scores sum to 0. So a stratum with a single unit is centred at
0 instead of at its own mean, which overstates the variance rather than omitting it.
"""

import numpy as np
lazy from scipy.sparse import csr_array

from dmnlang.arrays import Floats, Ints
from dmnlang.data.row_keys import rank_keys, sum_by_key
from dmnlang.data.survey_design import SurveyDesign, count_cases

_MAX_DENSE_OPERATIONS = 1 << 30
"""Above this many multiplications, `CellCovariance.build_matrix` uses a sparse product."""


def compute_stratum_factors(design: SurveyDesign) -> tuple[Floats, Floats]:
    """Return each stratum's factor for the squares of its units' totals, and for the square of its own total."""
    centring = np.where(design.unit_counts > 1, 1 / np.maximum(design.unit_counts - 1, 1), 0.0)
    return 1 + centring, -centring


class CellCovariance:
    """The covariance of the weighted totals of disjoint cells, held as Gᵀ diag(factors) G for a sparse G.

    G has a row for each cluster and for each stratum. Without clusters each case lies in one cell, so the cases of a
    cell share a row.
    """

    df: int
    """The design's degrees of freedom: the units less the strata, counting those with a case in some cell."""
    single_unit_strata: int
    """How many of those strata have a single unit in the full sample."""

    def __init__(self, design: SurveyDesign, row_cells: Ints, cell_count: int, weight_scale: float) -> None:
        """`row_cells` is `cell_count` for a row in no cell. The weights are multiplied by `weight_scale`."""
        self._design, self._cell_count, width = design, cell_count, cell_count + 1
        unit_factors, stratum_factors = compute_stratum_factors(design)
        totals = design.total_weights * weight_scale
        if design.clusters is None:
            strata = 0 if design.strata is None else design.strata
            squares = totals * weight_scale * unit_factors[strata] * (1 if design.weights is None else design.weights)
            units = cells = np.arange(cell_count)
            values, factors = np.sqrt(np.bincount(row_cells, squares, width)[:-1]), np.ones(cell_count)
            stratum_keys, unit_count = strata * width + row_cells, count_cases(row_cells < cell_count, design.counts)
        else:
            keys = design.clusters * width + row_cells
            units, cells, values = self._sum_cells(keys, len(design.cluster_strata), totals)
            factors, unit_count = unit_factors[design.cluster_strata], int(np.count_nonzero(np.bincount(units)))
            stratum_keys, totals = design.cluster_strata[units] * width + cells, values
        self._unit_entries = None if design.clusters is None else (units, cells)
        stratum_rows, stratum_cells, stratum_values = self._sum_cells(stratum_keys, len(stratum_factors), totals)
        self._rows = np.append(units, stratum_rows + len(factors))
        self._cells, self._values = np.append(cells, stratum_cells), np.append(values, stratum_values)
        self._factors = np.append(factors, stratum_factors)
        present_strata = np.flatnonzero(np.bincount(stratum_rows))
        self.df = _count_degrees_of_freedom(unit_count, len(present_strata))
        self.single_unit_strata = int((design.unit_counts[present_strata] == 1).sum())

    def _sum_cells(self, keys: Ints, group_count: int, totals: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the group, cell and sum of `totals` of each key that is in a cell."""
        distinct, (sums,) = sum_by_key(keys, group_count * (self._cell_count + 1), totals)
        groups, cells = np.divmod(distinct, self._cell_count + 1)
        in_cell = cells < self._cell_count
        return groups[in_cell], cells[in_cell], sums[in_cell]

    def count_clusters(self, cell_domains: Ints) -> Ints | None:
        """Return how many clusters have a case in each domain, a domain being a set of cells."""
        if self._unit_entries is None:
            return None
        (clusters, cells), domain_count = self._unit_entries, int(cell_domains.max()) + 1
        pairs, _ = rank_keys(clusters * domain_count + cell_domains[cells], len(self._factors) * domain_count)
        return np.bincount(pairs % domain_count, minlength=domain_count)

    def compute_variance(self, scores: Floats) -> float:
        """Return the variance of Σ scores[cell] · total[cell]."""
        sums = np.bincount(self._rows, self._values * scores[self._cells], len(self._factors))
        return max(float(self._factors @ sums**2), 0.0)

    def compute_residual_variances(self, cell_domains: Ints, shares: Floats) -> Floats:
        """Return, for each cell, the variance of its total less `shares[cell]` times the total of its domain."""
        domain_count = int(cell_domains.max()) + 1
        keys = self._rows * domain_count + cell_domains[self._cells]
        pairs, pair_indices = rank_keys(keys, len(self._factors) * domain_count)
        pair_totals = np.bincount(pair_indices, self._values)
        domain_variances = np.bincount(pairs % domain_count, self._factors[pairs // domain_count] * pair_totals**2)
        terms = self._values * (self._values - 2 * shares[self._cells] * pair_totals[pair_indices])
        variances = np.bincount(self._cells, self._factors[self._rows] * terms, self._cell_count)
        return np.asarray(np.maximum(variances + shares**2 * domain_variances[cell_domains], 0.0))

    def build_cluster_deviations(self) -> tuple[Floats, Floats] | None:
        """Return the clusters' totals less their stratum's mean, as a matrix over the cells, and their factors.

        Return None if there are no clusters, or too many for a dense matrix.
        """
        if self._unit_entries is None or not self._is_small:
            return None
        strata, dense = self._design.cluster_strata, self._build_dense_rows()
        stratum_factors = self._factors[len(strata) :][strata] / self._factors[: len(strata)]  # −1 / n, or 0
        deviations = dense[: len(strata)] + stratum_factors[:, None] * dense[len(strata) :][strata]
        return deviations[strata >= 0], self._factors[: len(strata)][strata >= 0]

    @property
    def _is_small(self) -> bool:
        return len(self._factors) * self._cell_count * max(self._cell_count, 32) <= _MAX_DENSE_OPERATIONS

    def _build_dense_rows(self) -> Floats:
        dense = np.zeros((len(self._factors), self._cell_count))
        dense[self._rows, self._cells] = self._values
        return dense

    def build_matrix(self) -> Floats:
        shape = len(self._factors), self._cell_count
        if self._is_small:
            dense = self._build_dense_rows()
            return dense.T * self._factors @ dense
        left, right = (
            csr_array((values, (self._rows, self._cells)), shape)
            for values in (self._values * self._factors[self._rows], self._values)
        )
        return np.asarray((left.T @ right).toarray())


def _count_degrees_of_freedom(unit_count: int, stratum_count: int) -> int:
    """Return units less strata. If every stratum has one unit, their variance is that of an unstratified sample."""
    return unit_count - stratum_count if unit_count > stratum_count else max(unit_count - 1, 0)
