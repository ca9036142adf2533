from itertools import combinations, product
from math import lgamma

import numpy as np
import pytest
from scipy import stats
from simulated import make_dataset
lazy from statsmodels.genmod.families import Poisson
lazy from statsmodels.genmod.generalized_linear_model import GLM

from dmnlang.errors import DmnError
from dmnlang.stats import significance
from dmnlang.stats.independence import test_independence as independence
from dmnlang.stats.interaction import test_interaction as interaction

ABC = ["A", "B", "C"]


def make_frequency_dataset(table, **fields):
    cells = np.indices(table.shape).reshape(table.ndim, -1)
    return make_dataset(cells, table.shape, list("ABCD"[: table.ndim]), counts=table.ravel(), **fields)


def build_lower_order_design(shape):
    """One indicator for each cell of each margin."""
    cells = np.indices(shape).reshape(len(shape), -1)
    margins = (list(axes) for axes in combinations(range(len(shape)), len(shape) - 1))
    return np.hstack(
        [np.eye(np.prod(size := np.take(shape, axes)))[np.ravel_multi_index(cells[axes], size)] for axes in margins]
    )


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("shape", [(2, 2, 2), (4, 2, 3), (2, 3, 2, 2)])
def test_equals_a_poisson_regression(shape):
    table = np.random.default_rng(0).integers(40, 90, shape)
    fit = GLM(table.ravel(), build_lower_order_design(shape), Poisson()).fit()
    result = interaction(make_frequency_dataset(table), list("ABCD"[: len(shape)]))
    assert (result.method, result.df) == ("chi-squared", fit.df_resid)
    assert (result.statistic, result.p) == pytest.approx(
        (fit.deviance, stats.chi2.sf(fit.deviance, fit.df_resid)), 1e-4
    )


