"""Where compiled code is kept between runs, and loading it quickly."""

import hashlib
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from plm.jit_types import describe

log = logging.getLogger(__name__)

config: Any = numba.config  # its attributes are made at run time

_RUNTIME_PREFIX = b"NRT_"  # of the names of its functions, which stored code lists if it calls them
_QUIET_SECONDS = 1.0  # a shorter compilation is not worth a line

saving = threading.Lock()  # held while a file is half-written


class CodeCache(caching.NullCache):
    """The stored code of one function. A missing, full or damaged folder costs only time.

    Each version has a file, named after all that it depends on. Unlike numba's own cache, this one therefore
    survives being moved, copied with other times or made read-only, and many processes may fill it at once.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def find(self, sig: Any, context: Any) -> Path | None:
        """Return the file that holds the code for these types of arguments, if there is one."""
        name = self.file_name(sig, context)
        return next((folder / name for folder in _folders() if os.access(folder / name, os.R_OK)), None)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports all that its compiler knows, and SciPy. Even its runtime is
        # compiled anew in each process, which pages in much of LLVM, and most kernels never call it.
        if path := self.find(sig, target_context):
            with suppress(Exception):  # a damaged pickle can raise any type
                if _RUNTIME_PREFIX in (stored := path.read_bytes()):
                    rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *pickle.loads(stored))
        rtsys.initialize(target_context)
        if time.monotonic() - _first_compilation() > _QUIET_SECONDS:
            announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if (folder := writable_folder()) is None or cres.library.has_dynamic_globals:
            return
        aside = folder / f"{uuid4().hex}.partial"
        with saving, suppress(OSError):
            try:
                aside.write_bytes(serialize.dumps(cres._reduce()))
                aside.replace(folder / self.file_name(sig, cres.target_context))
            finally:
                aside.unlink(missing_ok=True)

    def file_name(self, sig: Any, context: Any) -> str:
        function: Any = self._function
        key = (
            (function.__module__, function.__qualname__, function.__code__.co_firstlineno),
            [cell.cell_contents for cell in function.__closure__ or ()],
            [describe(kind) for kind in getattr(sig, "args", sig)],
            (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, config.BOUNDSCHECK),
            context.codegen().magic_tuple(),
        )
        return f"{function.__name__.strip('<>')}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def _folders() -> Iterator[Path]:
    """Yield the folders that may hold code, as far as the first one that can be written to."""
    chosen = [Path(config.CACHE_DIR, "plm")] if config.CACHE_DIR else []
    for folder in (
        *chosen,
        Path(__file__).with_name("__pycache__"),
        Path(user_cache_dir("numba", False), "plm"),
    ):
        yield folder
        if _is_writable(folder):
            return


def writable_folder() -> Path | None:
    """Return the folder in which new code is kept."""
    return next(filter(_is_writable, _folders()), None)


@cache
def _first_compilation() -> float:
    return time.monotonic()


@cache
def announce() -> None:
    """Say once why the run is slow to start."""
    kept = writable_folder() is not None
    advice = "the result is kept" if kept else "to keep the result, set NUMBA_CACHE_DIR to your own folder"
    log.warning("compiling for this machine, so this run is slower; %s", advice)
