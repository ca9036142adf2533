"""Evaluation of expressions."""

from collections.abc import Callable, Mapping
from typing import Any

from dmnlang.errors import DmnError, make_unknown_name_error
from dmnlang.language.runtime.operations import FUNCTIONS, apply_binary, apply_function, apply_unary
from dmnlang.language.runtime.values import check_size, check_value_limits, describe_value, format_value, is_number
from dmnlang.language.runtime.workspace import Workspace
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.diagnostics import LocatedError, locate_error

type ProcedureCaller = Callable[[nodes.Proc, nodes.Call, dict[str, Any]], Any]
"""Runs a procedure with its parameters bound, and returns its value."""


class Scope:
    """The named values that are visible to a statement: the procedure's locals, then the workspace's."""

    def __init__(
        self, workspace: Workspace, call_procedure: ProcedureCaller, local_values: dict[str, Any] | None = None
    ) -> None:
        self.workspace = workspace
        self._call_procedure = call_procedure
        self._local_values = local_values

    def bind_value(self, name: str, value: Any) -> None:
        if self._local_values is None:
            self.workspace.values = {**self.workspace.values, name: value}
        else:
            self._local_values[name] = value

    def has_value(self, name: str) -> bool:
        return name in (self._local_values or ()) or name in self.workspace.values

    def get_value(self, name: str) -> Any:
        if self._local_values and name in self._local_values:
            return self._local_values[name]
        if name in self.workspace.values:
            return self.workspace.values[name]
        error = make_unknown_name_error(
            "value", f"${name}", (f"${known}" for known in (*(self._local_values or ()), *self.workspace.values))
        )
        if (error.hint or "").startswith("did you mean"):
            raise error
        raise DmnError(error.message, f"name it with let {name} = …, or run with --set {name}=…", error.subject)

    def evaluate(self, expression: nodes.Expression) -> Any:
        try:
            return self._evaluate_node(expression)
        except DmnError as error:
            raise locate_error(error, expression.span) from error.__cause__

    def _evaluate_node(self, expression: nodes.Expression) -> Any:
        match expression:
            case nodes.Constant():
                return expression.value
            case nodes.Word():
                return expression.text
            case nodes.Reference():
                return self._resolve_path(self.get_value(expression.name), expression.path)
            case nodes.Text():
                return self._interpolate_text(expression)
            case nodes.Interpolation():
                return _apply_format(self.evaluate(expression.expression), expression.format)
            case nodes.List():
                return check_value_limits([self.evaluate(item) for item in expression.items])
            case nodes.Call():
                return self._evaluate_call(expression)
            case nodes.Unary():
                return apply_unary(expression.operator, self._evaluate_operand(expression.operand))
            case nodes.Binary(operator="and"):
                return bool(self._evaluate_operand(expression.left) and self._evaluate_operand(expression.right))
            case nodes.Binary(operator="or"):
                return bool(self._evaluate_operand(expression.left) or self._evaluate_operand(expression.right))
            case nodes.Binary():
                left, right = self._evaluate_operand(expression.left), self._evaluate_operand(expression.right)
                return apply_binary(left, expression.operator, right)
        raise TypeError(expression)

    def _evaluate_operand(self, operand: nodes.Expression) -> Any:
        if isinstance(operand, nodes.Word) and self.has_value(operand.span.text):
            hint = f'write ${operand.text} for the value, or "{operand.text}" for the text'
            raise LocatedError(f"'{operand.text}' is both a word and the name of a value", hint, operand.span)
        return self.evaluate(operand)

    def _resolve_path(self, value: Any, path: tuple[nodes.Expression, ...]) -> Any:
        for step in path:
            try:
                value = _get_item(value, self.evaluate(step))
            except DmnError as error:
                raise locate_error(error, step.span) from None
        return value

    def _interpolate_text(self, text: nodes.Text) -> str:
        result = ""
        for part in text.parts:
            result += part if isinstance(part, str) else self.evaluate(part)
            check_size(len(result))
        return result

    def _evaluate_call(self, call: nodes.Call) -> Any:
        name = call.name.text
        procedure = self.workspace.procedures.get(name)
        if procedure is None and name not in (*FUNCTIONS, "defined"):
            raise make_unknown_name_error(
                "procedure or function", name, (*self.workspace.procedures, *FUNCTIONS, "defined")
            )
        arguments = self.evaluate_arguments(call)
        if procedure is None and name != "defined":
            return apply_function(name, arguments)
        parameters = procedure.parameters if procedure else ("name",)
        if len(arguments) != len(parameters):
            message = f"{name} takes {len(parameters)} argument{'s' * (len(parameters) != 1)}, not {len(arguments)}"
            raise DmnError(message, f"write {name}({', '.join(parameters)})")
        if procedure is None:
            return self.has_value(format_value(arguments[0]))
        return self._call_procedure(procedure, call, dict(zip(parameters, arguments, strict=True)))

    def evaluate_arguments(self, call: nodes.Call) -> list[Any]:
        return [self.evaluate(argument) for argument in call.arguments]


def _get_item(container: Any, key: Any) -> Any:
    """Return a field of a record, or an item of a list: 0 is the first and -1 the last."""
    if isinstance(container, Mapping):
        if format_value(key) not in container:
            raise make_unknown_name_error("field", format_value(key), container, f" of {describe_value(container)}")
        return container[format_value(key)]
    if not isinstance(container, list):
        raise DmnError(f"{describe_value(container)} has no fields or items")
    if not (is_number(key) and -len(container) <= key < len(container) and key == int(key)):
        hint = f"choose one from [0] to [{len(container) - 1}]" if container else "it is empty"
        raise DmnError(f"this list has no item '{format_value(key)}'", hint)
    return container[int(key)]


def _apply_format(value: Any, format_spec: str) -> str:
    """Return `value` in a Python format. For a non-numeric value, only the width and alignment apply."""
    if is_number(value) and format_spec.strip("<>0123456789"):
        return format(float(value) if "." in format_spec else value, format_spec)
    width = format_spec.replace("+", "").replace(",", ".").partition(".")[0].rstrip("efg%")
    text = format_value(value)
    if is_number(value) and width.isdigit():
        return text.zfill(int(width)) if width.startswith("0") else text.rjust(int(width))
    return format(text, width)
