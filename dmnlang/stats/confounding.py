"""The search for variables that explain a set's interaction.

If Z is independent of some member given the other members, the set's highest-order term is the same within the states
of Z as in the marginal table (collapsibility). So only a variable that depends on every member, given the others, can
explain the term. That also keeps a noisy copy of one member from explaining away a real interaction.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.counting.index import BitsetIndex
from dmnlang.learning.interactions.fitting import TermFitter
from dmnlang.learning.interactions.scores import StateScores
from dmnlang.stats.term_tests import TermTest

NEIGHBOR_COUNT = 12
"""The candidates that each member contributes: the variables most dependent on it."""
MIN_DEPENDENCE_Z = 3.0
RETESTS_PER_STEP = 4
RETEST_TOLERANCE_BITS = 0.05
MAX_CONFOUNDERS = 4
MIN_CASE_SHARE = 0.5
"""A variable that is answered by a smaller share of the set's cases cannot explain it."""


class ConfounderSearch:
    """Adjusts terms for their members' neighbors, one variable at a time."""

    def __init__(self, cases: BitsetIndex, scores: StateScores) -> None:
        self._fitter, self._answer_counts = TermFitter(cases, scores, RETEST_TOLERANCE_BITS), scores.answer_counts
        self._neighbors: dict[int, Ints] = {}

    def find_explanation(
        self, members: Sequence[int], given: Sequence[int], test: TermTest, min_bits: float
    ) -> list[int]:
        """Return variables given which, with `given`, the term of `test` saves under `min_bits`; or [] if none.

        Each step adds the variable that leaves the term the fewest bits, even if that is more than before: of two
        common causes, one alone may explain nothing.
        """
        candidates = np.setdiff1d(np.concatenate(list(map(self._find_neighbors, members))), [*members, *given])
        confounders: list[int] = []
        while len(confounders) < MAX_CONFOUNDERS:
            conditioned = [*given, *confounders]
            cell_count = prod(self._answer_counts[[*conditioned, *members]].tolist())
            candidates = candidates[self._answer_counts[candidates] <= test.case_count / cell_count]
            retests = []
            for candidate in self._select_dependent(members, conditioned, candidates, RETESTS_PER_STEP).tolist():
                bits = self._retest_term(members, [*conditioned, candidate], test)
                if bits < min_bits:
                    return [*confounders, candidate]
                retests.append((bits, candidate))
            bits, confounder = min(retests, default=(np.inf, -1))
            if bits == np.inf:
                break
            confounders.append(confounder)
            candidates = candidates[candidates != confounder]
        return []

    def _find_neighbors(self, variable: int) -> Ints:
        if variable not in self._neighbors:
            others = np.flatnonzero(self._answer_counts > 1)
            self._neighbors[variable] = self._select_dependent(
                [variable], (), others[others != variable], NEIGHBOR_COUNT
            )
        return self._neighbors[variable]

    def _select_dependent(self, members: Sequence[int], given: Sequence[int], candidates: Ints, count: int) -> Ints:
        min_z = self._fitter.measure_confounders(members, given, candidates)
        best = np.argsort(-min_z.round(6), kind="stable")[:count]
        return np.asarray(candidates[best[min_z[best] > MIN_DEPENDENCE_Z]])

    def _retest_term(self, members: Sequence[int], given: Sequence[int], test: TermTest) -> float:
        """Return the term's data bits within the strata of `given`, scaled up for the cases that blanks there lose.

        They are not deflated, so that the sparseness of the strata alone explains nothing.
        """
        fit = self._fitter.fit_term(members, test.term, given)
        if fit is None or (case_count := float(fit.fitted.sum())) < MIN_CASE_SHARE * test.case_count:
            return np.inf
        return fit.data_bits / test.design_effect * test.case_count / case_count
