"""The state of a directed search. It changes only through proposals, each accepted or rejected atomically."""

from math import inf

from dmnlang import limits
from dmnlang.arrays import Codes, Floats, Ints
from dmnlang.counting.kernels import compute_entropy_bits
from dmnlang.counting.state import CountState
from dmnlang.jit import kernel, subroutine
from dmnlang.jit.structs import Struct
from dmnlang.learning.search.directed.triangulation_kernels import (
    TriangulationState,
    count_family,
    covers_family,
    eliminate_invalidated,
    eliminate_last,
    invalidate_ancestors,
    rebuild_bags,
    restore_order,
)

MAX_FAMILY_SIZE = limits.MAX_SEARCH_CELLS.bit_length() - 1
"""The number of variables in the largest table that a search considers."""
ARC, REQUIRED, FORBIDDEN, BLOCKED, WRONG_DIRECTION = 1, 2, 4, 8, 16
"""Bit flags of a (child, parent) pair. `BLOCKED` marks a move that was rejected.

`REQUIRED` and `FORBIDDEN` are symmetric and apply to the link. `WRONG_DIRECTION` excludes only this arc.
"""
VARIABLES_PER_STALE_LINK = 16
"""Unless cells are bounded or have a cost, the bags are rebuilt after one link removal per this many variables."""


class DagState(Struct):
    """The families, their scores, and a proposal to replace one or two of them."""

    counts: CountState
    graph: TriangulationState
    families: Ints
    """Row v is v, then its parents. Two more rows hold the proposal, and a last one is scratch space."""
    family_sizes: Ints
    family_bits: Floats
    """Each family's data bits plus the cost of its parameters."""
    flags: Codes
    arcs: int
    proposal_count: int
    """The number of families that the proposal replaces."""
    parameter_bits: float
    structure_bits: Floats
    """The cost of the graph, indexed by arc count. Like `parameter_bits`, it includes the penalty."""
    bounded: bool
    """Whether inference has a bound or a cost. If not, `graph` maintains only the moral graph."""
    clique_restricted: bool
    """Whether `FORBIDDEN` also applies to pairs of parents within a family."""
    max_cells: float
    cell_bits: float
    visit_marks: Ints
    visit_id: int
    stack: Ints


