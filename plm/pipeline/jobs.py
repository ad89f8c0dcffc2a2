"""Jobs that each make one model or result, and a pool of single-thread processes that runs them."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from plm.errors import InputError
from plm.files.formats import Format
from plm.files.locks import locked
from plm.pipeline.recipe.cache import CACHE, StageCache, Unit, Work, cause_of
from plm.pipeline.workspace import logged
from plm.training.distributed import world_size

log = logging.getLogger(__name__)

RESULT = Format("job result", 1)

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_POLL_SECONDS = 1.0  # between looks at the jobs that another run holds


@dataclass(frozen=True, eq=False)
class Job(Work):
    """It is redone when its inputs, options or `code` change, or its result or outputs do."""

    name: str  # such as "large/swa"; the first part is its group
    work: Callable[[], Mapping[str, Any]]  # must pickle; what it returns is stored as the job's result
    inputs: Sequence[Path] = ()  # a job waits for those that write its inputs
    outputs: Sequence[Path] = ()  # besides the result
    options: Mapping[str, Any] = field(default_factory=dict)  # dataclasses, or what JSON can hold
    cost: float = 0.0  # roughly in seconds; only orders the jobs
    code: Sequence[str] = ()  # modules whose edits redo it; none for jobs that train for long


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
    with locked(_lock_file(job, exp), f"run of {job.name}"):
        if not is_finished(job, exp):
            StageCache(exp / CACHE).run(_unit(job, exp))
        return RESULT.read(result_path(exp, job.name))


def run_jobs(jobs: Sequence[Job], exp: Path, processes: int = 1) -> None:
    """Run those that are not finished, longest first. A failure stops only the jobs that wait for it."""
    if world_size() > 1:
        raise InputError("this recipe starts its own processes, so it cannot run under torchrun; use --jobs")
    needs = {job: {other for other in jobs if job.needs(other)} for job in jobs}
    waiting = sorted(jobs, key=lambda job: -job.cost - sum(j.cost for j in jobs if job in needs[j]))
    running: dict[Future[float], tuple[Job, FileLock]] = {}
    done: set[Job] = set()
    failed: dict[Job, str] = {}
    held_elsewhere: set[Job] = set()
    cache, ran = StageCache(exp / CACHE), 0
    with _pool(processes) as pool:
        while (ready := [job for job in waiting if needs[job] <= done]) or running:
            before = len(done)
            for job in ready:
                if len(running) == processes or len(done) > before:  # a longer job may now be ready
                    break
                if not (lock := _lock(job, exp)):
                    if job not in held_elsewhere:
                        log.info("%s: another run is at work on it", job.name)
                    held_elsewhere.add(job)
                    continue
                waiting.remove(job)
                if reason := cache.why_stale(_unit(job, exp)):
                    log.info("%s: starting (%s)", job.name, reason)
                    running[pool.submit(_run, job, exp)] = job, lock
                else:
                    lock.release()
                    done.add(job)
            if len(done) > before:
                continue
            if not running:
                time.sleep(_POLL_SECONDS)
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                job, lock = running.pop(future)
                lock.release()
                try:
                    log.info("[%d/%d] %s took %.0f s", len(done) + 1, len(jobs), job.name, future.result())
                    done.add(job)
                    ran += 1
                except BrokenExecutor:
                    raise
                except Exception as error:
                    failed[job] = f"{job.name} failed: {cause_of(error)} (log: {_log_file(job, exp)})"
                    log.error("%s", failed[job])
    if failed:
        others = len(jobs) - len(done) - 1
        raise InputError(next(iter(failed.values())) + f"; {others} more jobs are not done" * bool(others))
    log.info("   ran %d, skipped %d", ran, len(jobs) - ran)


def _store(job: Job, path: Path) -> None:
    RESULT.write(path, **job.work())


def _unit(job: Job, exp: Path) -> Unit:
    result = result_path(exp, job.name)
    make = partial(_store, job, result)
    return Unit(job.name, make, job.inputs, [result, *job.outputs], job.options, job.code)


def _log_file(job: Job, exp: Path) -> Path:
    return exp / "log" / f"{job.name}.log"


def _lock_file(job: Job, exp: Path) -> Path:
    return exp / CACHE / "locks" / f"{job.name}.lock"


def _lock(job: Job, exp: Path) -> FileLock | None:
    lock = FileLock(_lock_file(job, exp))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    return lock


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
