"""The grammar agrees with the specs, and every syntax error has a location."""

from inspect import signature
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmnlang
from dmnlang.cache import get_cache_directory
from dmnlang.language.registry import STATEMENTS
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.diagnostics import ScriptError
from dmnlang.language.syntax.parser import get_keywords, get_parser, is_incomplete, parse_script
from dmnlang.language.syntax.source import ScriptSource
from dmnlang.quoting import quote_state, quote_variable
from dmnlang.render.error_messages import format_error_lines
from dmnlang.render.views.registry import VIEWS


def parse_statement(text):
    (statement,) = parse_script(ScriptSource(text), STATEMENTS)
    return statement


def list_words(tree):
    return [node.text for node in nodes.walk_tree(tree) if isinstance(node, nodes.Word)]


def test_each_command_rule_has_a_spec_and_a_view():
    rules = [rule for rule in get_parser().rules if rule.origin.name == "_command"]
    commands = {str(rule.expansion[0].name) for rule in rules}
    names = {name for name, spec in STATEMENTS.items() if spec.handler}
    assert {name.replace("_", " ") for name in commands} == names <= VIEWS.keys()


def test_the_statements_of_a_family_are_consecutive():
    families = [family for family, _ in groupby(spec.family for spec in STATEMENTS.values())]
    assert len(families) == len(set(families))


def test_a_statement_takes_options_exactly_if_it_declares_some():
    rules_with_options = {
        str(rule.origin.name) for rule in get_parser().rules if "options" in (s.name for s in rule.expansion)
    }
    assert rules_with_options == {name.replace(" ", "_") for name, spec in STATEMENTS.items() if spec.options}


@pytest.mark.parametrize(
    ("name", "functions"),
    {
        "load": ["load"],
        "split": ["split"],
        "learn": ["Options"],
        "add links": ["add_links"],
        "interactions": ["interactions"],
        "treewidth": ["treewidth"],
        "treewidth at most": ["treewidth_at_most"],
        "frontier": ["Options", "frontier"],
        "core": ["core"],
        "test": ["test_independence"],
        "test interaction": ["test_interaction"],
        "crossvalidate": ["Options", "crossvalidate"],
    }.items(),
)
def test_declared_defaults_are_those_of_the_python_functions(name, functions):
    defaults = {}
    for function in functions:
        defaults |= {key: value.default for key, value in signature(getattr(dmnlang, function)).parameters.items()}
    for option in STATEMENTS[name].options.values():
        assert (defaults[option.name] or None) == (option.default or None), option.name


@pytest.mark.parametrize("word", sorted({*get_keywords().values()} - {"missing", "interaction"}))
def test_no_keyword_is_reserved(word):
    for form in (
        "keep W, W",
        "drop W",
        "test W, W | W",
        "add links <W, W>",
        "query P(W, W=W | W in [W, W], W)",
        "most likely W | W!=W",
        "predict W from W, W",
        "recode W W -> W, W -> W",
        "bin W into 2",
        "describe W",
    ):
        assert list_words(parse_statement(form.replace("W", word))) == [word] * form.count("W")
    assert parse_statement(f"let {word} = ${word}.{word}").name.text == word


def test_ambiguous_word_is_parsed_as_the_keyword():
    assert parse_statement("drop missing").name == "drop missing"
    assert parse_statement("test interaction A, B").name == "test interaction"
    for text in (
        "drop `missing`",
        "drop missing, A",
        "drop missing*",
        "drop missing_rate",
        "test interaction, B",
    ):
        assert parse_statement(text).name in ("drop", "test")


def test_statement_continues_after_a_comma_or_inside_brackets():
    text = "keep A, # why\n\n B\nquery P(\nA\n| B in [\nx\n]\n)\nadd links <A,\nB\n>\nif 1 < 2 {\n}\nlearn"
    assert [statement.span.line for statement in parse_script(ScriptSource(text), STATEMENTS)] == [1, 4, 10, 13, 15]
    with pytest.raises(ScriptError):
        parse_script(ScriptSource('load\n"f.csv"'), STATEMENTS)
    assert is_incomplete("add links <A,\nB") and not is_incomplete("print 1 <") and not is_incomplete("keep (")


@given(st.text(min_size=1).filter(lambda text: "\n" not in text), st.text())
def test_quoted_names_and_states_round_trip(name, state):
    ((condition,),) = parse_statement(f"filter {quote_variable(name)}={quote_state(state)}").arguments
    assert condition.variable.text == name
    assert getattr(condition.states, "text", getattr(condition.states, "value", None)) == state


EXAMPLES = [declaration.example for declaration in STATEMENTS.values()]


@settings(max_examples=400)
@given(
    st.sampled_from(EXAMPLES),
    st.integers(0, 60),
    st.integers(0, 8),
    st.text("\"`'{}()[]<>,|=$*.-\\#\n a1é", max_size=3),
)
def test_mutated_text_parses_or_raises_a_located_error(example, start, length, noise):
    text = example[:start] + noise + example[start + length :]
    try:
        assert all(statement.span.text.strip() for statement in parse_script(ScriptSource(text), STATEMENTS))
    except ScriptError as error:
        assert 0 <= error.span.start <= len(text)
        assert "^" in dict(format_error_lines(error))["mark"]


def test_parser_tables_are_cached_and_rebuilt_if_corrupt(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    expected = get_parser.__wrapped__().parse("keep A,\nB", start="script")
    (entry,) = get_cache_directory().iterdir()
    assert get_parser.__wrapped__().source_path == "<deserialized>"
    assert get_parser.__wrapped__().parse("keep A,\nB", start="script") == expected
    entry.write_bytes(entry.read_bytes()[:100])
    assert get_parser.__wrapped__().parse("keep A,\nB", start="script") == expected
