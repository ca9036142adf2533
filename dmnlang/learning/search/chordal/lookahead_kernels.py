"""The candidates of multi-link lookahead: their enumeration, and the application of the best.

A candidate is a set of variables, each an end of a missing link, that a step would make complete. Two variables are
near if they are adjacent or a single step could link them. Within a component, a candidate that keeps the graph
chordal is connected under nearness. Its cost changes only when one of its pairs gains a link or a common neighbor.
Such pairs are marked dirty, and only candidates that contain one are enumerated again.
"""

from math import floor, log2

import numpy as np

from dmnlang.arrays import Floats, Ints, Sets
from dmnlang.counting.kernels import WORK_PER_KERNEL_CALL
from dmnlang.graphs.node_sets import ONE, get_node_mask
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import count_trailing_zeros
from dmnlang.learning.search.chordal.graph_kernels import (
    CLIQUES,
    LINKS,
    OBJECTIVE,
    SCORE_TOLERANCE_BITS,
    ChordalGraphState,
    find_common_neighbors,
    get_delta,
    has_member,
    is_separated,
    is_separator_complete,
    roll_back,
    toggle_link,
    toggle_pair,
)
from dmnlang.learning.search.chordal.lookahead_state import LookaheadLevel, copy_row, has_priority, pop_heap, push_heap

COST_RESOLUTION = 2.0**16
"""Costs are rounded to 1 / COST_RESOLUTION bits, so that equal costs tie and variable names break the tie."""
DONE, PAUSED, APPLIED = range(3)


@subroutine
def complete_members(level: LookaheadLevel, size: int, max_cost: float, checks_cycles: bool) -> bool:
    """Make `level.members[:size]` complete if that costs less than `max_cost`. On failure the caller must roll back.

    Two nested chordal graphs are joined by a chain of chordal graphs one link apart (Rose, Tarjan and Lueker 1976),
    which is found by removing links from the larger. Without `checks_cycles`, a chordless cycle may go undetected.
    """
    graph, members, missing, count = level.graph, level.members, level.missing, 0
    for i in range(size):
        for j in range(i):
            if not has_member(graph.adjacent, members[i], members[j]):
                missing[count, 0], missing[count, 1] = members[j], members[i]
                count += 1
    is_ordered = True
    if count > 1:
        for i in range(count):
            toggle_pair(graph.adjacent, missing[i, 0], missing[i, 1])
        for last in range(count - 1, -1, -1):
            i = last
            while (
                is_ordered
                and last
                and not is_separator_complete(graph, find_common_neighbors(graph, missing[i, 0], missing[i, 1]))
            ):
                is_ordered = i > 0
                i -= is_ordered
            x, y = missing[i, 0], missing[i, 1]
            missing[i, 0], missing[i, 1] = missing[last, 0], missing[last, 1]
            missing[last, 0], missing[last, 1] = x, y
            toggle_pair(graph.adjacent, x, y)
    start = graph.depth
    for i in range(count):
        x, y = missing[i, 0], missing[i, 1]
        separator_size = find_common_neighbors(graph, x, y)
        remaining_cost = max_cost - get_delta(graph, start, OBJECTIVE) if i == count - 1 else np.inf
        if (
            not is_ordered
            or (checks_cycles and not is_separated(graph, x, y, separator_size))
            or not toggle_link(graph, x, y, separator_size, remaining_cost)
        ):
            return False
    return True


@subroutine
def _compute_link_bits(graph: ChordalGraphState, start: int, links: int) -> float:
    before = int(graph.journal[start, LINKS])
    last = len(graph.link_bits) - 1
    return graph.link_bits[min(before + links, last)] - graph.link_bits[before]  # type: ignore[no-any-return]


@subroutine
def _compute_cost(level: LookaheadLevel, start: int) -> float:
    """Return the objective's change since row `start` without the link-count term, bounding m log2 m from below."""
    graph = level.graph
    cost = get_delta(graph, start, OBJECTIVE) - _compute_link_bits(graph, start, graph.depth - start)
    if graph.clique_weight:
        before, after = graph.journal[start, CLIQUES], graph.journal[graph.depth, CLIQUES]
        cost -= graph.clique_weight * (after * log2(after) - before * log2(before))
        cost += level.clique_slope * min(after - before, 0.0)
    return floor(cost * COST_RESOLUTION + 0.5) / COST_RESOLUTION


@subroutine
def _push_candidate(level: LookaheadLevel, size: int) -> None:
    """Push `level.members[:size]` if it could improve the objective at some number of links."""
    graph, start, row = level.graph, level.graph.depth, level.count
    slack = _compute_link_bits(graph, start, level.links) - level.min_link_bits + 2 * level.links * level.clique_slope
    graph.accepts_bounds = True  # a candidate is rescored when it reaches the top of the heap
    is_completed = complete_members(level, size, slack, False)
    graph.accepts_bounds = False
    if is_completed and graph.depth - start == level.links:
        level.costs[row] = _compute_cost(level, start)
        if level.costs[row] + level.min_link_bits < 0:
            for position in range(level.links + 1):
                level.candidates[row, position] = -1
            for i in range(size):
                rank = 0
                for j in range(size):
                    rank += level.members[j] < level.members[i]
                level.candidates[row, rank] = level.members[i]
            push_heap(level, row)
    roll_back(graph, start)


