"""The state of a sequence of trend links, and the margins of the link being fitted.

Tables are flat, with the axes (x, y, stratum); a stratum is a joint state of the common neighbors S. `axis` is 0 for x
and 1 for y.
"""

from dmnlang.arrays import Floats, Ints
from dmnlang.jit import subroutine
from dmnlang.jit.primitives import load, store
from dmnlang.jit.structs import Struct

SCOPE_SIZE, TABLE_OFFSET, PREVIOUS_LINK = range(3)
"""The columns of `TrendState.links`. PREVIOUS_LINK + axis is the previous trend link at that end, or −1."""
DIRECTION, SKIPPED, MISSING = range(3)
"""Whether the states rise (1), fall (−1) or are unordered (0); then two states that get the mean score, or −1."""
TINY = 1e-300
"""Added to a denominator, so that 0 / 0 is 0."""


class TrendState(Struct):
    """The fitted tables of a sequence of trend links, and scratch space for fitting the next one."""

    sizes: Ints
    scales: Ints
    """A row for each variable, with the columns DIRECTION to MISSING."""
    link_count: int
    links: Ints
    scopes: Ints
    """The crux of each link, as (x, y, *S). Row `link_count` is the link being fitted."""
    tables: Floats
    """The fitted counts of all links, concatenated."""
    latest_link: Ints
    """The last trend link at each variable, or −1."""
    theta: float
    stratum_count: int
    observed: Floats
    """n(x, y, s)."""
    fitted: Floats
    """q(x, y | s)."""
    observed_margins: Floats
    """n(x, s) and n(y, s)."""
    model_margins: Floats
    """p(x | s) and p(y | s)."""
    effects: Floats
    """α(x, s) and β(y, s), the projection of u · v on the margins under q."""
    sums: Floats
    stratum_totals: Floats
    """n(s), and the model's fitted count of s."""
    scores: Floats
    """u and v."""
    residuals: Floats
    odometer: Ints


@subroutine
def get_shape(state: TrendState, axis: int) -> tuple[int, int, int, int]:
    """Return the state counts of the end `axis` and of the other end, then their strides."""
    scope, strata = state.scopes[state.link_count], state.stratum_count
    x_size, y_size = state.sizes[scope[0]], state.sizes[scope[1]]
    return (x_size, y_size, y_size * strata, strata) if axis == 0 else (y_size, x_size, strata, y_size * strata)


@subroutine
def fill_zeros(values: Floats, count: int) -> None:
    for index in range(count):
        store(values, index, 0.0)


@subroutine
def marginalize_table(state: TrendState, source: Floats, scope: Ints, skipped_axis: int, target: Floats) -> None:
    """Sum `source`, a table over `scope`, to the current crux without its member `skipped_axis` (−1 for none)."""
    crux, odometer, last = state.scopes[state.link_count], state.odometer, len(scope) - 1
    strides, digits, target_cells, source_cells = odometer[0], odometer[1], 1, 1
    for axis in range(len(scope)):
        strides[axis] = digits[axis] = 0
        source_cells *= state.sizes[scope[axis]]
    for position in range(state.links[state.link_count, SCOPE_SIZE] - 1, -1, -1):
        if position != skipped_axis:
            for axis in range(len(scope)):
                strides[axis] += target_cells * (scope[axis] == crux[position])
            target_cells *= state.sizes[crux[position]]
    fill_zeros(target, target_cells)
    cell, line, last_size, last_stride = 0, 0, state.sizes[scope[last]], strides[last]
    while line < source_cells:
        for i in range(last_size):
            store(target, cell + i * last_stride, load(target, cell + i * last_stride) + load(source, line + i))
        line += last_size
        for axis in range(last - 1, -1, -1):
            digits[axis] += 1
            cell += strides[axis]
            if digits[axis] < state.sizes[scope[axis]]:
                break
            cell -= digits[axis] * strides[axis]
            digits[axis] = 0


@subroutine
def sum_other_end(state: TrendState, table: Floats, axis: int, margin: Floats) -> None:
    """margin(i, s) = Σ_j table(i, j, s), where i runs over the end `axis`."""
    size, other_size, stride, other_stride = get_shape(state, axis)
    strata = state.stratum_count
    fill_zeros(margin, size * strata)
    for i in range(size):
        for j in range(other_size):
            line = i * stride + j * other_stride
            for s in range(strata):
                store(margin, i * strata + s, load(margin, i * strata + s) + load(table, line + s))


@subroutine
def sum_states(state: TrendState, margin: Floats, size: int, totals: Floats) -> None:
    """totals(s) = Σ_i margin(i, s)."""
    strata = state.stratum_count
    fill_zeros(totals, strata)
    for i in range(size):
        for s in range(strata):
            store(totals, s, load(totals, s) + load(margin, i * strata + s))


@subroutine
def _find_latest_link(state: TrendState, skipped_axis: int) -> int:
    """Return the last trend link within the current crux without its member `skipped_axis`, or −1.

    That set was complete once this link was added, so it lies in the link's own crux, and no later link has changed
    its margin. A complete set with no trend link has its observed margin.
    """
    crux, size, latest = state.scopes[state.link_count], state.links[state.link_count, SCOPE_SIZE], -1
    for position in range(size):
        link = state.latest_link[crux[position]] if position != skipped_axis else -1
        while link > latest:
            axis = int(state.scopes[link, 1] == crux[position])
            for other in range(size):
                if other != skipped_axis and crux[other] == state.scopes[link, 1 - axis]:
                    latest = link
            link = state.links[link, PREVIOUS_LINK + axis]
    return latest


@subroutine
def load_margins(state: TrendState) -> None:
    """Compute the observed and model margins of both ends, and the stratum totals."""
    strata, model_totals = state.stratum_count, state.stratum_totals[1]
    for axis in range(2):
        size, observed, margin = get_shape(state, axis)[0], state.observed_margins[axis], state.model_margins[axis]
        sum_other_end(state, state.observed, axis, observed)
        source = _find_latest_link(state, 1 - axis)
        if source < 0:
            for cell in range(size * strata):
                store(margin, cell, load(observed, cell))
        else:
            scope = state.scopes[source][: state.links[source, SCOPE_SIZE]]
            marginalize_table(state, state.tables[state.links[source, TABLE_OFFSET] :], scope, 1 - axis, margin)
        sum_states(state, observed, size, state.stratum_totals[0])
        sum_states(state, margin, size, model_totals)
        for i in range(size):
            for s in range(strata):
                store(margin, i * strata + s, load(margin, i * strata + s) / (load(model_totals, s) + TINY))
