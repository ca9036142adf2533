"""`dmnlang check` finds errors without learning, and finds none in a script that runs."""

import pytest
from scripting import CHAIN, EXAMPLE_START, ROOT, D, write_rows

from dmnlang.language.check import check_script
from dmnlang.language.registry import STATEMENTS
from dmnlang.language.statements import structure
from dmnlang.language.syntax.source import ScriptSource


@pytest.fixture
def list_errors(tmp_path, monkeypatch):
    """Return the marked text of each error in statements that follow a `load`."""
    write_rows(tmp_path / "cases.csv", CHAIN)
    write_rows(tmp_path / "d.csv", D)
    monkeypatch.setattr(structure, "learn", pytest.fail)

    def list_error_texts(*statements):
        marked = [
            p.span.text for p in check_script(ScriptSource("\n".join(['load "cases.csv"', *statements])), tmp_path, {})
        ]
        assert sorted(path.name for path in tmp_path.iterdir()) == ["cases.csv", "d.csv"]
        return marked

    return list_error_texts


@pytest.mark.parametrize(
    "statement",
    [
        "keep A, Typo",
        "filter Typo=a",
        "filter A=Typo",
        "bin Typo into 2",
        "recode A Typo -> b",
        "describe Typo",
        "add links <A, Typo>",
        "forbid links <Typo, A>",
        "why <A, Typo>",
        "crux <A, Typo>",
        "interactions target=Typo",
        "show table Typo",
        "query P(A | Typo=x)",
        "query P(A=Typo)",
        "marginals | Typo=x",
        "most likely Typo",
        "predict Typo",
        "reorder Typo a, b",
        "rename Typo -> Z",
        "require arcs A -> Typo",
        "tiers [A], [Typo]",
        "contrast A=a by B | Typo",
        "describe A | Typo",
        "crossvalidate target=Typo",
        'draw "g.svg" focus=Typo',
        "impute\nundo\nquery P(Typo)",
        "predict A from B, Typo",
        "test A, B | Typo",
        "test interaction A, B, Typo",
        "learn Typo=1",
        "learn search=Typo",
        "learn lookahead=Typo",
        "Typo(1)",
        "use Typo",
        'load "d.csv" counts=Typo',
        "if false { query P(Typo) }",
        "if $m.treewidth > 1 { print 1 } else { query P(Typo) }",
        "for link in $m.links { query P(Typo) }",
        "proc f(x) { query P(Typo | A=$x) }\nf($m.treewidth)",
        "add links <A, C>\nundo\nquery P(Typo)",
        "sample 10\nlearn\nquery P(Typo)",
        "if $m.treewidth > 1 { learn }\nquery P(Typo)",
    ],
)
def test_a_misspelling_is_found(list_errors, statement):
    assert list_errors("split", "let m = learn", statement) == ["Typo"]


def test_all_errors_are_reported_in_one_pass(list_errors):
    found = list_errors("query P(X | Y=y)", "learn lookahead=99", "print $z", "compare $p, $q", 'save "cases.csv"')
    assert found == ["X", "Y", "lookahead", "$z", "$p", "$q", '"cases.csv"']


def test_conflicting_constraints_are_found(list_errors):
    assert list_errors("require arcs A -> B", "rename B -> Z", "learn", "tiers [Z], [A]") == ["tiers [Z], [A]"]
    assert list_errors("require arcs A -> B", "undo", "require arcs B -> A") == []
    conditional = "let t = treewidth\nif $t.upper > 1 { allow arcs A -> B }"
    assert list_errors("require arcs A -> B", conditional, "require arcs B -> A") == []


def test_names_follow_the_data_and_the_model(list_errors):
    assert list_errors("let m = learn", "drop C", "query P(C)", "restore $m", "query P(C)", "describe C") == [
        "C",
        "C",
    ]
    assert list_errors("recode A a -> z", "query P(A=z)", "query P(A=a)", "undo", "query P(A=a)") == ["a"]
    assert list_errors("for v in [A, Z] { describe $v }") == ["$v"]
    assert list_errors("generate grid size=2", "query P(x0)", "query P(A)") == ["A"]


@pytest.mark.parametrize(
    "script",
    [
        'sample 9 to "s.csv"\nload "s.csv"\nquery P(A)',
        'save "m.uai"\nopen "m.uai"\nquery P(v0)',
        'if defined("data") { load $data }\nquery P(A)',
        'let t = treewidth\nif $t.upper > 9 { load "d.csv" }\nquery P(C)',
        'let t = treewidth\nlet v = "Z"\nif $t.upper < 9 { let v = "A" }\nquery P($v)',
        "let s = interactions\nfor set in $s.sets { test interaction $set.variables }",
        "proc f(n) {\nif $n == 0 { return 1 }\nreturn f($n - 1) / $n\n}\nprint f(0)",
        "proc f() { f() }\nif false { f() }",
        "for i in range(99) {" * 6 + "print $i" + "}" * 6,
    ],
)
def test_runtime_dependent_values_are_not_errors(list_errors, script):
    assert list_errors(script) == []


def test_examples_have_no_errors():
    directory = ROOT / "examples"
    scripts = [ScriptSource.from_file(path) for path in sorted(directory.glob("*.dmn"))]
    assert scripts
    model_examples = (spec.example for spec in STATEMENTS.values() if spec.family != "Data")
    scripts.append(ScriptSource("\nlearn\n".join([EXAMPLE_START, *model_examples])))
    assert [str(error) for script in scripts for error in check_script(script, directory, {})] == []
