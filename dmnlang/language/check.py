"""Static analysis of a script: finds its errors without learning a model or writing a file.

Statements that load or transform data are executed, since the other statements name their variables and states. Every
result is treated as unknown, and whatever depends on one is skipped.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from dmnlang.errors import DmnError
from dmnlang.language.interpreter import evaluate_loop_items, raise_recursion_limit
from dmnlang.language.registry import STATEMENTS
from dmnlang.language.runtime.arguments import ArgumentReader, Subject
from dmnlang.language.runtime.constraints import Constraints
from dmnlang.language.runtime.context import CommandContext
from dmnlang.language.runtime.error_translation import translate_error
from dmnlang.language.runtime.expressions import Scope
from dmnlang.language.runtime.help import get_help
from dmnlang.language.runtime.library import ScriptLoader
from dmnlang.language.runtime.spec import Effect, StatementSpec
from dmnlang.language.runtime.workspace import Workspace, WorkspaceSnapshot
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.diagnostics import LocatedError, locate_error
from dmnlang.language.syntax.parser import parse_script
from dmnlang.language.syntax.source import ScriptSource
lazy from dmnlang.data.dataset import Dataset
lazy from dmnlang.distribution.latent_class import LATENT_CLASS

_MAX_ITERATIONS_PER_LOOP, _MAX_TOTAL_ITERATIONS = 50, 2000
"""After this many iterations, a loop variable is treated as unknown."""
_NO_WRITERS: Any = None
"""No command that writes a file is executed."""


class _UnknownValueError(Exception):
    """The value is known only at run time."""


class _UnknownValue(NamedTuple):
    """The placeholder for a value that is known only at run time."""

    model: Any = None
    """The data set or model that has the variables of the model that the value would hold."""


class _KnownState(NamedTuple):
    """What is known of the workspace. None means unknown."""

    data: Any = None
    model: Any = None
    """Like `data`, any data set or model that has the right variables."""
    constraints: Constraints | None = None


class _CheckingScope(Scope):
    def get_value(self, name: str) -> Any:
        if isinstance(value := super().get_value(name), _UnknownValue):
            raise _UnknownValueError(value)
        return value

    def evaluate_arguments(self, call: nodes.Call) -> list[Any]:
        if call.name.text not in self.workspace.procedures:
            return super().evaluate_arguments(call)
        return [self.evaluate_partially(argument) for argument in call.arguments]

    @contextmanager
    def discard_bindings(self) -> Iterator[None]:
        """Discard the values that the enclosed block binds."""
        values, local_values = self.workspace.values, copy(self._local_values)
        yield
        self.workspace.values, self._local_values = values, local_values

    def evaluate_partially(self, expression: nodes.Expression) -> Any:
        """Return the value of `expression`, or an `_UnknownValue`."""
        try:
            return self.evaluate(expression)
        except _UnknownValueError as error:
            return error.args[0] if isinstance(expression, nodes.Reference) else _UnknownValue()


class _WithLatentClass:
    """The variables of a data set or model, and a latent class whose states are known only at run time."""

    def __init__(self, subject: Any) -> None:
        self._subject, self.names, self.variables = subject, subject.names, subject.variables

    def index(self, name: str) -> Any:
        if name == LATENT_CLASS and name not in self.names:
            raise _UnknownValueError(_UnknownValue())
        return self._subject.index(name)


class _CheckingReader(ArgumentReader):
    def __init__(self, scope: Scope, subject: Subject | None, state: _KnownState) -> None:
        super().__init__(scope, subject)
        self._known_subject = state.data if subject == "data" else state.model

    def get_subject(self) -> Any:
        if self._known_subject is None:
            raise _UnknownValueError(_UnknownValue())
        return _WithLatentClass(self._known_subject) if self.subject == "distribution" else self._known_subject


class _Checker:
    def __init__(self, workspace: Workspace) -> None:
        self.errors: dict[tuple[str, str], LocatedError] = {}
        self.loader = ScriptLoader()
        self._workspace = workspace
        self._state = _KnownState()
        self._history: tuple[_KnownState, ...] = ()
        self._output_paths: set[Path] = set()
        self._call_stack: list[nodes.Proc] = []
        self._conditional_depth = 0
        self._remaining_iterations = _MAX_TOTAL_ITERATIONS

    def create_scope(self, local_values: dict[str, Any] | None = None) -> _CheckingScope:
        return _CheckingScope(self._workspace, self._check_call, local_values)

    @contextmanager
    def _record_errors(self, node: nodes.Node, is_static: bool = False) -> Iterator[None]:
        """Record an error and continue. In a block that may not run, only a static error in a literal counts."""
        try:
            yield
        except _UnknownValueError:
            pass
        except (DmnError, OSError, MemoryError, RecursionError) as cause:
            error = locate_error(cause if isinstance(cause, DmnError) else translate_error(cause), node.span)
            if not self._conditional_depth or (is_static and not error.span.text.startswith("$")):
                self.errors.setdefault((error.span.location, error.message), error)

    def check_block(self, block: nodes.Block, scope: _CheckingScope) -> None:
        for statement in block:
            with self._record_errors(statement):
                self._check_statement(statement, scope)

    def _check_statement(self, statement: nodes.Statement, scope: _CheckingScope) -> None:
        match statement:
            case nodes.Command():
                self._check_command(statement, scope)
            case nodes.Let(value=nodes.Command() as command):
                self._check_command(command, scope)
                scope.bind_value(statement.name.text, _UnknownValue(self._state.model))
            case nodes.Let(value=nodes.Expression() as expression):
                scope.bind_value(statement.name.text, self._check_expression(expression, scope))
            case nodes.If():
                self._check_if(statement, scope)
            case nodes.For():
                self._check_for(statement, scope)
            case nodes.Proc():
                self._workspace.procedures = {**self._workspace.procedures, statement.name.text: statement}
            case nodes.Use():
                source = self.loader.read_script(statement, ArgumentReader(scope))
                with self.loader.mark_running(source):
                    self.check_block(parse_script(source, STATEMENTS), self.create_scope())
            case nodes.Help():
                get_help(statement, self._workspace, STATEMENTS)
            case nodes.Print():
                for value in statement.values:
                    self._check_expression(value, scope)
            case nodes.Assert(condition=value) | nodes.CallStatement(call=value):
                self._check_expression(value, scope)
            case nodes.Return(value=nodes.Expression() as value):
                self._check_expression(value, scope)

    def _check_expression(self, expression: nodes.Expression, scope: _CheckingScope) -> Any:
        with self._record_errors(expression):
            return scope.evaluate_partially(expression)
        return _UnknownValue()

    # Blocks

    def _check_if(self, statement: nodes.If, scope: _CheckingScope) -> None:
        condition = self._check_expression(statement.condition, scope)
        if isinstance(condition, _UnknownValue):
            self._check_conditional_blocks([statement.body, statement.otherwise], scope)
            return
        self._check_in_isolation(statement.otherwise if condition else statement.body, scope)
        self.check_block(statement.body if condition else statement.otherwise, scope)

    def _check_for(self, loop: nodes.For, scope: _CheckingScope) -> None:
        items = []
        with self._record_errors(loop.items):
            items = evaluate_loop_items(loop, scope)
        iteration_count = min(len(items), _MAX_ITERATIONS_PER_LOOP, self._remaining_iterations)
        self._remaining_iterations -= iteration_count
        for item in items[:iteration_count]:
            scope.bind_value(loop.name.text, item)
            self.check_block(loop.body, scope)
        if not items or iteration_count < len(items):
            scope.bind_value(loop.name.text, _UnknownValue())
            self._check_conditional_blocks([loop.body], scope)

    def _check_in_isolation(
        self, block: nodes.Block, scope: _CheckingScope
    ) -> tuple[_KnownState, tuple[_KnownState, ...]]:
        """Check a block and revert its effects. Return the state and the undo history that it would leave."""
        before = self._state, self._history
        self._conditional_depth += 1
        with scope.discard_bindings():
            self.check_block(block, scope)
        self._conditional_depth -= 1
        after, (self._state, self._history) = (self._state, self._history), before
        return after

    def _check_conditional_blocks(self, blocks: list[nodes.Block], scope: _CheckingScope) -> None:
        """Check blocks that may or may not run, and mark whatever they would change as unknown."""
        for state, history in [self._check_in_isolation(block, scope) for block in blocks]:
            pairs = zip(state, self._state, strict=True)
            self._state = _KnownState(*(after if after is before else None for after, before in pairs))
            self._history = self._history if history is self._history else ()
        for node in nodes.walk_tree(tuple(blocks)):
            if isinstance(node, nodes.Let | nodes.For):
                scope.bind_value(node.name.text, _UnknownValue())

    def _check_call(self, procedure: nodes.Proc, call: nodes.Call, arguments: dict[str, Any]) -> NoReturn:
        """Check a procedure's body. It is conditional if it has a `return` inside a block."""
        if procedure not in self._call_stack:
            inner = tuple(statement for statement in procedure.body if not isinstance(statement, nodes.Return))
            may_return_early = any(isinstance(node, nodes.Return) for node in nodes.walk_tree(inner))
            self._call_stack.append(procedure)
            if may_return_early:
                self._check_conditional_blocks([procedure.body], self.create_scope(arguments))
            else:
                self.check_block(procedure.body, self.create_scope(arguments))
            self._call_stack.pop()
        raise _UnknownValueError(_UnknownValue())

    # Commands

    def _check_command(self, command: nodes.Command, scope: _CheckingScope) -> None:
        spec = STATEMENTS[command.name]
        reader = _CheckingReader(scope, spec.subject, self._state)
        self._check_arguments(command, spec, reader)
        self._check_options(command, spec, reader)
        if spec.effect is Effect.UNDO:
            self._state, self._history = (self._history or (_KnownState(),))[-1], self._history[:-1]
        elif (state := self._apply_effect(command, spec, reader, scope)) is not None:
            self._state, self._history = state, (*self._history, self._state)
        self._output_paths.update(path.absolute() for path in reader.output_paths)

    def _check_arguments(self, command: nodes.Command, spec: StatementSpec, reader: ArgumentReader) -> None:
        for role, argument in spec.pair_arguments(command):
            if argument is not None:
                for part in [(item,) for item in argument] if role.is_sequence else [argument]:
                    with self._record_errors(command, is_static=not role.is_path):
                        role.read(reader, part)

    def _check_options(self, command: nodes.Command, spec: StatementSpec, reader: ArgumentReader) -> None:
        values, is_complete = {}, True
        for setting in command.options:
            option = spec.options[setting.name.text]
            if option.kind != "start" or setting.value.span.text != "current":
                with self._record_errors(setting, is_static=True):
                    values[option.name] = reader.read_option(option, setting.value)
            is_complete &= option.name in values or option.kind == "start"
        if spec.validate_options and is_complete:
            with self._record_errors(command, is_static=True):
                spec.validate_options(values)

    def _apply_effect(
        self, command: nodes.Command, spec: StatementSpec, reader: ArgumentReader, scope: _CheckingScope
    ) -> _KnownState | None:
        """Return the state after a command that `undo` can revert, and None for any other command."""
        state = self._state
        match spec.effect:
            case Effect.SETTINGS:
                self._execute_command(command, spec, reader, scope)
            case Effect.LOAD_DATA | Effect.TRANSFORM_DATA:
                snapshot = self._execute_command(command, spec, reader, scope)
                return _KnownState(snapshot.data, snapshot.data, snapshot.constraints)
            case Effect.CONSTRAIN:
                return state._replace(constraints=self._execute_command(command, spec, reader, scope).constraints)
            case Effect.LOAD_MODEL:
                return state._replace(model=self._execute_command(command, spec, reader, scope).model)
            case Effect.GENERATE_DATA if not any(role.is_path and node for role, node in spec.pair_arguments(command)):
                return state._replace(data=state.model)
            case Effect.LEARN_MODEL:
                return state._replace(model=state.data)
            case Effect.EDIT:
                return state
            case Effect.RESTORE_MODEL:
                value = self._check_expression(command.arguments[0], scope)
                return state._replace(model=value.model if isinstance(value, _UnknownValue) else None)
        return None

    def _execute_command(
        self, command: nodes.Command, spec: StatementSpec, reader: ArgumentReader, scope: _CheckingScope
    ) -> WorkspaceSnapshot:
        """Return the snapshot after `command`. It is empty if the command fails or its input does not exist yet."""
        data = self._state.data
        has_cases = data is not None and isinstance(data, Dataset)
        reads_own_output = not self._output_paths.isdisjoint(path.absolute() for path in reader.input_paths)
        if not reads_own_output and (has_cases or spec.effect not in (Effect.TRANSFORM_DATA, Effect.CONSTRAIN)):
            with self._record_errors(command):
                constraints = self._state.constraints or Constraints()
                self._workspace.snapshot = WorkspaceSnapshot(data if has_cases else None, constraints=constraints)
                self._workspace.history = ()
                spec.execute(CommandContext(command, spec.subject, scope, _NO_WRITERS, is_nested=True))
                return self._workspace.snapshot
        return WorkspaceSnapshot()


def check_script(source: ScriptSource, directory: Path, values: Mapping[str, Any]) -> list[LocatedError]:
    """Return the errors of a script, in execution order."""
    try:
        statements = parse_script(source, STATEMENTS)
    except LocatedError as error:
        return [error]
    workspace = Workspace(directory)
    workspace.values = values
    if source.path:
        workspace.protect_file(source.path, "the running script")
    checker = _Checker(workspace)
    with checker.loader.mark_running(source), raise_recursion_limit():
        checker.check_block(statements, checker.create_scope())
    return list(checker.errors.values())
