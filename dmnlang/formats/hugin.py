"""Hugin's NET language, for discrete Bayesian networks. The child varies fastest, and the first parent slowest."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

import numpy as np

from dmnlang.data.messages import format_excerpt
from dmnlang.formats.declarations import (
    NamingRules,
    TableDefinition,
    VariableDeclaration,
    arrange_by_generation,
    list_declared_rows,
    list_network_properties,
    parse_conditional_table,
)
from dmnlang.formats.validation import TRUNCATION_HINT, ModelFormatError, ParsedTable, decode_utf8, make_fixed_locator
from dmnlang.model.model import Model

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|%[^\n]*+")
_BLOCK = re.compile(rf'\s*+(?P<header>[^{{}}"]++)\{{(?P<body>(?:{_STRING}|[^{{}}"]++)*+)\}}')
_HEADER = re.compile(
    r"net|(?:discrete\s+)?node\s+(?P<node>\S+)|potential\s*\(\s*(?P<child>[^\s|()]+)\s*(?:\|(?P<parents>[^|()]*))?\)"
)
# pyAgrum writes states without quotes, so a flat list can contain a semicolon.
_ATTRIBUTE = re.compile(
    rf'\s*+(?P<name>\w++)\s*+=\s*+(?P<value>\((?:{_STRING}|[^()"]++)*+\)\s*+|(?:{_STRING}|[^;"]++)*+);'
)
_ITEM = re.compile(rf'{_STRING}|[^\s()"]+')
_KEYWORDS = frozenset(
    "net node potential data experience class instance discrete continuous decision utility function temporal".split()  # noqa: SIM905
)

type Attributes = dict[str, tuple[str, int]]
"""Each attribute's value as written, with the line on which it starts."""


def read_hugin(content: bytes) -> Model:
    text = _COMMENT.sub(r"\1", decode_utf8(content))
    declarations, definitions, properties = [], [], []
    offset, line = 0, 1
    while block := _BLOCK.match(text, offset):
        header_line = line + text.count("\n", offset, block.start("header"))
        header = _HEADER.fullmatch(block["header"].strip())
        if not header:
            cause = f"cannot read {format_excerpt(block['header'].strip())}"
            raise ModelFormatError(header_line, cause, "only discrete chance nodes and their potentials are supported")
        attributes = _parse_attributes(block["body"], header_line + block["header"].count("\n"))
        if header["node"]:
            states = _list_items(attributes, "states")
            label = " ".join(_list_items(attributes, "label"))
            node_properties = _list_properties(attributes)
            declarations.append(VariableDeclaration(header["node"], states, node_properties, header_line, label))
        elif header["child"]:
            parse_table = partial(_parse_table, attributes, header_line)
            definitions.append(
                TableDefinition(header["child"], (header["parents"] or "").split(), header_line, parse_table)
            )
        else:
            properties += _list_properties(attributes)
        offset, line = block.end(), line + block[0].count("\n")
    _check_blank(text[offset:], line, f"a block is enclosed in braces; {TRUNCATION_HINT}")
    return _NAMING_RULES.build_network(declarations, definitions, properties)


def _check_blank(remainder: str, line: int, hint: str) -> None:
    """Raise ModelFormatError if `remainder`, which starts on `line` and could not be parsed, is not white space."""
    if word := re.search(r"\S.{0,200}", remainder):
        line += remainder.count("\n", 0, word.start())
        raise ModelFormatError(line, f"cannot read {format_excerpt(word[0].strip())}", hint)


def _parse_attributes(body: str, line: int) -> Attributes:
    attributes, offset = {}, 0
    while attribute := _ATTRIBUTE.match(body, offset):
        attributes[attribute["name"]] = attribute["value"], line + body.count("\n", offset, attribute.start("value"))
        offset, line = attribute.end(), line + attribute[0].count("\n")
    _check_blank(body[offset:], line, "an attribute has the form name = value;")
    return attributes


def _list_items(attributes: Attributes, name: str) -> tuple[str, ...]:
    """Return the unquoted strings and the words in the value of attribute `name`."""
    items = _ITEM.findall(attributes[name][0]) if name in attributes else []
    return tuple(re.sub(r'\\(["\\])', r"\1", item[1:-1]) if item[0] == '"' else item for item in items)


def _list_properties(attributes: Attributes) -> list[str]:
    return [f"{name} = {value}" for name, (value, _) in attributes.items()]


def _parse_table(attributes: Attributes, line: int, family: Sequence[VariableDeclaration]) -> ParsedTable:
    """As in Hugin, rows are weights that need not sum to 1, and a potential without `data` is uniform."""
    if "data" in attributes:
        text, line = attributes["data"]
        return parse_conditional_table(text.replace("(", " ").replace(")", " "), line, family, are_weights=True)
    if "model_data" in attributes:
        cause = f"the table of '{family[-1].name}' is an expression"
        raise ModelFormatError(line, cause, "generate the table in Hugin, and save the network with it")
    shape = [len(declaration.states) for declaration in family]
    return np.full(shape, 1 / shape[-1]), make_fixed_locator(line)


def write_hugin(model: Model) -> Iterator[str]:
    model = model.convert_to_directed()
    declarations = _NAMING_RULES.declare_variables(model)
    positions = arrange_by_generation(model)
    top = max(y for _, y in positions.values())  # Hugin's y axis points up
    yield f"net\n{{\n{_format_attributes(['node_size = (100 40)', *list_network_properties(model)])}}}\n"
    for index, declaration in enumerate(declarations):
        x, y = positions[index]
        attributes = [
            f'label = "{_sanitize_string(declaration.label or model.names[index])}"',
            f"position = ({x} {top - y})",
            f"states = ({' '.join(f'"{state}"' for state in declaration.states)})",
        ]
        yield f"\nnode {declaration.name}\n{{\n{_format_attributes([*attributes, *declaration.properties])}}}\n"
    for table in model.tables:
        *parents, child = (declarations[member] for member in table.scope)
        given = f" | {' '.join(parent.name for parent in parents)}" if parents else ""
        yield f"\npotential ({child.name}{given})\n{{\n  data ="
        # One pair of parentheses encloses the rows that share the states of each prefix of the parents.
        sizes = [len(parent.states) for parent in parents]
        group_sizes = [prod(sizes[axis:]) for axis in range(len(sizes) + 1)]
        for index, row in enumerate(list_declared_rows(table, declarations)):
            opening = "(" * sum(index % size == 0 for size in group_sizes)
            closing = ")" * sum((index + 1) % size == 0 for size in group_sizes)
            yield f"\n    {opening} {' '.join(map(repr, row.tolist()))} {closing}"
        yield ";\n}\n"


def _format_attributes(attributes: Sequence[str]) -> str:
    return "".join(f"  {attribute};\n" for attribute in attributes)


def _sanitize_name(name: str) -> str:
    """Return a C identifier that is not a keyword."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    return word if word.isidentifier() and word not in _KEYWORDS else f"_{word}"


def _sanitize_string(text: str) -> str:
    """Replace quotes, backslashes and control characters, whose escapes vary between programs."""
    return re.sub(r'["\\\x00-\x1f\ud800-\udfff]', "_", text)


def _sanitize_state(state: str) -> str:
    """pyAgrum drops characters outside ASCII, which can make two states equal."""
    return re.sub(r"[^ -~]", "_", _sanitize_string(state))


_NAMING_RULES = NamingRules(_sanitize_name, _sanitize_state)
