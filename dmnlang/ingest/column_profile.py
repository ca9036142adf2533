"""A raw column with its states, as type inference inspects it."""

from dataclasses import dataclass

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.data.column import Column, Rows
from dmnlang.data.normalization import canonicalize_state, is_placeholder
from dmnlang.ingest.state_encoding import StateEncoding


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    name: str
    label: str
    column: Column
    encoding: StateEncoding
    answers: dict[int, str]
    """The states by index, except placeholders such as `unknown` and the file's value labels."""

    def count_cases_by_answer(self, counts: Ints | None, rows: Rows = slice(None)) -> dict[str, int]:
        """Return the number of cases of each answer among `rows`, which have these `counts`."""
        table = self.encoding.table
        entry_counts = self.column.take_rows(rows).count_entries(counts)[: len(table)]
        state_counts = np.bincount(table, entry_counts, len(self.encoding.states)).astype(np.int64).tolist()
        return {answer: state_counts[index] for index, answer in self.answers.items()}


def profile_column(name: str, label: str, column: Column, encoding: StateEncoding) -> ColumnProfile:
    labels = {canonicalize_state(text) for _, text in column.labels}
    answers = {i: state for i, state in enumerate(encoding.states) if not (is_placeholder(state) or state in labels)}
    return ColumnProfile(name, label, column, encoding, answers)
