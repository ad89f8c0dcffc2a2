"""Locks between processes. The system releases one when its holder ends, even one that was killed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, holder: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold the lock file `path`. Yields False, and holds nothing, where locks do not work.

    If it is taken, say that this waits for another `holder`, or without `wait` raise TimeoutError.
    """
    from filelock import FileLock, Timeout  # here, since most commands lock nothing

    lock = FileLock(path, fallback_to_soft=False)  # a killed holder's soft lock bars other machines for ever
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        log.warning("Waiting for another %s to end", holder)
        lock.acquire()
    except (OSError, NotImplementedError):
        pass
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def sole_writer(path: Path) -> Iterator[bool]:
    """Keep other writers of `path` waiting. Yields False where locks do not work, and leaves no file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{short_name(path).lstrip('.')}.plm-lock")
    with locked(file, f"run that writes {path}") as alone:
        try:
            yield alone
        finally:
            with suppress(OSError):  # while it is held, so that a waiter locks a new file
                file.unlink()


def short_name(path: Path) -> str:
    """Return the end of the file's name, which leaves room for a prefix within a name's 255 bytes."""
    return path.name.encode(errors="surrogateescape")[-200:].decode(errors="ignore")
