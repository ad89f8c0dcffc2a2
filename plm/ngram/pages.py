"""Arrays that take memory only where they are written, and can give it back part by part.

So one large structure can be turned into another in little more memory than the larger takes.
"""

import mmap
import sys
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

CHUNK = 1 << 15  # items that are worked on at a time


def reserved(size: int, dtype: DTypeLike) -> np.ndarray:
    """Make an array of zeros."""
    if size <= CHUNK:
        return np.zeros(size, dtype)
    pages = mmap.mmap(-1, size * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    if sys.platform == "linux":
        with suppress(OSError):  # the kernel may lack huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(size, dtype, pages)


def release(array: np.ndarray, start: int) -> None:
    """Give back the memory of `array[start:]`, which must not be read again, if `reserved` made the array."""
    first = -(-start * array.itemsize // mmap.PAGESIZE) * mmap.PAGESIZE
    if isinstance(array.base, mmap.mmap) and first < array.nbytes and sys.platform != "win32":
        array.base.madvise(mmap.MADV_DONTNEED, first)


def grown(array: np.ndarray, size: int, used: int | None = None) -> np.ndarray:
    """Copy an array, or the part that is used, to the start of a longer one of zeros, and release it."""
    target, kept = reserved(size, array.dtype), array[:used]
    for start in reversed(range(0, len(kept), CHUNK)):
        target[: len(kept)][start : start + CHUNK] = kept[start : start + CHUNK]
        release(array, start)
    return target
