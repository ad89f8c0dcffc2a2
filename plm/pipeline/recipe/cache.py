"""Stamps. Work is finished when its stamp matches its inputs, its options, its code and its outputs."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format, NewerVersionError
from plm.pipeline.recipe.code import code_digest
from plm.pipeline.recipe.digests import FileDigests, Memo, digest_of

STAMP = Format("stage stamp", 2)  # version 1 has only a digest of the options, and no revision
CACHE = ".cache"  # in an experiment's folder


class Work:
    """Its files say what it has to wait for."""

    inputs: Sequence[Path]
    outputs: Sequence[Path]

    def needs(self, other: "Work") -> bool:
        return any(path.is_relative_to(output) for output in other.outputs for path in self.inputs)


@dataclass(frozen=True)
class Unit(Work):
    """The smallest piece of work that is skipped or redone as one.

    Without a `revision`, it is redone when the code of `make`'s module changes, or of any that this imports.
    Work that trains states a revision instead, and keeps its result across upgrades until that is raised.
    """

    name: str  # such as "lm/bible/models"
    make: Callable[[], object]  # writes the outputs
    inputs: Sequence[Path]  # files or folders; their content counts, not their names or times
    outputs: Sequence[Path]
    options: Mapping[str, Any] = field(default_factory=dict)  # dataclasses, or what JSON can hold
    revision: int | None = None
    more_inputs: Callable[[], Sequence[Path]] = tuple  # those known only once earlier units have run
    derived: Sequence[Path] = ()  # files that it also reads, whose content follows from the inputs
    together: bool = False  # under torchrun, every process calls `make`, and not just the first
    heavy: bool = False  # on a cluster it is a job of its own, as is one that is done `together`
    module: str = ""  # the one that does the work, if not `make`'s


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def module_of(function: Callable[..., object]) -> str:
    return module_of(function.func) if isinstance(function, partial) else function.__module__


class StageCache:
    """The stamps in one `.cache` folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file_memo, self._code_memo = Memo(folder / "digests.json"), Memo(folder / "code.json")
        self.digest = FileDigests(self._file_memo)

    def why_stale(self, unit: Unit) -> str | None:
        """Why the unit has to run, or None if it is finished."""
        if (stamp := self.read(unit.name)) is None:
            return "not done yet"
        try:
            if change := _changed_options(stamp, unit.options):
                return change
            if stamp.get("inputs") != self._inputs(unit, unit.more_inputs()):
                return "its inputs changed"
            if unit.revision and stamp.get("revision", 1) != unit.revision:
                return "this release of plm does it differently"
            if not unit.revision and stamp.get("code") != self._code(unit):
                return "its code changed"
            if stamp.get("outputs") != [*map(self.digest, unit.outputs)]:
                return "its output is missing or altered"
            return None
        finally:
            self._save_memos()

    def run(self, unit: Unit) -> None:
        """The earlier stamp stays until the end, so that it still vouches for outputs that a failure left."""
        known = unit.more_inputs()
        inputs = self._inputs(unit, known)
        code = {"revision": unit.revision} if unit.revision else {"code": self._code(unit)}
        self._save_memos()
        unit.make()
        if (listed := unit.more_inputs()) != known:  # its own outputs list them
            inputs = self._inputs(unit, listed)
        outputs = [*map(self.digest, unit.outputs)]
        if None in outputs:
            raise RuntimeError(f"{unit.outputs[outputs.index(None)]} was not written")
        STAMP.write(
            self._path(unit.name), options=_plain(unit.options), inputs=inputs, **code, outputs=outputs
        )

    def read(self, name: str) -> dict[str, Any] | None:
        """The fields of a unit's stamp, or None if it has no sound one."""
        try:
            return STAMP.read(self._path(name))
        except NewerVersionError:  # or its finished work would be replaced
            raise
        except (InputError, FileNotFoundError):
            return None

    def _path(self, name: str) -> Path:
        return self._folder / "stamps" / f"{name}.json"

    def _inputs(self, unit: Unit, more_inputs: Sequence[Path]) -> str:
        return digest_of([*map(self.digest, (*unit.inputs, *more_inputs))])

    def _code(self, unit: Unit) -> str:
        return code_digest(unit.module or module_of(unit.make), self._code_memo)

    def _save_memos(self) -> None:
        self._file_memo.save()
        self._code_memo.save()


def _plain(value: Any) -> Any:
    """The value as it comes back from JSON."""
    return json.loads(json.dumps(value, default=lambda x: asdict(x) if is_dataclass(x) else str(x)))  # type: ignore[arg-type]


def _changed_options(stamp: Mapping[str, Any], options: Mapping[str, Any]) -> str | None:
    stamped = stamp.get("options")
    if stamp["version"] == 1:
        return None if stamped == digest_of(_plain(options)) else "its options changed"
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
        default = option.default if option.default_factory is MISSING else option.default_factory()
        earlier = stamped.get(option.name, _plain(default))
        names += _differences(f"{name}.{option.name}", earlier, getattr(value, option.name))
    return names