@kernel
def enumerate_candidates(level: LookaheadLevel) -> int:
    """Push each candidate that contains a dirty pair. Return PAUSED when a buffer is full or the time slice ends.

    Each candidate is enumerated once, from the last of its dirty pairs to be processed.
    """
    graph, members, dirty, missing_counts = level.graph, level.partial_members, level.dirty, level.missing_counts
    adjacent, extensions, excluded, words = graph.adjacent, level.extensions, level.excluded, graph.adjacent.shape[1]
    work_limit, x = graph.counter.work + WORK_PER_KERNEL_CALL, 0
    while level.count + 3 < len(level.costs) and level.prefix_count < len(level.prefixes):
        graph.counter.work += words
        if graph.counter.work > work_limit:
            break
        size, w = level.size, 0
        if size < 2:  # start from the next dirty pair
            while x < len(dirty) and not level.dirty_rows[x]:
                x += 1
            if x == len(dirty):
                return DONE
            while w < words and not dirty[x, w]:
                w += 1
            if w == words:
                level.dirty_rows[x] = 0
                continue
            member = 64 * w + count_trailing_zeros(dirty[x, w])
            toggle_pair(dirty, x, member)
            members[0], size = x, 1
            if level.links == 1:
                addable = not has_member(adjacent, x, member) and is_separated(
                    graph, x, member, find_common_neighbors(graph, x, member)
                )
                if addable != has_member(level.addable, x, member):
                    toggle_pair(level.addable, x, member)
                if not addable:
                    continue
        else:
            while w < words and not extensions[size, w]:
                w += 1
            if w == words:
                level.size -= 1
                continue
            member = 64 * w + count_trailing_zeros(extensions[size, w])
            extensions[size, w] ^= get_node_mask(member)
            excluded[size, w] |= get_node_mask(member)

        missing, ends = missing_counts[size, 0], missing_counts[size, 1]
        for i in range(size):
            if not has_member(adjacent, member, members[i]):
                missing, ends = missing + 1, ends | 1 << i | 1 << size
        members[size] = member
        size += 1
        spare_links, complete_count = level.links - missing, 0
        for i in range(size):
            complete_count += 1 - (ends >> i & 1)
        if complete_count > spare_links:
            continue
        if spare_links == 0:
            for i in range(size):
                level.members[i] = members[i]
            _push_candidate(level, size)
            continue
        if spare_links == size and level.disconnected:
            for i in range(level.prefixes.shape[1]):
                level.prefixes[level.prefix_count, i] = members[i] if i < size else -1
            level.prefix_count += 1

        level.size, missing_counts[size, 0], missing_counts[size, 1] = size, missing, ends
        for w in range(words):
            near_word, excluded_word, common_word = np.uint64(0), excluded[size - 1, w], ~np.uint64(0)
            for i in range(size):
                near_word |= adjacent[members[i], w]
                common_word &= adjacent[members[i], w]
                excluded_word |= dirty[members[i], w]
                if spare_links >= size:
                    near_word |= level.addable[members[i], w]
                if members[i] >> 6 == w:
                    excluded_word |= get_node_mask(members[i])
            if complete_count == spare_links:  # a variable adjacent to all members would be the end of no missing link
                excluded_word |= common_word
            extensions[size, w], excluded[size, w] = near_word & ~excluded_word, excluded_word
        if spare_links >= 2 * size:  # enough links for two variables of other components
            for other in range(len(dirty)):
                is_disconnected = not has_member(excluded, size, other)
                for i in range(size):
                    is_disconnected &= level.component[other] != level.component[members[i]]
                extensions[size, other >> 6] |= np.uint64(is_disconnected) << np.uint64(other & 63)
    return PAUSED


@subroutine
def _load_members(level: LookaheadLevel, sets: Sets, row: int) -> int:
    size = 0
    while size < sets.shape[1] and sets[row, size] >= 0:
        level.members[size] = sets[row, size]
        size += 1
    return size


@kernel
def score_sets(level: LookaheadLevel, sets: Sets, costs: Floats, start: int) -> int:
    """Write the cost of completing each of `sets`, from row `start`. If `costs` is empty, push the sets instead.

    Return the row at which to resume.
    """
    graph, depth, work_limit = level.graph, level.graph.depth, level.graph.counter.work + WORK_PER_KERNEL_CALL
    while start < len(sets) and graph.counter.work < work_limit and level.count + 3 < len(level.costs):
        size = _load_members(level, sets, start)
        if len(costs):
            costs[start] = _compute_cost(level, depth) if complete_members(level, size, np.inf, False) else np.inf
            roll_back(graph, depth)
        else:
            _push_candidate(level, size)
        start += 1
    return start


