"""The passes of the full search that follow RML+: descent, clique insertion and annealing.

Each pass has a budget of counted work, so its result is reproducible.
"""

from collections.abc import Sequence
from math import inf

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats, Sets, Words
from dmnlang.graphs.chordal import Clique, Link, is_complete
from dmnlang.learning.search.chordal.annealing_kernels import run_annealing_moves
from dmnlang.learning.search.chordal.descent_kernels import RefinementState, continue_descent, rank_candidate_neighbors
from dmnlang.learning.search.chordal.graph_kernels import LINKS, OBJECTIVE, SCORE_TOLERANCE_BITS
from dmnlang.learning.search.chordal.insertion_kernels import insert_clique
from dmnlang.learning.search.chordal.search import ChordalSearch
from dmnlang.model.fit_metadata import StepKind
from dmnlang.progress import get_observer
from dmnlang.splitmix import hash_splitmix64

CANDIDATE_NEIGHBOR_COUNT, TOP_NEIGHBOR_COUNT = 16, 3
MIN_PASS_WORK, PASS_WORK_PER_LINK = 100_000, 3_000
"""The base budget of a pass is the larger of these."""
MIN_ANNEALING_WORK = 400_000
INSERTION_WORK_PER_PAIR, MAX_INSERTION_WORK_PER_LINK = 350, 20_000
"""Inserting interactions gets more work if many pairs are dependent, since their links obstruct each other."""
EXTENSION_SHARE = 0.002
"""Insertions that shorten the description by this share earn their budget again."""
WEAK_SHARE, STRONG_SHARE, MAX_ANNEALING_WORK_PER_LINK = 0.33, 0.55, 130_000
"""Annealing gets more work as the share of the bits that the links save spans this range: the stronger the
dependences, the more a poor local optimum loses."""
MAX_EXTRA_ANNEALING_WORK = 40_000_000
EFFORT_LINK_COUNTS, EFFORT_WORKS = (0, 160, 2200), (0, 5e8, 1.5e9)
"""The annealing work per unit of `effort` is interpolated between these points."""
MAX_GREEDY_WORK_PER_LINK = 10_000
"""A shorter run could not repair an uphill move, so it has temperature 0. Longer runs start hotter."""
MAX_TEMPERATURE, EFFORT_TEMPERATURE, MAX_MOVE_COST = 0.7, 0.4, 4.0
"""Multiples of the mean gain per link. The long runs of `effort` do best from a lower temperature."""