@subroutine
def compute_parameter_cost(dag: DagState, row: int) -> float:
    """Return the parameter bits of the family in `row`, or infinity if it alone violates a bound or a constraint."""
    family, size, cells = dag.families[row], dag.family_sizes[row], 1
    for i in range(size):
        cells *= dag.counts.sizes[family[i]]
        if cells > limits.MAX_SEARCH_CELLS or dag.flags[family[0], family[i]] & WRONG_DIRECTION:
            return inf
        for j in range(i if dag.clique_restricted else 0):
            if dag.flags[family[i], family[j]] & FORBIDDEN:
                return inf
    if size > dag.graph.max_width + 1 or cells > dag.max_cells:
        return inf
    return (cells - cells // dag.counts.sizes[family[0]]) * dag.parameter_bits  # type: ignore[no-any-return]


@subroutine
def score_family(dag: DagState, row: int) -> float:
    """Return the data bits of the family in `row`, plus `compute_parameter_cost`."""
    family, size, cost = dag.families[row], dag.family_sizes[row], compute_parameter_cost(dag, row)
    if cost == inf:
        return inf
    return (
        compute_entropy_bits(dag.counts, family, size) - compute_entropy_bits(dag.counts, family[1:], size - 1) + cost
    )


@subroutine
def copy_family(dag: DagState, source: int, row: int) -> None:
    dag.family_sizes[row] = dag.family_sizes[source]
    for i in range(dag.family_sizes[source]):
        dag.families[row, i] = dag.families[source, i]


@subroutine
def toggle_parent(dag: DagState, row: int, parent: int) -> None:
    """Add `parent` to the family in `row`, or remove it if it is there."""
    family, size = dag.families[row], dag.family_sizes[row]
    for i in range(1, size):
        if family[i] == parent:
            family[i], dag.family_sizes[row] = family[size - 1], size - 1
            return
    family[size], dag.family_sizes[row] = parent, size + 1


@subroutine
def propose_toggle(dag: DagState, child: int, parent: int) -> None:
    """Add toggling the arc from `parent` to `child` to the proposal. Calls for one child must be consecutive."""
    row = len(dag.flags) + dag.proposal_count - 1
    if dag.proposal_count == 0 or dag.families[row, 0] != child:
        dag.proposal_count += 1
        row += 1
        copy_family(dag, child, row)
    toggle_parent(dag, row, parent)


@subroutine
def _is_own_ancestor(dag: DagState, start: int) -> bool:
    """Return whether the child of row `start` lies on a directed cycle under the proposal."""
    nodes, depth = len(dag.flags), 1
    dag.visit_id += 1
    dag.stack[0] = dag.families[start, 0]
    while depth:
        depth -= 1
        row = dag.stack[depth]
        for proposal_row in range(nodes, nodes + dag.proposal_count):
            if dag.families[proposal_row, 0] == row:
                row = proposal_row
        for i in range(1, dag.family_sizes[row]):
            parent = dag.families[row, i]
            if parent == dag.families[start, 0]:
                return True
            if dag.visit_marks[parent] != dag.visit_id:
                dag.visit_marks[parent], dag.stack[depth] = dag.visit_id, parent
                depth += 1
    return False


@subroutine
def _score_proposal(dag: DagState) -> float:
    """Return the change in total bits."""
    change, arcs = 0.0, dag.arcs
    for row in range(len(dag.flags), len(dag.flags) + dag.proposal_count):
        child = dag.families[row, 0]
        dag.family_bits[row] = score_family(dag, row)
        change += dag.family_bits[row] - dag.family_bits[child]
        arcs += dag.family_sizes[row] - dag.family_sizes[child]
    return change + dag.structure_bits[arcs] - dag.structure_bits[dag.arcs]  # type: ignore[no-any-return]


@subroutine
def _count_proposal(dag: DagState, sign: int) -> None:
    """Add the proposal to the moral graph (`sign` = 1), or revert it (`sign` = −1)."""
    for row in range(len(dag.flags), len(dag.flags) + dag.proposal_count):
        child = dag.families[row, 0]
        count_family(dag.graph, dag.families[row], dag.family_sizes[row], sign)
        count_family(dag.graph, dag.families[child], dag.family_sizes[child], -sign)


@subroutine
def _try_triangulate_proposal(dag: DagState, max_cell_cost: float) -> bool:
    """Add the proposal to the moral graph if the bounds hold and its new cells cost less than `max_cell_cost`."""
    triangulation, rows = dag.graph, range(len(dag.flags), len(dag.flags) + dag.proposal_count)
    covered = max_cell_cost > 0
    for row in rows:
        covered &= covers_family(triangulation, dag.families[row], dag.family_sizes[row])
    if covered or not dag.bounded:
        _count_proposal(dag, 1)
        return True
    dag.counts.work += 20 * triangulation.moral.size + 2000
    counts_cells = dag.max_cells < inf or dag.cell_bits > 0
    if triangulation.stale_link_count > (0 if counts_cells else len(dag.flags) // VARIABLES_PER_STALE_LINK):
        rebuild_bags(triangulation)
    for row in rows:
        child = dag.families[row, 0]
        invalidate_ancestors(triangulation, dag.families[row], dag.family_sizes[row])
        invalidate_ancestors(triangulation, dag.families[child], dag.family_sizes[child])
    cells, stale_link_count = triangulation.cells, triangulation.stale_link_count
    _count_proposal(dag, 1)
    reordered = eliminate_invalidated(triangulation)
    if reordered and counts_cells:
        rebuild_bags(triangulation)
    elif not reordered and triangulation.width < triangulation.max_width:
        row = rows.stop - 1
        eliminate_last(triangulation, dag.families[row, dag.family_sizes[row] - 1])
        reordered = True
    affordable = triangulation.cells <= dag.max_cells and (triangulation.cells - cells) * dag.cell_bits < max_cell_cost
    if reordered and triangulation.width <= triangulation.max_width and affordable:
        return True
    _count_proposal(dag, -1)
    triangulation.stale_link_count = stale_link_count
    if reordered:
        restore_order(triangulation)
    return False


@subroutine
def _commit_proposal(dag: DagState) -> None:
    for row in range(len(dag.flags), len(dag.flags) + dag.proposal_count):
        child = dag.families[row, 0]
        for i in range(1, dag.family_sizes[child]):
            dag.flags[child, dag.families[child, i]] ^= ARC
        for i in range(1, dag.family_sizes[row]):
            dag.flags[child, dag.families[row, i]] ^= ARC
        dag.arcs += dag.family_sizes[row] - dag.family_sizes[child]
        dag.family_bits[child] = dag.family_bits[row]
        copy_family(dag, row, child)


@subroutine
def try_proposal(dag: DagState, max_increase: float) -> bool:
    """Commit the proposal if it is acyclic, within the bounds, and raises the criterion by under `max_increase`."""
    rows, shrinks = range(len(dag.flags), len(dag.flags) + dag.proposal_count), False
    for row in rows:
        if _is_own_ancestor(dag, row):
            return False
        shrinks |= dag.family_sizes[row] < dag.family_sizes[dag.families[row, 0]]
    max_score_increase = max_increase + (dag.cell_bits * dag.graph.cells if shrinks else 0.0)
    change = _score_proposal(dag)
    if change >= max_score_increase or not _try_triangulate_proposal(dag, max_increase - change):
        return False
    _commit_proposal(dag)
    return True


@kernel
def set_family(dag: DagState, family: Ints) -> None:
    """Make `family[1:]` the parents of `family[0]`. The caller must ensure acyclicity and the bounds."""
    row = len(dag.flags)
    dag.proposal_count, dag.family_sizes[row] = 1, len(family)
    for i in range(len(family)):
        dag.families[row, i] = family[i]
    dag.family_bits[row] = score_family(dag, row)
    _count_proposal(dag, 1)
    _commit_proposal(dag)


@kernel
def refresh_width_and_cells(dag: DagState) -> None:
    """Recompute `graph.width` and `graph.cells`."""
    rebuild_bags(dag.graph)
