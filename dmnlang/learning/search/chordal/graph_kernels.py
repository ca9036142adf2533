"""A chordal graph under search, changed one link at a time and scored on the crux.

Let S be the common neighbors of x and y. Adding the link x–y preserves chordality exactly when S separates x from y,
and removing it exactly when S is complete. Its crux is S ∪ {x, y}, and it saves K · I(x; y | S) data bits.
"""

from math import log2, sqrt

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats, Ints, Words
from dmnlang.counting.kernels import (
    compute_complete_case_gain,
    compute_set_key,
    look_up_entropy_bits,
    prefers_bitsets,
)
from dmnlang.counting.state import CountState
from dmnlang.graphs.node_sets import ONE, get_node_mask
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import count_trailing_zeros, load, store
from dmnlang.jit.structs import Struct

X, Y, LINKS, CLIQUES, MEMBERS, CELLS, PARAMETERS, DATA, OBJECTIVE = range(9)
"""The columns of the journal: a link that was toggled, and the totals afterwards.

OBJECTIVE is what the search minimizes. It, PARAMETERS and DATA are relative to the empty graph.
"""
ALLOWED, REACHED, PENDING = 0, 1, 3
"""The node sets of a path search. REACHED and PENDING have one row for each end."""
MAX_ROUNDING_ERROR = 1.3
"""Five standard deviations of the error in the square root of a gain in bits, under the most uneven weights."""
SCORE_TOLERANCE_BITS = 1e-6
"""A smaller gain is treated as rounding error."""


class ChordalGraphState(Struct):
    """The adjacency bit sets, the score's coefficients, the bounds, and an undo journal of toggled links."""

    counter: CountState
    rounded_counter: CountState
    has_rounded_counter: bool
    """Whether `rounded_counter` can bound a link's gain faster than `counter` can compute it."""
    accepts_bounds: bool
    """Set while a caller needs only a lower bound of a cost."""
    sizes: Ints
    """The state count of each variable in the model."""
    adjacent: Words
    """A bit set of neighbors for each variable."""
    frozen: Words
    """Likewise, the links that are required or forbidden."""
    entropies: Floats
    """K · H of each variable."""
    parameter_bits: float
    """The cost of one parameter. It and the next two coefficients include the penalty."""
    link_bits: Floats
    """The structure cost under `mdl`, indexed by the number of links."""
    clique_weight: float
    """The weight of the structure terms of Xiang and Lee's score."""
    cell_bits: float
    max_clique_size: int
    max_cells: float
    tracks_cliques: bool
    """Whether the columns CLIQUES, MEMBERS and CELLS are maintained."""
    uses_available_cases: bool
    """Whether a link is scored on the cases that observe its crux. OBJECTIVE then depends on the order of toggles."""
    journal: Floats
    depth: int
    """The journal's row for the current graph."""
    crux: Ints
    node_sets: Words
    """Scratch space: the rows ALLOWED to PENDING + 1."""


@subroutine
def has_member(sets: Words, row: int, member: int) -> bool:
    return bool(load(sets[row], member >> 6) >> np.uint64(member & 63) & ONE)


@subroutine
def toggle_pair(sets: Words, x: int, y: int) -> None:
    sets[x, y >> 6] ^= get_node_mask(y)
    sets[y, x >> 6] ^= get_node_mask(x)


@subroutine
def find_common_neighbors(graph: ChordalGraphState, x: int, y: int) -> int:
    """Write the common neighbors of `x` and `y` to `graph.crux`, and return their number."""
    x_neighbors, y_neighbors, crux, size = graph.adjacent[x], graph.adjacent[y], graph.crux, 0
    for w in range(len(x_neighbors)):
        word = x_neighbors[w] & y_neighbors[w]
        while word:
            store(crux, size, 64 * w + count_trailing_zeros(word))
            word &= word - ONE
            size += 1
    return size


@subroutine
def is_separator_complete(graph: ChordalGraphState, size: int) -> bool:
    """Return whether the first `size` variables of `graph.crux` are pairwise adjacent."""
    for i in range(1, size):
        for j in range(i):
            if not has_member(graph.adjacent, graph.crux[i], graph.crux[j]):
                return False
    return True


