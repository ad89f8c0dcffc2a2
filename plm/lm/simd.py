"""Vector arithmetic that numba does not produce by itself: int8 matrix products and a quick `exp`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from plm.jit import inline, intrinsic, kernel

BLOCK = 64  # rows of a packed matrix that are multiplied together
_LANES = 16
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_SUMS = ir.VectorType(_I32, _LANES)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def pack(matrix: np.ndarray) -> np.ndarray:
    """An int8 matrix as [blocks, columns / 4, BLOCK, 4], the order in which `multiply` reads it."""
    rows, columns = matrix.shape
    blocks = -(-rows // BLOCK)
    packed = aligned_zeros((blocks, columns // 4, BLOCK, 4), np.int8)
    padded = np.pad(matrix, ((0, blocks * BLOCK - rows), (0, 0)))
    packed[:] = padded.reshape(blocks, BLOCK, columns // 4, 4).transpose(0, 2, 1, 3)
    return packed


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _add_products(builder: Any, sums: Any, inputs: Any, weights: Any, vnni: bool) -> Any:
    """To each lane, add four products of unsigned input bytes and signed weight bytes. Both are exact."""
    if vnni:
        signature = ir.FunctionType(_SUMS, [_SUMS] * 3)
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.vpdpbusd.512")
        return builder.call(function, [sums, inputs, weights])
    # Even bytes, then odd ones, as 16-bit numbers: a pattern that x86 and Arm both have instructions for.
    halves, wide = ir.VectorType(_I16, 2 * _LANES), ir.VectorType(_I32, 2 * _LANES)
    eight = ir.Constant(halves, [8] * 2 * _LANES)
    inputs, weights = builder.bitcast(inputs, halves), builder.bitcast(weights, halves)
    for left, right in ((builder.shl(inputs, eight), builder.shl(weights, eight)), (inputs, weights)):
        products = builder.mul(
            builder.sext(builder.lshr(left, eight), wide), builder.sext(builder.ashr(right, eight), wide)
        )
        even, odd = (_shuffle(builder, products, range(first, 2 * _LANES, 2)) for first in (0, 1))
        sums = builder.add(sums, builder.add(even, odd))
    return sums


def _block_product(batch: int) -> Any:
    """One block of a packed matrix times `batch` rows of `inputs`, with every sum held in a register."""

    @intrinsic
    def product(_: Any, packed: Any, block: Any, inputs: Any, row: Any, sums: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vnni = "+avx512vnni" in context.codegen().magic_tuple()[2]
            matrix, source, target = (
                context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4)
            )

            def address(array: Any, first: Any, offset: Any, kind: Any) -> Any:
                stride = cgutils.unpack_tuple(builder, array.strides)[0]
                start = builder.add(builder.mul(first, stride), offset)
                return cgutils.pointer_add(builder, array.data, start, kind.as_pointer())

            rows = [builder.add(args[3], _I64(i)) for i in range(batch)]
            parts = range(BLOCK // _LANES)
            totals = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in parts] for _ in rows]
            with cgutils.for_range(builder, cgutils.unpack_tuple(builder, matrix.shape)[1]) as loop:
                group = builder.mul(loop.index, _I64(4 * BLOCK))
                weights = [
                    builder.load(
                        address(matrix, args[1], builder.add(group, _I64(64 * part)), _SUMS), align=1
                    )
                    for part in parts
                ]
                for at, cells in zip(rows, totals, strict=True):
                    four = builder.load(address(source, at, builder.mul(loop.index, _I64(4)), _I32), align=1)
                    spread = _shuffle(
                        builder, builder.insert_element(_SUMS(None), four, _I32(0)), [0] * _LANES
                    )
                    for cell, weight in zip(cells, weights, strict=True):
                        builder.store(_add_products(builder, builder.load(cell), spread, weight, vnni), cell)
            for at, cells in zip(rows, totals, strict=True):
                for part, cell in enumerate(cells):
                    offset = builder.add(builder.mul(args[1], _I64(4 * BLOCK)), _I64(64 * part))
                    builder.store(builder.load(cell), address(target, at, offset, _SUMS), align=1)

        return types.void(packed, types.int64, inputs, types.int64, sums), generate

    return product


_times_four, _times_two, _times_one = (_block_product(batch) for batch in (4, 2, 1))


@kernel
def multiply(packed: np.ndarray, inputs: np.ndarray, count: int, sums: np.ndarray) -> None:
    """sums[i] = matrix @ inputs[i] for i < count, with uint8 inputs and int32 sums."""
    for block in range(len(packed)):
        for row in range(0, count - 3, 4):
            _times_four(packed, block, inputs, row, sums)
        if count & 2:
            _times_two(packed, block, inputs, count & ~3, sums)
        if count & 1:
            _times_one(packed, block, inputs, count - 1, sums)


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.shl(builder.add(builder.fptosi(args[0], _I32), _I32(127)), _I32(23))
        return builder.bitcast(bits, ir.FloatType())

    return types.float32(types.float32), generate


@inline
def quick_exp(x: np.float32) -> np.float32:
    """exp(x) to about six digits, with x clamped to ±80. Unlike `math.exp`, loops over it vectorise."""
    f = np.float32
    x = x if x > f(-80) else f(-80)
    x = x if x < f(80) else f(80)
    whole = np.rint(x * f(1.442695))
    r = x - whole * f(0.693359375) + whole * f(2.1219444e-4)  # ln 2 in two parts keeps the digits
    series = f(1) + r * (f(1) + r * (f(0.49999) + r * (f(0.166665) + r * (f(0.041917) + r * f(0.008369)))))
    return series * _power_of_two(whole)


@inline
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """Copy by a plain loop. `target[:] = source` would check for overlap, and compiles slowly."""
    for i in range(len(source)):
        target[i] = source[i]
