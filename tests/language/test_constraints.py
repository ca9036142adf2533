"""The statements `require arcs`, `forbid arcs`, `allow arcs` and `tiers`."""

import pytest
from scripting import CHAIN


@pytest.fixture
def session(session):
    session.load_rows(CHAIN)
    return session


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("require arcs C -> B -> A", {("C", "B"), ("B", "A")}),
        ("forbid arcs B -> A, C -> B", {("A", "B"), ("B", "C")}),
        ("tiers [B], [A, C*]", {("B", "A"), ("B", "C")}),
        ("let order = [[C], [B], [A]]\ntiers $order", {("C", "B"), ("B", "A")}),
        ("let arcs = [[C, B], [B, A]]\nrequire arcs $arcs", {("C", "B"), ("B", "A")}),
        ("let children = [A, C]\nrequire arcs B -> $children", {("B", "A"), ("B", "C")}),
    ],
)
@pytest.mark.parametrize("search", ["learn directed=true", "learn\norient"])
def test_arc_constraints_apply_to_learn_and_orient(session, constraint, search, expected):
    assert set(map(tuple, session(constraint, search)["arcs"])) == expected


def test_an_undirected_search_notes_that_it_ignores_them(session):
    assert "directed=true" in session("require arcs A -> C", "learn").notes[0]
    assert ["A", "C"] not in session.results[-1]["links"]


def test_resampling_repeats_the_constraints(session):
    session("require arcs A -> C", "tiers [A], [B]", "learn directed=true")
    assert {"link": ["A", "C"], "frequency": 1, "in_model": True} in session("bootstrap 3")["rows"]
    assert session("drop B", "crossvalidate folds=2 directed=true penalty=[1, 1000]")["rows"][1]["mean_links"] == 1


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("require arcs A -> B -> C", "require arcs C -> A", "cycle: B -> C -> A -> B"),
        ("tiers [A], [B]", "require arcs B -> A", "B -> A is required, but the tiers put 'A' (tier 1) before 'B'"),
        ("require arcs B -> A", "tiers [A], [B]", "B -> A is required"),
        ("require arcs B -> A", "forbid links <A, B>", "is forbidden"),
        ("tiers []", "require arcs A -> A", "two different variables"),
        ("tiers []", "tiers [A], [B, Z]", "unknown variable 'Z'"),
    ],
)
def test_a_conflict_is_an_error_that_changes_nothing(session, first, second, expected):
    session(first)
    before = session.workspace.snapshot.constraints
    assert expected in session.capture_error(second).message
    assert session.workspace.snapshot.constraints == before


def test_constraints_can_be_removed_or_lose_their_variables(session):
    session("require arcs A -> C, B -> C", "forbid arcs A -> B", "tiers [A], [C]")
    result = session("allow arcs B -> C, A -> B", "tiers []")
    assert (result["required_arcs"], result["forbidden_arcs"], result["tiers"]) == ([["A", "C"]], [], [])
    assert "A -> C is ignored" in session("drop C", "learn directed=true").notes[0]


def test_crossvalidate_applies_arc_constraints_to_its_directed_settings(session):
    session("forbid arcs A -> B, B -> A, A -> C, C -> A")
    undirected, directed = session("crossvalidate folds=2 directed=[false, true]")["rows"]
    assert (undirected["mean_links"], directed["mean_links"]) == (2, 1)


def test_a_reused_name_does_not_inherit_the_constraints_of_a_dropped_variable(session):
    session("forbid arcs A -> B, B -> A", "require arcs C -> B", "drop A", "rename C -> A")
    assert list(map(tuple, session("learn directed=true")["arcs"])) == [("A", "B")]
