"""The coded data set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from dmnlang.arrays import Codes, Floats
from dmnlang.data.column import Column, Rows, get_code_dtype
from dmnlang.data.messages import format_variable_list
from dmnlang.data.provenance import Provenance, RowOrigin, SourceFile, compute_fingerprint
from dmnlang.data.row_keys import compute_row_keys
from dmnlang.data.survey_design import SurveyDesign
from dmnlang.data.variable import Variable
from dmnlang.errors import DmnError, format_names, make_unknown_name_error
from dmnlang.tabular import CategoricalColumn, ColumnTable, Tabular


@dataclass(frozen=True, eq=False)
class Dataset(Tabular):
    """Training cases, as an array of state indices for each variable."""

    variables: tuple[Variable, ...]
    codes: Codes
    """Shape (variables, rows), C order, unsigned."""
    design: SurveyDesign
    test: Dataset | None = None
    """Held-out cases, over the same variables."""
    set_aside: tuple[str, ...] = ()
    """Columns that are not variables: identifiers and free text."""
    notes: tuple[str, ...] = ()
    """The automatic conversions of the step that made this data set, and how to undo them."""
    sources: tuple[SourceFile, ...] = ()
    origin: RowOrigin | None = field(default=None, repr=False)
    loaded: Mapping[str, Column] = field(default_factory=dict, repr=False)
    """The raw values of each variable that is binned or recoded."""
    source_keys: Mapping[str, Column] = field(default_factory=dict, repr=False)
    """The identifier columns of the table that was loaded, indexed by `origin.rows`."""

    @staticmethod
    def from_codes(
        variables: Iterable[Variable],
        codes: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Dataset:
        """Return a data set of state indices, with no text parsing or type inference.

        `codes` has the shape (variables, rows). The other arguments have one entry for each row; `strata` and
        `clusters` are labels of any sortable type.

        >>> Dataset.from_codes([Variable("smokes", ("no", "yes"))], [[0, 1]], counts=[7, 3]).cases
        10
        """
        variables, array = tuple(variables), np.asarray(codes)
        if array.ndim != 2 or len(array) != len(variables) or not array.size or array.dtype.kind not in "iub":
            raise DmnError(
                f"codes must be a non-empty integer array of shape ({len(variables)}, rows), "
                f"got shape={array.shape}, dtype={array.dtype}"
            )
        if len({variable.name for variable in variables}) < len(variables):
            raise DmnError(f"variables must have distinct names, got {format_names(v.name for v in variables)}")
        sizes = np.array([len(variable.states) for variable in variables])
        for index in np.flatnonzero((array.min(axis=1) < 0) | (array.max(axis=1) >= sizes))[:1]:
            raise DmnError(
                f"the codes of '{variables[index].name}' must be from 0 to {sizes[index] - 1}, "
                f"got {array[index].min()} to {array[index].max()}"
            )
        design = SurveyDesign.from_columns(array.shape[1], counts, weights, strata, clusters)
        return Dataset(variables, np.ascontiguousarray(array, get_code_dtype(int(sizes.max()))), design)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def index(self, name: str) -> int:
        """Return the index of the variable called `name`."""
        if name not in self._index_by_name:
            if name in self.set_aside:
                selection = format_variable_list([name])
                hint = f"load with categorical={selection} or numeric={selection}"
                raise DmnError(f"'{name}' was set aside when the data was loaded", hint, name)
            raise make_unknown_name_error("variable", name, self.names)
        return self._index_by_name[name]

    def index_distinct(self, names: Sequence[str]) -> list[int]:
        """Return the indices of `names`, and raise DmnError if one is repeated."""
        indices = [self.index(name) for name in names]
        if len(set(indices)) < len(indices):
            repeated = next(name for name in names if names.count(name) > 1)
            raise DmnError(f"'{repeated}' is named twice", "name each variable once", repeated)
        return indices

    @property
    def cases(self) -> int:
        return self.design.case_count

    def build_table(self) -> ColumnTable:
        """Return the training rows, with blanks as nulls, followed by the columns of the survey design."""
        columns: list[tuple[str, object]] = [
            (variable.name, CategoricalColumn(codes, variable.states[: variable.missing], variable.ordered))
            for variable, codes in zip(self.variables, self.codes, strict=True)
        ]
        design = self.design
        extra = {"count": design.counts, "weight": design.weights, "stratum": design.strata, "cluster": design.clusters}
        return ColumnTable(columns + [(name, values) for name, values in extra.items() if values is not None])

    def count_table(self, columns: Sequence[int]) -> Floats:
        """Return the contingency table of the variables at `columns`, with one axis for each."""
        shape = [len(self.variables[column].states) for column in columns]
        cells, _ = compute_row_keys((self.codes[column] for column in columns), shape, self.codes.shape[1])
        return np.bincount(cells, self.design.row_weights, prod(shape)).astype(np.float64).reshape(shape)

    @property
    def parts(self) -> tuple[Dataset, ...]:
        """The training cases, then any test cases."""
        return (self,) if self.test is None else (self, self.test)

    @cached_property
    def row_origin(self) -> RowOrigin:
        """The `origin` or, for cases that were not loaded, one derived from their content."""
        if self.origin is not None:
            return self.origin
        counts = self.design.counts
        parts = [self.codes] if counts is None else [self.codes, counts]
        table = compute_fingerprint(repr(self.names).encode(), *(np.ascontiguousarray(part).data for part in parts))
        return RowOrigin.from_table(table, self.codes.shape[1], counts)

    @cached_property
    def provenance(self) -> Provenance:
        """A record of the training cases that can be saved with a model, for `has_overlap`."""
        return self.row_origin.to_json()

    @property
    def identifiers(self) -> dict[str, Column]:
        """The identifier columns that `load` set aside, with one cell for each row."""
        return {name: column.take_rows(self.row_origin.rows) for name, column in self.source_keys.items()}

    def get_raw_column(self, name: str) -> Column:
        """Return the values of a variable as they were loaded."""
        index = self.index(name)
        return self.loaded.get(name) or Column(self.variables[index].states, self.codes[index])

    def take_rows(self, rows: Rows) -> Dataset:
        """Return these training rows as a subpopulation, with the same variables."""
        if isinstance(rows, slice):
            codes = np.ascontiguousarray(self.codes[:, rows])
        else:
            rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
            codes = self.codes.take(rows, axis=1)
        return replace(
            self,
            codes=codes,
            design=self.design.take_rows(rows),
            test=None,
            notes=(),
            origin=self.row_origin.take_rows(rows),
            loaded={name: column.take_rows(rows) for name, column in self.loaded.items()},
        )


def join_parts(parts: Iterable[Dataset]) -> Dataset:
    """The inverse of `Dataset.parts`. The result has no notes."""
    train, *test = parts
    return replace(train, test=test[0] if test else None, notes=())


def check_dataset(data: object, caller: str) -> None:
    """Raise DmnError if `data` is not a Dataset, for example a path or a data frame."""
    if not isinstance(data, Dataset):
        type_name = type(data).__name__
        raise DmnError(f"{caller} takes a data set, not a {type_name}", "pass it through dmnlang.load first")
