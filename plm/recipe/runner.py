"""Running one stage: its lock, its log, and those of its tasks that are not finished."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from plm.errors import InputError
from plm.files.contents import is_replaced_with
from plm.files.locks import locked
from plm.files.temporary import tidy_tree
from plm.recipe.experiment import LETTERS, Experiment
from plm.recipe.history import record
from plm.recipe.moving import follow_moved_corpus
from plm.recipe.remembering import is_unremembered
from plm.recipe.stages import STAGES, stage_tasks
from plm.recipe.stages.data import manifests_task
from plm.recipe.stages.download import download
from plm.recipe.untimed.files import ALIGNED
from plm.recipe.untimed.survey import survey
from plm.recipe.upgrade import expire_learnt_drafts, upgrade_stamps
from plm.report.options import NEW_WORDS, NEW_WORDS_LIFT, PRIVATE, REPORT
from plm.tasks.queue import Queue, TaskError
from plm.tasks.slurm import find_slurm
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task, cause_of, granting_cores
from plm.tasks.torchrun import is_main, world_size
from plm.tasks.workspace import claim_names, logged
from plm.training.distributed import on_main

log = logging.getLogger(__name__)


def claim_experiment(exp: Experiment) -> None:
    ours = (ALIGNED, "data", "features", "text", "pronunciations", "tokens.txt", "lang", "lm", "acoustic")
    reports = "RESULTS.md", REPORT, PRIVATE, NEW_WORDS, NEW_WORDS_LIFT
    results = *reports, "model", "scored-model", "rounds", "final", "frames"
    kept = exp.runs.name, exp.last_run.name
    claim_names(exp.folder, (*ours, "posteriors", "graphs", "decode", LETTERS, "log", *results, *kept))
    _check_sources(exp)


def _check_sources(exp: Experiment) -> None:
    """Refuse a file that the settings name, if a stage would replace it."""
    inside = [path for path in _named_paths(asdict(exp.recipe)) if path.resolve().is_relative_to(exp.folder)]
    for stage in STAGES[1:] if inside else ():
        outputs = [output for task in stage_tasks(exp, stage) for output in task.outputs]
        for path in inside:
            if any(map(partial(is_replaced_with, path.resolve()), outputs)):
                raise InputError(f"{path}: is an input, but stage {stage} writes it; name a copy of it")


def _named_paths(value: object) -> Iterator[Path]:
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _named_paths(inner)
    elif isinstance(value, Path | str) and Path(value).is_absolute():
        yield Path(value)


def run_stage(exp: Experiment, stage: str) -> None:
    if not is_main():
        _assist(exp, stage)
        return
    claim_experiment(exp)
    title = f"Stage {STAGES.index(stage)} ({stage})"
    log_file = exp.folder / "log" / f"{STAGES.index(stage)}-{stage}.log"
    try:
        with _locked(exp, "stage") as alone, logged(log_file):
            log.info("== %s", title)
            if not alone:
                log.warning("%s cannot be locked, so start no other run in it meanwhile", exp.folder)
            if stage == "download":
                download(exp)
            else:
                _run_tasks(exp, stage, alone)
    except TaskError as error:
        more = f"; {error.left} more tasks are not done" if error.left else ""
        raise InputError(
            f"{title} failed in {error.task.name}: {error.failure}{more} (log: {log_file})"
        ) from error
    except Exception as error:
        raise InputError(f"{title} failed: {cause_of(error)} (log: {log_file})") from error
    _call_in(None)


def _call_in(name: str | None) -> str | None:
    """Under torchrun, the first process names a task for all to work on, or None at the stage's end."""
    return on_main(lambda: name)


def _make_with_all(task: Task) -> None:
    _call_in(task.name)
    task.make()


def _assist(exp: Experiment, stage: str) -> None:
    while name := _call_in(None):
        with granting_cores(exp.cores):
            next(task for task in stage_tasks(exp, stage) if task.name == name).make()


def _run_tasks(exp: Experiment, stage: str, alone: bool) -> None:
    start = time.monotonic()
    if slurm := find_slurm(exp.folder, exp.cores):
        slurm.await_earlier_jobs()
    tidy_tree(exp.folder, alone=alone)
    upgrade_stamps(exp)
    follow_moved_corpus(exp)
    if stage == "data":
        if not expire_learnt_drafts(exp) and exp.model_only and is_unremembered(exp):
            record(exp)
        survey(exp, manifests_task(exp))
    tasks = stage_tasks(exp, stage)
    if notice := {"data": exp.bible_notice, "graphs": exp.k2_notice}.get(stage):
        log.warning("%s", notice)
    if stage == "data" and exp.untranscribed_notice:
        log.warning("%s", exp.untranscribed_notice)
    if stage == "data" and exp.early_words_notice:
        log.info("%s", exp.early_words_notice)
    _check_earlier_stages(exp, stage, tasks)
    if world_size() > 1:
        tasks = [
            replace(task, make=partial(_make_with_all, task)) if task.distributed else task for task in tasks
        ]
    ran = Queue(tasks, exp.folder, slurm, cores=exp.cores).run()
    if stage == "data" and not exp.has_early_words:
        exp.orthography.write_draft(exp.worked_out)
    log.info("   ran %d, skipped %d, in %.0f s", ran, len(tasks) - ran, time.monotonic() - start)


def _check_earlier_stages(exp: Experiment, stage: str, tasks: list[Task]) -> None:
    """A run may start at any stage, on files edited by hand too, but not on files that are missing."""
    needed = {path for task in tasks for path in (*task.inputs, *task.derived)}
    stamps, warned = Stamps(exp.folder / CACHE), False
    for number, earlier in enumerate(STAGES[1 : STAGES.index(stage)], 1):
        for task in stage_tasks(exp, earlier):
            if not (used := [p for p in needed if any(map(p.is_relative_to, task.outputs))]):
                continue
            if missing := [path for path in used if not path.exists()]:
                raise InputError(
                    f"{min(missing)} is missing; run stage {number} ({earlier}) with these options"
                )
            if not warned and (reason := stamps.why_stale(task)):
                log.warning("Using %s as it is, though stage %d would redo it: %s", task.name, number, reason)
                warned = True


@contextmanager
def run_locked(exp: Experiment) -> Iterator[None]:
    """Keep other runs of several stages out of the folder, as run.sh does."""
    claim_experiment(exp)
    with _locked(exp, "run") if is_main() else nullcontext():
        yield


def _locked(exp: Experiment, kind: str) -> AbstractContextManager[bool]:
    return locked(exp.folder / CACHE / f"{kind}.lock", f"{kind} in {exp.folder}")
