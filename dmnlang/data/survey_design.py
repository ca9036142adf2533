"""The row metadata of a data set: frequencies, sampling weights, strata and clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.data.column import Mask, Rows
from dmnlang.data.row_keys import rank_keys, rank_rows
from dmnlang.errors import DmnError


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """How the rows of a data set were sampled. `from_columns` validates and numbers the strata and clusters.

    A *sampling unit* is a cluster or, in a design without clusters, a case. Units are drawn independently and with
    replacement within each stratum.
    """

    row_count: int
    counts: Ints | None = None
    """The number of cases that each row represents."""
    weights: Floats | None = None
    """The sampling weight of each case of a row, as given."""
    strata: Ints | None = None
    """The stratum index of each row."""
    clusters: Ints | None = None
    """The cluster index of each row. No two strata share an index, and indices rise with the stratum."""
    sample_unit_counts: Ints | None = None
    """For a subpopulation, the number of sampling units in each stratum of the full sample."""

    @staticmethod
    def from_columns(
        row_count: int,
        counts: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> SurveyDesign:
        """Return the design with these columns. `strata` and `clusters` are labels of any sortable type.

        Clusters are nested: one label in two strata denotes two clusters.

        >>> SurveyDesign.from_columns(4, strata=["n", "n", "s", "s"], clusters=[1, 2, 1, 2]).clusters
        array([0, 1, 2, 3])
        """
        design = SurveyDesign(
            row_count,
            None if counts is None else _convert_amounts("counts", counts, row_count, np.int64),
            None if weights is None else _convert_amounts("weights", weights, row_count, np.float64),
            None if strata is None else _rank_labels("strata", strata, row_count),
            None if clusters is None else _rank_labels("clusters", clusters, row_count),
        )
        design.check_nonempty("the design has no cases")
        if design.strata is not None and design.clusters is not None:
            return replace(design, clusters=rank_rows([design.strata, design.clusters]))
        return design

    # Cases and weights

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def is_complex(self) -> bool:
        """Whether the design has strata or clusters."""
        return self.strata is not None or self.clusters is not None

    @property
    def is_simple_random(self) -> bool:
        """Whether the cases are independent and equally weighted."""
        return not (self.is_weighted or self.is_complex)

    @cached_property
    def case_count(self) -> int:
        return self.row_count if self.counts is None else int(self.counts.sum())

    @property
    def case_counts(self) -> Ints:
        """The number of cases in each row."""
        return np.ones(self.row_count, np.int64) if self.counts is None else self.counts

    @property
    def positive_counts(self) -> Ints:
        """The number of cases in each row whose weight is above 0."""
        return self.case_counts if self.weights is None else np.where(self.weights > 0, self.case_counts, 0)

    @property
    def total_weights(self) -> Floats:
        """The sum of the sampling weights of each row's cases, unscaled."""
        return self.case_counts.astype(np.float64) if self.weights is None else self.case_counts * self.weights

    @cached_property
    def effective_size(self) -> float:
        """K, the sum of every contingency table: the number of cases or, with weights, Kish's effective size."""
        if self.weights is None:
            return float(self.case_count)
        totals = self.total_weights
        return float(totals.sum() ** 2 / (totals * self.weights).sum())

    @cached_property
    def row_weights(self) -> Floats | None:
        """What each row adds to a contingency table, so that the table sums to K; None if that is 1 for all."""
        if self.weights is None:
            return None if self.counts is None else self.counts.astype(np.float64)
        totals = self.total_weights
        return np.asarray(totals * (self.effective_size / totals.sum()))

    def quantize_weights(self) -> Ints:
        """Return `total_weights` as fixed-point integers, whose sums do not depend on the order of the rows."""
        if self.weights is None:
            return self.case_counts
        scale = 2.0 ** min(48, 62 - self.case_count.bit_length())
        return self.case_counts * np.rint(self.weights / self.weights.max() * scale).astype(np.int64)

    def expand_cases[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Return `values`, whose last axis runs over the rows, with each row repeated once for each case."""
        return values if self.counts is None else values.repeat(self.counts, axis=-1)

    def check_nonempty(self, message: str, hint: str | None = None) -> None:
        """Raise DmnError with `message` unless some case has a weight above 0."""
        if not self.case_count:
            raise DmnError(message, hint)
        if self.weights is not None and not self.weights.any():
            raise DmnError(f"{message} with a weight above 0", hint)

    # Sampling units

    @property
    def unit_name(self) -> str:
        return "case" if self.clusters is None else "cluster"

    @cached_property
    def cluster_strata(self) -> Ints:
        """The stratum of each cluster index; −1 for a cluster that has no row."""
        assert self.clusters is not None
        strata = np.full(self.clusters.max(initial=-1) + 1, -1, np.int64)
        strata[self.clusters] = 0 if self.strata is None else self.strata
        return strata

    @cached_property
    def cluster_count(self) -> int | None:
        """The number of clusters that have a row."""
        return None if self.clusters is None else int((self.cluster_strata >= 0).sum())

    @cached_property
    def stratum_count(self) -> int | None:
        """The number of strata that have a row."""
        return None if self.strata is None else int(np.count_nonzero(np.bincount(self.strata)))

    @cached_property
    def unit_counts(self) -> Ints:
        """The number of sampling units in each stratum of the full sample."""
        return self.count_present_units() if self.sample_unit_counts is None else self.sample_unit_counts

    def count_present_units(self, min_stratum_count: int = 1) -> Ints:
        """Return the number of sampling units of each stratum that have a row."""
        if self.clusters is not None:
            return np.bincount(self.cluster_strata[self.cluster_strata >= 0], minlength=min_stratum_count)
        if self.strata is None:
            return np.array([self.case_count])
        return np.bincount(self.strata, self.counts, min_stratum_count).astype(np.int64)

    # Derived designs

    def take_rows(self, rows: Rows, counts: Ints | None = None) -> SurveyDesign:
        """Return the design of a subpopulation: `rows` (a slice or indices), with new `counts` if given.

        It keeps the full sample's unit counts, so that its variances include the variability of its size.
        """

        def select_rows(values: Any) -> Any:
            return None if values is None else values[rows]

        return SurveyDesign(
            len(range(self.row_count)[rows] if isinstance(rows, slice) else rows),
            select_rows(self.counts) if counts is None else counts,
            select_rows(self.weights),
            select_rows(self.strata),
            select_rows(self.clusters),
            self.unit_counts,
        )

    def split_cases(self, test_counts: Ints) -> tuple[SurveyDesign, SurveyDesign]:
        """Return the designs of the training and test samples, when `test_counts` cases of each row are held out.

        Each has only the rows in which it has a case. `test_counts` must hold out complete sampling units.
        """
        train, test = (
            self.take_rows(np.flatnonzero(counts), None if self.counts is None else counts[counts > 0])
            for counts in (self.case_counts - test_counts, test_counts)
        )
        test_units = test.count_present_units(len(self.unit_counts))
        train = replace(train, sample_unit_counts=self.unit_counts - test_units)
        return train, replace(test, sample_unit_counts=test_units)

    def merge_split(self, test: SurveyDesign, merged_rows: Ints) -> SurveyDesign:
        """Undo `split_cases`. Row i of this design followed by `test` becomes row `merged_rows[i]`."""
        row_count = int(merged_rows.max()) + 1

        def merge_column(train_values: Any, test_values: Any) -> Any:
            if train_values is None:
                return None
            merged = np.empty(row_count, train_values.dtype)
            merged[merged_rows] = np.append(train_values, test_values)
            return merged

        counts = np.bincount(merged_rows, np.append(self.case_counts, test.case_counts)).astype(np.int64)
        return SurveyDesign(
            row_count,
            None if self.counts is None else counts,
            merge_column(self.weights, test.weights),
            merge_column(self.strata, test.strata),
            merge_column(self.clusters, test.clusters),
            self.unit_counts + test.unit_counts,
        )

    def list_sort_keys(self) -> list[Ints]:
        """Return integer columns in which two rows are equal exactly if their cases are exchangeable in the design."""
        weight_ranks = None if self.weights is None else np.unique(self.weights, return_inverse=True)[1]
        return [column for column in (weight_ranks, self.strata, self.clusters) if column is not None]


def _convert_column(name: str, values: ArrayLike, row_count: int) -> NDArray[Any]:
    column = np.asarray(values)
    if column.shape != (row_count,):
        raise DmnError(f"{name} must have one entry for each of the {row_count:,} rows, got shape={column.shape}")
    return column


def _convert_amounts[T: np.generic](name: str, values: ArrayLike, row_count: int, dtype: type[T]) -> NDArray[T]:
    column = _convert_column(name, values, row_count)
    is_numeric = column.dtype.kind in "iufb" and (np.isfinite(column) & (column >= 0)).all()
    if not is_numeric or ((converted := np.ascontiguousarray(column, dtype)) != column).any():
        raise DmnError(f"{name} must be finite, non-negative {'integers' if dtype is np.int64 else 'numbers'}")
    return converted


def _rank_labels(name: str, labels: ArrayLike, row_count: int) -> Ints:
    column = _convert_column(name, labels, row_count)
    if column.dtype.kind in "iu" and column.min(initial=0) >= 0:
        return rank_keys(column, int(column.max(initial=0)) + 1)[1]
    if (is_blank := np.isin(column.astype(str), ("", "None", "nan", "<NA>"))).any():
        raise DmnError(f"{name} is blank in row {int(is_blank.argmax()) + 1:,}", "every case needs a label", name)
    return np.unique(column.astype(str) if column.dtype == object else column, return_inverse=True)[1]


def count_cases(rows: Mask, counts: Ints | None) -> int:
    """Return the number of cases in `rows`. Without `counts`, each row is one case."""
    return int(np.count_nonzero(rows) if counts is None else counts[rows].sum())
