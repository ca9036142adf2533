"""The parser: from source text to statements."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any
from zlib import crc32

import lark
from lark.lark import PostLex
from lark.lexer import PatternRE, TerminalDef

from dmnlang.cache import read_cache_entry, write_cache_entry
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.builder import TreeBuilder
from dmnlang.language.syntax.declarations import Declarations
from dmnlang.language.syntax.source import ScriptSource, Span
from dmnlang.language.syntax.tokens import BracketTracker, ParsedPrefix
from dmnlang.version import VERSION
lazy from dmnlang.language.syntax.syntax_errors import make_syntax_error

_KEYWORD_PRIORITY = 2


def _require_word_boundary(terminal: TerminalDef) -> None:
    """Make a keyword match only a complete word, with priority over a name."""
    if terminal.pattern.type == "str" and terminal.pattern.value.isalpha():
        terminal.pattern = PatternRE(rf"{terminal.pattern.value}(?![\w.])")
        terminal.priority = _KEYWORD_PRIORITY


class _LineContinuation(PostLex):
    """Drops the line breaks that follow a comma or are inside brackets."""

    always_accept = ("_NEWLINE",)

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        brackets = BracketTracker()
        for token in stream:
            if token.type != "_NEWLINE" or not brackets.continues_line:
                brackets.feed_token(token)
                yield token


@cache
def read_grammar() -> str:
    return Path(import_module("dmnlang.grammar").__path__[0], "dmn.lark").read_text(encoding="utf-8")


@cache
def get_parser() -> lark.Lark:
    """Return the parser of grammar/dmn.lark. Its LALR tables are stored in the user's cache directory."""
    grammar = read_grammar()
    entry_name = f"parser-{VERSION}-{lark.__version__}-{crc32(grammar.encode() + Path(__file__).read_bytes()):08x}"
    if (serialized := read_cache_entry(entry_name)) is not None:
        return lark.Lark.load(BytesIO(serialized))
    parser = lark.Lark(
        grammar,
        parser="lalr",
        start=["script", "expression"],
        postlex=_LineContinuation(),
        edit_terminals=_require_word_boundary,
        propagate_positions=True,
    )
    parser.save(buffer := BytesIO())
    write_cache_entry(entry_name, buffer.getvalue())
    return parser


@cache
def get_keywords() -> frozendict[str, str]:
    """Return the word of each keyword terminal, by terminal name."""
    return frozendict(
        (terminal.name, re.findall(r"(?<!\\)[a-zP]+", terminal.pattern.value)[0])
        for terminal in get_parser().terminals
        if terminal.priority == _KEYWORD_PRIORITY
    )


def parse_script(source: ScriptSource, declarations: Declarations) -> nodes.Block:
    """Return the statements of a script, or raise ScriptError for its first syntax error.

    >>> parse_script(ScriptSource("let x = [`B 2`, true]"), {})
    (Let(Word('x'), List((Word('B 2'), Constant(True)))),)
    """

    def parse_span(span: Span, start_rule: str = "expression") -> Any:
        try:
            tree = get_parser().parse(span.text, start=start_rule)
        except lark.UnexpectedInput:
            raise make_syntax_error(span, parse_prefix(span.text, start_rule), get_keywords(), declarations) from None
        return TreeBuilder(source, declarations, parse_span, span.start).convert_tree(tree)

    statements: nodes.Block = parse_span(Span(source, 0, len(source.text)), "script")
    return statements


def parse_prefix(text: str, start_rule: str = "script") -> ParsedPrefix:
    """Parse `text` up to its end or its first syntax error."""
    parser = get_parser().parse_interactive(text, start=start_rule)
    tokens: list[lark.Token] = []
    brackets = BracketTracker()
    state_stack = list(parser.parser_state.state_stack)
    error_offset = None
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            parser.feed_token(token)
            tokens.append(token)
            brackets.feed_token(token)
            state_stack = list(parser.parser_state.state_stack)
    except lark.UnexpectedInput as error:
        error_offset = error.pos_in_stream
    # An LALR parser may reduce before it detects an error, so restore the state after the last valid token.
    parser.parser_state.state_stack = state_stack
    parser.parser_state.value_stack = [None] * len(state_stack)
    return ParsedPrefix(tokens, brackets.unclosed, parser.accepts(), error_offset)


def is_incomplete(text: str) -> bool:
    """Return whether `text` is a valid prefix whose last statement continues on another line.

    >>> [is_incomplete(text) for text in ("keep A,", "for x in [1] {", "keep", "keep A")]
    [True, True, False, False]
    """
    prefix = parse_prefix(text)
    return prefix.error_offset is None and bool(prefix.unclosed or prefix.tokens[-1:] == [","])
