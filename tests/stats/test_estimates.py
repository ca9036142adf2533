"""Shares, tests and contrasts under a survey design: against R's survey 4.4.8, and on simulated samples."""

from dataclasses import astuple
from math import isfinite, log

import numpy as np
import pytest
from scipy import stats
from surveys import draw_clustered, draw_design, generate_reference_survey, make_survey

import dmnlang
from dmnlang import contrast, describe
from dmnlang.data import variance
from dmnlang.data.design_effects import DesignEffectEstimator
from dmnlang.errors import DmnError
from dmnlang.stats.sparse_table import SparseContingencyTable

COLUMNS, DESIGN = generate_reference_survey()
SHARES = 0.35289693, 0.39064322, 0.49863266


def make_reference_design(name):
    if name == "single":
        is_split_off = (DESIGN["strata"] == 0) & (DESIGN["clusters"] == 0)
        return make_survey(COLUMNS, **DESIGN | {"strata": np.where(is_split_off, 9, DESIGN["strata"])})
    if name == "filtered":
        data = make_survey(COLUMNS | {"unit": DESIGN["clusters"]}, **DESIGN)
        return dmnlang.filter_cases(data, {"C": 1, "unit": [0, 2, 3]})
    keys = {"full": DESIGN, "strata": ("strata", "weights"), "weights": ("weights",)}[name]
    return make_survey(COLUMNS, **{key: DESIGN[key] for key in keys})


def assert_finite(rows):
    assert all(isfinite(value) for row in rows for value in astuple(row) if isinstance(value, float))


# The expected values of the next three tests are the output of survey_reference.R.
@pytest.mark.parametrize(
    ("name", "shares", "errors"),
    [
        ("full", SHARES, (0.037941057, 0.036485677, 0.059133017)),
        ("strata", SHARES, (0.040028591, 0.02982883, 0.054202059)),
        ("weights", SHARES, (0.039977051, 0.029772924, 0.054198986)),
        ("single", SHARES, (0.037980387, 0.036506148, 0.058519611)),
        ("filtered", (0.46549021, 0.48096659, 0.51694591), (0.073243753, 0.067190949, 0.071023095)),
    ],
)
def test_shares_and_standard_errors_equal_r(name, shares, errors):
    rows = describe(make_reference_design(name), "Y", "A").rows[1::2]
    assert [(row.target, row.given) for row in rows] == [({"Y": "1"}, {"A": state}) for state in "012"]
    assert [row.share for row in rows] == pytest.approx(shares, rel=1e-7)
    assert [row.standard_error for row in rows] == pytest.approx(errors, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("full", (2.0957017, 1.922998, 28.84497, 0.14284278), 1e-6),
        ("single", (2.1272959, 1.92576, 26.960639, 0.14020289), 1e-6),
        ("filtered", (0.094229596, 1.7935085, 17.935085, 0.89185322), 1e-6),
        ("strata", (2.3485895, 1.9961227, 1187.693, 0.0960575), 0.07),  # R counts the blank cases in its df
    ],
)
def test_rao_scott_f_equals_r(name, expected, tolerance):
    result = dmnlang.test_independence(make_reference_design(name), "Y", "A")
    assert (result.f_statistic, result.numerator_df) == pytest.approx(expected[:2], rel=1e-6)
    assert (result.denominator_df, result.p) == pytest.approx(expected[2:], rel=tolerance)


def test_adjusted_contrast_equals_r():
    rows = contrast(make_reference_design("full"), "Y", 1, "A", "C").rows
    assert [row.share for row in rows] == pytest.approx([0.36771568, 0.39183936, 0.46469922])
    assert [log(row.odds_ratio) for row in rows] == pytest.approx([0, 0.10648411, 0.41683591])
    errors = [
        log(row.odds_ratio_high / row.odds_ratio) / stats.t.ppf(0.975, df)
        for row, df in zip(rows[1:], (14, 10), strict=True)
    ]
    assert errors == pytest.approx([0.19787989, 0.32062073], rel=1e-5)


