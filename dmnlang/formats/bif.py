"""The Bayesian Interchange Format, version 0.15 (Cozman 1998)."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import product
from math import prod
from operator import contains

import numpy as np

from dmnlang.arrays import Floats
from dmnlang.data.messages import format_excerpt
from dmnlang.errors import make_unknown_name_error
from dmnlang.formats.declarations import (
    NamingRules,
    TableDefinition,
    VariableDeclaration,
    list_declared_rows,
    list_network_properties,
)
from dmnlang.formats.validation import TRUNCATION_HINT, ModelFormatError, ParsedTable, decode_utf8, parse_numbers
from dmnlang.model.model import Model

_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_QUOTED = r'"[^"\n]*"'
_WHITESPACE = rf"(?:\s++|{_COMMENT})*+"
_WORD = rf'{_QUOTED}|(?:[^\s,|;(){{}}"/]|/(?![/*]))++'
_WORDS = rf'(?:[^;(){{}}"/]++|{_QUOTED}|{_COMMENT}|/)*+'
# bnlearn writes names and states without quotes, whatever spaces, commas and brackets they contain.
_NAME = rf"(?:{_WORD})(?: (?!variable\b|network\b)(?:{_WORD})){{0,50}}+"
_DOMAIN = rf'(?:[^;{{}}"/]++|{_QUOTED}|{_COMMENT}|/)*+'
_BRACKETED = r"[\[(][^\[\]()]*+[\])]"
_UNQUOTED_ITEMS = (
    re.compile(rf"(?:{_BRACKETED}|[^,]|,(?=\S))++"),  # separated by a comma and a space
    re.compile(rf"(?:{_BRACKETED}|[^,])++"),
)

_BLOCK = re.compile(
    rf"{_COMMENT}|\b(?:(?P<keyword>network|variable)\b{_WHITESPACE}(?P<name>{_NAME})?|"
    rf"probability{_WHITESPACE}\((?P<family>{_WORDS})\)){_WHITESPACE}\{{",
    re.DOTALL,
)
_ENTRY = re.compile(
    rf"{_WHITESPACE}(?:\((?P<states>{_WORDS}|[^;\n]*)\)(?P<row>{_WORDS});"
    rf"|(?P<keyword>table|default)\b(?P<values>{_WORDS});"
    rf"|property\b(?P<property>(?:{_QUOTED}|[^;])*+);"
    rf"|type\b{_WHITESPACE}discrete{_WHITESPACE}\[{_WHITESPACE}(?P<count>\d{{1,18}}){_WHITESPACE}\]"
    rf"{_WHITESPACE}\{{(?P<domain>{_DOMAIN})\}}{_WHITESPACE};?"
    rf"|(?P<end>\}})|(?P<other>))",
    re.DOTALL,
)
_TOKEN = re.compile(rf'{_COMMENT}|({_QUOTED}|(?:[^\s,|"/]|/(?![/*]))++)', re.DOTALL)

_MAX_CACHED_ROWS = 256

type BlockEntry = re.Match[str]


def read_bif(content: bytes) -> Model:
    """Parse a BIF file. Text between blocks is ignored, as the specification requires."""
    text = decode_utf8(content)
    declarations, probability_blocks, properties = [], [], []
    offset, line, counted_offset = 0, 1, 0
    while block := _BLOCK.search(text, offset):
        offset = block.end()
        if block.lastgroup is None:
            continue
        line, counted_offset = line + text.count("\n", counted_offset, block.start()), block.start()
        entries, offset = _parse_entries(text, offset, line)
        if block["keyword"] == "network":
            properties += _list_properties(entries)
        elif block["keyword"] == "variable":
            declarations.append(_parse_declaration(block["name"], entries, line))
        else:
            probability_blocks.append((block["family"], entries, line))
    names = {declaration.name for declaration in declarations}
    definitions = []
    for family_text, entries, line in probability_blocks:
        if not (family := _split_names(family_text.replace("|", ", "), names.issuperset)):
            raise ModelFormatError(line, "this probability block names no variable")
        definitions.append(TableDefinition(family[0], family[1:], line, partial(_parse_table, entries, line)))
    return _NAMING_RULES.build_network(declarations, definitions, properties)


def _get_line_number(entry: BlockEntry) -> int:
    return entry.string.count("\n", 0, entry.start(entry.lastgroup or 0)) + 1


def _split_words(text: str) -> list[str]:
    """Split `text` at white space, commas and vertical bars, dropping comments and quotes."""
    if "/" in text or '"' in text:
        return [word.strip('"') for word in _TOKEN.findall(text) if word]
    return text.replace(",", " ").replace("|", " ").split()


def _split_names(text: str, is_valid: Callable[[list[str]], bool]) -> list[str]:
    """Return the words of `text` or, if only that is valid, its comma-separated items."""
    words = _split_words(text)
    if not is_valid(words):
        for pattern in _UNQUOTED_ITEMS:
            if is_valid(items := [item.strip() for item in pattern.findall(text)]):
                return items
    return words


def _parse_entries(text: str, offset: int, line: int) -> tuple[list[BlockEntry], int]:
    """Return the entries of the block that opens at `offset`, and the offset of its end."""
    entries: list[BlockEntry] = []
    for entry in _ENTRY.finditer(text, offset):
        if entry.lastgroup == "end":
            return entries, entry.end()
        if entry.lastgroup == "other":
            break
        entries.append(entry)
    remainder = text[entry.end() :]
    if "}" not in remainder:
        raise ModelFormatError(
            _get_line_number(entry), f"the file ends inside the block of line {line}", TRUNCATION_HINT
        )
    hint = "an entry ends with ';', and a block with '}'"
    raise ModelFormatError(
        _get_line_number(entry), f"cannot read {format_excerpt(remainder[:200].splitlines()[0])}", hint
    )


def _list_properties(entries: list[BlockEntry]) -> list[str]:
    return [entry["property"] for entry in entries if entry.lastgroup == "property"]


def _parse_declaration(name: str | None, entries: list[BlockEntry], line: int) -> VariableDeclaration:
    if not name:
        raise ModelFormatError(line, "this variable has no name")
    name = name.strip('"')
    types = [entry for entry in entries if entry.lastgroup != "property"]
    if len(types) != 1 or types[0].lastgroup != "domain":
        raise ModelFormatError(line, f"'{name}' needs exactly one type", "such as: type discrete [ 2 ] { yes, no };")
    count = int(types[0]["count"])
    states = _split_names(types[0]["domain"], lambda names: len(names) == count)
    if len(states) != count:
        raise ModelFormatError(
            _get_line_number(types[0]), f"'{name}' declares {count:,} states and lists {len(states):,}"
        )
    return VariableDeclaration(name, tuple(states), _list_properties(entries), line)


def _parse_table(entries: list[BlockEntry], line: int, family: Sequence[VariableDeclaration]) -> ParsedTable:
    """Return the conditional table. Rows override `table`, which overrides `default`.

    In a `table` the child varies slowest.
    """
    *parents, child = family
    shape = [len(declaration.states) for declaration in family]
    values, rows = np.empty((prod(shape[:-1]), shape[-1])), dict(_index_rows(entries, parents))
    base_entry = None  # the index of the entry that defines the other rows
    for keyword, size in [("default", shape[-1]), ("table", values.size)] * (len(rows) < len(entries)):
        for entry_index, entry in enumerate(entries):
            if entry.lastgroup == "values" and entry["keyword"] == keyword:
                values[:] = _parse_probabilities([entry], "values", size, child).reshape(shape[-1], -1).T
                base_entry = entry_index
    if rows:
        indices = slice(len(rows)) if list(rows) == list(range(len(rows))) else list(rows)
        values[indices] = _parse_probabilities([entries[i] for i in rows.values()], "row", shape[-1], child)
    if base_entry is None and len(rows) < len(values):
        states = np.unravel_index(next(row for row in range(len(values)) if row not in rows), shape[:-1])
        label = ", ".join(parent.states[state] for parent, state in zip(parents, states, strict=True))
        cause = f"'{child.name}' has no probabilities" + f" for ({label})" * bool(parents)
        raise ModelFormatError(line, cause, "add them, or a `default` row")
    return values.reshape(shape), lambda row: _get_line_number(entries[rows.get(row, base_entry or 0)])


def _index_rows(entries: list[BlockEntry], parents: Sequence[VariableDeclaration]) -> Iterator[tuple[int, int]]:
    """Yield the row index and the entry index of each row that has its own entry."""
    all_states = tuple([parent.states for parent in parents])
    # The labels of a small table are looked up whole, since many tables have the same ones.
    known_rows = _index_row_labels(all_states) if prod(map(len, all_states)) <= _MAX_CACHED_ROWS else {}
    find_row = None
    for entry_index, entry in enumerate(entries):
        if entry.lastgroup == "row":
            if (row := known_rows.get(entry["states"])) is None:
                find_row = find_row or _make_row_finder(parents)
                row = find_row(entry)
            yield row, entry_index


@lru_cache(maxsize=64)
def _index_row_labels(all_states: tuple[tuple[str, ...], ...]) -> dict[str, int]:
    """Return the index of each row by its usual label, unless a state is not a single unquoted word."""
    if any(_split_words(state) != [state] for states in all_states for state in states):
        return {}
    return {", ".join(states): row for row, states in enumerate(product(*all_states))}


def _make_row_finder(parents: Sequence[VariableDeclaration]) -> Callable[[BlockEntry], int]:
    """Return a function that parses the label of an entry, and returns the index of its row."""
    state_indices = [{state: index for index, state in enumerate(parent.states)} for parent in parents]

    def is_parent_configuration(states: list[str]) -> bool:
        return len(states) == len(parents) and all(map(contains, state_indices, states, strict=True))

    def find_row(entry: BlockEntry) -> int:
        states, row = _split_names(entry["states"], is_parent_configuration), 0
        if len(states) != len(parents):
            raise ModelFormatError(
                _get_line_number(entry), f"this row names {len(states)} states for {len(parents)} parents"
            )
        for axis, state in enumerate(states):
            if state not in state_indices[axis]:
                error = make_unknown_name_error("state", state, state_indices[axis], f" of '{parents[axis].name}'")
                raise ModelFormatError(_get_line_number(entry), error.message, error.hint)
            row = row * len(state_indices[axis]) + state_indices[axis][state]
        return row

    return find_row


def _parse_probabilities(entries: list[BlockEntry], group: str, size: int, child: VariableDeclaration) -> Floats:
    """Return the `size` numbers of each entry."""
    words: list[str] = []
    for entry in entries:
        entry_words = _split_words(entry[group])
        if len(entry_words) != size:
            raise ModelFormatError(
                _get_line_number(entry), f"'{child.name}' needs {size:,} probabilities here, not {len(entry_words):,}"
            )
        words += entry_words
    return parse_numbers(words, lambda index: _get_line_number(entries[index // size])).reshape(-1, size)


def write_bif(model: Model) -> Iterator[str]:
    """Tables with parents are written row by row, since programs disagree on the order within a `table`."""
    model = model.convert_to_directed()
    declarations = _NAMING_RULES.declare_variables(model)
    yield f"network model {{\n{_format_properties(list_network_properties(model))}}}\n"
    for declaration in declarations:
        yield f"variable {declaration.name} {{\n"
        yield f"  type discrete [ {len(declaration.states)} ] {{ {', '.join(declaration.states)} }};\n"
        yield f"{_format_properties(declaration.properties)}}}\n"
    for table in model.tables:
        *parents, child = (declarations[member] for member in table.scope)
        given = f" | {', '.join(parent.name for parent in parents)}" if parents else ""
        yield f"probability ( {child.name}{given} ) {{\n"
        conditions = product(*(parent.states for parent in parents))
        for states, row in zip(conditions, list_declared_rows(table, declarations), strict=True):
            label = f"({', '.join(states)})" if parents else "table"
            yield f"  {label} {', '.join(map(repr, row.tolist()))};\n"
        yield "}\n"


def _format_properties(properties: Sequence[str]) -> str:
    return "".join(f"  property {text};\n" for text in properties)


_KEYWORDS = {"network", "property", "type", "discrete", "default", "table"}


# pgmpy finds these keywords inside longer words too.
_EMBEDDED_KEYWORD = re.compile(r"variable|probability|(?:table|default)(?=[-.\deE])")


def _sanitize_word(text: str) -> str:
    """Return an identifier that other BIF parsers accept: not a keyword, and not starting like a float."""
    word = re.sub(r"[^A-Za-z0-9_.-]", "_", text)
    word = _EMBEDDED_KEYWORD.sub(lambda keyword: keyword[0].capitalize(), word)
    is_word = re.fullmatch(r"[A-Za-z_].*|\d+(?![eE])[A-Za-z_]\w*", word)
    return word if is_word and word not in _KEYWORDS else f"_{word}"


def _sanitize_name(name: str) -> str:
    """pgmpy accepts a period in a state, but not in a variable's name."""
    return _sanitize_word(name.replace(".", "_"))


def _sanitize_state(state: str) -> str:
    return state if re.fullmatch(r"-?[0-9]+", state) else _sanitize_word(state)


_NAMING_RULES = NamingRules(_sanitize_name, _sanitize_state)
