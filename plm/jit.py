"""Compiling with numba, with a disk cache that cannot go stale."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numba.extending
import numpy as np
from numba.core.extending import _Intrinsic

from plm.jit_cache import CodeCache
from plm.jit_target import Compiled

# For compiled code, where these give plain numbers and an intrinsic is called without its first argument.
int64: Any = np.int64
float32: Any = np.float32
intrinsic: Any = numba.extending.intrinsic

_OPTIONS = {"nogil": True, "error_model": "numpy"}

# By "module:name": what to call while a function has no stored code. It is given the function, the types of
# the arguments, and then the arguments.
stand_ins: dict[str, Callable[..., Any]] = {}


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class _Compiled(Compiled):
    """A function for Python to call, with a twin for compiled callers.

    The twin lacks the code that unpacks Python's arguments, and is stored only within its callers.
    """

    _cache: Any
    sources: frozenset[str] = frozenset()  # digests of its file, and the compiled code and numbers it sees
    is_vectorised = False
    stand_in_calls = 0

    @property
    def name(self) -> str:
        return f"{self.py_func.__module__}:{self.py_func.__name__}"

    def _compile_for_args(self, *arguments: Any) -> Any:
        """numba calls what this returns, if it has loaded no code for such arguments."""
        if stand_in := stand_ins.get(self.name):
            types = tuple(map(numba.typeof, arguments))
            if not self.stored(types):
                self.stand_in_calls += 1
                return partial(stand_in, self, types)
        return super()._compile_for_args(*arguments)  # type: ignore[misc]

    @property
    def _numba_type_(self) -> Any:
        return numba.types.Dispatcher(self if self.targetoptions.get("no_cpython_wrapper") else self._twin)

    def stored(self, types: tuple[Any, ...]) -> Path | None:
        """Return the file that holds its code for these types of arguments, if there is one."""
        return self._cache.find(types, self.targetctx)

    def file_name(self, types: tuple[Any, ...]) -> str:
        return self._cache.file_name(types, self.targetctx)

    @cached_property
    def _twin(self) -> "_Compiled":
        own = self.py_func
        twin = FunctionType(own.__code__, own.__globals__, own.__name__, own.__defaults__, own.__closure__)
        twin.__qualname__ = f"{own.__qualname__}_inner"
        return _Compiled(twin, self.targetoptions | {"no_cpython_wrapper": True})


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # The cache is filed by name, so the name carries a digest of the function's file, of the compiler, and of
    # the functions and numbers that the file imports.
    sources = {_file_digest(function.__code__.co_filename), _file_digest(inspect.getfile(Compiled))}
    for name, value in list(function.__globals__.items()):
        if isinstance(value, _Compiled):
            sources |= value.sources
        elif isinstance(value, _Intrinsic):
            sources.add(_file_digest(inspect.getfile(inspect.unwrap(value))))
        elif isinstance(value, int | float) and name in function.__code__.co_names:
            sources.add(f"{name}={value}")
    digest = hashlib.sha256(" ".join(sorted(sources)).encode()).hexdigest()
    function.__qualname__ += f"_{digest[:8]}"
    compiled = _Compiled(function, _OPTIONS | options)
    compiled._cache = CodeCache(function)
    compiled.sources = frozenset(sources)
    return compiled


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function. It releases the interpreter lock, so threads run it side by side."""
    return _compile(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile hot code without reference counts. It may neither allocate nor return an array."""
    return _compile(function, _nrt=False)


def vectorised(function: Callable[..., Any]) -> Any:
    """Compile as `kernel` does, for code that relies on vector instructions and so is never interpreted."""
    compiled = kernel(function)
    compiled.is_vectorised = True
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile as `kernel` does, for a small function that is always merged into its callers."""
    return _compile(function, _nrt=False, forceinline=True)


def pinned(function: Any) -> Callable[..., Any]:
    """Return a compiled function for a caller whose arguments never change their types.

    Only the first call looks at the types, which for large tuples takes longer than a short search.
    """
    target = function

    def call(*arguments: Any) -> Any:
        nonlocal target
        if target is not function:
            return target(*arguments)
        before = function.stand_in_calls
        result = function(*arguments)
        if function.stand_in_calls == before and len(versions := [*function.overloads.values()]) == 1:
            target = versions[0].entry_point
        return result

    return call
