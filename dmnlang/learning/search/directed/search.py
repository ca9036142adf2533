"""The driver of the directed search's kernels. Variables are indexed in the order of their names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np

from dmnlang.arrays import Ints
from dmnlang.counting.counter import ContingencyCounter
from dmnlang.counting.kernels import MAX_SCOPE_SIZE
from dmnlang.graphs.chordal import Graph
from dmnlang.learning.options import Options
from dmnlang.learning.search.directed.annealing_kernels import run_annealing_moves
from dmnlang.learning.search.directed.climbing_kernels import (
    CONVERGED,
    MAX_BATCH_CELLS,
    MOVED,
    ClimbState,
    apply_best_move,
    rescore_neighbors,
    rescore_parents,
)
from dmnlang.learning.search.directed.fitting import Parents, tabulate_arc_structure_bits
from dmnlang.learning.search.directed.move_kernels import (
    BLOCKED,
    FORBIDDEN,
    MAX_FAMILY_SIZE,
    REQUIRED,
    WRONG_DIRECTION,
    DagState,
    refresh_width_and_cells,
    set_family,
)
from dmnlang.learning.search.directed.triangulation_kernels import create_empty_triangulation, triangulate_from_scratch
from dmnlang.model.fit_metadata import Change, Step, StepKind
from dmnlang.progress import get_observer

MAX_BOUNDED_PASSES = 3
"""Under a bound, the number of hill-climbing passes. Each pass retries the rejected moves."""
CANDIDATE_PARENT_COUNT = 128
"""The number of variables with the highest mutual information that annealing samples parents from."""
TEMPERATURE_COUNT = 200
"""Steps in the cooling schedule."""


@dataclass(frozen=True)
class DagSearchResult:
    """A DAG, an elimination order of its moral graph, and the steps that built it."""

    parents: Parents
    order: Sequence[int]
    steps: tuple[Step, ...]
    criterion: float
    """`total_bits` + `cost` · `cells`."""


def select_best_result(results: Iterable[DagSearchResult]) -> DagSearchResult:
    """Return the result with the lowest criterion; of tied results, the first."""
    return min(results, key=lambda result: round(result.criterion, 4))


class DagSearch:
    """A DAG, initially empty, with the methods that improve it."""

    def __init__(self, counter: ContingencyCounter, options: Options) -> None:
        self.names, self.sizes = counter.cases.names, counter.cases.sizes.tolist()
        self.nodes = nodes = len(self.names)
        self.score = options.scoring
        self.parameter_bits = self.score.compute_parameter_bits(counter.cases.total)
        max_arcs = min(nodes * (nodes - 1) // 2, nodes * MAX_FAMILY_SIZE)
        self.structure_bits = tabulate_arc_structure_bits(self.score, nodes, max_arcs)
        self.dag = self._create_empty_state(counter, options)
        self.climb_state = ClimbState(
            changes=np.zeros((nodes, nodes)),
            best=np.full(nodes, -1),
            members=np.empty(MAX_SCOPE_SIZE, np.int64),
            margin=np.empty(MAX_BATCH_CELLS, np.int64),
            child=0,
            parent=0,
        )
        self.parents: list[list[int]] = [[] for _ in range(nodes)]
        self._set_families(self.parents)
        self.family_bits = self.dag.family_bits[:nodes].copy()
        self.steps: list[Step] = []

    def _create_empty_state(self, counter: ContingencyCounter, options: Options) -> DagState:
        nodes = self.nodes
        flags = np.zeros((nodes, nodes), np.uint8)
        constant = counter.cases.sizes == 1
        flags[constant] = flags[:, constant] = flags[np.diag_indices(nodes)] = FORBIDDEN
        index_of = {name: node for node, name in enumerate(self.names)}
        for flag, links in (REQUIRED, (*options.require, *options.require_arcs)), (FORBIDDEN, options.forbid):
            for a, b in links:
                flags[index_of[a], index_of[b]] = flags[index_of[b], index_of[a]] = flag
        for parent, child in (*options.forbid_arcs, *((b, a) for a, b in options.require_arcs)):
            flags[index_of[child], index_of[parent]] |= WRONG_DIRECTION
        if options.tiers:
            tiers = np.array([options.arc_constraints.tier_by_name.get(name, np.nan) for name in self.names])
            flags[tiers[:, None] < tiers] |= WRONG_DIRECTION
        max_width = nodes if options.treewidth is None else min(nodes, options.treewidth)
        if options.cells is not None:
            max_width = min(max_width, int(options.cells).bit_length() - 2)
        families = np.zeros((nodes + 3, 2 * MAX_FAMILY_SIZE + 2), np.int64)
        families[:nodes, 0] = range(nodes)
        return DagState(
            counts=counter.state,
            graph=create_empty_triangulation(
                counter.cases.sizes, max(int(max_width), 0), np.array([options.seed], np.uint64)
            ),
            families=families,
            family_sizes=np.ones(nodes + 3, np.int64),
            family_bits=np.zeros(nodes + 3),
            flags=flags,
            arcs=0,
            proposal_count=0,
            parameter_bits=self.score.penalty * self.parameter_bits,
            structure_bits=self.score.penalty * np.pad(self.structure_bits, (0, 4 * MAX_FAMILY_SIZE), "edge"),
            bounded=options.bounds_inference,
            clique_restricted=False,
            max_cells=inf if options.cells is None else float(min(options.cells, 10**300)),
            cell_bits=float(options.cost),
            visit_marks=np.zeros(nodes, np.int64),
            visit_id=0,
            stack=np.zeros(nodes + 1, np.int64),
        )

    def _set_families(self, parents: Parents) -> None:
        for child, child_parents in enumerate(parents):
            set_family(self.dag, np.array([child, *child_parents], np.int64))

    def set_dag(self, parents: Parents, order: Sequence[int], kind: StepKind) -> None:
        """Replace the DAG in one step. Its triangulation along `order` must satisfy the bounds."""
        self._set_families(parents)
        self.dag.graph.order[:] = order
        refresh_width_and_cells(self.dag)
        self._record_step(range(self.nodes), kind)

    def restrict_to_links(self, graph: Graph, within_cliques: bool) -> None:
        """Keep every later arc within the links of `graph` and, if `within_cliques`, every family within a clique."""
        dag = self.dag
        non_adjacent = np.ones((self.nodes, self.nodes), np.bool_)
        for node, neighbors in enumerate(graph):
            non_adjacent[node, list(neighbors)] = False
        dag.flags[non_adjacent] = FORBIDDEN
        dag.clique_restricted = within_cliques

    def _count_parameters(self, child: int, parents: Sequence[int]) -> int:
        return int((self.sizes[child] - 1) * prod(self.sizes[parent] for parent in parents))

    def _record_step(self, children: Iterable[int], kind: StepKind) -> None:
        """Append a step with the changes to the families of `children` since the previous step."""
        dag, names = self.dag, self.names
        added, removed, crux_members, parameters, bits = [], [], set(), 0, 0.0
        for child in children:
            before, after = self.parents[child], self._get_current_parents(child)
            if before != after:
                added += [(names[parent], names[child]) for parent in after if parent not in before]
                removed += [(names[parent], names[child]) for parent in before if parent not in after]
                crux_members |= {child, *before, *after}
                parameters += self._count_parameters(child, after) - self._count_parameters(child, before)
                bits += float(dag.family_bits[child] - self.family_bits[child])
                self.parents[child], self.family_bits[child] = after, dag.family_bits[child]
        if crux_members:
            arcs_before = dag.arcs - len(added) + len(removed)
            model_bits = parameters * self.parameter_bits
            data_bits = bits - self.score.penalty * model_bits
            model_bits += float(self.structure_bits[dag.arcs] - self.structure_bits[arcs_before])
            total_bits = self.score.penalty * model_bits + data_bits
            change = Change(
                tuple(names[v] for v in sorted(crux_members)), parameters, model_bits, data_bits, total_bits
            )
            self.steps.append(Step(kind, tuple(added), tuple(removed), change))

    def _get_current_parents(self, child: int) -> list[int]:
        return sorted(self.dag.families[child, 1 : self.dag.family_sizes[child]].tolist())

    def _rescore_children(self, children: Sequence[int]) -> None:
        for index, child in enumerate(children):
            if len(children) > 2:
                get_observer().advance("scoring arcs", index, len(children))
            done = 0
            while done < self.nodes:
                done = rescore_parents(self.dag, self.climb_state, child, done)

    def run_hill_climbing(self) -> None:
        """Add, remove and reverse single arcs until no move lowers the criterion."""
        dag, passes, moved = self.dag, 0, True
        for child in range(self.nodes):
            rescore_neighbors(dag, self.climb_state, child)
        stale_children = set(range(self.nodes))
        while moved and not (dag.bounded and passes == MAX_BOUNDED_PASSES):
            moved, passes = self._apply_moves(stale_children), passes + 1
            self._unblock_moves()

    def _apply_moves(self, stale_children: set[int]) -> bool:
        """Apply moves until none is left, and return whether there was one.

        New parents of `stale_children` are scored only once no removal or reversal is left, since those come first.
        """
        dag, moved = self.dag, False
        while (status := apply_best_move(dag, self.climb_state, not stale_children)) != CONVERGED or stale_children:
            get_observer().advance("climbing", len(self.steps), None)
            if status == CONVERGED:
                self._rescore_children(sorted(stale_children))
                stale_children.clear()
            elif status == MOVED:
                moved, children = True, dag.families[self.nodes : self.nodes + dag.proposal_count, 0].tolist()
                self._record_step(children, "arc")
                stale_children.update(children)
                for child in children:
                    rescore_neighbors(dag, self.climb_state, child)
        return moved

    def _unblock_moves(self) -> None:
        """Clear the `BLOCKED` flags: later moves may have removed a cycle or lowered the treewidth."""
        self.dag.flags &= ~np.uint8(BLOCKED)
        for child in range(self.nodes):
            rescore_parents(self.dag, self.climb_state, child, self.nodes)

    def rank_candidate_parents(self) -> Ints:
        """Return for each variable the others in descending order of gain. The DAG must have no arcs."""
        self._rescore_children(range(self.nodes))
        return np.array(
            [row.argsort(kind="stable")[:CANDIDATE_PARENT_COUNT].copy() for row in self.climb_state.changes]
        )

    def run_annealing(
        self, candidate_parents: Ints, move_count: int, initial_temperature: float, final_temperature: float
    ) -> None:
        """Attempt about `move_count` random moves under a geometric cooling schedule. Temperatures are in bits."""
        for step, temperature in enumerate(
            np.geomspace(initial_temperature, final_temperature, TEMPERATURE_COUNT).tolist()
        ):
            remaining = stage_moves = -(-move_count // TEMPERATURE_COUNT)
            while remaining:
                get_observer().advance("annealing", step + 1 - remaining / stage_moves, TEMPERATURE_COUNT)
                remaining -= run_annealing_moves(self.dag, candidate_parents, remaining, temperature)
        self._record_step(range(self.nodes), "refinement")

    def build_result(self) -> DagSearchResult:
        """Return the DAG, with its current elimination order or a new min-fill order, whichever has fewer cells."""
        dag, graph = self.dag, self.dag.graph
        refresh_width_and_cells(dag)
        order, cells = graph.order.tolist(), graph.cells
        if not dag.clique_restricted:
            triangulate_from_scratch(graph)
            if graph.cells < cells:
                order, cells = graph.order.tolist(), graph.cells
            graph.order[:] = order
            refresh_width_and_cells(dag)
        bits = float(self.family_bits.sum() + dag.structure_bits[dag.arcs])
        cell_cost = dag.cell_bits * cells if dag.cell_bits else 0.0
        return DagSearchResult(list(self.parents), order, tuple(self.steps), bits + cell_cost)
