from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from simulated import add_noise, generate_dependent_data, make_dataset

from dmnlang.errors import DmnError
from dmnlang.ingest.load import load
from dmnlang.learning.learn import learn
from dmnlang.learning.parameters.fitting import fit_links
from dmnlang.parallel.context import using
from dmnlang.stats import crossvalidate as crossvalidation
from dmnlang.stats.bootstrap import bootstrap
from dmnlang.stats.crossvalidate import crossvalidate


def make_pair_dataset(counts, **fields):
    return make_dataset([[0, 0, 1, 1], [0, 1, 0, 1]], names=["A", "B"], counts=np.array(counts), **fields)


def expand_counts(data):
    """The same cases, one to a row, with the rows and columns in another order."""
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(data.design.counts)), data.design.counts))
    weights = None if data.design.weights is None else data.design.weights[rows]
    return make_dataset(data.codes[::-1, rows], names=data.names[::-1], weights=weights)


@pytest.fixture
def fold_datasets(monkeypatch):
    """The data set of each fold, as passed to `learn`."""
    datasets = []
    monkeypatch.setattr(
        crossvalidation, "learn", lambda data, **options: datasets.append(data) or learn(data, **options)
    )
    return datasets


def test_frequency_is_the_probability_that_a_resample_has_the_link():
    counts, rng = np.array([60, 42, 42, 60]), np.random.default_rng(1)
    tables = rng.multinomial(204, counts / 204, 20_000).reshape(-1, 2, 2)
    expected = tables.sum(1, keepdims=True) * tables.sum(2, keepdims=True) / 204
    linked = (tables * np.log2(tables / expected)).sum((1, 2)) > np.log2(204) / 2
    (row,) = bootstrap(make_pair_dataset(counts), 400, score="bic").rows
    assert (row.link, row.frequency) == (("A", "B"), pytest.approx(linked.mean(), abs=0.07))


@pytest.mark.parametrize("options", [{}, {"directed": True}])
def test_strong_links_are_selected_and_the_models_links_are_always_listed(options):
    rng = np.random.default_rng(0)
    z, noise = rng.integers(2, size=(2, 2000))
    data = make_dataset([z, add_noise(rng, z, 2, 0.3), noise], names=["Z", "A", "N"])
    result = bootstrap(data, 10, model=fit_links(data, [("Z", "N")]), penalty=3, **options)
    assert [(row.link, row.frequency, row.in_model) for row in result.rows] == [
        (("A", "Z"), 1, False),
        (("N", "Z"), 0, True),
    ]


def test_a_link_to_a_variable_outside_the_data_gets_no_frequency():
    codes = np.random.default_rng(0).integers(2, size=(3, 200))
    model = fit_links(make_dataset(codes, names=list("ABC")), [("A", "B"), ("B", "C")])
    assert list(bootstrap(make_dataset(codes[:2], names=list("AB")), 3, model=model).frequencies) == [("A", "B")]


def test_bootstrap_honours_weights():
    assert bootstrap(make_pair_dataset([100] * 4, weights=np.array([4.0, 1, 1, 4])), 20).frequencies == {("A", "B"): 1}
    assert (
        bootstrap(make_pair_dataset([400, 100, 100, 400], weights=np.array([1.0, 4, 4, 1])), 20, penalty=2).rows == ()
    )


def test_a_resample_never_draws_only_cases_of_weight_zero():
    data = make_pair_dataset([1, 500, 500, 1], weights=np.array([1.0, 0, 0, 1]))
    assert bootstrap(data, 20, require=[("A", "B")]).frequencies == {("A", "B"): 1}


@pytest.mark.parametrize("weights", [None, np.array([1.0, 1.2, 1, 1.2])])
def test_counts_equal_the_expanded_file_in_any_order(weights):
    data = make_pair_dataset([60, 42, 42, 60], weights=weights)
    assert bootstrap(data, 30) == bootstrap(expand_counts(data), 30) != bootstrap(data, 30, seed=1)
    (short,), (long,) = (crossvalidate(each, 4).rows for each in (data, expand_counts(data)))
    assert (short.log_likelihood, short.links) == pytest.approx((long.log_likelihood, long.links))


def test_results_do_not_depend_on_the_thread_count():
    data, results = generate_dependent_data(4), []
    for threads in (1, 3):
        with using(threads=threads):
            results.append((bootstrap(data, 12), crossvalidate(data, 3, lookahead=[1, 3])))
    assert results[0] == results[1]


