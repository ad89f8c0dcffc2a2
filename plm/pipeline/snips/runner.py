"""Running the SNIPS recipe's stages."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.pipeline.jobs import Job, is_finished, read_result, run_jobs
from plm.pipeline.report.options import REPORT
from plm.pipeline.snips.lattices import decoding_jobs
from plm.pipeline.snips.report import write_report
from plm.pipeline.snips.results import results_page
from plm.pipeline.snips.settings import Study
from plm.pipeline.snips.sources import check_packages, corpus_file, download, find_espeak
from plm.pipeline.snips.speech import speech_jobs
from plm.pipeline.snips.systems import authors_jobs, system_jobs
from plm.pipeline.snips.text import SPLITS, TextFolder, prepare_text
from plm.pipeline.studies import run_stages, with_needs
from plm.pipeline.workspace import claim_names

log = logging.getLogger(__name__)

DOWNLOAD, TEXT, SPEECH, LATTICES, SYSTEMS, AUTHORS, RESULTS = STAGES = range(7)
PAGE = "RESULTS.md"


def run_study(
    study: Study,
    exp: Path,
    downloads: Path,
    stages: range = STAGES,
    *,
    only: Sequence[str] = (),
    processes: int = 1,
) -> None:
    """`only` holds patterns of job names. Stages 2 to 5 share one pool, so that no core waits."""
    check_packages()
    claim_names(
        exp, ("text", "speech", "decoder", "lattices", "lm", "models", "results", "log", PAGE, REPORT)
    )
    if DOWNLOAD in stages:
        log.info("== Stage 0 (download)")
        download(downloads, corpus=not study.corpus_dir)
    if stages[-1] == DOWNLOAD:
        return
    corpus, text = study.corpus_dir or downloads / "corpus", TextFolder(exp / "text")
    files = {split: corpus_file(corpus, f"text/{split}") for split in SPLITS}
    work = partial(prepare_text, files, text, study.text)
    first = Job("text", work, [*files.values()], [text.path], {"text": study.text}, revision=None)
    if TEXT in stages:
        log.info("== Stage 1 (text)")
        run_jobs([first], exp)
    elif not is_finished(first, exp):
        raise InputError(f"{text.path} is missing or from other settings; run from stage 1")
    if stages[-1] == TEXT:
        return
    jobs = {
        SPEECH: list(speech_jobs(text, exp, find_espeak(downloads), study.speech)),
        LATTICES: list(decoding_jobs(text, exp, study.decoding)),
        SYSTEMS: list(system_jobs(study, text, exp)),
        AUTHORS: list(authors_jobs(study, corpus, exp)),
    }
    every = run_stages("speech and models", jobs, stages, only, exp, processes)
    if RESULTS in stages:
        log.info("== Stage 6 (results)")
        _write_results(study, [first, *every], exp)


def _write_results(study: Study, jobs: Sequence[Job], exp: Path) -> None:
    stale = {job for job in jobs if not is_finished(job, exp)}
    left = [job.name for job in jobs if stale.intersection(with_needs([job], jobs))]
    if left:
        log.warning(
            "%d jobs, such as %s, are not done with these settings and are left out", len(left), left[0]
        )
    results = {job.name: read_result(exp, job.name) or {} for job in jobs if job.name not in left}
    with atomic_write(exp / PAGE) as file:
        file.write(results_page(study, results))
    write_report(study, results, exp)
    log.info("Report: %s", exp / REPORT)
