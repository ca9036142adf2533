"""Learning a model with latent classes, or an ensemble of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from math import log

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Codes
from dmnlang.data.dataset import Dataset
from dmnlang.data.messages import format_count
from dmnlang.data.variable import Variable
from dmnlang.distribution.factorization import Factorization
from dmnlang.distribution.latent_class import LATENT_CLASS, build_link_structure
from dmnlang.errors import DmnError, format_names
from dmnlang.graphs.chordal import build_graph
from dmnlang.learning.classes.cases import TrainingCases
from dmnlang.learning.classes.components import build_components
from dmnlang.learning.classes.families import LinkGraph
from dmnlang.learning.classes.fitting import ClassSolution, compute_ensemble_log_likelihoods
from dmnlang.learning.classes.link_effects import estimate_link_effects
from dmnlang.learning.classes.plan import FitPlan, FitTask, Hyperparameters, run_fit_task
from dmnlang.learning.classes.selection import MIN_CASES_PER_CLASS, select_hyperparameters
from dmnlang.learning.constraints import triangulate_required_links
from dmnlang.learning.options import Options
from dmnlang.learning.parameters.fitting import create_fit_metadata, list_model_variables
from dmnlang.model.fit_metadata import ClassFit, Score
from dmnlang.model.model import Model
from dmnlang.parallel.blas import limit_blas_threads
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import get_observer

RESTART_BOUNDS = (4, 20)
RESTART_BUDGET_VALUES = 20_000_000
"""The default number of restarts is this over distinct rows × variables × classes, within `RESTART_BOUNDS`."""
LINK_SEARCH_COST_RATIO = 8
"""About how many times more a restart costs with links than without."""
RESTARTS_PER_REFINEMENT = 8
"""One in this many restarts, the best, is run to convergence."""


@limit_blas_threads()
def learn_classes(data: Dataset, options: Options, learn_plain: Callable[[Dataset, Options], Model]) -> Model:
    """Return the model that `options.classes` and `options.ensemble` specify.

    `learn_plain` learns a model without classes.
    """
    if LATENT_CLASS in data.names:
        raise DmnError(
            f"the data has a variable named '{LATENT_CLASS}', which is the name of the hidden variable",
            f"first use rename {LATENT_CLASS} -> segment, or drop {LATENT_CLASS}",
        )
    variables = list_model_variables(data, options.missing)
    cases, distinct_rows = TrainingCases.from_dataset(data, variables)
    class_count = int(options.classes) if isinstance(options.classes, int | np.integer) else 1
    plan = _create_plan(data, cases, options, class_count, learn_plain)
    if options.classes == "auto":
        choice, scores = _select_with_smoothing(plan, data, distinct_rows)
    else:
        choice, scores = Hyperparameters(class_count, plan.default_shrinkage), ()
    class_fit = ClassFit(choice.shrinkage, scores)
    if not plan.is_ensemble and choice.class_count == 1:
        plain = learn_plain(data, options)
        assert plain.fit is not None
        return replace(plain, fit=replace(plain.fit, class_fit=class_fit))
    solutions = _fit_members(plan, choice) if plan.is_ensemble else [_fit_best_restart(plan, choice)]
    model = _build_model(data, variables, plan, solutions, class_fit)
    if not plan.is_ensemble:
        _report_weak_classes(model, cases)
    return model


def _create_plan(
    data: Dataset,
    cases: TrainingCases,
    options: Options,
    class_count: int,
    learn_plain: Callable[[Dataset, Options], Model],
) -> FitPlan:
    """Return the plan of all fits. Its size is checked before its design effects and plain graph are computed."""
    required = [(data.index(a), data.index(b)) for a, b in triangulate_required_links(data, options)]
    fixed_links = frozenset([*required, *((data.index(a), data.index(b)) for a, b in options.forbid)])
    plan = FitPlan(cases, options, LinkGraph(build_graph(len(cases.sizes), required)), fixed_links, learn_plain)
    _check_size(plan, class_count)
    if options.treewidth != 0 and not data.design.is_simple_random:
        plan = replace(plan, cases=replace(cases, link_effects=estimate_link_effects(data, cases)))
    if not plan.is_ensemble and options.treewidth != 0 and options.classes != 1:
        plan = replace(plan, plain_graph=LinkGraph(learn_plain(data, replace(options, trends=False)).chordal_graph))
    return plan


def _select_with_smoothing(
    plan: FitPlan, data: Dataset, distinct_rows: Codes
) -> tuple[Hyperparameters, tuple[tuple[int, float], ...]]:
    """Select with a prior even under `prior=0`, whose tables give some held-out cases probability 0."""
    if plan.options.prior:
        return select_hyperparameters(plan, data, distinct_rows)
    smoothed_plan = replace(plan, options=replace(plan.options, prior=1.0))
    choice, scores = select_hyperparameters(smoothed_plan, data, distinct_rows)
    return choice._replace(shrinkage=plan.default_shrinkage), scores


def _build_model(
    data: Dataset,
    variables: tuple[Variable, ...],
    plan: FitPlan,
    solutions: Sequence[ClassSolution],
    class_fit: ClassFit,
) -> Model:
    """Return the model whose components are `solutions`, with its description length."""
    components, options = build_components(variables, solutions), plan.options
    fit = create_fit_metadata(data, options.scoring, options.missing)
    fit = replace(
        fit,
        class_fit=replace(class_fit, trend_counts=tuple(solution.families.trend_counts for solution in solutions)),
        model_bits=sum(compute_component_bits(component, fit.score, fit.size) for component in components),
        data_bits=-float(compute_ensemble_log_likelihoods(solutions) @ plan.cases.weights) / log(2),
    )
    return Model.from_components(components, fit, options.prior)


def compute_component_bits(component: Factorization, score: Score, size: float) -> float:
    """Return the description length of a component's links and of the tables of all its classes."""
    cliques = build_link_structure(component).scopes
    link_count = sum(len(scope) - 2 for scope in component.structure.scopes[:-1])
    bits = score.compute_structure_bits(component.observed_count, link_count, len(cliques), sum(map(len, cliques)))
    return bits + component.structure.parameters * score.compute_parameter_bits(size)


