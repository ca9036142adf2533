"""Expressions, procedures and `use`, and their limits on depth and size."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripting import CHAIN

import dmnlang
from dmnlang import limits
from dmnlang.language.runtime.values import format_literal


def evaluate_expression(expression):
    return dmnlang.run_text(f"let x = {expression}")[0]["value"]


arithmetic = st.recursive(
    st.integers(0, 9).map(str),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*/%"), inner).map(" ".join),
        inner.map("({})".format),
        inner.map("-{}".format),
        inner.map("({}) ^ 2".format),
    ),
    max_leaves=8,
)


@given(arithmetic)
def test_arithmetic_matches_python(expression):
    try:
        expected = eval(expression.replace("^", "**"))
    except ZeroDivisionError:
        with pytest.raises(dmnlang.LocatedError, match="division by zero"):
            evaluate_expression(expression)
    else:
        assert evaluate_expression(expression) == pytest.approx(expected)


atoms = st.text() | st.booleans() | st.none() | st.integers() | st.floats(-1e300, 1e300)


@given(st.recursive(atoms, st.lists, max_leaves=5))
def test_formatted_literal_round_trips(value):
    assert evaluate_expression(format_literal(value)) == value


@pytest.mark.parametrize("format_spec", ["5", "05", "<5", ">5", ">05", "+05", "05.1f"])
@pytest.mark.parametrize("number", [-3, 12, -1.5])
def test_number_formats_match_python(number, format_spec):
    assert dmnlang.run_text(f'print "{{$n:{format_spec}}}"', n=number)[0]["text"] == format(number, format_spec)


def test_boolean_operators_short_circuit():
    assert evaluate_expression("true or 1 / 0") is True
    assert evaluate_expression('defined("none") and $none') is False


def test_procedure_has_local_scope_and_reads_globals(session):
    session("let a = 1", "let b = 2", "proc f(a) {", "let b = $a + $b", "return $b", "}")
    assert session("print f(10), $a, $b")["text"] == "12 1 2"
    session("proc g() { print $hidden }", "proc h(hidden) { g() }")
    assert "unknown value" in session.capture_error("h(1)").message


def test_recursion_works_up_to_the_limit(session):
    session("proc down(n) {", "for i in [1] { if $n > 1 { return 1 + down($n - 1) } }", "return 1", "}")
    assert session(f"print down({limits.MAX_CALL_DEPTH})")["text"] == str(limits.MAX_CALL_DEPTH)
    assert (
        f"limit of {limits.MAX_CALL_DEPTH}" in session.capture_error(f"print down({limits.MAX_CALL_DEPTH + 1})").message
    )
    assert session("print down(2)")["text"] == "2"


def test_recursion_through_deep_blocks_names_the_limit(session):
    session("proc f() {" + "if true {" * 90 + "f()" + "}" * 91)
    assert "limit" in session.capture_error("f()").message


@pytest.mark.parametrize(
    "script",
    [
        "print " + "[" * 5000 + "]" * 5000,
        "print " + "-" * 5000 + "1",
        "print 1" + " + 1" * 5000,
        "if true {" * 5000 + "}" * 5000,
        "let x = [1]\nfor i in range(99) { let x = [$x, $x] }",
        "let x = [1]\nfor i in range(99) { let x = $x + $x }",
        "let x = []\nfor i in range(999) { let x = [$x] }",
        'let x = "a"\nfor i in range(99) { let x = "{$x}{$x}" }',
        'let x = "a"\nfor i in range(19) { let x = $x + $x }\nprint join(range(99999), $x)',
        "print range(10 ^ 15)",
    ],
    ids=lambda script: script[:30],
)
def test_excessive_nesting_and_value_size_name_the_limit(session, script):
    assert "limit of" in session.capture_error(script).message


@pytest.mark.parametrize(
    "script",
    [
        "print 10 ^ 10 ^ 10",
        "print 1e308 * 10",
        "print exp(1e4)",
        "print 1e999",
        "print " + "9" * 5000,
        "let x = 2\nfor i in range(99) { let x = $x * $x }",
        'print number("inf")',
    ],
    ids=lambda script: script[:30],
)
def test_numeric_overflow_is_an_error(session, script):
    assert "too large" in session.capture_error(script).message


def test_a_circular_use_is_named(session):
    (session.directory / "lib").mkdir()
    (session.directory / "lib/a.dmn").write_text('use "b.dmn"')
    (session.directory / "lib/b.dmn").write_text('use "../lib/a.dmn"')
    message = session.capture_error('use "lib/a.dmn"').message.replace(f"{session.directory}/", "")
    assert message == "circular use: lib/a.dmn → lib/b.dmn → lib/a.dmn"


def test_a_file_may_be_used_twice_and_its_errors_point_into_it(session):
    (session.directory / "a.dmn").write_text("\nproc f() { print 1 / 0 }")
    error = session.capture_error('use "a.dmn"', 'use "a.dmn"', "f()")
    assert (error.span.source.path.name, error.span.line) == ("a.dmn", 2)
    assert [caller.line for caller in error.callers] == [3]


def test_values_stand_for_variables_states_links_and_options(session):
    session.load_rows(CHAIN)
    session('let names = [A, "B"]', "let v = `C`", "let states = [u]", 'let how = "rml"')
    assert session("let m = learn search=$how lookahead=3 - 1", "why $m.links[0]")["delta_total_bits"]
    assert session.query_probabilities("$names | $v in $states") == session.query_probabilities("A, B | C=u")
    assert len(session("add links <$names, $v>")["links"]) == 3
    assert session("recode $v $states -> w", "keep $names, $v")["states"]["C"] == ["w", "v"]


def test_each_statement_that_ran_has_one_result_in_order(session):
    session.load_rows(CHAIN)
    session("proc f() {", "  let m = learn", "}", "for i in [1, 2] { f() }", "most likely", "add links <A, C>")
    assert [(result["statement"], result["line"]) for result in session.results[1:]] == [
        ("proc", 1),
        ("for", 4),
        *[("f", 4), ("learn", 2)] * 2,
        ("most", 5),
        ("add", 6),
    ]
