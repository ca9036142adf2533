"""Greedy addition and removal of links in a chordal graph, scored given each case's class.

Let S be the common neighbors of x and y. Adding the link x–y keeps the graph chordal if and only if S separates x from
y; removing it does so if and only if S is complete.
"""

from dmnlang.arrays import Floats, Ints, Words
from dmnlang.graphs.node_sets import ONE, get_node_mask, list_members
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import count_trailing_zeros
from dmnlang.jit.structs import Struct
from dmnlang.learning.classes.scoring_kernels import LinkScoringState, score_link

MAX_UNSCREENED_NEIGHBORS = 12
"""The pairs outside `is_screened` that are scored at each end of a changed link. It bounds the work at a hub."""
WORK_PER_KERNEL_CALL = 5e7


class LinkSearchState(Struct):
    scorer: LinkScoringState
    adjacent: Words
    """Shape (variables, words)."""
    is_screened: Words
    """The pairs that are scored whenever their common neighbors change."""
    is_fixed: Words
    """The pairs that must not change. A removed link becomes one, so that the moves cannot cycle."""
    is_trend: Words
    """The links that were added as trends."""
    candidates: Ints
    """Shape (pairs, 2): the screened pairs and the initial links."""
    scored_count: int
    gains: Floats
    """A binary max-heap of the moves that gain, in nats."""
    moves: Ints
    """Shape (capacity, 4), parallel to `gains`: x, y, the `_hash_crux` of the gain, and `prefers_trend`."""
    move_count: int
    change_count: int
    max_clique_size: int
    max_clique_cells: int
    spare_cells: int
    """The number of cells that new cliques may still add to the model, for one class."""
    budget: float

    # Scratch space
    scope: Ints
    visited: Words
    queue: Ints


@subroutine
def _is_linked(state: LinkSearchState, x: int, y: int) -> bool:
    return bool(state.adjacent[x, y >> 6] & get_node_mask(y))


@subroutine
def _list_common_neighbors(state: LinkSearchState, x: int, y: int) -> int:
    """Write the common neighbors to `scope`, followed by x and y, and return their number."""
    count = 0
    for word in range(state.adjacent.shape[1]):
        common = state.adjacent[x, word] & state.adjacent[y, word]
        while common:
            state.scope[count] = 64 * word + count_trailing_zeros(common)
            common &= common - ONE
            count += 1
    state.scope[count], state.scope[count + 1] = x, y
    return count


@subroutine
def _is_separated(state: LinkSearchState, x: int, y: int) -> bool:
    """Return whether every path from x to y passes through a common neighbor."""
    adjacent, visited, queue = state.adjacent, state.visited, state.queue
    for word in range(len(visited)):
        visited[word] = adjacent[x, word] & adjacent[y, word]
    visited[x >> 6] |= get_node_mask(x)
    queue[0], head, tail = x, 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        if _is_linked(state, node, y):
            return False
        for word in range(len(visited)):
            new = adjacent[node, word] & ~visited[word]
            visited[word] |= new
            while new:
                queue[tail] = 64 * word + count_trailing_zeros(new)
                new &= new - ONE
                tail += 1
    state.budget -= tail * len(visited)
    return True


@subroutine
def _count_scope_cells(state: LinkSearchState, count: int) -> float:
    cells = 1.0
    for variable in state.scope[:count]:
        cells *= state.scorer.cases.sizes[variable]
    return cells


@subroutine
def _is_complete(state: LinkSearchState, count: int) -> bool:
    """Return whether the first `count` variables of `scope` are pairwise linked."""
    for i in range(count):
        for j in range(i):
            if not _is_linked(state, state.scope[i], state.scope[j]):
                return False
    return True


@subroutine
def _hash_crux(state: LinkSearchState, x: int, y: int, count: int) -> int:
    """Return a number that changes with the link x–y and with its `count` common neighbors in `scope`."""
    digest = int(_is_linked(state, x, y))
    for variable in state.scope[:count]:
        digest = digest * 1_000_003 + variable + 2
    return digest


@subroutine
def _copy_move(state: LinkSearchState, index: int, source: int) -> None:
    state.gains[index] = state.gains[source]
    for column in range(4):
        state.moves[index, column] = state.moves[source, column]


