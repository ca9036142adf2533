"""Sentences that describe an association by comparing shares.

A sentence is a template string. Its variables and states stay typed values, for the medium to mark up and escape.
"""

import re
from collections.abc import Iterable, Sequence
from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.data.normalization import UNCHECKED
from dmnlang.data.variable import Variable
from dmnlang.distribution.direction import compute_sign, list_scale, select_reported_state
from dmnlang.distribution.information import compute_conditional_information
from dmnlang.render.cross_tables import AnswerTable

_MIN_GROUP_CASES, _MIN_GROUP_SHARE = 20, 0.02
"""The minimum size of a group whose share is quoted. An extreme share in a smaller group is mostly noise."""
_MIN_TREND_RANGE_SHARE = 0.6
_BIN_INTERVAL = re.compile(r"\[(?P<low>.+), .+\)")


class VariableMention(NamedTuple):
    node: int
    """The variable's index in the model."""


class StateMention(NamedTuple):
    text: str


class Aside(NamedTuple):
    """Text that is shown less prominently."""

    text: str


def mention_state(variable: Variable, index: int) -> StateMention:
    """A checkbox's state repeats the option's text, so it is called `checked`."""
    is_checked = UNCHECKED in variable.states and list_scale(variable)[1:] == [index]
    return StateMention("checked" if is_checked else variable.states[index])


def join_phrases(phrases: Iterable[Template], conjunction: str = "and") -> Template:
    *leading, last = phrases
    joined = t""
    for index, phrase in enumerate(leading, start=1):
        joined += phrase + (t", " if index < len(leading) else t" {conjunction} ")
    return joined + last


def mention_variables(indices: Iterable[int], conjunction: str = "and") -> Template:
    return join_phrases((t"{VariableMention(index)}" for index in indices), conjunction)


def describe_pair(table: AnswerTable, partial_sign: int = 0) -> Template | None:
    """Describe how the second variable depends on the first; None if too few cases answered both.

    `partial_sign` is the direction given other variables, which is mentioned if it is the opposite.
    """
    given, outcome = table.variables
    given_name, outcome_name = map(VariableMention, table.indices)
    groups = _list_large_groups(table.counts)
    if len(groups) < 2:
        return None
    given_scale, outcome_scale = list_scale(given), list_scale(outcome)
    sign = compute_sign(table.counts, given, outcome)
    event, shares = _select_event(table.counts, groups, outcome, is_trend=bool(sign) and len(outcome_scale) > 2)
    ordered_groups = [group for group in given_scale if group in groups]
    if sign and len(given_scale) > 2 and outcome_scale and _has_trend(shares[ordered_groups]):
        low, high = ordered_groups[0], ordered_groups[-1]
        rises = shares[high] > shares[low]
        if len(outcome_scale) > 2:
            sentence = t"{outcome_name} {'rises' if rises else 'falls'} as {given_name} rises: it is " + event
        else:
            sentence = t"{outcome_name} is " + event + t" {'more' if rises else 'less'} often as {given_name} rises:"
        sentence += t" in {shares[low]:.0%} of the cases at the low end ({mention_state(given, low)}),"
        sentence += t" against {shares[high]:.0%} at the high end ({mention_state(given, high)})."
    else:
        low, high = min(groups, key=shares.__getitem__), max(reversed(groups), key=shares.__getitem__)
        sentence = t"{outcome_name} is " + event + t" in {shares[high]:.0%} of the cases where {given_name} is "
        sentence += t"{mention_state(given, high)}, against {shares[low]:.0%} where it is {mention_state(given, low)}."
    if sign * partial_sign < 0:
        sentence += t" The direction reverses when their common neighbors are held fixed."
    return sentence


def describe_interaction(table: AnswerTable, unrelated: Sequence[int]) -> Template | None:
    """Describe how the last variable depends on the others jointly, although hardly on those of `unrelated` alone."""
    *given, outcome = table.variables
    *given_indices, outcome_index = table.indices
    counts = table.counts.reshape(-1, len(outcome.states))
    groups = _list_large_groups(counts)
    if len(groups) < 2:
        return None
    event, shares = _select_event(counts, groups, outcome, is_trend=False)
    low, high = min(groups, key=shares.__getitem__), max(groups, key=shares.__getitem__)

    def describe_group(group: int) -> Template:
        states = np.unravel_index(group, table.counts.shape[:-1])
        return join_phrases(t"{mention_state(v, int(state))}" for v, state in zip(given, states, strict=True))

    alone = t"either" if len(given) == 2 else t"any one"
    if len(unrelated) < len(given):
        alone = mention_variables(unrelated, "or")
    sentence = t"{VariableMention(outcome_index)} depends on the combination of "
    sentence += mention_variables(given_indices)
    sentence += t", though hardly on " + alone + t" alone: it is " + event
    sentence += t" in {shares[high]:.0%} of the cases where they are " + describe_group(high)
    return sentence + t", against {shares[low]:.0%} where they are " + describe_group(low) + t"."


def describe_conditional_pair(table: AnswerTable) -> Template | None:
    """Describe two variables, the last of `table`, that are related only within the states of the others."""
    *given_indices, first, second = table.indices
    strata = table.counts.reshape(-1, *table.counts.shape[-2:])
    bits = [total * compute_conditional_information(part / total) if (total := part.sum()) else 0 for part in strata]
    stratum = int(np.argmax(bits))
    if not (example := describe_pair(AnswerTable((first, second), table.variables[-2:], strata[stratum]))):
        return None
    states = np.unravel_index(stratum, table.counts.shape[:-2])
    conditions = (
        t"{VariableMention(index)} is {mention_state(variable, int(state))}"
        for index, variable, state in zip(given_indices, table.variables, states, strict=False)
    )
    sentence = t"{VariableMention(first)} and {VariableMention(second)} are nearly unrelated overall, but not among"
    sentence += t" cases with the same " + mention_variables(given_indices)
    return sentence + t". Where " + join_phrases(conditions) + t", " + example


def _list_large_groups(counts: Floats) -> list[int]:
    """Return the rows of `counts` with enough cases. The threshold is lower in a small table, or with many rows."""
    totals = counts.sum(axis=1)
    total = float(totals.sum())
    threshold = max(min(_MIN_GROUP_CASES, total / 10), min(_MIN_GROUP_SHARE, 0.25 / len(totals)) * total, 1e-9)
    return np.flatnonzero(totals >= threshold).tolist()


def _select_event(counts: Floats, groups: list[int], outcome: Variable, is_trend: bool) -> tuple[Template, Floats]:
    """Return the outcome whose share varies most between the rows `groups`, and its share in each row.

    With `is_trend`, the outcomes are the upper parts of the scale; otherwise, the single states.
    """
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    scale = list_scale(outcome)
    if is_trend:
        shares[:, scale] = shares[:, scale[::-1]].cumsum(axis=1)[:, ::-1]
    weights = totals[groups, 0] / totals[groups].sum()
    state = select_reported_state(outcome.states, weights @ (shares[groups] - weights @ shares[groups]) ** 2)
    mention = mention_state(outcome, state)
    if not is_trend or state == scale[-1]:
        return t"{mention}", shares[:, state]
    if outcome.coding.bins and (interval := _BIN_INTERVAL.fullmatch(mention.text)):
        mention = StateMention(interval["low"])
    return t"{mention} or higher", shares[:, state]


def _has_trend(shares: Floats) -> bool:
    """Return whether the ends of `shares` account for most of their range, so that quoting them is fair."""
    return bool(abs(shares[-1] - shares[0]) > _MIN_TREND_RANGE_SHARE * np.ptp(shares))
