from itertools import product
from math import comb

import numpy as np
import pytest
from scipy import stats
from simulated import make_dataset

from dmnlang import limits
from dmnlang.errors import DmnError
from dmnlang.parallel.context import using
from dmnlang.stats import significance
from dmnlang.stats.distributions import compute_chi2_survival
from dmnlang.stats.independence import test_independence as independence


def make_frequency_dataset(table, **fields):
    table = np.asarray(table)
    cells = np.indices(table.shape).reshape(table.ndim, -1)
    return make_dataset(cells, table.shape, list("ABCD"[: table.ndim]), counts=table.ravel(), **fields)


def make_named_dataset(*columns, **fields):
    return make_dataset(columns, names=list("ABCDEFGH"[: len(columns)]), **fields)


def compute_reference_g2(table):
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")


@pytest.fixture
def few_simulations(monkeypatch):
    monkeypatch.setattr(significance, "MAX_SIMULATIONS", 199)


@pytest.mark.parametrize("df", [1, 1.37, 2, 3, 10, 81, 1000.5, 10**6])
def test_chi2_survival_equals_scipy(df):
    for statistic in (0, 1e-12, df + 2, 1e12, *stats.chi2.isf([0.999, 0.6, 0.4, 0.05, 1e-6, 1e-250], df)):
        assert compute_chi2_survival(statistic, df) == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-8, abs=0)


