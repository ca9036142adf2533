"""The real REPL, through a pseudo-terminal and an emulator of its screen. Tests wait on what is shown."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pexpect = pytest.importorskip("pexpect")
pyte = pytest.importorskip("pyte")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")

EXAMPLES = Path(__file__).parents[2] / "examples"
TIMEOUT_SECONDS = 300  # the first `learn` compiles
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"


class ReplProcess:
    def __init__(self, directory, *arguments, python=(), **environment):
        inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "DMNLANG_HISTORY")}
        self.child = pexpect.spawn(
            sys.executable,
            [*python, "-m", "dmnlang", *arguments],
            cwd=directory,
            env={
                **inherited,
                "TERM": "xterm-256color",
                "XDG_STATE_HOME": str(directory / "state"),
                **environment,
            },
            dimensions=(200, 80),
            encoding="utf-8",
        )
        self.screen = pyte.Screen(80, 200)
        self.screen.write_process_input = self.child.send  # replies to cursor position requests
        self.stream = pyte.Stream(self.screen)
        self.output = ""
        self.wait_for_prompt()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    @property
    def toolbar(self):
        return self.screen.display[-2].strip()

    def wait_until(self, predicate):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not predicate():
            try:
                chunk = self.child.read_nonblocking(1 << 16, max(0, deadline - time.monotonic()))
            except pexpect.TIMEOUT, pexpect.EOF:
                pytest.fail("\n".join(["the screen stayed at:", *filter(None, self.text.split("\n"))]))
            self.output += chunk
            self.stream.feed(chunk)

    def wait_for_prompt(self, below=-1):
        self.wait_until(lambda: self.screen.cursor.y > below and self.line == "dmn>" and self.toolbar)

    def press_keys(self, keys, line):
        self.child.send(keys)
        self.wait_until(lambda: self.line == line)

    def submit_input(self, keys):
        """Send the keys and Enter, and return what is shown up to the next prompt."""
        start = self.screen.cursor.y
        self.child.send(keys + "\r")
        self.wait_for_prompt(start)
        return "\n".join(self.text.split("\n")[start + 1 : self.screen.cursor.y])

    def exit_repl(self, keys=CTRL_D):
        self.child.send(keys)
        self.child.expect(pexpect.EOF, TIMEOUT_SECONDS)
        return self.child.wait()


@pytest.fixture
def start(tmp_path):
    shutil.copy(EXAMPLES / "physicians.csv", tmp_path)
    sessions = []

    def start_repl(*arguments, **options):
        sessions.append(ReplProcess(tmp_path, *arguments, **options))
        return sessions[-1]

    yield start_repl
    for session in sessions:
        session.child.close(force=True)


def test_tab_completes_statements_paths_variables_and_states(start):
    session = start()
    session.press_keys("loa\t", "dmn> load")
    session.press_keys(' "phy\t', 'dmn> load "physicians.csv"')
    assert "11,463 cases" in session.submit_input("")
    session.press_keys("query P(spe\t", "dmn> query P(SPECX")
    session.press_keys(" | OWNPR=", "dmn> query P(SPECX | OWNPR=")
    session.wait_until(lambda: re.search(r"full\n +none\n +part", session.text))
    assert session.screen.buffer[session.screen.cursor.y][5].fg == "blue"
    assert "query P(" in session.screen.display[-1]
    session.press_keys("pa\t", "dmn> query P(SPECX | OWNPR=part")
    assert "pediatric" in session.submit_input(")")
    session.press_keys("learn search=\t\t", "dmn> learn search=rml")
    session.press_keys("\r look\t", "dmn> learn search=rml lookahead=")  # Enter took the choice, and ran nothing
    session.press_keys(CTRL_C, "dmn>")
    assert session.exit_repl() == 0


def test_errors_and_undo_keep_the_session_and_its_script_replays(start, tmp_path):
    session = start()
    assert session.toolbar == "no data"
    assert "no data yet" in session.submit_input("learn")
    session.submit_input('load "physicians.csv"')
    assert "crux" in session.submit_input("add links <SPECX, PCPFLAG>").lower()
    one_link = session.toolbar
    assert re.fullmatch(r"physicians.csv \| 11,463 cases × 13 \| links 1 \| treewidth 1 \| [\d,]+ bits", one_link)

    assert "did you mean 'SPECX'" in session.submit_input("add links <SPEKS, OWNPR>")
    assert "error" in session.submit_input("add add")
    session.press_keys("unfinished input", "dmn> unfinished input")
    session.press_keys(CTRL_C, "dmn>")
    session.wait_for_prompt()
    assert session.toolbar == one_link

    session.press_keys("add links <OWNPR, PRCTYPE>,\r", "...>")
    session.submit_input("<OWNPR, ACQUIRD>")
    assert "links 3" in session.toolbar
    session.submit_input("undo")
    assert session.toolbar == one_link

    session.submit_input("learn start=current lookahead=1 search=rml")
    session.submit_input('save "typed.json"')
    session.submit_input('save "typed.dmn"')
    assert session.exit_repl("quit\r") == 0
    typed = json.loads((tmp_path / "typed.json").read_text())
    (tmp_path / "typed.json").unlink()
    subprocess.run([sys.executable, "-m", "dmnlang", "run", tmp_path / "typed.dmn"], check=True, capture_output=True)
    assert json.loads((tmp_path / "typed.json").read_text()) == typed
    assert "Traceback" not in session.output


def test_ctrl_c_stops_learn_and_keeps_the_model(start, tmp_path):
    cases = np.random.default_rng(0).integers(2, size=(2000, 300))
    np.savetxt(tmp_path / "wide.csv", cases, "%d", ",")
    (tmp_path / "start.dmn").write_text('load "wide.csv" header=false\nadd links <V1, V2>\n')
    session = start("repl", "start.dmn")
    before, seen = session.toolbar, len(session.output)
    session.child.send("learn order=5\r")  # twenty billion sets
    session.wait_until(lambda: re.search(r"\d+%|so far", session.output[seen:]))
    session.child.send(CTRL_C * 3)
    session.wait_until(lambda: "interrupted" in session.text)
    session.wait_for_prompt()
    assert session.toolbar == before and "links 1" in before
    assert "V2" in session.submit_input("query P(V2 | V1=0)")


def test_block_is_indented_and_history_persists_in_a_private_file(start, tmp_path):
    session = start()
    session.press_keys("for n in [6] {\r", "...>")
    session.press_keys("print $n * 7\r", "...>")
    assert "42" in session.submit_input("}")
    session.exit_repl()
    assert (tmp_path / "state" / "dmnlang" / "history").stat().st_mode & 0o777 == 0o600
    again = start()
    again.press_keys(UP, "...> }")
    assert "dmn> for n in [6] {\n...>     print $n * 7\n...> }" in again.text


def test_the_prompt_imports_nothing_heavy_and_needs_no_history_or_color(start, tmp_path):
    unwritable = str(tmp_path / "physicians.csv" / "history")
    session = start(python=["-X", "importtime"], DMNLANG_HISTORY=unwritable, NO_COLOR="1")
    imported = set(re.findall(r"\| +([\w.]+)\r", session.output))
    assert "prompt_toolkit" in imported
    assert not imported & {"numba", "numpy", "pyarrow", "matplotlib", "networkx", "jinja2"}
    assert "history will not be saved" in session.output
    session.press_keys("learn", "dmn> learn")
    assert session.screen.buffer[session.screen.cursor.y][5].fg == "default"
