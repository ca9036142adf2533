from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from naive import NaiveScorer, find_optimal_bits, make_link_set
from simulated import add_noise, generate_dependent_data, generate_planted_triples, make_dataset

from dmnlang.data.dataset import Dataset
from dmnlang.errors import DmnError
from dmnlang.learning.learn import learn
from dmnlang.parallel.context import using


def is_in_clique(model, members):
    return any(members <= set(clique) for clique in model.cliques)


@pytest.mark.parametrize("states", [2, 3])
def test_parity_triples_between_distant_nodes_end_up_in_cliques(states):
    found_by_rml = 0
    for seed in range(20):
        data, triples = generate_planted_triples(seed, states)
        model, greedy = learn(data), learn(data, search="rml")
        assert all(is_in_clique(model, triple) for triple in triples)
        found_by_rml += sum(is_in_clique(greedy, triple) for triple in triples)
    assert found_by_rml < 50


def test_six_variables_reach_the_optimum_over_all_chordal_graphs():
    problems = [
        generate_dependent_data(seed, cases=(200, 1000, 3000)[seed % 3], max_states=2 + seed % 2) for seed in range(100)
    ]
    excess = np.array([learn(data, trends=False).total_bits - find_optimal_bits(data) for data in problems])
    assert excess.min() > -1e-6
    assert (excess < 1e-6).sum() >= 95


@pytest.mark.parametrize("score", ["mdl", "xiang", "bic", "aic"])
def test_full_search_improves_on_rml_and_step_deltas_match_reference(score):
    for seed in range(6):
        data = generate_dependent_data(seed, variables=14, cases=1500)
        model, scorer = learn(data, score=score, trends=False), NaiveScorer(data, score)
        assert model.total_bits <= learn(data, score=score, search="rml").total_bits + 1e-6
        graph = scorer.build_graph()
        for step in model.steps:
            before = scorer.compute_total_bits(graph)
            graph.add_edges_from(step.links)
            graph.remove_edges_from(step.removed)
            assert nx.is_chordal(graph)
            assert step.change.delta_total_bits == pytest.approx(scorer.compute_total_bits(graph) - before, abs=1e-6)
        assert make_link_set(graph.edges) == make_link_set(model.links)


@pytest.mark.parametrize("search", ["rml", "full"])
def test_noise_gives_at_most_one_link_in_ten_tables(search):
    rng = np.random.default_rng(0)
    shapes = [(24, 300), (24, 5000), (60, 1000), (100, 300), (300, 300), (300, 5000)] * 5
    links = 0
    for columns, cases in shapes:
        sizes = rng.integers(2, rng.integers(3, 6), columns)
        links += len(learn(make_dataset(rng.integers(sizes[:, None], size=(columns, cases))), search=search).links)
    assert links <= len(shapes) / 10


@pytest.mark.parametrize("weighted", [False, True])
def test_threads_and_the_order_of_rows_and_columns_change_nothing(weighted):
    rng = np.random.default_rng(1)
    data = generate_dependent_data(3, variables=150, cases=3000)
    weights = rng.lognormal(size=3000) if weighted else None
    data = Dataset.from_codes(data.variables, data.codes, weights=weights)
    rows, columns = rng.permutation(3000), rng.permutation(150)
    shuffled = Dataset.from_codes(
        tuple(data.variables[column] for column in columns),
        np.ascontiguousarray(data.codes[columns][:, rows]),
        weights=weights[rows] if weighted else None,
    )
    with using(threads=1):
        one = learn(data)
    with using(threads=3):
        other = learn(shuffled)
    assert make_link_set(one.links) == make_link_set(other.links)


def test_ties_are_broken_by_name():
    column = [0] * 20 + [1] * 20
    for names in (["A", "B", "C"], ["C", "A", "B"]):
        assert make_link_set(learn(make_dataset([column] * 3, names=names)).links) == make_link_set(["AB", "AC"])


def test_effort_is_deterministic_and_never_increases_bits():
    data = generate_dependent_data(5, variables=25, cases=2000)
    longer = learn(data, effort=0.1)
    assert longer.links == learn(data, effort=0.1).links
    assert longer.total_bits <= learn(data).total_bits + 1e-6


def test_a_long_cycle_is_closed():
    rng = np.random.default_rng(0)
    states = (np.arange(256)[:, None] >> np.arange(8)) & 1
    odds = 6.0 ** (states == np.roll(states, 1, axis=1)).sum(axis=1)
    data = make_dataset(states.T, counts=rng.multinomial(200_000, odds / odds.sum()) + 1)
    ring = make_link_set(zip(data.names, np.roll(data.names, 1), strict=True))
    assert ring <= make_link_set(learn(data).links)


@pytest.mark.parametrize("search", ["rml", "full"])
def test_bounds_and_constraints_hold(search):
    for seed in range(6):
        data = generate_dependent_data(seed, variables=12, cases=3000)
        unconstrained = learn(data, search=search)
        forbid, require = (
            unconstrained.links[:3],
            [link for link in combinations(data.names, 2) if link not in unconstrained.links][:2],
        )
        model = learn(data, search=search, treewidth=2, cells=90, forbid=forbid, require=require, effort=0.01)
        assert model.treewidth <= 2 and model.cells <= 90
        assert make_link_set(require) <= make_link_set(model.links) and make_link_set(forbid).isdisjoint(
            make_link_set(model.links)
        )
        assert learn(data, search=search, cost=50).cells < unconstrained.cells
        assert learn(data, search=search, treewidth=0).links == ()


