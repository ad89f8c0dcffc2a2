"""Write aside, then rename: a file or folder is either whole or absent."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from plm.errors import InputError

ASIDE_PREFIX = ".partial-"
_REPLACED = "replaced-"


def _aside(path: Path, kind: str = "") -> Path:
    """A fresh name beside `path` with the same suffixes, since writers choose a format by them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{ASIDE_PREFIX}{kind}{uuid.uuid4().hex[:8]}-{path.name}")


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken and (target.is_file() or not target.exists()):
            raise InputError(f"{path}: is already an input or another output; choose another name")
        taken.add(target)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path to write; it replaces `path` if the block ends without an error."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        yield path
        return
    path = path.resolve()
    aside = _aside(path)
    try:
        yield aside
        _sync(aside)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: str | Path, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Open `path` for writing: UTF-8 text or bytes, compressed if its suffix says so."""
    with atomic_path(path) as aside:
        if binary:
            with xopen(aside, "wb", threads=0) as data:
                yield data
        else:
            with xopen(aside, "wt", threads=0, encoding="utf-8", newline="\n") as text:
                yield text


def check_replaceable(path: str | Path, *, marker: str) -> None:
    """Refuse what `atomic_folder` would refuse; call it before long work."""
    target = Path(path).resolve()
    if target.exists() and not (target / marker).is_file() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{path}: exists and is not an earlier output (no {marker}); choose another name")


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Yield whether the folder could be locked. The lock ends with the block, or with the process."""
    from filelock import FileLock  # here, since most commands write no folder

    lock, locked = FileLock(folder / "lock", blocking=False), False
    try:
        with suppress(OSError, NotImplementedError):  # in use, or a file system without locks
            lock.acquire()
            locked = True
        yield locked
    finally:
        if locked:
            lock.release()


def _tidy(target: Path) -> None:
    """Clear up after writers of `target` that were killed."""
    name = f"{'[0-9a-f]' * 8}-{glob.escape(target.name)}"
    for previous in target.parent.glob(f"{ASIDE_PREFIX}{_REPLACED}{name}"):
        if not target.exists():  # killed between the two renames
            previous.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    for aside in target.parent.glob(f"{ASIDE_PREFIX}{name}"):
        with _claim(aside) as abandoned:
            if abandoned:
                shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def atomic_folder(path: str | Path, *, marker: str) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` if the block ends without an error.

    An existing folder is replaced only if it is empty or holds the file `marker`, which shows that it
    is an earlier output of the same kind and not a folder of the user's.
    """
    check_replaceable(path, marker=marker)
    target = Path(path).resolve()
    _tidy(target)
    aside, previous = _aside(target), _aside(target, _REPLACED)
    (content := aside / "content").mkdir(parents=True)
    try:
        with _claim(aside):
            yield content
            for file in content.rglob("*"):
                if file.is_file():
                    _sync(file)
            if target.exists():
                target.rename(previous)
            content.rename(target)
    finally:
        if previous.exists() and not target.exists():
            previous.rename(target)
        shutil.rmtree(aside, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)
