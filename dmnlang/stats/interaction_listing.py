"""Listing the interactions that survive correction for multiple testing, and adjustment for other variables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Literal

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats, Ints
from dmnlang.counting.index import BitsetIndex
from dmnlang.data.dataset import Dataset, check_dataset
from dmnlang.data.name_patterns import list_names
from dmnlang.distribution.information import G2_PER_BIT
from dmnlang.errors import DmnError, check_number, format_names
from dmnlang.learning.interactions.fitting import Term
from dmnlang.learning.interactions.scan import InteractionScan
from dmnlang.learning.interactions.scores import create_ordinal_scores
from dmnlang.learning.interactions.screening import MAX_SCREEN_CELLS
from dmnlang.model.fit_metadata import MissingMode, Score, check_missing_mode
from dmnlang.progress import get_observer
from dmnlang.stats.conditioning import refine_conditioning_bins
from dmnlang.stats.confounding import ConfounderSearch
from dmnlang.stats.distributions import compute_chi2_critical_values
from dmnlang.stats.term_tests import TermTest, TermTester
from dmnlang.tabular import RecordList

FAMILY_ERROR_RATE = 0.05
SPARE_CANDIDATES = 5000
"""The scan keeps this many sets beyond `top`, to replace those that are explained."""
MIN_STRATUM_CASES = 30
MAX_DEFAULT_WORK = 3600e9
"""Without `order`, a scan of triples that would exceed about an hour is replaced by one of pairs."""


@dataclass(frozen=True)
class Interaction:
    """A set of variables, and the evidence for its highest-order term."""

    variables: tuple[str, ...]
    gain_bits: float
    """`data_bits`, less the cost of the term's parameters and of naming the set among all of its size."""
    data_bits: float
    """What the term saves over the model of all lower-order terms."""
    df: int
    term: Term
    """The full table, or the product of the ordered members' scores."""
    sign: Literal[-1, 1] | None
    """Of a trend term's coefficient."""
    p: float
    adjusted_p: float
    """`p` times the number of terms tested (Bonferroni), at most 1."""
    q: float
    """The false discovery rate (Benjamini and Hochberg) among the listed sets."""


@dataclass(frozen=True)
class ExplainedSet:
    """A set whose interaction disappears within the states of other variables."""

    variables: tuple[str, ...]
    explained_by: tuple[str, ...]


class Interactions(RecordList[Interaction]):
    """The listed sets, best first."""

    explained: RecordList[ExplainedSet]
    """The best `top` of the explained sets that were examined."""
    explained_count: int
    order: int
    scanned: int
    """The number of sets scanned."""
    tests: int
    """The number of terms tested: a set of ordered variables has two."""
    notes: tuple[str, ...]

    @property
    def sets(self) -> RecordList[Interaction]:
        return self


def interactions(
    data: Dataset,
    *,
    order: int | None = None,
    target: str | None = None,
    given: str | Iterable[str] = (),
    top: int = 20,
    score: Score = Score(),  # noqa: B008 (it is immutable)
    missing: MissingMode = "ignore",
) -> Interactions:
    """Return the `top` sets of three to `order` variables that interact, best first. `order=2` gives pairs.

    A set is listed if it gains bits or is significant after Bonferroni's correction, also within the states of `given`
    and of any other variables that could explain it. With a `target`, only the sets that contain it are scanned. Cases
    that are blank or skipped in a member are left out of that set's table, unless `missing` is "state".
    """
    check_dataset(data, "interactions")
    if order is not None:
        check_number("order", order, 2, limits.MAX_INTERACTION_ORDER)
    check_number("top", top, 1, limits.MAX_LISTED_INTERACTIONS)
    check_missing_mode(missing)
    given_names = sorted(list_names(given))
    if target in given_names:
        raise DmnError(f"target={target} is also in given=", "remove it from given=", "given")
    data.index_distinct(given_names if target is None else [*given_names, target])
    data, notes = _refine_given_bins(data, given_names, target)
    notes += _check_strata(data, given_names)
    listing = _Listing(data, score, missing, top, target, given_names)
    if order is None:
        order = 3 if listing.scan.estimate_work(3) <= MAX_DEFAULT_WORK else 2
        if order == 2:
            notes.append("scanned pairs only, because all triples would take hours; give target=, or order=3")
    return listing.list_sets(order, notes)


