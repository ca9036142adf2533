"""The state of a search over chordal graphs, and the record of its steps."""

from collections.abc import Iterable
from math import comb, inf

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats
from dmnlang.counting.counter import ContingencyCounter
from dmnlang.counting.kernels import MAX_SCOPE_SIZE
from dmnlang.graphs.chordal import Link
from dmnlang.graphs.crux import find_crux
from dmnlang.learning.options import Options
from dmnlang.learning.search.chordal.graph_kernels import (
    CELLS,
    CLIQUES,
    DATA,
    LINKS,
    MEMBERS,
    OBJECTIVE,
    PARAMETERS,
    PENDING,
    ChordalGraphState,
    X,
    Y,
    add_link,
    commit_journal,
)
from dmnlang.model.fit_metadata import Change, NamedLink, Step, StepKind

JOURNAL_CAPACITY, JOURNAL_ROWS_PER_VARIABLE = 1 << 13, 64
"""The two bounds on the number of links that one move may toggle."""


class ChordalSearch:
    """A graph over the counter's variables, initially empty. Kernels change `state`; recorded steps update `graph`."""

    def __init__(self, counter: ContingencyCounter, options: Options) -> None:
        cases, score = counter.cases, options.scoring
        self.counter, self.cases, self.score, self.names = counter, cases, score, cases.names
        self.graph: list[set[int]] = [set() for _ in self.names]
        self.steps: list[Step] = []
        self._indices = {name: index for index, name in enumerate(self.names)}

        variable_count, words = len(self.names), -(-len(self.names) // 64)
        width = min(limits.MAX_SEARCH_CELLS.bit_length() - 2, inf if options.treewidth is None else options.treewidth)
        max_links = min(comb(variable_count, 2), int(width) * variable_count + 1)
        uses_available_cases = options.missing == "ignore" and bool((cases.answer_sizes < cases.sizes).any())
        sizes = cases.answer_sizes if uses_available_cases else cases.sizes
        self.journal = np.zeros((min(JOURNAL_CAPACITY, JOURNAL_ROWS_PER_VARIABLE * variable_count), OBJECTIVE + 1))
        self.journal[0, [CLIQUES, MEMBERS, CELLS]] = variable_count, variable_count, sizes.sum()
        self._recorded = self.journal[0].tolist()
        self._structure_bits = score.compute_structure_bits(variable_count, 0, variable_count, variable_count)
        self._parameter_bits = score.compute_parameter_bits(cases.total)
        self.state = ChordalGraphState(
            counter=counter.state,
            rounded_counter=counter.rounded_state or counter.state,
            has_rounded_counter=counter.rounded_state is not None,
            accepts_bounds=False,
            sizes=sizes,
            adjacent=np.zeros((variable_count, words), np.uint64),
            frozen=np.zeros((variable_count, words), np.uint64),
            entropies=cases.entropies,
            parameter_bits=score.penalty * self._parameter_bits,
            link_bits=score.penalty * score.tabulate_link_bits(variable_count, max_links),
            clique_weight=score.penalty * (score.name == "xiang"),
            cell_bits=float(options.cost),
            max_clique_size=int(width) + 1,
            max_cells=inf if options.cells is None else float(options.cells),
            tracks_cliques=score.name == "xiang" or options.cost > 0 or options.cells is not None,
            uses_available_cases=uses_available_cases,
            journal=self.journal,
            depth=0,
            crux=np.empty(variable_count + MAX_SCOPE_SIZE, np.int64),
            node_sets=np.empty((PENDING + 2, words), np.uint64),
        )

    @property
    def totals(self) -> Floats:
        return self.journal[self.state.depth]  # type: ignore[no-any-return]

    def get_next_link_cost(self) -> float:
        """Return the cost, under `mdl`, of encoding one more link; 0 if the graph is at its maximum of links."""
        bits = self.state.link_bits[int(self.totals[LINKS]) :]
        return float(bits[1] - bits[0]) if len(bits) > 1 else 0.0

    def freeze_links(self, links: Iterable[NamedLink]) -> None:
        """Prevent the search from toggling `links`, whether they are present or absent."""
        for link in links:
            x, y = map(self._indices.__getitem__, link)
            self.state.frozen[x, y >> 6] |= np.uint64(1 << (y & 63))
            self.state.frozen[y, x >> 6] |= np.uint64(1 << (x & 63))

    def impose_links(self, links: Iterable[NamedLink]) -> list[Link]:
        """Add as many of `links` as chordality and the bounds allow, at any cost; return those added."""
        pairs = {(min(x, y), max(x, y)) for x, y in ((self._indices[a], self._indices[b]) for a, b in links)}
        pending, added = sorted(pair for pair in pairs if pair[1] not in self.graph[pair[0]]), list[Link]()
        while new := {pair for pair in pending if self._add_link(*pair)}:
            added += new
            pending = [pair for pair in pending if pair not in new]
        return added

    def _add_link(self, x: int, y: int) -> bool:
        commit_journal(self.state)
        return add_link(self.state, x, y)

    def list_toggled_links(self) -> list[Link]:
        """Return the links that the journal toggles an odd number of times."""
        changed: set[Link] = set()
        for x, y in self.journal[1 : self.state.depth + 1, X : Y + 1].astype(int).tolist():
            changed ^= {(x, y) if x < y else (y, x)}
        return sorted(changed)

    def record_step(self, kind: StepKind, toggled: list[Link]) -> None:
        """Record as one step the links `toggled` since the previous step."""
        commit_journal(self.state)
        added = sorted((x, y) for x, y in toggled if y not in self.graph[x])
        self._append_step(kind, added, sorted(set(toggled).difference(added)), self.journal[0].tolist())

    def record_each_link(self, kind: StepKind) -> None:
        """Record each row of the journal as one step. All rows must be additions."""
        for totals in self.journal[1 : self.state.depth + 1].tolist():
            x, y = int(totals[X]), int(totals[Y])
            self._append_step(kind, [(x, y) if x < y else (y, x)], [], totals)
        commit_journal(self.state)

    def _append_step(self, kind: StepKind, added: list[Link], removed: list[Link], after: list[float]) -> None:
        graph, names, score, before = self.graph, self.names, self.score, self._recorded
        counts = int(after[LINKS]), int(after[CLIQUES]), int(after[MEMBERS])
        structure_bits = score.compute_structure_bits(len(names), *counts)
        parameters, data_bits = round(after[PARAMETERS] - before[PARAMETERS]), after[DATA] - before[DATA]
        model_bits = structure_bits - self._structure_bits + parameters * self._parameter_bits
        self._recorded, self._structure_bits = after, structure_bits
        if not added and not removed:
            return
        members = find_crux(graph, removed)
        for x, y in removed:
            graph[x].remove(y)
            graph[y].remove(x)
        for x, y in added:
            graph[x].add(y)
            graph[y].add(x)
        crux = tuple([names[member] for member in sorted(members | find_crux(graph, added))])
        change = Change(crux, parameters, model_bits, data_bits, score.penalty * model_bits + data_bits)
        added_names = tuple([(names[x], names[y]) for x, y in added])
        self.steps.append(Step(kind, added_names, tuple([(names[x], names[y]) for x, y in removed]), change))