@subroutine
def _queue_move(state: LinkSearchState, x: int, y: int) -> None:
    """Score toggling x–y, and push the move if it gains. Separation is checked only when it is popped."""
    if state.is_fixed[x, y >> 6] & get_node_mask(y) or state.move_count == len(state.gains):
        return
    count = _list_common_neighbors(state, x, y)
    if count + 2 > state.max_clique_size or _count_scope_cells(state, count + 2) > state.max_clique_cells:
        return
    if not _is_complete(state, count):
        return
    link_gain = score_link(state.scorer, state.scope, count, int(_count_scope_cells(state, count)))
    state.budget -= state.scorer.work
    gain = -link_gain if _is_linked(state, x, y) else link_gain
    if gain > 1e-9:
        index = state.move_count
        state.move_count += 1
        while index and state.gains[(index - 1) >> 1] < gain:
            _copy_move(state, index, (index - 1) >> 1)
            index = (index - 1) >> 1
        state.gains[index], state.moves[index, 3] = gain, state.scorer.prefers_trend
        state.moves[index, 0], state.moves[index, 1], state.moves[index, 2] = x, y, _hash_crux(state, x, y, count)


@subroutine
def _pop_move(state: LinkSearchState) -> None:
    """Remove the root of the heap."""
    state.move_count -= 1
    gains, last, index, child = state.gains, state.move_count, 0, 1
    while child < last:
        child += child + 1 < last and gains[child + 1] > gains[child]
        if gains[child] <= gains[last]:
            break
        _copy_move(state, index, child)
        index, child = child, 2 * child + 1
    _copy_move(state, index, last)


@subroutine
def _queue_neighbors(state: LinkSearchState, end: int, other: int) -> None:
    """Score the pairs of `end` and a neighbor of `other`, whose common neighbors have changed."""
    degree = list_members(state.adjacent[other], state.queue)
    stride = degree // (MAX_UNSCREENED_NEIGHBORS + 1) + 1
    for index in range(degree):
        neighbor = state.queue[index]
        word = neighbor >> 6
        is_screened = (state.is_screened[end, word] | state.adjacent[end, word]) & get_node_mask(neighbor)
        if neighbor != end and (is_screened or (index + state.change_count) % stride == 0):
            _queue_move(state, end, neighbor)


@subroutine
def _toggle_link(state: LinkSearchState, x: int, y: int, digest: int, is_trend: int) -> None:
    """Add or remove x–y, unless its gain is stale, or it would break chordality or exceed `spare_cells`."""
    count = _list_common_neighbors(state, x, y)
    if (
        _hash_crux(state, x, y, count) != digest
        or state.is_fixed[x, y >> 6] & get_node_mask(y)
        or not _is_complete(state, count)
    ):
        return
    if _is_linked(state, x, y):
        state.is_fixed[x, y >> 6] |= get_node_mask(y)
        state.is_fixed[y, x >> 6] |= get_node_mask(x)
    else:
        new_cells = _count_scope_cells(state, count + 2)
        if new_cells > state.spare_cells or not _is_separated(state, x, y):
            return
        state.spare_cells -= int(new_cells)
        if is_trend:
            state.is_trend[min(x, y), max(x, y) >> 6] |= get_node_mask(max(x, y))
    state.adjacent[x, y >> 6] ^= get_node_mask(y)
    state.adjacent[y, x >> 6] ^= get_node_mask(x)
    state.change_count += 1
    _queue_neighbors(state, x, y)
    _queue_neighbors(state, y, x)


@kernel
def improve_graph(state: LinkSearchState) -> bool:
    """Make the move with the largest gain until none gains. Return False if the work budget ran out first."""
    state.budget = WORK_PER_KERNEL_CALL
    while state.budget > 0:
        if state.scored_count < len(state.candidates):
            _queue_move(state, state.candidates[state.scored_count, 0], state.candidates[state.scored_count, 1])
            state.scored_count += 1
        elif state.move_count:
            x, y, digest, is_trend = state.moves[0, 0], state.moves[0, 1], state.moves[0, 2], state.moves[0, 3]
            _pop_move(state)
            _toggle_link(state, x, y, digest, is_trend)
        else:
            return True
    return False
