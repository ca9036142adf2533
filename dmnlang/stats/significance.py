"""From a likelihood-ratio statistic to a p-value, and the result of a test."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log, prod, sqrt
from typing import Literal

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.errors import check_seed
from dmnlang.model.fit_metadata import check_missing_mode
from dmnlang.stats.distributions import compute_chi2_survival
from dmnlang.stats.sparse_table import SparseContingencyTable

type Method = Literal["chi-squared", "permutation", "exact-conditional", "rao-scott"]

MIN_SIMULATIONS, MAX_SIMULATIONS = 199, 9999
_SIMULATION_WORK_BUDGET = 20_000_000
MAX_BATCH_ELEMENTS = 1 << 18
"""The size of the largest array of a batch of simulations."""
_MAX_REPORTED_BOUND = 1e-6
"""Replacing a simulated p-value by a bound below this raises the size of the test by no more than this."""
_MIN_DISTINCT_STATISTICS = 50
"""With fewer distinct simulated values, the null distribution is too discrete to extrapolate."""


@dataclass(frozen=True)
class TestResult:
    """The result of a test of independence or interaction."""

    statistic: float
    """G² or, with strata or clusters, Pearson's X²; divided by the design effect if there is one."""
    df: int
    p: float
    method: Method
    """How `p` was computed."""
    cases: int
    left_out: int
    """The number of cases that are blank or skipped in a variable of the test."""
    design_effect: float | None = None
    """Rao and Scott's mean generalised design effect; None for a simple random sample."""
    simulations: int = 0
    notes: tuple[str, ...] = ()
    """Caveats and details of the method."""
    f_statistic: float | None = None
    """With strata or clusters: `statistic / df`, and the degrees of freedom of its F distribution."""
    numerator_df: float | None = None
    denominator_df: float | None = None


@dataclass(frozen=True)
class Deviance:
    """G² and its distribution under the null: in large samples, Σ δ·χ²(1) over `df` design effects δ."""

    g2: float
    df: int
    effect_sum: float
    """Σ δ, which is `df` without weights."""
    squared_effect_sum: float
    """Σ δ²."""
    inverse_count_sum: float
    """Σ 1 / (the expected number of cases), over the cells that can hold any."""
    max_inverse_count: float
    """The largest term of that sum."""

    @property
    def is_sparse(self) -> bool:
        """Whether the chi-squared approximation is unreliable, because of one rare cell or many small ones.

        A 2 × 2 table needs five expected cases in each cell, and one cell matters less as the table grows.
        But G²'s bias, about `inverse_count_sum` / 6 (Williams 1976), grows faster than its standard deviation, and
        must stay under a tenth of it.
        """
        return self.max_inverse_count > self.df / 5 or self.inverse_count_sum / 6 > sqrt(2 * self.df) / 10


@dataclass(frozen=True)
class Simulation:
    """A statistic of the observed table, and of tables drawn under the null."""

    method: Method
    observed: float
    simulated: Floats
    stationary: Floats | None = None
    """If a Markov chain that starts at the observed table drew `simulated`: those drawn after its burn-in."""


def check_test_options(missing: object, seed: object) -> None:
    check_missing_mode(missing)
    check_seed(seed)


