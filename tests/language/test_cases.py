"""Small inputs that users of similar tools report trouble with, typed as statements."""

import csv

import pytest
from pytest import approx
from scripting import XOR, D, E, parse_json_lines, run_cli, write_rows


@pytest.fixture
def session(session):
    session("set prior=0")
    return session


def get_links(result):
    return sorted("".join(sorted(link)) for link in result["links"])


def count_states(session, name):
    return {row["state"]: row["count"] for row in session("describe")["rows"] if row["variable"] == name}


def predict_rows(session, rows, statement="predict A"):
    write_rows(session.directory / "new.csv", rows)
    result = session(f'{statement} on "new.csv" to "out.csv"')
    with open(session.directory / "out.csv", newline="") as file:
        return result, [(row["A"], float(row["probability"])) for row in csv.DictReader(file)]


# Learning


def test_parity_needs_lookahead(session):
    session.load_rows(XOR)
    assert get_links(session("learn search=rml lookahead=1")) == []
    learned = session("learn search=rml lookahead=3")
    assert get_links(learned) == ["AB", "AC", "BC"]
    assert [(len(step["links"]), step["crux"]) for step in learned["steps"]] == [(3, ["A", "B", "C"])]
    assert session.query_probabilities("C=1 | A=0, B=1") == approx([1])


def test_constant_column_is_unlinked_and_uninformative(session):
    session.load_rows("A,B,K / a,x,k *30 / a,y,k *10 / b,x,k *20 / b,y,k *40")
    assert get_links(session("learn")) == ["AB"]
    assert session.query_probabilities("A | B=x, K=k") == approx(session.query_probabilities("A | B=x"))


def test_ties_are_deterministic_across_processes_and_column_orders(tmp_path):
    found = []
    for seed, header in enumerate(("A,B,C", "C,A,B")):
        write_rows(tmp_path / "t.csv", f"{header} / 0,0,0 *20 / 1,1,1 *20")
        done = run_cli("run", "-", "--json", cwd=tmp_path, stdin='load "t.csv"\nlearn', PYTHONHASHSEED=str(seed))
        found.append(get_links(parse_json_lines(done.stdout)[-1]))
    assert found[0] == found[1] and len(found[0]) == 2


def test_a_table_of_a_billion_cells_is_rejected(session):
    session.load_rows("I,J,K / " + " / ".join(f"i{n},j{n},k{n}" for n in range(1000)), "categorical=[I, J, K]")
    message = session.capture_error("add links <I, J, K>").message
    assert "1,000,000,000" in message and "limit" in message
    assert session("learn")["links"] == []


def test_a_chordless_cycle_is_shown_and_changes_nothing(session):
    session.load_rows("H,A,B,C,F / 0,0,0,0,0 *5 / 1,1,1,1,1 *5")
    before = session("add links <H, A>, <H, B>, <H, C>, <H, F>", "add links <A, B>, <B, C>, <C, F>")
    error = session.capture_error("add links <F, A>")
    assert "A–B–C–F" in error.message and "<A, C> or <B, F>" in error.hint
    assert session("show model")["links"] == before["links"]
    assert len(session("add links <F, A> fill=true")["added"]) == 2


def test_shared_non_response_is_no_link(session):
    session.load_rows("A,B,C / x,x,k *50 / x,y,k *50 / y,x,k *50 / y,y,k *50 / ,,k *40")
    assert get_links(session("learn")) == []
    assert get_links(session("learn missing=state")) == ["AB"]


@pytest.mark.parametrize("statement", ["evaluate on test", "evaluate", "predict A on test", "compare $n, $m"])
def test_model_is_not_evaluated_on_its_training_cases(session, statement):
    session.load_rows(D)
    session("let m = learn", "split test=0.5", "let n = learn", "restore $m")
    assert "has seen" in session.capture_error(statement).message
    assert session("restore $n", "evaluate on test")["cases"] == 5


def test_saved_model_retains_its_training_case_record(session):
    session.load_rows(D)
    session("learn", 'save "m.json"', 'load "cases.csv"', "split test=0.5", 'open "m.json"')
    assert "has seen" in session.capture_error("evaluate on test").message