def _refine_given_bins(data: Dataset, given: Sequence[str], target: str | None) -> tuple[Dataset, list[str]]:
    """Return all of `data`, with the measurements in `given` cut as finely as a typical triple's table allows."""
    others = sorted((v for v in data.variables if v.name not in {*given, target}), key=lambda v: len(v.states))
    typical = [variable.name for variable in others[len(others) // 2 :]]
    refined, notes = refine_conditioning_bins(data, given, ([target] if target else []) + typical[: 3 - bool(target)])
    if not notes:
        return data, notes
    variables, codes = list(data.variables), data.codes.astype(np.result_type(data.codes, refined.codes))
    for name in given:
        source = refined.index(name)
        variables[data.index(name)], codes[data.index(name)] = refined.variables[source], refined.codes[source]
    return Dataset(tuple(variables), codes, data.design), notes


def _check_strata(data: Dataset, given: Sequence[str]) -> list[str]:
    """Return a note if the strata of `given` are small. Raise DmnError if they outnumber the cases."""
    stratum_count = prod(len(data.variables[data.index(name)].states) for name in given)
    description = f"given={format_names(given)} has {stratum_count:,} strata for {data.cases:,} cases"
    hint = "give fewer variables, or merge their states with recode or bin"
    if stratum_count > data.cases:
        raise DmnError(description, hint, "given")
    if given and stratum_count * MIN_STRATUM_CASES > data.cases:
        return [f"{description}, so a real interaction may appear to be explained; {hint}"]
    return []


class _Listing:
    """One scan, and the tests of the sets that it finds."""

    def __init__(
        self, data: Dataset, score: Score, missing: MissingMode, top: int, target: str | None, given: Sequence[str]
    ) -> None:
        cases = BitsetIndex(data)
        self._names, self._top, self._scores = cases.names, top, create_ordinal_scores(data, cases, missing)
        self._given = [cases.columns.index(data.index(name)) for name in given]
        target_index = None if target is None else cases.columns.index(data.index(target))
        self.scan = InteractionScan(
            cases, self._scores, score, top + SPARE_CANDIDATES, target=target_index, excluded=self._given
        )
        self._tester = TermTester(data, cases, self._scores)
        self._answer_counts = self._scores.answer_counts
        self._confounders = ConfounderSearch(cases, self._scores)
        self._test_count = 1

    def list_sets(self, order: int, notes: list[str]) -> Interactions:
        scan, sizes = self.scan, range(min(order, 3), order + 1)
        set_count = sum(map(scan.count_sets, sizes))
        self._test_count = set_count + sum(map(scan.count_trend_sets, sizes))
        max_df = min(prod((np.sort(self._answer_counts)[-order:] - 1).clip(1).tolist()), MAX_SCREEN_CELLS)
        scan.critical_bits = self._compute_critical_bits(np.arange(max_df + 1).clip(1))
        candidates = scan.find_best_sets(sizes)

        listed, explained = list[Interaction](), list[ExplainedSet]()
        for done, (_, members) in enumerate(candidates):
            if len(listed) == self._top:
                break
            get_observer().advance("adjusting interactions", done, len(candidates))
            match self._examine_set(members):
                case Interaction() as found:
                    listed.append(found)
                case ExplainedSet() as found:
                    explained.append(found)
        if len(listed) < self._top and len(explained) > SPARE_CANDIDATES:
            notes.append(f"examined only the best {len(candidates):,} sets; raise top= to examine more")

        listed.sort(key=lambda found: -found.gain_bits)
        rates = _compute_discovery_rates(np.array([found.p for found in listed]), self._test_count).tolist()
        result = Interactions((replace(found, q=q) for found, q in zip(listed, rates, strict=True)), Interaction)
        result.explained, result.explained_count = RecordList(explained[: self._top], ExplainedSet), len(explained)
        result.order, result.scanned, result.tests, result.notes = order, set_count, self._test_count, tuple(notes)
        return result

    def _compute_critical_bits(self, df: Ints | int) -> Floats:
        return compute_chi2_critical_values(FAMILY_ERROR_RATE / max(self._test_count, 1), df) / G2_PER_BIT

    def _examine_set(self, members: Sequence[int]) -> Interaction | ExplainedSet | None:
        """Return the set as listed or as explained, or None if it falls short even with no adjustment."""
        if not (test := self._test_best_term(members, ())):
            return None
        names = self._get_names(members)
        if self._given and not (test := self._test_best_term(members, self._given)):
            return ExplainedSet(names, self._get_names(self._given))
        cost_bits = float(self.scan.compute_cost_bits(len(members), test.df))
        min_bits = min(cost_bits, float(self._compute_critical_bits(test.df)))
        if confounders := self._confounders.find_explanation(members, self._given, test, min_bits):
            return ExplainedSet(names, self._get_names([*self._given, *confounders]))
        sign: Literal[-1, 1] | None = None if test.term == "table" else 1 if test.coefficient > 0 else -1
        gain_bits, adjusted_p = round(test.data_bits - cost_bits, 6), min(test.p * self._test_count, 1.0)
        return Interaction(names, gain_bits, test.data_bits, test.df, test.term, sign, test.p, adjusted_p, 1.0)

    def _test_best_term(self, members: Sequence[int], given: Sequence[int]) -> TermTest | None:
        """Return the test of the term with the higher gain, among those that gain bits or are significant."""
        terms: list[Term] = ["table"]
        if self._scores.is_ordered[list(members)].all() and self._answer_counts[list(members)].max() > 2:
            terms.append("trend")
        qualifying = []
        for term in terms:
            if (test := self._tester.test_term(members, term, given)) is None:
                raise DmnError(
                    f"no table of {format_names(self._get_names(members))} can be counted within "
                    f"given={format_names(self._get_names(given))}: it has over {limits.MAX_SEARCH_CELLS:,} cells",
                    "give fewer variables, or merge their states with recode or bin",
                    "given",
                )
            gain_bits = test.data_bits - float(self.scan.compute_cost_bits(len(members), test.df))
            if gain_bits > 0 or test.p * self._test_count < FAMILY_ERROR_RATE:
                qualifying.append((gain_bits, test))
        return max(qualifying, key=lambda entry: entry[0])[1] if qualifying else None

    def _get_names(self, variables: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._names[variable] for variable in variables)


def _compute_discovery_rates(p_values: Floats, test_count: int) -> Floats:
    """Return Benjamini and Hochberg's adjusted values, taking the p of every other test as 1.

    >>> _compute_discovery_rates(np.array([0.004, 0.001, 0.0045]), 10).round(3).tolist()
    [0.015, 0.01, 0.015]
    """
    order = np.argsort(p_values, kind="stable")
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate((p_values[order] * test_count / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(rates, 1.0)