@subroutine
def intersect_neighborhoods(graph: ChordalGraphState, size: int, w: int) -> np.uint64:
    """Return word `w` of the set of nodes adjacent to all of `graph.crux[:size]`."""
    word = ~np.uint64(0)
    for i in range(size):
        word &= load(graph.adjacent[load(graph.crux, i)], w)
        if not word:  # this exit also keeps LLVM from vectorizing a loop of a few iterations
            break
    return word


@subroutine
def _is_separated_in_word(graph: ChordalGraphState, x: int, y: int, size: int) -> bool:
    """`is_separated` for at most 64 variables, whose node sets fit in registers."""
    adjacent, allowed = graph.adjacent, intersect_neighborhoods(graph, size, 0)
    reached = pending = adjacent[x, 0] & allowed
    opposite = opposite_pending = adjacent[y, 0] & allowed
    work, has_met = 1, False
    while opposite and pending and not has_met:
        word = load(adjacent[count_trailing_zeros(pending)], 0) & allowed & ~reached
        work, has_met = work + 5, word & opposite != 0
        reached, pending, opposite, opposite_pending = (
            opposite,
            opposite_pending,
            reached | word,
            pending & pending - ONE | word,
        )
    graph.counter.work += work
    return not has_met


@subroutine
def is_separated(graph: ChordalGraphState, x: int, y: int, size: int) -> bool:
    """Return whether every path from `x` to `y` meets their `size` common neighbors, which are in `graph.crux`.

    In a chordal graph, a shortest path that avoids them is adjacent to all of them, so only such nodes are visited.
    The searches from the two ends take turns, until they meet or either has no node left.
    """
    adjacent, sets, words = graph.adjacent, graph.node_sets, graph.adjacent.shape[1]
    if words == 1:
        return _is_separated_in_word(graph, x, y, size)
    allowed, x_union, y_union = sets[ALLOWED], np.uint64(0), np.uint64(0)
    for w in range(words):
        allowed[w] = intersect_neighborhoods(graph, size, w)
        sets[REACHED, w] = sets[PENDING, w] = x_word = adjacent[x, w] & allowed[w]
        sets[REACHED + 1, w] = sets[PENDING + 1, w] = y_word = adjacent[y, w] & allowed[w]
        x_union, y_union = x_union | x_word, y_union | y_word
    side, work, has_met = 0, words, False
    while x_union and y_union and not has_met:
        reached, pending, opposite = sets[REACHED + side], sets[PENDING + side], sets[REACHED + 1 - side]
        first = 0
        while first < words and not load(pending, first):
            first += 1
        if first == words:
            break
        word = load(pending, first)
        store(pending, first, word & word - ONE)
        neighbors, meeting = adjacent[64 * first + count_trailing_zeros(word)], np.uint64(0)
        for w in range(words):
            word = neighbors[w] & allowed[w] & ~reached[w]
            reached[w] |= word
            pending[w] |= word
            meeting |= word & opposite[w]
        side, work, has_met = 1 - side, work + words + 4, meeting != 0
    graph.counter.work += work
    return not has_met


@subroutine
def preserves_chordality(graph: ChordalGraphState, x: int, y: int, size: int) -> bool:
    """Return whether toggling `x`–`y` keeps the graph chordal. `graph.crux` holds the `size` common neighbors."""
    return is_separator_complete(graph, size) if has_member(graph.adjacent, x, y) else is_separated(graph, x, y, size)


@subroutine
def _is_maximal(graph: ChordalGraphState, end: int, size: int) -> int:
    """Return 1 if `end` and the first `size` variables of `graph.crux` form a maximal clique, else 0."""
    for w in range(graph.adjacent.shape[1]):
        if graph.adjacent[end, w] & intersect_neighborhoods(graph, size, w):
            return 0
    return 1


@subroutine
def count_strata(graph: ChordalGraphState, size: int) -> float:
    """Return the number of joint states of the first `size` variables of `graph.crux`."""
    strata = 1.0
    for i in range(size):
        strata *= load(graph.sizes, load(graph.crux, i))
    return strata


