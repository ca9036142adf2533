"""Learning latent classes: the kernels against their definitions, and recovery of simulated truths."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import create_variables
from latent_classes import assemble_model, enumerate_class_joint, generate_segments
from observers import NoteRecorder

import dmnlang
from dmnlang import Dataset, DmnError, Variable, limits
from dmnlang.data.resampling import BootstrapSampler
from dmnlang.graphs.chordal import build_graph
from dmnlang.learning.classes import steps
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.families import Families, LinkGraph
from dmnlang.learning.classes.refit import refit_classes
from dmnlang.learning.classes.steps import ClassExpectation, ClassMaximization, Priors

pytestmark = pytest.mark.filterwarnings("error")
SIZES, CLIQUES = (2, 3, 2, 4, 1), [(0, 1, 2), (2, 3)]


def add_blanks(data, share, seed=0):
    variables = [Variable(variable.name, (*variable.states, "missing")) for variable in data.variables]
    blanks = np.array([[len(variable.states)] for variable in data.variables])
    is_blank = np.random.default_rng(seed).random(data.codes.shape) < share
    return Dataset.from_codes(variables, np.where(is_blank, blanks, data.codes))


def generate_problem(class_count, blank_share):
    """Return weighted cases, families, and random tables."""
    rng = np.random.default_rng(class_count)
    codes = rng.integers(np.array(SIZES)[:, None], size=(len(SIZES), 200))
    cases, _ = TrainingCases.from_dataset(
        add_blanks(Dataset.from_codes(create_variables(SIZES), codes), blank_share), create_variables(SIZES)
    )
    families = Families.from_graph(LinkGraph(build_graph(len(SIZES), CLIQUES)), cases.sizes)
    return cases, families, families.normalize_tables(rng.gamma(1, size=(families.cell_count + 1, class_count)) + 0.01)


@pytest.mark.parametrize("blank_share", [0, 0.1])
@pytest.mark.parametrize("class_count", [1, 3, 11, 40])
def test_the_e_step_equals_enumeration(class_count, blank_share, monkeypatch):
    monkeypatch.setattr(steps, "_MIN_TASK_ENTRIES", 1)
    cases, families, tables = generate_problem(class_count, blank_share)
    expected_counts, expected_posteriors, expected_logs = np.zeros(tables.shape), [], []
    for row, weight in zip(cases.codes.T, cases.weights, strict=True):
        completions = [s for s in np.ndindex(SIZES) if all(a in (b, n) for a, b, n in zip(row, s, SIZES, strict=True))]
        cells = [[*families.find_cells(states), -1] for states in completions]
        joint = np.array([tables[indices].prod(axis=0) for indices in cells])
        for indices, part in zip(cells, joint, strict=True):
            expected_counts[indices] += weight * part / joint.sum()
        expected_posteriors.append(joint.sum(axis=0) / joint.sum())
        expected_logs.append(np.log(joint.sum()))
    expectation = ClassExpectation(cases, families, class_count)
    counts, log_likelihood = expectation.compute_expected_counts(expectation.pad_tables(tables))
    posteriors, logs = expectation.compute_posteriors(expectation.pad_tables(tables))
    assert counts[:, :class_count] == pytest.approx(expected_counts, abs=1e-3)
    assert posteriors == pytest.approx(np.array(expected_posteriors), abs=1e-5)
    assert logs == pytest.approx(expected_logs, abs=1e-5)
    assert log_likelihood == pytest.approx(cases.weights @ expected_logs, rel=1e-6)


@pytest.mark.parametrize("class_count", [3, 40])
def test_the_m_step_spans_own_frequencies_and_the_offset_model(class_count):
    """The maximum-likelihood offset model has the observed margins by row and by class, and common odds ratios."""
    cases, families, tables = generate_problem(class_count, 0)
    counts = 100 * tables * np.random.default_rng(0).uniform(1, 2, tables.shape)
    own = ClassMaximization(cases, families, class_count, Priors(0, 0, 0)).initialize_tables(counts)
    assert own[:, :class_count] == pytest.approx(families.normalize_tables(counts), abs=1e-6)
    maximization = ClassMaximization(cases, families, class_count, Priors(0, 0, 1e9))
    for _ in range(10):
        pooled = maximization.initialize_tables(counts)
    cells = slice(families.offsets[3], families.offsets[4])
    observed, fitted = (table[cells, :class_count].reshape(2, 4, -1) for table in (counts, pooled))
    for axis in 0, 2:
        assert (fitted * observed.sum(axis=1, keepdims=True)).sum(axis) == pytest.approx(observed.sum(axis), rel=1e-3)
    odds_ratios = fitted[0, 0] * fitted[1, 1] / (fitted[0, 1] * fitted[1, 0])
    assert odds_ratios == pytest.approx(odds_ratios[0], rel=1e-4)


def test_ordinary_latent_class_analysis_reaches_the_fixed_point_of_plain_em():
    data = generate_segments(1, links=(), variable_count=6).sample(800)
    model = dmnlang.learn(data, classes=3, treewidth=0, prior=0)
    profiles, indicators = dmnlang.describe_classes(model), np.eye(3)[data.codes]
    shares, tables = profiles.shares, np.array(list(profiles.profiles.values()))
    for _ in range(300):
        joint = shares * np.einsum("vrs,vcs->vrc", indicators, tables).prod(axis=0)
        posteriors = joint / joint.sum(axis=1, keepdims=True)
        shares = posteriors.mean(axis=0)
        tables = np.einsum("vrs,rc->vcs", indicators, posteriors) / posteriors.sum(axis=0)[:, None]
    assert model.log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=0.01)
    assert profiles.shares == pytest.approx(shares, abs=2e-3)
    assert (model.links, model.cells, model.parameters) == ((), 54, 38)


@pytest.mark.parametrize(("classes", "blank_share"), [(3, 0), (3, 0.15), ("auto", 0)])
def test_classes_and_their_links_are_recovered(classes, blank_share):
    truth = generate_segments(2)
    data = add_blanks(truth.sample(3000), blank_share)
    model = dmnlang.learn(data, classes=classes)
    assert (model.classes, model.links, model.sizes) == (3, truth.links, truth.sizes)
    assert dmnlang.describe_classes(model).shares == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert model.log_likelihood == pytest.approx(3000 * model.evaluate(data).log_likelihood, rel=1e-6)


def test_a_link_whose_sign_differs_between_classes_is_found():
    truth = generate_segments(3, links=[(0, 1)], shares=(0.5, 0.5), variable_count=9)
    agreement = np.array([np.eye(3), 1 - np.eye(3)]) + 0.15
    truth.factorization.tables[1].values[:] = agreement / agreement.sum(axis=-1, keepdims=True)
    assert dmnlang.learn(truth.sample(2000), classes=2, restarts=4).links == (("v0", "v1"),)


def test_weak_trends_within_classes_are_found_and_fitted():
    """A full table for two items of seven points costs more than these links gain."""
    scale, links = np.linspace(-1.5, 1.5, 7), {1: 0, 2: 1}
    profiles = np.exp(np.outer([1, -1], scale))
    tables = [profiles[:, None] * np.exp(0.35 * np.outer(scale, scale)) if v in links else profiles for v in range(8)]
    families = [((links[v],) if v in links else (), t / t.sum(axis=-1, keepdims=True)) for v, t in enumerate(tables)]
    truth = assemble_model([7] * 8, [((0.6, 0.4), families)])
    data, test = truth.sample(1500), truth.sample(20_000, seed=1)
    data = Dataset.from_codes([replace(variable, ordered=True) for variable in data.variables], data.codes)
    with_trends, without = (
        dmnlang.learn(data, classes=2, restarts=2, shrinkage=270, trends=flag) for flag in (True, False)
    )
    assert (with_trends.links, without.links) == (truth.links, ())
    best, fitted, unlinked = (model.evaluate(test).log_likelihood for model in (truth, with_trends, without))
    assert best - 0.06 < fitted and unlinked + 0.025 < fitted


def test_links_are_recovered_among_screened_candidates():
    truth = generate_segments(4, links=[(0, 70), (3, 9), (9, 65)], variable_count=72)
    assert dmnlang.learn(truth.sample(1500), classes=3, restarts=1).links == truth.links


@pytest.mark.parametrize("seed", range(3))
def test_a_decomposable_model_gets_one_class(seed):
    data = dmnlang.generate("random", size=8, arcs=7, parents=1, states=2 + seed, seed=seed).sample(2000)
    model = dmnlang.learn(data, classes="auto")
    assert (model.summary()["classes"], model.links) == (1, dmnlang.learn(data).links)
    assert [row.share for row in dmnlang.describe_classes(model).rows] == pytest.approx([1])


def test_the_class_count_is_chosen_with_smoothing_even_under_a_prior_of_0():
    data = generate_segments(1, links=(), variable_count=8).sample(300)
    model = dmnlang.learn(data, classes="auto", treewidth=0, prior=0)
    assert model.log_likelihood == dmnlang.learn(data, classes=3, treewidth=0, prior=0).log_likelihood


@pytest.mark.parametrize("ensemble", [1, 6])
def test_the_chosen_class_count_respects_the_limit_on_posteriors(ensemble, monkeypatch):
    data = generate_segments(1, links=(), variable_count=8).sample(300)
    monkeypatch.setattr(limits, "MAX_CLASS_POSTERIORS", 2 * np.unique(data.codes, axis=1).shape[1])
    assert dmnlang.learn(data, classes="auto", treewidth=0, ensemble=ensemble).classes == 2


def test_an_ensemble_is_normalized_and_its_members_agree_on_the_classes():
    truth = generate_segments(5, links=[(0, 1)], variable_count=8)
    data = truth.sample(2000)
    model = dmnlang.learn(data, classes=3, ensemble=4)
    assert enumerate_class_joint(model).sum() == pytest.approx(1, abs=1e-12)
    assert model.log_likelihood == pytest.approx(2000 * model.evaluate(data).log_likelihood, rel=1e-6)
    assert (model.predict("latent_class", data).codes == truth.predict("latent_class", data).codes).mean() > 0.9


@pytest.mark.parametrize("options", [{"classes": 3, "restarts": 3}, {"classes": "auto", "ensemble": 2}])
def test_results_do_not_depend_on_threads_or_row_order_and_counts_replicate_rows(options):
    data = generate_segments(6, links=[(0, 1)], variable_count=5).sample(600)
    rows, counts = np.unique(data.codes, axis=1, return_counts=True)
    variants = data, Dataset.from_codes(data.variables, rows[:, ::-1], counts=counts[::-1])
    log_likelihoods = []
    for thread_count, variant in zip((1, 3), variants, strict=True):
        with dmnlang.using(threads=thread_count):
            log_likelihoods.append(dmnlang.learn(variant, **options).log_likelihood)
    assert log_likelihoods[0] == log_likelihoods[1]


def test_weights_shift_the_shares_and_clusters_prevent_false_links():
    truth = generate_segments(7, links=(), shares=(0.5, 0.5), variable_count=10)
    sample = truth.sample(600)
    weights = np.where(truth.predict("latent_class", sample).codes == 0, 3.0, 1.0)
    weighted = dmnlang.learn(
        Dataset.from_codes(sample.variables, sample.codes, weights=weights), classes=2, treewidth=0
    )
    assert dmnlang.describe_classes(weighted).shares == pytest.approx([0.75, 0.25], abs=0.05)
    clustered = Dataset.from_codes(sample.variables, sample.codes.repeat(10, axis=1), clusters=np.arange(6000) // 10)
    assert dmnlang.learn(clustered, classes=2, restarts=2).links == ()


def test_constraints_and_bounds_hold():
    data = generate_segments(2).sample(1500)
    model = dmnlang.learn(data, classes=3, restarts=2, require=[("v3", "v4")], forbid=[("v1", "v0")], treewidth=1)
    assert ("v3", "v4") in model.links and ("v0", "v1") not in model.links and model.treewidth == 1
    bounded = dmnlang.learn(data, classes=3, restarts=2, cells=140)
    assert bounded.links and bounded.cells <= 140


def test_a_refit_keeps_the_classes_and_moves_the_tables():
    data = generate_segments(2).sample(1000)
    model = dmnlang.learn(data, classes=3, restarts=2)
    replicate = BootstrapSampler(data).draw_replicate(np.random.default_rng(0))
    refitted = refit_classes(model, replicate)
    assert refitted.evaluate(replicate).log_likelihood > model.evaluate(replicate).log_likelihood + 0.02
    assert refitted.query("latent_class") == pytest.approx(model.query("latent_class"), abs=0.06)


@pytest.mark.parametrize("prior", [0, 1])
def test_classes_without_support_give_a_note_and_no_nan(prior):
    data, recorder = generate_segments(0, links=(), variable_count=3).sample(40), NoteRecorder()
    with dmnlang.observed_by(recorder):
        model = dmnlang.learn(data, classes=12, prior=prior, restarts=2)
    assert any("not identified" in note for note in recorder.notes) and any("fewer than" in n for n in recorder.notes)
    assert enumerate_class_joint(model).sum() == pytest.approx(1)
    assert np.isfinite([model.log_likelihood, *model.predict("latent_class", data).probabilities.ravel()]).all()


@pytest.mark.parametrize(
    "options", [{"classes": "auto"}, {"classes": 1}, {"classes": 1, "ensemble": 2}, {"ensemble": 2}]
)
@pytest.mark.parametrize("codes", [[[0]], [[0, 1] * 20], [[0, 1] * 20, [0] * 40]])
def test_degenerate_data_gets_one_class(codes, options):
    model = dmnlang.learn(Dataset.from_codes(create_variables(np.max(codes, axis=1) + 1), np.array(codes)), **options)
    assert model.classes == 1 and sum(model.query("v0").values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 30}, "more than the cases can support.*distinct answer patterns"),
        ({"classes": 0}, "classes"),
        ({"classes": 2.5}, "classes"),
        ({"classes": "many"}, "integer or auto"),
        ({"classes": 2, "directed": True}, "cannot be combined"),
        ({"shrinkage": 5}, "without classes="),
        ({"classes": 2, "ensemble": 2, "restarts": 2}, "no meaning with ensemble="),
        ({"classes": 3, "cells": 20}, "at least 27 cells.*cells=20"),
        ({"classes": 5, "ensemble": 1000}, "45,000 cells.*limit of 1,000"),
    ],
)
def test_invalid_options_raise_clear_errors(options, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASS_MODEL_CELLS", 1000)
    with pytest.raises(DmnError, match=message):
        dmnlang.learn(generate_segments(0, links=(), variable_count=3).sample(100), **options)


def test_a_column_named_latent_class_is_rejected():
    data = dmnlang.load({"latent_class": list("abab"), "B": list("xxyy")})
    with pytest.raises(DmnError, match="rename latent_class"):
        dmnlang.learn(data, classes=2)
    assert dmnlang.learn(data).query("latent_class") == {"a": 0.5, "b": 0.5}
