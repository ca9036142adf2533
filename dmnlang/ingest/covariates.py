"""Joining a table of covariates to the samples of a genotype file."""

import numpy as np

from dmnlang.data.column import Column
from dmnlang.data.messages import format_count, format_excerpt
from dmnlang.data.normalization import canonicalize_state
from dmnlang.errors import DmnError
from dmnlang.ingest.raw_table import RawTable, make_distinct_name

_FAMILY_KEY_NAMES = ("fid",)
_SAMPLE_KEY_NAMES = ("iid", "id", "sample", "sample_id", "sampleid", "eid")


def join_covariates(samples: RawTable, covariates: RawTable) -> None:
    """Add the columns of `covariates` to `samples`, matching rows by IID and, if both tables have one, by FID."""
    assert samples.genotypes is not None
    names = {name.lstrip("#").casefold(): name for name in covariates.columns}
    family_name = next((names[key] for key in _FAMILY_KEY_NAMES if key in names), None)
    others = [name for name in covariates.columns if name != family_name]
    if len(others) < 2:
        message = f"the covariates in {covariates.label} need a column of sample identifiers and at least one more"
        raise DmnError(message, "name the columns in a header row: FID, IID, then the covariates", "covariates")
    sample_name = next((names[key] for key in _SAMPLE_KEY_NAMES if key in names), others[0])
    key_names = {"IID": sample_name} | ({"FID": family_name} if family_name else {})
    sample_keys = list(zip(*(_list_cells(samples.columns[name]) for name in key_names), strict=True))
    keys = list(zip(*(_list_cells(covariates.columns[name]) for name in key_names.values()), strict=True))
    for table, table_keys in ((samples, sample_keys), (covariates, keys)):
        _check_distinct(table, table_keys)

    row_by_key = {key: row for row, key in enumerate(keys)}
    rows = np.array([row_by_key.get(key, -1) for key in sample_keys])
    unmatched = [key for key in sample_keys if key not in row_by_key]
    if unmatched:
        cause = (
            f"the identifiers in {' and '.join(key_names.values())} of {covariates.label} do not match "
            f"{len(unmatched):,} of the {format_count(len(rows), 'sample')} of {samples.label}, "
            f"such as {_format_key(unmatched[0])}"
        )
        if 2 * len(unmatched) >= len(rows):
            raise DmnError(cause, f"its first identifier is {_format_key(keys[0])}; spell them alike", "covariates")
        samples.notes.append(f"Some covariates are missing: {cause}")
    taken_names = {*samples.columns, *samples.genotypes.names}
    for name, column in covariates.columns.items():
        if name not in key_names.values():
            distinct_name = make_distinct_name(name, taken_names)
            samples.columns[distinct_name] = column.take_rows(rows).fill_rows(rows < 0, "")
            if distinct_name != name:
                samples.notes.append(f"{samples.label} also has {name}, so that covariate is called {distinct_name}")
    samples.notes += covariates.notes
    samples.sources += covariates.sources


def _list_cells(column: Column) -> list[str]:
    return [canonicalize_state(column.get_cell(row)) for row in range(len(column.codes))]


def _check_distinct(table: RawTable, keys: list[tuple[str, ...]]) -> None:
    first_rows: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(keys):
        if first_rows.setdefault(key, row) != row:
            message = f"the sample identifier {_format_key(key)} is repeated in {table.format_row_location(row)}"
            raise DmnError(message, "give each sample one row; add an FID column if families reuse IIDs", "covariates")


def _format_key(key: tuple[str, ...]) -> str:
    return format_excerpt(" ".join(reversed(key)))
