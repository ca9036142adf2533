"""A data set encoded as bit sets."""

from functools import cache, cached_property
from math import inf, prod

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.counting.index_kernels import REFERENCE, compute_row_hashes, gather_codes, pack_bitsets
from dmnlang.counting.kernels import MAX_SCOPE_SIZE, compute_marginal_entropies
from dmnlang.counting.state import CHUNK_VECTORS, MAX_BITSET_CELLS, UNCOUNTED, CountState
from dmnlang.counting.weight_groups import assign_bits, group_by_binary_digits, group_by_rounded_weight
from dmnlang.data.dataset import Dataset
from dmnlang.data.deduplication import find_distinct_rows
from dmnlang.jit.vectors import LANES, allocate_scratch, allocate_vectors
from dmnlang.splitmix import hash_splitmix64

MAX_BITSET_STATES = 24
"""A variable with more states gets no bit sets."""
ROW_CHUNK_VECTORS = 32
_BATCH_CELLS = 1 << 19
_TABULATED_COUNTS = 1 << 16
_MAX_DISTINCT_SHARE = 0.9
_HASH_BLOCK_ROWS = 2048
_MIN_SAMPLED_ROWS, _SAMPLED_SHARE = 1 << 16, 1 / 32
"""From this many rows, a hash table of them all misses the processor cache, so a sample is tested for duplicates."""


