"""Locks between processes. The system releases one when its holder ends, even one that was killed."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1.0  # a shorter wait is not worth a line
_POLL_SECONDS = 0.05

_writing: dict[tuple[int, int, Path], bool] = {}  # by process, thread and path

if sys.platform == "win32":

    def _lock(path: Path) -> AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(path, timeout=0, fallback_to_soft=False)

else:
    import fcntl

    @contextmanager
    def _lock(path: Path) -> Iterator[None]:
        """Every file is written under a lock, and filelock is too slow for that, even to import."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(descriptor), path.stat()):
                raise TimeoutError
        except (BlockingIOError, FileNotFoundError):  # it is held, or its last holder has just deleted it
            os.close(descriptor)
            raise TimeoutError from None
        except BaseException:
            os.close(descriptor)
            raise
        try:
            yield
        finally:
            os.close(descriptor)


@contextmanager
def locked(path: Path, holder: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold the lock file `path`. Yields False, and holds nothing, where locks do not work.

    If it is taken, say that this waits for another `holder`, or without `wait` raise TimeoutError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    quiet_until: float | None = time.monotonic() + _QUIET_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(_lock(path))
                held = True
                break
            except TimeoutError:
                if not wait:
                    raise
            except (OSError, NotImplementedError):
                held = False
                break
            if quiet_until and time.monotonic() > quiet_until:
                log.warning("Waiting for another %s to end", holder)
                quiet_until = None
            time.sleep(_POLL_SECONDS)
        yield held


@contextmanager
def sole_writer(path: Path) -> Iterator[bool]:
    """Keep other writers of `path` waiting. Yields False where locks do not work, and leaves no file.

    A thread that is the sole writer already may ask again.
    """
    file = path.with_name(f".{short_name(path).lstrip('.')}.plm-lock")
    key = os.getpid(), threading.get_ident(), Path(os.path.realpath(path.parent), file.name)
    if key in _writing:
        yield _writing[key]
        return
    try:
        with locked(file, f"run that writes {path}") as _writing[key]:
            try:
                yield _writing[key]
            finally:
                with suppress(OSError):  # while it is held, so that a waiter locks a new file
                    file.unlink()
    finally:
        _writing.pop(key, None)


def short_name(path: Path) -> str:
    """Return the end of the file's name, which leaves room for a prefix within a name's 255 bytes."""
    return path.name.encode(errors="surrogateescape")[-200:].decode(errors="ignore")
