"""Write aside, then rename: a file or folder is either whole or absent.

Writers of one path take turns, the guard is asked before anything is replaced, and what is replaced hands on
its access rights.
"""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from plm.errors import InputError
from plm.files.access import copy_access, hand_down_group
from plm.files.contents import RECORD, Contents, entries, is_plain_file, read_record, record_text
from plm.files.edits import current_redo, duplicate
from plm.files.guard import check_file, check_folder, entering, is_standard_output
from plm.files.ledger import fingerprint
from plm.files.locks import sole_writer
from plm.files.reads import unwatched
from plm.files.temporary import aside_for, is_aside, remove, scratch_folder, tidy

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


@contextmanager
def atomic_path(path: str | Path, *, scratch: bool = False) -> Iterator[Path]:
    """Yield a path to write. If the block ends well, it replaces `path`, or for `-` is printed.

    No other writer of `path` is at work during the block, so the block may read what it replaces.
    A `scratch` file, such as a checkpoint, is plm's by its name, and only its owner may read it.
    """
    if is_standard_output(path):
        with scratch_folder() as folder:
            yield (aside := folder / "out")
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
    if is_aside(target.parent):
        with _part_of_folder(target):
            yield target
        return
    with sole_writer(target):
        tidy(target)
        aside = aside_for(target)
        try:
            with _naming(path, aside):
                if not scratch:
                    check_file(path, target)
                if scratch or target.exists():
                    aside.touch(0o600, exist_ok=False)
                yield aside
                with unwatched():
                    _sync(aside)
                    if not scratch:
                        _succeed_file(path, target, aside)
                    with nullcontext() if scratch else entering(target, aside):
                        aside.replace(target)
        finally:
            remove(aside)


@contextmanager
def _part_of_folder(target: Path) -> Iterator[None]:
    """What is inside a folder that is itself written aside is written as it is."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        remove(target)
        raise


def _succeed_file(path: Path, target: Path, aside: Path) -> None:
    if target.is_file():
        check_file(path, target, aside)  # again, since the work may have taken hours
        if (redo := current_redo()) and redo.may_be_edited(target):
            redo.keep(target, aside)
        copy_access(target, aside)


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


@contextmanager
def atomic_folder(path: str | Path, *, marker: str) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` if the block ends without an error.

    An existing folder must be empty, or an earlier output of the kind that holds the file `marker`.
    Files that the user has added to it stay. A second writer waits for the first.
    """
    target = Path(path).resolve()
    if is_aside(target.parent):
        with _part_of_folder(target):
            target.mkdir(exist_ok=True)
            yield target
        return
    with sole_writer(target) as alone:
        tidy(target, alone=alone)
        check_folder(path, target, marker)
        aside, previous = aside_for(target), aside_for(target, replaced=True)
        try:
            with _naming(path, aside):
                if target.exists():
                    aside.mkdir(0o700)
                    hand_down_group(target, aside)
                else:
                    aside.mkdir()
                yield aside
                with unwatched():
                    names = _seal(aside, marker)
                    if target.exists():
                        # Again, since the work may have taken hours.
                        _succeed_folder(
                            target, aside, names, check_folder(path, target, marker, names), marker
                        )
                        target.rename(previous)
                aside.rename(target)
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
            remove(aside)
            remove(previous)


def _seal(aside: Path, marker: str) -> set[str]:
    """Record a new folder's files, and put them on the disk. Return their names and those of its folders."""
    files = {name: fingerprint(aside / name) for name in entries(aside) if (aside / name).is_file()}
    files.pop(RECORD, None)  # a copy of another folder's
    (aside / RECORD).write_text(record_text(marker, files), encoding="utf-8", newline="\n")
    for name in (*files, RECORD):
        _sync(aside / name)
    return {*files, RECORD, *_folders_of(files)}


def _folders_of(names: Iterable[str]) -> set[str]:
    parents = {name.rpartition("/")[0] for name in names} - {""}
    return parents | _folders_of(parents) if parents else parents


def _succeed_folder(old: Path, new: Path, names: set[str], contents: Contents, marker: str) -> None:
    """Give `new` the user's files and the access rights of `old`. That stays whole, in case of a kill."""
    carried = [name for name in contents.added if name not in names]
    if redo := current_redo():
        unsure = [] if contents.recorded else [n for n in contents.own if redo.may_be_edited(old / n)]
        for name in (*contents.changed, *unsure, *names.intersection(contents.added)):
            redo.keep(old / name, new / name)
    for name in carried:
        duplicate(old / name, new / name)
    for name in names:
        # A file with a new name is as private as the one that says what the folder is.
        model = old / name if is_plain_file(old / name) else old / marker
        if (new / name).is_file() and model.is_file():
            copy_access(model, new / name)
    for name in sorted({*_folders_of([*names, *carried]), *carried}, reverse=True):
        if (old / name).is_dir() and (new / name).is_dir() and not (old / name).is_symlink():
            copy_access(old / name, new / name)
    copy_access(old, new)


def add_to_record(file: Path) -> None:
    """Count a file as plm's own that it has written into one of its folders afterwards."""
    if record := read_record(file.parent):
        marker, files = record
        with atomic_write(file.parent / RECORD) as out:
            out.write(record_text(marker, files | {file.name: fingerprint(file)}))


def link_tree(source: Path, target: Path) -> None:
    """Give `target` the files of the folder `source` by `link_or_copy`, without the record of them."""
    ignore = shutil.ignore_patterns(RECORD)
    shutil.copytree(source, target, ignore=ignore, copy_function=link_or_copy, dirs_exist_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Make a hard link if possible, which takes no room. That is safe, since plm changes no file in place."""
    try:
        os.link(source, target)
    except OSError:  # another disk, or one without hard links
        shutil.copyfile(source, target)
