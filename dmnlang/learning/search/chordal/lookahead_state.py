"""The state of one level of multi-link lookahead, and the operations on its heap of candidates."""

from dmnlang.arrays import Codes, Floats, Ints, Sets, Words
from dmnlang.jit import subroutine
from dmnlang.jit.structs import Struct
from dmnlang.learning.search.chordal.graph_kernels import (
    ChordalGraphState,
)


class LookaheadLevel(Struct):
    """The candidates that add `links` links."""

    graph: ChordalGraphState
    links: int
    min_link_bits: float
    """A lower bound on the structure cost of `links` links. `costs` omit that term, which all candidates share."""
    clique_slope: float
    """An upper bound on the bits saved by one clique fewer."""
    component: Ints
    disconnected: bool
    addable: Words
    """The pairs of a component that a single step could link, possibly with stale entries."""
    dirty: Words
    dirty_rows: Codes
    costs: Floats
    """The heap's keys. Each is a lower bound on its candidate's cost unless the candidate is dirty."""
    candidates: Sets
    """The members of each, in order. The last rows are scratch space."""
    count: int
    prefixes: Sets
    """Sets that one more variable, from another component, would make candidates of."""
    prefix_count: int
    members: Ints
    missing: Ints
    """The missing links among `members`."""
    partial_members: Ints
    """With the next four fields, the stack of the depth-first enumeration."""
    size: int
    extensions: Words
    excluded: Words
    missing_counts: Ints
    """For each size: the missing links, and the bit set of the members that are their ends."""


@subroutine
def has_priority(level: LookaheadLevel, i: int, j: int) -> bool:
    if level.costs[i] != level.costs[j]:
        return level.costs[i] < level.costs[j]  # type: ignore[no-any-return]
    for position in range(level.links + 1):
        if level.candidates[i, position] != level.candidates[j, position]:
            return level.candidates[i, position] < level.candidates[j, position]  # type: ignore[no-any-return]
    return False


@subroutine
def copy_row(level: LookaheadLevel, source: int, target: int) -> None:
    level.costs[target] = level.costs[source]
    for position in range(level.links + 1):
        level.candidates[target, position] = level.candidates[source, position]


@subroutine
def push_heap(level: LookaheadLevel, source: int) -> None:
    """Push row `source`, which lies beyond the end of the heap."""
    scratch, index = len(level.costs) - 1, level.count
    copy_row(level, source, scratch)
    while index and has_priority(level, scratch, (index - 1) >> 1):
        copy_row(level, (index - 1) >> 1, index)
        index = (index - 1) >> 1
    copy_row(level, scratch, index)
    level.count += 1


@subroutine
def pop_heap(level: LookaheadLevel, target: int) -> None:
    """Pop the heap's minimum into row `target`."""
    copy_row(level, 0, target)
    level.count -= 1
    index, child = 0, 1
    while child < level.count:
        child += child + 1 < level.count and has_priority(level, child + 1, child)
        if not has_priority(level, child, level.count):
            break
        copy_row(level, child, index)
        index, child = child, 2 * child + 1
    copy_row(level, level.count, index)
