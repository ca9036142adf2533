"""Application of a variable's checkbox, list and skip rules to the raw columns of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.data.coding import parse_new_entries
from dmnlang.data.column import Column, Mask, remap_codes
from dmnlang.data.normalization import MISSING, SKIPPED, UNCHECKED, canonicalize_state, is_missing_mark, normalize_text
from dmnlang.data.questions import CheckboxRule, SkipRule
from dmnlang.data.variable import Variable
from dmnlang.ingest.multiselect import build_checkboxes


class BlankMasks:
    """Finds the blank rows of raw `columns`, computing each mask once."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._masks: dict[tuple[str, bool], Mask] = {}
        self._break_offs: dict[tuple[tuple[str, ...], tuple[str, ...]], Mask] = {}

    def find_blank_rows(self, name: str, includes_marks: bool = True) -> Mask:
        """Return the rows whose cell is empty or, with `includes_marks`, a mark such as NA."""
        if (name, includes_marks) not in self._masks:
            column = self._columns[name]
            texts = map(normalize_text, column.texts)
            flags = [not text or (includes_marks and is_missing_mark(text)) for text in texts]
            self._masks[name, includes_marks] = column.match_rows(flags)
        return self._masks[name, includes_marks]

    def count_blanks(self, names: Iterable[str]) -> Ints:
        """Return the number of blanks of each row among the columns `names`."""
        return np.asarray(sum(self.find_blank_rows(name).astype(np.int32) for name in names))

    def find_nonresponse_rows(self, questions: list[str]) -> Mask:
        """Return the rows that are blank in more than two thirds of `questions`."""
        return 3 * self.count_blanks(questions) > 2 * len(questions)

    def find_unchecked_rows(self, name: str, rule: CheckboxRule) -> Mask:
        key = rule.block, rule.questions
        if key not in self._break_offs:
            block, questions = ([each for each in names if each in self._columns] for names in key)
            self._break_offs[key] = (self.count_blanks(block) == len(block)) & self.find_nonresponse_rows(questions)
        return np.logical_and(self.find_blank_rows(name, rule.includes_marks), ~self._break_offs[key])


def apply_question_rules(variables: Iterable[Variable], columns: Mapping[str, Column]) -> dict[str, Column]:
    """Return raw `columns` with the checkboxes of lists added, and blanks as `unchecked` or `skipped` by rule."""
    sources = {
        variable.name
        if variable.name in columns and variable.source_name not in columns
        else variable.source_name: variable
        for variable in variables
    }
    masks, filled = BlankMasks(columns), dict(columns)
    for name, variable in sources.items():
        coding = variable.coding
        if coding.item and name not in columns and coding.item.column in columns:
            lists = columns[coding.item.column].convert_numbers_to_texts()
            texts = tuple(MISSING if variable.is_blank(text) else canonicalize_state(text) for text in lists.texts)
            (filled[name],) = build_checkboxes(replace(lists, texts=texts), coding.item.separator, [coding.item.item])
        elif coding.checkbox and name in columns:
            filled[name] = columns[name].fill_rows(masks.find_unchecked_rows(name, coding.checkbox), UNCHECKED)

    result = dict(filled)
    rule_masks: dict[SkipRule, Mask] = {}
    for name, variable in sources.items():
        rules = [rule for rule in variable.coding.skips if rule.column in filled]
        if rules and name in filled:
            rule_masks |= {rule: _match_rule(rule, filled[rule.column]) for rule in rules if rule not in rule_masks}
            is_excluded = np.logical_or.reduce([rule_masks[rule] for rule in rules])
            result[name] = filled[name].fill_rows(is_excluded & _find_unanswered_rows(variable, filled[name]), SKIPPED)
    return result


def _find_unanswered_rows(variable: Variable, column: Column) -> Mask:
    is_checkbox = variable.coding.checkbox is not None
    flags = [variable.is_blank(text) or (is_checkbox and text == UNCHECKED) for text in column.texts]
    codes = [variable.parse_value(raw) for raw, state in variable.coding.aliases if state == MISSING]
    return remap_codes(column.codes, np.concatenate([np.array(flags, np.bool_), np.isin(column.numbers, codes)]))


def _match_rule(rule: SkipRule, column: Column) -> Mask:
    if not rule.answers:
        values = parse_new_entries(column, rule.notation)
        return remap_codes(column.codes, (rule.low <= values) & (values <= rule.high))
    fold_case = str if rule.keep_case else str.casefold
    answers = set(map(fold_case, rule.answers))
    column = column.convert_numbers_to_texts()
    return column.match_rows([fold_case(canonicalize_state(text)) in answers for text in column.texts])
