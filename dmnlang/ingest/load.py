"""The `load` function: from a file or a table to a data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.data.column import Column, concatenate_columns, get_code_dtype
from dmnlang.data.dataset import Dataset, join_parts
from dmnlang.data.messages import format_undo_hint
from dmnlang.data.provenance import RowOrigin
from dmnlang.data.survey_design import SurveyDesign
from dmnlang.errors import DmnError, format_names
from dmnlang.ingest.design_columns import (
    DesignColumns,
    extract_design,
    find_repeated_identifier,
    suggest_design_columns,
)
from dmnlang.ingest.identifiers import has_entity_key_name
from dmnlang.ingest.notes import abbreviate_notes
from dmnlang.ingest.raw_table import RawTable, ReadOptions
from dmnlang.ingest.reading import read_tables
from dmnlang.ingest.state_encoding import StateEncoder
from dmnlang.ingest.type_inference import ColumnTypeInferrer, TypeOverrides
from dmnlang.quoting import quote_variable
lazy from dmnlang.ingest.checkboxes import convert_checkboxes
lazy from dmnlang.ingest.skips import convert_skips

NO_CLUSTERS = "none"


@dataclass(frozen=True)
class _Part:
    """The training or the test cases: their span among the rows of both, and their row metadata."""

    rows: slice
    design: SurveyDesign
    origin: RowOrigin


def load(
    source: Any,
    *,
    counts: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    test: Any = None,
    covariates: Any = None,
    header: bool = True,
    header_rows: int | None = None,
    na: Iterable[object] = (),
    literal: Iterable[object] = (),
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    multiselect: Iterable[str] = (),
    checkboxes: bool = True,
    skips: bool = True,
    scales: bool = True,
    sheet: str | int | None = None,
    case: str = "merge",
    encoding: str | None = None,
    separator: str | None = None,
    skip: int | None = None,
    decimal: str | None = None,
    declared: str = "missing",
) -> Dataset:
    """Return the cases of a data file, or of a pandas, Polars or Arrow table, or of a mapping from names to values.

    `counts`, `weights`, `strata` and `clusters` name the columns of the survey design, and `test` is a second
    source, of held-out cases. `covariates` is a table to join to the samples of a PLINK file. The result's `notes`
    report each automatic conversion with the option that undoes it. docs/data.md describes every option.

    >>> data = load({"smokes": ["Yes", "yes ", "No", None], "n": [3, 1, 4, 2]}, counts="n")
    >>> data.cases, data.variables[0].states
    (10, ('No', 'Yes', 'missing'))
    """
    if case not in ("merge", "keep"):
        raise DmnError(f"case must be 'merge' or 'keep', got {case!r}", subject="case")
    for option, flag in (("checkboxes", checkboxes), ("skips", skips), ("scales", scales)):
        if flag not in (True, False):
            raise DmnError(f"{option} must be true or false, got {flag!r}", subject=option)
    design_names = DesignColumns(counts, weights, strata, None if clusters == NO_CLUSTERS else clusters)
    overrides = TypeOverrides(*(frozenset(_to_strings(names)) for names in (categorical, numeric, multiselect)))
    verbatim_names = overrides.multiselect.union(filter(None, (strata, design_names.clusters)))
    options = ReadOptions(
        header, skip, sheet, encoding, separator, decimal, declared, header_rows, covariates, verbatim_names
    )
    encoder = StateEncoder(_to_strings(na), _to_strings(literal), case == "keep")

    tables = read_tables([source] if test is None else [source, test], options)
    parts = _extract_parts(tables, design_names, encoder)
    table = tables[0] if test is None else _concatenate_tables(*tables)
    column_names = list(table.columns)
    design_keys = _remove_design_columns(table, design_names)
    _check_overrides(table, overrides)
    hints = suggest_design_columns(table.columns, design_names)

    all_counts = None if counts is None else np.concatenate([part.design.case_counts for part in parts])
    inferrer = ColumnTypeInferrer(encoder, overrides, parts[0].rows.stop, all_counts, scales)
    inferrer.encode_table(table)
    notes = [
        *table.notes,
        *inferrer.log.format_notes(overrides),
        *_convert_blanks(inferrer, all_counts, checkboxes, skips),
    ]
    if (
        clusters is None
        and not table.genotypes
        and (repeated := find_repeated_identifier(inferrer.keys, parts[0].rows.stop, encoder))
    ):
        name, ranks = repeated
        parts = [_add_clusters(part, ranks) for part in parts]
        conversion = f"The identifier {name} repeats, so its rows are analyzed as clusters={quote_variable(name)}"
        notes.append(f"{conversion}. {format_undo_hint(f'clusters={NO_CLUSTERS}')}")

    data = _split_parts(_build_dataset(table, inferrer), parts, design_keys | inferrer.keys)
    return replace(
        data,
        notes=abbreviate_notes([*notes, *hints], [*column_names, *inferrer.encoded]),
        sources=tuple(dict.fromkeys(file for each in tables for file in each.sources)),
    )


def _to_strings(values: Iterable[object] | None) -> list[str]:
    if values is None:
        return []
    return [str(values)] if isinstance(values, str) or not isinstance(values, Iterable) else list(map(str, values))


def _extract_parts(tables: list[RawTable], names: DesignColumns, encoder: StateEncoder) -> list[_Part]:
    parts, start = [], 0
    for table in tables:
        design, origin = extract_design(table, names, encoder)
        parts.append(_Part(slice(start, start + design.row_count), design, origin))
        start += design.row_count
    return parts


def _concatenate_tables(train: RawTable, test: RawTable) -> RawTable:
    """Return a table with the rows of `train`, then those of `test`. Their columns are removed, to free memory."""
    if absent := [name for name in train.columns if name not in test.columns]:
        message = f"the test cases in {test.label} lack {format_names(absent)}"
        raise DmnError(message, "they need the same columns", "test")
    if extra := [name for name in test.columns if name not in train.columns]:
        test.notes.append(f"Left out {format_names(extra)}, which only the test cases have")
    names = list(train.columns)
    columns = {name: concatenate_columns([train.columns.pop(name), test.columns.pop(name)]) for name in names}
    genotypes = train.genotypes and train.genotypes.append_samples(test.genotypes, test.label)
    return replace(train, columns=columns, genotypes=genotypes, notes=train.notes + test.notes)


def _remove_design_columns(table: RawTable, names: DesignColumns) -> dict[str, Column]:
    """Remove the design's columns from `table`. Return the clusters if they are an identifier."""
    removed = {name: table.columns.pop(name) for name in names.names}
    if not table.columns:
        raise DmnError(f"{table.label} has no column besides its counts, weights, strata and clusters")
    return {name: column for name, column in removed.items() if name == names.clusters and has_entity_key_name(name)}