class Refinement:
    """Improves the graph of a search by local moves."""

    def __init__(self, search: ChordalSearch, pairs: Sets, costs: Floats, hidden: Sequence[Clique], seed: int) -> None:
        """`pairs` are the links that would improve the empty graph, and `costs` their changes to the objective."""
        self.search, self.graph, self.hidden = search, search.state, set(hidden)
        variable_count, word_count = self.graph.adjacent.shape
        candidate_neighbors = np.full((variable_count, CANDIDATE_NEIGHBOR_COUNT), -1, np.int32)
        self._candidate_costs, self._pair_count = np.full(candidate_neighbors.shape, inf), len(pairs)
        rank_candidate_neighbors(pairs, costs, candidate_neighbors, self._candidate_costs)
        self.state = RefinementState(
            graph=self.graph,
            candidate_neighbors=candidate_neighbors,
            linkable=np.arange(variable_count),
            rng_state=hash_splitmix64(np.array([seed + 1], np.uint64)),
            dirty=np.zeros(word_count, np.uint64),
            toggled=np.zeros((variable_count, word_count), np.uint64),
            selected=np.empty(word_count, np.uint64),
            queue=np.empty(variable_count + 1, np.int64),
            path=np.empty(variable_count, np.int64),
            random_members=np.empty(4, np.int64),
            plans=np.empty((2, 2 * limits.MAX_INTERACTION_ORDER), np.int64),
            was_obstructed=False,
        )

    def insert_cliques(self, interactions: Sequence[Clique], is_exhaustive: bool) -> None:
        """Descend, then insert `interactions` and the links that would close chordless cycles."""
        self._find_local_optimum()
        base_work, link_count = inf if is_exhaustive else self._get_base_work(), self.search.totals[LINKS]
        pair_work = min(INSERTION_WORK_PER_PAIR * self._pair_count, MAX_INSERTION_WORK_PER_LINK * link_count)
        self._insert_sets(interactions, max(base_work, pair_work), "interaction")
        if not self.graph.uses_available_cases:
            self._insert_sets(self._list_distant_pairs(), base_work, "refinement")

    def anneal_graph(self, interactions: Sequence[Clique], effort: float) -> None:
        """Anneal briefly, then for as long as `effort` allows, and retry `interactions`."""
        if self.graph.uses_available_cases:  # annealing needs an objective that is a function of the graph
            return
        totals = self.search.totals
        strength = np.interp(-totals[OBJECTIVE] / (self.graph.entropies.sum() + 1), (WEAK_SHARE, STRONG_SHARE), (0, 1))
        work = min(MAX_ANNEALING_WORK_PER_LINK * totals[LINKS] * strength**2, MAX_EXTRA_ANNEALING_WORK)
        self._run_annealing(max(work, self._get_base_work(), MIN_ANNEALING_WORK), MAX_TEMPERATURE)
        if effort:
            self._run_annealing(effort * np.interp(totals[LINKS], EFFORT_LINK_COUNTS, EFFORT_WORKS), EFFORT_TEMPERATURE)
        self._insert_sets(interactions, inf if effort else 0, "interaction")

    def _get_base_work(self) -> float:
        return max(PASS_WORK_PER_LINK * float(self.search.totals[LINKS]), MIN_PASS_WORK)

    def _find_local_optimum(self) -> None:
        """Descend from the result of RML+, which no single addition improves."""
        adjacent = self.graph.adjacent.copy()
        is_dirty = np.packbits(adjacent.any(axis=1), bitorder="little")
        self.state.dirty.view(np.uint8)[: len(is_dirty)] = is_dirty
        while not continue_descent(self.state):
            get_observer().advance("refining", self.search.totals[LINKS], None)
        self.search.record_step("refinement", _list_links(adjacent ^ self.graph.adjacent))

    def _insert_sets(self, sets: Sequence[Clique], work: float, kind: StepKind) -> None:
        """Try to insert each set as a clique. Once `work` is spent, try only hidden sets and isolated variables."""
        search, counter = self.search, self.graph.counter
        work_limit = counter.work + work
        work_per_bit = work / (EXTENSION_SHARE * (self.graph.entropies.sum() + search.totals[OBJECTIVE]) + 1)
        for done, members in enumerate(sets, 1):
            is_tried = counter.work < work_limit or members in self.hidden or not any(search.graph[v] for v in members)
            if is_tried and not is_complete(search.graph, members):
                objective = search.totals[OBJECTIVE]
                if insert_clique(self.state, np.array(members)):
                    work_limit += work_per_bit * (objective - search.totals[OBJECTIVE])
                    search.record_step(kind, search.list_toggled_links())
                get_observer().advance("inserting cliques", done, len(sets))

    def _list_distant_pairs(self) -> list[Clique]:
        """Return strongly dependent pairs with no common neighbor, strongest first."""
        adjacent, partners = self.graph.adjacent, self.state.candidate_neighbors[:, :TOP_NEIGHBOR_COUNT]
        x, ranks = np.nonzero(partners >= 0)
        order = np.argsort(self._candidate_costs[x, ranks], kind="stable")
        pairs = np.sort(np.column_stack([x, partners[x, ranks]]))[order]
        is_distant = ~(adjacent[pairs[:, 0]] & adjacent[pairs[:, 1]]).any(axis=1)
        return list(dict.fromkeys(map(tuple, pairs[is_distant].tolist())))

    def _run_annealing(self, work: float, max_temperature: float) -> None:
        """Anneal for this much `work`, and keep the result if it is better."""
        graph, counter, totals = self.graph, self.graph.counter, self.search.totals
        if not totals[LINKS]:
            return
        self.state.linkable = np.flatnonzero(graph.adjacent.any(axis=1) | (self.state.candidate_neighbors[:, 0] >= 0))
        adjacent, before, mean_gain = graph.adjacent.copy(), totals.copy(), abs(totals[OBJECTIVE]) / totals[LINKS]
        work_range = MAX_GREEDY_WORK_PER_LINK, MAX_ANNEALING_WORK_PER_LINK
        temperature = mean_gain * np.interp(work / totals[LINKS], work_range, (0, max_temperature))
        work_limit = counter.work + int(work)
        while (remaining := work_limit - counter.work) > 0:
            run_annealing_moves(self.state, work_limit, temperature * remaining / work, MAX_MOVE_COST * mean_gain)
            get_observer().advance("annealing", work - remaining, work)
        if totals[OBJECTIVE] < before[OBJECTIVE] - SCORE_TOLERANCE_BITS:
            self.search.record_step("refinement", _list_links(adjacent ^ graph.adjacent))
        else:
            graph.adjacent[:], totals[:] = adjacent, before


def _list_links(bit_sets: Words) -> list[Link]:
    rows, words = np.nonzero(bit_sets)
    indices, bits = np.nonzero(bit_sets[rows, words, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1))
    pairs = zip(rows[indices].tolist(), (64 * words[indices] + bits).tolist(), strict=True)
    return [(x, y) for x, y in pairs if x < y]
