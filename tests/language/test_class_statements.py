"""Latent classes and scored predictions, through the language."""

import csv
import json
from math import log

import pytest
from latent_classes import generate_segments
from scripting import ScriptDriver, write_rows

import dmnlang
from dmnlang.language.check import check_script
from dmnlang.language.syntax.source import ScriptSource


@pytest.fixture
def session(tmp_path):
    dmnlang.write_cases(tmp_path / "cases.csv", generate_segments(2, [(0, 1)], variable_count=7).sample(600))
    driver = ScriptDriver(tmp_path)
    driver('load "cases.csv"')
    return driver


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_class_is_shown_queried_and_predicted(session):
    learned = session("learn classes=3 restarts=2")
    assert (learned["classes"], learned["ensemble"]) == (3, 1)
    assert learned["log_likelihood"] == pytest.approx(600 * session("evaluate")["log_likelihood"])
    rows = session("show classes top=2")["rows"]
    shares = [row["share"] for row in rows]
    assert [row["class"] for row in rows] == [1, 2, 3] and shares == sorted(shares, reverse=True)
    assert [row["p"] for row in session("query P(latent_class)")["rows"]] == pytest.approx(shares)
    answer = rows[1]["answers"][0]
    [row] = session(f"query P({answer['variable']}={answer['state']} | latent_class=2)")["rows"]
    assert row["p"] == pytest.approx(answer["p"]) and answer["p"] > answer["overall_p"] + 0.2
    session('predict latent_class on train to "classes.csv"')
    written = read_rows(session.directory / "classes.csv")
    assert sum(float(row["P(latent_class=1)"]) for row in written) / 600 == pytest.approx(shares[0], abs=0.005)


@pytest.mark.parametrize(
    ("options", "suffix"),
    [("ensemble=3", "json"), ("restarts=1", "json"), ("restarts=1", "bif"), ("restarts=1", "net")],
)
def test_a_saved_model_gives_the_same_answers(session, options, suffix):
    query = "query P(v1, latent_class | v0=1, v5=2)"
    learned, expected = session(f"learn classes=3 {options}"), [row["p"] for row in session(query)["rows"]]
    opened = session(f'save "model.{suffix}"', f'open "model.{suffix}"')
    assert [row["p"] for row in session(query)["rows"]] == pytest.approx(expected, abs=1e-12)
    if suffix == "json":
        assert opened.model.summary() == learned.model.summary()


def test_only_a_class_model_is_saved_in_version_2(session):
    for statement, version in ("learn classes=1", 1), ("learn classes=2 restarts=1", 2):
        opened = session(statement, 'save "model.json"', 'open "model.json"')
        assert (
            json.loads((session.directory / "model.json").read_text())["format_version"] == version == opened["classes"]
        )
    opened = session('save "model.uai"', 'open "model.uai"')
    assert len(opened.model.names) == 8


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda document: document["tables"].pop(), "one for each variable"),
        (lambda document: document.update(class_shares=[[0.5, 0.1]]), "sum"),
        (lambda document: document["tables"][2].update(scope=["v2"], values=[0.5, 0.25, 0.25]), "start with"),
        (lambda document: document.update(fit=None), "needs a fit"),
        (lambda document: document["variables"][0].update(name="latent_class"), "declared twice"),
    ],
)
def test_a_corrupted_file_is_rejected(session, corrupt, message):
    session("learn classes=2 treewidth=0", 'save "model.json"')
    path = session.directory / "model.json"
    corrupt(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(dmnlang.DmnError, match=message):
        dmnlang.open_model(path)


def test_unsupported_statements_give_a_hint(session):
    with pytest.raises(dmnlang.DmnError, match="classes=auto"):
        session("learn", "show classes")
    session("learn classes=2 ensemble=2")
    for statement, hint in [
        ("add links <v2, v3>", "require links"),
        ("crux <v2, v3>", "require links"),
        ("orient", "without classes="),
        ("core", "penalty="),
        ('save "model.bif"', ".json"),
    ]:
        with pytest.raises(dmnlang.DmnError, match=hint):
            session(statement)


def test_a_misfit_suggests_a_statement_that_a_class_model_accepts():
    data = generate_segments(2, [(0, 1)]).sample(5000)
    model = dmnlang.learn(data, classes=3, treewidth=0, restarts=2)
    assert dmnlang.query_with_cases(model, ["v1"], free=["v0"]).suggestion == "require links <v0, v1>, then learn again"


def test_check_accepts_the_class_as_a_variable(session):
    text = 'load "cases.csv"\nlearn classes=auto\nquery P(v0 | latent_class=2)\nquery P(latent_clas)\nlearn classes=0'
    assert [error.span.line for error in check_script(ScriptSource(text), session.directory, {})] == [4, 5]


def test_a_prediction_is_scored(tmp_path):
    write_rows(tmp_path / "cases.csv", "A,B / a,x *3 / a,y / b,x *2 / b,y *4")
    result = ScriptDriver(tmp_path)('load "cases.csv"', "set prior=0", "learn", "add links <A, B>", "predict A")
    assert result["log_loss"] == pytest.approx(-(3 * log(0.6) + log(0.2) + 2 * log(0.4) + 4 * log(0.8)) / 10)
    assert result["brier"] == pytest.approx((3 * 0.16 + 0.64 + 2 * 0.36 + 4 * 0.04) / 10)
    assert result["auc"] == pytest.approx((3 * 4 + (3 * 2 + 4) / 2) / 24)


def test_a_prediction_file_has_the_number_and_identifier_of_each_row(tmp_path):
    write_rows(tmp_path / "cases.csv", "id,A,B / r1,a,x / r2,b,y / ,, / r4,a,x / r5,b,y / r6,a,y")
    session = ScriptDriver(tmp_path)
    session('load "cases.csv"', "filter B=y", "learn", 'predict A on train to "train.csv"')
    session('predict A on "cases.csv" to "all.csv"')
    rows = {name: [(row["row"], row["id"]) for row in read_rows(tmp_path / f"{name}.csv")] for name in ("train", "all")}
    assert rows["train"] == [("2", "r2"), ("5", "r5"), ("6", "r6")]
    assert rows["all"] == [("1", "r1"), ("2", "r2"), ("3", ""), ("4", "r4"), ("5", "r5"), ("6", "r6")]
    assert session('evaluate on "cases.csv"')["cases"] == 5
    with pytest.raises(dmnlang.DmnError, match="never overwritten"):
        dmnlang.save_prediction(
            session("show model").model.predict("A", tmp_path / "cases.csv"), tmp_path / "cases.csv"
        )


def test_crossvalidation_scores_a_target(session):
    result = session("crossvalidate folds=3 target=v3 treewidth=0 classes=[1, 3]")
    independent, classes = result["rows"]
    assert independent["auc"] == 0.5 and classes["auc"] > 0.7
    assert classes["log_loss"] == -classes["log_likelihood"] < independent["log_loss"] - 0.1
    assert result["best"]["classes"] == 3
