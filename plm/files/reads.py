"""Which files a command reads. Python's audit hook reports every `open`, however deep in a library it is.

A file is known by its inode, so links and other spellings of its name make no difference.
"""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from plm.errors import InputError

type _Identity = tuple[int | str, ...]

_watches: list["Reads"] = []  # not a context variable, since a command's threads read too
_paused = ContextVar("paused", default=False)


class _Clash(BaseException):
    """It is raised inside `open`. Readers would take an Exception for a fault of the file, and go on."""


class Reads:
    def __init__(self) -> None:
        self._opened: set[_Identity] = set()
        self._reserved: dict[_Identity, tuple[Path, str]] = {}  # each with its refusal

    def reserve(self, path: Path, refusal: str) -> None:
        """Note that a file will be replaced. Raise `refusal` if it has been read, or else once it is."""
        if identity := _identity(path):
            if identity in self._opened:
                raise InputError(refusal)
            self._reserved[identity] = path, refusal

    def release(self) -> None:
        """Let the files that are reserved so far be read."""
        self._reserved.clear()

    def _add(self, identity: _Identity) -> None:
        if identity in self._reserved:
            raise _Clash(self._reserved[identity][1])
        self._opened.add(identity)


@contextmanager
def watching_reads(reserved: Iterable[tuple[Path, str]] = ()) -> Iterator[Reads]:
    """In a command's worker, `reserved` is what `reservations` gave in the command's own process."""
    _install_hook()
    _watches.append(reads := Reads())
    try:
        for path, refusal in reserved:
            reads.reserve(path, refusal)
        yield reads
    except _Clash as clash:
        raise InputError(str(clash)) from None
    finally:
        _watches.remove(reads)


def reservations() -> list[tuple[Path, str]]:
    return [one for reads in _watches for one in reads._reserved.values()]


@contextmanager
def unwatched() -> Iterator[None]:
    """What is opened within the block is no input: the writer is only looking at what it replaces."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


def note_read(path: str | bytes | Path | int) -> None:
    """Count a file as read although Python does not open it here: a C library or another process does."""
    if _watches and not _paused.get() and (identity := _identity(path)):
        for reads in tuple(_watches):
            reads._add(identity)


def _identity(path: str | bytes | Path | int) -> _Identity | None:
    """The size and time tell a file from a deleted one whose inode it has taken over."""
    with suppress(OSError, ValueError, TypeError):
        status = os.stat(path)  # noqa: PTH116  (it may be a descriptor)
        if stat.S_ISREG(status.st_mode):
            # Some network disks give every file the inode 0.
            number = status.st_ino or os.fsdecode(os.path.realpath(path))  # type: ignore[arg-type]
            return status.st_dev, number, status.st_size, status.st_mtime_ns
    return None


@cache
def _install_hook() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not args[2] & os.O_WRONLY and not isinstance(args[0], int):
            note_read(args[0])

    sys.addaudithook(hook)