@pytest.mark.parametrize("weights", [None, np.array([1.0, 3, 2, 1])])
def test_leave_one_out_equals_its_formula(weights):
    counts = np.array([3, 1, 2, 4])
    case_weights, logs = np.ones(4) if weights is None else weights, []
    for cell in range(4):
        rest = counts - np.eye(4)[cell]
        size = (rest @ case_weights) ** 2 / (rest @ case_weights**2)
        logs.append(np.log((rest[cell] * case_weights[cell] / (rest @ case_weights) * size + 1 / 4) / (size + 1)))
    (row,) = crossvalidate(make_pair_dataset(counts, weights=weights), 10, require=[("A", "B")]).rows
    assert row.log_likelihood == pytest.approx(np.average(logs, weights=counts * case_weights))
    assert row.standard_error == pytest.approx(np.repeat(logs, counts).std(ddof=1) / np.sqrt(10))
    assert (row.options, row.links, row.treewidth) == ({}, 1, 1)


@pytest.mark.parametrize("scale", [1, 10**9])
def test_every_case_is_held_out_once(scale, fold_datasets):
    counts = np.array([31, 10, 20, 40]) * scale
    crossvalidate(make_pair_dataset(counts), 5)
    assert sum(data.test.count_table([0, 1]) for data in fold_datasets).ravel().tolist() == counts.tolist()
    for data in fold_datasets:
        assert (data.count_table([0, 1]) + data.test.count_table([0, 1])).ravel().tolist() == counts.tolist()
        assert data.test.cases == pytest.approx(counts.sum() / 5, rel=1e-4, abs=1)


def test_bins_are_cut_from_each_folds_training_cases(fold_datasets):
    rng = np.random.default_rng(0)
    crossvalidate(load({"dose": rng.normal(size=120).round(4).tolist(), "y": ["a", "b"] * 60}), 3)
    assert len({data.variables[0].states for data in fold_datasets}) == 3
    assert all(data.count_table([0]).tolist() == [20] * 4 for data in fold_datasets)


def test_lists_combine_and_the_best_setting_finds_parity():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 600))
    data = make_dataset([a, b, add_noise(rng, a + b, 2, 0.2)], names=["A", "B", "C"])
    forbid = [[], [("A", "B")]]
    result = crossvalidate(data, 3, search="rml", lookahead=[1, 3], forbid=forbid)
    assert [tuple(row.options.values()) for row in result.rows] == [(n, f) for n in (1, 3) for f in forbid]
    assert result.best.options == {"lookahead": 3, "forbid": []}
    assert Counter(row.links for row in result.rows) == {0: 3, 3: 1}


def test_an_impossible_case_gives_no_standard_error():
    (row,) = crossvalidate(make_pair_dataset([9, 1, 0, 9]), 3, prior=0, require=[("A", "B")]).rows
    assert (row.log_likelihood, row.standard_error) == (-np.inf, None)


def test_test_cases_are_ignored():
    data = make_pair_dataset([60, 42, 42, 60])
    with_test = replace(data, test=make_pair_dataset([500, 0, 0, 500]))
    assert (bootstrap(with_test, 10), crossvalidate(with_test, 3)) == (bootstrap(data, 10), crossvalidate(data, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: bootstrap("cases.csv"), "takes a data set, not a str"),
        (lambda data: bootstrap(data, 0), "replicates=0 is out of range"),
        (lambda data: bootstrap(data, 10**9), "out of range"),
        (lambda data: bootstrap(data, 5, penalti=2), "did you mean 'penalty'"),
        (lambda data: crossvalidate(data, 1), "folds=1 is out of range"),
        (lambda data: crossvalidate(data, 11), "10 cases cannot fill 11 folds"),
        (lambda data: crossvalidate(data, penalty=[]), "list for penalty is empty"),
        (lambda data: crossvalidate(data, penalty=[1, -1]), "penalty=-1 is out of range"),
        (lambda data: crossvalidate(data, penalty=range(1000), cost=range(1000)), "10,000,000 learns"),
        (lambda data: crossvalidate(data, start=fit_links(data, [("A", "B")])), "has seen the cases"),
    ],
)
def test_invalid_input_raises_a_clear_error(call, message):
    with pytest.raises(DmnError, match=message):
        call(make_pair_dataset([3, 1, 2, 4]))