@subroutine
def _compute_clique_cost(graph: ChordalGraphState, x: int, y: int, size: int, strata: float, sign: int) -> float:
    """Write CLIQUES, MEMBERS and CELLS to the journal's next row, and return the cost of their change.

    Adding x–y creates the clique S ∪ {x, y}, which absorbs S ∪ {x} and S ∪ {y} if they were maximal.
    """
    before, after = graph.journal[graph.depth], graph.journal[graph.depth + 1]
    if sign < 0:
        toggle_pair(graph.adjacent, x, y)
    absorbs_x, absorbs_y = _is_maximal(graph, x, size), _is_maximal(graph, y, size)
    if sign < 0:
        toggle_pair(graph.adjacent, x, y)
    x_size, y_size = graph.sizes[x], graph.sizes[y]
    members = sign * (size + 2 - (absorbs_x + absorbs_y) * (size + 1))
    cells = sign * strata * (x_size * y_size - absorbs_x * x_size - absorbs_y * y_size)
    after[CLIQUES] = before[CLIQUES] + sign * (1 - absorbs_x - absorbs_y)
    after[MEMBERS], after[CELLS] = before[MEMBERS] + members, before[CELLS] + cells
    if after[CELLS] > graph.max_cells:
        return np.inf
    xiang_bits = after[CLIQUES] * log2(after[CLIQUES]) - before[CLIQUES] * log2(before[CLIQUES])
    xiang_bits += members * log2(len(graph.sizes))
    return graph.cell_bits * cells + graph.clique_weight * xiang_bits  # type: ignore[no-any-return]


@subroutine
def compute_structure_cost(graph: ChordalGraphState, x: int, y: int, size: int, strata: float) -> float:
    """Return the cost of toggling `x`–`y` apart from its parameters and data; infinity if it is not allowed.

    `graph.crux` holds the `size` common neighbors of `x` and `y`, which have `strata` joint states.
    """
    x_size, y_size = graph.sizes[x], graph.sizes[y]
    is_too_large = size + 2 > graph.max_clique_size or strata * x_size * y_size > limits.MAX_SEARCH_CELLS
    is_journal_full = graph.depth + 1 == len(graph.journal)
    if is_too_large or is_journal_full or has_member(graph.frozen, x, y) or x_size == 1 or y_size == 1:
        return np.inf
    sign, links = -1 if has_member(graph.adjacent, x, y) else 1, int(graph.journal[graph.depth, LINKS])
    cost: float = graph.link_bits[links + sign] - graph.link_bits[links]
    return cost + _compute_clique_cost(graph, x, y, size, strata, sign) if graph.tracks_cliques else cost


@subroutine
def _count_saved_bits(
    graph: ChordalGraphState, counter: CountState, x: int, y: int, size: int, min_bits: float
) -> float:
    """Return K · I(x; y | S), or an upper bound of it that is at most `min_bits`. S is `graph.crux[:size]`."""
    crux = graph.crux
    if graph.uses_available_cases:
        crux[size], crux[size + 1] = x, y
        return compute_complete_case_gain(counter, crux, size + 2)
    key, x_key, y_key = compute_set_key(counter, crux, size), load(counter.salts, x), load(counter.salts, y)
    separator_bits = look_up_entropy_bits(counter, crux, size, key) if size else 0.0
    store(crux, size, y)
    y_bits = look_up_entropy_bits(counter, crux, size + 1, key + y_key) - separator_bits
    store(crux, size, x)
    x_bits = look_up_entropy_bits(counter, crux, size + 1, key + x_key) - separator_bits
    if min(x_bits, y_bits) <= min_bits:
        return min_bits
    store(crux, size + 1, y)
    return x_bits + y_bits - (look_up_entropy_bits(counter, crux, size + 2, key + x_key + y_key) - separator_bits)


@subroutine
def _bound_saved_bits(graph: ChordalGraphState, x: int, y: int, size: int, strata: float) -> float:
    """Return an upper bound of K · I(x; y | S) from rounded sampling weights; infinity if that is no faster."""
    rounded, crux = graph.rounded_counter, graph.crux
    crux[size], crux[size + 1] = x, y
    if not prefers_bitsets(rounded, crux, size + 2, int(strata) * graph.sizes[x] * graph.sizes[y]):
        return np.inf
    rounded.work = 0
    root = sqrt(max(_count_saved_bits(graph, rounded, x, y, size, -np.inf), 0.0)) + MAX_ROUNDING_ERROR
    graph.counter.work += rounded.work
    return root * root


