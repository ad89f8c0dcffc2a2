"""Locks between processes. The system releases one when its holder ends, even one that was killed."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, holder: str, *, soft: bool = True) -> Iterator[None]:
    """Hold the lock file `path`. If it is taken, say that this waits for another `holder`.

    `soft` lets filelock use a mere file on a disk without locks. A killed holder's then bars other machines.
    """
    from filelock import FileLock, Timeout  # here, since most commands lock nothing

    lock = FileLock(path, fallback_to_soft=soft)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning("Waiting for another %s to end", holder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def sole_writer(path: Path) -> Iterator[bool]:
    """Keep other writers of `path` waiting. Yields False where locks do not work, and leaves no file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{short_name(path).lstrip('.')}.plm-lock")
    with ExitStack() as stack:
        alone = False
        with suppress(OSError, NotImplementedError):
            stack.enter_context(locked(file, f"run that writes {path}", soft=False))
            alone = True
        try:
            yield alone
        finally:
            with suppress(OSError):  # while it is held, so that a waiter locks a new file
                file.unlink()


def short_name(path: Path) -> str:
    """The end of its name, which leaves room for a prefix within the 255 bytes that a name may have."""
    return path.name.encode(errors="surrogateescape")[-200:].decode(errors="ignore")
