"""Fitting the clique tables of a graph with trend links.

The links that have full tables form a chordal graph, whose cliques hold observed counts. The trend links are added
to it in an order that keeps it chordal. Each changes only the table of its own crux.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, starmap
from math import prod

import numpy as np

from dmnlang.arrays import Floats, Ints
from dmnlang.counting.kernels import MAX_SCOPE_SIZE
from dmnlang.data.variable import Variable
from dmnlang.distribution.direction import list_scale
from dmnlang.graphs.chordal import Clique, Graph, Link, index_cliques_by_node, is_complete
from dmnlang.learning.parameters.trend_kernels import fit_next_link
from dmnlang.learning.parameters.trend_score_kernels import assign_midranks
from dmnlang.learning.parameters.trend_state import DIRECTION, PREVIOUS_LINK, SCOPE_SIZE, TrendState
from dmnlang.model.fit_metadata import TrendLink


def encode_scale(variable: Variable) -> tuple[int, int, int]:
    """Return the row of `variable` in `TrendState.scales`. Two answers always form a scale."""
    if scale := list_scale(variable):
        skipped, missing = (-1 if state is None else state for state in (variable.skipped, variable.missing))
        return 1 if scale[0] < scale[-1] else -1, skipped, missing
    return int(len(variable.states) <= 2), -1, -1


def has_scale(variable: Variable) -> bool:
    """Return whether the scores of `variable` are midranks, not parameters."""
    return encode_scale(variable)[DIRECTION] != 0


def compute_midranks(variable: Variable, counts: Floats) -> Floats:
    """Return the standardized midranks of the states of `variable`, which has a scale, given their `counts`.

    >>> compute_midranks(Variable("A", ("yes", "no")), np.array([5.0, 5.0]))
    array([ 1., -1.])
    """
    scores = np.empty(len(counts))
    assign_midranks(scores, np.ascontiguousarray(counts, np.float64), np.array(encode_scale(variable)))
    return scores


def count_free_scores(state: TrendState) -> Ints:
    """Return the parameters that each variable's scores add to a link. Location and scale absorb two scores."""
    return np.where(state.scales[:, DIRECTION] == 0, state.sizes - 2, 0)


def create_trend_state(
    variables: Sequence[Variable], max_cells: int, link_capacity: int, cell_capacity: int
) -> TrendState:
    """Return a state with no links, for cruxes of up to `max_cells` cells."""
    sizes = np.array([len(variable.states) for variable in variables], np.int64)
    return TrendState(
        sizes=sizes,
        scales=np.array([encode_scale(variable) for variable in variables], np.int64),
        link_count=0,
        links=np.zeros((link_capacity + 1, PREVIOUS_LINK + 2), np.int64),
        scopes=np.empty((link_capacity + 1, MAX_SCOPE_SIZE), np.int64),
        tables=np.empty(cell_capacity),
        latest_link=np.full(len(variables), -1),
        theta=0.0,
        stratum_count=0,
        observed=np.empty(max_cells),
        fitted=np.empty(max_cells),
        observed_margins=np.empty((2, max_cells)),
        model_margins=np.empty((2, max_cells)),
        effects=np.empty((2, max_cells)),
        sums=np.empty((2, max_cells)),
        stratum_totals=np.empty((2, max_cells)),
        scores=np.empty((2, sizes.max())),
        residuals=np.empty(max_cells),
        odometer=np.empty((2, MAX_SCOPE_SIZE), np.int64),
    )


def order_trend_links(graph: Graph, links: Iterable[Link]) -> list[Clique]:
    """Return the crux (x, y, *S) of each of `links`, in an order of addition that keeps the graph chordal.

    `graph` is chordal and includes `links`. They are removed from it one at a time, last first where possible. A link
    that cannot be removed is a chord that the full-table links need, and is omitted: it gets a full table too.

    >>> order_trend_links([{1, 2}, {0, 2}, {0, 1}], [(0, 1), (1, 2)])
    [(0, 1), (1, 2, 0)]
    """
    remaining, pending, cruxes = [set(neighbors) for neighbors in graph], list(links), []
    index = len(pending) - 1
    while index >= 0:
        x, y = pending[index]
        separator = sorted(remaining[x] & remaining[y])
        if is_complete(remaining, separator):
            remaining[x].remove(y)
            remaining[y].remove(x)
            cruxes.append((x, y, *separator))
            del pending[index]
            index = len(pending)
        index -= 1
    return cruxes[::-1]


