"""Completion and highlighting, from the text alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import dmnlang
from dmnlang.app.repl.completion import MAX_COMPLETIONS, GrammarCompleter
from dmnlang.app.repl.highlighting import highlight_text
from dmnlang.app.repl.workspace_index import WorkspaceIndex
from dmnlang.app.session import Session
from dmnlang.language.registry import STATEMENTS
from dmnlang.language.runtime.workspace import Workspace
from dmnlang.language.syntax.source import ScriptSource

CASES = "age,Head shape,income,test,missing\n18-24,round,<=50K,a,x\n25+,not round,>50K,b,y\n"
SCRIPT = 'load "cases.csv"\nlet m = add links <age, test>\nlet n = 3\nproc sweep(depth) { }'


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("completion")
    (directory / "my data").mkdir()
    for name in ("cases.csv", ".hidden", "my data/{2024}.csv"):
        (directory / name).write_text(CASES)
    session = Session(directory)
    session.run(ScriptSource(SCRIPT))
    return session.workspace


def list_completions(workspace, text):
    completer = GrammarCompleter(WorkspaceIndex(workspace))
    return list(completer.get_completions(Document(text), CompleteEvent(completion_requested=True)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lea", ["learn"]),
        ("sho", ["show model", "show cliques", "show steps", "show classes", "show table"]),
        ("show ", ["classes", "cliques", "model", "steps", "table"]),
        ("swe", ["sweep("]),
        ("let x = lea", ["learn"]),
        ("help add ", ["links"]),
        ("query ", ["P("]),
        ("learn se", ["search=", "seed="]),
        ("learn seed=1 se", ["search="]),
        ("learn search=", ["full", "rml"]),
        ("learn directed=t", ["true"]),
        ("learn penalty=", []),
        ("learn penalty=$n", ["$n"]),
        ("for p in [1, 2] {\n  let x = learn penalty=$p look", ["lookahead="]),
        ("crossvalidate score=[mdl, b", ["bic"]),
        ("interactions target=in", ["income"]),
        ("treewidth at most 3 se", ["seconds="]),
        ("generate gr", ["grid"]),
        ("use first", ["first_look"]),
        ("keep h", ["`Head shape`"]),
        ("keep `Head s", ["`Head shape`"]),
        ("keep age,\n  shape", ["`Head shape`"]),
        ("drop mis", ["missing", "`missing`"]),
        ("predict age ", ["from", "on", "to"]),
        ("predict age on t", ["test", "train"]),
        ("why <age, ", ["test", "age", "`Head shape`", "income", "`missing`"]),
        ("query P(age | income=", ['"<=50K"', '">50K"']),
        ('query P(age | income=">', ['">50K"']),
        ("query P(income | age=18-", ["18-24"]),
        ("filter test=a, `Head shape` in [round, n", ['"not round"']),
        ("recode test a -> c, ", ["a", "b"]),
        ("filter nobody=", []),
        ("restore ", ["$m", "$n"]),
        ("print $m.total", ["$m.total_bits"]),
        ("print $n.", []),
        ("print sq", ["sqrt("]),
        ("load ", ['"cases.csv"', '"my data/']),
        ('load "my data/', [r'"my data/\{2024\}.csv"']),
        ('load "cases.csv" test="c', ['"cases.csv"']),
        ('load "nowhere/', []),
        ('print "c', []),
        ("learn # lo", []),
        ("add add a", []),
    ],
)
def test_the_menu_follows_the_grammar(workspace, text, expected):
    assert [completion.text for completion in list_completions(workspace, text)] == expected


def test_a_completion_replaces_the_entire_word_with_its_quote(workspace):
    (completion,) = list_completions(workspace, "keep age, `Head s")
    assert completion.start_position == -len("`Head s")


@pytest.mark.parametrize("name", STATEMENTS)
def test_every_statement_and_option_is_offered(workspace, name):
    assert name in [completion.text for completion in list_completions(workspace, name.split()[0])]
    arguments = {"load": '"f"', "add links": "<A, B>", "remove links": "<A, B>", "generate": "grid"}
    arguments |= {"draw": '"f"', "report": '"f"', "describe": "A | B", "contrast": "A=x by B"}
    arguments |= {"treewidth at most": "3", "sample": "3", "test": "A, B", "test interaction": "A, B, C"}
    offered = {completion.text for completion in list_completions(workspace, f"{name} {arguments.get(name, '')} ")}
    assert {f"{option}=" for option in STATEMENTS[name].options} <= offered


def test_a_wide_table_gives_a_bounded_menu_that_typing_narrows(tmp_path):
    wide = Workspace(tmp_path)
    wide.replace_data(dmnlang.load({f"v{number}": ["a", "b"] for number in range(5000)}))
    assert len(list_completions(wide, "keep v")) == MAX_COMPLETIONS
    assert [completion.text for completion in list_completions(wide, "keep 4999")] == ["v4999"]


def test_the_menu_shows_no_control_characters(tmp_path):
    special = Workspace(tmp_path)
    special.replace_data(dmnlang.load({"a\x1b[2Jb": ["x\x07y", "z"]}))
    (completion,) = list_completions(special, "keep a")
    assert (completion.display_text + completion.display_meta_text).isprintable()


def test_keywords_are_highlighted_by_context():
    pieces = [piece for piece in highlight_text('test test, `a#b` seed=1 # why\nload "a#') if piece[1].strip()]
    assert pieces == [
        ("class:keyword", "test"),
        ("", "test"),
        ("", ","),
        ("", "`a#b`"),
        ("class:option", "seed"),
        ("", "="),
        ("class:number", "1"),
        ("class:comment", "# why"),
        ("class:keyword", "load"),
        ("class:text", '"a#'),
    ]


EXAMPLES = st.sampled_from([declaration.example for declaration in STATEMENTS.values()])


@given(EXAMPLES, st.text("\"'`\\$#{}[]()<>,=.\n a1é\0", max_size=4), st.integers(0, 60))
def test_arbitrary_input_is_highlighted_and_completed(workspace, example, noise, offset):
    text = example[:offset] + noise + example[offset:]
    assert "".join(piece for _, piece in highlight_text(text)) == text
    for end in range(min(offset, len(text)), min(offset + 8, len(text)) + 1):
        assert all(-end <= completion.start_position <= 0 for completion in list_completions(workspace, text[:end]))
