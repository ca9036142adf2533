"""A cached kernel is reused exactly when nothing that it was compiled from has changed."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from dmnlang.arrays import Floats
from dmnlang.jit import kernel, subroutine
{import_statement}

@subroutine
def scale_value(value: float) -> float:
    return {factor} * value

@kernel
def sum_scaled(values: Floats, start: int) -> float:
    total = 0.0
    for index in range(start, len(values)):
        total += scale_value(values[index])
    return total
"""
IMPORT_FORMS = [
    ("from toy.constants import FACTOR", "FACTOR"),
    ("from toy.constants import FACTOR as ALIAS", "ALIAS"),
    ("lazy from toy.constants import FACTOR", "FACTOR"),
    ("from .constants import FACTOR", "FACTOR"),
    ("from .constants import *", "FACTOR"),
    ("from . import constants", "constants.FACTOR"),
    ("lazy from . import constants", "constants.FACTOR"),
    ("import toy.constants", "toy.constants.FACTOR"),
    ("lazy import toy.constants as constants", "constants.FACTOR"),
    ("from .derived import FACTORS", "FACTORS[1]"),
    ("from .derived import get_factor", "get_factor()"),
]
DERIVED = """
import numpy
from dmnlang.jit import subroutine
from .constants import FACTOR

FACTORS = numpy.array([0, FACTOR])

@subroutine
def get_factor() -> int:
    return FACTOR
"""
MAIN = """
import importlib, sys, numpy
for name in sys.argv[1:]:
    print(importlib.import_module(f"toy.{name}").sum_scaled(numpy.arange(5.0), 2))
print("numba" in sys.modules)
"""


@pytest.fixture
def run_kernels(tmp_path):
    """Run one kernel for each import form in a new process. Return their results, and whether any was compiled."""
    package = tmp_path / "toy"
    package.mkdir()

    def run_in_subprocess(forms=IMPORT_FORMS[:1], constant=2, cache_directory="cache"):
        sources = {
            f"kernel_{index}": KERNEL.format(import_statement=statement, factor=factor)
            for index, (statement, factor) in enumerate(forms)
        }
        for name, text in (sources | {"__init__": "", "constants": f"FACTOR = {constant}", "derived": DERIVED}).items():
            (package / f"{name}.py").write_text(text)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache_directory)}
        command = [sys.executable, "-B", "-c", MAIN, *sources]
        *results, compiled = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
        return [float(result) for result in results], compiled == "True"

    return run_in_subprocess


def test_changed_constant_recompiles_under_each_import_form(run_kernels):
    form_count = len(IMPORT_FORMS)
    assert run_kernels(IMPORT_FORMS, constant=2) == ([18] * form_count, True)
    assert run_kernels(IMPORT_FORMS, constant=2) == ([18] * form_count, False)
    assert run_kernels(IMPORT_FORMS, constant=3) == ([27] * form_count, True)


def test_changed_subroutine_recompiles_its_caller(run_kernels):
    assert run_kernels([("", "2")]) == ([18], True)
    assert run_kernels([("", "3")]) == ([27], True)


def test_corrupt_machine_code_is_recompiled(run_kernels, tmp_path):
    run_kernels()
    (entry,) = (tmp_path / "cache/dmnlang").iterdir()
    for corrupt in (b"", entry.read_bytes()[:-40] + b"\xff" * 40):
        entry.write_bytes(corrupt)
        assert run_kernels() == ([18], True)


def test_kernel_runs_without_a_writable_cache(run_kernels):
    assert run_kernels(cache_directory="toy/constants.py") == ([18], True)
