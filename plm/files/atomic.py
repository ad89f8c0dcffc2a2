"""Write aside, then rename: a file or folder is either whole or absent."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from plm.errors import InputError
from plm.files.locks import sole_writer
from plm.files.temporary import aside_for, remove, tidy

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _system_error(error: BaseException | None) -> OSError | None:
    """Find the OSError behind an exception. torch, for one, raises a RuntimeError on top of it."""
    while error:
        if isinstance(error, OSError) and error.errno:
            return error
        error = error.__context__
    return None


@contextmanager
def _naming(path: str | Path, aside: Path) -> Iterator[None]:
    """Turn a failure to write `aside` into an OSError that names `path`, which is what the user knows."""
    try:
        yield
    except (OSError, RuntimeError, InputError) as error:
        cause = _system_error(error)
        if not (cause and cause.errno):
            raise
        no_room = cause.errno in NO_ROOM
        names = [
            os.fsdecode(name) for name in (cause.filename, cause.filename2) if isinstance(name, str | Path)
        ]
        # An error in writing to an open file carries no name.
        concerns_aside = any(str(aside) in name for name in names) if names else no_room
        if not concerns_aside or (isinstance(error, InputError) and not no_room):
            raise
        advice = "; make room, or write to another disk" if no_room else ""
        raise OSError(cause.errno, os.strerror(cause.errno) + advice, str(path)) from error


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = {Path(path).resolve() for path in inputs if path and str(path) != "-"}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken and (target.is_file() or not target.exists()):
            raise InputError(f"{path}: is already an input or another output; choose another name")
        taken.add(target)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path to write. If the block ends well, it replaces `path`, or for `-` is printed."""
    if str(path) == "-":
        with tempfile.TemporaryDirectory(prefix="plm-") as folder:
            yield (aside := Path(folder, "out"))
            sys.stdout.flush()
            with aside.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        return
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with _naming(path, path):
            yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    tidy(target)
    aside = aside_for(target)
    try:
        with _naming(path, aside):
            yield aside
            _sync(aside)
            aside.replace(target)
    finally:
        remove(aside)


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
def atomic_folder(path: str | Path, *, marker: str) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` if the block ends without an error.

    An existing folder is replaced only if it is empty or holds the file `marker`, which shows that it
    is an earlier output of the same kind and not a folder of the user's. A second writer waits for the first.
    """
    target = Path(path).resolve()
    check_replaceable(path, marker=marker)
    with sole_writer(target) as alone:
        tidy(target, alone=alone)
        aside, previous = aside_for(target), aside_for(target, replaced=True)
        try:
            with _naming(path, aside):
                aside.mkdir()
                yield aside
                for file in aside.rglob("*"):
                    if file.is_file():
                        _sync(file)
                check_replaceable(path, marker=marker)  # again, since the work may have taken hours
                if target.exists():
                    target.rename(previous)
                aside.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
            remove(aside)
            remove(previous)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Make a hard link if possible, which takes no room. That is safe, since plm changes no file in place."""
    try:
        os.link(source, target)
    except OSError:  # another disk, or one without hard links
        shutil.copyfile(source, target)
