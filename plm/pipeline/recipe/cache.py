"""The stage cache. Work is finished when its stamp matches its inputs, options, code and outputs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format, NewerVersionError
from plm.pipeline.recipe.digests import FileDigests, code_digest, digest_of

STAMP = Format("stage stamp", 1)
CACHE = ".cache"  # in an experiment's folder


class Work:
    """Its files say what it has to wait for."""

    inputs: Sequence[Path]
    outputs: Sequence[Path]

    def needs(self, other: "Work") -> bool:
        return any(path.is_relative_to(output) for output in other.outputs for path in self.inputs)


@dataclass(frozen=True)
class Unit(Work):
    """The smallest piece of work that is skipped or redone as one."""

    name: str  # such as "lm/bible/plm"
    make: Callable[[], object]  # writes the outputs
    inputs: Sequence[Path]  # files or folders; their content counts, not their names or times
    outputs: Sequence[Path]
    options: Mapping[str, Any] = field(default_factory=dict)  # dataclasses, or what JSON can hold
    code: Sequence[str] = ()  # the modules that do the work; what they import is counted too
    more_inputs: Callable[[], Sequence[Path]] = tuple  # those known only once earlier units have run
    together: bool = False  # under torchrun, every process calls `make`, and not just the first
    heavy: bool = False  # on a cluster it is a job of its own, as is one that is done `together`


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


class StageCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digest = FileDigests(folder / "digests.json")

    def why_stale(self, unit: Unit) -> str | None:
        """Why the unit has to run, or None if it is finished."""
        try:
            stamp = STAMP.read(self._stamp(unit))
        except NewerVersionError:  # or its finished work would be replaced
            raise
        except (InputError, FileNotFoundError):
            return "not done yet"
        try:
            for part, digest in self._causes(unit, unit.more_inputs()).items():
                if stamp.get(part) != digest:
                    return f"its {part} changed"
            if stamp.get("outputs") != [self._digest(path) for path in unit.outputs]:
                return "its output is missing or altered"
            return None
        finally:
            self._digest.save()

    def run(self, unit: Unit) -> None:
        """The earlier stamp stays until the end, so that it still vouches for outputs that a failure left."""
        known = unit.more_inputs()
        causes = self._causes(unit, known)
        self._digest.save()
        unit.make()
        if (listed := unit.more_inputs()) != known:  # its own outputs list them
            causes = self._causes(unit, listed)
        outputs = [self._digest(path) for path in unit.outputs]
        if None in outputs:
            raise RuntimeError(f"{unit.outputs[outputs.index(None)]} was not written")
        STAMP.write(self._stamp(unit), **causes, outputs=outputs)

    def _stamp(self, unit: Unit) -> Path:
        return self._folder / "stamps" / f"{unit.name}.json"

    def _causes(self, unit: Unit, more_inputs: Sequence[Path]) -> dict[str, Any]:
        options = {
            name: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
            for name, value in unit.options.items()
        }
        return {
            "options": digest_of(options),
            "inputs": digest_of([self._digest(path) for path in (*unit.inputs, *more_inputs)]),
            "code": digest_of(
                [inspect.getsource(getattr(unit.make, "func", unit.make)), code_digest(unit.code)]
            ),
        }
