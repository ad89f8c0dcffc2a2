"""Digests of content: of files and folders, and of the code that a piece of work runs."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import plm
from plm.files.atomic import atomic_write

_IMPORT = re.compile(r"^\s*from (plm[\w.]*) import ([\w, ]*)", re.MULTILINE)
# These move data about without deciding what it is.
_PLUMBING = (
    *("plm.errors", "plm.extras", "plm.files", "plm.jit", "plm.memory", "plm.progress"),
    *("plm.pipeline.jobs", "plm.pipeline.recipe", "plm.training.distributed"),
)
_CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file systems


def digest_of(value: Any) -> str:
    """Of anything that JSON can hold; paths count as their text."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class FileDigests:
    """Reads a file again only when its size, times or inode have changed."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._known: dict[str, list[Any]] = {}
        self._changed = False
        with suppress(FileNotFoundError, ValueError, RecursionError, AttributeError):  # it is only a memo
            self._known = {
                name: row for name, row in json.loads(memo.read_bytes()).items() if type(row) is list
            }

    def __call__(self, path: Path) -> str | None:
        """Of a file, or of the names and contents of a folder's visible files; None if there is neither."""
        if not path.is_dir():
            return self._file(path) if path.is_file() else None
        files, visited = {}, set()
        for folder, folders, names in os.walk(path, followlinks=True):
            visited.add(Path(folder).resolve())
            folders[:] = sorted(
                name for name in folders if _is_visible(name) and Path(folder, name).resolve() not in visited
            )
            for name in filter(_is_visible, names):
                file = Path(folder, name)
                files[file.relative_to(path).as_posix()] = self(file)
        return digest_of(files)

    def _file(self, path: Path) -> str:
        status = path.stat()
        state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        if (known := self._known.get(str(path))) and known[1:] == state:
            return known[0]
        # A file written this instant could be written again without its times changing.
        settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _CLOCK_TICK_NS
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if settled:
            self._known[str(path)] = [digest, *state]
            self._changed = True
        return digest

    def save(self) -> None:
        if self._changed:
            with suppress(OSError), atomic_write(self._memo) as file:
                json.dump(self._known, file)
            self._changed = False


def _is_visible(name: str) -> bool:
    return not name.startswith(".")


@cache
def _source(module: str) -> str:
    path = Path(plm.__file__).parent.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@cache
def _imports(module: str) -> set[str]:
    found = set()
    for package, names in _IMPORT.findall(_source(module)):
        found |= {package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
    return {name for name in found if not name.startswith(_PLUMBING) and _source(name)}


def code_digest(modules: Iterable[str]) -> str:
    """Of these modules of plm and all that they import from it, found without importing any."""
    reached: set[str] = set()
    waiting = set(modules)
    while waiting:
        reached |= waiting
        waiting = {name for module in waiting for name in _imports(module)} - reached
    return digest_of({module: _source(module) for module in reached})
