"""Running the multilingual recipe's stages."""

import logging
from collections.abc import Sequence
from pathlib import Path

from plm.pipeline.jobs import Job, is_finished, run_jobs
from plm.pipeline.multilingual.models import base_job, curve_jobs, lm_folder, pooled_jobs
from plm.pipeline.multilingual.recognition import recognition_jobs
from plm.pipeline.multilingual.results import PAGE, PLOT, write_results
from plm.pipeline.multilingual.settings import Study
from plm.pipeline.multilingual.sources import download, find_sources, text_jobs
from plm.pipeline.report.options import REPORT
from plm.pipeline.studies import run_stages
from plm.pipeline.workspace import claim_names

log = logging.getLogger(__name__)

DOWNLOAD, TEXT, POOLED, ADAPTATION, RECOGNITION, RESULTS = STAGES = range(6)


def run_study(
    study: Study,
    exp: Path,
    downloads: Path,
    stages: range = STAGES,
    *,
    only: Sequence[str] = (),
    processes: int = 1,
) -> None:
    """`only` holds patterns of job names. Stages 2 to 4 share one pool, so that no core waits."""
    sources = find_sources(study, downloads)
    claim_names(exp, ("text", "lm", "recognition", "results", "log", PAGE, PLOT, REPORT))
    if DOWNLOAD in stages:
        log.info("== Stage 0 (download)")
        download(sources, downloads)
    if TEXT in stages:
        log.info("== Stage 1 (text)")
        run_jobs(list(text_jobs(study, sources, exp)), exp, processes)
    if stages[-1] <= TEXT:
        return
    if RECOGNITION in stages and not study.tasks:
        log.info("Stage 4 (recognition) is skipped: no posteriors are given; see --posteriors")
    every = run_stages("models", _model_jobs(study, exp), stages, only, exp, processes)
    if RESULTS in stages:
        log.info("== Stage 5 (results)")
        if left := [job.name for job in every if not is_finished(job, exp)]:
            log.warning("%d jobs, such as %s, have no result, or one from other options", len(left), left[0])
        write_results(study, exp)
        log.info("Report: %s", exp / REPORT)


def _model_jobs(study: Study, exp: Path) -> dict[int, list[Job]]:
    base = lm_folder(exp, "base")
    recognition = (recognition_jobs(task, base, exp, study.recognition_lm) for task in study.tasks)
    return {
        RECOGNITION: [job for jobs in recognition for job in jobs],
        POOLED: list(pooled_jobs(study, exp)),
        ADAPTATION: [base_job(study, exp), *curve_jobs(study, exp)],
    }
