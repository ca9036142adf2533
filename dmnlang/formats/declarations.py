"""Bayesian networks as variable declarations and table definitions, shared by the interchange formats.

A name that a format cannot represent is written as a unique sanitized name. A `dmnlang` property stores the
original variable, with its bins and recodings. Other programs ignore the property.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import TopologicalSorter
from math import prod
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.errors import DmnError, make_unknown_name_error
from dmnlang.formats.validation import (
    TRUNCATION_HINT,
    CellBudget,
    ModelFormatError,
    ParsedTable,
    check_acyclic,
    check_distinct,
    find_word_line,
    make_fixed_locator,
    normalize_tables,
    parse_numbers,
)
from dmnlang.model.model import Model

type Sanitizer = Callable[[str], str]
"""Maps a name to one that is valid in a format. Valid names are unchanged."""

_MAX_PADDING_RATIO, _MAX_UNCHECKED_PADDED_CELLS = 4, 100_000
_METADATA_PATTERN = re.compile(r'\s*dmnlang\s*=\s*"([^"]*)"')
_COMMON_ESCAPES = frozendict({'"': "%22", "{": "%7B", "}": "%7D"}, variable="%76ariable", probability="%70robability")
"""`quote` and `unquote` are slow on text that has any escape. For pgmpy, either word starts a BIF block."""
_encode_json = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class VariableDeclaration:
    """A variable as declared in a file."""

    name: str
    states: tuple[str, ...]
    properties: Sequence[str] = ()
    line: int = 0
    label: str | None = None


@dataclass(frozen=True)
class TableDefinition:
    """A variable's conditional table as defined in a file."""

    child: str
    parents: Sequence[str]
    line: int
    parse_table: Callable[[Sequence[VariableDeclaration]], ParsedTable] = field(repr=False)
    """Returns the table, given the parents and then the child."""


def sanitize_names(names: Sequence[str], sanitize: Sanitizer) -> list[str]:
    """Return a unique sanitized name for each of `names`. Valid names are unchanged.

    >>> sanitize_names(["a b", "a_b"], lambda name: name.replace(" ", "_"))
    ['a_b_2', 'a_b']
    """
    stems = list(map(sanitize, names))
    used_names = {name for name, stem in zip(names, stems, strict=True) if stem == name}
    suffix_counts: dict[str, int] = {}
    sanitized_names = []
    for name, stem in zip(names, stems, strict=True):
        candidate = stem
        while stem != name and candidate in used_names:
            suffix_counts[stem] = suffix_counts.get(stem, 1) + 1
            candidate = sanitize(f"{stem}_{suffix_counts[stem]}")
        used_names.add(candidate)
        sanitized_names.append(candidate)
    return sanitized_names


@lru_cache(maxsize=64)  # The variables of a wide model mostly have the same states.
def _sanitize_states(states: tuple[str, ...], sanitize: Sanitizer) -> tuple[str, ...]:
    """Pad a single state with a second one of probability 0, because other programs require two."""
    padding = ["never" if states != ("never",) else "impossible"] * (len(states) == 1)
    return tuple(sanitize_names([*states, *padding], sanitize))