def test_a_start_is_kept_by_rml_and_trimmed_to_the_bounds():
    data = generate_dependent_data(2, variables=10, cases=3000)
    start = learn(data, penalty=0.1)
    assert make_link_set(start.links) <= make_link_set(learn(data, search="rml", start=start).links)
    assert start.treewidth > 1 == learn(data, start=start, treewidth=1).treewidth


@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize("score", ["mdl", "bic", "aic"])
def test_annealing_cannot_shorten_a_forest(score, blanks):
    for seed in range(8):
        codes = generate_dependent_data(seed, variables=12, cases=600).codes.astype(int)
        data = make_dataset(np.where(np.random.default_rng(seed).random(codes.shape) < blanks, -1, codes))
        options = {"score": score, "treewidth": 1, "require": [("v000", "v001")][: seed % 2]}
        annealed = learn(data, cells=10**6, effort=0.1, **options)  # a slack bound disables the forest shortcut
        assert learn(data, **options).total_bits == pytest.approx(annealed.total_bits, abs=1e-6)


SQUARE = [("A", "B"), ("B", "C"), ("C", "D"), ("D", "A")]


def test_a_required_cycle_gets_a_chord_that_is_not_forbidden():
    data = make_dataset(np.random.default_rng(0).integers(2, size=(4, 100)), names=list("ABCD"))
    for forbidden, chord in (("AC", "BD"), ("BD", "AC")):
        model = learn(data, require=SQUARE, forbid=[tuple(forbidden)])
        assert make_link_set(model.links) == make_link_set([*SQUARE, chord])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": SQUARE, "forbid": [("A", "C"), ("B", "D")]}, "A–B–C–D needs a chord.*<A, C>, <B, D>"),
        ({"require": SQUARE, "treewidth": 1}, "need treewidth 2, against treewidth=1"),
        ({"require": SQUARE, "cells": 12}, "need 17 cells, against cells=12"),
        ({"require": [("A", "B")], "forbid": [("B", "A")]}, "<A, B> is both required and forbidden"),
        ({"require": [("A", "K")]}, "'K' has one state"),
        ({"forbid": [("A", "b")]}, "did you mean 'B'"),
        ({"cells": 3}, "the 9 cells of the model with no links"),
        ({"order": 9}, "from 2 to 8"),
        ({"lookahead": 0}, "from 1 to 10"),
        ({"effort": 1e9}, "from 0 to 1,000"),
    ],
)
def test_invalid_options_raise_errors(options, message):
    data = make_dataset([*np.random.default_rng(0).integers(2, size=(4, 100)), [0] * 100], names=list("ABCDK"))
    with pytest.raises(DmnError, match=message):
        learn(data, **options)


def test_shared_dropout_gives_no_links():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        answers = rng.integers(3, size=(20, 2000))
        dropout_columns = np.where(rng.random(2000) < 0.3, rng.integers(20, size=2000), 20)
        data = make_dataset(np.where(np.arange(20)[:, None] < dropout_columns, answers, -1))
        assert learn(data).links == learn(data, search="rml").links == ()
        assert len(learn(data, missing="state").links) >= 15


def test_true_links_are_recovered_despite_blanks_and_dropout():
    rng = np.random.default_rng(0)
    columns = [rng.integers(3, size=5000)]
    for _ in range(9):
        columns.append(add_noise(rng, columns[-1], 3, 0.4))
    columns.append(add_noise(rng, columns[0] + columns[9], 3, 0.1))
    blank = (rng.random((11, 5000)) < 0.2) | (rng.random(5000) < 0.1)
    data = make_dataset(np.where(blank, -1, columns))
    model = learn(data)
    assert len(make_link_set(zip(data.names[:9], data.names[1:10], strict=True)) - make_link_set(model.links)) <= 1
    assert is_in_clique(model, {"v000", "v009", "v010"})


def test_dependence_that_only_the_weights_carry_is_found():
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 400_000))
    data = make_dataset([a, b, c], weights=1 + 0.04 * (a ^ b ^ c))
    assert len(learn(data, search="rml").links) == len(learn(data, lookahead=1).links) == 3


def test_many_states_and_constant_columns_give_no_false_links():
    rng = np.random.default_rng(0)
    wide = rng.integers(1000, size=(3, 20_000))
    model = learn(make_dataset([*wide, wide[0] % 2, np.zeros(20_000, int)], names=list("IJKPZ")), order=4)
    assert model.links == (("I", "P"),)


@pytest.mark.parametrize("variable_count", [10, 30])
@pytest.mark.parametrize(("size", "cases", "share"), [(12, 5000, 0.8), (12, 20_000, 0.4), (8, 2000, 0.8)])
def test_a_triple_whose_parameters_cost_most_of_its_gain_is_found(variable_count, size, cases, share):
    rng = np.random.default_rng(0)
    a, b, noise = rng.integers(size, size=(3, cases))
    triple = [a, b, np.where(rng.random(cases) < share, (a + b) % size, noise)]
    data = make_dataset([*triple, *rng.integers(2, size=(variable_count - 3, cases))])
    assert set(map(frozenset, learn(data).links)) == set(map(frozenset, combinations(data.names[:3], 2)))
