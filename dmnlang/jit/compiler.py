# mypy: disable-error-code="untyped-decorator, misc"
"""From a Python function to object files, through numba and LLVM.

Numba's own pipeline optimises and assembles a subroutine again in every caller, which would double the compile
time. Here each is compiled once: a small one is inlined into its callers, and a large one becomes an object file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from zlib import crc32

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from dmnlang.jit.struct_types import WORD, build_array, get_numba_type
from dmnlang.jit.structs import ARRAY_DATA_OFFSET, ARRAY_SHAPE_OFFSET, ArgumentType
from dmnlang.jit.target import ObjectFiles, get_target_machine

MAX_INLINE_INSTRUCTIONS = 250
_C_LIBRARY = ("llvm.", "log", "exp", "pow", "sqrt", "lgamma", "floor", "ceil", "round", "memset", "memcpy", "memmove")


@dataclass(frozen=True)
class _Routine:
    """A function, compiled for one tuple of argument types."""

    name: str
    signature: Any
    inlinable: Any
    """Its optimised module, if it is small."""
    objects: ObjectFiles
    """The object files that a caller must load."""


class _Library(JITCodeLibrary):
    """Collects a function's LLVM code as numba emits it, without optimising or assembling it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None: ...


_routines: dict[str, _Routine] = {}


@cache
def _compile_routine(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Routine:
    name = f"{function.__module__}.{function.__name__}.{crc32(str(arguments).encode()):x}"
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt, flags.error_model = False, "numpy"
    library = _Library(cpu_target.target_context.codegen(), name)
    typing, target = cpu_target.typing_context, cpu_target.target_context
    result = compile_extra(typing, target, function, arguments, None, flags, {}, library)
    library.finalize()
    module = library._final_module
    module.get_function(result.fndesc.mangled_name).name = name
    objects = _optimize_module(module, name)
    instruction_count = sum(1 for block in module.get_function(name).blocks for _ in block.instructions)
    if instruction_count > MAX_INLINE_INSTRUCTIONS:
        module, objects = None, objects | {name: get_target_machine().emit_object(module)}
    _routines[name] = routine = _Routine(name, result.signature, module, objects)
    return routine


def _optimize_module(module: Any, name: str) -> ObjectFiles:
    """Leave `name` as the one export of `module`, with its small callees inside; return the others' objects."""
    objects: ObjectFiles = {}
    for callee in [_routines[function.name] for function in module.functions if function.name in _routines]:
        objects |= callee.objects
        if callee.inlinable:
            module.link_in(callee.inlinable, preserve=True)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.slp_vectorization, tuning.loop_unrolling = True, False, False
    builder = llvm.create_pass_builder(get_target_machine(), tuning)
    builder.getModulePassManager().run(module, builder)
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name not in objects and not value.name.startswith(_C_LIBRARY):
            raise TypeError(f"{name} uses {value.name}, which needs numba's runtime")
    return objects


def _emit_call(context: Any, builder: Any, routine: _Routine, values: Any) -> Any:
    result, arguments = routine.signature.return_type, routine.signature.args
    function_type = context.call_conv.get_function_type(result, arguments)
    callee = cgutils.get_or_insert_function(builder.module, function_type, routine.name)
    return context.call_conv.call_function(builder, callee, result, arguments, values)[1]


@cache
def get_callable_type(function: Callable[..., Any]) -> Any:
    """Return the type through which compiled code calls `function`."""

    @intrinsic
    def call(_context: Any, *arguments: Any) -> Any:
        routine = _compile_routine(function, tuple(map(types.unliteral, arguments)))

        def emit_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return _emit_call(context, builder, routine, cgutils.unpack_tuple(builder, values[0]))

        return routine.signature.return_type(types.StarArgTuple.from_types(routine.signature.args)), emit_code

    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(call)


@global_compiler_lock
def compile_entry(name: str, function: Callable[..., Any], argument_types: tuple[ArgumentType, ...]) -> ObjectFiles:
    """Return object files that define `name`: a C function that takes numbers, structs' memory and array objects."""
    context, arguments = cpu_target.target_context, tuple(map(get_numba_type, argument_types))
    routine = _compile_routine(function, arguments)
    return_annotation = function.__annotations__["return"]
    parameter_types = [WORD.as_pointer() if isinstance(a, types.Array) else context.get_data_type(a) for a in arguments]
    result = ir.VoidType() if return_annotation is None else context.get_data_type(get_numba_type(return_annotation))
    entry = ir.Function(context.codegen()._create_empty_module(name), ir.FunctionType(result, parameter_types), name)
    builder = ir.IRBuilder(entry.append_basic_block())

    def unpack_argument(argument: Any, value: Any) -> Any:
        if not isinstance(argument, types.Array):
            return context.data_model_manager[argument].from_data(builder, value)
        data, shape = (builder.gep(value, [WORD(offset // 8)]) for offset in (ARRAY_DATA_OFFSET, ARRAY_SHAPE_OFFSET))
        return build_array(context, builder, argument, data, builder.inttoptr(builder.load(shape), WORD.as_pointer()))

    value = _emit_call(context, builder, routine, list(map(unpack_argument, arguments, entry.args, strict=True)))
    if return_annotation is None:
        builder.ret_void()
    else:
        value = context.cast(builder, value, routine.signature.return_type, get_numba_type(return_annotation))
        builder.ret(context.data_model_manager[get_numba_type(return_annotation)].as_data(builder, value))
    module = llvm.parse_assembly(str(entry.module))
    return _optimize_module(module, name) | {name: get_target_machine().emit_object(module)}
