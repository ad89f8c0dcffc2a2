"""Calling a word LM that only Python can query, such as a KenLM binary, from the compiled search."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from plm.jit import intrinsic

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))


class Callback:
    """Holds `step(state, word) -> (logp, next state)` at an `address`, for as long as it lives itself."""

    def __init__(self, step: Callable[[int, int], tuple[float, int]]) -> None:
        def answer(state: int, word: int, next_state: Any) -> float:
            logp, next_state[0] = step(state, word)
            return logp

        self._function = _SIGNATURE(answer)
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0


@intrinsic
def call_word_lm(_: Any, address: Any, state: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integer = ir.IntType(64)
        function = ir.FunctionType(ir.DoubleType(), [integer, integer, integer.as_pointer()])
        next_state = cgutils.alloca_once_value(builder, integer(0))
        logp = builder.call(builder.inttoptr(args[0], function.as_pointer()), [args[1], args[2], next_state])
        return context.make_tuple(builder, signature.return_type, [logp, builder.load(next_state)])

    return types.Tuple((types.float64, types.int64))(types.int64, types.int64, types.int64), generate
