"""Each processor's product is compiled, and those that this processor has the instructions for are run."""

import ctypes
import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from plm.byte_products import BLOCK, ROWS, emit_tile, machine_for, pack

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
BLOCKS, ZERO = 3, 64
TARGETS = {
    (X86, "x86-64", "+avx512f,+avx512bw,+avx512vnni"): r"vpdpbusd\s.*zmm",
    (X86, "x86-64", "+avx2,+avxvnni"): r"\{vex\}\s+vpdpbusd\s.*ymm",
    (X86, "x86-64", "+avx512f,+avx512bw"): r"vpmaddubsw\s.*zmm",
    (X86, "x86-64", "+avx2"): r"vpmaddubsw\s.*ymm",
    (X86, "x86-64", "+sse2"): "pmaddwd",
    (ARM, "neoverse-n1", "+neon"): "sdot",
    ("arm64-apple-darwin", "apple-m1", ""): "sdot",
    (ARM, "cortex-a72", "+neon"): "smull|smlal",
}


def compiled(triple, cpu, features):
    """Return a module whose `tile` takes a panel, a tile of inputs and their sums; and its compiler."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine, module = machine_for(triple, cpu, features), ir.Module()
    kind = ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer()] * 3)
    function, number = ir.Function(module, kind, "tile"), ir.IntType(64)
    builder, (panel, inputs, sums) = ir.IRBuilder(function.append_basic_block()), function.args
    targets = [builder.gep(sums, [number(4 * machine.columns * row)]) for row in range(ROWS)]
    emit_tile(builder, machine, number(BLOCKS), panel, inputs, targets)
    builder.ret_void()
    compiler = llvm.Target.from_triple(triple).create_target_machine(cpu, features)
    return llvm.parse_assembly(str(module)), compiler


def example(machine):
    """Return a panel, a tile of inputs and their sums. The first sums are as large as short sums allow."""
    rng = np.random.default_rng(0)
    matrix = rng.choice(np.int8([-127, -3, 0, 1, 50, 127]), (machine.columns, BLOCKS * BLOCK))
    matrix[rng.random(matrix.shape) < 0.9] = 0
    matrix[0], matrix[1] = 16, -16
    inputs = rng.integers(1, 128, (ROWS, BLOCKS * BLOCK), np.uint8)
    inputs[0], inputs[1] = 127, 1
    tile = inputs.reshape(ROWS, BLOCKS, BLOCK).transpose(1, 0, 2).copy()
    return pack(matrix, ZERO, machine), tile, (inputs.astype(int) - ZERO) @ matrix.T


@pytest.mark.parametrize("target", TARGETS, ids=" ".join)
def test_each_processor_gets_its_instruction(target):
    module, compiler = compiled(*target)
    assert re.search(TARGETS[target], compiler.emit_assembly(module))


def test_products_are_exact():
    triple, host = llvm.get_process_triple(), llvm.get_host_cpu_features()
    lesser = [
        (triple, cpu, features)
        for own, cpu, features in TARGETS
        if own == X86 and all(host.get(feature[1:]) for feature in features.split(","))
    ]
    for target in (triple, llvm.get_host_cpu_name(), host.flatten()), *lesser:
        panel, tile, expected = example(machine_for(*target))
        sums = np.zeros(expected.shape, np.float32)
        with llvm.create_mcjit_compiler(*compiled(*target)) as engine:
            engine.finalize_object()
            call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(engine.get_function_address("tile"))
            call(panel.ctypes.data, tile.ctypes.data, sums.ctypes.data)
        np.testing.assert_array_equal(sums, expected, err_msg=str(target))
