"""An int8 matrix product for x86 CPUs without VNNI, which adds up most of its products in 16 bits.

Libraries widen each pair of products to 32 bits at once, in three instructions. Widening only after 32
products takes little more than two. The sum still cannot overflow: by the Cauchy-Schwarz inequality it is at
most the product of the two stretches' Euclidean lengths, and the rounding keeps those short enough.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from plm.jit import intrinsic, kernel

BLOCK = 64  # inputs between widenings; the first two of each four go to one sum, and the others to another
LONGEST_INPUT, LONGEST_WEIGHT = 190, 172  # of what goes to one sum; their product is under 2 ** 15
ROWS = 6  # that are multiplied together

_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
IS_FASTEST = "+avx2" in _FEATURES and not _FEATURES & {"+avx512vnni", "+avxvnni"}

_BYTES, _VECTORS = (64, 4) if "+avx512bw" in _FEATURES else (32, 2)  # as many sums as the registers hold
_COLUMNS = _VECTORS * _BYTES // 4
_GROUPS = BLOCK // 4
_UNROLLED = 2  # groups in the inner loop; with more, the compiler runs out of registers
_CACHED_BYTES = 3 << 17  # of inputs, which are read again for each panel of weights
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def pack(matrix: np.ndarray, zero: int) -> np.ndarray:
    """Lay out an int8 matrix as (panels, blocks, 1 + groups, columns), with four weights in each int32.

    A block starts with the 16-bit numbers that cancel `zero`, the input byte which stands for 0.
    """
    fours = matrix.view(np.int32).reshape(-1, _COLUMNS, matrix.shape[1] // BLOCK, _GROUPS)
    shape = (len(fours), fours.shape[2], 1 + _GROUPS, _COLUMNS)
    packed = torch.empty(shape, dtype=torch.int32).numpy()  # torch's arrays start on a cache line
    packed[:, :, 1:] = fours.transpose(0, 2, 3, 1)
    blocks = packed.reshape(-1, *shape[2:])
    _cancel(blocks.view(np.int8), zero, blocks.view(np.int16))
    return packed


@kernel
def _cancel(blocks: np.ndarray, zero: int, starts: np.ndarray) -> None:
    for block in range(len(blocks)):
        start = starts[block, 0]
        for i in range(len(start)):
            start[i] = 0
        for group in range(1, blocks.shape[1]):
            weights = blocks[block, group]
            for i in range(len(start)):
                start[i] -= zero * (weights[2 * i] + weights[2 * i + 1])


@intrinsic
def _tile(_: Any, packed: Any, panel: Any, inputs: Any, row: Any, sums: Any) -> Any:
    """Multiply one panel by ROWS rows."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix, source, target = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4)
        )
        small, short, wide = (ir.VectorType(kind, 8 * _BYTES // kind.width) for kind in (_I8, _I16, _I32))

        def instruction(name: str, result: Any, left: Any, right: Any) -> Any:
            full = f"llvm.x86.avx512.{name}.512" if _BYTES == 64 else f"llvm.x86.avx2.{name}"
            kind = ir.FunctionType(result, [left.type, right.type])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), [left, right])

        def line(array: Any, index: Any) -> Any:
            stride = cgutils.unpack_tuple(builder, array.strides)[0]
            return builder.gep(builder.bitcast(array.data, _I8.as_pointer()), [builder.mul(index, stride)])

        def moved(pointer: Any, index: Any, size: int) -> Any:
            return builder.gep(pointer, [builder.mul(index, _I64(size))])

        def load(pointer: Any, kind: Any, index: int = 0) -> Any:
            return builder.load(
                builder.gep(builder.bitcast(pointer, kind.as_pointer()), [_I64(index)]), align=1
            )

        rows = [builder.add(builder.mul(args[3], _I64(ROWS)), _I64(i)) for i in range(ROWS)]
        tile = [(i, j) for i in range(ROWS) for j in range(_VECTORS)]
        totals = {at: cgutils.alloca_once_value(builder, wide(None)) for at in tile}
        partial = {at: cgutils.alloca_once(builder, short) for at in tile}
        with cgutils.for_range(builder, cgutils.unpack_tuple(builder, matrix.shape)[1]) as blocks:
            block = moved(line(matrix, args[1]), blocks.index, (1 + _GROUPS) * 4 * _COLUMNS)
            for i, j in tile:
                builder.store(load(block, short, j), partial[i, j])
            stretch = moved(line(source, args[3]), blocks.index, ROWS * BLOCK)
            with cgutils.for_range(builder, _I64(_GROUPS // _UNROLLED)) as steps:
                group = moved(block, steps.index, 4 * _COLUMNS * _UNROLLED)
                fours = moved(stretch, steps.index, 4 * _UNROLLED)
                for step in range(_UNROLLED):
                    weights = [load(group, small, (1 + step) * _VECTORS + j) for j in range(_VECTORS)]
                    for i in range(ROWS):
                        first = builder.insert_element(
                            wide(None), load(fours, _I32, i * _GROUPS + step), _I32(0)
                        )
                        spread = builder.bitcast(builder.shuffle_vector(first, first, wide(None)), small)
                        for j, weight in enumerate(weights):
                            pairs = instruction(
                                "pmaddubs.w" if _BYTES == 64 else "pmadd.ub.sw", short, spread, weight
                            )
                            builder.store(builder.add(builder.load(partial[i, j]), pairs), partial[i, j])
            for at in tile:
                name = "pmaddw.d" if _BYTES == 64 else "pmadd.wd"
                widened = instruction(name, wide, builder.load(partial[at]), short([1] * short.count))
                builder.store(builder.add(builder.load(totals[at]), widened), totals[at])
        floats = ir.VectorType(ir.FloatType(), wide.count)
        for i, j in tile:
            place = builder.bitcast(moved(line(target, rows[i]), args[1], 4 * _COLUMNS), floats.as_pointer())
            builder.store(
                builder.sitofp(builder.load(totals[i, j]), floats), builder.gep(place, [_I64(j)]), align=1
            )

    return types.void(packed, types.int64, inputs, types.int64, sums), generate


def multiply(packed: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Multiply each row of bytes by the matrix, giving float32. The rows are a multiple of ROWS."""
    tiles = inputs.reshape(-1, ROWS, inputs.shape[1] // BLOCK, BLOCK).transpose(0, 2, 1, 3).copy()
    sums = torch.empty(len(inputs), len(packed) * _COLUMNS).numpy()
    _multiply(packed, tiles, sums)
    return sums


@kernel
def _multiply(packed: np.ndarray, inputs: np.ndarray, sums: np.ndarray) -> None:
    tiles = len(inputs)
    parts = inputs.size // _CACHED_BYTES + 1
    for part in range(parts):
        for panel in range(len(packed)):
            for tile in range(tiles * part // parts, tiles * (part + 1) // parts):
                _tile(packed, panel, inputs, tile, sums)
