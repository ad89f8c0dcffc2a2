"""Digests of the content of values, files and folders."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from plm.files.atomic import atomic_write
from plm.files.contents import read_record

_CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file systems


def digest_of(value: Any) -> str:
    """The digest of anything that JSON can hold. A path counts as its text."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class Memo:
    """Lists by name, kept in a JSON file between runs. Losing the file costs only time."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._changed = path, False
        self._rows: dict[str, list[Any]] = {}
        with suppress(FileNotFoundError, ValueError, RecursionError, AttributeError):
            stored = json.loads(path.read_bytes()) if path else {}
            self._rows = {name: row for name, row in stored.items() if type(row) is list}

    def get(self, name: str) -> list[Any]:
        return self._rows.get(name, [])

    def put(self, name: str, row: list[Any]) -> None:
        self._rows[name], self._changed = row, True

    def clear(self) -> None:
        self._rows, self._changed = {}, True

    def save(self) -> None:
        if self._changed and self._path:
            with suppress(OSError), atomic_write(self._path) as file:
                json.dump(self._rows, file)
            self._changed = False


class FileDigests:
    """Digests of files. A file is read again only when its size, times or inode have changed.

    What a user adds to a task's output folder within `experiment` does not count, since no task reads it.
    """

    def __init__(self, memo: Memo, experiment: Path | None = None) -> None:
        self._memo, self._experiment = memo, experiment

    def last_known(self, path: Path) -> str | None:
        """The digest of a file or, if it has since been moved away, the one that it had."""
        return self(path) or next(iter(self._memo.get(str(path))), None)

    def __call__(self, path: Path) -> str | None:
        """The digest of a file, or of a folder's visible files with their names. None if neither is there."""
        if not path.is_dir():
            return self._file(path) if path.is_file() else None
        if self._experiment and path.is_relative_to(self._experiment) and (record := read_record(path)):
            names = [name for name in record[1] if all(map(_is_visible, name.split("/")))]
            return digest_of({name: digest for name in names if (digest := self(path / name))})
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
        if (known := self._memo.get(str(path)))[1:] == state:
            return known[0]
        # A file written this instant could be written again without its times changing.
        settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _CLOCK_TICK_NS
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if settled:
            self._memo.put(str(path), [digest, *state])
        return digest


def _is_visible(name: str) -> bool:
    return not name.startswith(".")
