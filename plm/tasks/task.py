"""The task: the smallest piece of work that is skipped or redone as one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from plm.errors import InputError

_CORES = ContextVar("cores", default=1)


@dataclass(frozen=True, eq=False)
class Task:
    """A task waits for those that write its inputs.

    Without a `revision`, it is redone when the code of `make`'s module changes, or of any that this imports.
    A task that trains states a revision instead, and keeps its result across upgrades until that is raised.
    """

    name: str  # such as "lm/bible/models"
    make: Callable[[], object]  # writes the outputs
    inputs: Sequence[Path]  # files or folders; their content counts, not their names or times
    outputs: Sequence[Path]
    options: Mapping[str, Any] = field(default_factory=dict)  # dataclasses, or what JSON can hold
    revision: int | None = None
    kept_on_upgrade: bool = False  # training reads its output, so only code edited within a release redoes it
    module: str = ""  # the one that does the work, if it is not `make`'s
    more_inputs: Callable[[], Sequence[Path]] = tuple  # those known only once earlier tasks have run
    derived: Sequence[Path] = ()  # files that it also reads, whose content follows from its inputs
    heavy: bool = False  # it is worth a process or a Slurm job of its own, and so it must pickle
    distributed: bool = False  # under torchrun every process calls `make`, and not just the first
    is_needed: Callable[[], bool] | None = None  # asked once those that it waits for are done
    # If it is set, `make` may go on from an earlier result. What it then wrote holds while this is the same.
    continues: str = ""
    cost: float = 0.0  # roughly in seconds; the longest tasks start first


class Failure(NamedTuple):
    cause: str
    log: Path | None = None
    killed: bool = False  # it was stopped from outside, so another try may succeed
    job: str = ""  # Slurm's id

    def __str__(self) -> str:
        if self.job:
            return f"job {self.job}: {self.cause} (job's log: {self.log})"
        return f"{self.cause} (log: {self.log})" if self.log else self.cause


def cause_of(error: Exception) -> str:
    """The error as one line for the user."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def module_of(function: Callable[..., object]) -> str:
    return module_of(function.func) if isinstance(function, partial) else function.__module__


def task_cores() -> int:
    """How many cores the running task may use. That depends on where it runs, so no stamp counts it."""
    return _CORES.get()


@contextmanager
def granting_cores(cores: int) -> Iterator[None]:
    token = _CORES.set(cores)
    try:
        yield
    finally:
        _CORES.reset(token)


def find_needs(tasks: Sequence[Task]) -> dict[Task, set[Task]]:
    """For each task, those that write what it reads."""
    writers = defaultdict(list)
    for task in tasks:
        for output in task.outputs:
            writers[output].append(task)
    return {
        task: {
            writer
            for path in (*task.inputs, *task.derived)
            for place in (path, *path.parents)
            for writer in writers.get(place, ())
            if writer is not task
        }
        for task in tasks
    }


def with_needs(chosen: Iterable[Task], needs: Mapping[Task, set[Task]]) -> list[Task]:
    """The chosen tasks and all that they wait for, however indirectly, in the order of `needs`."""
    found, unvisited = set[Task](), set(chosen)
    while unvisited:
        found |= unvisited
        unvisited = {need for task in unvisited for need in needs[task]} - found
    return [task for task in needs if task in found]
