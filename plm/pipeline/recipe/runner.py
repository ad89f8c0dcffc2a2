"""Running one stage: its lock, its log, and those of its units that are not finished."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from plm.errors import InputError
from plm.files.asides import tidy_tree
from plm.files.locks import locked
from plm.pipeline.recipe.cache import CACHE, StageCache, Unit, cause_of
from plm.pipeline.recipe.download import download
from plm.pipeline.recipe.experiment import LETTERS, Experiment
from plm.pipeline.recipe.slurm import Slurm, find_slurm
from plm.pipeline.recipe.stages import STAGES, stage_units
from plm.pipeline.recipe.upgrade import upgrade_stamps
from plm.pipeline.report.options import NEW_WORDS, REPORT
from plm.pipeline.workspace import claim_names, logged
from plm.training.distributed import is_main, on_main

log = logging.getLogger(__name__)


def claim_folder(exp: Experiment) -> None:
    ours = ("data", "features", "text", "pronunciations", "tokens.txt", "lang", "lm", "acoustic")
    results = "RESULTS.md", REPORT, NEW_WORDS, "model"
    claim_names(exp.folder, (*ours, "posteriors", "graphs", "decode", LETTERS, "log", *results))


def run_stage(exp: Experiment, stage: str) -> None:
    if not is_main():
        _assist(exp, stage)
        return
    claim_folder(exp)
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
                _run_units(exp, stage, alone)
    except Exception as error:
        place = "".join(getattr(error, "__notes__", [])[-1:])
        raise InputError(f"{title} failed{place}: {cause_of(error)} (log: {log_file})") from error
    _call_in(None)


def _call_in(name: str | None) -> str | None:
    """Under torchrun, the first process names a unit for all to work on, or None at the stage's end."""
    return on_main(lambda: name)


def _assist(exp: Experiment, stage: str) -> None:
    while name := _call_in(None):
        next(unit for unit in stage_units(exp, stage) if unit.name == name).make()


def _run_units(exp: Experiment, stage: str, alone: bool) -> None:
    start = time.monotonic()
    if slurm := find_slurm(exp):
        slurm.await_earlier_jobs()
    tidy_tree(exp.folder, alone=alone)
    upgrade_stamps(exp)
    cache, units = StageCache(exp.folder / CACHE), stage_units(exp, stage)
    if notice := {"data": exp.bible_notice, "graphs": exp.k2_notice}.get(stage):
        log.warning("%s", notice)
    _check_earlier_stages(exp, stage, units, cache)
    ran = _run_in_waves(stage, units, cache, slurm)
    log.info("   ran %d, skipped %d, in %.0f s", ran, len(units) - ran, time.monotonic() - start)


def _run_in_waves(stage: str, units: list[Unit], cache: StageCache, slurm: Slurm | None) -> int:
    """Return how many ran. Without Slurm there is one wave. A failed job stops only what needs it."""
    waiting, ran = list(enumerate(units, 1)), 0
    failed: dict[str, str] = {}
    while waiting:
        wave, jobs, waiting = waiting, list[Unit](), []
        unfinished = [unit for unit in units if unit.name in failed]
        for number, unit in wave:
            if any(map(unit.needs, unfinished)):
                waiting.append((number, unit))
                unfinished.append(unit)
                continue
            try:
                if reason := cache.why_stale(unit):
                    log.info("[%d/%d] %s: starting (%s)", number, len(units), unit.name, reason)
                    ran += 1
                    if slurm and (unit.heavy or unit.together):
                        jobs.append(unit)
                        unfinished.append(unit)
                        continue
                    if unit.together:
                        _call_in(unit.name)
                    cache.run(unit)
            except Exception as error:
                error.add_note(f" in {unit.name}")
                raise
        if not (slurm and jobs):
            break
        failed |= slurm.run(stage, jobs)
    if failed:
        first, *others = failed
        failure = InputError(failed[first] + f"; {', '.join(others)} failed too" * bool(others))
        failure.add_note(f" in {first}")
        raise failure
    return ran


def _check_earlier_stages(exp: Experiment, stage: str, units: list[Unit], cache: StageCache) -> None:
    """A run may start at any stage, on files edited by hand too, but not on files that are missing."""
    needed = {path for unit in units for path in (*unit.inputs, *unit.derived)}
    warned = False
    for number, earlier in enumerate(STAGES[1 : STAGES.index(stage)], 1):
        for unit in stage_units(exp, earlier):
            if not (used := [p for p in needed if any(map(p.is_relative_to, unit.outputs))]):
                continue
            if missing := [path for path in used if not path.exists()]:
                raise InputError(
                    f"{min(missing)} is missing; run stage {number} ({earlier}) with these options"
                )
            if not warned and (reason := cache.why_stale(unit)):
                log.warning("Using %s as it is, though stage %d would redo it: %s", unit.name, number, reason)
                warned = True


@contextmanager
def run_locked(exp: Experiment) -> Iterator[None]:
    """Keep other runs of several stages out of the folder, as run.sh does."""
    claim_folder(exp)
    with _locked(exp, "run") if is_main() else nullcontext():
        yield


def _locked(exp: Experiment, kind: str) -> AbstractContextManager[bool]:
    return locked(exp.folder / CACHE / f"{kind}.lock", f"{kind} in {exp.folder}")
