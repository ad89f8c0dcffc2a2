"""A command's recordings or utterances, done in shards: here, in a pool of processes, or as a Slurm array.

The shards depend on the items alone, and their results come back in order, so the output is the same
wherever they run. Shards that ran elsewhere are kept until all are done, so that a second run adds the rest.
"""

import json
import logging
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import accumulate, groupby
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

from plm.errors import InputError
from plm.files.atomic import atomic_folder, atomic_write
from plm.files.folders import find_files
from plm.files.lines import read_lines
from plm.files.locks import sole_writer
from plm.files.reads import reservations, watching_reads
from plm.files.temporary import scratch_folder
from plm.tasks.collector import spare_the_collector
from plm.tasks.cores import check_jobs, usable_cores
from plm.tasks.digests import digest_of
from plm.tasks.pool import Pool, thread_limits
from plm.tasks.queue import Queue, TaskError, Workers
from plm.tasks.slurm import find_slurm, uses_slurm
from plm.tasks.stamps import CACHE
from plm.tasks.task import Task, granting_cores
from plm.version import __version__

log = logging.getLogger(__name__)


_SHARD_SECONDS = 600  # of audio
_FEWEST_SHARDS = 16  # so that a few cores finish at about the same time
_MOST_SHARDS = 500  # clusters limit how many jobs a user may queue
_WARNINGS, _RESULTS = "warnings.json", "results.jsonl"

_opened: dict[str, Callable[[Any], Iterable[Any]]] = {}  # in a worker: what its first shard loaded


class Item[Value](NamedTuple):
    """An item is never divided. It may be a recording."""

    value: Value  # it must pickle
    seconds: float  # of audio, roughly
    files: Sequence[Path] = ()  # those that only this item reads


class ShardWork[Value, Result](ABC):
    """What a command does to each shard. It must pickle."""

    @abstractmethod
    def settings(self) -> Sequence[Any]:
        """Return all that the results depend on beside the items. A Path stands for its files' state."""

    @abstractmethod
    def open(self, stack: ExitStack) -> Callable[[Sequence[Value]], Iterable[Result]]:
        """Load the models, and return the function that does a shard with `task_cores()` cores."""

    def write(self, results: Iterable[Result], folder: Path) -> None:
        """Store a shard's results for `read`. By default they are what JSON can hold."""
        with atomic_write(folder / _RESULTS) as file:
            file.writelines(json.dumps(result) + "\n" for result in results)

    def read(self, folder: Path) -> Iterable[Result]:
        return (json.loads(line) for _, line in read_lines(folder / _RESULTS) if line)


def split_into_shards[Value](items: Sequence[Item[Value]]) -> list[list[Item[Value]]]:
    """Return runs of neighbours that hold about equal amounts of audio."""
    lengths = [max(item.seconds, 0.01) for item in items]
    total = sum(lengths)
    count = min(max(round(total / _SHARD_SECONDS), _FEWEST_SHARDS), _MOST_SHARDS)
    middles = (end - length / 2 for end, length in zip(accumulate(lengths), lengths, strict=True))
    numbered = zip((int(count * middle / total) for middle in middles), items, strict=True)
    return [[item for _, item in shard] for _, shard in groupby(numbered, key=lambda pair: pair[0])]


