"""Compiling with numba, with a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np

from plm.jit_cache import CodeCache

# For compiled code, where these give plain numbers and an intrinsic is called without its first argument.
int64: Any = np.int64
float32: Any = np.float32
intrinsic: Any = numba.extending.intrinsic


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # numba renews a cached function when its own file changes, but not when a function that it
    # imported does. The cache is filed by name, so the name carries a digest of those files.
    sources = {function.__code__.co_filename}
    for value in list(function.__globals__.values()):
        if isinstance(value, numba.core.dispatcher.Dispatcher):
            sources |= getattr(value, "plm_sources", set())
    digest = hashlib.sha256("".join(sorted(map(_file_digest, sources))).encode()).hexdigest()
    function.__qualname__ += f"_{digest[:8]}"
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    compiled._cache = CodeCache(function)
    compiled.plm_sources = sources
    return compiled


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function. It releases the interpreter lock, so threads run it side by side."""
    return _compile(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Like `jit`, for hot code that allocates and returns no array, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for a small function that is always merged into its callers."""
    return _compile(function, _nrt=False, forceinline=True)
