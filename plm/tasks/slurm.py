"""Workers that are Slurm's job arrays, through submitit. PLM_SLURM turns this on; see cmd.sh."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.tasks.digests import digest_of
from plm.tasks.slurm_job import SlurmJob, cause_file
from plm.tasks.task import Failure, Task
from plm.tasks.torchrun import world_size

log = logging.getLogger(__name__)

_RESERVED = ("array", "job-name", "output", "error", "ntasks", "ntasks-per-node", "wait", "wrap")
_UNFOLLOWABLE = ("parsable", "quiet", "test-only", "clusters")  # the job's id or its state would be hidden
_GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task")
# sbatch's variables are SBATCH_ and the option's name in capitals, but for these.
_VARIABLES = {"array": "ARRAY_INX", "time": "TIMELIMIT", "mem": "MEM_PER_NODE"}
_LAST_WORDS = re.compile(r"^(slurmstepd.*error.*|.*error: .*(\*\*\*|oom.kill).*)$", re.MULTILINE)
_POLL_SECONDS = 0.25, 30.0  # at first, and after a long wait
_SILENT_SECONDS = 600  # for which the controller may fail to answer
_MOST_NAMED = 32  # the jobs of a larger array are logged in one line
_MOST_IN_ARRAY = 1000  # Slurm's default limit
_FILE_SECONDS = 15  # for a job's last file to show on this machine

Options = Mapping[str, str | bool]


def uses_slurm() -> bool:
    return bool(_options("PLM_SLURM") or _options("PLM_SLURM_GPU"))


def _options(variable: str) -> dict[str, str | bool]:
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"{variable}: {error}") from error
    options: dict[str, str | bool] = {}
    for before, word in zip(["", *words], words, strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            options[name] = value if equals else True
        elif before.startswith("--") and "=" not in before and not word.startswith("-"):
            options[before[2:]] = word
        else:
            raise InputError(f"{variable}: expected long options of sbatch, such as --time=60, not {word!r}")
    for name, given in options.items():
        if name in _RESERVED:
            raise InputError(f"{variable}: plm sets --{name} itself; leave it out")
        if name in _UNFOLLOWABLE:
            raise InputError(f"{variable}: plm cannot follow jobs that have --{name}; leave it out")
        if name in ("nodes", "cpus-per-task"):
            _count(str(given), f"{variable}: --{name}")
    return options


def _count(text: str, place: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise InputError(f"{place} takes a whole number above 0, not {text!r}")
    return int(text)


def _asks_for_gpus(options: Options) -> bool:
    """--gres also serves for other things, such as scratch space, and a count may be 0."""
    resources = [name for name in str(options.get("gres", "")).split(",") if "gpu" in name.split(":")]
    counts = [str(options[name]) for name in _GPU_OPTIONS if name in options]
    return any(request.split(":")[-1] != "0" for request in resources + counts)


def _sbatch_variables(options: Options) -> dict[str, str]:
    """The user's, without those that would overrule an option, as any variable overrules a job's script."""
    names = (*options, *_RESERVED, *_UNFOLLOWABLE)
    taken = {f"SBATCH_{_VARIABLES.get(name) or name.upper().replace('-', '_')}" for name in names}
    kept = (name for name in os.environ if name.startswith(("SLURM_CONF", "SBATCH_")) and name not in taken)
    return {name: os.environ[name] for name in kept}


def _command(*words: str) -> subprocess.CompletedProcess[str]:
    """Without the variables by which a user filters squeue or scancel, since they might hide our jobs."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(words, capture_output=True, text=True, errors="replace", env=kept)


def find_slurm(folder: Path, cores: int = 1, at_once: int | None = None) -> "Slurm | None":
    """Workers for the tasks of `folder`, or None where work is to be done on this machine.

    cores: of each job, unless the user's options say otherwise.
    at_once: the most jobs of one array that run at a time.
    """
    plain, training = _options("PLM_SLURM"), _options("PLM_SLURM_GPU")
    if not uses_slurm():
        return None
    if world_size() > 1:
        raise InputError("with PLM_SLURM, each training job starts torchrun itself; take torchrun out")
    if missing := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
        raise InputError(f"PLM_SLURM is set, but there is no {missing[0]} here; unset it to work locally")
    if found := re.search(r"[%\\]", str(folder)):
        raise InputError(f"{folder}: Slurm misreads {found[0]} in a log's path; choose another folder")
    training = plain | training
    processes = "gpu" if _asks_for_gpus(training) else "1"
    if given := os.environ.get("PLM_SLURM_PROCESSES"):
        processes = str(_count(given, "PLM_SLURM_PROCESSES"))
    return Slurm(folder, cores, at_once, plain | {"nodes": "1"}, training, processes)