def _check_size(plan: FitPlan, class_count: int) -> None:
    """Raise DmnError if the cases cannot support `class_count` classes, or if the model would exceed a limit."""
    cases, options = plan.cases, plan.options
    if class_count > (pattern_count := int(np.count_nonzero(cases.weights))):
        raise DmnError(
            f"classes={class_count:,} is more than the cases can support: they have "
            f"{format_count(pattern_count, 'distinct answer pattern')}",
            "use fewer classes, or classes=auto",
            "classes",
        )
    if (cell_count := plan.count_min_cells(class_count)) > plan.max_cells:
        bound = f"cells={options.cells:,}" if plan.max_cells == options.cells else f"the limit of {plan.max_cells:,}"
        request = f"classes={class_count:,}" + f" with ensemble={options.ensemble:,}" * plan.is_ensemble
        raise DmnError(
            f"{request} needs at least {cell_count:,} cells, which exceeds {bound}",
            "use fewer classes or members, or keep fewer variables",
            "ensemble" if plan.is_ensemble else "classes",
        )
    if (posterior_count := len(cases.weights) * class_count) > limits.MAX_CLASS_POSTERIORS:
        raise DmnError(
            f"classes={class_count:,} times {len(cases.weights):,} distinct rows is {posterior_count:,}, "
            f"and the limit is {limits.MAX_CLASS_POSTERIORS:,}",
            "use fewer classes, or learn from a part of the cases with split",
            "classes",
        )
    if options.treewidth != 0 and len(cases.sizes) > limits.MAX_CLASS_LINK_VARIABLES:
        raise DmnError(
            f"links beside latent classes are limited to {limits.MAX_CLASS_LINK_VARIABLES:,} variables, "
            f"and the data has {len(cases.sizes):,}",
            "add treewidth=0, or keep fewer variables",
        )


def _run_tasks(title: str, plan: FitPlan, tasks: Sequence[FitTask]) -> Iterator[ClassSolution]:
    """Yield the solution of each task. A single task runs here, so that its E-step can use the threads."""
    if len(tasks) == 1:
        yield run_fit_task((plan.cases,), tasks[0])
        return
    with open_task_pool(run_fit_task, (plan.cases,), remote=True) as run:
        get_observer().advance(title, 0, len(tasks))
        for done, solution in enumerate(run(tasks), 1):
            get_observer().advance(title, done, len(tasks))
            yield solution


def _list_tasks(plan: FitPlan, choice: Hyperparameters, count: int) -> list[FitTask]:
    return [FitTask(0, plan.create_settings(choice, index), (plan.options.seed, 0, index)) for index in range(count)]


def _fit_members(plan: FitPlan, choice: Hyperparameters) -> list[ClassSolution]:
    return list(_run_tasks("fitting the ensemble", plan, _list_tasks(plan, choice, plan.options.ensemble)))


def _fit_best_restart(plan: FitPlan, choice: Hyperparameters) -> ClassSolution:
    restart_count = RESTART_BUDGET_VALUES // (plan.cases.codes.size * choice.class_count)
    if plan.options.treewidth != 0:
        restart_count //= LINK_SEARCH_COST_RATIO
    tasks = _list_tasks(plan, choice, plan.options.restarts or int(np.clip(restart_count, *RESTART_BOUNDS)))
    restarts = zip(tasks, _run_tasks("fitting classes", plan, tasks), strict=True)
    best = nlargest(-(-len(tasks) // RESTARTS_PER_REFINEMENT), restarts, key=lambda pair: pair[1].objective)
    refined = _run_tasks("refining classes", plan, [task._replace(start=solution) for task, solution in best])
    return max(refined, key=lambda solution: solution.objective)


def _report_weak_classes(model: Model, cases: TrainingCases) -> None:
    """Add a note if the classes cannot be identified, or if some have few cases."""
    shares = model.factorization.tables[-1].values
    if model.parameters >= (cell_count := model.count_cells(range(len(model.variables)))):
        get_observer().note(
            f"the classes are not identified: the model has {model.parameters:,} parameters, and the table of all "
            f"variables has {cell_count:,} cells; use fewer classes, or classes=auto"
        )
    if len(small := np.flatnonzero(shares * cases.total_weight < MIN_CASES_PER_CLASS / 2)):
        get_observer().note(
            f"classes with fewer than {MIN_CASES_PER_CLASS // 2} cases: {format_names(map(str, small + 1))}; "
            "use fewer classes, or classes=auto"
        )
