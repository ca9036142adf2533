"""No input file is overwritten, no argument is silently ignored, and no broken stream causes a traceback."""

import re
import subprocess
import sys
from annotationlib import Format
from inspect import isfunction, signature
from itertools import combinations

import pytest
from inspection import capture_error, list_cases
from scripting import CHAIN, D, write_rows

import dmnlang
from dmnlang.language.registry import STATEMENTS
from dmnlang.language.runtime import roles
from dmnlang.language.runtime.results import convert_to_json
from dmnlang.tabular import Tabular

# Files

WRITERS = ["export", "save", "draw", "report", "sample 5 to", "predict A to", "impute to"]


def test_the_list_of_writers_is_complete():
    writers = {spec.keyword for spec in STATEMENTS.values() if roles.OUTPUT_PATH in spec.arguments}
    assert writers <= {writer.split()[0] for writer in WRITERS}


@pytest.mark.parametrize("reader", ['predict A on "new.csv"', 'evaluate on "new.csv"', 'load "new.csv"\nundo'])
def test_no_statement_overwrites_a_file_that_was_read_as_cases(session, reader):
    session.load_rows(D)
    content = write_rows(session.directory / "new.csv", D).read_bytes()
    session(reader, "describe")
    for writer in WRITERS:
        assert "never overwritten" in session.capture_error(f'{writer} "./new.csv"').message
    assert (session.directory / "new.csv").read_bytes() == content


def test_python_writers_do_not_overwrite_their_source(tmp_path):
    path = write_rows(tmp_path / "cases.csv", D)
    assert "never overwritten" in capture_error(dmnlang.write_cases, path, dmnlang.drop(dmnlang.load(path), ["A"]))


# Iterators


def wrap_in_iterators(value):
    """Return `value` with each nested list as an iterator. Tuples and dictionaries keep their type."""
    if isinstance(value, list):
        return iter([wrap_in_iterators(item) for item in value])
    if isinstance(value, tuple):
        return tuple(map(wrap_in_iterators, value))
    return {key: wrap_in_iterators(item) for key, item in value.items()} if isinstance(value, dict) else value


def summarize_result(result):
    if isinstance(result, dmnlang.Model):
        return result.summary()
    if isinstance(result, dmnlang.Dataset):
        return result.variables, list_cases(result)
    if isinstance(result, Tabular):
        return list(result.build_table().iterate_rows())
    return convert_to_json(result)


COLUMNS = {
    "A": list("aaaabbbb") * 9,
    "B": list("xxxyxyyy") * 9,
    "C": list("uuvvuvvw") * 9,
    "N": [*range(24)] * 3,
}
DATA = dmnlang.load(COLUMNS)
MODEL = dmnlang.fit_links(DATA, [("A", "B"), ("B", "C")])
LINK_CONSTRAINTS = {"forbid": [["A", "B"]], "require": [["A", "N"]]}
ARC_CONSTRAINTS = {"require_arcs": [["C", "B"]], "forbid_arcs": [["A", "B"]], "tiers": [["C"], ["A", "B"]]}
GIVEN = {"C": ["u", "v"]}
CALLS = [
    ("load", (COLUMNS,), {"na": ["w"], "categorical": ["N"], "literal": ["NA"], "multiselect": ["B"]}),
    ("load", (COLUMNS,), {"numeric": ["N"]}),
    ("keep", (DATA, ["A", "B"]), {}),
    ("drop", (DATA, ["A", "B"]), {}),
    ("filter_cases", (DATA, GIVEN), {}),
    ("filter_cases", (DATA, [dmnlang.Condition("C", iter(["u", "v"]))]), {}),
    ("bin_variable", (DATA, ["N"]), {"at": [5, 10]}),
    ("recode", (DATA, ["A", "B"], [["a", "c"], ["x", "z"]]), {}),
    ("reorder", (DATA, ["C"], ["w", "v", "u"]), {}),
    ("rename", (DATA, [["A", "Z"]]), {}),
    ("describe", (DATA, ["A", "B"]), {"given": ["C"]}),
    ("contrast", (DATA, "A", ["a"], "B"), {"given": ["C"]}),
    ("learn", (DATA,), LINK_CONSTRAINTS),
    ("learn", (DATA,), {"directed": True, **ARC_CONSTRAINTS}),
    ("orient", (MODEL,), ARC_CONSTRAINTS),
    ("frontier", (DATA, 2), LINK_CONSTRAINTS),
    ("bootstrap", (DATA, 3), LINK_CONSTRAINTS),
    ("crossvalidate", (DATA, 2), {"penalty": [1, 9], **LINK_CONSTRAINTS}),
    ("crossvalidate", (DATA, 2), {"directed": True, **ARC_CONSTRAINTS}),
    ("fit_links", (DATA, [["A", "B"], ["B", "C"]]), {}),
    ("add_links", (MODEL, [["A", "C"], ["A", "N"]]), {}),
    ("remove_links", (MODEL, [["A", "B"], ["B", "C"]]), {}),
    ("crux", (MODEL, [["A", "C"], ["A", "N"]]), {}),
    ("test_independence", (DATA, "A", "B", ["C"]), {}),
    ("test_interaction", (DATA, ["A", "B", "C"]), {"given": ["N"]}),
    ("interactions", (DATA,), {"order": 2, "given": ["N"]}),
    ("query_with_cases", (MODEL, ["A"]), {"given": GIVEN, "free": ["B"]}),
    ("Model.query", (MODEL, ["A", "B"]), {"given": GIVEN}),
    ("Model.query", (MODEL, "A"), {"given": [("C", ["u", "v"]), ("B", "x")]}),
    ("Model.joint", (MODEL, ["A", "B"]), {"given": GIVEN}),
    ("Model.query_table", (MODEL, ["A", ("N", ["0", "23"])]), {"given": GIVEN, "free": ["B"]}),
    ("Model.marginals", (MODEL,), {"given": GIVEN}),
    ("Model.most_likely", (MODEL, ["A", "B"]), {"given": GIVEN}),
    ("Model.predict", (MODEL, "B", COLUMNS), {"using": ["A"]}),
    ("Model.evaluate", (MODEL, COLUMNS), {}),
]


