"""The experiments of Beygelzimer and Rish run, draw their figures, and show what the paper says.

Those written in the language assert their own claims, and test_examples.py runs them.
"""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(tmp_path):
    def run_script(name):
        script = shutil.copy(EXAMPLES / name, tmp_path)
        result = runpy.run_path(script)
        figures = list((tmp_path / "output").glob("*.svg"))
        assert figures and all("<svg" in figure.read_text() for figure in figures)
        return result

    return run_script


def test_a_core_is_close_to_its_network_and_much_narrower(run_example):
    pairs, cores = run_example("close_distributions.py")["experiments"].values()
    assert abs(np.corrcoef(pairs.T)[0, 1]) < 0.3
    assert np.median(cores[:, 0]) < 0.05 and np.median(cores[:, 1]) >= 2


def test_one_more_edge_adds_at_most_one_and_mostly_nothing(run_example):
    result = run_example("small_graphs.py")
    increases = np.concatenate(result["increases"])
    assert set(increases) == {0, 1} and increases.mean() < 0.5
    assert result["dags"].total() == 2**28
    assert all(max(counts) <= 6 * 2**width for width, counts in result["group_parameters_by_treewidth"]().items())


def test_a_graph_and_its_complement_are_not_both_narrow(run_example, capsys):
    run_example("complement.py")
    rows = np.loadtxt(capsys.readouterr().out.splitlines()[1:])
    assert len(rows) == 9 and (rows[:, 3] >= rows[:, 4]).all()
