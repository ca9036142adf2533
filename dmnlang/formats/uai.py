"""The model format of the UAI inference competitions. The last variable of a scope varies fastest."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from dmnlang import limits
from dmnlang.arrays import Floats
from dmnlang.data.messages import format_excerpt
from dmnlang.data.variable import Variable
from dmnlang.distribution.factor import Factor
from dmnlang.formats.validation import (
    TRUNCATION_HINT,
    CellBudget,
    ModelFormatError,
    check_acyclic,
    decode_utf8,
    find_word_line,
    normalize_tables,
    parse_numbers,
)
from dmnlang.model.model import Model
from dmnlang.progress import get_observer

type Scope = tuple[int, ...]

_PYAGRUM_SCOPE_LINE = re.compile(r"^\d+(?: \d+)+   # \S", re.MULTILINE)


class _TokenReader:
    """A sequential reader of white-space-separated tokens. Some writers add comments after #."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"#.*", "", text)
        self._tokens = self._text.split()
        self.position = 0

    def find_line(self, position: int | None = None) -> int:
        """Return the line number of the token at `position`; by default, of the last token read."""
        return find_word_line(self._text, max(self.position - 1, 0) if position is None else position)

    def read_tokens(self, count: int, description: str) -> list[str]:
        self.position += count
        if self.position > len(self._tokens):
            raise ModelFormatError(
                self.find_line(len(self._tokens)), f"the file ends before {description}", TRUNCATION_HINT
            )
        return self._tokens[self.position - count : self.position]

    def read_integer(self, description: str, minimum: int = 0, maximum: int = 10**18) -> int:
        [token] = self.read_tokens(1, description)
        if not (token.isdecimal() and len(token) < 20 and minimum <= int(token) <= maximum):
            valid_range = f"of at least {minimum}" if maximum == 10**18 else f"from {minimum} to {maximum:,}"
            raise ModelFormatError(
                self.find_line(), f"{description} is {format_excerpt(token)}, not an integer {valid_range}"
            )
        return int(token)

    def read_floats(self, count: int, description: str) -> Floats:
        start = self.position
        return parse_numbers(
            self.read_tokens(count, f"the end of {description}"), lambda offset: self.find_line(start + offset)
        )

    def check_exhausted(self) -> None:
        if self.position < len(self._tokens):
            cause = f"{format_excerpt(self._tokens[self.position])} follows the last table"
            raise ModelFormatError(self.find_line(self.position), cause, "check the numbers of tables and entries")


