"""Loops that numba would not vectorise by itself: a quick `exp`, and a plain copy."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from plm.jit import inline, intrinsic

_I32 = ir.IntType(32)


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