class BitsetIndex:
    """The rows of a data set, with duplicates merged into integer weights, and a bit set of rows for each state.

    Variables are indexed in name order and all sums are of integers, so no count depends on the order of the data
    set's rows or columns.
    """

    def __init__(self, data: Dataset) -> None:
        self.columns = sorted(range(len(data.names)), key=data.names.__getitem__)
        variables = [data.variables[column] for column in self.columns]
        self.names = [variable.name for variable in variables]
        self.sizes = np.array([len(variable.states) for variable in variables], np.int64)
        self.missing = np.array([-1 if v.missing is None else v.missing for v in variables], np.int64)
        self.answer_sizes = np.maximum(self.sizes - (self.missing >= 0), 1)
        self.total = data.design.effective_size

        source, columns = np.ascontiguousarray(data.codes), np.array(self.columns)
        rows, weights = _merge_duplicate_rows(data, source, columns)
        self.unit = 1.0 if data.design.weights is None else self.total / int(weights.sum())
        padded_row_count = -(-len(rows) // LANES) * LANES
        self.weights = np.zeros(padded_row_count, np.int64)
        self.weights[: len(rows)] = weights
        self.codes = allocate_vectors(len(variables) * padded_row_count // LANES, np.uint16)
        codes, is_every_row = self.codes.reshape(len(variables), padded_row_count), len(rows) == source.shape[1]
        for batch in _split_batches(len(variables), source.shape[1]):
            codes[batch, : len(rows)] = (
                source[columns[batch]] if is_every_row else _gather_rows(source, columns[batch], rows)
            )

        self.exact_bits = data.design.weights is None and data.cases < 1 << 31
        groups = (
            group_by_binary_digits(weights)
            if self.exact_bits
            else group_by_rounded_weight(weights, self.total, hash_rows(codes)[: len(rows)])
        )
        self.word_weights, bit_rows, occupied_bits = assign_bits(groups)
        self._build_bitsets(None if len(groups) == 1 and len(groups[0][1]) == len(rows) else bit_rows, occupied_bits)
        self._weight_groups = None if self.exact_bits else groups
        self.bit_total = sum(weight * len(rows) for weight, rows in groups)
        self._salts = hash_splitmix64(np.arange(1, len(variables) + len(self.bit_weights) + 1, dtype=np.uint64))
        self._max_cells = min(limits.MAX_SEARCH_CELLS, prod(sorted(self.sizes.tolist())[-MAX_SCOPE_SIZE:]))

    @cached_property
    def entropies(self) -> Floats:
        """K · H of each variable."""
        return compute_entropies(self.create_state())

    def _build_bitsets(self, bit_rows: Ints | None, occupied_bits: Codes) -> None:
        """Set the fields of `CountState` that describe the bit sets. If `bit_rows` is None, bit i is row i."""
        sizes, codes = self.sizes, self.codes.reshape(len(self.sizes), -1)
        bitset_counts = np.where(sizes <= MAX_BITSET_STATES, sizes - 1, 0)
        self.first = np.where(sizes <= MAX_BITSET_STATES, bitset_counts.cumsum() - bitset_counts, -1)
        self.bit_weights = np.empty(bitset_counts.sum(), np.int64)
        self.bits = allocate_vectors(len(self.bit_weights) * len(self.word_weights), np.uint64)
        word_weights = self.word_weights.ravel()
        bitsets = self.bits.view(np.uint32).reshape(-1, 2 * len(word_weights))
        variables = np.array([self.first, sizes, self.answer_sizes, np.zeros_like(sizes)]).T.copy()
        for batch in _split_batches(len(sizes), LANES * len(occupied_bits)):
            bit_codes = (
                codes[batch] if bit_rows is None else _gather_rows(codes, np.arange(len(sizes))[batch], bit_rows)
            )
            pack_bitsets(
                bit_codes.reshape(-1, LANES), variables[batch], occupied_bits, word_weights, bitsets, self.bit_weights
            )
        self.reference = variables[:, REFERENCE].copy()

    def estimate_table_work(self, member_count: int) -> float:
        """Return the approximate work of counting one table of so many typical variables, with rounded weights."""
        bitset_work = 12 * len(self.word_weights) * (sum(self.sizes.tolist()) / len(self.sizes) - 0.5) ** member_count
        return 200 + min(bitset_work, len(self.weights) / 2)

    def create_state(self, cache_slot_count: int = 1, *, rounded: bool = False) -> CountState:
        """Return the arrays that the counting kernels take. Each thread needs its own state.

        A `rounded` state counts with the rounded sampling weights, which the bit sets have.
        """
        entropy_cache = np.zeros(2 << (cache_slot_count - 1).bit_length(), np.int64)
        unit, weights = self.unit, self.weights
        if rounded and self._weight_groups:
            unit, weights = self.total / self.bit_total, np.zeros_like(weights)
            for weight, rows in self._weight_groups:
                weights[rows] += weight
        row_cells = allocate_vectors(ROW_CHUNK_VECTORS, np.uint16, np.empty)
        return CountState(
            total=float(self.total),
            unit=unit,
            sizes=self.sizes,
            answer_sizes=self.answer_sizes,
            codes=self.codes,
            weights=weights,
            reference=self.reference,
            first=self.first,
            bits=self.bits,
            word_weights=self.word_weights,
            exact_bits=self.exact_bits or rounded,
            bit_total=self.bit_total,
            n_log_n=_tabulate_n_log_n()[: 1 + int(self.total) if unit == 1 else 1],
            salts=self._salts.view(np.int64),
            cache_keys=entropy_cache,
            cache_values=entropy_cache.view(np.float64),
            conjunction_cache=np.zeros(len(entropy_cache) if self.exact_bits or rounded else 2, np.int64),
            table=allocate_scratch(self._max_cells + 1, np.int64),
            row_cells=row_cells,
            packed_row_cells=row_cells.reshape(-1).view(np.int64),
            masks=allocate_vectors(CHUNK_VECTORS, np.uint64, np.empty),
            conjunctions=np.empty((UNCOUNTED + 1, MAX_BITSET_CELLS), np.int64),
            spare_table=np.empty(MAX_BITSET_CELLS, np.int64),
            work=0,
        )


def compute_entropies(state: CountState) -> Floats:
    entropies = np.empty(len(state.sizes))
    compute_marginal_entropies(state, np.empty(1, np.int64), entropies)
    return entropies


@cache
def _tabulate_n_log_n() -> Floats:
    counts = np.arange(_TABULATED_COUNTS, dtype=np.float64)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


def _split_batches(variable_count: int, row_count: int) -> list[slice]:
    step = max(8, _BATCH_CELLS // max(row_count, 1))
    return [slice(start, start + step) for start in range(0, variable_count, step)]


def _gather_rows(codes: Codes, columns: Ints, rows: Ints) -> Codes:
    """Return the `codes` (variables × rows) of `columns` and `rows`."""
    gathered = np.empty((len(columns), len(rows)), codes.dtype)
    gather_codes(codes, columns, rows, gathered)
    return gathered


def _merge_duplicate_rows(data: Dataset, codes: Codes, columns: Ints) -> tuple[Ints, Ints]:
    """Return the index and total weight of each distinct row. Sampling weights become fixed-point integers.

    Unweighted rows are left as they are if few are duplicates: gathering the others would cost more than it saves.
    """
    row_count = codes.shape[1]
    max_distinct_count = _MAX_DISTINCT_SHARE * row_count if data.design.row_weights is None else inf
    if row_count >= _MIN_SAMPLED_ROWS and data.design.row_weights is None:
        hashes = hash_rows(codes, columns)
        if len(np.unique(hashes[hashes < _SAMPLED_SHARE])) > _SAMPLED_SHARE * max_distinct_count:
            return np.arange(row_count), np.ones(row_count, np.int64)
    rows, groups = find_distinct_rows(codes, [len(variable.states) for variable in data.variables])
    if len(rows) > max_distinct_count:
        return np.arange(row_count), np.ones(row_count, np.int64)
    weights = np.zeros(len(rows), np.int64)
    np.add.at(weights, groups, data.design.quantize_weights())
    return rows[weights > 0], weights[weights > 0]


def hash_rows(codes: Codes, variables: Ints | None = None) -> Floats:
    """Return for each row a pseudorandom number in [0, 1) that depends only on its codes of `variables`, or of all."""
    hashes, keys = np.empty(codes.shape[1]), np.empty(_HASH_BLOCK_ROWS, np.uint64)
    compute_row_hashes(codes, np.arange(len(codes)) if variables is None else variables, keys, hashes)
    return hashes
