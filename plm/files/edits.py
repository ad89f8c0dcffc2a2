"""Users' edits to an experiment's files. A task that is done again replaces them, but keeps a copy."""

import filecmp
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from plm.files.access import copy_access
from plm.files.temporary import remove

log = logging.getLogger(__name__)

EDITED = "edited"  # in an experiment's folder


@dataclass(frozen=True)
class Redo:
    folder: Path
    altered: Sequence[Path]  # the task's outputs that are not as it last left them
    spent: list[Path] = field(default_factory=list)  # checkpoints, to remove once it is stamped

    def may_be_edited(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.altered))

    def keep(self, old: Path, new: Path) -> None:
        """Keep `old`, unless `new`, which takes its place, is the same."""
        if old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False):
            return
        inside = old.is_relative_to(self.folder)
        first = self.folder / EDITED / (old.relative_to(self.folder) if inside else old.name)
        (self.folder / EDITED).mkdir(0o700, exist_ok=True)  # the folder that it came from may be private
        names = (first.with_name(f"{first.name}.{number}") if number > 1 else first for number in count(1))
        kept = next(name for name in names if not os.path.lexists(name))
        duplicate(old, kept)
        log.warning("%s is made anew; it seems to have been edited, so it is kept as %s", old, kept)


_REDO: ContextVar[Redo | None] = ContextVar("redo", default=None)


def current_redo() -> Redo | None:
    return _REDO.get()


@contextmanager
def redoing(folder: Path, altered: Sequence[Path]) -> Iterator[Redo]:
    """Within the block, a task of the experiment in `folder` writes its outputs."""
    token = _REDO.set(redo := Redo(folder.resolve(), [path.resolve() for path in altered]))
    try:
        yield redo
    finally:
        _REDO.reset(token)


def discard_checkpoint(path: Path) -> None:
    """Remove a saved model's checkpoint. A task's stays until its stamp, in case of a kill."""
    if redo := current_redo():
        redo.spent.append(path)
    else:
        remove(path)


def duplicate(source: Path, target: Path) -> None:
    """Give a file, a link or an empty folder a second name or, where that cannot be done, copy it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    else:
        try:
            os.link(source, target)
        except FileExistsError:  # the disk ignores case
            raise
        except OSError:  # another's file, or a disk without hard links
            shutil.copy2(source, target)
            copy_access(source, target)