@subroutine
def apply_toggle(graph: ChordalGraphState, x: int, y: int, parameters: float, data_bits: float, cost: float) -> None:
    """Toggle `x`–`y` and journal these changes. `compute_structure_cost` must have been called last for this link."""
    journal, before, after = graph.journal, graph.depth, graph.depth + 1
    journal[after, X], journal[after, Y] = x, y
    journal[after, LINKS] = journal[before, LINKS] + (-1 if has_member(graph.adjacent, x, y) else 1)
    journal[after, PARAMETERS] = journal[before, PARAMETERS] + parameters
    journal[after, DATA] = journal[before, DATA] + data_bits
    journal[after, OBJECTIVE] = journal[before, OBJECTIVE] + cost
    toggle_pair(graph.adjacent, x, y)
    graph.depth = after


@subroutine
def toggle_link(graph: ChordalGraphState, x: int, y: int, size: int, max_cost: float) -> bool:
    """Toggle the link `x`–`y` and journal it, if the bounds allow and the objective rises by less than `max_cost`.

    `graph.crux` holds the `size` common neighbors of `x` and `y`, which must be complete.
    """
    graph.counter.work += 30
    sign, strata = -1 if has_member(graph.adjacent, x, y) else 1, count_strata(graph, size)
    parameters = sign * strata * (graph.sizes[x] - 1) * (graph.sizes[y] - 1)
    model_cost = compute_structure_cost(graph, x, y, size, strata) + parameters * graph.parameter_bits
    if model_cost == np.inf:
        return False
    min_bits = model_cost - max_cost if sign > 0 else -np.inf
    if min(graph.entropies[x], graph.entropies[y]) <= min_bits:
        return False
    saved_bits = _bound_saved_bits(graph, x, y, size, strata) if graph.has_rounded_counter and sign > 0 else np.inf
    if saved_bits == np.inf or (saved_bits > min_bits and not graph.accepts_bounds):
        saved_bits = _count_saved_bits(graph, graph.counter, x, y, size, min_bits)
    if saved_bits <= min_bits or model_cost - sign * saved_bits >= max_cost:
        return False
    apply_toggle(graph, x, y, parameters, -sign * saved_bits, model_cost - sign * saved_bits)
    return True


@subroutine
def try_toggle_link(graph: ChordalGraphState, x: int, y: int, max_cost: float) -> bool:
    """Call `toggle_link` if the graph stays chordal."""
    graph.counter.work += 2 * max(graph.adjacent.shape[1] - 32, 0)  # shorter bit sets are part of the fixed cost
    size = find_common_neighbors(graph, x, y)
    return x != y and preserves_chordality(graph, x, y, size) and toggle_link(graph, x, y, size, max_cost)


@subroutine
def roll_back(graph: ChordalGraphState, depth: int) -> None:
    """Restore the graph at row `depth` of the journal."""
    while graph.depth > depth:
        toggle_pair(graph.adjacent, int(graph.journal[graph.depth, X]), int(graph.journal[graph.depth, Y]))
        graph.depth -= 1


@subroutine
def get_delta(graph: ChordalGraphState, depth: int, column: int) -> float:
    """Return the increase of the total in `column` since row `depth` of the journal."""
    return graph.journal[graph.depth, column] - graph.journal[depth, column]  # type: ignore[no-any-return]


@kernel
def add_link(graph: ChordalGraphState, x: int, y: int) -> bool:
    """Add an absent link at any cost, if chordality and the bounds allow."""
    return try_toggle_link(graph, x, y, np.inf)


@subroutine
def try_add_link(graph: ChordalGraphState, x: int, y: int, max_cost: float) -> bool:
    return not has_member(graph.adjacent, x, y) and try_toggle_link(graph, x, y, max_cost)


@subroutine
def accept_or_roll_back(graph: ChordalGraphState, max_cost: float) -> bool:
    """Keep the toggles in the journal if they cost less than `max_cost`; else undo them."""
    if get_delta(graph, 0, OBJECTIVE) < max_cost:
        return True
    roll_back(graph, 0)
    return False


@kernel
def commit_journal(graph: ChordalGraphState) -> None:
    """Empty the journal, keeping the current graph and totals."""
    for column in range(graph.journal.shape[1]):
        graph.journal[0, column] = graph.journal[graph.depth, column]
    graph.depth = 0
