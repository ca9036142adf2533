import collections
from math import log2

import numpy as np
import pytest
from simulated import make_dataset

from dmnlang.counting.counter import ContingencyCounter
from dmnlang.counting.kernels import compute_complete_case_gain, compute_entropy_bits
from dmnlang.distribution.information import compute_conditional_information
from dmnlang.jit import kernel


@kernel
def compute_entropy(state: object, members: object) -> float:
    return compute_entropy_bits(state, members, len(members))


@kernel
def compute_gain(state: object, members: object) -> float:
    return compute_complete_case_gain(state, members, len(members))


def count_naively(data, columns):
    weights = np.ones(data.codes.shape[1]) if data.design.row_weights is None else data.design.row_weights
    table = collections.Counter()
    for row, weight in zip(data.codes[columns].T.tolist(), weights, strict=True):
        table[tuple(row)] += weight
    return table


@pytest.mark.parametrize("rows", [1, 70, 3000, 40_000])
@pytest.mark.parametrize("kind", ["plain", "counts", "huge counts", "weights", "both"])
def test_tables_and_entropies_match_a_pass_over_the_rows(rows, kind):
    rng = np.random.default_rng(rows)
    sizes = [1, 2, 2, 2, 3, 3, 5, 30, 300]
    columns = [rng.choice(size, rows, p=rng.dirichlet(np.ones(size))) for size in sizes]
    fields = {}
    if kind in ("counts", "huge counts", "both"):
        fields["counts"] = rng.integers(1, 10**10 if kind == "huge counts" else 50, rows)
    if kind in ("weights", "both"):
        fields["weights"] = rng.lognormal(size=rows)
    data = make_dataset(columns, sizes, names=list("ihgfedcba"), **fields)
    counter = ContingencyCounter(data)
    for _ in range(8):
        members = rng.permutation(len(sizes))[: rng.integers(1, 5)]
        expected = count_naively(data, [counter.columns[member] for member in members])
        table = counter.count_table(members)
        assert {cell: table[cell] for cell in expected} == pytest.approx(dict(expected), rel=1e-9)
        assert table.sum() == pytest.approx(data.design.effective_size)
        bits = -sum(n * log2(n / data.design.effective_size) for n in expected.values())
        assert compute_entropy(counter.state, members) == pytest.approx(
            bits, rel=1e-9, abs=1e-12 * data.design.effective_size
        )


@pytest.mark.parametrize("rows", [70, 40_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_complete_case_gains_match_the_table_without_blanks(rows, weighted):
    rng = np.random.default_rng(rows)
    sizes = [2, 2, 3, 3, 5, 30]
    columns = rng.integers(np.array(sizes)[:, None], size=(len(sizes), rows))
    is_blank = rng.random(columns.shape) < np.array([0, 0.7, 0, 0.2, 0.2, 0.1])[:, None]
    data = make_dataset(np.where(is_blank, -1, columns), sizes, weights=rng.lognormal(size=rows) if weighted else None)
    counter = ContingencyCounter(data)
    for _ in range(20):
        members = rng.permutation(len(sizes))[: rng.integers(2, 5)]
        table = data.count_table(members.tolist())[tuple(slice(sizes[member]) for member in members)]
        assert compute_gain(counter.state, members) == pytest.approx(compute_conditional_information(table), abs=1e-6)


def test_tables_of_over_65_535_cells_match_a_pass_over_the_rows():
    rng, sizes = np.random.default_rng(0), [50, 60, 30]
    columns = np.where(rng.random((3, 3000)) < 0.1, -1, rng.integers(np.array(sizes)[:, None], size=(3, 3000)))
    data = make_dataset(columns, sizes)
    counter, table = ContingencyCounter(data), data.count_table([0, 1, 2])
    assert (counter.count_table([0, 1, 2]) == table).all()
    assert compute_gain(counter.state, np.arange(3)) == pytest.approx(
        compute_conditional_information(table[:-1, :-1, :-1])
    )


@pytest.mark.parametrize(("variable_count", "expected_rows"), [(4, 81), (30, 70_000)])
def test_a_long_table_is_merged_only_if_it_has_duplicates(variable_count, expected_rows):
    data = make_dataset(np.random.default_rng(0).integers(3, size=(variable_count, 70_000)))
    counter = ContingencyCounter(data)
    assert np.count_nonzero(counter.cases.weights) == expected_rows
    assert (counter.count_columns([3, 0, 2]) == data.count_table([3, 0, 2])).all()


def test_approximate_weights_agree_between_bit_sets_and_rows_and_are_close_to_the_exact_ones():
    rng = np.random.default_rng(0)
    data = make_dataset(
        [rng.integers(size, size=20_000) for size in (2, 3, 40, 99)], weights=rng.lognormal(size=20_000)
    )
    counter = ContingencyCounter(data).approximate_weights()
    by_bitsets, by_rows = counter.count_columns([0, 1]), counter.count_columns([0, 1, 2]).sum(axis=2)
    assert by_bitsets == pytest.approx(by_rows, rel=1e-12)
    assert by_bitsets == pytest.approx(data.count_table([0, 1]), rel=0.01)