def test_a_grid_has_treewidth_three(session):
    number = [5, 9, 1, 3, 7, 2, 8, 4, 6]
    edges = [(n, n + 1) for n in range(9) if n % 3 < 2] + [(n, n + 3) for n in range(6)]
    (session.directory / "g.gr").write_text("p tw 9 12\n" + "".join(f"{number[a]} {number[b]}\n" for a, b in edges))
    bounds = session('treewidth "g.gr" exact=true')
    assert (bounds["lower"], bounds["upper"], sorted(bounds["order"])) == (3, 3, list(range(1, 10)))
    assert [session(f'treewidth "g.gr" at most {k}')["verdict"] for k in (2, 3)] == ["no", "yes"]


# Queries


def test_impossible_evidence_is_an_error_and_the_next_query_works(session):
    session.load_rows("A,B,C / a,x,u *2 / a,x,v / b,y,v")
    session("add links <A, B>, <B, C>")
    assert "impossible" in session.capture_error("query P(C | A=a, B=y)").message
    assert session.query_probabilities("C | A=a") == approx([2 / 3, 1 / 3])


def test_a_number_is_a_state_and_never_an_index(session):
    session.load_rows("A,B / 2,1 *3 / 2,2 / 1,1 *2 / 1,2 *4")
    session("add links <A, B>", "let one = 3 / 3")
    assert session.query_probabilities("A=2 | B=1") == session.query_probabilities("A=2.0 | B=$one") == approx([3 / 5])
    assert "1, 2" in session.capture_error("query P(A | B=0)").hint


def test_evidence_on_the_target_and_conflicting_evidence(session):
    session.load_rows(D)
    session("add links <A, B>")
    assert session.query_probabilities("A | A=a") == [1, 0]
    assert "impossible" in session.capture_error("query P(B | A=a, A=b)").message


def test_joint_mode_differs_from_marginal_modes(session):
    session.load_rows("A,B / a,x *4 / b,y *3 / b,z *3")
    joint, margin = session("add links <A, B>", "most likely A, B"), session("most likely A")
    assert (joint["assignment"], joint["p"]) == ({"A": "a", "B": "x"}, approx(2 / 5))
    assert (margin["assignment"], margin["p"]) == ({"A": "b"}, approx(3 / 5))


def test_two_thousand_observations_do_not_underflow(session):
    leaves = range(1, 2001)
    tables = "2 0.5 0.5\n" + "4 0.1 0.9 0.2 0.8\n4 0.2 0.8 0.1 0.9\n" * 999 + "4 0.1 0.9 0.2 0.8\n" * 2
    scopes = "1 0\n" + "".join(f"2 0 {leaf}\n" for leaf in leaves)
    (session.directory / "star.uai").write_text(f"BAYES\n2001\n{'2 ' * 2001}\n2001\n{scopes}{tables}")
    session('open "star.uai"')
    assert session.query_probabilities("v0 | " + ", ".join(f"v{leaf}=0" for leaf in leaves)) == approx([1 / 5, 4 / 5])


def test_an_unseen_state_is_unobserved(session):
    session.load_rows(D)
    session("add links <A, B>")
    result, rows = predict_rows(session, "B / x / z / y")
    assert [state for state, _ in rows] == ["a", "b", "b"]
    assert (result["cases"], result["unseen"], result["hits"]) == (3, 1, None)
    assert "z" in " ".join(result.notes)


def test_columns_match_by_name_and_a_new_blank_is_unobserved(session):
    session.load_rows(E)
    session("add links <A, B>, <B, C>")
    assert predict_rows(session, "C,B / v, / ,x")[1] == [("b", approx(2 / 3)), ("a", approx(3 / 5))]


def test_the_target_is_not_evidence(session):
    session.load_rows(D)
    session("add links <A, B>")
    result, rows = predict_rows(session, "A,B / b,x")
    assert (rows[0][0], result["hits"], result["majority_hits"]) == ("a", 0, 1)


# Data


