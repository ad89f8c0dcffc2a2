"""Part of stage 1: the speech in the untranscribed audio, and its features."""

import logging
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from plm.corpora.corpus import Corpus
from plm.corpora.manifests import write_manifests
from plm.corpora.prepare import SPLITS
from plm.corpora.untranscribed import find_untranscribed, input_files
from plm.recipe.experiment import UNTRANSCRIBED, Experiment
from plm.recipe.stages.data import audio_files, features_task, measurements, read_records
from plm.tasks.digests import Memo
from plm.tasks.stamps import CACHE
from plm.tasks.task import Task, task_cores

log = logging.getLogger(__name__)


def tasks(exp: Experiment) -> Iterator[Task]:
    if exp.trains_itself:
        yield Task(
            f"data/{UNTRANSCRIBED}",
            partial(_find, exp),
            [path for split in SPLITS for path in exp.manifests(split)],
            exp.manifests(UNTRANSCRIBED),
            {"place": exp.recipe.untranscribed},
            kept_on_upgrade=True,
            more_inputs=partial(_read_files, exp),
            heavy=True,
        )
        yield features_task(exp, UNTRANSCRIBED)


def _memo(exp: Experiment) -> Memo:
    return Memo(exp.folder / CACHE / "untranscribed.json")


def _read_files(exp: Experiment) -> list[Path]:
    """A file that cannot be opened is left out, as it is of the speech, until it can."""
    listed = (Path(name) for name in _memo(exp).get("files") if os.access(name, os.R_OK))
    transcribed = [path for split in SPLITS for path in audio_files(exp, split)]
    return [*input_files(exp.recipe.untranscribed), *listed, *audio_files(exp, UNTRANSCRIBED), *transcribed]


def _find(exp: Experiment) -> None:
    transcribed = []
    for split in SPLITS:
        recordings, supervisions = (
            {one["id"]: one for one in read_records(path)} for path in exp.manifests(split)
        )
        transcribed.append(Corpus(exp.folder, recordings=recordings, supervisions=supervisions))
    with measurements(exp) as measured:
        corpus = find_untranscribed(exp.recipe.untranscribed, transcribed, measured, task_cores())
    for line in corpus.describe_dropped():
        log.warning("%s: %s", UNTRANSCRIBED, line)
    if corpus.supervisions:
        hours = sum(one["duration"] for one in corpus.supervisions.values()) / 3600
        log.info("%s: %d stretches of speech, %.2f hours", UNTRANSCRIBED, len(corpus.supervisions), hours)
    else:
        log.warning("%s: holds no speech that is not transcribed already, so it adds nothing", UNTRANSCRIBED)
    (memo := _memo(exp)).put("files", sorted({*corpus.seen_files, *map(str, corpus.sought_audio)}))
    memo.save()
    write_manifests(exp.manifests(UNTRANSCRIBED)[0].parent, corpus)
