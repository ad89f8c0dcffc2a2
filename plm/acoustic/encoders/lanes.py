"""A numba type of 16 float32 numbers that are computed together, with the usual arithmetic operators.

Left to itself, the compiler uses half of AVX-512's width, and will neither reorder a sum nor shuffle well.
On a CPU with shorter vectors it splits these, with the same results.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from plm.jit import intrinsic

LANES = 16

_FLOATS, _INTS, _BYTES = (
    ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(8))
)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_TYPE = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Put a plain number in every lane."""
    if kind == _TYPE:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, _INTS.element(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), vectors)


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Let a function of two arguments take lanes, with lanes or a number as the other."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(
            builder, *(_spread(context, builder, *one) for one in zip(args, signature.args, strict=True))
        )

    type_callable(function)(lambda _: lambda left, right: _TYPE if _TYPE in (left, right) else None)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(generate)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return emit(builder, *(_spread(context, builder, *one) for one in zip(args, kinds, strict=True)))

    return _TYPE(*kinds), generate


@intrinsic
def filled(_: Any, number: Any) -> Any:
    return _lanewise(lambda _, x: x, number)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), a, b)


@intrinsic
def magnitude(_: Any, x: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, "fabs", x), x)


@intrinsic
def nearest(_: Any, x: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, "rint", x), x)


@intrinsic
def power_of_two(_: Any, whole: Any) -> Any:
    """Raise 2 to whole numbers between -127, which gives 0, and 128, which gives infinity."""

    def emit(builder: Any, x: Any) -> Any:
        exponents = builder.add(builder.fptosi(x, _INTS), _INTS([127] * LANES))
        return builder.bitcast(builder.shl(exponents, _INTS([23] * LANES)), _FLOATS)

    return _lanewise(emit, whole)


def _swap(builder: Any, x: Any, distance: int) -> Any:
    return builder.shuffle_vector(x, x, _INTS([lane ^ distance for lane in range(LANES)]))


@intrinsic(prefer_literal=True)
def swapped(_: Any, x: Any, distance: Any) -> Any:
    """Exchange lanes that are `distance` apart, which is a constant power of two."""
    return _TYPE(x, distance), lambda _, builder, __, args: _swap(builder, args[0], distance.literal_value)


@intrinsic
def hadamard(_: Any, x: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        for distance in (1, 2, 4, 8):
            signs = _FLOATS([-1.0 if lane & distance else 1.0 for lane in range(LANES)])
            x = _call(builder, "fmuladd", x, signs, _swap(builder, x, distance))
        return x

    return _lanewise(emit, x)


@intrinsic
def first_lane(_: Any, x: Any) -> Any:
    return types.float32(x), lambda _, builder, __, args: builder.extract_element(args[0], _INTS.element(0))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), kind.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read from a contiguous float32 array as if it were flat. No bounds are checked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)

    return _TYPE(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, start: Any, x: Any) -> Any:
    """Write to a contiguous array of float32 or, if the numbers are whole, of bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = (
            args[2] if array.dtype == types.float32 else builder.trunc(builder.fptosi(args[2], _INTS), _BYTES)
        )
        builder.store(value, _address(context, builder, signature, args, value.type), align=1)

    return types.void(array, types.int64, x), generate
