"""Running the multilingual recipe's stages."""

import logging
from collections.abc import Sequence
from pathlib import Path

from plm.report.options import REPORT
from plm.studies.multilingual.models import base_task, curve_tasks, lm_folder, pooled_tasks
from plm.studies.multilingual.recognition import recognition_tasks
from plm.studies.multilingual.results import PAGE, PLOT, write_results
from plm.studies.multilingual.settings import MultilingualStudy
from plm.studies.multilingual.sources import download, find_sources, text_tasks
from plm.studies.stages import run_stages
from plm.studies.study_tasks import is_finished, run_tasks
from plm.tasks.task import Task
from plm.tasks.workspace import claim_names

log = logging.getLogger(__name__)

DOWNLOAD, TEXT, POOLED, ADAPTATION, RECOGNITION, RESULTS = STAGES = range(6)


def run_study(
    study: MultilingualStudy,
    exp: Path,
    downloads: Path,
    stages: range = STAGES,
    *,
    only: Sequence[str] = (),
    processes: int = 1,
) -> None:
    """`only` holds patterns of task names. Stages 2 to 4 share one pool, so that no core waits."""
    sources = find_sources(study, downloads)
    claim_names(exp, ("text", "lm", "recognition", "results", "log", PAGE, PLOT, REPORT))
    if DOWNLOAD in stages:
        log.info("== Stage 0 (download)")
        download(sources, downloads)
    if TEXT in stages:
        log.info("== Stage 1 (text)")
        run_tasks(list(text_tasks(study, sources, exp)), exp, processes)
    if stages[-1] <= TEXT:
        return
    if RECOGNITION in stages and not study.speech_tests:
        log.info("Stage 4 (recognition) is skipped: no posteriors are given; see --posteriors")
    every = run_stages("models", _model_tasks(study, exp), stages, only, exp, processes)
    if RESULTS in stages:
        log.info("== Stage 5 (results)")
        if left := [task.name for task in every if not is_finished(task, exp)]:
            log.warning("%d tasks, such as %s, have no result, or one from other options", len(left), left[0])
        write_results(study, exp)
        log.info("Report: %s", exp / REPORT)


def _model_tasks(study: MultilingualStudy, exp: Path) -> dict[int, list[Task]]:
    base = lm_folder(exp, "base")
    recognition = (recognition_tasks(test, base, exp, study.recognition_lm) for test in study.speech_tests)
    return {
        RECOGNITION: [task for tasks in recognition for task in tasks],
        POOLED: list(pooled_tasks(study, exp)),
        ADAPTATION: [base_task(study, exp), *curve_tasks(study, exp)],
    }
