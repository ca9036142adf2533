"""Orient, frontier, core and compare, and the treewidth of models."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from simulated import add_noise, generate_dependent_data, make_dataset

from dmnlang.data.splitting import split
from dmnlang.errors import DmnError
from dmnlang.learning.analysis.comparison import compare
from dmnlang.learning.analysis.frontier import frontier
from dmnlang.learning.analysis.orientation import orient
from dmnlang.learning.analysis.pruning import core
from dmnlang.learning.analysis.treewidth import treewidth, treewidth_at_most
from dmnlang.learning.learn import learn
from dmnlang.learning.parameters.fitting import fit_links
from dmnlang.model.fit_metadata import Score
from dmnlang.model.generate import generate, generate_network
from dmnlang.model.strength import strength


def to_link_set(links):
    return {frozenset(link[:2]) for link in links}


def compute_naive_divergence(a, b):
    p, q = a.joint(a.names), b.joint(a.names)
    return ((p - q) * np.log2(p / q)).sum()


def test_a_grid_is_as_wide_as_its_side_contrary_to_proposition_4():
    model = generate("grid", size=10)
    assert model.parameters == 361 and treewidth(model).upper == 10
    assert treewidth_at_most(model, 8, seconds=0).verdict != "yes"
    result = treewidth(generate("grid", size=5), exact=True, seconds=600)
    assert (result.lower, result.upper) == (5, 5)


def test_a_decomposable_model_has_its_own_width_and_cells():
    model = learn(generate_dependent_data(1, variables=10))
    result = treewidth(model)
    assert (result.lower, result.upper, result.cells) == (model.treewidth, model.treewidth, model.cells)


def test_the_tests_on_parents_and_parameters_allow_for_the_number_of_states():
    one_large_family = generate_network([()] * 29 + [range(3)])
    assert treewidth_at_most(one_large_family, 2).by == "parents"
    assert treewidth_at_most(generate_network([()] * 29 + [range(8)]), 2).by == "parameters"
    chain = generate_network([(), *([parent] for parent in range(9))], states=9)
    assert treewidth_at_most(chain, 1).verdict == "yes"


@pytest.mark.parametrize("names", ["abc", "cab", "bca"])
def test_orient_finds_two_independent_causes(names):
    rng = np.random.default_rng(0)
    x, y = rng.integers(2, size=(2, 3000))
    model = learn(make_dataset([x, y, add_noise(rng, x & y, 2, 0.2)], names=list(names)))
    assert len(model.links) == 3
    assert set(orient(model).arcs) == {(names[0], names[2]), (names[1], names[2])}


@pytest.mark.parametrize(("seed", "directed"), list(product(range(4), (False, True))))
def test_orient_stays_within_the_links_and_does_not_increase_total_bits(seed, directed):
    model = learn(generate_dependent_data(seed, variables=12, cases=1500), directed=directed)
    oriented = orient(model)
    assert oriented.is_directed and nx.is_directed_acyclic_graph(nx.DiGraph(oriented.arcs))
    assert to_link_set(oriented.links) <= to_link_set(model.links) and oriented.total_bits <= model.total_bits + 1e-6


def test_orient_drops_a_redundant_link_and_needs_cases():
    data = make_dataset(np.random.default_rng(0).integers(2, size=(3, 500)))
    assert orient(fit_links(data, [("v000", "v001")])).arcs == orient(fit_links(data)).arcs == ()
    with pytest.raises(DmnError, match="needs the cases"):
        orient(generate("grid", size=2))


@pytest.mark.parametrize("directed", [False, True])
def test_the_frontier_never_gets_worse_and_keeps_each_bound(directed):
    data = split(generate_dependent_data(3, variables=9, cases=3000), test=0.2, seed=0)
    rows = frontier(data, 4, directed=directed)
    assert [row.treewidth for row in rows] == [0, 1, 2, 3, 4]
    bits = [row.total_bits for row in rows]
    assert bits == sorted(bits, reverse=True) and bits[2] < bits[1] < bits[0]
    for row in rows:
        assert row.model.treewidth <= row.treewidth and (row.on, row.cells) == ("test", row.model.cells)
        assert row.total_bits <= learn(data, treewidth=row.treewidth, directed=directed).total_bits + 1e-6
        assert row.log_likelihood == row.model.evaluate(data.test).log_likelihood


def test_the_frontier_starts_where_the_required_links_fit_and_ends_with_the_variables():
    data, triangle = generate_dependent_data(0, variables=4), [("v000", "v001"), ("v001", "v002"), ("v000", "v002")]
    assert [(row.treewidth, row.on) for row in frontier(data, 10**9, require=triangle)] == [
        (2, "train"),
        (3, "train"),
    ]
    with pytest.raises(DmnError, match="treewidth"):
        frontier(data, 1, require=triangle)


def test_the_frontier_starts_where_the_required_arcs_fit():
    data, arcs = generate_dependent_data(0, variables=4), [("v000", "v002"), ("v001", "v002")]
    rows = frontier(data, 3, directed=True, require_arcs=arcs)
    assert [row.treewidth for row in rows] == [2, 3] and all(set(arcs) <= set(row.model.arcs) for row in rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["network", "cliques", "learned network", "learned cliques"])
def test_the_core_removes_only_weak_links_and_reports_the_exact_divergence(kind, seed):
    if kind.startswith("learned"):
        model = learn(generate_dependent_data(seed, variables=7, cases=3000), directed=kind.endswith("network"))
    else:
        model = generate("random", size=7, arcs=10, seed=seed)
        model = model if kind == "network" else model.convert_to_decomposable()
    rows = strength(model)
    delta = rows[len(rows) // 2].bits + 1e-9
    result = core(model, delta)
    before, after = (to_link_set(m.arcs if model.is_directed else m.links) for m in (model, result.model))
    assert result.removed and before - after == to_link_set(result.removed) and after < before
    assert to_link_set(result.removed + result.kept_weak) == to_link_set(row.link for row in rows if row.bits < delta)
    assert nx.is_chordal(result.model.graph) and result.model.treewidth <= model.treewidth
    assert result.symmetric_kl_bits == pytest.approx(compute_naive_divergence(model, result.model), abs=1e-9)
    if model.fit:
        assert result.model.total_bits - model.total_bits == pytest.approx(
            result.model.steps[-1].change.delta_total_bits
        )
    assert core(model, 0).model is model and core(model, 99).model.treewidth == 0


def test_of_three_copies_the_core_keeps_a_chain():
    copies = make_dataset([np.arange(1000) % 2] * 3, names=list("abc"))
    result = core(fit_links(copies, ["ab", "bc", "ac"]))
    assert len(result.removed) == 1 and len(result.kept_weak) == 2 and result.symmetric_kl_bits < 0.01


def test_a_weak_chord_stays_to_keep_the_graph_chordal():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=20_000)
    b, d = add_noise(rng, a, 2, 0.4), add_noise(rng, a, 2, 0.4)
    c = add_noise(rng, np.where(rng.random(len(a)) < 0.5, b, d), 2, 0.1)
    result = core(fit_links(make_dataset([a, b, c, d], names=list("abcd")), ["ab", "bc", "cd", "da", "ac"]))
    assert not result.removed and to_link_set(result.kept_weak) == to_link_set(["ac"])


def test_a_network_too_wide_to_query_still_has_a_core():
    result = core(generate("diffuser", size=256, hard=True, parents=4), delta=99)
    assert result.model.treewidth == 0 and not result.kept_weak and result.symmetric_kl_bits is None


def test_compare_scores_both_models_under_one_score():
    data = split(generate_dependent_data(1, cases=1000), test=0.2, seed=0)
    models = {
        "tree": learn(data, treewidth=1, score="aic"),
        "network": learn(data, directed=True, score="bic"),
    }
    result = compare(models, data=data, score=Score("bic"))
    tree, network = result.models
    assert tree.total_bits == pytest.approx(fit_links(data, models["tree"].links, score=Score("bic")).total_bits)
    assert network.total_bits == pytest.approx(models["network"].total_bits)
    assert to_link_set(network.only) == to_link_set(models["network"].links) - to_link_set(models["tree"].links)
    assert tree.log_likelihood == models["tree"].evaluate(data.test).log_likelihood
    assert result.symmetric_kl_bits == pytest.approx(compute_naive_divergence(*models.values())) and not result.notes


def test_compare_explains_why_a_figure_is_absent():
    all_cases = generate_dependent_data(1)
    data = split(all_cases, test=0.2, seed=0)
    result = compare({"seen": learn(all_cases), "other": generate("grid", size=2), "fair": learn(data)}, data=data)
    assert [row.log_likelihood is None for row in result.models] == [True, True, False]
    assert result.symmetric_kl_bits is None and result.models[1].total_bits is None
    for expected in (
        "seen has seen",
        "lack some variables of other",
        "bits do not compare",
        "different variables",
    ):
        assert any(expected in note for note in result.notes)
    with pytest.raises(DmnError, match="two models"):
        compare({"alone": learn(all_cases)})
