"""A study's tasks. Each makes one model or result, on one core, and stores what its work returns."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format
from plm.tasks.pool import Pool
from plm.tasks.queue import Queue, TaskError, task_lock
from plm.tasks.slurm import find_slurm
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task, module_of
from plm.tasks.torchrun import world_size

log = logging.getLogger(__name__)

RESULT = Format("job result", 1)


def study_task(
    exp: Path,
    name: str,
    work: Callable[[], Mapping[str, Any]],
    inputs: Sequence[Path] = (),
    outputs: Sequence[Path] = (),
    options: Mapping[str, Any] | None = None,
    cost: float = 0.0,
    revision: int | None = 1,
) -> Task:
    """`name` is such as "large/swa", whose first part is its group. A short task gives no `revision`."""
    result = result_path(exp, name)
    make, outputs = partial(_store, work, result), [result, *outputs]
    return Task(
        name,
        make,
        inputs,
        outputs,
        options or {},
        revision,
        kept_on_upgrade=True,
        module=module_of(work),
        heavy=True,
        cost=cost,
    )


def _store(work: Callable[[], Mapping[str, Any]], path: Path) -> None:
    RESULT.write(path, **work())


def result_path(exp: Path, name: str) -> Path:
    return exp / "results" / f"{name}.json"


def read_result(exp: Path, name: str) -> dict[str, Any] | None:
    """Read what the task's work returned when it last ran, or None if it never has."""
    path = result_path(exp, name)
    return RESULT.read(path) if path.is_file() else None


def is_finished(task: Task, exp: Path) -> bool:
    return Stamps(exp / CACHE).why_stale(task) is None


def finished_result(task: Task, exp: Path) -> dict[str, Any]:
    """The result of a short task, which is run in this process if it is not finished."""
    with task_lock(task, exp):
        if not is_finished(task, exp):
            Stamps(exp / CACHE).run(task)
        return RESULT.read(result_path(exp, task.name))


def rewrite_pages(exp: Path, write: Callable[[], None], names: Sequence[str]) -> None:
    """Write the pages of results anew. As a task does, this keeps a copy of any that the user has edited."""
    task = Task("pages", write, [], [exp / name for name in names], revision=1)
    with task_lock(task, exp):
        Stamps(exp / CACHE).run(task)


def run_tasks(tasks: Sequence[Task], exp: Path, processes: int = 1) -> None:
    """Run the tasks that are not finished, on Slurm or in a pool of processes."""
    if world_size() > 1:
        raise InputError("this recipe starts its own processes, so it cannot run under torchrun; use --jobs")
    if slurm := find_slurm(exp):
        slurm.await_earlier_jobs()
    try:
        ran = Queue(tasks, exp, slurm or Pool(exp, processes), shared=True).run()
    except TaskError as error:
        raise InputError(
            f"{error}; {error.left} more tasks are not done" if error.left else str(error)
        ) from error
    log.info("   ran %d, skipped %d", ran, len(tasks) - ran)
