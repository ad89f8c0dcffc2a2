"""Where compiled code is kept between runs, and loading it quickly."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1.0  # a shorter compilation is not worth a line


class CodeCache(caching.NullCache):
    """numba's cache of one function, except that a missing, full or damaged folder costs only time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        """numba's own cache, in NUMBA_CACHE_DIR, or beside the source, or in the user's cache folder."""
        try:
            return caching.FunctionCache(self._function)
        except RuntimeError:  # numba can write in none of the three
            return None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports all that its compiler knows, and SciPy; loading needs just this.
        rtsys.initialize(target_context)
        try:
            found = self._disk and self._disk._load_overload(sig, target_context)
        except Exception:  # the files are pickles, and a damaged or outdated one can raise any type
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
            with suppress(Exception):  # saving reads the index too
                self._disk.save_overload(sig, cres)


@cache
def _first_compilation() -> float:
    return time.monotonic()


@cache
def _announce(*, kept: bool) -> None:
    advice = "later runs skip this" if kept else "to keep the result, set NUMBA_CACHE_DIR to your own folder"
    log.warning("compiling for this machine, which can take a minute; %s", advice)
