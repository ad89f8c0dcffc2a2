"""A setting of Python's cycle collector for the processes that plm owns."""

import atexit
import gc
import sys


def spare_the_collector() -> None:
    """Keep Python's cycle collector from scanning torch's and numba's objects as they load, and at exit."""
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # its bindings would print a page about the objects that were not freed
        gc.freeze()
