"""Temporary outputs: the hidden files and folders that are written and then renamed.

Those that a killed process left behind are cleared up here.
"""

import os
import platform
import re
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from plm.files.locks import short_name
from plm.files.reads import unwatched

_PREFIX = ".partial-"
_REPLACED = "replaced-"
_NAME = re.compile(
    rf"{re.escape(_PREFIX)}(?P<replaced>{_REPLACED})?[0-9a-f]{{8}}"
    r"(\.(?P<machine>[0-9a-f]{8})\.(?P<process>[0-9]{1,9}))?-(?P<target>.*)",
    re.DOTALL,
)


def aside_for(target: Path, *, replaced: bool = False) -> Path:
    """Make a fresh temporary name that says which process writes it.

    It ends as `target` does, since suffixes choose formats.

    `replaced` is for the earlier folder, during the instant in which the new one takes its place.
    """
    writer = f"{uuid.uuid4().hex[:8]}.{_machine()}.{os.getpid()}"
    prefix = _PREFIX + _REPLACED if replaced else _PREFIX
    return target.with_name(f"{prefix}{writer}-{short_name(target)}")


def is_aside(folder: Path) -> bool:
    """Say whether this is, or lies in, a folder that is being written aside."""
    return _PREFIX in str(folder) and any(map(_NAME.fullmatch, folder.parts))


def tidy(target: Path, *, alone: bool = False) -> None:
    """Remove what dead writers of `target` left.

    `alone` says that no other writer is at work on any machine.
    """
    for aside, name in _listed(target.parent) if alone else _listed_in(target.parent, int(time.monotonic())):
        if name["target"] == short_name(target):
            _clear(aside, name, target, alone)


def tidy_tree(folder: Path, *, alone: bool) -> None:
    """Do as `tidy` does for every output under a folder."""
    for parent, folders, _ in os.walk(folder):
        for aside, name in _listed(Path(parent)):
            _clear(aside, name, Path(parent, name["target"]), alone)
        folders[:] = [name for name in folders if not name.startswith(_PREFIX)]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder that only its owner can read. Any that a killed process left is removed."""
    place = Path(tempfile.gettempdir(), "plm-scratch")
    with suppress(OSError):  # such as another user's
        tidy(place)
    (folder := aside_for(place)).mkdir(0o700)
    try:
        yield folder
    finally:
        remove(folder)


def remove(aside: Path) -> None:
    if aside.is_dir():
        for parent, _, _ in os.walk(aside):
            with suppress(OSError):  # nothing can be deleted from a read-only folder
                Path(parent).chmod(0o700)
        with unwatched():
            shutil.rmtree(aside, ignore_errors=True)
    else:
        with suppress(OSError):
            aside.unlink()


def _machine() -> str:
    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"


def _listed(folder: Path) -> list[tuple[Path, re.Match[str]]]:
    return [(path, name) for path in folder.glob(f"{_PREFIX}*") if (name := _NAME.fullmatch(path.name))]


@lru_cache
def _listed_in(folder: Path, second: int) -> list[tuple[Path, re.Match[str]]]:
    """List a folder at most once a second, or filling it would take time in the square of its size."""
    return _listed(folder)


def _clear(aside: Path, name: re.Match[str], target: Path, alone: bool) -> None:
    if name["machine"] == _machine():
        from psutil import pid_exists

        if pid_exists(int(name["process"])):
            return
    elif not alone:
        return
    if name["replaced"] and aside.exists() and not target.exists():  # killed between the two renames
        aside.rename(target)
    remove(aside)
