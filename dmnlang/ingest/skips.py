"""Detection of skip logic: questions that are blank for every case with some answer to another question.

A *gate* is such an answer or, for a binned variable, the values below or above those of every respondent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma, log

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.data.coding import parse_entries
from dmnlang.data.column import Mask
from dmnlang.data.messages import format_undo_hint
from dmnlang.data.normalization import MISSING, SKIPPED, get_state_sort_key
from dmnlang.data.questions import SkipRule
from dmnlang.data.survey_design import count_cases
from dmnlang.data.value_parsing import format_parsed_value
from dmnlang.ingest.encoded_column import EncodedColumn
from dmnlang.ingest.notes import format_columns, format_details
from dmnlang.quoting import quote_state

FAMILYWISE_ERROR_RATE = 0.01
MAX_VARIABLE_COUNT = 5000
"""The work grows with the square of the number of variables, and wider tables are not questionnaires."""

MIN_SKIPPED_CASES = 10
"""Fewer cases may share a blank for another reason, as the members of one family do."""

_MAX_GATE_STATES = 100
_SAMPLE_ROWS = 8192
_SCREENING_LEVEL = 0.05


@dataclass(frozen=True)
class _Question:
    """One variable with blanks, or a block of checkboxes."""

    names: tuple[str, ...]
    unanswered: Mask


@dataclass(frozen=True)
class _Gate:
    rule: SkipRule
    rows: Mask
    population: Mask
    """The rows among which the gate is tested: its own, and those to compare them with."""


class _GateVariable:
    """A variable whose answers may be gates. Its arrays are computed on first use."""

    def __init__(self, column: EncodedColumn, counts: Ints | None) -> None:
        self.column, self._counts = column, counts
        variable = column.variable
        bins = variable.coding.bins
        excluded = {MISSING, *(bins.states if bins else ())}
        self.answer_codes = [code for code, state in enumerate(variable.states) if state not in excluded]
        self._bits: dict[int, NDArray[np.uint8]] = {}

    @cached_property
    def observed(self) -> Mask:
        missing = self.column.variable.missing
        return np.ones(len(self.column.codes), np.bool_) if missing is None else self.column.codes != missing

    @cached_property
    def case_counts(self) -> list[float]:
        return list(np.bincount(self.column.codes, self._counts, len(self.column.variable.states)).tolist())

    @cached_property
    def values(self) -> Floats:
        """The number or date of each row of a binned variable; NaN where it has none."""
        loaded, bins = self.column.loaded, self.column.variable.coding.bins
        assert loaded is not None and bins is not None
        return parse_entries(loaded, bins.notation)[loaded.codes]

    @cached_property
    def extreme_rows(self) -> list[Ints]:
        """The rows with the lowest value, and those with the highest."""
        return [np.flatnonzero(self.values == extremum.reduce(self.values)) for extremum in (np.fmin, np.fmax)]

    def get_bits(self, code: int) -> NDArray[np.uint8]:
        if code not in self._bits:
            self._bits[code] = np.packbits(self.column.codes == code)
        return self._bits[code]

    def build_answer_gate(self, code: int) -> _Gate:
        variable = self.column.variable
        state = variable.states[code]
        answers = (state, *(raw for raw, alias in variable.coding.aliases if alias == state))
        rule = SkipRule(variable.name, answers, variable.coding.keep_case)
        return _Gate(rule, self.column.codes == code, self.observed)

    def find_range_gates(self, unanswered: Mask) -> Iterator[_Gate]:
        """Yield the values below, and those above, the values of all cases that answered.

        Each range is compared with as many cases just beyond it, so that a gradual rise in blanks is no gate.
        """
        bins = self.column.variable.coding.bins
        assert bins is not None
        for sign, extreme_rows in zip((1, -1), self.extreme_rows, strict=True):
            if len(extreme_rows) and unanswered[extreme_rows].all():
                values = sign * self.values
                rows = values < np.fmin.reduce(values[~unanswered])
                if rows.any():
                    low, high = float(self.values[rows].min()), float(self.values[rows].max())
                    rule = SkipRule(self.column.variable.name, low=low, high=high, notation=bins.notation)
                    rank = 2 * np.count_nonzero(rows)
                    limit = np.partition(values, rank)[rank] if rank < np.count_nonzero(~np.isnan(values)) else np.inf
                    yield _Gate(rule, rows, values <= limit)


class _GateFinder:
    def __init__(self, columns: Sequence[EncodedColumn], question_count: int, counts: Ints | None) -> None:
        self._counts = counts
        variables = [_GateVariable(each, counts) for each in columns if len(each.variable.states) <= _MAX_GATE_STATES]
        self._binned = [variable for variable in variables if variable.column.loaded is not None]
        self._answers = [(variable, code) for variable in variables for code in variable.answer_codes]
        row_count = len(columns[0].codes)
        self._total = row_count if counts is None else int(counts.sum())
        self._sample = slice(None, None, row_count // _SAMPLE_ROWS + 1)
        # Shape (words, answers). An answer that a sampled respondent gave is no gate, which excludes nearly all.
        words = [self._pack_sample(variable.column.codes[self._sample] == code) for variable, code in self._answers]
        self._sample_words = np.array(words, np.uint64).T.copy()
        test_count = question_count * (len(self._answers) + 2 * len(self._binned))
        self._max_log_p = log(FAMILYWISE_ERROR_RATE / max(test_count, 1))

    def select_gates(self, question: _Question) -> list[_Gate]:
        """Return the significant gates, choosing the strongest first and retesting the others on the remaining rows."""
        candidates = [gate for gate in self._list_candidates(question) if gate.rule.column not in question.names]
        remaining = np.ones(len(question.unanswered), np.bool_)
        selected: list[_Gate] = []
        while candidates:
            log_ps = [self._compute_log_p(gate, question.unanswered, remaining) for gate in candidates]
            best = int(np.argmin(log_ps))
            if log_ps[best] > self._max_log_p:
                break
            selected.append(candidates.pop(best))
            remaining &= ~selected[-1].rows
            candidates = [gate for gate in candidates if (gate.rows & remaining).any()]
        return selected if count_cases(~remaining, self._counts) >= MIN_SKIPPED_CASES else []

    def _list_candidates(self, question: _Question) -> Iterator[_Gate]:
        answered = ~question.unanswered
        indices = np.arange(len(self._answers))
        for words, answered_word in zip(self._sample_words, self._pack_sample(answered[self._sample]), strict=False):
            if not len(indices := indices[words[indices] & answered_word == 0]):
                break
        answered_bits = np.packbits(answered)
        log_blank_share = log(count_cases(question.unanswered, self._counts) / self._total)
        for variable, code in map(self._answers.__getitem__, indices.tolist()):
            could_be_significant = variable.case_counts[code] * log_blank_share < log(_SCREENING_LEVEL)
            if could_be_significant and not (variable.get_bits(code) & answered_bits).any():
                yield variable.build_answer_gate(code)
        for variable in self._binned:
            yield from variable.find_range_gates(question.unanswered)

    def _compute_log_p(self, gate: _Gate, unanswered: Mask, remaining: Mask) -> float:
        """Return the log of the hypergeometric probability that all cases of `gate` are blank."""
        rows = remaining & gate.population
        total, blanks, size = (count_cases(mask, self._counts) for mask in (rows, rows & unanswered, rows & gate.rows))
        return lgamma(blanks + 1) - lgamma(blanks - size + 1) - lgamma(total + 1) + lgamma(total - size + 1)

    @staticmethod
    def _pack_sample(rows: Mask) -> NDArray[np.uint64]:
        packed = np.packbits(rows).tobytes()
        return np.frombuffer(packed.ljust(-(-len(packed) // 8) * 8, b"\0"), np.uint64)


def convert_skips(
    columns: dict[str, EncodedColumn], checkbox_blocks: Sequence[tuple[str, ...]], counts: Ints | None
) -> list[str]:
    """Turn the blanks of the questions among `columns` that a gate explains into `skipped`, and return the notes."""
    if len(columns) > MAX_VARIABLE_COUNT or not (questions := _list_questions(columns, checkbox_blocks)):
        return []
    finder = _GateFinder(list(columns.values()), len(questions), counts)
    names_by_rules: dict[tuple[SkipRule, ...], list[str]] = {}
    for question in questions:
        if gates := finder.select_gates(question):
            rules = tuple(gate.rule for gate in gates)
            rows = np.logical_or.reduce([gate.rows for gate in gates])
            for name in question.names:
                coding = replace(columns[name].variable.coding, skips=rules)
                columns[name] = columns[name].fill_rows(rows, SKIPPED, coding)
            names_by_rules.setdefault(rules, []).extend(question.names)
    details = {
        names[0]: f"{format_columns(names)} where {_format_rules(rules)}" for rules, names in names_by_rules.items()
    }
    if not details:
        return []
    return [f"Read as skipped the blanks of {format_details(details)}. {format_undo_hint('skips=false')}"]


def _list_questions(columns: dict[str, EncodedColumn], checkbox_blocks: Sequence[tuple[str, ...]]) -> list[_Question]:
    """A single checkbox is no question: its blanks cannot be told from a box that nobody in some group checks."""
    questions = [
        _Question(block, np.logical_and.reduce([columns[name].codes != 0 for name in block]))
        for block in checkbox_blocks
        if len(block) > 1
    ]
    for name, column in columns.items():
        variable = column.variable
        if variable.missing and not variable.coding.checkbox and SKIPPED not in map(str.casefold, variable.states):
            questions.append(_Question((name,), column.codes == variable.missing))
    return [question for question in questions if question.unanswered.any()]


def _format_rules(rules: Sequence[SkipRule]) -> str:
    """Return the condition of `rules`, naming each column once.

    >>> _format_rules([SkipRule("Q2", ("no",)), *(SkipRule("Q1", (answer,)) for answer in ("10", "2", "3"))])
    'Q2 is no, or Q1 is 2, 3 or 10'
    """
    conditions = []
    for column in dict.fromkeys(rule.column for rule in rules):
        own_rules = [rule for rule in rules if rule.column == column]
        answers = sorted((rule.answers[0] for rule in own_rules if rule.answers), key=get_state_sort_key)
        *leading, last = *(_format_range(rule) for rule in own_rules if not rule.answers), *map(quote_state, answers)
        conditions.append(f"{column} is {', '.join(leading)} or {last}" if leading else f"{column} is {last}")
    return ", or ".join(conditions)


def _format_range(rule: SkipRule) -> str:
    low, high = (format_parsed_value(value, rule.notation) for value in (rule.low, rule.high))
    return low if low == high else f"{low} to {high}"
