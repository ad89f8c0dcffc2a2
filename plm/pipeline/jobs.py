"""Jobs that each make one model or result, and a pool of single-thread processes that runs them."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format
from plm.files.locks import locked
from plm.pipeline.recipe.cache import CACHE, StageCache, Unit, Work, cause_of, module_of
from plm.pipeline.workspace import logged
from plm.training.distributed import world_size

log = logging.getLogger(__name__)

RESULT = Format("job result", 1)

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_POLL_SECONDS = 1.0  # between looks at the jobs that another run holds


@dataclass(frozen=True, eq=False)
class Job(Work):
    """It is redone when its inputs, options or revision change, or its result or outputs do."""

    name: str  # such as "large/swa"; the first part is its group
    work: Callable[[], Mapping[str, Any]]  # must pickle; what it returns is stored as the job's result
    inputs: Sequence[Path] = ()  # a job waits for those that write its inputs
    outputs: Sequence[Path] = ()  # besides the result
    options: Mapping[str, Any] = field(default_factory=dict)  # dataclasses, or what JSON can hold
    cost: float = 0.0  # roughly in seconds; only orders the jobs
    revision: int | None = 1  # None for a short job, which is redone when its code changes


def result_path(exp: Path, name: str) -> Path:
    return exp / "results" / f"{name}.json"


def read_result(exp: Path, name: str) -> dict[str, Any] | None:
    """What the job returned when it last ran, or None if it never has."""
    path = result_path(exp, name)
    return RESULT.read(path) if path.is_file() else None


def is_finished(job: Job, exp: Path) -> bool:
    return StageCache(exp / CACHE).why_stale(_unit(job, exp)) is None


def finished_result(job: Job, exp: Path) -> dict[str, Any]:
    """Of a short job, which is run in this process if it is not finished."""
    with _locked(job, exp):
        if not is_finished(job, exp):
            StageCache(exp / CACHE).run(_unit(job, exp))
        return RESULT.read(result_path(exp, job.name))


def run_jobs(jobs: Sequence[Job], exp: Path, processes: int = 1) -> None:
    """Run those that are not finished, longest first. A failure stops only the jobs that wait for it."""
    if world_size() > 1:
        raise InputError("this recipe starts its own processes, so it cannot run under torchrun; use --jobs")
    with _pool(processes) as pool:
        queue = _Queue(jobs, exp, pool)
        while queue.running or queue.ready():
            if len(queue.running) == processes or not any(map(queue.take, queue.ready())):
                queue.collect()
    if queue.failures:
        others = len(jobs) - len(queue.done) - 1
        raise InputError(queue.failures[0] + f"; {others} more jobs are not done" * bool(others))
    log.info("   ran %d, skipped %d", queue.ran, len(jobs) - queue.ran)


class _Queue:
    def __init__(self, jobs: Sequence[Job], exp: Path, pool: ProcessPoolExecutor) -> None:
        self._exp, self._pool, self._cache = exp, pool, StageCache(exp / CACHE)
        self._needs = needs = {job: {other for other in jobs if job.needs(other)} for job in jobs}
        self._waiting = sorted(jobs, key=lambda job: -job.cost - sum(j.cost for j in jobs if job in needs[j]))
        self._held_elsewhere: set[Job] = set()
        self.running: dict[Future[float], tuple[Job, ExitStack]] = {}  # each with its lock
        self.done: set[Job] = set()
        self.failures: list[str] = []
        self.ran = 0

    def ready(self) -> list[Job]:
        return [job for job in self._waiting if self._needs[job] <= self.done]

    def take(self, job: Job) -> bool:
        """Start it, or find it finished. False if another run holds it."""
        with ExitStack() as lock:
            try:
                lock.enter_context(_locked(job, self._exp, wait=False))
            except TimeoutError:
                if job not in self._held_elsewhere:
                    log.info("%s: another run is at work on it", job.name)
                self._held_elsewhere.add(job)
                return False
            self._waiting.remove(job)
            if reason := self._cache.why_stale(_unit(job, self._exp)):
                log.info("%s: starting (%s)", job.name, reason)
                future = self._pool.submit(_run, job, self._exp)
                self.running[future] = job, lock.pop_all()
            else:
                self.done.add(job)
        return True

    def collect(self) -> None:
        """Wait a moment for jobs to end."""
        if not self.running:
            time.sleep(_POLL_SECONDS)
        for future in wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done:
            job, lock = self.running.pop(future)
            lock.close()
            try:
                seconds = future.result()
            except BrokenExecutor:
                raise
            except Exception as error:
                failure = f"{job.name} failed: {cause_of(error)} (log: {_log_file(job, self._exp)})"
                log.error("%s", failure)
                self.failures.append(failure)
            else:
                self.done.add(job)
                self.ran += 1
                log.info("[%d/%d] %s took %.0f s", len(self.done), len(self._needs), job.name, seconds)


def _store(job: Job, path: Path) -> None:
    RESULT.write(path, **job.work())


def _unit(job: Job, exp: Path) -> Unit:
    result = result_path(exp, job.name)
    make = partial(_store, job, result)
    outputs = [result, *job.outputs]
    return Unit(job.name, make, job.inputs, outputs, job.options, job.revision, module=module_of(job.work))


def _log_file(job: Job, exp: Path) -> Path:
    return exp / "log" / f"{job.name}.log"


def _locked(job: Job, exp: Path, *, wait: bool = True) -> AbstractContextManager[bool]:
    return locked(exp / CACHE / "locks" / f"{job.name}.lock", f"run of {job.name}", wait=wait)


def _run(job: Job, exp: Path) -> float:
    start = time.monotonic()
    with logged(_log_file(job, exp)):
        StageCache(exp / CACHE).run(_unit(job, exp))
    return time.monotonic() - start


@contextmanager
def _pool(processes: int) -> Iterator[ProcessPoolExecutor]:
    """Libraries read their thread limits on import, so the workers must be born with them."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(processes, context, _start_worker, (lifeline,))
    try:
        yield pool
        pool.shutdown()
    except BrokenExecutor as error:
        raise InputError("a job was killed, perhaps for lack of memory; go on with fewer --jobs") from error
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _start_worker(lifeline: Connection) -> None:
    """The run holds the locks, so a worker ends as soon as the run does, even one that was killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger("plm").setLevel(logging.INFO)
    logging.getLogger("plm").propagate = False
