"""A model's findings, as the sections of sentences with which a report opens."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from string.templatelib import Template
from typing import NamedTuple

from dmnlang import limits
from dmnlang.data.messages import format_count
from dmnlang.distribution.information import compute_conditional_information
from dmnlang.errors import DmnError
from dmnlang.model.model import Model
from dmnlang.render.cross_tables import AnswerTable, tabulate_answers
from dmnlang.render.edges import Edge, Subgraph
from dmnlang.render.sentences import (
    Aside,
    StateMention,
    VariableMention,
    describe_conditional_pair,
    describe_interaction,
    describe_pair,
    join_phrases,
    mention_state,
    mention_variables,
)
lazy from dmnlang.model.class_profiles import describe_classes
lazy from dmnlang.stats.independence import test_independence
lazy from dmnlang.stats.interaction_listing import interactions
lazy from dmnlang.stats.residuals import MISFIT_P, residuals

_MAX_LINKS, _MAX_LINKS_PER_VARIABLE = 8, 2
_MAX_INTERACTIONS = 5
_MAX_SCANNED_VARIABLES = 60
_MAX_TARGET_ASSOCIATIONS = 8
_MAX_LISTED_STATES = 6
_SIGNIFICANCE_LEVEL = 0.05
_MAX_TOLERABLE_MISFIT_SHARE = 0.1


class Section(NamedTuple):
    title: Template
    introduction: Template
    items: list[Template]
    shows_classes: bool = False


def list_findings(graph: Subgraph, target: int | None) -> Iterator[Section]:
    """Yield the sections that apply to the model of `graph`, whose edges are measured."""
    if target is not None:
        yield _describe_target(graph, target)
    yield _describe_strongest_links(graph)
    if len(graph.model.names) >= 3:
        yield _describe_hidden_interactions(graph)
    if graph.model.reports_classes:
        yield _describe_segments(graph.model)
    if graph.model.training_data is not None and len(graph.model.names) > 1:
        yield _describe_fit(graph.model)


def tabulate_edge(model: Model, edge: Edge) -> AnswerTable | None:
    """Return the table of an edge. Its second axis, the outcome, is an arc's child or the end with fewer states."""
    x, y = edge.ends
    return tabulate_answers(model, (y, x) if model.sizes[y] > model.sizes[x] and not model.is_directed else (x, y))


def rank_edges(graph: Subgraph) -> list[Edge]:
    return sorted(graph.edges, key=lambda edge: -(edge.bits or 0))


def _describe_strongest_links(graph: Subgraph) -> Section:
    items: list[Template] = []
    mention_counts: Counter[int] = Counter()
    for edge in rank_edges(graph):
        if len(items) == _MAX_LINKS:
            break
        is_repetitive = all(mention_counts[end] >= _MAX_LINKS_PER_VARIABLE for end in edge.ends)
        if edge.hidden_by or edge.is_skip_pattern or is_repetitive:
            continue
        if (table := tabulate_edge(graph.model, edge)) and (sentence := describe_pair(table, edge.sign)):
            items.append(sentence)
            mention_counts.update(edge.ends)
    introduction = t"" if items else t"No link has a two-way table that can be summarized."
    return Section(t"The strongest links", introduction if graph.edges else t"The model has no links.", items)


def _describe_hidden_interactions(graph: Subgraph) -> Section:
    """List the interactions that the model's links show, and then those that only a scan of the cases finds."""
    edges_by_set = _group_hidden_edges(graph)
    items = [
        _describe_hidden_set(graph.model, members, edges)
        for members, edges in islice(edges_by_set.items(), _MAX_INTERACTIONS)
    ]
    scanned_sets, introduction = _scan_for_interactions(graph.model)
    items += [
        mention_variables(members) + t" interact: the association of any two depends on the third."
        for members in scanned_sets
        if not any(modeled_set.issuperset(members) for modeled_set in edges_by_set)
    ]
    if items:
        introduction = t"These dependences do not show in a table of two variables."
    return Section(t"Hidden interactions", introduction, items[:_MAX_INTERACTIONS])


def _group_hidden_edges(graph: Subgraph) -> dict[frozenset[int], list[Edge]]:
    """Return the hidden edges, strongest first, keyed by their ends and their `hidden_by` variables."""
    edges_by_set: defaultdict[frozenset[int], list[Edge]] = defaultdict(list)
    for edge in rank_edges(graph):
        if edge.hidden_by:
            edges_by_set[frozenset((*edge.ends, *edge.hidden_by))].append(edge)
    return edges_by_set


def _describe_hidden_set(model: Model, members: frozenset[int], edges: list[Edge]) -> Template:
    """Describe one hidden edge as a conditional association, and several as an interaction on their commonest end."""
    if len(edges) == 1 and (table := tabulate_answers(model, [*edges[0].hidden_by, *edges[0].ends])):
        sentence = describe_conditional_pair(table)
    else:
        [(outcome, _)] = Counter(end for edge in edges for end in reversed(edge.ends)).most_common(1)
        unrelated = [end for edge in edges if outcome in edge.ends for end in edge.ends if end != outcome]
        table = tabulate_answers(model, [*sorted(members - {outcome}), outcome])
        sentence = table and describe_interaction(table, unrelated)
    return sentence or mention_variables(sorted(members)) + t" depend on each other jointly, more than in pairs."


