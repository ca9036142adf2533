# mypy: disable-error-code="untyped-decorator, misc"
"""The operations that `primitives` declares, in LLVM IR."""

import operator
from math import factorial, log
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dmnlang.jit.vectors import LANES, SHORT_LANES


def get_primitive_type(name: str) -> Any:
    """Return the type through which compiled code calls the operation of this `name`."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    return cpu_target.typing_context.resolve_value_type(globals()[name])


@intrinsic
def popcount(_context: Any, _word: Any) -> Any:
    return types.int64(types.uint64), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@intrinsic
def count_trailing_zeros(_context: Any, _word: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), emit_code


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _get_element_type(array: Any) -> Any:
    return array.dtype if array.ndim == 1 else Vector(array.dtype, LANES if array.ndim == 2 else SHORT_LANES)


def _get_element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    element = context.get_value_type(_get_element_type(array_type))
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


@intrinsic
def load(_context: Any, array: Any, _index: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_get_element_pointer(context, builder, array, *arguments), align=array.dtype.bitwidth // 8)

    return _get_element_type(array)(array, types.int64), emit_code


@intrinsic
def store(_context: Any, array: Any, _index: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        stored = _convert_value(context, builder, arguments[2], value, _get_element_type(array))
        builder.store(
            stored, _get_element_pointer(context, builder, array, *arguments[:2]), align=array.dtype.bitwidth // 8
        )

    return types.void(array, types.int64, value), emit_code


def _convert_value(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if not isinstance(target, Vector):
        return context.cast(builder, value, source, target)
    vector = context.get_value_type(target)
    if not isinstance(source, Vector):
        number = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), target.lanes)(None))
    if source == target:
        return value
    if isinstance(target.dtype, types.Float):
        return builder.sitofp(value, vector)
    return (builder.zext if target.dtype.bitwidth > source.dtype.bitwidth else builder.trunc)(value, vector)


def _define_vector_operator(operators: tuple[Any, ...], on_integers: str, on_floats: str) -> None:
    """Lower `operators` on vectors to the named LLVM instructions."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = signature.args
        instruction = getattr(builder, on_floats if isinstance(left.dtype, types.Float) else on_integers)
        return instruction(arguments[0], _convert_value(context, builder, arguments[1], right, left))

    for symbol in operators:
        type_callable(symbol)(lambda _context: lambda left, right: left if isinstance(left, Vector) else None)
        lower_builtin(symbol, Vector, Vector)(emit_code)
        lower_builtin(symbol, Vector, types.Number)(emit_code)


_define_vector_operator((operator.add, operator.iadd), "add", "fadd")
_define_vector_operator((operator.sub, operator.isub), "sub", "fsub")
_define_vector_operator((operator.mul,), "mul", "fmul")
_define_vector_operator((operator.truediv,), "sdiv", "fdiv")
_define_vector_operator((operator.and_,), "and_", "and_")
_define_vector_operator((operator.or_,), "or_", "or_")
_define_vector_operator((operator.xor,), "xor", "xor")


def _call_llvm_intrinsic(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = ir.FunctionType(result, [value.type])
    name = f"llvm.{name}.v{LANES}i64"
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), [value])


@intrinsic
def zeros_like(_context: Any, array: Any) -> Any:
    return _get_element_type(array)(array), lambda context, *_: context.get_value_type(_get_element_type(array))(None)


@intrinsic
def popcount_lanes(_context: Any, words: Any) -> Any:
    return words(words), lambda _c, builder, _s, values: _call_llvm_intrinsic(
        builder, "ctpop", values[0].type, values[0]
    )


@intrinsic
def sum_lanes(_context: Any, words: Any) -> Any:
    def emit_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call_llvm_intrinsic(builder, "vector.reduce.add", ir.IntType(64), values[0])

    return types.int64(words), emit_code


