"""Quick likelihood-ratio tests of the highest-order terms of many sets, with no simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np

from dmnlang.counting.index import BitsetIndex
from dmnlang.data.dataset import Dataset
from dmnlang.data.design_effects import DesignEffectEstimator
from dmnlang.distribution.information import G2_PER_BIT
from dmnlang.learning.interactions.fitting import Term, TermFit, TermFitter
from dmnlang.learning.interactions.scores import StateScores
from dmnlang.stats.distributions import compute_chi2_survival, compute_f_survival

MAX_INFLATION = 10.0
MAX_CORRECTED_G2 = 50.0
"""The inflation describes the null distribution, so it is not applied to the part of a table's G² far beyond that."""
_MAX_CELL_BIAS = 0.16
"""The largest excess over 1 of a Poisson count's expected deviance, reached at a mean of about 1.3."""


@dataclass(frozen=True)
class TermTest:
    """The evidence for one term."""

    term: Term
    data_bits: float
    """Divided by `design_effect` and, for a trend or a stratified term, by the inflation from nuisance parameters."""
    design_effect: float
    """At least 1."""
    df: int
    p: float
    coefficient: float
    case_count: float
    """The effective number of cases in the table."""


class TermTester:
    """Tests terms on one thread. Variables are indices into `cases`, which must index `data`."""

    def __init__(self, data: Dataset, cases: BitsetIndex, scores: StateScores) -> None:
        self._fitter = TermFitter(cases, scores)
        self._columns = cases.columns
        self._estimator = None if data.design.is_simple_random else DesignEffectEstimator(data)

    def test_term(self, members: Sequence[int], term: Term, given: Sequence[int] = ()) -> TermTest | None:
        """Test a term that is common to the strata of `given`. Return None if the table is empty or too large."""
        fit = self._fitter.fit_term(members, term, given)
        if fit is None:
            return None
        case_count, inflation, df = float(fit.fitted.sum()), 1.0, float(fit.df)
        is_shared_term = term == "trend" or bool(given)
        if is_shared_term or fit.df == 1:
            inflation = 1 / max(1 - _count_null_parameters(fit) / max(case_count, 1), 1 / MAX_INFLATION)
        else:
            df += _estimate_sparse_bias(fit)
        design_effect = self._estimate_design_effect(fit, [*given, *members])
        data_bits = fit.data_bits / design_effect
        g2 = G2_PER_BIT * data_bits
        g2 -= (1 - 1 / inflation) * (g2 if is_shared_term else min(g2, MAX_CORRECTED_G2))
        if is_shared_term:  # a marginal table's bits stay an exact description length
            data_bits /= inflation
        if self._estimator is None:
            p = compute_chi2_survival(g2, df)
        else:
            p = compute_f_survival(g2 / df, df, self._estimator.df) if self._estimator.df else 1.0
        return TermTest(term, data_bits, design_effect, fit.df, p, fit.coefficient, case_count)

    def _estimate_design_effect(self, fit: TermFit, variables: Sequence[int]) -> float:
        if self._estimator is None:
            return 1.0
        table = self._estimator.count_table([self._columns[variable] for variable in variables])
        is_occupied = table.ravel()[fit.cell_indices] > 0
        ratios = np.divide(
            fit.fitted.ravel(), fit.null_fitted.ravel(), out=np.ones(len(is_occupied)), where=is_occupied
        )
        scores = np.full(table.shape, np.nan)
        scores.ravel()[fit.cell_indices] = np.log(np.maximum(ratios, 1e-12))
        return max(self._estimator.estimate_effect(scores), 1.0)


def _count_null_parameters(fit: TermFit) -> int:
    """Count the null model's parameters by inclusion and exclusion over its margins, ignoring their empty cells."""
    is_occupied, axes = fit.null_fitted > 1e-6, range(1, fit.null_fitted.ndim)
    omissions = (omitted for count in axes for omitted in combinations(axes, count))
    return sum((-1) ** (len(omitted) + 1) * int(is_occupied.any(omitted).sum()) for omitted in omissions)


def _estimate_sparse_bias(fit: TermFit) -> float:
    """Return by how much small expected counts raise the null mean of G², or 0 if that is negligible.

    A cell with mean m adds about (1 + 2/m) / 6m (Williams 1976). One with m under ½ lowers the mean, which is ignored.
    """
    means = fit.null_fitted[fit.null_fitted > 0.5]
    bias = float(np.minimum((1 + 2 / means) / (6 * means), _MAX_CELL_BIAS).sum())
    return bias if bias > sqrt(2 * fit.df) / 10 else 0.0
