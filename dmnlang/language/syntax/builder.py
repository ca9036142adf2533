"""Conversion of Lark's parse tree to the typed syntax tree, with the checks that the grammar cannot express."""

import re
from collections.abc import Callable
from typing import Any
lazy from difflib import get_close_matches

from lark import Token, Tree

from dmnlang import limits
from dmnlang.errors import make_unknown_name_error
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.declarations import Declaration, Declarations, list_first_keywords
from dmnlang.language.syntax.diagnostics import ScriptError, locate_error
from dmnlang.language.syntax.source import ScriptSource, Span
from dmnlang.quoting import unescape_text, unquote_name

_CONSTANTS = frozendict(true=True, false=False, null=None)
_ESCAPE_OR_INTERPOLATION = re.compile(r"\\.|\{(?=[^{}]*\$[^\W\d])(?P<code>[^{}]*?)(?::(?P<format>[^{}:'\]]*))?\}")
_NUMBER_FORMAT = re.compile(r"(?:[<>]?\+?\d{0,2},?(?:\.\d{1,2})?[efg%]?)")


class _OptionList(tuple[nodes.Setting, ...]):
    """Distinguishes a command's options from its arguments."""


class TreeBuilder:
    """Builds the nodes of one source. The first of these that exists determines what a rule becomes:

    1. a method `_build_<rule>`;
    2. a class of `nodes` named after the rule, whose fields are the rule's children;
    3. a declared statement, which becomes a `Command`.

    Any other rule becomes the tuple of its children.
    """

    def __init__(
        self,
        source: ScriptSource,
        declarations: Declarations,
        parse_expression: Callable[[Span], nodes.Expression],
        offset: int = 0,
    ) -> None:
        self._source = source
        self._declarations = declarations
        self._parse_expression = parse_expression
        self._offset = offset
        self._enclosing_rules: list[str] = []

    def convert_tree(self, tree: Tree[Token] | Token | None) -> Any:
        """Return the syntax tree of a parse tree, bottom-up. An omitted optional part is None."""
        if tree is None:
            return None
        if isinstance(tree, Token):
            return nodes.Word(self._get_span(tree), unquote_name(tree.value))
        rule, span = str(tree.data), self._get_span(tree.meta)
        self._check_nesting_depth(span)
        self._enclosing_rules.append(rule)
        children = [self.convert_tree(child) for child in tree.children]
        self._enclosing_rules.pop()
        return self._create_node(rule, span, children)

    def _check_nesting_depth(self, span: Span) -> None:
        if len(self._enclosing_rules) > limits.MAX_NESTING_DEPTH:
            message = f"this is nested deeper than the limit of {limits.MAX_NESTING_DEPTH} levels"
            raise ScriptError(message, "name its parts with let", span)

    def _create_node(self, rule: str, span: Span, children: list[Any]) -> Any:
        if method := getattr(self, f"_build_{rule}", None):
            return method(span, *children)
        if isinstance(node_class := getattr(nodes, rule.title(), None), type):
            return node_class(span, *children)
        if declaration := self._declarations.get(rule.replace("_", " ")):
            return _create_command(span, declaration, children)
        return tuple(children)

    def _get_span(self, positioned: Any) -> Span:
        start, end = getattr(positioned, "start_pos", 0), getattr(positioned, "end_pos", 0)
        return Span(self._source, self._offset + start, self._offset + end)

    # Words and values

    def _build_word(self, span: Span, word: nodes.Word) -> nodes.Word:
        return word

    _build_name = _build_state = _build_field = _build_word

    def _build_name_or_value(self, span: Span, word: nodes.Word) -> nodes.Name:
        return nodes.Reference(span, word.text[1:], ()) if span.text.startswith("$") else word

    def _build_operator(self, span: Span, word: nodes.Word) -> str:
        return word.text

    def _build_constant(self, span: Span, word: nodes.Word) -> nodes.Constant:
        return nodes.Constant(span, _CONSTANTS[word.text])

    def _build_number(self, span: Span, word: nodes.Word) -> nodes.Constant:
        if float(word.text) > 1e308 or len(word.text) > 400:
            raise ScriptError("this number is too large", "the maximum is 1e308", span)
        return nodes.Constant(span, int(word.text) if word.text.isdigit() else float(word.text))

    def _build_text(self, span: Span, word: nodes.Word) -> nodes.Expression:
        content = span.text[1:-1]
        if span.text.startswith("'"):
            return nodes.Constant(span, content)
        parts: list[str | nodes.Interpolation] = []
        offset = 0
        for match in _ESCAPE_OR_INTERPOLATION.finditer(content):
            if match["code"] is not None:
                parts += [unescape_text(content[offset : match.start()]), self._parse_interpolation(match, span)]
                offset = match.end()
        tail = unescape_text(content[offset:])
        return nodes.Text(span, (*parts, tail)) if parts else nodes.Constant(span, tail)

    def _parse_interpolation(self, match: re.Match[str], text_span: Span) -> nodes.Interpolation:
        start = text_span.start + 1  # after the opening quote
        span = Span(self._source, start + match.start(), start + match.end())
        if not _NUMBER_FORMAT.fullmatch(match["format"] or ""):
            raise ScriptError(f"'{match['format']}' is not a format", "try .2f, ,.0f, .1% or >12", span)
        code_span = Span(self._source, start + match.start("code"), start + match.end("code"))
        return nodes.Interpolation(span, self._parse_expression(code_span), match["format"] or "")

    def _build_reference(self, span: Span, value: nodes.Word, *path: nodes.Expression) -> nodes.Reference:
        return nodes.Reference(span, value.text[1:], path)

    def _build_states(self, span: Span, *states: nodes.Expression) -> nodes.List:
        return nodes.List(span, states)

    # Parts of statements

    def _build_link(self, span: Span, members: tuple[nodes.Name, ...] | nodes.Reference) -> nodes.Link:
        if isinstance(members, tuple) and len(members) == 1 and isinstance(members[0], nodes.Word):
            raise ScriptError("a link needs two variables", "write it as <A, B>", span)
        return nodes.Link(span, members)

    def _build_one_of(self, span: Span, variable: nodes.Name, states: nodes.Expression) -> nodes.StateCondition:
        return nodes.StateCondition(span, variable, states, negated=False)

    def _build_none_of(self, span: Span, variable: nodes.Name, states: nodes.Expression) -> nodes.StateCondition:
        return nodes.StateCondition(span, variable, states, negated=True)

    def _build_option(self, span: Span, name: nodes.Word, value: nodes.Expression) -> nodes.Setting:
        return nodes.Setting(span, name, value)

    def _build_options(self, span: Span, *settings: nodes.Setting) -> _OptionList:
        return _OptionList(settings)

    # Control flow

    def _build_let(self, span: Span, name: nodes.Word, value: nodes.Command | nodes.Expression) -> nodes.Let:
        self._check_not_bare_word(value)
        return nodes.Let(span, name, value)

    def _build_if(self, span: Span, condition: nodes.Expression, body: nodes.Block, otherwise: Any) -> nodes.If:
        self._check_not_bare_word(condition)
        return nodes.If(span, condition, body, (otherwise,) if isinstance(otherwise, nodes.If) else otherwise or ())

    def _build_parameters(self, span: Span, *parameters: nodes.Word) -> tuple[str, ...]:
        _check_unique(parameters, "parameter")
        return tuple(parameter.text for parameter in parameters)

    def _build_proc(self, span: Span, name: nodes.Word, parameters: tuple[str, ...], body: nodes.Block) -> nodes.Proc:
        if name.text in list_first_keywords(self._declarations):
            raise ScriptError(f"'{name.text}' is a statement", "give the procedure another name", name.span)
        return nodes.Proc(span, name, parameters, body)

    def _build_return(self, span: Span, value: nodes.Expression | None) -> nodes.Return:
        if "proc" not in self._enclosing_rules:
            raise ScriptError("'return' is outside a procedure", "use it inside proc … { }", span)
        return nodes.Return(span, value)

    def _build_call_statement(self, span: Span, name: nodes.Word, arguments: Any) -> nodes.CallStatement:
        return nodes.CallStatement(span, nodes.Call(span, name, arguments))

    def _build_print(self, span: Span, values: tuple[nodes.Expression, ...]) -> nodes.Print:
        for value in values:
            self._check_not_bare_word(value)
        return nodes.Print(span, values)

    def _build_help(self, span: Span, *topic: nodes.Word) -> nodes.Help:
        return nodes.Help(span, topic)

    def _check_not_bare_word(self, value: nodes.Node) -> None:
        """Raise ScriptError for a bare word, which is nearly always a value without `$` or a misspelled statement."""
        if isinstance(value, nodes.Word) and not value.span.text.startswith("`"):
            hint = f'write ${value.text} for a value, or "{value.text}" for text'
            for keyword in get_close_matches(value.text, list_first_keywords(self._declarations), n=1, cutoff=0.75):
                hint = f"did you mean '{keyword}'? If not, {hint}"
            raise ScriptError(f"'{value.text}' is not a value", hint, value.span)


def _create_command(span: Span, declaration: Declaration, children: list[Any]) -> nodes.Command:
    options = tuple(setting for child in children if isinstance(child, _OptionList) for setting in child)
    for setting in options:
        if setting.name.text not in declaration.options:
            error = make_unknown_name_error("option", setting.name.text, declaration.options, f" of {declaration.name}")
            raise locate_error(error, setting.name.span, ScriptError)
    _check_unique(tuple(setting.name for setting in options), "option")
    arguments = tuple(child for child in children if not isinstance(child, _OptionList))
    return nodes.Command(span, declaration.name, arguments, options)


def _check_unique(words: tuple[nodes.Word, ...], kind: str) -> None:
    seen = set()
    for word in words:
        if word.text in seen:
            raise ScriptError(f"the {kind} '{word.text}' is given twice", "remove one", word.span)
        seen.add(word.text)
