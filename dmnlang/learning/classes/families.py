"""A chordal graph as one family of parents and child for each variable."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints
from dmnlang.distribution.structure import Scope
from dmnlang.graphs.chordal import Graph, Link, build_graph, build_junction_forest, sort_link
from dmnlang.learning.classes.counting_kernels import LabeledCases, count_families


class LinkGraph(NamedTuple):
    neighbors: Graph
    """A chordal graph."""
    trends: frozenset[Link] = frozenset()
    """Its links, lower end first, that have one pooled association term instead of a pooled table."""


@dataclass(frozen=True, eq=False)
class Families:
    """Scope i is (*parents of i, i). The tables are concatenated, with the last variable varying fastest."""

    sizes: Ints
    scopes: tuple[Scope, ...]
    elimination_order: tuple[int, ...] = ()
    """Each child before its parents."""
    trend_counts: tuple[int, ...] = ()
    """The number of trend links in each family, which go to its last parents."""

    @staticmethod
    def from_graph(graph: LinkGraph, sizes: Ints) -> Families:
        """Direct the links of a chordal graph along a perfect order, so that each variable's parents are complete."""
        forest = build_junction_forest(graph.neighbors)
        assert forest is not None, "the graph must be chordal"
        scopes: dict[int, Scope] = {}
        trend_counts = [0] * len(sizes)
        for clique, separator in zip(forest.cliques, forest.separators, strict=True):
            family = separator
            for child in sorted(set(clique).difference(separator)):
                trend_parents = [parent for parent in family if sort_link((parent, child)) in graph.trends]
                table_parents = (parent for parent in family if parent not in trend_parents)
                scopes[child], trend_counts[child] = (*table_parents, *trend_parents, child), len(trend_parents)
                family = (*family, child)
        return Families(
            sizes, tuple(scopes[child] for child in range(len(sizes))), tuple(reversed(scopes)), tuple(trend_counts)
        )

    def build_graph(self) -> LinkGraph:
        """The inverse of `from_graph`."""
        trends = (
            sort_link((parent, scope[-1]))
            for scope, count in zip(self.scopes, self.trend_counts, strict=True)
            for parent in scope[-1 - count : -1]
        )
        return LinkGraph(build_graph(len(self.scopes), self.scopes), frozenset(trends))

    @cached_property
    def members(self) -> Ints:
        return np.fromiter(chain.from_iterable(self.scopes), np.int64)

    @cached_property
    def scope_starts(self) -> Ints:
        return np.fromiter(accumulate(map(len, self.scopes), initial=0), np.int64)

    @cached_property
    def offsets(self) -> Ints:
        """The first cell of each family, followed by the total cell count."""
        return np.append(0, np.multiply.reduceat(self.sizes[self.members], self.scope_starts[:-1]).cumsum())

    @property
    def cell_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def link_count(self) -> int:
        return len(self.members) - len(self.scopes)

    @property
    def parameter_count(self) -> int:
        """The number of free parameters in the pooled tables and trends."""
        sizes = self.sizes.tolist()
        return sum(
            prod(sizes[parent] for parent in scope[: -1 - count]) * (sizes[scope[-1]] - 1) + count
            for scope, count in zip(self.scopes, self.trend_counts, strict=True)
        )

    @cached_property
    def child_states(self) -> Ints:
        """For each cell, the index of its child's state among the states of all variables."""
        cell_counts = np.diff(self.offsets)
        first_states, sizes, starts = (
            np.repeat(values, cell_counts)
            for values in (self.sizes.cumsum() - self.sizes, self.sizes, self.offsets[:-1])
        )
        return first_states + (np.arange(self.cell_count) - starts) % sizes

    @cached_property
    def _row_lengths(self) -> Ints:
        return np.repeat(self.sizes, np.diff(self.offsets) // self.sizes)

    def normalize_tables[T: np.floating](self, tables: NDArray[T]) -> NDArray[T]:
        """Scale `tables`, of shape (cells + 1, classes), so that each row of a family and the shares sum to 1."""
        lengths = self._row_lengths
        totals = np.add.reduceat(tables[:-1], lengths.cumsum() - lengths).repeat(lengths, axis=0)
        return np.vstack([tables[:-1] / totals, tables[-1] / tables[-1].sum()])

    def find_cells(self, states: Sequence[int] | Ints) -> Ints:
        """Return the cell of each family in which the variables have these `states`."""
        sizes, codes, cells = self.sizes.tolist(), list(map(int, states)), []
        for scope in self.scopes:
            cell = 0
            for variable in scope:
                cell = cell * sizes[variable] + codes[variable]
            cells.append(cell)
        return self.offsets[:-1] + np.array(cells, np.int64)

    def count_labeled(self, cases: LabeledCases) -> Floats:
        """Return the counts by cell and class, followed by a row with the class totals."""
        counts = np.empty((self.cell_count + 1, cases.class_count))
        count_families(cases, self.scope_starts, self.members, self.offsets, counts.ravel())
        counts[-1] = np.bincount(cases.classes, cases.weights, cases.class_count)
        return counts