def test_na_markers_are_blank_and_none_is_an_answer(session):
    session.load_rows("A / None *2 / NA / nan / null / low / high")
    assert count_states(session, "A") == {"low": 1, "high": 1, "None": 2, "missing": 3}
    session('load "cases.csv" na=["None"]')
    assert count_states(session, "A") == {"low": 1, "high": 1, "missing": 5}


def test_numbers_merge_by_value_and_codes_do_not(session):
    session.load_rows("A / 1 *2 / 1.0 / 01 / 2")
    assert count_states(session, "A") == {"1": 3, "01": 1, "2": 1}
    session('save "m.json"', 'open "m.json"')
    assert [session.query_probabilities(f"A={state}")[0] for state in ("1", "01", "2")] == approx([3 / 5, 1 / 5, 1 / 5])
    assert session("filter A=01")["cases"] == 1


def test_letter_case_merges_except_in_genotypes(session):
    session.load_rows('A,G / Yes,AA *3 / yes,Aa / " YES ",aa / No,NA')
    assert count_states(session, "A") == {"No": 1, "Yes": 5}
    assert set(count_states(session, "G")) == {"AA", "Aa", "aa", "missing"}


def test_counts_mean_repeated_cases(session):
    session.load_rows(D)
    expanded, answers = session("add links <A, B>"), session.query_probabilities("A | B")
    assert session.load_rows("A,B,w / a,x,3 / a,y,1 / b,x,2 / b,y,4 / b,x,0", "counts=w")["variables"] == [
        "A",
        "B",
    ]
    assert session("add links <A, B>")["total_bits"] == approx(expanded["total_bits"])
    assert session.query_probabilities("A | B") == approx(answers)


@pytest.mark.parametrize(
    ("rows", "options", "named"),
    [
        ("A,w / a,1 / b,-1", "counts=w", "3"),
        ("A,w / a,1 / b,abc", "counts=w", "3"),
        ("A,B / 1,2 / 1,2 / 1,2,3", "", "4"),
        ("A,B", "", "no cases"),
    ],
)
def test_invalid_file_error_is_located_and_keeps_the_previous_data(session, rows, options, named):
    session.load_rows(D)
    write_rows(session.directory / "bad.csv", rows)
    assert named in session.capture_error(f'load "bad.csv" {options}').message.replace(str(session.directory), "")
    assert count_states(session, "A") == {"a": 4, "b": 6}


def test_scaling_the_weights_changes_nothing(session):
    bits = []
    for w in (1, 1000):
        session.load_rows(f"A,B,w / a,x,{3 * w} *30 / a,y,{w} *5 / b,x,{w} *5 / b,y,{2 * w} *30", "weights=w")
        bits.append(session("learn")["total_bits"])
    assert bits[0] == approx(bits[1])


def test_a_spreadsheet_export_loads_like_a_plain_csv(session):
    expected = session.load_rows(D)
    text = (session.directory / "cases.csv").read_text().replace(",", ";").replace("\n", "\r\n")
    (session.directory / "saved.csv").write_bytes(f"\ufeffSurvey\r\n\r\n{text};\r\n".encode())
    assert dict(session('load "saved.csv"')) == dict(expected)


# Model files


@pytest.mark.parametrize("suffix", ["json", "bif", "xmlbif", "uai", "json.gz"])
def test_a_model_reopens_with_its_unlinked_variable(session, suffix):
    session.load_rows(E)
    before = session("add links <A, B>", "marginals")["marginals"]
    opened = session(f'save "m.{suffix}"', f'open "m.{suffix}"')
    assert (opened["total_bits"] is None) == ("json" not in suffix)
    after = session("marginals")["marginals"]
    assert [[*states.values()] for states in after.values()] == [approx([*s.values()]) for s in before.values()]


def test_a_uai_network_needs_no_data(session):
    write_rows(
        session.directory / "n.uai",
        "BAYES / 2 / 2 3 / 2 / 1 0 / 2 0 1 / 2 0.25 0.75 / 6 0.5 0.3 0.2 0.1 0.1 0.8",
    )
    assert session('open "n.uai"')["arcs"] == [["v0", "v1"]]
    assert session.query_probabilities("v1") == approx([1 / 5, 3 / 20, 13 / 20])
