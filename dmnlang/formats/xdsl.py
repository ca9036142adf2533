"""GeNIe's XDSL format, for discrete Bayesian networks.

In a table the child varies fastest, and the first parent slowest. pyAgrum (3.3.1) reads and writes the first parent
fastest instead, so its files are recognized on reading, and written files list the parents in both orders.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from math import prod

import numpy as np

from dmnlang.errors import make_unknown_name_error
from dmnlang.formats.declarations import (
    NamingRules,
    TableDefinition,
    VariableDeclaration,
    arrange_by_generation,
    list_declared_rows,
    list_network_properties,
    parse_conditional_table,
)
from dmnlang.formats.validation import ModelFormatError, ParsedTable, make_fixed_locator
from dmnlang.formats.xml_tree import XmlElement, parse_xml, sanitize_xml_text
from dmnlang.model.model import Model

_PYAGRUM_SIGNATURE = re.compile(rb'<genie [^<>]*app="(?:py)?aGrUM\b', re.IGNORECASE)
_STATE_ID = re.compile(rb'(?<=<state id=")[^"\n]*')
_NODE_STYLE = '<interior color="e5f6f7"/><outline color="000080"/><font color="000000" name="Arial" size="8"/>'


def read_xdsl(content: bytes) -> Model:
    is_from_pyagrum = bool(_PYAGRUM_SIGNATURE.search(content))
    if is_from_pyagrum:  # which does not escape states such as <5
        content = _STATE_ID.sub(lambda state: state[0].replace(b"&", b"&amp;").replace(b"<", b"&lt;"), content)
    root = parse_xml(content).require_child("SMILE")
    labels = {
        node.attributes.get("ID"): "".join(node.list_texts("NAME"))
        for extensions in root.find_children("EXTENSIONS")
        for node in extensions.find_descendants("NODE")
    }
    declarations, definitions = [], []
    for node in root.require_child("NODES").children:
        name = node.require_attribute("ID")
        if node.tag not in ("CPT", "DETERMINISTIC"):
            hint = "only chance nodes with tables are supported; in GeNIe, change its type to Chance - General"
            raise ModelFormatError(node.line, f"'{name}' is a {node.tag.lower()} node", hint)
        states = tuple(state.require_attribute("ID") for state in node.find_children("STATE"))
        declarations.append(VariableDeclaration(name, states, _list_properties(node), node.line, labels.get(name)))
        parents = " ".join(node.list_texts("PARENTS")).split()[:: -1 if is_from_pyagrum else 1]
        definitions.append(TableDefinition(name, parents, node.line, partial(_parse_table, node)))
    # The nodes are in topological order. The extensions have the order in which they were created.
    ranks = {name: rank for rank, name in enumerate(labels)}
    declarations.sort(key=lambda declaration: ranks.get(declaration.name, len(ranks)))
    properties = [text for element in root.find_children("PROPERTIES") for text in _list_properties(element)]
    return _NAMING_RULES.build_network(declarations, definitions, properties)


def _list_properties(element: XmlElement) -> list[str]:
    return [f'{child.attributes.get("ID")} = "{child.text}"' for child in element.find_children("PROPERTY")]


def _parse_table(node: XmlElement, family: Sequence[VariableDeclaration]) -> ParsedTable:
    if node.tag == "CPT":
        table = node.require_child("PROBABILITIES")
        return parse_conditional_table(table.raw_text, table.line, family)
    table, child = node.require_child("RESULTINGSTATES"), family[-1]
    shape = [len(declaration.states) for declaration in family]
    states = table.text.split()
    if len(states) != (row_count := prod(shape[:-1])):
        raise ModelFormatError(table.line, f"'{child.name}' needs {row_count:,} resulting states, not {len(states):,}")
    state_indices = {state: index for index, state in enumerate(child.states)}
    values = np.zeros((row_count, shape[-1]))
    for row, state in enumerate(states):
        if state not in state_indices:
            error = make_unknown_name_error("state", state, child.states, f" of '{child.name}'")
            raise ModelFormatError(table.line, error.message, error.hint)
        values[row, state_indices[state]] = 1
    return values.reshape(shape), make_fixed_locator(table.line)


def write_xdsl(model: Model) -> Iterator[str]:
    model = model.convert_to_directed()
    declarations = _NAMING_RULES.declare_variables(model)
    positions = arrange_by_generation(model)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="model">\n'
    if properties := list_network_properties(model):
        yield f"  <properties>\n{_format_properties(properties)}  </properties>\n"
    yield "  <nodes>\n"
    for index in positions:
        table = model.tables[index]
        *parents, child = (declarations[member] for member in table.scope)
        yield f'    <cpt id="{child.name}">\n'
        yield "".join(f'      <state id="{state}"/>\n' for state in child.states)
        yield _format_properties(child.properties) + _format_parents([parent.name for parent in parents])
        rows = (" ".join(map(repr, row.tolist())) for row in list_declared_rows(table, declarations))
        yield f"      <probabilities>{next(rows)}"
        yield from (f" {row}" for row in rows)
        yield "</probabilities>\n    </cpt>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="dmnlang" name="model">\n'
    for index, declaration in enumerate(declarations):
        x, y = positions[index]
        yield f'      <node id="{declaration.name}"><name>{escape(sanitize_xml_text(model.names[index]))}</name>'
        yield f"{_NODE_STYLE}<position>{x} {y} {x + 100} {y + 40}</position></node>\n"
    yield "    </genie>\n  </extensions>\n</smile>\n"


def _format_parents(names: Sequence[str]) -> str:
    """Return the `parents` element, preceded by a processing instruction that holds the reverse order.

    An XML parser ignores the instruction. pyAgrum's parser ends it at the first `>`, and takes the element inside it.
    """
    reversed_order = f"      <?pyagrum ><parents>{' '.join(reversed(names))}</parents><?end ?>\n"
    return reversed_order * (len(names) > 1) + f"      <parents>{' '.join(names)}</parents>\n" * bool(names)


def _format_properties(properties: Sequence[str]) -> str:
    pairs = (text.split(" = ", 1) for text in properties)
    return "".join(f'      <property id="{name}">{value.strip('"')}</property>\n' for name, value in pairs)


def _sanitize_name(name: str) -> str:
    """Return a GeNIe identifier: a letter, followed by letters, digits and underscores."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    return word if word[:1].isalpha() else f"x{word}"


_NAMING_RULES = NamingRules(_sanitize_name, _sanitize_name)
