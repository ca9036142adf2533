"""Structure, conversions, divergence, strength and generated families."""

from itertools import combinations
from math import inf

import networkx as nx
import numpy as np
import pytest
from enumeration import (
    KINDS,
    THREE_VARIABLE_ROWS,
    TWO_VARIABLE_ROWS,
    create_variables,
    enumerate_joint,
    fit_rows,
    generate_model,
    marginalize_joint,
)
from scipy.special import rel_entr
from scipy.stats import entropy

from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.errors import DmnError
from dmnlang.inference import conversion
from dmnlang.inference.conversion import project_onto_scopes
from dmnlang.model import strength as strengths
from dmnlang.model.divergence import symmetric_kl_bits
from dmnlang.model.generate import FAMILIES, generate
from dmnlang.model.model import Model
from dmnlang.model.strength import strength


def compute_reference_information(joint, a, b, given):
    def compute_entropy(*scope):
        return entropy(marginalize_joint(joint, [*scope, *given]).ravel(), base=2)

    return compute_entropy(a) + compute_entropy(b) - compute_entropy(a, b) - compute_entropy()


@pytest.mark.parametrize("kind", KINDS)
def test_the_cliques_are_those_of_a_chordal_graph_that_covers_every_table(kind):
    for seed in range(20):
        model = generate_model(kind, seed)
        assert nx.is_chordal(model.graph)
        assert set(map(frozenset, nx.find_cliques(model.graph))) == set(map(frozenset, model.cliques))
        assert all(any(set(t.scope) <= set(c) for c in model.forest.cliques) for t in model.tables)
        assert model.convert_to_directed().parameters == model.parameters or kind == "field"


def test_a_summary_has_the_structure_and_the_bits(tmp_path):
    summary = fit_rows(tmp_path, THREE_VARIABLE_ROWS, "AB", "BC").summary()
    assert summary["links"] == summary["cliques"] == [["A", "B"], ["B", "C"]]
    assert (summary["treewidth"], summary["cells"], summary["parameters"]) == (1, 8, 5)
    assert summary["total_bits"] == summary["model_bits"] + summary["data_bits"]
    generated = generate("bipartite", size=3).summary()
    assert (generated["arcs"], generated["total_bits"]) == ([["x0", "x2"], ["x1", "x2"]], None)


@pytest.mark.parametrize("kind", KINDS)
def test_conversions_keep_the_distribution(kind):
    for seed in range(20):
        model = generate_model(kind, seed)
        for converted in model.convert_to_decomposable(), model.convert_to_directed():
            assert np.abs(enumerate_joint(converted) - enumerate_joint(model)).max() < 1e-9


@pytest.mark.parametrize("max_single_pass_work", [0, inf])
@pytest.mark.parametrize("kind", KINDS)
def test_symmetric_kl_equals_enumeration(kind, max_single_pass_work, monkeypatch):
    monkeypatch.setattr(conversion, "MAX_SINGLE_PASS_WORK", max_single_pass_work)
    distances = []
    for seed in range(25):
        a = generate_model(kind, seed)
        chain = Model.from_factorization(
            project_onto_scopes(a.distribution, "directed", [(v - 1, v)[v == 0 :] for v in range(len(a.names))])
        )
        ring = [(v, (v + 1) % len(a.names)) for v in range(len(a.names))]
        rng = np.random.default_rng(seed)
        field = Model.from_probabilities(
            "field", a.variables, tuple(Factor(s, rng.random([a.sizes[v] for v in s])) for s in ring)
        )
        for b in chain, field:
            p, q = enumerate_joint(a), enumerate_joint(b)
            distances.append((rel_entr(p, q) + rel_entr(q, p)).sum() / np.log(2))
            assert symmetric_kl_bits(a, b) == pytest.approx(distances[-1], abs=1e-9)
    assert 5 < distances.count(inf) < 40


def test_a_divergence_that_is_too_wide_is_rejected_before_any_marginal_is_computed(monkeypatch):
    grid, calls, compute_marginal = generate("grid", size=26), [], conversion.compute_marginal
    monkeypatch.setattr(
        conversion, "compute_marginal", lambda *arguments: calls.append(arguments) or compute_marginal(*arguments)
    )
    with pytest.raises(DmnError, match="too wide"):
        symmetric_kl_bits(grid, grid)
    assert len(calls) == 1


