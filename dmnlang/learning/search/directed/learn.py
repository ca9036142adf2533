"""Learning a Bayesian network under bounds on the cost of inference (Beygelzimer and Rish)."""

from contextlib import nullcontext, suppress
from dataclasses import replace

from dmnlang import limits
from dmnlang.counting.counter import ContingencyCounter
from dmnlang.data.dataset import Dataset
from dmnlang.distribution.factor import Factor
from dmnlang.errors import DmnError
from dmnlang.learning.constraints import check_constraints
from dmnlang.learning.options import Options
from dmnlang.learning.parameters.fitting import create_fit_metadata
from dmnlang.learning.search.chordal.learn import search_decomposable
from dmnlang.learning.search.directed.fitting import fit_families
from dmnlang.learning.search.directed.initialization import InitialDag, build_initial_dag, orient_chordal_graph
from dmnlang.learning.search.directed.search import DagSearch, DagSearchResult, select_best_result
from dmnlang.model.model import Model

MOVES_PER_EFFORT, MIN_EFFORT_VARIABLES = 2_500, 40
"""Annealing moves per variable and unit of effort, and a lower bound on the variable count in that product."""
INITIAL_TEMPERATURE_RATIO = 0.15
"""The initial temperature divided by the mean gain of an arc."""
MIN_INITIAL_TEMPERATURE, FINAL_TEMPERATURE = 10.0, 0.4
"""In bits."""
MAX_SMALL_TABLE_WORK = 2_000_000
"""The ordered pairs of variables times the distinct rows of a table that always gets both starting points."""


def create_directed_counter(data: Dataset, options: Options) -> ContingencyCounter:
    """Return the counter for a directed search. Raise DmnError if `data` has too many variables."""
    if len(data.names) > limits.MAX_DIRECTED_VARIABLES:
        raise DmnError(
            f"directed=true takes at most {limits.MAX_DIRECTED_VARIABLES:,} variables, not {len(data.names):,}",
            "keep fewer variables, or learn a decomposable model",
            "directed",
        )
    return ContingencyCounter(data, 1 << 22 if options.effort else None)


def build_directed_model(
    data: Dataset, counter: ContingencyCounter, result: DagSearchResult, options: Options
) -> Model:
    """Return the fitted model of `result`, whose variables are those of `counter`."""
    columns = counter.columns
    families = {
        columns[child]: sorted(columns[p] for p in child_parents) for child, child_parents in enumerate(result.parents)
    }
    scopes = [(*families[child], child) for child in range(len(columns))]
    tables = [Factor(scope, counter.count_columns(scope)) for scope in scopes]
    metadata = replace(create_fit_metadata(data, options.scoring, options.missing), steps=result.steps)
    return fit_families(data.variables, tables, metadata, options.prior, [columns[v] for v in result.order])


def _list_initial_dags(data: Dataset, counter: ContingencyCounter, options: Options) -> list[InitialDag]:
    """Return the starting points of hill climbing.

    Single-arc moves miss variables that are only jointly dependent, so the decomposable search, which finds them,
    supplies one. Without bounds or constraints it nearly always ends better than the start with no arcs, so a large
    table gets only that one, unless `effort` is set.
    """
    names, sizes = counter.cases.names, counter.cases.sizes.tolist()
    is_restricted = options.bounds_inference or options.has_arc_constraints or options.require or options.forbid
    is_small = len(names) ** 2 * len(counter.cases.weights) <= MAX_SMALL_TABLE_WORK
    needs_plain_start = is_restricted or is_small or options.effort or options.start is not None
    starts = [build_initial_dag(names, sizes, options)] if needs_plain_start else []
    if options.start is None:
        with suppress(DmnError) if starts else nullcontext():  # a DAG may meet constraints that no chordal graph can
            chordal_options = replace(
                options, directed=False, trends=False, effort=0, require_arcs=(), forbid_arcs=(), tiers=()
            )
            graph = search_decomposable(data, chordal_options, counter.approximate_weights()).graph
            starts.append(build_initial_dag(names, sizes, options, orient_chordal_graph(graph, counter.columns)))
    return starts


def _run_hill_climbing(counter: ContingencyCounter, options: Options, start: InitialDag) -> DagSearchResult:
    search = DagSearch(counter, options)
    search.set_dag(start.parents, start.order, start.kind)
    search.run_hill_climbing()
    return search.build_result()


def _run_annealing(counter: ContingencyCounter, options: Options, best: DagSearchResult) -> DagSearchResult:
    search = DagSearch(counter, options)
    empty_criterion, candidate_parents = search.build_result().criterion, search.rank_candidate_parents()
    search.set_dag(best.parents, best.order, "refinement")
    search.steps = list(best.steps)
    mean_saving = (empty_criterion - best.criterion) / max(sum(map(len, best.parents)), 1)
    moves = int(options.effort * MOVES_PER_EFFORT * max(search.nodes, MIN_EFFORT_VARIABLES))
    search.run_annealing(
        candidate_parents,
        moves,
        max(INITIAL_TEMPERATURE_RATIO * mean_saving, MIN_INITIAL_TEMPERATURE),
        FINAL_TEMPERATURE,
    )
    search.run_hill_climbing()
    return search.build_result()


def learn_directed(data: Dataset, options: Options) -> Model:
    """Return the best Bayesian network found whose triangulation satisfies the bounds of `options`."""
    check_constraints(data, options)
    counter = create_directed_counter(data, options)
    starts = _list_initial_dags(data, counter, options)
    results = [_run_hill_climbing(counter, options, start) for start in starts]
    if options.effort:
        results.append(_run_annealing(counter, options, select_best_result(results)))
    return build_directed_model(data, counter, select_best_result(results), options)