@dataclass(frozen=True)
class NamingRules:
    """The variable names and state names that are valid in a format."""

    sanitize_name: Sanitizer
    sanitize_state: Sanitizer

    def declare_variables(self, model: Model) -> list[VariableDeclaration]:
        declarations = []
        for variable, name in zip(model.variables, sanitize_names(model.names, self.sanitize_name), strict=True):
            states = _sanitize_states(variable.states, self.sanitize_state)
            metadata = variable.to_json()
            properties = () if metadata == {"name": name, "states": list(states)} else [_encode_metadata(metadata)]
            declarations.append(VariableDeclaration(name, states, properties, label=variable.label))
        _check_padding(model, declarations)
        return declarations

    def restore_variable(self, declaration: VariableDeclaration) -> Variable:
        """Return the variable that was saved, unless its declaration has been edited since."""
        if metadata := _decode_metadata(declaration.properties):
            try:
                saved = Variable.from_json(metadata)
            except DmnError as error:
                raise ModelFormatError(declaration.line, error.message, "remove its dmnlang property") from None
            if self._has_saved_name(declaration, saved) and self._has_saved_states(declaration, saved):
                return saved
        label = declaration.label if declaration.label and declaration.label != declaration.name else None
        return Variable(declaration.name, declaration.states, label=label)

    def _has_saved_name(self, declaration: VariableDeclaration, saved: Variable) -> bool:
        if declaration.name == saved.name:
            return True
        pattern = rf"_?{re.escape(self.sanitize_name(saved.name))}(_\d+)?"
        return re.fullmatch(pattern, self.sanitize_name(declaration.name)) is not None

    def _has_saved_states(self, declaration: VariableDeclaration, saved: Variable) -> bool:
        states = _sanitize_states(saved.states, self.sanitize_state)
        return states == declaration.states or states == tuple(map(self.sanitize_state, declaration.states))

    def build_network(
        self,
        declarations: Sequence[VariableDeclaration],
        definitions: Iterable[TableDefinition],
        properties: Sequence[str],
    ) -> Model:
        """Return the Bayesian network that a file declares."""
        _check_declarations(declarations)
        variables = tuple(map(self.restore_variable, declarations))
        names = [variable.name for variable in variables]
        check_distinct(names, "the variable {} is declared twice", lambda i: declarations[i].line)
        families = _resolve_families(declarations, definitions)
        check_acyclic([scope for scope, _ in families], names, lambda child: families[child][1].line)
        tables, sizes = [], [len(variable.states) for variable in variables]
        is_padded = 1 in sizes
        parsed = [definition.parse_table([declarations[member] for member in scope]) for scope, definition in families]
        normalized = normalize_tables(parsed, [declaration.name for declaration in declarations])
        for (scope, definition), values in zip(families, normalized, strict=True):
            if sizes[scope[-1]] < values.shape[-1] and values[..., 1:].any():
                cause = f"'{definition.child}' was saved with one state, and its second is no longer impossible"
                raise ModelFormatError(definition.line, cause, "remove its dmnlang property")
            tables.append(
                Factor(scope, values[tuple([slice(sizes[member]) for member in scope])] if is_padded else values)
            )
        return Model.from_probabilities(
            "directed", variables, tuple(tables), order=_restore_order(properties, len(variables))
        )


def parse_conditional_table(
    text: str, line: int, family: Sequence[VariableDeclaration], are_weights: bool = False
) -> ParsedTable:
    """Parse the numbers of `text`, which starts on `line`, as a table in which the child varies fastest.

    With `are_weights`, a row may have any positive sum.
    """
    shape, name = [len(declaration.states) for declaration in family], family[-1].name
    words = text.split()
    if len(words) != prod(shape):
        raise ModelFormatError(line, f"'{name}' needs {prod(shape):,} probabilities, not {len(words):,}")

    def locate_word(index: int) -> int:
        return line + find_word_line(text, index) - 1

    values = parse_numbers(words, locate_word).reshape(shape)
    if are_weights:
        with np.errstate(over="ignore"):
            sums = values.sum(axis=-1, keepdims=True)
        values /= np.where(sums > 0, sums, 1)
    return values, lambda row: locate_word(row * shape[-1])


def arrange_by_generation(model: Model) -> dict[int, tuple[int, int]]:
    """Return the variables of a directed model in topological order, each with pixel coordinates for an editor."""
    sorter = TopologicalSorter(dict(enumerate(model.parents)))
    sorter.prepare()
    positions: dict[int, tuple[int, int]] = {}
    y = 20
    while generation := sorted(sorter.get_ready()):
        positions |= {variable: (20 + 140 * column, y) for column, variable in enumerate(generation)}
        sorter.done(*generation)
        y += 100
    return positions


def list_network_properties(model: Model) -> list[str]:
    return [_encode_metadata({"order": list(map(int, model.structure.order))})] if model.structure.order else []