def test_symmetric_kl_matches_variables_and_states_by_name(tmp_path):
    model = fit_rows(tmp_path, TWO_VARIABLE_ROWS, "AB")
    reordered = (Variable("B", ("y", "x")), Variable("A", ("a", "b")))
    same = Model.from_probabilities("decomposable", reordered, (Factor((0, 1), np.array([[0.1, 0.4], [0.3, 0.2]])),))
    for other in same, same.convert_to_directed():
        assert symmetric_kl_bits(model, other) == pytest.approx(0, abs=1e-12)
    with pytest.raises(DmnError, match="only one has C"):
        symmetric_kl_bits(model, fit_rows(tmp_path, THREE_VARIABLE_ROWS))
    with pytest.raises(DmnError, match="'B' different states"):
        symmetric_kl_bits(model, fit_rows(tmp_path, "A,B / a,x / b,z"))


@pytest.mark.parametrize("kind", KINDS)
def test_strength_equals_enumeration(kind):
    for seed in range(15):
        model = generate_model(kind, seed)
        joint, rows = enumerate_joint(model), strength(model)
        assert sorted(row.link for row in rows) == sorted(model.arcs if kind == "directed" else model.links)
        assert [round(row.bits, 12) for row in rows] == sorted(round(row.bits, 12) for row in rows)
        for row in rows:
            a, b = row.link
            others = {parent for parent, child in model.arcs if child == b} - {a}
            assert set(row.given) == (others if kind == "directed" else set(nx.common_neighbors(model.graph, a, b)))
            expected = compute_reference_information(
                joint, model.index(a), model.index(b), list(map(model.index, row.given))
            )
            assert row.bits == pytest.approx(expected, abs=1e-9)


def test_strength_is_estimated_where_the_model_is_too_wide(monkeypatch):
    network = generate("bipartite", size=7, seed=3)
    models = network, network.convert_to_decomposable()
    exact = [{row.link: row.bits for row in strength(model)} for model in models]
    monkeypatch.setattr(strengths, "MAX_EXACT_WORK", 0)
    monkeypatch.setattr(strengths, "MAX_EXACT_CELLS", 100)
    for model, expected in zip(models, exact, strict=True):
        rows = strength(model)
        assert not all(row.exact for row in rows)
        assert {row.link: row.bits for row in rows} == pytest.approx(expected, abs=0.015)


def test_the_families_have_the_papers_parameters_and_treewidths():
    grid, bipartite = generate("grid", size=10), generate("bipartite", size=100)
    assert (grid.parameters, grid.treewidth, bipartite.parameters, bipartite.treewidth) == (361, 10, 394, 2)
    easy, hard = generate("diffuser", size=256), generate("diffuser", size=256, hard=True)
    assert (easy.parameters, easy.treewidth) == (240 * 256 + 16, 15)
    assert hard.parameters == 216 * 256 + 40
    assert hard.treewidth in (38, 39)  # 39 unless some pair of roots has no child in common
    random = generate("random", size=12, arcs=20, parents=2)
    assert (len(random.arcs), max(map(len, random.parents))) == (20, 2)


@pytest.mark.parametrize("states", [2, 3])
def test_pseudo_independent_variables_are_dependent_only_all_together(states):
    joint = enumerate_joint(generate("pseudo_independent", size=4, states=states))
    for subset in combinations(range(4), 3):
        assert marginalize_joint(joint, subset) == pytest.approx(np.full((states,) * 3, states**-3))
    assert compute_reference_information(joint, 0, 1, [2, 3]) > 0.4


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_repeats_a_generated_model(family):
    first, again = (enumerate_joint(generate(family, size=3, seed=5)) for _ in range(2))
    assert (first == again).all()


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gird", {}, "did you mean 'grid'"),
        ("grid", {"size": 0}, "size=0"),
        ("grid", {"size": 5000}, "1 to 100"),
        ("grid", {"hard": True}, "no meaning"),
        ("random", {"size": 4, "arcs": 7}, "0 to 6"),
        ("pseudo_independent", {"size": 40}, "1,099,511,627,776 cells"),
        ("bipartite", {"size": 500, "parents": 400}, r"2\^401 cells"),
    ],
)
def test_invalid_options_of_generate_are_explained(family, options, message):
    with pytest.raises(DmnError, match=message):
        generate(family, **options)


def test_a_notebook_shows_names_as_text():
    names = (Variable("<script>alert(1)</script>", ("0", "1")), *create_variables([2]))
    page = Model.from_probabilities("decomposable", names, (Factor((0, 1), np.full((2, 2), 0.25)),))._repr_html_()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;, v0" in page
    assert "<script" not in page