def test_simple_contrast_equals_the_textbook_formulas():
    data = make_survey({"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1]}, counts=[1600, 400, 1050, 450])
    reference, row = contrast(data, "Y", 1, "A", level=0.9).rows
    z = stats.norm.ppf(0.95)
    assert (reference.share, reference.ratio, reference.ratio_low) == (pytest.approx(0.2), 1, None)
    assert (row.share, row.difference, row.ratio, row.odds_ratio) == pytest.approx((0.3, 0.1, 1.5, 12 / 7))
    assert row.difference_high - 0.1 == pytest.approx(z * (0.16 / 2000 + 0.21 / 1500) ** 0.5, rel=1e-3)
    assert log(row.ratio_high / 1.5) == pytest.approx(z * (0.8 / 400 + 0.7 / 450) ** 0.5, rel=1e-3)
    woolf_error = sum(1 / count for count in (1600, 400, 1050, 450)) ** 0.5
    assert log(row.odds_ratio / row.odds_ratio_low) == pytest.approx(z * woolf_error, rel=1e-3)
    wilson = stats.binomtest(450, 1500).proportion_ci(0.9, "wilson")
    assert (row.share_low, row.share_high) == pytest.approx(tuple(wilson))
    assert contrast(data, "Y", 1, "A", reference=1).rows[0].odds_ratio == pytest.approx(7 / 12)


def test_adjustment_reverses_simpsons_paradox():
    size, treatment, success = np.indices((2, 2, 2)).reshape(3, -1)  # kidney stones (Charig et al. 1986)
    columns = {"size": size, "treatment": treatment, "success": success}
    data = make_survey(columns, counts=[6, 81, 36, 234, 71, 192, 25, 55])
    crude, adjusted = (contrast(data, "success", 1, "treatment", given).rows[1] for given in ((), "size"))
    assert crude.difference > 0.04 and crude.odds_ratio > 1.3
    assert (adjusted.difference, adjusted.odds_ratio) == pytest.approx((-0.054, 0.70), abs=0.005)


def test_adjustment_removes_confounding_by_an_interaction():
    rng = np.random.default_rng(0)
    c, d = rng.integers(2, size=(2, 20_000))
    a, y = rng.random((2, 20_000)) < 0.2 + 0.6 * (c ^ d)
    result = contrast(make_survey({"Y": y, "A": a, "C": c, "D": d}), "Y", 1, "A", ["C", "D"])
    assert result.rows[1].odds_ratio_low < 1 < result.rows[1].odds_ratio_high
    assert "joint states" in result.notes[0]


def test_intervals_cover_and_tests_keep_their_size():
    rng, covered, p_values = np.random.default_rng(0), [], []
    for _ in range(300):
        design = draw_design(rng)
        columns = {
            name: draw_clustered(rng, design["clusters"], size) for name, size in zip("YAC", (2, 3, 3), strict=True)
        }
        data = make_survey(columns, **design)
        share, row = describe(data, "Y", "A").rows[0], contrast(data, "Y", 1, "A", "C").rows[1]
        bounds = [(share.low, 0.5, share.high), (row.difference_low, 0, row.difference_high)]
        bounds += [(row.ratio_low, 1, row.ratio_high), (row.odds_ratio_low, 1, row.odds_ratio_high)]
        covered.append([low <= value <= high for low, value, high in bounds])
        tests = dmnlang.test_independence(data, "Y", "A"), dmnlang.test_independence(data, "Y", "A", "C")
        p_values.append([test.p for test in (*tests, dmnlang.test_interaction(data, ["Y", "A", "C"]))])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.03)
    assert (np.array(p_values) < 0.05).mean() == pytest.approx(0.05, abs=0.025)
    assert (np.array(p_values) < 0.05).mean(axis=0) == pytest.approx([0.05] * 3, abs=0.045)  # 3.5 standard errors


@pytest.mark.parametrize("keys", [("weights",), ("strata",), ("clusters",), ("strata", "clusters", "weights")])
def test_covariance_equals_its_definition(keys, monkeypatch):
    rng = np.random.default_rng(1)
    design = {key: value for key, value in draw_design(rng, 3, 3, 8).items() if key in keys}
    row_count = len(next(iter(design.values())))
    cells, counts = rng.integers(-1, 5, row_count), rng.integers(1, 4, row_count)
    data = make_survey({"A": cells}, counts=counts, **design)
    cases = np.repeat(np.arange(row_count), counts)
    weights = design.get("weights", np.ones(row_count))[cases]
    values = weights[:, None] * (cells[cases, None] == np.arange(5))
    values *= (cells[cases] >= 0).sum() / values.sum()
    strata = design.get("strata", 0 * cells)[cases]
    units = design["clusters"][cases] if "clusters" in design else np.arange(len(cases))
    expected = 0
    for stratum in set(strata):
        totals = np.array([values[units == unit].sum(axis=0) for unit in set(units[strata == stratum])])
        expected += len(totals) * np.cov(totals.T)
    covariance = SparseContingencyTable(data, ["A"], "ignore").covariance
    assert covariance.build_matrix() == pytest.approx(expected)
    monkeypatch.setattr(variance, "_MAX_DENSE_OPERATIONS", 0)
    assert covariance.build_matrix() == pytest.approx(expected)

    shares, scores = values.sum(axis=0) / values.sum(), rng.normal(size=5)
    scores -= shares @ scores
    assert covariance.compute_variance(scores) == pytest.approx(scores @ expected @ scores)
    estimator = DesignEffectEstimator(data)
    size = estimator.count_table([0])[:5].sum()
    effect = scores @ expected @ scores / values.sum() ** 2 / (shares @ scores**2 / size)
    assert estimator.estimate_effect(np.append(scores + 3, np.nan)) == pytest.approx(effect)
    assert effect <= estimator.max_effect


def test_repeating_each_person_changes_no_inference():
    rng = np.random.default_rng(2)
    columns, people = dict(zip("YAC", rng.integers(3, size=(3, 300)), strict=True)), np.arange(300)
    once = make_survey(columns, clusters=people)
    repeated = make_survey(
        {name: np.repeat(column, 10) for name, column in columns.items()}, clusters=np.repeat(people, 10)
    )
    for given in ((), "C"):
        first, second = (dmnlang.test_independence(data, "Y", "A", given) for data in (once, repeated))
        assert second.p == pytest.approx(first.p, rel=0.02)
        assert second.design_effect == pytest.approx(10 * first.design_effect)
    assert describe(repeated, "Y", "A").rows[0].low == pytest.approx(describe(once, "Y", "A").rows[0].low)


def test_a_stratum_with_one_cluster_is_reported():
    data = make_reference_design("single")
    for result in (describe(data, "Y", "A"), contrast(data, "Y", 1, "A"), dmnlang.test_independence(data, "Y", "A")):
        assert any("1 stratum has only one cluster" in note for note in result.notes)


def test_a_group_in_one_cluster_gets_no_interval():
    clusters = np.repeat(np.arange(6), 20)
    data = make_survey({"Y": np.arange(120) % 3 == 0, "A": clusters == 5}, clusters=clusters)
    table, row = describe(data, "Y", "A"), contrast(data, "Y", 1, "A").rows[1]
    assert (table.rows[3].standard_error, table.rows[3].low, table.rows[3].high) == (None, None, None)
    assert "single cluster" in table.notes[0] and row.ratio > 0
    assert (row.difference_low, row.ratio_low, row.odds_ratio_low) == (None, None, None)
    with pytest.raises(DmnError, match="lie in one cluster"):
        dmnlang.test_independence(make_survey(COLUMNS, clusters=np.zeros(600, int)), "Y", "A")


@pytest.mark.parametrize("design", [{}, {"weights": np.arange(1, 121)}, {"clusters": np.arange(120) % 12}])
@pytest.mark.parametrize("given", [(), "C"])
def test_an_empty_cell_gives_a_wide_interval_or_null(design, given):
    index = np.arange(120)
    a = index // 40
    data = make_survey({"Y": np.choose(a, [index % 5 == 0, 0, 1]), "A": a, "C": index % 7 < 3}, **design)
    empty = describe(data, "Y", "A").rows[3]
    assert (empty.count, empty.share, empty.low) == (0, 0, 0) and empty.high > 0.08
    for reference in "012":
        assert_finite(contrast(data, "Y", 1, "A", given, reference=reference).rows)
    result = contrast(data, "Y", 1, "A", given)
    _, never, always = result.rows
    assert (never.share, never.ratio, never.ratio_high, never.odds_ratio) == (0, 0, None, None)
    assert never.difference_high - never.difference_low > 0.2 and always.ratio_low < always.ratio < always.ratio_high
    assert "do not determine" in result.notes[-1]


def test_a_group_without_overlap_gets_no_adjusted_estimate():
    rng = np.random.default_rng(3)
    a = rng.integers(3, size=600)
    rows = contrast(make_survey({"Y": rng.integers(2, size=600), "A": a, "C": a == 2}), "Y", 1, "A", "C").rows
    assert rows[1].odds_ratio_low < rows[1].odds_ratio_high
    assert (rows[2].share, rows[2].difference, rows[2].odds_ratio) == (None, None, None)


def test_the_absence_of_a_rare_event_is_not_significant():
    index = np.arange(1000)
    data = make_survey({"A": index % 50 == 0, "Y": index % 20 == 7}, clusters=index // 7)
    assert dmnlang.test_independence(data, "A", "Y").p > 0.2


def test_blank_and_skipped_cases_are_left_out():
    variables = [dmnlang.Variable(name, ("no", "yes", "skipped", "missing")) for name in "AY"]
    data = dmnlang.Dataset.from_codes(variables, [[0, 0, 1, 1, 2, 3], [0, 1, 0, 1, 2, 3]], counts=[50] * 6)
    test, result = dmnlang.test_independence(data, "A", "Y"), contrast(data, "Y", "yes", "A")
    assert (test.p, test.left_out, result.left_out, len(result.rows)) == (pytest.approx(1), 100, 100, 2)
    assert dmnlang.test_independence(data, "A", "Y", missing="state").p < 1e-20
    assert {row.target["Y"] for row in describe(data, "Y", "A").rows} == {"no", "yes", "skipped"}


def test_a_conditioning_measurement_is_cut_finely():
    rng, rejections = np.random.default_rng(4), []
    for _ in range(10):
        age = rng.integers(18, 90, 20_000)
        x, y = np.where(rng.random((2, 20_000)) < 1 / (1 + np.exp((60 - age) / 10)), "yes", "no").tolist()
        data = dmnlang.load({"X": x, "Y": y, "age": age.tolist()})
        quartiles = dmnlang.bin_variable(data, "age", into=4)
        rejections.append([dmnlang.test_independence(each, "X", "Y", "age").p < 0.05 for each in (data, quartiles)])
    fine_count, quartile_count = np.sum(rejections, axis=0)
    assert fine_count <= 2 and quartile_count >= 9
    assert "bins of age" in contrast(data, "X", "yes", "Y", "age").notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: describe(data, "Y", "Y"), "'Y' is named twice"),
        (lambda data: describe(data, "Y", "A", level=95), "level must be a share between 0 and 1, got 95"),
        (lambda data: contrast(data, "Y", "maybe", "A"), "unknown state 'maybe'"),
        (lambda data: contrast(data, "Y", "missing", "A"), "are left out"),
        (lambda data: contrast(data, "Y", 1, "A", reference=7), "unknown state '7'"),
        (lambda data: contrast(dmnlang.filter_cases(data, {"A": 1}), "Y", 1, "A"), "nothing to compare"),
        (lambda data: contrast("cases.csv", "Y", 1, "A"), "takes a data set"),
        (lambda data: make_survey({"A": [0, 1]}, clusters=["a", None]), "clusters is blank in row 2"),
        (lambda data: make_survey({"A": [0, 1]}, strata=[np.nan, 1]), "strata is blank in row 1"),
        (lambda data: make_survey({"A": [0, 1]}, counts=[1, 0.5]), "counts must be finite, non-negative integers"),
        (lambda data: make_survey({"A": [0, 1]}, weights=[1]), "weights must have one entry for each"),
        (lambda data: dmnlang.Dataset.from_codes(data.variables[1:2], [[0, 3]]), "from 0 to 2, got 0 to 3"),
    ],
)
def test_invalid_input_raises_a_clear_error(call, message):
    with pytest.raises(DmnError, match=message):
        call(make_reference_design("full"))
