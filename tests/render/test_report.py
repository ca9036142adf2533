"""`draw`, `export` and `report`, from scripts."""

import csv
import re
from base64 import b64decode
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import pytest

import dmnlang
from dmnlang import limits
from dmnlang.app.scripts import run_text
from dmnlang.errors import DmnError
from dmnlang.render.report import write_report
from dmnlang.render.views import build_blocks
from dmnlang.version import VERSION

SCRIPT = "<script>alert(1)</script>"
CASES = "A,<b>B</b>,C\n" + f"{SCRIPT},=1+1,u\n" * 3 + "plain,=1+1,v\n" + "plain,{{7*7}}\x1b,v\n" * 3
LOAD = 'load "cases.csv"\nadd links <A, `<b>B</b>`>\n'


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.urls, self.texts = [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = "\n".join(self.texts)
        self.images = [b64decode(url.partition(",")[2]) for url in self.urls]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts += [text] * bool(text.strip())


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "cases.csv").write_text(CASES)
    monkeypatch.chdir(tmp_path)


def run_report(script):
    run_text(f'{script}\nreport "r.html"')
    return ParsedPage("r.html")


def test_a_report_holds_the_statements_their_results_the_digest_and_the_version():
    page = run_report(LOAD + "set prior=0\nquery P(C)")
    assert {
        'load "cases.csv"',
        "query P(C)",
        "0.4286",
        sha256(Path("cases.csv").read_bytes()).hexdigest(),
    } <= set(page.texts)
    assert f"dmnlang {VERSION}" in page.text
    assert "svg" in page.tags and not page.urls


def test_names_states_and_statements_stay_text():
    page = run_report(LOAD + f'describe\nquery P(C | A="{SCRIPT}")\nprint "<i>x</i>"')
    assert {SCRIPT, "<b>B</b>", "<i>x</i>", r"{{7*7}}\x1b"} <= set(page.texts)
    assert page.tags.count("script") == 2 and "i" not in page.tags and "\x1b" not in page.text
    assert "<b>B" not in Path("r.html").read_text()


def test_each_picture_is_as_it_was_drawn():
    page = run_report(
        LOAD + 'draw "g.svg"\nadd links <A, C>\ndraw "g.svg"\ndraw "g.dot"\ndraw "g.pdf"\ndraw cliques "t.png"'
    )
    first, second, cliques = page.images
    assert b"1 link." in first and second == Path("g.svg").read_bytes()
    assert cliques == Path("t.png").read_bytes() and page.urls[-1].startswith("data:image/png")


def test_a_block_is_shown_once_with_what_it_printed():
    loop = "for n in [1, 2] {\n    let m = 100 + $n\n    print $m\n}"
    texts = run_report(f"{loop}\nhelp").texts
    assert texts[texts.index("Statements") + 1 :] == [loop, "101", "102"]


def test_a_comment_becomes_a_paragraph_above_its_statement():
    texts = run_report("# These cases\n# are <simulated>.\nprint 1").texts
    assert texts[texts.index("Statements") + 1 :] == ["These cases are <simulated>.", "print 1", "1"]


def test_bootstrap_frequencies_reach_the_pictures():
    Path("tied.csv").write_text("A,B\n" + "a,x\nb,y\n" * 30)
    page = run_report('load "tied.csv"\nlearn\nbootstrap 3\ndraw "g.svg"')
    assert b">100%<" in page.images[0] and "100%" in page.texts


@pytest.mark.parametrize("statement", ["generate grid size=2", "restore $wider"])
def test_a_model_with_variables_that_the_bootstrap_lacked_gets_no_frequencies(statement):
    run_text(f'{LOAD}let wider = add links <A, C>\ndrop C\nlearn\nbootstrap 2\n{statement}\ndraw "g.dot"')
    text = Path("g.dot").read_text()
    assert (" -> " in text or " -- " in text) and "%" not in text


def test_export_of_a_field_has_the_links_that_show_model_shows():
    cycle = "MARKOV 4 2 2 2 2 4 2 0 1 2 1 2 2 2 3 2 0 3" + " 4 2 1 1 2" * 4
    Path("cycle.uai").write_text(cycle)
    _, shown, _ = run_text('open "cycle.uai"\nshow model\nexport "t.csv"')
    _, *exported = csv.reader(Path("t.csv").read_text().splitlines())
    expected = [(name, re.findall(r"v\d", neighbors)) for name, neighbors in build_blocks(shown)[0].rows]
    assert [(name, re.findall(r"v\d", neighbors)) for name, neighbors in exported] == expected
    assert sum(len(neighbors) for _, neighbors in expected) == 2 * len(shown["links"]) == 10


def test_long_table_is_truncated_with_a_note(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORT_ROWS", 4)
    assert "The first 4 of 6 rows" in run_report(LOAD + "describe").text


def test_a_file_that_has_changed_gets_no_digest():
    results = run_text(LOAD)
    Path("cases.csv").write_text(CASES + "plain,x,u\n")
    write_report(results, "r.html")
    assert "has changed" in ParsedPage("r.html").text and "SHA-256 " not in ParsedPage("r.html").texts


def test_export_writes_the_last_table_unrounded_and_with_no_formulas():
    run_text(LOAD + 'describe\ndescribe `<b>B</b>`\nprint 1\nexport "t.csv"')
    header, first, _ = csv.reader(Path("t.csv").read_text().splitlines())
    assert header == ["<b>B</b>", "count", "share"]
    assert first[0] == "'=1+1" and float(first[2]) == 4 / 7
    assert "=1+1" in dmnlang.load("t.csv").variables[0].states


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('export "t.csv"', "no table"),
        (LOAD + 'export "cases.csv"', "never overwritten"),
        (LOAD + 'report "r.pdf"', "end the name with .html"),
        (LOAD + 'draw "nowhere/g.dot"', "directory does not exist"),
    ],
)
def test_an_invalid_output_is_rejected_and_writes_nothing(script, message):
    with pytest.raises(DmnError, match=message):
        run_text(script)
    assert [path.name for path in Path().iterdir()] == ["cases.csv"] and Path("cases.csv").read_text() == CASES