def _reduce_lanes(builder: Any, vector: Any, combine: Any) -> Any:
    """Fold the two halves of `vector` with `combine` until one lane is left. The order of operations is fixed."""
    while (half := vector.type.count // 2) > 0:
        index_type = ir.VectorType(ir.IntType(32), half)
        masks = (index_type(list(range(start, start + half))) for start in (0, half))
        vector = combine(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def sum_float_lanes(_context: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda _c, builder, _s, values: _reduce_lanes(builder, values[0], builder.fadd)


@intrinsic
def find_lane_maximum(_context: Any, vector: Any) -> Any:
    def emit_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _reduce_lanes(builder, values[0], lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

    return vector.dtype(vector), emit_code


@intrinsic
def clamp_lanes(_context: Any, vector: Any, minimum: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bound = _convert_value(context, builder, values[1], minimum, vector)
        return builder.select(builder.fcmp_ordered(">", values[0], bound), values[0], bound)

    return vector(vector, minimum), emit_code


@intrinsic
def exponentiate_lanes(_context: Any, vector: Any) -> Any:
    def emit_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(32), vector.lanes)

        def broadcast_constant(vector_type: Any, number: float) -> Any:
            return vector_type([number] * vector.lanes)

        is_in_range = builder.fcmp_ordered(">", values[0], broadcast_constant(floats, -30.0))
        x = builder.select(is_in_range, values[0], floats(None))
        # exp(x) = 2^k · exp(r), where k is x / ln 2 rounded. Truncation rounds up, since x ≤ 0.
        k = builder.fptosi(
            builder.fsub(builder.fmul(x, broadcast_constant(floats, 1 / log(2))), broadcast_constant(floats, 0.5)),
            integers,
        )
        r = builder.fsub(x, builder.fmul(builder.sitofp(k, floats), broadcast_constant(floats, log(2))))
        series = broadcast_constant(floats, 1 / factorial(6))
        for power in range(5, -1, -1):
            series = builder.fadd(builder.fmul(series, r), broadcast_constant(floats, 1 / factorial(power)))
        scaled = builder.add(builder.bitcast(series, integers), builder.shl(k, broadcast_constant(integers, 23)))
        return builder.select(is_in_range, builder.bitcast(scaled, floats), floats(None))

    return vector(vector), emit_code


@intrinsic
def find_lanes_above(_context: Any, vector: Any, limit: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        compare = builder.fcmp_unordered if isinstance(vector.dtype, types.Float) else builder.icmp_unsigned
        above = compare(">", arguments[0], _convert_value(context, builder, arguments[1], limit, vector))
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(vector, limit), emit_code


@intrinsic
def select_minimum(_context: Any, vector: Any, _other: Any) -> Any:
    def emit_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(vector.dtype, types.Float) else builder.icmp_unsigned
        return builder.select(compare("<", *values), *values)

    return vector(vector, vector), emit_code


@intrinsic
def approximate_log2_ratio(_context: Any, vector: Any, _other: Any) -> Any:
    def emit_code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        a, b = (builder.bitcast(value, ir.VectorType(ir.IntType(32), LANES)) for value in values)
        floats = values[0].type
        return builder.fmul(builder.sitofp(builder.sub(a, b), floats), floats([2.0**-23] * LANES))

    return vector(vector, vector), emit_code


@intrinsic
def copy_eight_lanes(_context: Any, target: Any, _offset: Any, source: Any, _row: Any, _shift: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(32), 8)
        rows = builder.bitcast(context.make_array(source)(context, builder, values[2]).data, vector_type.as_pointer())
        shift = builder.insert_element(vector_type(ir.Undefined), values[4], ir.IntType(32)(0))
        row = builder.load(builder.gep(rows, [values[3]]), align=4)
        pointer = builder.bitcast(_get_element_pointer(context, builder, target, *values[:2]), vector_type.as_pointer())
        builder.store(builder.add(row, builder.shuffle_vector(shift, shift, vector_type(None))), pointer, align=4)

    return types.void(target, types.int64, source, types.uint64, types.uint32), emit_code