def read_uai(content: bytes) -> Model:
    text = decode_utf8(content)
    reader = _TokenReader(text)
    [kind] = reader.read_tokens(1, "MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise ModelFormatError(reader.find_line(), f"the file starts with {format_excerpt(kind)}, not MARKOV or BAYES")
    sizes = [
        reader.read_integer(f"the number of states of v{v}", 1)
        for v in range(reader.read_integer("the number of variables", 1))
    ]
    if sum(sizes) > limits.MAX_DECLARED_STATES:
        cause = f"the variables have {sum(sizes):,} states, and the limit is {limits.MAX_DECLARED_STATES:,}"
        raise ModelFormatError(reader.find_line(), cause)
    budget = CellBudget()
    scopes = [
        _read_scope(reader, table_index, sizes, budget)
        for table_index in range(reader.read_integer("the number of tables"))
    ]
    scopes = _reorder_pyagrum_scopes(text, scopes)
    tables, starts = [], []
    for table_index, (scope, cells) in enumerate(scopes):
        if (entries := reader.read_integer(f"the size of table {table_index}")) != cells:
            raise ModelFormatError(
                reader.find_line(), f"table {table_index} has {entries:,} entries, and its scope needs {cells:,}"
            )
        starts.append(reader.position)
        tables.append(
            Factor(scope, reader.read_floats(cells, f"table {table_index}").reshape([sizes[v] for v in scope]))
        )
    reader.check_exhausted()
    states = {size: tuple(map(str, range(size))) for size in set(sizes)}
    variables = tuple(Variable(f"v{index}", states[size]) for index, size in enumerate(sizes))
    if kind.upper() == "MARKOV":
        return Model.from_probabilities("field", variables, tuple(tables))
    return Model.from_probabilities(
        "directed", variables, _order_conditional_tables(reader, tables, starts, len(sizes))
    )


def _reorder_pyagrum_scopes(text: str, scopes: list[tuple[Scope, int]]) -> list[tuple[Scope, int]]:
    """Return the scopes with the fastest axis last. pyAgrum, recognized by its comments, has its own orders."""
    if "# nbr Factors" in text:  # MARKOV: the variable with the lowest index is the fastest
        reordered = [(tuple(sorted(scope, reverse=True)), cells) for scope, cells in scopes]
    elif text.startswith("BAYES") and len(_PYAGRUM_SCOPE_LINE.findall(text)) == len(scopes):
        reordered = [((*scope[-2::-1], *scope[-1:]), cells) for scope, cells in scopes]
    else:
        return scopes
    if reordered != scopes:
        get_observer().note("the file has pyAgrum's comments, so its tables are read in pyAgrum's order")
    return reordered


def _read_scope(reader: _TokenReader, table_index: int, sizes: list[int], budget: CellBudget) -> tuple[Scope, int]:
    count = reader.read_integer(f"the number of variables of table {table_index}", 0, len(sizes))
    scope = tuple(reader.read_integer(f"a variable of table {table_index}", 0, len(sizes) - 1) for _ in range(count))
    if len(set(scope)) < len(scope):
        raise ModelFormatError(reader.find_line(), f"table {table_index} names a variable twice")
    return scope, budget.reserve_cells(
        [sizes[variable] for variable in scope], f"table {table_index}", reader.find_line
    )


def _order_conditional_tables(
    reader: _TokenReader, tables: list[Factor], starts: list[int], variable_count: int
) -> tuple[Factor, ...]:
    """Return a BAYES file's tables in the order of their children, each the last of its scope."""
    hint = "if the tables are potentials, change BAYES to MARKOV"

    def locate_row(table_index: int, row: int) -> int:
        return reader.find_line(starts[table_index] + row * tables[table_index].values.shape[-1])

    table_by_child: dict[int, int] = {}
    for table_index, table in enumerate(tables):
        if not table.scope or table_by_child.setdefault(table.scope[-1], table_index) != table_index:
            cause = f"v{table.scope[-1]} has a second table" if table.scope else f"table {table_index} has no variable"
            raise ModelFormatError(reader.find_line(starts[table_index]), cause, hint)
    if undefined := set(range(variable_count)) - table_by_child.keys():
        raise ModelFormatError(reader.find_line(2 + variable_count), f"v{min(undefined)} has no table", hint)
    names = [f"v{child}" for child in range(variable_count)]
    check_acyclic([table.scope for table in tables], names, lambda child: locate_row(table_by_child[child], 0))
    indices = [table_by_child[child] for child in range(variable_count)]
    normalized = normalize_tables([(tables[i].values, partial(locate_row, i)) for i in indices], names, hint)
    return tuple(Factor(tables[i].scope, values) for i, values in zip(indices, normalized, strict=True))


def write_uai(model: Model) -> Iterator[str]:
    """A decomposable model is written as each clique's distribution given its separator."""
    if model.components:
        model = model.convert_to_directed()
    tables = model.factors if model.structure.is_normalized else model.tables
    yield f"{'BAYES' if model.is_directed else 'MARKOV'}\n"
    yield f"{len(model.sizes)}\n{' '.join(map(str, model.sizes))}\n{len(tables)}\n"
    for table in tables:
        yield " ".join(map(str, (len(table.scope), *table.scope))) + "\n"
    for table in tables:
        yield f"\n{table.values.size}\n"
        for row in table.values.reshape(-1, model.count_cells(table.scope[-1:])):
            yield " ".join(map(_format_decimal, row.tolist())) + "\n"
    if any(
        variable.name != f"v{index}" or variable.states != tuple(map(str, range(len(variable.states))))
        for index, variable in enumerate(model.variables)
    ):
        get_observer().note(
            "the names of variables and states are lost in a UAI file, which numbers them in order; "
            ".json, .bif, .net and .xdsl keep them"
        )


def _format_decimal(value: float) -> str:
    """Return `value` exactly and without an exponent, which pgmpy cannot read."""
    text = repr(value)
    return np.format_float_positional(value, trim="0") if "e" in text else text