@dataclass
class Slurm:
    """The tasks that start together are submitted as one array. Their logs are in `log/slurm` in `folder`."""

    folder: Path
    cores: int
    at_once: int | None
    plain: Options
    training: Options
    processes: str  # of torchrun, on each node
    _unsent: list[Task] = field(default_factory=list)
    _jobs: dict[str, tuple[Task, Any]] = field(default_factory=dict)  # by Slurm's id
    _began: float = field(default_factory=time.monotonic)

    @property
    def _name(self) -> str:
        """The name of every job of this folder, whichever run submitted it."""
        return f"plm-{digest_of(self.folder)[:10]}"

    def await_earlier_jobs(self) -> None:
        """The jobs of a run that was killed go on, and their work counts."""
        if queued := self._queued():
            log.warning("Waiting for the jobs of an earlier run; `scancel --name %s` ends them", self._name)
        while queued:
            self._pause()
            queued &= self._queued()

    def has_room(self) -> bool:
        return True

    def start(self, task: Task) -> None:
        self._unsent.append(task)

    def collect(self) -> list[tuple[Task, Failure | None]]:
        for distributed in (False, True):
            tasks = [task for task in self._unsent if task.distributed == distributed]
            for first in range(0, len(tasks), _MOST_IN_ARRAY):
                self._send(tasks[first : first + _MOST_IN_ARRAY])
        self._unsent = []
        self._pause()
        ended = [self._jobs.pop(key) for key in sorted(self._jobs.keys() - self._queued())]
        deadline = time.monotonic() + _FILE_SECONDS
        return [(task, _failure(job, deadline)) for task, job in ended]

    def close(self) -> None:
        if self._jobs:
            _command("scancel", *self._jobs)

    def _send(self, tasks: Sequence[Task]) -> None:
        jobs, self._began = self._submit(tasks), time.monotonic()
        for task, job in zip(tasks, jobs, strict=True):
            self._jobs[job.job_id] = task, job
            if len(tasks) <= _MOST_NAMED:
                log.info("%s: job %s (log: %s)", task.name, job.job_id, job.task(0).paths.stdout)
        if len(tasks) > _MOST_NAMED:
            log.info("Submitted jobs %s to %s (logs: %s)", jobs[0].job_id, jobs[-1].job_id, self._logs)

    @property
    def _logs(self) -> Path:
        return self.folder / "log" / "slurm"

    def _submit(self, tasks: Sequence[Task]) -> list[Any]:
        import submitit  # here, since it needs Unix

        options = dict(self.training if tasks[0].distributed else self.plain)
        cores, nodes = int(options.pop("cpus-per-task", self.cores)), int(options.pop("nodes", 1))
        # submitit's own warning of the time limit, USR2, kills a short job before its handler is set.
        options.setdefault("signal", "CONT@60")
        executor = submitit.SlurmExecutor(self._logs)
        executor.update_parameters(
            job_name=self._name,
            nodes=nodes,
            ntasks_per_node=1,
            cpus_per_task=cores,
            # Some versions of srun do not inherit the cores. A failed node must not leave the others waiting.
            srun_args=[f"--cpus-per-task={cores}", "--kill-on-bad-exit=1"],
            setup=["export PYTHONSAFEPATH=1"],  # submitit and torchrun would import from the working folder
            array_parallelism=self.at_once or len(tasks),
            time=None,
            wckey=None,
            stderr_to_stdout=True,
            additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
        )
        processes = self.processes if tasks[0].distributed else None
        cluster = _sbatch_variables(options)
        try:
            with submitit.helpers.clean_env():  # of the allocation that this run may itself be in
                os.environ.update(cluster)
                return executor.submit_array(
                    [SlurmJob(task, self.folder, cores, processes) for task in tasks]
                )
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"Slurm refused the jobs ({cause}); check PLM_SLURM") from error

    def _queued(self) -> set[str]:
        """From squeue, since submitit's own watch needs an accounting database to see a job die."""
        options, start = ["--all", "--noheader", "--array", "--format=%i", f"--name={self._name}"], None
        while (done := _command("squeue", *options)).returncode:
            cause = " ".join(done.stderr.split())
            start = start or time.monotonic()
            if "Unable to contact" not in cause and "timed out" not in cause:
                raise InputError(f"cannot ask Slurm: {cause}")
            if time.monotonic() - start > _SILENT_SECONDS:
                raise InputError(f"Slurm does not answer: {cause}")
            log.warning("%s; trying again", cause)
            time.sleep(_POLL_SECONDS[1])
        return set(done.stdout.split())

    def _pause(self) -> None:
        shortest, longest = _POLL_SECONDS
        time.sleep(min(max((time.monotonic() - self._began) / 50, shortest), longest))


def _failure(job: Any, deadline: float) -> Failure | None:
    """Why a job that has left the queue failed. Its last file may take until `deadline` to show here."""
    first = job.task(0)
    folder, result = first.paths.folder, first.paths.result_pickle
    cause = cause_file(folder, job.job_id)
    while not (found := {result, cause} & set(folder.iterdir())):  # listing refreshes NFS's cache
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS[0])
    if result in found and not first.exception():
        return None
    said = _text(cause)
    return Failure(said or _last_words(first.paths.stdout), first.paths.stdout, not said, job.job_id)


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""


def _last_words(path: Path) -> str:
    said = _LAST_WORDS.search(_text(path))
    return said[0] if said else "it was stopped, perhaps by a cancellation or a limit on time, memory or disk"