def _check_padding(model: Model, declarations: Sequence[VariableDeclaration]) -> None:
    """Raise DmnError if padding the constant variables to two states would multiply the size of the tables."""
    cells = sum(model.count_cells(scope) for scope in model.structure.scopes)
    padded_cells = sum(prod(len(declarations[member].states) for member in scope) for scope in model.structure.scopes)
    if padded_cells > max(_MAX_PADDING_RATIO * cells, _MAX_UNCHECKED_PADDED_CELLS):
        raise DmnError(
            f"this format needs two states for each constant variable, so the model's {cells:,} cells would become "
            f"{padded_cells:,}",
            "save it as .json or .uai, or remove the links of the constant variables",
        )


def list_declared_rows(table: Factor, declarations: Sequence[VariableDeclaration]) -> Floats:
    """Return a row of probabilities for each joint state of the parents, including any padding state."""
    values, shape = table.values, [len(declarations[member].states) for member in table.scope]
    if list(values.shape) != shape:
        values = np.pad(values, [(0, 0)] * (len(shape) - 1) + [(0, shape[-1] - values.shape[-1])])
        values = np.broadcast_to(values, shape)
    return values.reshape(-1, shape[-1])


def _encode_metadata(metadata: dict[str, Any]) -> str:
    """Return the `dmnlang` property: percent-encoded JSON."""
    encoded = quote(_encode_json(metadata), safe=':,[]"{}')
    for text, escaped in _COMMON_ESCAPES.items():
        encoded = encoded.replace(text, escaped)
    return f'dmnlang = "{encoded}"'


def _decode_metadata(properties: Sequence[str]) -> dict[str, Any]:
    """Return the content of the `dmnlang` property, or {}. Properties are free text, so invalid ones are ignored."""
    for match in filter(None, map(_METADATA_PATTERN.match, properties)):
        encoded = match[1]
        for text, escaped in _COMMON_ESCAPES.items():
            encoded = encoded.replace(escaped, text)
        try:
            metadata = json.loads(unquote(encoded))
        except ValueError, RecursionError:
            continue
        if isinstance(metadata, dict):
            return metadata
    return {}


def _restore_order(properties: Sequence[str], variable_count: int) -> tuple[int, ...] | None:
    """Return the elimination order that was saved, or None if variables have been added or removed."""
    order = _decode_metadata(properties).get("order")
    if isinstance(order, list) and all(type(index) is int for index in order):
        return tuple(order) if sorted(order) == list(range(variable_count)) else None
    return None


def _check_declarations(declarations: Sequence[VariableDeclaration]) -> None:
    if not declarations:
        raise ModelFormatError(1, "no variable is declared", "check that the suffix names the file's format")
    names = [declaration.name for declaration in declarations]
    check_distinct(names, "the variable {} is declared twice", lambda i: declarations[i].line)
    for declaration in declarations:
        if not declaration.states:
            raise ModelFormatError(declaration.line, f"'{declaration.name}' has no states")
        check_distinct(declaration.states, "the state {} is listed twice", make_fixed_locator(declaration.line))


def _resolve_families(
    declarations: Sequence[VariableDeclaration], definitions: Iterable[TableDefinition]
) -> list[tuple[tuple[int, ...], TableDefinition]]:
    """Return each variable's scope and definition, if all their tables are within the limits."""
    indices = {declaration.name: index for index, declaration in enumerate(declarations)}
    families, budget = {}, CellBudget()
    for definition in definitions:
        members = [*definition.parents, definition.child]
        for name in members:
            if name not in indices:
                error = make_unknown_name_error("variable", name, indices)
                raise ModelFormatError(definition.line, error.message, error.hint)
        check_distinct(members, "{} is named twice in one table", make_fixed_locator(definition.line))
        scope = tuple(indices[name] for name in members)
        if scope[-1] in families:
            raise ModelFormatError(definition.line, f"'{definition.child}' has a second table")
        shape = [len(declarations[member].states) for member in scope]
        budget.reserve_cells(shape, f"the table of '{definition.child}'", make_fixed_locator(definition.line))
        families[scope[-1]] = scope, definition
    for index, declaration in enumerate(declarations):
        if index not in families:
            raise ModelFormatError(declaration.line, f"'{declaration.name}' has no table", TRUNCATION_HINT)
    return [families[index] for index in range(len(declarations))]