def _scan_for_interactions(model: Model) -> tuple[list[list[int]], Template]:
    """Return the significant triples of the training cases, and the introduction for a section without items."""
    data = model.training_data
    if data is None or len(model.names) > _MAX_SCANNED_VARIABLES:
        hint = t"To scan the cases for other interactions, run {StateMention('interactions')}."
        return [], t"No link joins two variables that look unrelated as a pair. " + hint
    try:
        rows = interactions(data, top=_MAX_INTERACTIONS)
    except DmnError as error:
        return [], t"The cases could not be scanned for interactions: {error.message}."
    triples = [list(map(model.index, row.variables)) for row in rows if row.adjusted_p < _SIGNIFICANCE_LEVEL]
    return triples, t"A scan of all sets of three variables found none."


def _describe_target(graph: Subgraph, target: int) -> Section:
    model = graph.model
    edges = {end: edge for edge in graph.edges if target in edge.ends for end in edge.ends if end != target}
    data = model.training_data
    candidates = [index for index in range(len(model.names)) if index != target] if data is not None else list(edges)
    tables = [table for index in candidates if (table := tabulate_answers(model, (index, target)))]
    items: list[Template] = []
    test_error: DmnError | None = None
    for table in sorted(tables, key=_compute_excess_bits, reverse=True)[: 2 * _MAX_TARGET_ASSOCIATIONS]:
        edge = edges.get(other := table.indices[0])
        if len(items) == _MAX_TARGET_ASSOCIATIONS or (edge and edge.hidden_by):
            continue
        if not (sentence := describe_pair(table, edge.sign if edge else 0)):
            continue
        if edge:
            items.append(sentence + t" {Aside('Linked.')}")
        elif data is not None:
            try:
                p = test_independence(data, model.names[other], model.names[target]).p
            except DmnError as error:  # such as a design from which no variance can be estimated
                test_error = error
                continue
            if p * len(candidates) < _SIGNIFICANCE_LEVEL:
                items.append(sentence + t" {Aside('Not linked.')}")
    introduction = _describe_distribution(model, target)
    if items:
        introduction += t" These are its strongest associations. “Not linked” means that other variables explain"
        introduction += t" the association, or that what remains is too weak for a link."
    elif test_error is None and (data is not None or not edges):
        introduction += t" No single variable is clearly associated with it."
    if test_error is not None:
        introduction += t" Some associations could not be tested: {test_error.message}."
    return Section(t"What goes with {VariableMention(target)}", introduction, items)


def _compute_excess_bits(table: AnswerTable) -> float:
    """Return the information between the two variables over all cases, minus its bias for a table of this size."""
    if not (total := float(table.counts.sum())):
        return 0.0
    rows, columns = (int((table.counts.sum(axis=axis) > 0).sum()) for axis in (1, 0))
    return total * compute_conditional_information(table.counts / total) - (rows - 1) * (columns - 1)


def _describe_distribution(model: Model, target: int) -> Template:
    table = tabulate_answers(model, [target])
    if not table:
        return t"The model is too wide to compute its distribution here."
    if not (total := table.counts.sum()):
        return t"No case has an answer for it."
    shares, variable = table.counts / total, model.variables[target]
    states = sorted(int(state) for state in (-shares).argsort(kind="stable")[:_MAX_LISTED_STATES] if shares[state])
    phrases = (t"{mention_state(variable, state)} in {shares[state]:.0%}" for state in states)
    return (
        t"It is {'most often ' if len(states) < (shares > 0).sum() else ''}" + join_phrases(phrases) + t" of the cases."
    )


def _describe_segments(model: Model) -> Section:
    if model.classes == 1:
        return Section(t"Segments", t"The model has one latent class, so it does not divide the cases.", [])
    items = []
    for row in describe_classes(model, top=3).rows:
        phrases = [
            t"{VariableMention(index)} is {state} ({answer.p:.0%}, against {answer.overall_p:.0%} overall)"
            for answer in row.answers
            for index in [model.index(answer.variable)]
            for state in [mention_state(model.variables[index], model.variables[index].index(answer.state))]
        ]
        profile = join_phrases(phrases) if phrases else t"no answer sets it apart"
        items.append(t"Class {row.number}, {row.share:.0%} of the cases: " + profile + t".")
    introduction = t"The cases fall into {model.classes} latent classes. These answers distinguish each one most."
    return Section(t"Segments", introduction, items, shows_classes=True)


def _describe_fit(model: Model) -> Section:
    title = t"How well the model fits"
    if len(model.names) > limits.MAX_REPORT_VARIABLES:
        return Section(title, t"The model has too many pairs to test here. Run {StateMention('residuals')}.", [])
    try:
        fit = residuals(model, top=3)
    except DmnError as error:
        return Section(title, t"The fit could not be tested: {error.message}.", [])
    misfit_count, table_count = round(fit.misfit_share * fit.pairs), format_count(fit.pairs, "two-way table")
    if not misfit_count:
        return Section(title, t"The cases reject none of the model's {table_count} at p < {MISFIT_P}.", [])
    worst_pairs = [mention_variables(map(model.index, row.variables)) for row in fit.rows[:misfit_count]]
    text = t"The cases reject {misfit_count:,} of the model's {table_count} ({fit.misfit_share:.0%}) at p < {MISFIT_P}."
    if fit.misfit_share > _MAX_TOLERABLE_MISFIT_SHARE:
        text += t" The links omit many weaker associations, so two variables without a link may still be related."
        if model.classes == 1:
            text += t" Latent classes can capture those: {StateMention('learn classes=auto')}."
    return Section(title, text + t" The pairs that fit worst:", worst_pairs)