@pytest.mark.parametrize("seed", range(5))
def test_g2_and_p_equal_scipy(seed):
    table = np.random.default_rng(seed).integers(30, 60, (3, 4))
    result, expected = independence(make_frequency_dataset(table), "A", "B"), compute_reference_g2(table)
    assert (result.method, result.df, result.notes) == ("chi-squared", expected.dof, ())
    assert (result.statistic, result.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_strata_add_up_without_their_empty_margins():
    table = np.random.default_rng(0).integers(60, 99, (3, 4, 4))
    table[0, :, 0] = table[:, 1, 1] = table[:, :, 2] = table[1:, :, 3] = 0
    parts = [compute_reference_g2(table[..., stratum]) for stratum in (0, 1)]
    result = independence(make_frequency_dataset(table), "B", "A", ["C"])
    assert result.df == 3 + 4
    assert result.statistic == pytest.approx(sum(part.statistic for part in parts))
    assert result.p == pytest.approx(stats.chi2.sf(result.statistic, 7))


def test_a_constant_variable_leaves_nothing_to_test():
    result = independence(make_frequency_dataset([[5, 7]]), "A", "B")
    assert (result.statistic, result.df, result.p) == (0, 0, 1)
    assert "nothing to test" in result.notes[0]


def test_shared_non_response_is_not_dependence():
    data = make_named_dataset([0, 0, 1, 1, -1], [0, 1, 0, 1, -1], counts=np.array([50, 50, 50, 50, 40]))
    result = independence(data, "A", "B")
    assert (result.p, result.cases, result.left_out) == (pytest.approx(1), 200, 40)
    assert "40 of 240" in result.notes[0]
    assert independence(data, "A", "B", missing="state").p < 1e-3


@pytest.mark.parametrize("scale", [1, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_counts_equal_the_expanded_file_in_any_order(scale, weighted):
    rng = np.random.default_rng(1)
    table = rng.integers(0, 4, (3, 2, 2)) * scale
    data = make_frequency_dataset(table, weights=rng.uniform(1, 3, table.size) if weighted else None)
    rows = rng.permutation(np.repeat(np.arange(table.size), table.ravel()))
    expanded = make_named_dataset(*data.codes[:, rows], weights=data.design.weights[rows] * 1000 if weighted else None)
    short, long = independence(data, "A", "B", "C"), independence(expanded, "B", "A", "C")
    assert (short.method, short.df, short.cases) == (long.method, long.df, long.cases)
    assert (short.statistic, short.p) == pytest.approx((long.statistic, long.p))


@pytest.mark.parametrize("table", [[[3, 1], [1, 4]], [[200, 1], [150, 4]]], ids=["by case", "by cell"])
def test_permutation_matches_enumeration(table):
    table = np.array(table)
    (top, bottom), right = table.sum(axis=1), table[:, 1].sum()
    others = [np.array([[top - k, k], [bottom - right + k, right - k]]) for k in range(min(top, right) + 1)]
    exact = sum(
        comb(top, other[0, 1]) * comb(bottom, other[1, 1]) / comb(top + bottom, right)
        for other in others
        if compute_reference_g2(other).statistic >= compute_reference_g2(table).statistic - 1e-9
    )
    result = independence(make_frequency_dataset(table), "A", "B")
    assert (result.method, result.simulations) == ("permutation", 9999)
    assert result.p == pytest.approx(exact, abs=0.015)
    assert "too sparse" in result.notes[0]


def test_permutation_follows_its_seed_and_not_the_threads():
    data = make_named_dataset(*np.random.default_rng(0).integers(6, size=(3, 150)))
    with using(threads=1):
        serial = independence(data, "A", "B", "C", seed=1)
    with using(threads=3):
        assert independence(data, "A", "B", "C", seed=1) == serial
    assert independence(data, "A", "B", "C", seed=2).p != serial.p


def test_equal_weights_change_nothing():
    table = np.random.default_rng(0).integers(30, 60, (3, 4, 2))
    plain = independence(make_frequency_dataset(table), "A", "B", "C")
    weighted = independence(make_frequency_dataset(table, weights=np.full(table.size, 7.0)), "A", "B", "C")
    assert (weighted.statistic, weighted.p) == pytest.approx((plain.statistic, plain.p))
    assert (plain.design_effect, weighted.design_effect) == (None, pytest.approx(1))


def test_rao_scott_equals_its_matrix_form():
    rng = np.random.default_rng(3)
    a, b, c = rng.integers([[3], [4], [2]], size=(3, 9000))
    weights = rng.uniform(1, 2, 9000) * (1 + 2 * (a == b)) ** 0.1 * (1 + a)
    scaled = weights / weights.mean()
    statistic, effects = 0, []
    for stratum in range(2):
        table, squares = np.zeros((2, 3, 4))
        np.add.at(table, (a, b), scaled * (c == stratum))
        np.add.at(squares, (a, b), scaled**2 * (c == stratum))
        statistic += compute_reference_g2(table).statistic
        fitted = compute_reference_g2(table).expected_freq.ravel()
        contrasts = np.kron(np.diff(np.eye(3)), np.diff(np.eye(4)))
        plain, design = (contrasts.T * (x / fitted) @ contrasts for x in (1, (squares / table).ravel()))
        effects += list(np.linalg.eigvals(np.linalg.solve(plain, design)).real)
    effects = np.array(effects)
    scale = (effects**2).sum() / effects.sum()
    result = independence(make_named_dataset(a, b, c, weights=weights), "A", "B", "C")
    assert (result.design_effect, result.statistic) == pytest.approx((effects.mean(), statistic / effects.mean()))
    assert result.p == pytest.approx(stats.chi2.sf(statistic / scale, effects.sum() / scale))


WEIGHTS = {
    "none": lambda rng, a, b: None,
    "on A": lambda rng, a, b: np.array([1, 2, 9])[a] * rng.uniform(0.5, 1.5, len(a)),
    "on B": lambda rng, a, b: np.array([9, 1, 1, 3])[b] * rng.uniform(0.5, 1.5, len(a)),
    "on both": lambda rng, a, b: np.array([1.0, 2, 4])[a] * np.array([3, 1, 1, 2])[b],
}


@pytest.mark.parametrize(("weights", "cases"), list(product(WEIGHTS, (60, 3000))))
def test_p_is_uniform_under_the_null(weights, cases, few_simulations):
    rng, results = np.random.default_rng(cases), []
    for seed in range(300):
        c = rng.integers(2, size=cases)
        a, b = (np.where(rng.random(cases) < 0.2, c, rng.integers(size, size=cases)) for size in (3, 4))
        results.append(
            independence(make_named_dataset(a, b, c, weights=WEIGHTS[weights](rng, a, b)), "A", "B", "C", seed=seed)
        )
    p = np.array([result.p for result in results])
    assert {result.method for result in results} == {"permutation" if cases == 60 else "chi-squared"}
    approximate = (weights, cases) == ("on both", 60)  # and there p errs on the large side
    assert stats.kstest(p, "uniform", alternative="greater" if approximate else "two-sided").pvalue > 0.005
    assert 0.01 < (p <= 0.05).mean() < 0.09


@pytest.mark.parametrize("cases", [120, 4000])
def test_weights_reveal_and_remove_dependence(cases):
    a, b = np.indices((4, 4)).reshape(2, -1)
    weights, each = np.where(a == b, 9.0, 1.0), cases // 16
    assert independence(make_named_dataset(a, b, counts=np.full(16, each), weights=weights), "A", "B").p < 0.01
    oversampled = make_named_dataset(a, b, counts=(each * weights).astype(np.int64) // 2, weights=1 / weights)
    assert independence(oversampled, "A", "B").p > 0.9


def test_a_huge_table_needs_memory_only_for_its_cases(few_simulations):
    rng = np.random.default_rng(0)
    given = np.repeat(rng.integers(5000, size=(6, 100)), 20, axis=1)
    a = rng.integers(5000, size=2000) % 3 * 2000
    result = independence(make_named_dataset(a, a, *given), "A", "B", list("CDEFGH"))
    assert (result.method, result.df) == ("permutation", 400) and result.p < 1e-20
    assert "none was as extreme" in result.notes[1]


def test_invalid_input_raises_a_clear_error(monkeypatch):
    data = make_named_dataset([0, 1, -1, -1], [-1, -1, 0, 1], [0, 1, 0, 1])
    with pytest.raises(DmnError, match="'A' is named twice"):
        independence(data, "A", "B", "A")
    with pytest.raises(DmnError, match="unknown variable 'Z'"):
        independence(data, "A", "Z")
    with pytest.raises(DmnError, match="no case answered all of A, B"):
        independence(data, "A", "B")
    with pytest.raises(DmnError, match="seed=-1"):
        independence(data, "A", "C", seed=-1)
    with pytest.raises(DmnError, match=f"too many to permute .the limit is {limits.MAX_PERMUTED_CASES:,}"):
        independence(make_frequency_dataset([[10**10, 1], [10**10, 0]]), "A", "B")
