"""Decides exactly whether a graph has treewidth at most k, by Tamaki's positive-instance driven search.

The search (Tamaki 2017) builds, from the leaves up, only those parts of a tree decomposition that are
feasible. Sets of nodes are the bits of integers.

A *block* is a connected set whose neighborhood is a minimal separator. Of the components that a separator
leaves and that touch all of it, the one with the lowest node is *outbound*, and the others are *inbound*. A
*potential maximal clique* is a set that some minimal triangulation has as a maximal clique.
"""

from collections.abc import Generator, Iterator

import numpy as np

from dmnlang.graphs.chordal import Graph

type Component = tuple[int, int]
"""A connected set, and its neighborhood."""


def _iterate_nodes(members: int) -> Iterator[int]:
    while members:
        lowest = members & -members
        yield lowest.bit_length() - 1
        members ^= lowest


class _OutboundBlocks:
    """Outbound blocks, kept in arrays so that a query filters all of them in one vectorized pass."""

    def __init__(self, node_count: int) -> None:
        self.word_count = -(-node_count // 64)
        self.separators: dict[int, int] = {}
        """Each block's separator, by the block."""
        self.blocks: list[Component] = []
        self.arrays = np.zeros((2, self.word_count, 64), np.uint64)

    def _convert_to_words(self, members: int) -> np.ndarray:
        return np.frombuffer(members.to_bytes(8 * self.word_count, "little"), "<u8")

    def add_block(self, block: int, separator: int) -> bool:
        """Return whether the block is new."""
        if block in self.separators:
            return False
        if len(self.blocks) == self.arrays.shape[2]:
            self.arrays = np.concatenate([self.arrays, self.arrays], axis=2)
        self.arrays[:, :, len(self.blocks)] = self._convert_to_words(block), self._convert_to_words(separator)
        self.separators[block] = separator
        self.blocks.append((block, separator))
        return True

    def find_superblocks(self, block: int, separator: int, max_size: int) -> list[Component]:
        """Return the blocks that contain `block` and whose separator has a union with `separator` within `max_size`."""
        blocks, separators = self.arrays[:, :, : len(self.blocks)]
        sizes = np.bitwise_count(separators | self._convert_to_words(separator)[:, None]).sum(axis=0, dtype=np.uint16)
        candidates = np.flatnonzero(sizes <= max_size)
        contains_block = ~(self._convert_to_words(block)[:, None] & ~blocks[:, candidates]).any(axis=0)
        return [self.blocks[index] for index in candidates[contains_block].tolist()]


class _TreewidthSolver:
    def __init__(self, graph: Graph, width: int) -> None:
        self.neighbors = [sum(1 << other for other in neighbors) for neighbors in graph]
        self.all_nodes = (1 << len(graph)) - 1
        self.width = width
        self.outbound = _OutboundBlocks(len(graph))
        self.feasible: dict[int, tuple[int, list[int]]] = {}
        """For each inbound block that can be eliminated within the width: its top clique and blocks below."""
        self.queue: list[Component] = []
        self.pending_cliques: dict[int, list[tuple[int, int, list[int]]]] = {}
        """Cliques with their outlets and the blocks below them, by a block not yet known to be feasible."""
        self.visited: set[int] = set()

    def find_components(self, removed: int) -> list[Component]:
        """Return the components that are left without `removed`, by their lowest nodes."""
        neighbors, remaining, components = self.neighbors, self.all_nodes & ~removed, []
        while remaining:
            before, reached, frontier = remaining, 0, remaining & -remaining
            while frontier:
                remaining ^= frontier
                while frontier:
                    node = frontier.bit_length() - 1
                    reached |= neighbors[node]
                    frontier ^= 1 << node
                frontier = reached & remaining
            components.append((before ^ remaining, reached & removed))
        return components

    def is_potential_clique(self, members: int, components: list[Component]) -> bool:
        """Return whether each pair is linked or touches one component (Bouchitté and Todinca 2001)."""
        for node in _iterate_nodes(members):
            joined = self.neighbors[node] | 1 << node
            for _, separator in components:
                if separator >> node & 1:
                    joined |= separator
            if members & ~joined:
                return False
        return True

    def process_candidate(self, members: int) -> Component | None:
        """Resolve `members` if it is a potential maximal clique; else return its outbound block, if any."""
        if members in self.visited or members.bit_count() > self.width + 1:
            return None
        self.visited.add(members)
        components = self.find_components(members)
        for component in components:
            if component[1] == members:
                return component
        if self.is_potential_clique(members, components):
            outlet = self._find_outlet(members, components)
            self.resolve_clique(members, outlet, [block for block, separator in components if separator & ~outlet])
        return None

    def _find_outlet(self, clique: int, components: list[Component]) -> int:
        """Return the largest separator of an outbound block adjacent to `clique`: the side on which the root lies."""
        outlet = 0
        for block, separator in components:
            opposite_nodes = clique & ~separator
            for other, other_separator in components:
                if other != block and (other_separator == separator or other_separator & ~separator):
                    opposite_nodes |= other
            if block & -block < opposite_nodes & -opposite_nodes and separator.bit_count() > outlet.bit_count():
                outlet = separator
        return outlet

    def resolve_clique(self, clique: int, outlet: int, child_blocks: list[int]) -> None:
        """Mark the block of `clique` and `child_blocks` feasible, or defer it until all of `child_blocks` are."""
        merged = clique & ~outlet
        for block in child_blocks:
            if block not in self.feasible:
                self.pending_cliques.setdefault(block, []).append((clique, outlet, child_blocks))
                return
            merged |= block
        if merged not in self.feasible:
            self.feasible[merged] = clique, child_blocks
            self.queue.append((merged, outlet))

    def _register_outbound_block(self, outbound: Component | None) -> None:
        """Store a new outbound block, and try its separator extended by each member's neighbors in the block."""
        if outbound and outbound[1].bit_count() <= self.width and self.outbound.add_block(*outbound):
            block, separator = outbound
            for node in _iterate_nodes(separator):
                self._try_clique(separator | self.neighbors[node] & block)

    def _try_clique(self, members: int) -> None:
        if self.process_candidate(members):
            self.visited.remove(members)  # It may still occur as a union of separators.

    def iterate_steps(self) -> Iterator[None]:
        """Search until the entire graph is feasible or nothing is left to try; yield after each step."""
        for node, neighbors in enumerate(self.neighbors):
            self._try_clique(neighbors | 1 << node)
            yield
        while self.queue and self.all_nodes not in self.feasible:
            block, separator = self.queue.pop()
            for arguments in self.pending_cliques.pop(block, ()):
                self.resolve_clique(*arguments)
            for _, other in self.outbound.find_superblocks(block, separator, self.width + 1):
                self._register_outbound_block(self.process_candidate(separator | other))
                yield
            self._register_outbound_block(self.process_candidate(separator))
            yield

    def extract_order(self) -> list[int]:
        reversed_order: list[int] = []
        blocks = [self.all_nodes]
        for block in blocks:
            clique, child_blocks = self.feasible[block]
            reversed_order += _iterate_nodes(clique & block)
            blocks += child_blocks
        return reversed_order[::-1]


def decide_width(graph: Graph, width: int) -> Generator[None, None, list[int] | None]:
    """Return an elimination order of a connected graph of width at most `width`, or None if there is none.

    This can take exponential time, so it is a generator that yields after each small step.
    """
    solver = _TreewidthSolver(graph, width)
    yield from solver.iterate_steps()
    return solver.extract_order() if solver.all_nodes in solver.feasible else None
