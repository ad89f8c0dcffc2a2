"""Blocks of float32 numbers, which compiled code holds in vector registers on any processor.

numba's own loops would use only half of AVX-512's width, and no fused multiply-add.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from plm.jit import intrinsic

LANES = 64  # numbers in a block, so that a bit for each fits an integer

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_LINE_BYTES = 64
_ROUNDER = 1.5 * 2**23 + 127  # a sum with this is whole, and its last bits are a float32's exponent
_SERIES = 0.008369, 0.041917, 0.166665, 0.49999, 1.0, 1.0  # of exp near 0, the highest power first


class Block(types.Type):
    def __init__(self) -> None:
        super().__init__("Block")


@register_model(Block)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_BLOCK = Block()


def _instructions(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of a function that writes LLVM code. A kind of None is an array of float32."""

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = (
                value if kind else context.make_array(given)(context, builder, value).data
                for kind, given, value in zip(kinds, signature.args, args, strict=True)
            )
            return write(builder, *values) or context.get_dummy_value()

        @wraps(write)
        def typed(_: Any, *given: Any) -> Any:
            return result(*(kind or own for kind, own in zip(kinds, given, strict=True))), generate

        return intrinsic(typed)

    return decorate


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _place(builder: Any, data: Any, first: Any) -> Any:
    return builder.bitcast(builder.gep(data, [first]), _FLOATS.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_FLOATS(None), value, _I32(0))
    return builder.shuffle_vector(one, one, _INTEGERS(None))


def _larger(builder: Any, new: Any, old: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", new, old), new, old)


def _folded(builder: Any, block: Any, join: Callable[[Any, Any], Any]) -> Any:
    while half := block.type.count // 2:
        places = ir.VectorType(_I32, half)
        low, high = (places(list(range(first, first + half))) for first in (0, half))
        block = join(builder.shuffle_vector(block, block, low), builder.shuffle_vector(block, block, high))
    return builder.extract_element(block, _I32(0))


@_instructions(_BLOCK, types.float32)
def filled(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


@_instructions(_BLOCK, None, types.int64)
def load(builder: Any, values: Any, first: Any) -> Any:
    return builder.load(_place(builder, values, first), align=4)


@_instructions(types.none, None, types.int64, _BLOCK)
def store(builder: Any, values: Any, first: Any, block: Any) -> None:
    builder.store(block, _place(builder, values, first), align=4)


@_instructions(types.none, None, types.int64)
def prefetch(builder: Any, values: Any, first: Any) -> None:
    """Start to bring a block into the cache. It may lie past the array's end."""
    for offset in range(0, LANES, _LINE_BYTES // 4):
        line = builder.gep(values, [builder.add(first, _I64(offset))])
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _I32(0), _I32(2), _I32(1))


@_instructions(_BLOCK, _BLOCK, _BLOCK)
def larger(builder: Any, new: Any, old: Any) -> Any:
    """Return the larger of each pair. A NaN in `new` is passed over."""
    return _larger(builder, new, old)


@_instructions(types.float32, _BLOCK)
def largest(builder: Any, block: Any) -> Any:
    return _folded(builder, block, lambda low, high: _larger(builder, low, high))


@_instructions(types.float32, _BLOCK)
def summed(builder: Any, block: Any) -> Any:
    return _folded(builder, block, builder.fadd)


@_instructions(types.int64, _BLOCK, types.float32)
def reaching(builder: Any, block: Any, least: Any) -> Any:
    """Return a bit for each number, which is set if that is `least` or more, or NaN."""
    return builder.bitcast(builder.fcmp_unordered(">=", block, _spread(builder, least)), _I64)


@_instructions(types.int64, types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_instructions(_BLOCK, _BLOCK, _BLOCK, types.float32)
def add_exp(builder: Any, sums: Any, block: Any, top: Any) -> Any:
    """Return `sums` + exp(`block` - `top`) to about six digits. Powers stop at -80, and NaN stays NaN."""

    def every(value: float) -> Any:
        return _spread(builder, ir.FloatType()(value))

    def multiply_add(*args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *args)

    power = _larger(builder, every(-80), builder.fsub(block, _spread(builder, top)))
    rounded = multiply_add(power, every(1 / math.log(2)), every(_ROUNDER))
    rest = multiply_add(builder.fsub(rounded, every(_ROUNDER)), every(-math.log(2)), power)
    series = every(_SERIES[0])
    for factor in _SERIES[1:]:
        series = multiply_add(series, rest, every(factor))
    whole = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([23] * LANES))
    return multiply_add(series, builder.bitcast(whole, _FLOATS), sums)
