"""The column-typing step of `load`: each raw column becomes states, bins or checkboxes, or is set aside."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from math import isnan

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats, Ints
from dmnlang.data.bins import count_distinct_values, make_quantile_bins
from dmnlang.data.coding import apply_bins, drop_unused_states, make_unbinnable_error
from dmnlang.data.column import OVERFLOW, Column, downcast_codes, remap_codes
from dmnlang.data.messages import format_count, format_excerpt, format_state_list
from dmnlang.data.normalization import MISSING, is_nonresponse
from dmnlang.data.questions import ListItem
from dmnlang.data.value_parsing import Notation, detect_notations, is_digit_code
from dmnlang.data.variable import Coding, Variable
from dmnlang.errors import DmnError, format_names
from dmnlang.ingest import identifiers, multiselect
from dmnlang.ingest.bookkeeping import find_bookkeeping_columns
from dmnlang.ingest.column_profile import ColumnProfile, profile_column
from dmnlang.ingest.conversion_log import ConversionLog, Exclusion
from dmnlang.ingest.encoded_column import EncodedColumn
from dmnlang.ingest.identifiers import MAX_NUMERIC_STATES
from dmnlang.ingest.missing_codes import find_missing_codes
from dmnlang.ingest.ordering import sort_scale
from dmnlang.ingest.personal_details import are_given_names, is_personal
from dmnlang.ingest.raw_table import RawTable, make_distinct_name
from dmnlang.ingest.state_encoding import StateEncoder
from dmnlang.ingest.worded_scales import sort_worded_scale
from dmnlang.progress import get_observer
lazy from dmnlang.ingest.write_ins import find_column_write_ins, merge_write_ins

MAX_TEXT_STATES = 100
"""Text with more distinct values is set aside."""

QUARTILES = 4
_MIN_PROGRESS_ROWS = 1 << 20


@dataclass(frozen=True)
class TypeOverrides:
    """The columns whose type the user has given."""

    categorical: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    multiselect: frozenset[str] = frozenset()

    def __contains__(self, name: object) -> bool:
        return name in self.categorical or name in self.numeric or name in self.multiselect


class ColumnTypeInferrer:
    """Encodes the columns of a table whose first `train_row_count` rows are the training cases."""

    def __init__(
        self, encoder: StateEncoder, overrides: TypeOverrides, train_row_count: int, counts: Ints | None, scales: bool
    ) -> None:
        self._encoder, self._overrides, self._train_row_count = encoder, overrides, train_row_count
        self._counts, self._sorts_worded_scales = counts, scales
        self._train_counts = None if counts is None else counts[:train_row_count]
        self._case_count = train_row_count if self._train_counts is None else int(self._train_counts.sum())
        self.log = ConversionLog()
        self.encoded: dict[str, EncodedColumn] = {}
        self.raw_with_blanks: dict[str, Column] = {}
        """The raw columns of the variables that have blanks."""
        self.keys: dict[str, Column] = {}
        """The raw columns that are set aside and identify a case or a group of cases."""

    def encode_table(self, table: RawTable) -> None:
        """Encode or set aside every column of `table`, removing each one to free its memory."""
        columns, names = table.columns, list(table.columns)
        known_exclusions = self._find_structural_exclusions(table)
        encodings = {
            name: self._encoder.find_encoding(columns[name], self._counts)
            for name in names
            if name not in known_exclusions
        }
        states = {name: encoding.states for name, encoding in encodings.items()}
        missing_codes, ambiguous_codes = find_missing_codes(table, states, self._counts, self._encoder.literal)
        del states
        taken_names = set(names)
        for index, name in enumerate(names):
            column = columns.pop(name)
            if name in known_exclusions:
                self.log.exclusions[name] = known_exclusions[name]
            else:
                encoding = encodings.pop(name)
                if name in missing_codes:
                    encoding = self._encoder.find_encoding(column, self._counts, missing_codes[name])
                profile = profile_column(name, table.variable_labels.get(name, ""), column, encoding)
                self._encode_column(profile, taken_names)
                if name not in self.log.exclusions and (values := encoding.marks + missing_codes.get(name, ())):
                    self.log.missing_values[name] = values
                if name in self.encoded and name in ambiguous_codes:
                    self.log.ambiguous_codes[name] = ambiguous_codes[name]
            has_blanks = name in self.encoded and self.encoded[name].variable.states[-1] == MISSING
            if has_blanks:
                self.raw_with_blanks[name] = column
            elif name in self.log.exclusions and self._is_key(name):
                self.keys[name] = column
            if len(column.codes) > _MIN_PROGRESS_ROWS:
                get_observer().advance("coding", index + 1, len(names))

    def _is_key(self, name: str) -> bool:
        if self.log.exclusions[name] is Exclusion.BOOKKEEPING:
            return identifiers.has_response_key_name(name)
        return self.log.exclusions[name] is Exclusion.IDENTIFIER and not identifiers.has_postal_code_name(name)

    def _find_structural_exclusions(self, table: RawTable) -> Mapping[str, Exclusion]:
        """Return the columns that their names and neighbors exclude, whatever their values."""
        row_names = [name for name in list(table.columns)[:1] if identifiers.has_row_names_header(name)]
        exclusions = (
            dict.fromkeys(multiselect.find_expanded_questions(table.columns), Exclusion.EXPANDED)
            | dict.fromkeys(find_bookkeeping_columns(table.columns, table.is_export), Exclusion.BOOKKEEPING)
            | dict.fromkeys([*row_names, *table.key_names], Exclusion.IDENTIFIER)
        )
        return {name: reason for name, reason in exclusions.items() if name not in self._overrides}

    def _encode_column(self, profile: ColumnProfile, taken_names: set[str]) -> None:
        name, column, answers = profile.name, profile.column, list(profile.answers.values())
        if name in self._overrides.categorical:
            self._encode_states(profile)
        elif name in self._overrides.multiselect:
            self._encode_lists(profile, None, taken_names)
        elif name in self._overrides.numeric:
            self._encode_by_notation(profile)
        elif is_personal(name, profile.label, answers or _sample_numbers(column), lambda: self._count_answers(profile)):
            self.log.exclusions[name] = Exclusion.PERSONAL
        elif OVERFLOW not in column.texts and (separator := multiselect.detect_separator(answers)):
            self._encode_lists(profile, separator, taken_names)
        else:
            self._encode_single_answers(profile)

    def _encode_single_answers(self, profile: ColumnProfile) -> None:
        """Encode or set aside a column that has one answer in each cell, after merging its write-ins."""
        name, detail = profile.name, None
        if _has_words(profile):
            if write_ins := self._find_write_ins(profile):
                profile, state = merge_write_ins(profile, write_ins, self._encoder, self._counts)
                # A report shows the note, so it must not quote the write-ins.
                detail = f"{format_count(len(write_ins), 'write-in answer')} of {name} into {state}"
            if are_given_names(name, list(profile.answers.values())):
                self.log.exclusions[name] = Exclusion.PERSONAL
                return
        if self._has_few_states(profile):
            self._encode_states(profile)
        else:
            self._encode_by_notation(profile)
        if detail and name in self.encoded:
            self.log.write_ins[name] = detail

    def _find_write_ins(self, profile: ColumnProfile) -> set[str]:
        write_ins = find_column_write_ins(profile, self._counts)
        if write_ins and (len(profile.answers) > MAX_TEXT_STATES or self._is_free_text(profile)):
            # Merging only some of the unique texts would let the others pass as categories.
            unique = {answer for answer, count in profile.count_cases_by_answer(self._counts).items() if count == 1}
            return write_ins if unique <= write_ins else set()
        return write_ins

    def _has_few_states(self, profile: ColumnProfile) -> bool:
        """Return whether the states need no further inspection: there are few, and they repeat."""
        column, state_count = profile.column, len(profile.encoding.states)
        is_categorical_type = column.ordered and not column.labels
        if len(column.numbers) or state_count > (MAX_TEXT_STATES if is_categorical_type else MAX_NUMERIC_STATES):
            return False
        is_identifier = identifiers.is_text_identifier(profile.name, list(profile.answers.values()), self._case_count)
        return state_count < self._case_count and not is_identifier and not self._is_free_text(profile)

    def _count_answers(self, profile: ColumnProfile) -> int:
        return sum(profile.count_cases_by_answer(self._counts).values())

    def _is_free_text(self, profile: ColumnProfile) -> bool:
        distinct_count = len(profile.answers)
        # Counting takes a pass over the rows, so first test the smallest possible number of answers.
        min_answer_count = distinct_count if distinct_count < len(profile.encoding.states) else self._case_count
        if not identifiers.is_free_text(distinct_count, min_answer_count, self._case_count):
            return False
        if distinct_count <= MAX_NUMERIC_STATES and _is_scale(tuple(profile.answers.values())):
            return False
        return identifiers.is_free_text(distinct_count, self._count_answers(profile), self._case_count)

    def _encode_by_notation(self, profile: ColumnProfile) -> None:
        name, answers = profile.name, list(profile.answers.values())
        parsed = {} if OVERFLOW in profile.column.texts else detect_notations(answers)
        if len(profile.column.numbers):
            self._encode_numbers(profile, "number", parsed.get("number", np.full(len(answers), np.nan)))
        elif len(parsed) == 1:
            self._encode_numbers(profile, *parsed.popitem())
        elif name in self._overrides.numeric:
            raise make_unbinnable_error(name, bool(parsed), "remove it from numeric=")
        else:
            if parsed and len(answers) > MAX_NUMERIC_STATES:
                self.log.ambiguous_dates.append(name)
            self._encode_text(profile, len(answers), is_numeric=bool(parsed))

    def _encode_numbers(self, profile: ColumnProfile, notation: Notation, parsed: Floats) -> None:
        """Encode a column in which some or all of the answers have the values `parsed`."""
        name, encoding, answers = profile.name, profile.encoding, profile.answers.values()
        values = np.full(len(encoding.states), np.nan)
        values[list(profile.answers)] = parsed
        loaded, values = encoding.normalize_column(profile.column, values)
        entry_counts = loaded.take_rows(slice(self._train_row_count)).count_entries(self._train_counts)
        distinct, case_counts = count_distinct_values(values, entry_counts)
        if name not in self._overrides.numeric:
            words = [answer for answer, value in zip(answers, parsed.tolist(), strict=True) if isnan(value)]
            is_plain = notation == "number" and not words
            if is_plain and identifiers.is_numeric_identifier(name, distinct, case_counts, self._case_count):
                self.log.exclusions[name] = Exclusion.IDENTIFIER
                self.log.numeric_exclusions.add(name)
                return
            is_numeric = 2 * len(words) < len(answers)
            words = words or list(filter(is_digit_code, answers))
            value_count = len(distinct)
            if value_count <= MAX_NUMERIC_STATES:  # The test cases may have more.
                value_count = len(count_distinct_values(values, loaded.count_entries())[0])
            if words or value_count <= MAX_NUMERIC_STATES:
                if value_count > max(MAX_NUMERIC_STATES, 5 * len(words)):
                    self.log.words_among_numbers[name] = f"{format_excerpt(words[0])} among the numbers of {name}"
                self._encode_text(profile, max(len(answers), value_count), is_numeric)
                return
        bins = make_quantile_bins(distinct, case_counts, notation, QUARTILES, extra=True)
        variable, (codes,) = apply_bins(Variable(name, (), encoding.coding), bins, [loaded], values)
        noun = "numbers" if notation == "number" else "dates"
        detail = f"the {len(distinct):,} {noun} of {name} into {format_state_list(variable.states)}"
        if notation == "number" and (grouped := next((answer for answer in answers if "," in answer), None)):
            detail += f', reading the comma in {format_excerpt(grouped)} as marking thousands (or give decimal=",")'
        self.log.bins[name] = detail
        self.log.record_spellings(name, encoding)
        self.encoded[name] = EncodedColumn(variable, codes, loaded)

    def _encode_text(self, profile: ColumnProfile, distinct_count: int, is_numeric: bool) -> None:
        """Encode or set aside a column that is not binned. `is_numeric` is whether it is mostly numbers or dates."""
        name, answers = profile.name, list(profile.answers.values())
        if answers and identifiers.is_text_identifier(name, answers, self._case_count):
            self.log.exclusions[name] = Exclusion.IDENTIFIER
        elif distinct_count > MAX_TEXT_STATES or (not is_numeric and self._is_free_text(profile)):
            self.log.exclusions[name] = Exclusion.FREE_TEXT
        else:
            self._encode_states(profile)

    def _encode_states(self, profile: ColumnProfile) -> None:
        profile = self._convert_numbers_to_texts(profile)
        name, column, encoding = profile.name, profile.column, profile.encoding
        states, table = encoding.states, encoding.table
        scale = sort_scale(states)
        is_ordered = scale is not None
        if not (scale or column.ordered) and self._sorts_worded_scales and (scale := sort_worded_scale(states)):
            self.log.worded_scales.append(name)
            is_ordered = not any(map(is_nonresponse, states))
        if scale and scale != states and not column.ordered:
            index_by_state = {state: index for index, state in enumerate(scale)}
            states, table = scale, downcast_codes([index_by_state[state] for state in states])[table]
        variable = Variable(name, states, encoding.coding, ordered=column.is_scale or (is_ordered and scale == states))
        self.log.record_spellings(name, encoding)
        self.encoded[name] = EncodedColumn(variable, remap_codes(column.codes, table))

    def _encode_lists(self, profile: ColumnProfile, separator: str | None, taken_names: set[str]) -> None:
        profile = self._convert_numbers_to_texts(profile)
        name, encoding = profile.name, profile.encoding
        column = Column(encoding.states, remap_codes(profile.column.codes, encoding.table))
        case_counts = dict(zip(column.texts, column.count_entries(self._counts).tolist(), strict=True))
        case_counts.pop(MISSING, None)
        separator = separator or multiselect.choose_separator(list(case_counts))
        items, write_in_count = multiselect.list_items(name, case_counts, separator)
        blanks = tuple(alias for alias in encoding.coding.aliases if alias[1] == MISSING)
        for item, checkbox in zip(items, multiselect.build_checkboxes(column, separator, items), strict=True):
            coding = Coding(blanks, item=ListItem(name, separator, item))
            variable = Variable(make_distinct_name(f"{name}: {item}", taken_names), checkbox.texts, coding)
            variable, (codes,) = drop_unused_states(variable, [checkbox.codes])
            self.encoded[variable.name] = EncodedColumn(variable, codes)
        detail = f"the lists of {name} into checkboxes for {format_names(items, 6)}"
        omitted = f" (without {format_count(write_in_count, 'write-in item')})" * bool(write_in_count)
        self.log.lists[name] = detail + omitted

    def _convert_numbers_to_texts(self, profile: ColumnProfile) -> ColumnProfile:
        """Return `profile` with every value as a state. Raise DmnError if there are too many."""
        name, column, encoding = profile.name, profile.column, profile.encoding
        if len(encoding.states) > MAX_TEXT_STATES or len(column.numbers):
            state_count = len(encoding.states) + len(np.unique(column.numbers))
            if OVERFLOW in column.texts or state_count > limits.MAX_STATE_COUNT:
                message = f"'{name}' has more than the limit of {limits.MAX_STATE_COUNT:,} states"
                raise DmnError(message, "remove it from categorical= or multiselect=", name)
        if not len(column.numbers):
            return profile
        column = column.convert_numbers_to_texts()
        return replace(
            profile, column=column, encoding=self._encoder.find_encoding(column, self._counts, encoding.missing_codes)
        )


def _has_words(profile: ColumnProfile) -> bool:
    """Return whether an answer starts with a letter and is longer than a genotype. Numbers sort before words."""
    return any(len(answer) > 2 and answer[0].isalpha() for answer in islice(reversed(profile.answers.values()), 30))


def _is_scale(answers: tuple[str, ...]) -> bool:
    return bool(sort_scale(answers) or sort_worded_scale(answers))


def _sample_numbers(column: Column) -> list[str]:
    return [column.get_entry_text(len(column.texts) + index) for index in range(min(len(column.numbers), 10))]
