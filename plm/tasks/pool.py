"""Workers that are processes on this machine. Each keeps what it has loaded for its next task."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Failure, Task, cause_of, granting_cores
from plm.tasks.workspace import logged

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_POLL_SECONDS = 1.0
_KILLED = "its process was killed, perhaps for lack of memory; fewer --jobs need less"


class Pool:
    """Up to `processes` tasks at a time, with `cores` each. A task's log is `log/NAME.log` in `folder`."""

    def __init__(self, folder: Path, processes: int, cores: int = 1) -> None:
        self._folder, self._processes, self._cores = folder, processes, cores
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        # An executor gives up all its work when one of its processes dies, so each has only one.
        self._idle: list[ProcessPoolExecutor] = []
        self._running: dict[Future[Failure | None], tuple[Task, ProcessPoolExecutor]] = {}

    def has_room(self) -> bool:
        return len(self._running) < self._processes

    def start(self, task: Task) -> None:
        with thread_limits(self._cores):
            worker = self._idle.pop() if self._idle else self._new_worker()
            try:
                future = worker.submit(_work, task, self._folder, self._cores)
            except BrokenExecutor:  # it was killed while it was idle
                return self.start(task)
        self._running[future] = task, worker

    def _new_worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline,))

    def collect(self) -> list[tuple[Task, Failure | None]]:
        ended: list[tuple[Task, Failure | None]] = []
        for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
            task, worker = self._running.pop(future)
            try:
                ended.append((task, future.result()))
                self._idle.append(worker)
            except BrokenExecutor:
                ended.append((task, Failure(_KILLED, killed=True)))
        return ended

    def close(self) -> None:
        if self._running:
            self._held.close()
        workers = [*self._idle, *(worker for _, worker in self._running.values())]
        endings = [threading.Thread(target=worker.shutdown) for worker in workers]  # torch takes a second
        for ending in endings:
            ending.start()
        for ending in endings:
            ending.join()
        self._held.close()


@contextmanager
def thread_limits(cores: int) -> Iterator[None]:
    """Libraries read their thread limits on import, so a worker must be born with them."""
    before = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(cores)))
    try:
        yield
    finally:
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def end_with_parent() -> None:
    """Start an executor's worker with this. Otherwise it waits for ever once its parent is killed."""
    if parent := multiprocessing.parent_process():
        _end_after(parent.join)


def _end_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(lifeline: Connection) -> None:
    """The run holds the locks, so a worker ends as soon as the run does, even one that was killed."""
    _end_after(lambda: lifeline.poll(None))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger("plm").setLevel(logging.INFO)
    logging.getLogger("plm").propagate = False


def _work(task: Task, folder: Path, cores: int) -> Failure | None:
    log_file = folder / "log" / f"{task.name}.log"
    try:
        with logged(log_file), granting_cores(cores):
            Stamps(folder / CACHE).run(task)
    except Exception as error:
        return Failure(cause_of(error), log=log_file)
    return None
