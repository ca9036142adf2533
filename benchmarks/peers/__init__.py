"""Other libraries doing dmnlang's jobs, each in a process of its own that can be stopped.

A job works in a directory that holds `plain.csv` (state numbers of v0, v1, …; no blanks or weights) and, if it
needs a model, `model.bif` with its `arcs.txt`. A peer offers a job by defining a function of that name, which
prepares and then returns the call to be timed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from math import inf
from pathlib import Path

from common import RSS_UNIT, run_process
from shapes import write_codes

from dmnlang.data.dataset import Dataset

PEER_DIRECTORY = Path(__file__).parent
NAMES = {"pyagrum": "pyAgrum", "pybnesian": "PyBNesian", "bnlearn": "bnlearn", "pgmpy": "pgmpy"}


@dataclass(frozen=True)
class Run:
    """If it was `timed_out`, the times are lower bounds."""

    peer: str
    seconds: float
    """The best call."""
    process_seconds: float
    """From the start of a process to the end of its first call."""
    peak_bytes: int
    timed_out: bool


class Peer:
    """A library behind a program that prints `ready` and then `took` with seconds, each on a line."""

    name: str
    version: str
    jobs: list[str]

    def run_job(self, job: str, directory: Path, timeout: float, rounds: int) -> Run | None:
        """Time `job`, stopping it after `limit` seconds, and `rounds` more if quick. None if it fails."""
        try:
            lines, peak_bytes = self._collect_output(job, directory, timeout, 1 + rounds)
        except ChildProcessError as error:
            print(f"{self.name} failed at {job} in {directory.name}: {error}", file=sys.stderr)
            return None
        ready, *calls = (float(line.split()[1]) for line in lines if line.startswith(("ready ", "took ")))
        return Run(self.name, min(calls, default=timeout), ready + (calls or [timeout])[0], peak_bytes, not calls)

    def _collect_output(self, job: str, directory: Path, timeout: float, rounds: int) -> tuple[list[str], int]:
        raise NotImplementedError


class _PythonPeer(Peer):
    """Imports once, and forks for each job. The time to import is added to each job's `ready`."""

    def __init__(self, key: str, python: str) -> None:
        command = [python, "-Wignore", str(PEER_DIRECTORY / "serve.py"), f"with_{key}"]
        run_process(*command)  # fails if it is absent, and brings its files into memory
        started = run_process(*command)
        self.name, self._start_up = NAMES[key], started.seconds
        self.version, self.jobs = json.loads(started.output.splitlines()[-1])
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._server.stdout
        for _ in started.output.splitlines():  # Its imports must not overlap the first measurement.
            self._server.stdout.readline()

    def _collect_output(self, job: str, directory: Path, timeout: float, rounds: int) -> tuple[list[str], int]:
        assert self._server.stdin and self._server.stdout
        print(json.dumps([job, str(directory), timeout, rounds, self._start_up]), file=self._server.stdin, flush=True)
        lines: list[str] = []
        for line in self._server.stdout:
            if line.startswith("ended "):
                _, outcome, peak_bytes = line.split()
                if outcome == "ok":
                    return lines, int(peak_bytes) * RSS_UNIT
                break
            lines.append(line)
        raise ChildProcessError("".join(lines[-1:]).strip())


class _Bnlearn(Peer):
    def __init__(self, rscript: str) -> None:
        self.name, self._command = NAMES["bnlearn"], [rscript, PEER_DIRECTORY / "with_bnlearn.R"]
        self.version, *self.jobs = run_process(*self._command).output.split()

    def _collect_output(self, job: str, directory: Path, timeout: float, rounds: int) -> tuple[list[str], int]:
        completed = run_process(*self._command, job, timeout, rounds, directory=directory)
        return completed.output.splitlines(), completed.peak_bytes


def add_options(parser: argparse.ArgumentParser, default: list[str]) -> None:
    parser.add_argument(
        "--peers",
        nargs="*",
        default=default,
        metavar="NAME[=PROGRAM]",
        help=f"any of {', '.join(NAMES)}, and the python or Rscript that has it (default: %(default)s)",
    )


def start_peers(choices: list[str]) -> list[Peer]:
    """Return the peers that are installed, and say which they are."""
    peers: list[Peer] = []
    for key, _, program in (choice.partition("=") for choice in choices):
        if key not in NAMES:
            sys.exit(f"unknown peer '{key}': choose from {', '.join(NAMES)}")
        try:
            program = shutil.which(program or ("Rscript" if key == "bnlearn" else sys.executable)) or ""
            peers.append(_Bnlearn(program) if key == "bnlearn" else _PythonPeer(key, program))
        except ChildProcessError:
            print(f"{NAMES[key]} was not found, and is skipped.")
    print("Peers:", ", ".join(f"{peer.name} {peer.version}" for peer in peers) or "none")
    return peers


def run_peers(peers: list[Peer], job: str, directory: Path, timeout: float, rounds: int) -> list[Run]:
    """Run `job` on each peer that offers it, stopping each once it cannot beat an earlier one."""
    runs, best = [], inf
    for peer in peers:
        if job in peer.jobs and (run := peer.run_job(job, directory, min(timeout, best), rounds)):
            runs.append(run)
            best = best if run.timed_out else min(best, run.process_seconds)
    return runs


def write_plain_csv(directory: Path, data: Dataset) -> None:
    """Write the coded table for the peers. They take a blank as one more state, and go without weights."""
    columns = [f"v{number}" for number in range(len(data.names))]
    write_codes(directory / "plain.csv", columns, [data.codes])
