"""Products of int8 matrices with rows of bytes, in each processor's best instructions and exact on all.

AVX-512 VNNI, AVX-VNNI and Arm's dot product add four products to a 32-bit sum in one instruction. With AVX2
alone, widening each pair of products at once takes three. Adding up a block of inputs in 16 bits first takes
little more than two, but the caller's rounding must keep these short sums from overflowing:

- The first two of each four inputs of a block go to one sum, and the others to another. With the inputs'
  zero point taken off, each sum must fit in 16 bits.
- So must each pair of products, with the zero point left on.

Arm's instruction takes signed bytes, so there the inputs must be under 128.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from plm.jit import intrinsic

BLOCK = 64  # inputs between widenings; every row is a whole number of blocks
ROWS = 6  # of inputs in a tile, which are multiplied together

_UNROLLED = 2  # groups of four inputs in the inner loop; with more, the compiler runs out of registers
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_ARM_DOT = "llvm.aarch64.neon.sdot.v4i32.v16i8"
_ARM_PROBE = """
define i32 @probe(<16 x i8> %bytes) {
  %wide = sext <16 x i8> %bytes to <16 x i32>
  %squares = mul <16 x i32> %wide, %wide
  %dot = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %squares)
  ret i32 %dot
}
"""


class Method(Enum):
    VNNI = auto()
    ARM_DOT = auto()
    SHORT_SUMS = auto()
    PORTABLE = auto()


class Machine(NamedTuple):
    method: Method
    width: int  # of a vector, in bytes
    vectors: int  # of sums for each row, as many as the registers hold

    @property
    def columns(self) -> int:
        """How many of a matrix's outputs are computed together. They are a panel."""
        return self.vectors * self.width // 4


def machine_for(triple: str, cpu: str, features: str) -> Machine:
    if triple.startswith(("aarch64", "arm64")):
        # The list of features omits those that the processor's name implies, so ask the compiler itself.
        compiler = llvm.Target.from_triple(triple).create_target_machine(cpu, features)
        has_dot = "sdot" in compiler.emit_assembly(llvm.parse_assembly(_ARM_PROBE))
        return Machine(Method.ARM_DOT, 16, 4) if has_dot else Machine(Method.PORTABLE, 16, 2)
    for feature, machine in (
        ("+avx512vnni", Machine(Method.VNNI, 64, 4)),
        ("+avxvnni", Machine(Method.VNNI, 32, 2)),
        ("+avx512bw", Machine(Method.SHORT_SUMS, 64, 4)),
        ("+avx2", Machine(Method.SHORT_SUMS, 32, 2)),
    ):
        if feature in features.split(","):
            return machine
    return Machine(Method.PORTABLE, 16, 2)


