"""A model against its training cases: `query_with_cases` and `residuals`."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from surveys import draw_clustered, draw_design, generate_reference_survey, make_survey

import dmnlang
from dmnlang import fit_links, query_with_cases, residuals
from dmnlang.errors import DmnError


def draw_chain(rng, case_count=3000):
    columns = [rng.integers(3, size=case_count)]
    for _ in range(3):
        columns.append(np.where(rng.random(case_count) < 0.5, columns[-1], rng.integers(3, size=case_count)))
    return dict(zip("ABCD", columns, strict=True))


CHAIN = [("A", "B"), ("B", "C"), ("C", "D")]


def test_observed_shares_equal_the_cross_table():
    columns, design = generate_reference_survey()
    data = make_survey(columns, **design)
    rows = query_with_cases(fit_links(data), [("Y", "1")], {"C": "1"}, ["A"], level=0.9).rows
    expected = dmnlang.describe(dmnlang.filter_cases(data, {"C": 1}), "Y", "A", level=0.9).rows[1::2]
    for row, other in zip(rows, expected, strict=True):
        assert (row.observed_p, row.observed_low, row.observed_high) == pytest.approx(
            (other.share, other.low, other.high)
        )
    assert sum(row.matching_cases for row in rows) == ((columns["C"] == 1) & (columns["Y"] >= 0)).sum()


def test_sets_of_states_and_unmatched_evidence():
    data = make_survey({"A": [0, 0, 1, 1, 2], "B": [0, 1, 2, 0, 1], "C": [0, 0, 0, 0, 1]}, counts=[1, 2, 3, 4, 5])
    model = fit_links(data)
    (row,) = query_with_cases(model, [("B", ["1", "2"])], {"A": ["0", "1"]}).rows
    assert (row.observed_p, row.matching_cases) == (0.5, 10)
    (row,) = query_with_cases(model, [("B", "1")], {"A": "0", "C": "1"}).rows
    assert (row.observed_p, row.observed_low, row.matching_cases, row.misfit) == (None, None, 0, False)
    assert [row.observed_p for row in query_with_cases(model, "C", free=["C"]).rows] == [1, 0, 0, 1]


@pytest.mark.parametrize("given", [None, {"A": "0"}])
def test_a_query_without_targets_is_rejected(given):
    with pytest.raises(DmnError, match="needs a target"):
        query_with_cases(fit_links(make_survey({"A": [0, 1]})), [], given)


def test_a_true_model_is_seldom_a_misfit():
    rng = np.random.default_rng(0)
    queries = [query_with_cases(fit_links(make_survey(draw_chain(rng)), CHAIN), "A", free=["D"]) for _ in range(50)]
    assert sum(query.suggestion is not None for query in queries) <= 2


@pytest.mark.parametrize(("links", "suggestion"), [([], "add links <A, D>"), (CHAIN, "add links <A, D> fill=true")])
def test_the_suggested_edit_removes_the_misfit(links, suggestion):
    columns = draw_chain(np.random.default_rng(1))
    columns["D"][:1000] = columns["A"][:1000]
    model = fit_links(make_survey(columns), links)
    query = query_with_cases(model, "D", free=["A"])
    assert all(row.misfit for row in query.rows) and query.suggestion == suggestion
    edited = query_with_cases(dmnlang.add_links(model, [("A", "D")], fill=True), "D", free=["A"])
    assert not any(row.misfit for row in edited.rows) and edited.suggestion is None


def test_a_model_without_cases_has_no_intervals_or_residuals():
    model = fit_links(make_survey(draw_chain(np.random.default_rng(2))), CHAIN)
    opened = replace(model, fit=replace(model.fit, data=None))
    query = query_with_cases(opened, "A")
    assert query.rows[0].observed_low is None and "no training cases" in query.notes[0]
    with pytest.raises(DmnError, match="has none"):
        residuals(opened)


@pytest.mark.parametrize("weighted", [False, True])
def test_residuals_equal_g2_against_the_models_pair_marginals(weighted):
    rng = np.random.default_rng(3)
    data = make_survey(draw_chain(rng), counts=rng.integers(1, 3, 3000) if weighted else None)
    model = fit_links(data, CHAIN[:2], prior=0)
    result = residuals(model)
    expected = {}
    for pair in combinations("ABCD", 2):
        observed = data.count_table(list(map(data.index, pair)))
        expected[pair] = 2 * (observed * np.log(observed / data.cases / model.joint(pair))).sum()
    assert {row.variables: row.statistic for row in result.rows} == pytest.approx(expected, abs=1e-3)
    assert [row.p for row in result.rows] == pytest.approx([stats.chi2.sf(row.statistic, 4) for row in result.rows])
    assert (result.rows[0].variables, result.pairs, result.misfit_share) == (("C", "D"), 6, 0.5)
    assert residuals(model, top=2).rows == result.rows[:2]


def test_residuals_use_the_cases_that_answered_both():
    rng = np.random.default_rng(4)
    columns = draw_chain(rng)
    columns["D"][(columns["C"] == 0) & (rng.random(3000) < 0.6)] = -1
    result = residuals(fit_links(make_survey(columns), CHAIN))
    assert result.misfit_share == 0 and {row.df for row in result.rows} == {4}


def test_residuals_follow_the_design():
    rng = np.random.default_rng(5)
    design = draw_design(rng)
    columns = {name: draw_clustered(rng, design["clusters"], 3, 0.8) for name in "ABCDEFGH"}
    columns["I"] = columns["H"]
    assert residuals(fit_links(make_survey(columns))).misfit_share > 0.5
    model = fit_links(make_survey(columns, **design))
    result = residuals(model, top=36)
    assert (result.rows[0].variables, result.misfit_share) == (("H", "I"), 1 / 36)
    assert residuals(model, top=4).rows == result.rows[:4]
