"""History: failure changes nothing, `undo` and `restore` go back, and a saved script replays."""

import os

import pytest
from observers import InterruptingObserver
from pytest import approx
from scripting import CHAIN, D, ScriptDriver, write_rows

import dmnlang
from dmnlang import limits
from dmnlang.language.interpreter import StatementInterrupted
from dmnlang.language.syntax.source import ScriptSource


def capture_state(session):
    workspace = session.workspace
    return {**vars(workspace), "results": len(workspace.results), "script": list(workspace.script)}


def test_failed_statement_rolls_back_its_block(session):
    session.load_rows(CHAIN)
    session("learn", "let n = 1")
    before = capture_state(session)
    session.capture_error("for i in [1] {", "let n = 2", "set prior=5", "proc f() { }", "drop A", "query P(A)", "}")
    assert capture_state(session) == before


def test_statements_before_a_failure_are_kept(session):
    session.capture_error("let n = 1", "print $none")
    assert session("print $n")["text"] == "1"


def test_nothing_runs_if_a_later_line_has_bad_syntax(session):
    assert session.capture_error("let n = 1", "learn lookahed=1").status == 2
    assert not session.results


def test_an_interrupted_statement_changes_nothing(session):
    session.load_rows(CHAIN)
    session("learn")
    before = capture_state(session)
    with dmnlang.observed_by(InterruptingObserver()), pytest.raises(StatementInterrupted) as caught:
        session("if true {", "add links <A, C>", "let b = bootstrap 5", "}")
    assert (caught.value.error.span.line, caught.value.error.statement) == (3, "bootstrap")
    assert capture_state(session) == before


def test_empty_model_is_fitted_lazily(session):
    session.load_rows(CHAIN)
    assert session.workspace.snapshot.model is None
    assert session("show model")["links"] == []


@pytest.mark.parametrize("change", ["drop C", "filter A=a", "split", "recode A a -> c", "sample 50"])
def test_changing_the_cases_clears_the_links_and_undo_restores_both(session, change):
    session.load_rows(CHAIN)
    learned, data = session("learn"), session.workspace.data
    assert session(change, "show model")["links"] == []
    assert session("undo")["links"] == learned["links"] != []
    assert session.workspace.data is data


def test_undo_reverts_one_change(session):
    session.load_rows(CHAIN)
    session("add links <A, B>", "query P(A)", "add links <B, C>", "let n = 1", "remove links <A, B>")
    assert [len(session("undo")["links"]) for _ in range(3)] == [2, 1, 0]
    assert "nothing to undo" in session.capture_error("undo").message


def test_history_is_bounded(session):
    session.load_rows(D)
    session(f"for i in range({limits.MAX_UNDO_STEPS}) {{", "add links <A, B>", "remove links <A, B>", "}")
    assert len(session.workspace.history) == limits.MAX_UNDO_STEPS


def test_the_prior_is_a_setting_that_undo_keeps_and_a_named_model_ignores(session):
    session.load_rows(D)
    session("let m = add links <A, B>", "remove links <A, B>", "set prior=0", "undo")
    assert session.query_probabilities("A=a, B=x") == approx([3 / 10])
    session("restore $m")
    assert session.query_probabilities("A=a, B=x") == approx([(3 + 1 / 4) / 11])


def test_a_named_model_outlives_its_data(session):
    session.load_rows(CHAIN)
    answers = session("let m = learn") and session.query_probabilities("C | A=a")
    session.load_rows(D)
    session("restore $m")
    assert session.query_probabilities("C | A=a") == answers


def test_score_persists_until_the_next_learn(session):
    session.load_rows(CHAIN)
    session("learn score=aic penalty=2")
    edit = session("add links <A, C>")
    assert edit["delta_model_bits"] == approx(2 * 1.4426950408889634)
    assert edit["delta_total_bits"] == approx(2 * edit["delta_model_bits"] + edit["delta_data_bits"])
    assert session("drop C", "show model")["model_bits"] == approx(2 * 1.4426950408889634)
    session("learn")
    assert session.workspace.score == dmnlang.Score()


def test_constraints_apply_to_every_later_learn(session):
    session.load_rows(CHAIN)
    session("require links <A, C>", "forbid links <A, B>")
    for learn in ("learn", "learn search=rml", "split\nlearn start=current"):
        links = session(learn)["links"]
        assert ["A", "C"] in links and ["A", "B"] not in links
    assert "<A, C>" in session("drop C", "learn").notes[0]
    assert session("allow links <A, B>", "learn")["links"] == [["A", "B"]]


def test_why_and_bootstrap_use_the_options_of_the_last_learn(session):
    session.load_rows(CHAIN)
    assert session("learn", "bootstrap 4")["rows"][0]["frequency"] == 1
    assert session("learn treewidth=0", "bootstrap 4")["rows"] == []
    bounded = session("why <A, B>")
    assert "treewidth" in bounded["text"] and bounded["delta_total_bits"] < 0


@pytest.mark.parametrize("path", ["again.dmn", "deep/down/again.dmn", "../again.dmn"])
def test_a_saved_script_replays_to_the_same_model_wherever_it_is_saved(tmp_path, path):
    directory = tmp_path / 'the "study" {$x}'
    (directory / "deep/down").mkdir(parents=True)
    write_rows(directory / "cases.csv", CHAIN)
    (directory / "helpers.dmn").write_text("proc link(a, b) { add links <$a, $b> }")
    session = ScriptDriver(directory, data="cases.csv", shares=[0.25])
    session('use "helpers.dmn"', "load $data", "split test=$shares[0] seed=3", "learn penalty=30 # nothing")
    session.capture_error("add links <A, Z>")
    session(f'save "{path}"', "link(A,\n C)", "add links <B, C>", "undo", "set prior=2")
    expected = session.workspace.model.summary(), session.query_probabilities("A, B, C")
    session(f'save "{path}"')

    replay = ScriptDriver(directory / os.path.dirname(path))
    replay.run(ScriptSource.from_file(directory / path))
    assert (replay.workspace.model.summary(), replay.query_probabilities("A, B, C")) == expected


def test_a_script_is_not_saved_from_inside_a_block(session):
    assert "inside a block" in session.capture_error('if true { save "s.dmn" }').message


@pytest.mark.parametrize(
    "statement",
    ["save", "export", "draw", "report", "sample 5 to", "predict A to", 'predict A on "new.csv" to'],
)
@pytest.mark.parametrize("name", ["cases.csv", "./sub/../held.csv", "alias.json", "study.dmn", "used.dmn"])
def test_no_statement_overwrites_loaded_data_or_a_running_script(tmp_path, statement, name):
    (tmp_path / "sub").mkdir()
    for data in ("cases.csv", "held.csv", "new.csv"):
        write_rows(tmp_path / data, D)
    (tmp_path / "alias.json").symlink_to("cases.csv")
    (tmp_path / "used.dmn").write_text("let n = 1")
    script = f'use "used.dmn"\nload "cases.csv" test="held.csv"\nload "new.csv"\ndescribe\n{statement} "{name}"'
    (tmp_path / "study.dmn").write_text(script)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(dmnlang.LocatedError, match="never overwritten"):
        dmnlang.run(tmp_path / "study.dmn")
    assert (tmp_path / name).read_bytes() == before


def test_predictions_do_not_overwrite_their_own_cases(session):
    session.load_rows(D)
    write_rows(session.directory / "new.csv", "B / x")
    assert "never overwritten" in session.capture_error('predict A on "new.csv" to "new.csv"').message