def choose_simulation_count(work: int) -> int:
    """Return how many tables to draw, when one takes about `work` elementary operations."""
    return min(MAX_SIMULATIONS, max(MIN_SIMULATIONS, _SIMULATION_WORK_BUDGET // work))


def compute_n_log_n(counts: Floats) -> Floats:
    return counts * np.log(np.where(counts > 0, counts, 1))


def compute_test_result(
    table: SparseContingencyTable, deviance: Deviance | None, simulate: Callable[[], Simulation]
) -> TestResult:
    """Return the test of `table`, whose cases are independent. `deviance` is None if the margins fix the table."""
    notes = table.list_notes()
    if deviance is None:
        notes.append("the margins fix the whole table, so there is nothing to test")
        return TestResult(0.0, 0, 1.0, "chi-squared", table.cases, table.left_out, notes=tuple(notes))
    g2, effect = max(deviance.g2, 0.0), deviance.effect_sum / deviance.df
    is_weighted = table.design.is_weighted
    if is_weighted:
        notes.append(f"weighted, with the Rao–Scott correction: G² is divided by a design effect of {effect:.3g}")
    if deviance.is_sparse:
        simulation = simulate()
        method, simulation_count = simulation.method, len(simulation.simulated)
        simulation_notes: list[str] = []
        p = _compute_simulated_p(simulation, deviance.df, simulation_notes)
        bound = _bound_p(g2 / effect, prod((table.states.max(axis=1) + 1).tolist()))
        if bound < _MAX_REPORTED_BOUND and p > 1 / (simulation_count + 1):
            p, simulation_notes = bound, ["the simulation reached too few other tables, so p is an upper bound from G²"]
        notes += simulation_notes
    else:
        method, simulation_count, p = "chi-squared", 0, _compute_satterthwaite_p(g2, deviance)
    design_effect = effect if is_weighted else None
    return TestResult(
        g2 / effect, deviance.df, p, method, table.cases, table.left_out, design_effect, simulation_count, tuple(notes)
    )


def _compute_satterthwaite_p(g2: float, deviance: Deviance) -> float:
    """Use the scaled chi-squared distribution with G²'s mean and variance. Without weights it is χ²(df)."""
    scale = deviance.squared_effect_sum / deviance.effect_sum
    return compute_chi2_survival(g2 / scale, deviance.effect_sum / scale)


def _bound_p(g2: float, cell_count: int) -> float:
    """Return an upper bound on P(G² ≥ `g2`) under any model of a table with `cell_count` cells, at any sample size.

    G² / 2 has at most the moment generating function of a gamma distribution of shape `cell_count` − 1 (Agrawal 2020).
    """
    if g2 / 2 <= (shape := cell_count - 1):
        return 1.0
    return exp(shape * (1 + log(g2 / 2 / shape)) - g2 / 2)


def _compute_simulated_p(simulation: Simulation, df: int, notes: list[str]) -> float:
    """Return the observed table's rank among the simulated ones, counting ties as extreme, and append to `notes`."""
    excess, count = simulation.simulated - simulation.observed, len(simulation.simulated)
    tolerance = 1e-9 + 1e-13 * abs(simulation.observed)
    extreme_count = int((excess >= -tolerance).sum())
    p = (extreme_count + 1) / (count + 1)
    samples = "permutations" if simulation.method == "permutation" else "tables with the same margins"
    notes.append(f"too sparse for the chi-squared distribution, so p comes from {count:,} seeded {samples}")
    if not extreme_count and (np.diff(np.sort(excess)) > tolerance).sum() >= _MIN_DISTINCT_STATISTICS:
        notes.append("none was as extreme as the data, so p is extrapolated from their moments")
        stationary = simulation.simulated if simulation.stationary is None else simulation.stationary
        return min(p, _extrapolate_tail(stationary - simulation.observed, df))
    if not extreme_count:
        notes.append("none was as extreme as the data, so the true p may be far smaller")
    if (np.abs(excess) <= tolerance).mean() > 0.5:
        notes.append("most of them tie with the data, so the test has little power")
    return p


def _extrapolate_tail(excess: Floats, df: int) -> float:
    """Return P(X ≥ 0) for the shifted, scaled chi-squared distribution with the moments of `excess`.

    The estimates of the spread and the skewness are raised by one standard error, to err towards a heavy tail.
    """
    mean, deviation, count = float(excess.mean()), float(excess.std(ddof=1)), len(excess)
    skewness = max(float((((excess - mean) / deviation) ** 3).mean()) + sqrt(6 / count), sqrt(8 / df))
    matched_df, z = 8 / skewness**2, -mean / (deviation * (1 + sqrt(0.5 / count)))
    return compute_chi2_survival(matched_df + z * sqrt(2 * matched_df), matched_df)
