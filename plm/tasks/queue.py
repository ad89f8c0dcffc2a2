"""The queue: it runs the tasks that are not finished, each after those that it needs.

Heavy tasks go to the workers, a pool of processes or Slurm, if there are any. The rest run in this process.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Protocol

from plm.errors import InputError
from plm.files.locks import locked
from plm.progress import Progress
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Failure, Task, cause_of, find_needs, granting_cores

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0  # between looks at the tasks that another run holds


class Workers(Protocol):
    def has_room(self) -> bool: ...

    def start(self, task: Task) -> None: ...

    def collect(self) -> list[tuple[Task, Failure | None]]:
        """Wait a moment, and return the tasks that have ended."""

    def close(self) -> None:
        """Stop whatever is still running."""


class TaskError(InputError):
    """`task` is the first that failed, and `left` counts the others that are not done."""

    def __init__(self, task: Task, failure: Failure, left: int) -> None:
        super().__init__(f"{task.name} failed: {failure}")
        self.task, self.failure, self.left = task, failure, left


def task_lock(task: Task, folder: Path, *, wait: bool = True) -> AbstractContextManager[bool]:
    return locked(folder / CACHE / "locks" / f"{task.name}.lock", f"run of {task.name}", wait=wait)


class Queue:
    """One run of some tasks, whose stamps are in `folder`.

    A task that fails among the workers stops only those that need it. One that fails here stops the run, once
    the tasks that are under way have ended.

    cores: for a task that runs here.
    shared: other runs may be at work in the folder, so each task is locked.
    alike: the tasks are shards of one job. They are counted and not named, one's fault is taken for a fault
        of all, and one that is killed is started once more.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        folder: Path,
        workers: Workers | None = None,
        *,
        cores: int = 1,
        shared: bool = False,
        alike: bool = False,
    ) -> None:
        self._folder, self._workers, self._stamps = folder, workers, Stamps(folder / CACHE)
        self._cores, self._shared, self._alike = cores, shared, alike
        self._numbers = {task: number for number, task in enumerate(tasks, 1)}
        self._needs = find_needs(tasks)
        self._waiting = _longest_first(self._needs)
        self._running: dict[Task, ExitStack] = {}  # each with its lock
        self._held_elsewhere: set[Task] = set()
        self._killed: set[Task] = set()
        self._done: set[Task] = set()
        self._failures: list[tuple[Task, Failure, Exception | None]] = []
        self._stopping, self._ran, self._progress = False, 0, Progress(log)

    def run(self) -> int:
        """Return how many tasks ran, or raise TaskError."""
        try:
            while self._running or self._ready():
                if not any(map(self._take, self._ready())):
                    self._collect()
        finally:
            if self._workers:
                self._workers.close()
            for lock in self._running.values():
                lock.close()
        if self._failures:
            task, failure, error = self._failures[0]
            raise TaskError(task, failure, len(self._needs) - len(self._done) - 1) from error
        return self._ran

    def _ready(self) -> list[Task]:
        return [] if self._stopping else [task for task in self._waiting if self._needs[task] <= self._done]

    def _take(self, task: Task) -> bool:
        """Start the task, or find it finished. False if it has to wait for a worker or for another run."""
        workers = self._workers if task.heavy else None
        if workers and not workers.has_room():
            return False
        with ExitStack() as lock:
            if self._shared and not self._lock(task, lock):
                return False
            self._waiting.remove(task)
            try:
                if not self._is_stale(task):
                    self._done.add(task)
                elif workers:
                    workers.start(task)
                    self._running[task] = lock.pop_all()
                else:
                    with granting_cores(self._cores):
                        self._stamps.run(task)
                    self._finish(task)
            except Exception as error:
                self._failures.append((task, Failure(cause_of(error)), error))
                self._stopping = True
        return True

    def _lock(self, task: Task, stack: ExitStack) -> bool:
        try:
            stack.enter_context(task_lock(task, self._folder, wait=False))
        except TimeoutError:
            if task not in self._held_elsewhere:
                log.info("%s: another run is at work on it", task.name)
            self._held_elsewhere.add(task)
            return False
        return True

    def _is_stale(self, task: Task) -> bool:
        if task.is_needed and not task.is_needed():
            return False
        if (reason := self._stamps.why_stale(task)) and not self._alike:
            log.info("[%d/%d] %s: starting (%s)", self._numbers[task], len(self._needs), task.name, reason)
        return bool(reason)

    def _collect(self) -> None:
        if not (self._workers and self._running):
            time.sleep(_POLL_SECONDS)
            return
        for task, failure in self._workers.collect():
            self._running.pop(task).close()
            if failure:
                self._fail(task, failure)
                continue
            self._finish(task)
            if self._alike:
                done, total = len(self._done), len(self._needs)
                share = self._ran / (self._ran + total - done)  # those of an earlier run took no time
                self._progress("%d of %d shards are done", done, total, done=share)
            else:
                log.info("%s: done", task.name)

    def _finish(self, task: Task) -> None:
        self._done.add(task)
        self._ran += 1

    def _fail(self, task: Task, failure: Failure) -> None:
        if self._alike and failure.killed and task not in self._killed:
            log.warning("%s is started once more: %s", task.name, failure)
            self._killed.add(task)
            self._waiting.insert(0, task)
            return
        self._failures.append((task, failure, None))
        if self._alike and not failure.killed:
            self._stopping = True
        else:
            log.error("%s failed: %s", task.name, failure)


def _longest_first(needs: dict[Task, set[Task]]) -> list[Task]:
    """A task's length includes that of the tasks that wait for it. Equals keep their order."""
    waiting_cost: dict[Task, float] = defaultdict(float)
    for task, needed in needs.items():
        for need in needed:
            waiting_cost[need] += task.cost
    return sorted(needs, key=lambda task: -task.cost - waiting_cost[task])
