"""The text of an error: its location, message, source excerpt and hint."""

from dmnlang.errors import DmnError
from dmnlang.language.syntax.diagnostics import LocatedError
from dmnlang.language.syntax.source import Span
from dmnlang.render.escaping import escape_controls, escape_excerpt
lazy from dmnlang.render.wrapping import measure_width

_MAX_EXCERPT_LENGTH = 100
_MAX_MESSAGE_LENGTH = 2000
_MAX_CALLERS = 3


def format_error_lines(error: DmnError) -> list[tuple[str, str]]:
    """Return the lines of an error, each with its role: `error`, `source`, `mark` or `hint`."""
    prefix = f"{error.span.location}: " if isinstance(error, LocatedError) else ""
    lines = [("error", f"{prefix}error: {error.message}")]
    if isinstance(error, LocatedError):
        lines += _format_excerpt(error.span)
        callers = list(dict.fromkeys(caller.location for caller in error.callers))
        lines += [("source", f"  reached from {location}") for location in callers[-_MAX_CALLERS:]]
    if error.hint:
        lines.append(("hint", f"  hint: {error.hint}"))
    return [(role, escape_excerpt(text, _MAX_MESSAGE_LENGTH)) for role, text in lines]


def _format_excerpt(span: Span) -> list[tuple[str, str]]:
    line, start = span.source.lines[span.line - 1].replace("\t", " "), span.column - 1
    if start > _MAX_EXCERPT_LENGTH // 2 and len(line) > _MAX_EXCERPT_LENGTH:
        line, start = "…" + line[start - _MAX_EXCERPT_LENGTH // 3 :], _MAX_EXCERPT_LENGTH // 3 + 1
    line = line if len(line) <= _MAX_EXCERPT_LENGTH else line[:_MAX_EXCERPT_LENGTH] + "…"
    before, marked = map(escape_controls, (line[:start], line[start : start + span.end - span.start]))
    mark = " " * measure_width(before) + "^" * max(measure_width(marked), 1)
    return [("source", f"  {span.line} | {line}"), ("mark", f"  {' ' * len(str(span.line))} | {mark}")]