def get_function(name):
    return getattr(dmnlang.Model, name[6:]) if name.startswith("Model.") else getattr(dmnlang, name)


@pytest.mark.parametrize(("name", "arguments", "options"), CALLS, ids=[name for name, _, _ in CALLS])
def test_iterators_give_the_same_result_as_lists(name, arguments, options):
    function = get_function(name)
    expected = summarize_result(function(*arguments, **options))
    assert summarize_result(function(*wrap_in_iterators(arguments), **wrap_in_iterators(options))) == expected


def test_iterators_as_the_input_of_pictures_reports_and_scripts(tmp_path):
    results = dmnlang.run_text("print $items", items=iter([1, range(2)]))
    dmnlang.write_report(iter(results), tmp_path / "report.html")
    assert "[1, [0, 1]]" in (tmp_path / "report.html").read_text()
    dmnlang.draw_frontier(iter(dmnlang.frontier(DATA, 1)), tmp_path / "frontier.svg")


def test_every_function_with_an_iterable_parameter_is_covered():
    methods = [f"Model.{name}" for name, value in vars(dmnlang.Model).items() if isfunction(value) and name[0] != "_"]
    for name in {*dmnlang.__all__, *methods} - {"write_report", "draw_frontier", *(name for name, _, _ in CALLS)}:
        if name.islower() or name in methods:
            text = str(signature(get_function(name), annotation_format=Format.STRING).parameters)
            assert not re.search("Iterable|Sequence|Collection", text), name


# The options of a model


@pytest.mark.parametrize("options", [{"penalty": 1000}, {"treewidth": 0}, {"forbid": combinations("ABC", 2)}])
def test_bootstrap_repeats_the_options_that_learned_the_model(tmp_path, options):
    data = dmnlang.load(write_rows(tmp_path / "cases.csv", CHAIN))
    model = dmnlang.learn(data, **options)
    dmnlang.save_model(model, tmp_path / "model.json")
    assert dmnlang.bootstrap(data, 3).rows
    for equivalent in model, model.with_prior(2), dmnlang.open_model(tmp_path / "model.json"):
        assert not dmnlang.bootstrap(data, 3, model=equivalent).rows
    edited = dmnlang.add_links(model, [("A", "B")])
    assert dmnlang.bootstrap(data, 3, model=edited).frequencies == {("A", "B"): 0}
    assert dmnlang.bootstrap(data, 3, model=model, penalty=1, treewidth=None, forbid=()).rows


def test_why_uses_the_options_that_learned_the_model(tmp_path):
    model = dmnlang.learn(dmnlang.load(write_rows(tmp_path / "cases.csv", CHAIN)), treewidth=0)
    assert "treewidth" in dmnlang.why(model, "A", "B").text


# Wide cliques


def load_constant_columns(session, count):
    names = ", ".join(f"v{index}" for index in range(count))
    session.load_rows(f"{names.replace(' ', '')} / {','.join('a' * count)} *5")
    return names


def test_a_table_with_more_variables_than_an_array_has_axes_is_rejected(session):
    names = load_constant_columns(session, 65)
    for statement in f"add links <{names}>", f"crux <{names}>", f"show table {names}":
        assert "limit is 64" in session.capture_error(statement).message
    assert len(session(f"describe {names}")["rows"]) == 1
    assert session(f"test {names.replace('v1, ', 'v1 | ')}")["p"] == 1


@pytest.mark.parametrize("suffix", ["bif", "xmlbif", "net", "xdsl"])
def test_a_wide_clique_of_constants_is_not_padded_to_two_states(session, suffix):
    session(f"add links <{load_constant_columns(session, 40)}>", 'save "m.json"')
    assert ".json" in session.capture_error(f'save "m.{suffix}"').hint


# Standard streams


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("run s.dmn >&-", 0),
        ("run s.dmn --json >&- 2>&- <&-", 0),
        ("<&-", 0),
        ("run - <&-", 0),
        ("check s.dmn 2>&-", 0),
        ("run s.dmn 1<s.dmn", 1),
        ("run s.dmn --json 1<s.dmn", 1),
        ("0>written.txt", 1),
    ],
)
def test_closed_or_invalid_streams_give_no_traceback(tmp_path, command, status):
    (tmp_path / "s.dmn").write_text("print 1\nhelp undo")
    arguments = ["sh", "-c", f'"$0" -m dmnlang {command}', sys.executable]
    completed = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == status
    assert not any(word in completed.stderr for word in ("Traceback", "internal error", "Exception"))
