"""Where compiled code is kept between runs, and loading it quickly."""

import logging
import os
import pickle
import stat
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1.0  # a shorter compilation is not worth a line
_DAMAGED = (OSError, EOFError, pickle.UnpicklingError)


class CodeCache(caching.NullCache):
    """numba's cache of one function, except that a missing, full or damaged folder costs only time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        """In NUMBA_CACHE_DIR, else beside the source, else in the user's cache, else in a private folder."""
        with suppress(RuntimeError):  # numba can write in none of its three
            return caching.FunctionCache(self._function)
        if not (folder := _private_folder()):
            return None
        settings: Any = config
        usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            return caching.FunctionCache(self._function)
        except RuntimeError:
            return None
        finally:
            settings.CACHE_DIR = usual

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports all that its compiler knows, and SciPy; loading needs just this.
        rtsys.initialize(target_context)
        try:
            found = self._disk and self._disk._load_overload(sig, target_context)
        except _DAMAGED:
            found = None
            with suppress(OSError):
                self._disk.flush()
        # Two processes that compile for different types at once can leave one's code under the other's name.
        if found and found.signature.args == tuple(getattr(sig, "args", sig)):
            return found
        if time.monotonic() - _first_compilation() > _QUIET_SECONDS:
            _announce(kept=self._disk is not None)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._disk:
            with suppress(*_DAMAGED):
                self._disk.save_overload(sig, cres)


@cache
def _private_folder() -> Path | None:
    """Cached code is run, so nobody else may be able to put a file there, or to swap the folder."""
    if not hasattr(os, "geteuid"):
        return None
    user, others = os.geteuid(), stat.S_IWGRP | stat.S_IWOTH
    try:
        folder = Path(tempfile.gettempdir()).resolve() / f"plm-compiled-{user}"
        folder.mkdir(mode=0o700, exist_ok=True)
        own, above = folder.lstat(), [parent.stat() for parent in folder.parents]
    except OSError:
        return None
    private = stat.S_ISDIR(own.st_mode) and own.st_uid == user and not own.st_mode & others
    fixed = all(s.st_uid in (0, user) and (s.st_mode & stat.S_ISVTX or not s.st_mode & others) for s in above)
    return folder if private and fixed else None


@cache
def _first_compilation() -> float:
    return time.monotonic()


@cache
def _announce(*, kept: bool) -> None:
    advice = "later runs skip this" if kept else "to keep the result, set NUMBA_CACHE_DIR to your own folder"
    log.warning("compiling for this machine, which can take a minute; %s", advice)
