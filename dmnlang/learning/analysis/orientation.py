"""From a decomposable model to the Bayesian network within its links."""

from collections.abc import Iterable
from dataclasses import replace

from dmnlang.data.dataset import Dataset
from dmnlang.errors import DmnError, format_names
from dmnlang.graphs.chordal import build_graph
from dmnlang.learning.constraints import check_constraints
from dmnlang.learning.options import Options, record_options
from dmnlang.learning.parameters.fitting import fit_links, has_unobserved_blanks, refit_by_em
from dmnlang.model.fit_metadata import NamedLink
from dmnlang.model.model import Model
from dmnlang.progress import get_observer
from dmnlang.quoting import quote_link
lazy from dmnlang.learning.parameters.incomplete import IncompleteCases
lazy from dmnlang.learning.search.directed.initialization import build_initial_dag
lazy from dmnlang.learning.search.directed.learn import (
    FINAL_TEMPERATURE,
    MIN_INITIAL_TEMPERATURE,
    build_directed_model,
    create_directed_counter,
)
lazy from dmnlang.learning.search.directed.search import DagSearch, select_best_result

MOVES_PER_ARC = 2_000


def orient(
    model: Model,
    *,
    require_arcs: Iterable[NamedLink] = (),
    forbid_arcs: Iterable[NamedLink] = (),
    tiers: Iterable[Iterable[str]] = (),
) -> Model:
    """Return a Bayesian network within the links of `model`, without the arcs that cost more than they save.

    Directing a chordal graph along an elimination order keeps its distribution. Other directions may then
    make an arc redundant, as when two independent causes share an effect, so those are searched too.

    Without constraints, each family lies in a clique of `model`, so the result is never wider. Constraints can force
    two unlinked variables to share a child, which may raise the treewidth. A required arc is added even if its
    variables are not linked.
    """
    model.check_no_classes("links cannot be oriented", "learn without classes= first")
    fit = model.fit
    if fit is None or fit.data is None:
        raise DmnError(
            "orient needs the cases that the model was learned from, and this model has none",
            "load the data and learn; core drops weak arcs without cases",
        )
    score = fit.score
    options = Options.from_keywords(
        score=score.name,
        penalty=score.penalty,
        bits=score.bits,
        missing=fit.missing,
        start=model,
        prior=model.prior,
        directed=True,
        require_arcs=require_arcs,
        forbid_arcs=forbid_arcs,
        tiers=tiers,
    )
    check_constraints(fit.data, options)
    if has_unobserved_blanks(fit.data, fit.missing):
        cases = IncompleteCases(fit.data)
        source = model if model.counts else fit_links(fit.data, model.links)
        completed = refit_by_em(cases, source).complete_cases(options.seed)
        oriented = refit_by_em(cases, _search_orientation(model, completed, options)).finish_model()
    else:
        oriented = _search_orientation(model, fit.data, options)
    _report_lost_trends(model, oriented)
    return record_options(oriented, replace(options, start=None))


def _report_lost_trends(model: Model, oriented: Model) -> None:
    arcs = set(map(frozenset, oriented.arcs))
    if lost := [quote_link(*link) for link in model.trend_links if frozenset(link) not in arcs]:
        get_observer().note(
            f"a Bayesian network has only full tables, which cost too much for the trend links {format_names(lost)}; "
            "these dependences are left out"
        )


def _search_orientation(model: Model, data: Dataset, options: Options) -> Model:
    counter = create_directed_counter(data, options)
    names = counter.cases.names
    nodes = {name: node for node, name in enumerate(names)}
    start = build_initial_dag(names, counter.cases.sizes.tolist(), options)
    search = DagSearch(counter, options)
    links = [(nodes[a], nodes[b]) for a, b in (*model.links, *options.require_arcs)]
    search.restrict_to_links(build_graph(len(names), links), within_cliques=not options.has_arc_constraints)
    candidate_parents = search.rank_candidate_parents()
    search.set_dag(start.parents, start.order, start.kind)
    search.run_hill_climbing()
    climbed = search.build_result()
    search.run_annealing(
        candidate_parents, MOVES_PER_ARC * len(model.links), MIN_INITIAL_TEMPERATURE, FINAL_TEMPERATURE
    )
    search.run_hill_climbing()
    best = select_best_result([climbed, search.build_result()])
    return build_directed_model(data, counter, best, options)