@contextmanager
def shard_results[Value, Result](
    work: ShardWork[Value, Result],
    items: Sequence[Item[Value]],
    place: Path | None,
    jobs: int | None,
    *,
    names: Sequence[str | Path] = (),
) -> Iterator[Iterator[Result]]:
    """Yield the results of all items, in order. Write the command's output within the block.

    place: the folder in which shards wait, under a hidden name. None if the output is no file.
    jobs: processes with one core each, or on Slurm the most jobs at a time. With None, this process does
        the work with as many threads as its libraries choose.
    names: those that tell this command from others in `place`, such as its output's. A later run with the
        same names takes over what this one leaves, even if its options or recordings have changed.
    """
    if jobs is not None:
        check_jobs(jobs)
    shards = split_into_shards(items)
    on_slurm = len(shards) > 1 and uses_slurm()
    processes = min(jobs or 1, len(shards))
    with ExitStack() as stack:
        if not on_slurm and processes <= 1:
            stack.enter_context(thread_limits(jobs) if jobs else nullcontext())
            stack.enter_context(granting_cores(jobs or usable_cores()))
            do = work.open(stack)
            yield (result for shard in shards for result in do([item.value for item in shard]))
            return
        if not (lasting := bool(place or on_slurm)):
            place = stack.enter_context(scratch_folder())
        name = digest_of([type(work).__name__, *map(os.path.realpath, names)])[:10]
        folder = (place or Path()).resolve() / f".plm-shards-{name}"
        stack.enter_context(sole_writer(folder))
        folder.mkdir(0o700, exist_ok=True)  # the output may be private
        stack.callback(_leave, folder, lasting)
        if slurm := find_slurm(folder, at_once=jobs) if on_slurm else None:
            with ExitStack() as trial:  # a wrong model is refused once, and a hub's is fetched once
                work.open(trial)
            slurm.await_earlier_jobs()
        tasks = _tasks(work, shards, folder)
        _run(tasks, folder, slurm or Pool(folder, processes, (jobs or 1) // processes))
        yield _stored_results(work, [task.outputs[0] for task in tasks])
        shutil.rmtree(folder)


def _leave(folder: Path, lasting: bool) -> None:
    """Say where the shards of an unfinished command are, since they hold what speakers said."""
    if lasting and (folder / CACHE / "stamps").exists():
        log.warning("Finished shards wait in %s; the same command does the rest, and removes them", folder)
    elif not (folder / "log" / "slurm").exists():  # which the failure names
        shutil.rmtree(folder, ignore_errors=True)


def _tasks[Value](work: ShardWork[Value, Any], shards: list[list[Item[Value]]], folder: Path) -> list[Task]:
    """Files count by their size and time, since reading an archive for its digest would take hours."""
    common = digest_of([__version__, [_state(value) for value in work.settings()]])
    tasks, reserved = [], reservations()
    for number, shard in enumerate(shards, 1):
        out, values = folder / "shard" / str(number), [item.value for item in shard]
        own = digest_of([values, [_state(file) for item in shard for file in item.files]])
        make = partial(_do_shard, work, common, values, out, reserved)
        cost = sum(item.seconds for item in shard)
        options = {"settings": common, "items": own}
        tasks.append(Task(f"shard/{number}", make, [], [out], options, revision=1, heavy=True, cost=cost))
    return tasks


def _state(value: Any) -> Any:
    if not (isinstance(value, Path) and value.exists()):
        return value
    files = find_files(value) if value.is_dir() else [value]
    return [(file, (status := file.stat()).st_size, status.st_mtime_ns) for file in files if file.exists()]


def _run(tasks: list[Task], folder: Path, workers: Workers) -> None:
    try:
        ran = Queue(tasks, folder, workers, alike=True).run()
    except TaskError as error:
        if error.failure.job or error.failure.killed:
            raise
        raise InputError(error.failure.cause) from error
    if ran < len(tasks):
        log.info("%d of the %d shards were done by an earlier run", len(tasks) - ran, len(tasks))


def _do_shard[Value](
    work: ShardWork[Value, Any], key: str, values: list[Value], out: Path, reserved: list[tuple[Path, str]]
) -> None:
    warnings = BufferingHandler(capacity=1 << 62)
    warnings.setLevel(logging.WARNING)
    logging.getLogger("plm").addHandler(warnings)
    try:
        if key not in _opened:
            spare_the_collector()
            with watching_reads(reserved):  # the command's output may be one of the model's files
                _opened[key] = work.open(ExitStack())  # it stays open until the worker ends
        with atomic_folder(out, marker=_WARNINGS) as aside:
            work.write(_opened[key](values), aside)
            (aside / _WARNINGS).write_text(json.dumps([record.getMessage() for record in warnings.buffer]))
    finally:
        logging.getLogger("plm").removeHandler(warnings)


def _stored_results[Result](work: ShardWork[Any, Result], folders: list[Path]) -> Iterator[Result]:
    said: set[str] = set()
    for folder in folders:
        for warning in json.loads((folder / _WARNINGS).read_bytes()):
            if warning not in said:
                log.warning("%s", warning)
            said.add(warning)
        yield from work.read(folder)
