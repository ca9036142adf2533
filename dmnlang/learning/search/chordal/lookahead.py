"""Xiang and Lee's RML+: greedy search that adds one link per step and, at a local optimum, several."""

from collections.abc import Iterable, Sequence
from itertools import batched
from math import comb, e, isqrt, log2
from time import process_time

import numpy as np
from numpy.typing import NDArray

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.graphs.chordal import Clique
from dmnlang.learning.interactions.budget import SMALL_WORK_BUDGET, WorkModel
from dmnlang.learning.interactions.scores import create_nominal_scores
from dmnlang.learning.interactions.screening import LaneLayout, Screener
from dmnlang.learning.interactions.sharding import ScanMonitor, plan_waves
from dmnlang.learning.search.chordal.graph_kernels import LINKS, X, Y
from dmnlang.learning.search.chordal.lookahead_kernels import (
    APPLIED,
    DONE,
    PAUSED,
    add_single_links,
    apply_best_candidate,
    enumerate_candidates,
    list_extensions,
    mark_dirty,
    score_sets,
)
from dmnlang.learning.search.chordal.lookahead_state import LookaheadLevel
from dmnlang.learning.search.chordal.search import ChordalSearch
from dmnlang.model.fit_metadata import NamedLink, StepKind
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer

SHARDS_PER_BATCH = 16
MAX_UNSCREENED_WORK, LAYOUT_WORK_PER_CODE = 2e6, 3
"""Sets are scored exactly, without a screen, if that takes less work than this plus that of building a layout."""

type Prefixes = tuple[Sets, Floats, Ints]
"""Sets to extend by a variable of another component, the bits that it must save, and the first lane to try."""


