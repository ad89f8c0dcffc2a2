"""Running the SNIPS recipe's stages."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.report.options import PRIVATE, REPORT
from plm.studies.snips.lattices import decoding_tasks
from plm.studies.snips.report import write_report
from plm.studies.snips.results import results_page
from plm.studies.snips.settings import SnipsStudy
from plm.studies.snips.sources import check_packages, corpus_file, download, find_espeak
from plm.studies.snips.speech import speech_tasks
from plm.studies.snips.systems import authors_tasks, system_tasks
from plm.studies.snips.text import SPLITS, SnipsTexts, prepare_snips_text
from plm.studies.stages import run_stages
from plm.studies.study_tasks import is_finished, read_result, rewrite_pages, run_tasks, study_task
from plm.tasks.task import Task, find_needs, with_needs
from plm.tasks.workspace import claim_names

log = logging.getLogger(__name__)

DOWNLOAD, TEXT, SPEECH, LATTICES, SYSTEMS, AUTHORS, RESULTS = STAGES = range(7)
PAGE = "RESULTS.md"


def run_study(
    study: SnipsStudy,
    exp: Path,
    downloads: Path,
    stages: range = STAGES,
    *,
    only: Sequence[str] = (),
    processes: int = 1,
) -> None:
    """`only` holds patterns of task names. Stages 2 to 5 share one pool, so that no core waits."""
    check_packages()
    claim_names(
        exp,
        ("text", "speech", "decoder", "lattices", "lm", "models", "results", "log", PAGE, REPORT, PRIVATE),
    )
    if DOWNLOAD in stages:
        log.info("== Stage 0 (download)")
        download(downloads, corpus=not study.corpus_dir)
    if stages[-1] == DOWNLOAD:
        return
    corpus, text = study.corpus_dir or downloads / "corpus", SnipsTexts(exp / "text")
    files = {split: corpus_file(corpus, f"text/{split}") for split in SPLITS}
    work = partial(prepare_snips_text, files, text, study.text)
    first = study_task(exp, "text", work, [*files.values()], [text.path], {"text": study.text}, revision=None)
    if TEXT in stages:
        log.info("== Stage 1 (text)")
        run_tasks([first], exp)
    elif not is_finished(first, exp):
        raise InputError(f"{text.path} is missing or from other settings; run from stage 1")
    if stages[-1] == TEXT:
        return
    tasks = {
        SPEECH: list(speech_tasks(text, exp, find_espeak(downloads), study.speech)),
        LATTICES: list(decoding_tasks(text, exp, study.decoding)),
        SYSTEMS: list(system_tasks(study, text, exp)),
        AUTHORS: list(authors_tasks(study, corpus, exp)),
    }
    every = run_stages("speech and models", tasks, stages, only, exp, processes)
    if RESULTS in stages:
        log.info("== Stage 6 (results)")
        _write_results(study, [first, *every], exp)


def _write_results(study: SnipsStudy, tasks: Sequence[Task], exp: Path) -> None:
    stale = {task for task in tasks if not is_finished(task, exp)}
    needs = find_needs(tasks)
    left = [task.name for task in tasks if stale.intersection(with_needs([task], needs))]
    if left:
        log.warning(
            "%d tasks, such as %s, are not done with these settings and are left out", len(left), left[0]
        )
    results = {task.name: read_result(exp, task.name) or {} for task in tasks if task.name not in left}

    def write() -> None:
        with atomic_write(exp / PAGE) as file:
            file.write(results_page(study, results))
        write_report(study, results, exp)

    rewrite_pages(exp, write, [PAGE, REPORT])
    log.info("Report: %s", exp / REPORT)
