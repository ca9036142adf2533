"""Hill climbing over Bayesian networks: add, remove or reverse one arc at a time."""

from math import inf

from dmnlang.arrays import Floats, Ints
from dmnlang.counting.kernels import WORK_PER_KERNEL_CALL, compute_n_log_n, count_cells
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.primitives import load, store
from dmnlang.jit.structs import Struct
from dmnlang.learning.search.directed.move_kernels import (
    ARC,
    BLOCKED,
    FORBIDDEN,
    REQUIRED,
    DagState,
    compute_parameter_cost,
    copy_family,
    propose_toggle,
    score_family,
    toggle_parent,
    try_proposal,
)

SCORE_TOLERANCE_BITS = 1e-6
"""Score differences below this are ties, which are broken by variable name."""
MAX_BATCH_CELLS = 1024
MOVED, PAUSED, CONVERGED = range(3)


class ClimbState(Struct):
    """The cached score change of every move. Applying a move invalidates only its child's row."""

    changes: Floats
    """Indexed by child and parent: the change in the family's bits if that parent is toggled."""
    best: Ints
    """Each child's best new parent, or −1."""
    members: Ints
    margin: Ints
    """With `members`, scratch space."""
    child: int
    parent: int
    """With `child`, the entry of `flags` that blocks the current move. A reversal uses the arc it creates."""


@subroutine
def _choose_parent(dag: DagState, climb: ClimbState, child: int) -> None:
    best, minimum = -1, inf
    for parent in range(len(climb.best)):
        change = climb.changes[child, parent]
        if (
            change < minimum - SCORE_TOLERANCE_BITS
            and not dag.flags[child, parent] & (ARC | BLOCKED)
            and not dag.flags[parent, child] & ARC
        ):
            best, minimum = parent, change
    climb.best[child] = best


@subroutine
def _add_batch_data_bits(dag: DagState, climb: ClimbState, child: int, member_count: int, batch_size: int) -> None:
    """Add to `changes` the data bits of the family of `child` with each new parent, from one table of them all.

    `climb.members` holds `batch_size` new parents, and then the family.
    """
    counter, members, margin = dag.counts, climb.members, climb.margin
    stride = family_cells = count_cells(counter, members, member_count)
    for i in range(batch_size):
        family_cells //= counter.sizes[members[i]]
    context_cells = family_cells // counter.sizes[child]
    for i in range(batch_size):
        size, bits = counter.sizes[members[i]], 0.0
        stride //= size
        for state in range(size):
            for cell in range(family_cells):
                margin[cell] = 0
            for start in range(state * stride, (state + 1) * stride, family_cells):
                for cell in range(family_cells):
                    store(margin, cell, load(margin, cell) + load(counter.table, start + cell))
            for context in range(context_cells):
                total = 0
                for cell in range(context, family_cells, context_cells):
                    total += margin[cell]
                    bits -= compute_n_log_n(counter, margin[cell])
                bits += compute_n_log_n(counter, total)
        climb.changes[child, members[i]] += bits
        for state in range(1, size):  # sum out this parent, so that the next one is the first axis
            margin_table, state_table = counter.table[:stride], counter.table[state * stride :]
            for cell in range(stride):
                margin_table[cell] += state_table[cell]


