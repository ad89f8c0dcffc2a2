"""Stamps. A task is finished when its stamp matches its inputs, its options, its code and its outputs."""

import json
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.edits import redoing
from plm.files.formats import Format, NewerVersionError
from plm.files.guard import claim_workspace
from plm.files.temporary import remove
from plm.tasks.code import code_digest
from plm.tasks.digests import FileDigests, Memo, digest_of
from plm.tasks.first_stamps import default_of, first_digest
from plm.tasks.task import Task, module_of
from plm.version import __version__

STAMP = Format("stage stamp", 2)  # version 1 has only a digest of the options, and no revision
CACHE = ".cache"  # in an experiment's folder

_MADE_BY = ("revision", "code", "release", "notes")
_NOTES: ContextVar[dict[str, Any]] = ContextVar("notes")


def note(**facts: Any) -> None:
    """Put facts about how the running task did its work into its stamp."""
    _NOTES.get({}).update(facts)


def note_continued() -> None:
    """Say that the running task's outputs do not follow from its inputs alone."""
    note(continued=True)


class Stamps:
    """The stamps in one `.cache` folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file_memo, self._code_memo = Memo(folder / "digests.json"), Memo(folder / "code.json")
        self.digest = FileDigests(self._file_memo, folder.parent)
        claim_workspace(folder.parent)

    def why_stale(self, task: Task) -> str | None:
        """Why the task has to run, or None if it is finished."""
        if (stamp := self.read(task.name)) is None:
            return "not done yet"
        try:
            if change := _changed_options(stamp, task.options):
                return change
            if stamp.get("inputs") != self._inputs(task, task.more_inputs()):
                return "its inputs changed"
            if (way := self.notes(task.name).get("continued")) and way != task.continues:
                return "its inputs changed" if task.continues else "it went on from an earlier model"
            if task.revision and stamp.get("revision", 1) != task.revision:
                return "this release of plm does it differently"
            is_kept = task.kept_on_upgrade and stamp.get("release") != __version__
            if not (task.revision or is_kept) and stamp.get("code") != self._code(task):
                return "its code changed"
            if stamp.get("outputs") != [*map(self.digest, task.outputs)]:
                return "its output is missing or altered"
            return None
        finally:
            self._save_memos()

    def run(self, task: Task) -> None:
        """The earlier stamp stays until the end, so that it still vouches for outputs that a failure left."""
        known = task.more_inputs()
        inputs = self._inputs(task, known)
        code = (
            {"revision": task.revision}
            if task.revision
            else {"code": self._code(task), "release": __version__}
        )
        left = (self.read(task.name) or {}).get("outputs")
        altered = [
            path for path in task.outputs if not (isinstance(left, list) and self.digest(path) in left)
        ]
        self._save_memos()
        notes: dict[str, Any] = {}
        token = _NOTES.set(notes)
        try:
            with redoing(self._folder.parent, altered) as redo:
                task.make()
        finally:
            _NOTES.reset(token)
        if notes.get("continued"):
            notes["continued"] = task.continues
        if (listed := task.more_inputs()) != known:  # its own outputs list them
            inputs = self._inputs(task, listed)
        outputs = [*map(self.digest, task.outputs)]
        if None in outputs:
            raise RuntimeError(f"{task.outputs[outputs.index(None)]} was not written")
        made_by = code | ({"notes": notes} if notes else {})
        STAMP.write(
            self._path(task.name), options=_plain(task.options), inputs=inputs, **made_by, outputs=outputs
        )
        for checkpoint in redo.spent:
            remove(checkpoint)

    def restate(self, task: Task) -> None:
        """Stamp the task's files and options as they now are, as the work of the code that made them."""
        made_by = {key: value for key, value in (self.read(task.name) or {}).items() if key in _MADE_BY}
        inputs, outputs = self._inputs(task, task.more_inputs()), [*map(self.digest, task.outputs)]
        STAMP.write(
            self._path(task.name), options=_plain(task.options), inputs=inputs, **made_by, outputs=outputs
        )

    def expire(self, task: Task) -> None:
        """Have the task done again. Its outputs are still known for its own."""
        outputs = (self.read(task.name) or {}).get("outputs")
        STAMP.write(self._path(task.name), options=_plain(task.options), inputs="", outputs=outputs)

    def read(self, name: str) -> dict[str, Any] | None:
        """The fields of a task's stamp, or None if it has no sound one."""
        try:
            return STAMP.read(self._path(name))
        except NewerVersionError:  # or its finished work would be replaced
            raise
        except (InputError, FileNotFoundError):
            return None

    def notes(self, name: str) -> dict[str, Any]:
        """Return what a task noted when it was last done."""
        return self._table(name, "notes")

    def options(self, name: str) -> dict[str, Any]:
        """Return the options that a task was last done with. A stamp of version 1 gives none."""
        return self._table(name, "options")

    def has_same_files(self, task: Task) -> bool:
        """Tell whether the task's inputs and outputs are as it left them, whatever its options and code."""
        stamp = self.read(task.name) or {}
        now = self._inputs(task, task.more_inputs()), [*map(self.digest, task.outputs)]
        return (stamp.get("inputs"), stamp.get("outputs")) == now

    def _table(self, name: str, field: str) -> dict[str, Any]:
        table = (self.read(name) or {}).get(field)
        return table if isinstance(table, dict) else {}

    def _path(self, name: str) -> Path:
        return self._folder / "stamps" / f"{name}.json"

    def _inputs(self, task: Task, more_inputs: Sequence[Path]) -> str:
        return digest_of([*map(self.digest, (*task.inputs, *more_inputs))])

    def _code(self, task: Task) -> str:
        return code_digest(task.module or module_of(task.make), self._code_memo)

    def _save_memos(self) -> None:
        self._file_memo.save()
        self._code_memo.save()


def _plain(value: Any) -> Any:
    """The value as it comes back from JSON."""
    return json.loads(json.dumps(value, default=lambda x: asdict(x) if is_dataclass(x) else str(x)))  # type: ignore[arg-type]


def _changed_options(stamp: Mapping[str, Any], options: Mapping[str, Any]) -> str | None:
    stamped = stamp.get("options")
    if stamp["version"] == 1:
        return None if stamped == first_digest(options) else "its options changed"
    return changed_options(stamped, options)


def changed_options(stamped: Any, options: Mapping[str, Any]) -> str | None:
    """Say how `options` differ from those that a stamp has, if they do."""
    if not isinstance(stamped, dict) or stamped.keys() != options.keys():
        return "its options changed"
    names = [name for key, value in options.items() for name in _differences(key, stamped[key], value)]
    return f"its options changed: {', '.join(names)}" if names else None


def _differences(name: str, stamped: Any, value: Any) -> list[str]:
    """The dotted names of what differs. An option that a later release added counts only once it is set."""
    if not (is_dataclass(value) and isinstance(stamped, dict)):
        return [] if stamped == _plain(value) else [name]
    names = []
    for option in fields(value):
        earlier = stamped.get(option.name, _plain(default_of(option)))
        names += _differences(f"{name}.{option.name}", earlier, getattr(value, option.name))
    return names