class TrendFitter:
    """Fits the trend `links` of a chordal `graph` to counts of its maximal `cliques`. It can be reused, as in EM."""

    def __init__(
        self, variables: Sequence[Variable], graph: Graph, cliques: Sequence[Clique], links: Iterable[Link]
    ) -> None:
        self.variables, self.cliques = variables, cliques
        self.cruxes = order_trend_links(graph, links)
        cliques_by_variable = index_cliques_by_node(len(variables), cliques)
        self._hosts = [min(set.intersection(*(cliques_by_variable[v] for v in crux))) for crux in self.cruxes]
        last_links = {
            clique: link
            for link, (x, y, *_) in enumerate(self.cruxes)
            for clique in cliques_by_variable[x] & cliques_by_variable[y]
        }
        self._last_links = {
            clique: (link, list(map(self.cruxes[link].index, cliques[clique]))) for clique, link in last_links.items()
        }
        """The last trend link in each clique that has one, and the order of axes that makes its crux that clique."""
        self._shapes = [tuple(len(variables[member].states) for member in crux) for crux in self.cruxes]
        self._host_scopes = [np.array(cliques[host]) for host in self._hosts]
        cell_counts = [prod(shape) for shape in self._shapes]
        self._table_offsets = [0, *accumulate(cell_counts)]
        self._state = create_trend_state(variables, max(cell_counts, default=1), len(self.cruxes), sum(cell_counts))
        self._free_scores = count_free_scores(self._state).tolist()
        for link, crux in enumerate(self.cruxes):
            self._state.scopes[link, : len(crux)], self._state.links[link, SCOPE_SIZE] = crux, len(crux)

    def fit_counts(self, observed: Sequence[Floats]) -> tuple[list[Floats], tuple[TrendLink, ...]]:
        """Return the fitted counts of the cliques, given their `observed` or expected counts, and the fitted links.

        A clique with no trend link gets its own array of `observed` back.
        """
        links = tuple(starmap(self._describe_link, enumerate(self._fit_links(observed, computes_bits=True))))
        return self._collect_tables(observed), links

    def fit_tables(self, observed: Sequence[Floats]) -> list[Floats]:
        """Return only the counts of `fit_counts`, which is faster."""
        list(self._fit_links(observed, computes_bits=False))
        return self._collect_tables(observed)

    def _fit_links(self, observed: Sequence[Floats], computes_bits: bool) -> Iterator[float]:
        """Fit each link in turn, and yield the result of `fit_next_link`."""
        state = self._state
        state.link_count, state.latest_link[:] = 0, -1
        for host, scope in zip(self._hosts, self._host_scopes, strict=True):
            yield fit_next_link(state, np.ascontiguousarray(observed[host], np.float64).ravel(), scope, computes_bits)

    def _collect_tables(self, observed: Sequence[Floats]) -> list[Floats]:
        state, fitted = self._state, list(observed)
        for clique, (link, axes) in self._last_links.items():
            table = state.tables[self._table_offsets[link] : self._table_offsets[link + 1]]
            fitted[clique] = table.reshape(self._shapes[link]).transpose(axes).copy()
        return fitted

    def _describe_link(self, link: int, saved_bits: float) -> TrendLink:
        state, (x_size, y_size, *separator_shape) = self._state, self._shapes[link]
        x, y = self.cruxes[link][:2]
        strata, theta = prod(separator_shape), state.theta
        parameters = 1 + self._free_scores[x] + self._free_scores[y]
        return TrendLink(
            link=(self.variables[x].name, self.variables[y].name),
            theta=theta,
            sign=(theta > 0) - (theta < 0) if parameters == 1 else 0,
            scores=(tuple(state.scores[0, :x_size].tolist()), tuple(state.scores[1, :y_size].tolist())),
            parameters=parameters,
            table_parameters=strata * (x_size - 1) * (y_size - 1),
            saved_bits=saved_bits,
        )
