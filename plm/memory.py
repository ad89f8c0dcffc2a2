"""Keeping memory management out of the way of hot code."""

import ctypes
import gc
import mmap
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # as in malloc.h
_MAPS = Path("/proc/self/maps")
_MAPPED_FILE = re.compile(rb"^(\w+)-(\w+) [^/\n]*/.*(?<!\(deleted\))$", re.MULTILINE)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn off Python's cycle collector, which would scan a growing lexicon again and again for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def memory_reused() -> Iterator[None]:
    """Have glibc keep freed memory within the block.

    It would return each large array to the system, and a training step would spend a third of its time on
    page faults.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:  # the values at which glibc's own adjustment, now off, would have settled
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        release_memory()


def release_memory() -> None:
    """Have glibc hand freed memory back to the system, since one thread's cannot serve another."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def release_file_pages(address: int, size: int) -> None:
    """Stop holding these bytes if they are a mapped file's. Reading them again brings them back."""
    first, stop = address + -address % mmap.PAGESIZE, (address + size) & -mmap.PAGESIZE
    files = _MAPPED_FILE.findall(_MAPS.read_bytes()) if _MAPS.exists() else []
    if any(int(low, 16) <= first < stop <= int(high, 16) for low, high in files):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(stop - first), mmap.MADV_DONTNEED)
