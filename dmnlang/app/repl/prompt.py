"""The line editor: key bindings, completion, highlighting and toolbar."""

from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.buffer import CompletionState
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.filters import completion_is_selected, is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from dmnlang.app.repl.completion import GrammarCompleter
from dmnlang.app.repl.cursor import CursorContext
from dmnlang.app.repl.highlighting import STYLE, Highlighter
from dmnlang.app.repl.history import open_history
from dmnlang.app.repl.workspace_index import WorkspaceIndex
from dmnlang.language.runtime.workspace import Workspace
from dmnlang.language.syntax.parser import is_incomplete, parse_prefix
from dmnlang.render.escaping import escape_controls

_INDENT = "    "


class Prompt:
    def __init__(self, show_note: Callable[[str], None]) -> None:
        self._session: PromptSession[str] = PromptSession(
            [("class:prompt", "dmn> ")],
            prompt_continuation=lambda width, line, wrapped: "" if wrapped else "...> ",
            multiline=True,
            lexer=Highlighter(),
            style=STYLE,
            history=open_history(show_note),
            auto_suggest=AutoSuggestFromHistory(),
            key_bindings=_create_key_bindings(),
            enable_suspend=True,
        )

    def read_input(self, workspace: Workspace) -> str:
        """Return the next input, or raise EOFError for Ctrl-D and KeyboardInterrupt for Ctrl-C."""
        index = WorkspaceIndex(workspace)
        status = escape_controls(index.status_line)

        def render_toolbar() -> StyleAndTextTuples:
            spec = CursorContext.from_text(self._session.default_buffer.document.text_before_cursor).spec
            hint = spec.usage if spec else "Tab completes · help lists the statements · Ctrl-D quits"
            return [("", f" {status}\n {hint}")]

        return self._session.prompt(completer=GrammarCompleter(index), bottom_toolbar=render_toolbar)


def _create_key_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~completion_is_selected & ~is_searching)
    def run_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_incomplete(buffer.text):
            break_line(event)
        else:
            buffer.validate_and_handle()

    @keys.add("enter", filter=completion_is_selected)
    def accept_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("tab", filter=~is_searching)
    def complete_word(event: KeyPressEvent) -> None:
        """Complete synchronously: the library's Tab binding is dropped if it arrives in one read with earlier keys."""
        buffer = event.current_buffer
        document = buffer.document
        if document.cursor_position_row and not document.current_line_before_cursor.strip():
            buffer.insert_text(_INDENT)
            return
        if buffer.complete_state is None:
            completions = list(buffer.completer.get_completions(document, CompleteEvent(completion_requested=True)))
            buffer.complete_state = CompletionState(document, completions) if completions else None
        if buffer.complete_state and len(buffer.complete_state.completions) == 1:
            buffer.apply_completion(buffer.complete_state.completions[0])
        else:
            buffer.complete_next()

    @keys.add("escape", "enter")
    def break_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        tokens, unclosed, _, _ = parse_prefix(buffer.document.text_before_cursor)
        depth = len(unclosed) or int(tokens[-1:] == [","])
        buffer.insert_text("\n" + _INDENT * depth)

    @keys.add("}")
    def close_block(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        before = buffer.document.current_line_before_cursor
        if before.isspace() and before.endswith(_INDENT):
            buffer.delete_before_cursor(len(_INDENT))
        buffer.insert_text("}")

    return keys
