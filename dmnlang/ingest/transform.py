"""Encoding of new cases by the variables of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.data.coding import encode_entries, parse_new_entries
from dmnlang.data.column import Column, get_code_dtype, remap_codes
from dmnlang.data.dataset import Dataset
from dmnlang.data.normalization import MISSING, WRITE_IN, canonicalize_state
from dmnlang.data.variable import Variable
from dmnlang.ingest.design_columns import extract_amounts
from dmnlang.ingest.identifiers import has_case_key_name
from dmnlang.ingest.question_rules import apply_question_rules
from dmnlang.ingest.raw_table import RawTable, ReadOptions
from dmnlang.ingest.reading import has_schema, read_table
lazy from dmnlang.ingest.write_ins import mark_write_ins, redact_write_ins

type States = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Observations:
    codes: Codes
    """Shape (variables, rows); as in a data set, the code one past the last state is unobserved."""
    present: tuple[bool, ...]
    """Whether each variable has a column."""
    counts: Ints | None
    weights: Floats | None
    unseen_states: dict[str, dict[str, int]]
    """For each variable, the values that it has no state for, and the cases of each."""
    notes: tuple[str, ...] = ()
    identifiers: Mapping[str, Column] = field(default_factory=dict)
    """The identifier columns of the source, with one cell for each row."""

    @property
    def cases(self) -> int:
        return self.codes.shape[1] if self.counts is None else int(self.counts.sum())


def encode_observations(
    variables: Sequence[Variable],
    source: Any,
    *,
    keeps_empty_rows: bool = True,
    amount_columns: Mapping[str, str] = frozendict(),
    **options: Any,
) -> Observations:
    """Encode a data set, a raw file or a table by the codings of `variables`, matching columns by name.

    `options` are those of `load` that say how to read a file. `keeps_empty_rows` keeps the wholly empty rows.
    `amount_columns` names the columns of `counts` and `weights` in a file or a table.
    """
    if isinstance(source, Dataset):
        return _encode_dataset(variables, source)
    table = _read_raw_table(source, variables, options, keeps_empty_rows)
    if table.genotypes:
        table.columns |= table.genotypes.select_columns({each.source_name: each.coding.allele for each in variables})
    filled = apply_question_rules(variables, table.columns)
    columns = [filled.get(variable.source_name) or filled.get(variable.name) for variable in variables]
    used_names = {name for variable in variables for name in (variable.name, variable.source_name)}
    identifiers = {
        name: column
        for name, column in table.columns.items()
        if name not in used_names and (name in table.key_names or has_case_key_name(name))
    }
    counts, weights = extract_amounts(table, amount_columns)
    observations = _encode_columns(variables, columns, table.row_count, counts)
    return replace(observations, weights=weights, notes=tuple(table.notes), identifiers=identifiers)


def create_blank_codes(sizes: Sequence[int], row_count: int) -> Codes:
    """Return codes in which variables with these state counts are unobserved in every row."""
    return np.array(sizes, get_code_dtype(max(sizes, default=0) + 1))[:, None].repeat(row_count, axis=1)


def _encode_dataset(variables: Sequence[Variable], data: Dataset) -> Observations:
    known_names = set(data.names)
    columns = [_select_column(data, variable) if variable.name in known_names else None for variable in variables]
    observations = _encode_columns(variables, columns, data.codes.shape[1], data.design.counts)
    return replace(observations, weights=data.design.weights, identifiers=data.identifiers)


def _encode_columns(
    variables: Sequence[Variable], columns: Sequence[Column | None], row_count: int, counts: Ints | None
) -> Observations:
    codes = create_blank_codes([len(variable.states) for variable in variables], row_count)
    unseen_states = {}
    for variable, column, row in zip(variables, columns, codes, strict=True):
        if column is None:
            continue
        if column.texts is variable.states:  # The codes are already those of this variable.
            row[:] = column.codes
            continue
        states = _encode_entries(variable, column)
        row[:] = remap_codes(column.codes, np.where(states < 0, len(variable.states), states).astype(codes.dtype))
        if states.min() < 0 and (unseen := _count_unseen_values(variable, column, states, counts)):
            unseen_states[variable.name] = redact_write_ins(unseen, variable)
    return Observations(codes, tuple(column is not None for column in columns), counts, None, unseen_states)


def _read_raw_table(
    source: Any, variables: Sequence[Variable], options: Mapping[str, Any], keeps_empty_rows: bool
) -> RawTable:
    """Read a table. If the variables are V1, V2 and so on, it too may have no header."""
    lists = frozenset(variable.coding.item.column for variable in variables if variable.coding.item)
    read_options = ReadOptions(**options, verbatim_names=lists, keeps_empty_rows=keeps_empty_rows)
    names = [variable.source_name for variable in variables]
    has_generated_names = names and all(name[:1] == "V" and name[1:].isdigit() for name in names)
    if has_generated_names and not options and not has_schema(source):
        table = read_table(source, replace(read_options, header=False))
        if {column.get_cell(0) for column in table.columns.values()}.isdisjoint(names):
            return table
    return read_table(source, read_options)


def _select_column(data: Dataset, variable: Variable) -> Column:
    """Return the column that `variable` encodes best: the current states, or the raw values."""
    index = data.index(variable.name)
    if variable in (data.variables[index], data.variables[index].without_missing):
        return Column(variable.states, data.codes[index])
    states = data.variables[index].states
    column = Column(states, data.codes[index])
    if variable.name not in data.loaded:
        return column
    loaded = data.loaded[variable.name]
    if variable.coding.bins or variable.coding.aliases:
        return loaded
    by_state, by_value = (
        int(each.count_entries()[_encode_entries(variable, each) < 0].sum()) for each in (column, loaded)
    )
    return column if by_state <= by_value else loaded


def _encode_entries(variable: Variable, column: Column) -> States:
    bins = variable.coding.bins
    if any(raw == WRITE_IN for raw, _ in variable.coding.aliases):
        column = mark_write_ins(column, variable)
    states = encode_entries(variable, column, parse_new_entries(column, bins.notation) if bins else None)
    if column.labels and states.min() < 0:  # A model learned from the bare codes knows no labels.
        codes = {label: code for code, label in column.labels if label != MISSING}
        bare = replace(column, texts=tuple(codes.get(text, text) for text in column.texts), labels=())
        return np.where(states < 0, _encode_entries(variable, bare), states)
    return states


def _count_unseen_values(variable: Variable, column: Column, states: States, counts: Ints | None) -> dict[str, int]:
    entry_counts = column.count_entries(counts)
    unseen: dict[str, int] = {}
    for entry in np.flatnonzero((states < 0) & (entry_counts > 0)).tolist():
        cell = column.get_entry_text(entry)
        if not variable.is_blank(cell):
            state = canonicalize_state(cell)
            unseen[state] = unseen.get(state, 0) + int(entry_counts[entry])
    return dict(sorted(unseen.items()))