class Lookahead:
    """Holds a heap of improving steps for each number of links. The search's graph must be empty at construction."""

    def __init__(self, search: ChordalSearch, interactions: Sequence[Clique] | None = None) -> None:
        """`interactions` are the best sets of a scan. They replace a long scan of all unlinked triples."""
        self.search, self.graph, self.interactions = search, search.state, interactions
        self.component = np.arange(len(search.names))
        self.addable = np.zeros_like(self.graph.adjacent)
        self.levels: dict[int, LookaheadLevel] = {}
        self.layout: LaneLayout | None = None
        self._work_model = WorkModel.from_index(search.cases)
        order = np.lexsort((search.cases.entropies.round(6), search.cases.sizes))
        self._sorted_variables = order[self.graph.sizes[order] > 1]
        single = self._get_level(1)
        self.pairs = single.candidates[: single.count].copy(), single.costs[: single.count].copy()
        """The links that would improve the empty graph, and their costs."""

    def run_search(self, max_link_count: int) -> None:
        """Run Algorithm 1: after any successful step of several links, return to single links."""
        for max_step_size in range(1, max_link_count + 1):
            links = max_step_size
            while links <= max_step_size:
                if links == 1:
                    self._add_single_links()
                links = 1 if links > 1 and self._add_link_sets(links) else links + 1

    def impose_links(self, kind: StepKind, named_links: Iterable[NamedLink]) -> None:
        """Add as one step as many of `named_links` as chordality and the bounds allow, at any cost."""
        if not (links := self.search.impose_links(named_links)):
            return
        self.search.record_step(kind, links)
        for batch in batched(links, len(self.search.journal) - 1, strict=False):
            self.search.journal[1 : len(batch) + 1, X : Y + 1] = batch
            self._mark_dirty(len(batch))

    def _mark_dirty(self, rows: int) -> None:
        for level in self.levels.values():
            mark_dirty(level, 0, rows)

    def _add_single_links(self) -> None:
        """Do `_add_link_sets` for one link. These steps are many and cheap, so one kernel call applies a batch."""
        single, outcome = self.levels[1], PAUSED
        while outcome != DONE:
            _reserve_capacity(single)
            outcome = add_single_links(single)
            for level in self.levels.values():
                if level is not single:
                    mark_dirty(level, 0, self.graph.depth)
            self.search.record_each_link("lookahead")
            get_observer().advance("adding links", self.search.journal[0, LINKS], None)

    def _add_link_sets(self, links: int) -> bool:
        """Apply the best step of `links` links until none improves the objective; return whether any did."""
        if comb(min(self.graph.max_clique_size, len(self.component)), 2) < links:
            return False
        search, level, improved = self.search, self._get_level(links), False
        while True:
            self._update_heap(level)
            while (outcome := apply_best_candidate(level)) == PAUSED:
                pass
            if outcome != APPLIED:
                return improved
            self._mark_dirty(links)
            search.record_step("lookahead", search.list_toggled_links())
            get_observer().advance("adding links", search.journal[0, LINKS], None)
            improved = True

    def _get_level(self, links: int) -> LookaheadLevel:
        if links not in self.levels:
            if links > 1:
                self._refresh_addable()
            self.levels[links] = level = self._create_level(links)
            self.layout, self.order = None, self._order_variables()
            members = (1 + isqrt(1 + 8 * links)) // 2
            if comb(members, 2) == links:
                self._push_disconnected_sets(level, members)
        return self.levels[links]

    def _create_level(self, links: int) -> LookaheadLevel:
        graph, (variable_count, words) = self.graph, self.addable.shape
        min_link_bits = graph.link_bits[-1] - graph.link_bits[-1 - links] if len(graph.link_bits) > links else 0.0
        dirty = self.addable | graph.adjacent
        return LookaheadLevel(
            graph=graph,
            links=links,
            min_link_bits=float(min_link_bits),
            clique_slope=graph.clique_weight * log2(e * (variable_count + links)),
            component=self.component,
            disconnected=True,
            addable=self.addable,
            dirty=dirty,
            dirty_rows=dirty.any(axis=1).astype(np.uint8),
            costs=np.empty(1024),
            candidates=np.empty((1024, links + 1), np.int32),
            count=0,
            prefixes=np.empty((1 << 14 if links > 1 else 1, links), np.int32),
            prefix_count=0,
            members=np.zeros(links + 2, np.int64),
            missing=np.empty((comb(links + 1, 2), 2), np.int64),
            partial_members=np.zeros(links + 2, np.int64),
            size=0,
            extensions=np.zeros((links + 2, words), np.uint64),
            excluded=np.zeros((links + 2, words), np.uint64),
            missing_counts=np.zeros((links + 2, 2), np.int64),
        )

    def _refresh_addable(self) -> None:
        """Recheck each pair that is marked as addable by a single link."""
        single = self.levels[1]
        single.dirty |= self.addable
        single.dirty_rows[:] = 1
        self._update_heap(single)

    def _update_heap(self, level: LookaheadLevel) -> None:
        """Bring the heap up to date with the graph."""
        if level is not self.levels[1]:
            self._update_heap(self.levels[1])
            level.disconnected = len(set(self.component[self.graph.sizes > 1].tolist())) > 1
        outcome = PAUSED
        while outcome != DONE:
            _reserve_capacity(level)
            outcome = enumerate_candidates(level)
            if count := level.prefix_count:
                level.prefix_count = 0
                self._push_extended_prefixes(
                    level, [self._score_prefixes(level, level.prefixes[:count], np.zeros(count, np.int64))]
                )

    def _order_variables(self) -> Ints:
        """Return the lane order. The largest component comes last, so no prefix of a disconnected set needs it."""
        is_in_largest = self.component[self._sorted_variables] == np.bincount(self.component).argmax()
        return np.asarray(self._sorted_variables[is_in_largest.argsort(kind="stable")])

    def _get_layout(self) -> LaneLayout:
        if self.layout is None:
            scores = create_nominal_scores(self.search.cases, "ignore" if self.graph.uses_available_cases else "state")
            self.layout = LaneLayout(self.search.cases, self.order, scores)
        return self.layout

    def _push_disconnected_sets(self, level: LookaheadLevel, members: int) -> None:
        """Push the candidates whose `members` variables all lie in different components."""
        labels = self.component[self.order]
        if len(set(labels.tolist())) < members:
            return
        leading_count = int((labels != labels[-1]).cumsum().argmax()) + 1
        sets = comb(leading_count, members) + comb(leading_count, members - 1) * (len(labels) - leading_count)
        work = self._work_model.estimate_work(members, sets)
        if members == 3 and self.interactions is not None and work > SMALL_WORK_BUDGET:
            triples = np.array([found for found in self.interactions if len(found) == 3], np.int32).reshape(-1, 3)
            self._push_sets(level, triples[self._span_components(triples)])
            return
        task = f"scoring sets of {members} unlinked variables"
        monitor = ScanMonitor(task, sets, "lower lookahead=, or keep fewer variables")
        if members > 2 and leading_count > 64:
            self._get_layout().cache_pair_counts()
        for wave in plan_waves(leading_count, members - 1, work):
            for shards in batched(wave, SHARDS_PER_BATCH, strict=False):
                start_time, batches = process_time(), []
                for shard in shards:
                    subsets = shard.list_subsets()
                    if members > 2:
                        subsets = subsets[self._span_components(self.order[subsets])]
                    prefixes = self.order[subsets].astype(np.int32)
                    batches.append(self._score_prefixes(level, prefixes, subsets[:, -1] + 1))
                self._push_extended_prefixes(level, batches)
                monitor.record_shard(len(shards) / shards[0].shard_count, process_time() - start_time)

    def _span_components(self, sets: Sets | Ints) -> NDArray[np.bool_]:
        """Return for each of `sets` whether its members all lie in different components."""
        labels = np.sort(self.component[sets])
        return np.asarray((labels[:, 1:] > labels[:, :-1]).all(axis=1))

    def _score_prefixes(self, level: LookaheadLevel, prefixes: Sets, first_lanes: Ints) -> Prefixes:
        costs, start = np.empty(len(prefixes)), 0
        while start < len(prefixes):
            _reserve_capacity(level)
            start = score_sets(level, prefixes, costs, start)
        return prefixes, costs + (level.min_link_bits - level.clique_slope), first_lanes

    def _push_extended_prefixes(self, level: LookaheadLevel, batches: list[Prefixes]) -> None:
        """Push the candidates that extend a prefix by one variable of another component."""
        if (sets := self._list_few_extensions(batches)) is not None:
            self._push_sets(level, sets)
            return
        shared = self._get_layout(), self.graph.parameter_bits, self.component
        with open_task_pool(_screen_prefixes, shared) as run:
            for found in run(batches):
                for hits in found:
                    self._push_sets(level, hits)

    def _list_few_extensions(self, batches: list[Prefixes]) -> Sets | None:
        """Return all extensions of the prefixes, which are padded with −1; None if they need a screen."""
        if sum(batch[0].size for batch in batches) * len(self.order) > MAX_UNSCREENED_WORK / 20:
            return None
        prefixes, _, first_positions = map(np.concatenate, zip(*batches, strict=True))
        cases = self.search.cases
        max_work = MAX_UNSCREENED_WORK + (0 if self.layout else LAYOUT_WORK_PER_CODE * cases.codes.size)
        sets = np.empty((len(prefixes) * len(self.order), prefixes.shape[1] + 1), np.int32)
        count = list_extensions(prefixes, first_positions, self.order, self.component, sets)
        return None if count * cases.estimate_table_work(sets.shape[1]) > max_work else sets[:count]

    def _push_sets(self, level: LookaheadLevel, sets: Sets) -> None:
        start = 0
        while start < len(sets):
            _reserve_capacity(level)
            start = score_sets(level, sets, np.empty(0), start)


def _screen_prefixes(shared: tuple[LaneLayout, float, Ints], batch: Prefixes) -> Iterable[Sets]:
    layout, parameter_bits, component = shared
    return list(Screener(layout, batch[0].shape[1] + 1, parameter_bits, component).iterate_hits(*batch))


def _reserve_capacity(level: LookaheadLevel) -> None:
    if level.count + 8 > len(level.costs):
        level.costs = np.concatenate([level.costs, level.costs])
        level.candidates = np.concatenate([level.candidates, level.candidates])