def _check_overrides(table: RawTable, overrides: TypeOverrides) -> None:
    for names in vars(overrides).values():
        for name in sorted(names):
            table.require_column(name)
    for (first, first_names), (second, second_names) in combinations(vars(overrides).items(), 2):
        if both := sorted(first_names & second_names):
            raise DmnError(f"'{both[0]}' cannot be both {first} and {second}", subject=both[0])


def _convert_blanks(inferrer: ColumnTypeInferrer, counts: Ints | None, checkboxes: bool, skips: bool) -> list[str]:
    """Turn the blanks that are answers into `unchecked` and `skipped`, and return the notes."""
    columns = inferrer.encoded
    if all(column.variable.missing is None for column in columns.values()):
        return []
    blocks, notes = convert_checkboxes(columns, inferrer.raw_with_blanks, counts) if checkboxes else ([], [])
    return notes + (convert_skips(columns, blocks, counts) if skips else [])


def _add_clusters(part: _Part, ranks: Ints) -> _Part:
    old = part.design
    design = SurveyDesign.from_columns(old.row_count, old.counts, old.weights, old.strata, ranks[part.rows])
    return replace(part, design=design)


def _build_dataset(table: RawTable, inferrer: ColumnTypeInferrer) -> Dataset:
    """Return the rows of all parts, without their design."""
    columns, excluded, labels = inferrer.encoded, inferrer.log.exclusions, table.variable_labels
    if not columns and not table.genotypes:
        hint = "name the ones to keep in categorical= or numeric=, and check separator="
        message = f"every column of {table.label} is an identifier or free text: {format_names(excluded)}"
        raise DmnError(message, hint)
    variables = tuple(
        replace(column.variable, label=labels[name]) if name in labels else column.variable
        for name, column in columns.items()
    )
    dtype = get_code_dtype(max((len(variable.states) for variable in variables), default=1))
    blocks = [column.codes[None] for column in columns.values()]
    if table.genotypes:
        variables += tuple(table.genotypes.build_variables())
        blocks.append(table.genotypes.codes)
    codes = np.empty((len(variables), blocks[0].shape[1]), dtype)
    np.concatenate(blocks, out=codes, casting="unsafe")
    loaded = {name: column.loaded for name, column in columns.items() if column.loaded is not None}
    return Dataset(variables, codes, SurveyDesign(codes.shape[1]), set_aside=tuple(excluded), loaded=loaded)


def _split_parts(pooled: Dataset, parts: list[_Part], keys: Mapping[str, Column]) -> Dataset:
    """Return the training rows of `pooled`, with any others as its test cases."""
    pooled = replace(pooled, origin=RowOrigin.from_table("", pooled.codes.shape[1], None))
    return join_parts(
        replace(
            pooled.take_rows(part.rows) if len(parts) > 1 else pooled,
            design=part.design,
            origin=part.origin,
            source_keys={
                name: _index_by_origin(column.take_rows(part.rows), part.origin) for name, column in keys.items()
            },
        )
        for part in parts
    )


def _index_by_origin(column: Column, origin: RowOrigin) -> Column:
    """Return `column` with its cells at their rows in the source, which may have had more."""
    if origin.rows[-1] + 1 == len(origin.rows):
        return column
    codes = np.zeros(int(origin.rows[-1]) + 1, column.codes.dtype)
    codes[origin.rows] = column.codes
    return replace(column, codes=codes)