@kernel
def list_extensions(prefixes: Sets, first_positions: Ints, order: Ints, component: Ints, sets: Sets) -> int:
    """Write to `sets` each prefix with each variable of `order`, from its first position on, in another component.

    Prefixes are padded with −1, and each set is in descending order. Return the number of sets.
    """
    count, width = 0, prefixes.shape[1]
    for row in range(len(prefixes)):
        for position in range(first_positions[row], len(order)):
            variable, is_disconnected = order[position], True
            for i in range(width + 1):
                member, slot = prefixes[row, i] if i < width else variable, i
                is_disconnected &= i == width or member < 0 or component[member] != component[variable]
                while slot and sets[count, slot - 1] < member:
                    sets[count, slot] = sets[count, slot - 1]
                    slot -= 1
                sets[count, slot] = member
            count += is_disconnected
    return count


@kernel
def apply_best_candidate(level: LookaheadLevel) -> int:
    """Add the links of the candidate that lowers the objective most. Return APPLIED, DONE or PAUSED."""
    graph, costs, start, work_limit = (
        level.graph,
        level.costs,
        level.graph.depth,
        level.graph.counter.work + WORK_PER_KERNEL_CALL,
    )
    best, held_count = len(costs) - 2, 0  # popped rows that remain candidates are stored before `best`
    costs[best] = break_even = -_compute_link_bits(graph, start, level.links) - SCORE_TOLERANCE_BITS
    level.candidates[best, 0] = -1
    while level.count and has_priority(level, 0, best) and (held_count or graph.counter.work <= work_limit):
        graph.counter.work += 100
        row = best - 1 - held_count
        pop_heap(level, row)
        size = _load_members(level, level.candidates, row)
        x, y = level.members[0], level.members[1]
        is_disconnected = level.links == 1 and level.component[x] != level.component[y]
        if level.links == 1 and not is_disconnected and not find_common_neighbors(graph, x, y):
            continue
        if complete_members(level, size, np.inf, not is_disconnected) and graph.depth - start == level.links:
            heap_cost, cost = costs[row], _compute_cost(level, start)
            if cost > heap_cost + 1 / COST_RESOLUTION:
                costs[row] = cost
                push_heap(level, row)
            else:
                objective_change = get_delta(graph, start, OBJECTIVE) - _compute_link_bits(graph, start, level.links)
                costs[row] = (
                    floor(objective_change * COST_RESOLUTION + 0.5) / COST_RESOLUTION
                    if graph.clique_weight
                    else heap_cost
                )
                if get_delta(graph, start, OBJECTIVE) < -SCORE_TOLERANCE_BITS and has_priority(level, row, best):
                    copy_row(level, row, best)
                costs[row] = heap_cost
                held_count += 1
        roll_back(graph, start)
    for row in range(best - held_count, best):
        push_heap(level, row)
    if costs[best] == break_even:
        return PAUSED if level.count and not held_count and has_priority(level, 0, best) else DONE
    complete_members(level, _load_members(level, level.candidates, best), np.inf, False)
    return APPLIED


@kernel
def mark_dirty(level: LookaheadLevel, after: int, last: int) -> None:
    """Mark the pairs affected by the additions in journal rows `after` + 1 to `last`, and merge their components."""
    graph, dirty, component = level.graph, level.dirty, level.component
    for row in range(after + 1, last + 1):
        for end in range(2):
            a, b = int(graph.journal[row, end]), int(graph.journal[row, 1 - end])
            level.dirty_rows[a] = 1
            if not has_member(dirty, a, b):
                toggle_pair(dirty, a, b)
            for w in range(dirty.shape[1]):
                word = graph.adjacent[b, w] & ~graph.adjacent[a, w] & ~dirty[a, w]
                while word:
                    other = 64 * w + count_trailing_zeros(word)
                    word &= word - ONE
                    if other != a:
                        toggle_pair(dirty, a, other)
            absorbed, kept = component[b], component[a]
            if absorbed != kept:
                for node in range(len(component)):
                    if component[node] == absorbed:
                        component[node] = kept


@kernel
def add_single_links(level: LookaheadLevel) -> int:
    """Add the best single link until none improves the objective, one journal row each. Return DONE or PAUSED."""
    graph, work_limit = level.graph, level.graph.counter.work + WORK_PER_KERNEL_CALL
    while (
        2 * graph.depth < len(graph.journal) and graph.counter.work < work_limit and enumerate_candidates(level) == DONE
    ):
        outcome = apply_best_candidate(level)
        if outcome != APPLIED:
            return outcome
        mark_dirty(level, graph.depth - 1, graph.depth)
    return PAUSED