@pytest.mark.parametrize("seed", range(12))
def test_df_is_the_cells_that_can_vary_less_the_parameters(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(200, 300, (3, 4, 3))
    for axis in rng.integers(3, size=rng.integers(1, 7)):
        table[tuple(slice(None) if a == axis else rng.integers(size) for a, size in enumerate(table.shape))] = 0
    design = build_lower_order_design(table.shape)[table.ravel() > 0]
    assert interaction(make_frequency_dataset(table), ABC).df == len(design) - np.linalg.matrix_rank(design)


def test_parity_is_an_interaction_and_a_triangle_of_pairs_is_not():
    a, b, c = np.indices((2, 2, 2))
    assert interaction(make_frequency_dataset(25 * (a ^ b == c)), ABC).p < 1e-20
    assert interaction(make_frequency_dataset(10 * 2 ** ((a == b) * 1 + (b == c) + (a == c))), ABC).p > 0.99


def test_two_variables_are_tested_for_independence():
    data = make_frequency_dataset(np.array([[30, 12], [20, 41]]))
    assert interaction(data, ["A", "B"]) == independence(data, "A", "B")


def test_a_sparse_table_matches_enumeration():
    table = np.array([[[4, 1, 2], [0, 3, 1]], [[1, 2, 3], [3, 1, 2]]])
    signs = np.array([[1, -1], [-1, 1]])[..., None]
    others = [table + signs * [x, y, -x - y] for x, y in product(range(-6, 7), repeat=2)]
    others = [other for other in others if other.min() >= 0]
    probabilities = np.array([np.exp(-sum(lgamma(n + 1) for n in other.flat)) for other in others])
    scores = np.array([sum(n * np.log(n) for n in each.flat if n) for each in (table, *others)])
    exact = probabilities[scores[1:] >= scores[0] - 1e-9].sum() / probabilities.sum()
    result = interaction(make_frequency_dataset(table), ABC)
    assert (result.method, result.p) == ("exact-conditional", pytest.approx(exact, abs=0.01))
    assert "too sparse" in result.notes[0]
    assert interaction(make_frequency_dataset(table), ABC[::-1]) == result


def test_rao_scott_equals_the_projection():
    rng = np.random.default_rng(2)
    table = rng.integers(200, 300, (3, 2, 4))
    table[0, :, 0] = 0
    weights = rng.uniform(1, 3, table.size)
    result = interaction(make_frequency_dataset(table, weights=weights), ABC)
    kept = table.ravel() > 0
    scaled = (weights / np.average(weights, weights=table.ravel()))[kept]
    design, totals = build_lower_order_design(table.shape)[kept], table.ravel()[kept] * scaled
    fitted = np.ones(kept.sum())
    for _, margin in product(range(200), design.T[design.any(axis=0)] > 0):
        fitted[margin] *= totals[margin].sum() / fitted[margin].sum()
    rooted = design * np.sqrt(fitted)[:, None]
    effects = (np.eye(len(design)) - rooted @ np.linalg.pinv(rooted)) * scaled
    g2, scale = 2 * totals @ np.log(totals / fitted), (effects @ effects).trace() / effects.trace()
    assert (result.df, result.design_effect) == (5, pytest.approx(effects.trace() / 5, 1e-5))
    assert result.p == pytest.approx(stats.chi2.sf(g2 / scale, effects.trace() / scale), 1e-3)


@pytest.mark.parametrize(("weighted", "cases"), list(product((False, True), (110, 4000))))
def test_p_is_uniform_under_the_null(weighted, cases, monkeypatch):
    monkeypatch.setattr(significance, "MAX_SIMULATIONS", 199)
    rng, results = np.random.default_rng(cases), []
    a, b, c = np.indices((3, 3, 3)).reshape(3, -1)
    probabilities = np.exp(0.4 * (a == b) + 0.4 * (b == c) + 0.4 * (a == c))
    for seed in range(200):
        cells = rng.choice(27, cases, p=probabilities / probabilities.sum())
        weights = np.array([1, 2, 6])[b[cells]] * rng.uniform(0.5, 1.5, cases) if weighted else None
        results.append(
            interaction(make_dataset([a[cells], b[cells], c[cells]], names=ABC, weights=weights), ABC, seed=seed)
        )
    p = np.array([result.p for result in results])
    assert {result.method for result in results} == {"exact-conditional" if cases == 110 else "chi-squared"}
    assert stats.kstest(p, "uniform").pvalue > 0.005
    assert 0.01 < (p <= 0.05).mean() < 0.1


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sparse_table_still_shows_a_strong_interaction(weighted):
    rng = np.random.default_rng(0)
    a, b, noise = rng.integers(4, size=(3, 150))
    c = np.where(rng.random(150) < 0.4, noise, (a + b) % 4)
    result = interaction(make_dataset([a, b, c], names=ABC, weights=1.0 + a if weighted else None), ABC)
    assert (result.method, result.p < 0.005) == ("exact-conditional", True)


def test_blanks_and_unused_states_add_no_degrees_of_freedom():
    columns = np.random.default_rng(0).integers(-1, 2, size=(3, 3000))
    data = make_dataset(columns, [5, 2, 2], ABC)
    assert (interaction(data, ABC).df, interaction(data, ABC, missing="state").df) == (1, 8)


def test_invalid_input_raises_a_clear_error():
    data = make_dataset(np.tile(np.arange(1000), (3, 1)), names=ABC)
    with pytest.raises(DmnError, match="997,002,999 degrees of freedom, and the limit is"):
        interaction(data, ABC)
    with pytest.raises(DmnError, match="at least two"):
        interaction(data, ["A"])


def test_given_sums_the_tests_of_the_strata():
    table = np.random.default_rng(0).integers(200, 300, (2, 3, 3, 3))
    table[:, :, 2, 1] = 0  # a state that one stratum lacks
    parts = [interaction(make_frequency_dataset(table[..., stratum]), ABC) for stratum in range(3)]
    result = interaction(make_frequency_dataset(table), iter(ABC), "D")
    assert result.df == sum(part.df for part in parts) == 10
    assert result.statistic == pytest.approx(sum(part.statistic for part in parts))


@pytest.mark.parametrize("design", ["none", "weights", "clusters"])
def test_given_removes_an_interaction_that_a_mixture_creates(design):
    rng = np.random.default_rng(0)
    group = rng.random(6000) < 0.15
    columns = [*(rng.random((3, 6000)) < np.where(group, 0.9, 0.1)), group]
    fields = {"weights": {"weights": rng.uniform(1, 3, 6000)}, "clusters": {"clusters": np.arange(6000) // 20}}
    data = make_dataset(np.array(columns, int), names=list("ABCD"), **fields.get(design, {}))
    assert interaction(data, ABC).p < 1e-4 and interaction(data, ABC, ["D"]).p > 0.01


@pytest.mark.parametrize("size", [3, 5, 7])
def test_a_latin_square_is_significant_although_no_move_leaves_it(size):
    a, b, c = np.indices((size,) * 3)
    result = interaction(make_frequency_dataset(3 * size * ((a + b) % size == c)), ABC)
    assert stats.chi2.sf(result.statistic, result.df) <= result.p < 1e-12 and "upper bound" in result.notes[-1]


def test_sparse_strata_keep_the_size_of_the_test(monkeypatch):
    monkeypatch.setattr(significance, "MAX_SIMULATIONS", 99)
    rng = np.random.default_rng(0)
    results = [interaction(make_frequency_dataset(rng.poisson(2.5, (2, 2, 3, 5))), ABC, "D") for _ in range(400)]
    assert {result.method for result in results} == {"exact-conditional"}
    assert stats.kstest([result.p for result in results], "uniform").pvalue > 0.01


def test_p_of_a_strong_interaction_in_a_sparse_table_has_no_floor():
    a, b, c = np.indices((3, 3, 2))
    table = np.where((a + b) % 2 == c, 60, 20)
    table[2, 2] = 1, 0
    result = interaction(make_frequency_dataset(table), ABC)
    assert result.method == "exact-conditional" and result.p < 1e-20