MACHINE = machine_for(*cpu_target.target_context.codegen().magic_tuple())


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def pack(matrix: np.ndarray, zero: int, machine: Machine = MACHINE) -> np.ndarray:
    """Lay out an int8 matrix as (panels, stretches, 1 + groups, columns), with four weights in each int32.

    A stretch is the inputs that share a sum: a block for short sums, or else all. It starts with the numbers
    that cancel `zero`, the input byte which stands for 0.
    """
    if spare := -len(matrix) % machine.columns:
        matrix = np.pad(matrix, ((0, spare), (0, 0)))
    is_short = machine.method is Method.SHORT_SUMS
    groups = (BLOCK if is_short else matrix.shape[1]) // 4
    fours = np.ascontiguousarray(matrix).view(np.int32)
    fours = fours.reshape(-1, machine.columns, fours.shape[1] // groups, groups)
    packed = aligned_zeros((len(fours), fours.shape[2], 1 + groups, machine.columns), np.int32)
    packed[:, :, 1:] = fours.transpose(0, 2, 3, 1)
    starts: np.ndarray = packed.view(np.int16 if is_short else np.int32)[:, :, 0]
    totals = packed.view(np.int8).sum(axis=2, dtype=starts.dtype)
    for first in range(starts.itemsize):
        starts -= zero * totals[:, :, first :: starts.itemsize]
    return packed


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _add_products(builder: Any, machine: Machine, sums: Any, inputs: Any, weights: Any) -> Any:
    """To each sum, add the products of the bytes that lie where it does."""
    if machine.method is Method.VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{8 * machine.width}"  # also AVX-VNNI's
        return _call(
            builder, name, sums.type, sums, *(builder.bitcast(x, sums.type) for x in (inputs, weights))
        )
    if machine.method is Method.ARM_DOT:
        return _call(builder, _ARM_DOT, sums.type, sums, inputs, weights)
    if machine.method is Method.SHORT_SUMS:
        name = "llvm.x86.avx512.pmaddubs.w.512" if machine.width == 64 else "llvm.x86.avx2.pmadd.ub.sw"
        return builder.add(sums, _call(builder, name, sums.type, inputs, weights))
    # Even bytes, then odd ones, as 16-bit numbers: a pattern that x86 and Arm both have instructions for.
    halves, wide = (ir.VectorType(kind, machine.width // 2) for kind in (_I16, _I32))
    eight = halves([8] * halves.count)
    inputs, weights = builder.bitcast(inputs, halves), builder.bitcast(weights, halves)
    for left, right in (builder.shl(inputs, eight), builder.shl(weights, eight)), (inputs, weights):
        products = builder.mul(
            builder.sext(builder.lshr(left, eight), wide), builder.sext(builder.ashr(right, eight), wide)
        )
        even, odd = (
            builder.shuffle_vector(products, products, sums.type([*range(first, wide.count, 2)]))
            for first in (0, 1)
        )
        sums = builder.add(sums, builder.add(even, odd))
    return sums


def emit_tile(builder: Any, machine: Machine, blocks: Any, panel: Any, source: Any, targets: Any) -> None:
    """Emit code that multiplies a panel by the rows of a tile from `source` on, one for each of `targets`."""
    small, short, wide = (ir.VectorType(kind, 8 * machine.width // kind.width) for kind in (_I8, _I16, _I32))
    floats = ir.VectorType(ir.FloatType(), wide.count)
    is_short = machine.method is Method.SHORT_SUMS
    summed, line, groups = short if is_short else wide, 4 * machine.columns, BLOCK // 4
    tile = [(i, j) for i in range(len(targets)) for j in range(machine.vectors)]
    totals = {at: cgutils.alloca_once_value(builder, wide(None)) for at in tile}
    running = {at: cgutils.alloca_once(builder, summed) for at in tile} if is_short else totals

    def moved(pointer: Any, index: Any, size: int) -> Any:
        return builder.gep(pointer, [builder.mul(index, _I64(size))])

    def place(pointer: Any, kind: Any, index: int) -> Any:
        return builder.gep(builder.bitcast(pointer, kind.as_pointer()), [_I64(index)])

    def start(stretch: Any) -> None:
        for i, j in tile:
            builder.store(builder.load(place(stretch, summed, j), align=1), running[i, j])

    if not is_short:
        start(panel)
    with cgutils.for_range(builder, blocks) as outer:
        stretch = moved(panel, outer.index, (groups + is_short) * line)
        if is_short:
            start(stretch)
        with cgutils.for_range(builder, _I64(groups // _UNROLLED)) as inner:
            group = moved(stretch, inner.index, line * _UNROLLED)
            fours = moved(moved(source, outer.index, ROWS * BLOCK), inner.index, 4 * _UNROLLED)
            for step in range(_UNROLLED):
                weights = [
                    builder.load(place(group, small, (1 + step) * machine.vectors + j), align=1)
                    for j in range(machine.vectors)
                ]
                for i in range(len(targets)):
                    four = builder.load(place(fours, _I32, i * groups + step), align=1)
                    first = builder.insert_element(wide(None), four, _I32(0))
                    spread = builder.bitcast(builder.shuffle_vector(first, first, wide(None)), small)
                    for j, weight in enumerate(weights):
                        sums = _add_products(builder, machine, builder.load(running[i, j]), spread, weight)
                        builder.store(sums, running[i, j])
        if is_short:
            name = "llvm.x86.avx512.pmaddw.d.512" if machine.width == 64 else "llvm.x86.avx2.pmadd.wd"
            for at in tile:
                widened = _call(builder, name, wide, builder.load(running[at]), short([1] * short.count))
                builder.store(builder.add(builder.load(totals[at]), widened), totals[at])
    for i, j in tile:
        builder.store(builder.sitofp(builder.load(totals[i, j]), floats), place(targets[i], floats, j), 1)


def tile_product(rows: int) -> Any:
    """Make a function for compiled code that multiplies one panel by so many rows of a tile, from `row` on.

    Its `inputs` are (tiles, blocks, ROWS, BLOCK), and `row` counts through all the tiles. It writes whole
    numbers to the same rows of `sums`, which is float32.
    """

    @intrinsic
    def product(_: Any, packed: Any, panel: Any, inputs: Any, row: Any, sums: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            matrix, tiles, target = (
                context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4)
            )

            def address(array: Any, index: Any, offset: Any) -> Any:
                stride = cgutils.unpack_tuple(builder, array.strides)[0]
                data = builder.bitcast(array.data, _I8.as_pointer())
                return builder.gep(data, [builder.add(builder.mul(index, stride), offset)])

            tile, first = builder.udiv(args[3], _I64(ROWS)), builder.urem(args[3], _I64(ROWS))
            source = address(tiles, tile, builder.mul(first, _I64(BLOCK)))
            column = builder.mul(args[1], _I64(4 * MACHINE.columns))
            targets = [address(target, builder.add(args[3], _I64(i)), column) for i in range(rows)]
            blocks = cgutils.unpack_tuple(builder, tiles.shape)[1]
            emit_tile(builder, MACHINE, blocks, address(matrix, args[1], _I64(0)), source, targets)

        return types.void(packed, types.int64, inputs, types.int64, sums), generate

    return product