@subroutine
def _rescore_batch(dag: DagState, climb: ClimbState, child: int, start: int) -> int:
    """Compute `changes[child, start:stop]`, and return `stop`.

    Without exact bit sets every table takes a pass over the rows, so several new parents share one.
    """
    counter, scratch, stop, batch_size = dag.counts, len(dag.flags) + 2, start, 0
    cell_count = 1
    for i in range(dag.family_sizes[child]):
        cell_count *= counter.sizes[dag.families[child, i]]
    max_cells = 0 if counter.exact_bits else min(len(climb.margin), len(counter.table), len(counter.weights) // 4)
    while stop < len(climb.best) and (
        stop == start or (batch_size > 0 and cell_count * counter.sizes[stop] <= max_cells)
    ):
        climb.changes[child, stop] = inf
        if not dag.flags[child, stop] & FORBIDDEN:
            copy_family(dag, child, scratch)
            toggle_parent(dag, scratch, stop)
            if dag.flags[child, stop] & ARC or cell_count * counter.sizes[stop] > max_cells:
                climb.changes[child, stop] = score_family(dag, scratch) - dag.family_bits[child]
            else:
                climb.changes[child, stop] = compute_parameter_cost(dag, scratch) - dag.family_bits[child]
                climb.members[batch_size] = stop
                batch_size, cell_count = batch_size + 1, cell_count * counter.sizes[stop]
        stop += 1
    if batch_size:
        for i in range(dag.family_sizes[child]):
            climb.members[batch_size + i] = dag.families[child, i]
        _add_batch_data_bits(dag, climb, child, batch_size + dag.family_sizes[child], batch_size)
    return stop


@kernel
def rescore_neighbors(dag: DagState, climb: ClimbState, child: int) -> None:
    """Compute the entries of `changes[child]` that a removal or a reversal needs."""
    scratch = len(dag.flags) + 2
    for other in range(len(climb.best)):
        if (dag.flags[child, other] | dag.flags[other, child]) & ARC:
            climb.changes[child, other] = inf
            if not dag.flags[child, other] & FORBIDDEN:
                copy_family(dag, child, scratch)
                toggle_parent(dag, scratch, other)
                climb.changes[child, other] = score_family(dag, scratch) - dag.family_bits[child]


@kernel
def rescore_parents(dag: DagState, climb: ClimbState, child: int, start: int) -> int:
    """Compute `changes[child, start:]` and select the best new parent. Return the index at which to resume."""
    work_limit = dag.counts.work + WORK_PER_KERNEL_CALL
    while start < len(climb.best):
        if dag.counts.work > work_limit:
            return start
        start = _rescore_batch(dag, climb, child, start)
    _choose_parent(dag, climb, child)
    return start


@subroutine
def _propose_removal_or_reversal(dag: DagState, climb: ClimbState) -> bool:
    """Propose the removal or reversal that lowers the score most; if cells have a cost, even one that raises it."""
    saved = dag.structure_bits[dag.arcs] - dag.structure_bits[max(dag.arcs - 1, 0)]
    minimum = inf if dag.cell_bits > 0 else 0.0
    for child in range(len(climb.best)):
        for i in range(1, dag.family_sizes[child]):
            parent = dag.families[child, i]
            removal = climb.changes[child, parent] - saved
            if removal < minimum - SCORE_TOLERANCE_BITS and not dag.flags[child, parent] & (BLOCKED | REQUIRED):
                minimum, dag.proposal_count = removal, 0
                propose_toggle(dag, child, parent)
                climb.child, climb.parent = child, parent
            reversal = climb.changes[child, parent] + climb.changes[parent, child]
            if reversal < minimum - SCORE_TOLERANCE_BITS and not dag.flags[parent, child] & BLOCKED:
                minimum, dag.proposal_count = reversal, 0
                propose_toggle(dag, child, parent)
                propose_toggle(dag, parent, child)
                climb.child, climb.parent = parent, child
    return dag.proposal_count > 0


@subroutine
def _propose_addition(dag: DagState, climb: ClimbState) -> bool:
    climb.child, minimum = -1, dag.structure_bits[dag.arcs] - dag.structure_bits[dag.arcs + 1]
    for child in range(len(climb.best)):
        if climb.best[child] >= 0 and dag.flags[climb.best[child], child] & ARC:
            _choose_parent(dag, climb, child)
        if climb.best[child] >= 0 and climb.changes[child, climb.best[child]] < minimum - SCORE_TOLERANCE_BITS:
            climb.child, climb.parent, minimum = child, climb.best[child], climb.changes[child, climb.best[child]]
    if climb.child >= 0:
        propose_toggle(dag, climb.child, climb.parent)
    return dag.proposal_count > 0


@kernel
def apply_best_move(dag: DagState, climb: ClimbState, allows_additions: bool) -> int:
    """Apply one move that lowers the criterion, and flag each rejected move as `BLOCKED`.

    Removals and reversals are tried before additions, because they can lower the treewidth.
    """
    work_limit, has_removal_or_reversal = dag.counts.work + WORK_PER_KERNEL_CALL, True
    while dag.counts.work <= work_limit:
        dag.counts.work += 10 * len(climb.best)
        dag.proposal_count = 0
        has_removal_or_reversal = has_removal_or_reversal and _propose_removal_or_reversal(dag, climb)
        if not has_removal_or_reversal and not (allows_additions and _propose_addition(dag, climb)):
            return CONVERGED
        if try_proposal(dag, -SCORE_TOLERANCE_BITS):
            return MOVED
        dag.flags[climb.child, climb.parent] |= BLOCKED
        _choose_parent(dag, climb, climb.child)
    return PAUSED
