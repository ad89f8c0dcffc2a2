"""Keeping the acoustic models of an experiment whose stamps are of version 1, as 0.3.0 wrote them.

Those stamps count the feature files themselves. They are restated before any stage computes features anew.
Other work that trains has the same inputs as it had then, so its stamps are read as they are.
Such an experiment has no list of its splits either, so one is made from its manifests.
"""

import json
import logging
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from plm.acoustic.options import CUTS
from plm.annotations.files import read_document
from plm.corpora.annotated import recognises
from plm.corpora.corrections import files_within
from plm.corpora.prepare import SPLITS
from plm.corpora.split_ledger import SplitLedger
from plm.corpora.splits import SplitOptions
from plm.errors import InputError
from plm.recipe.experiment import LETTERS, Experiment
from plm.recipe.learning import ENCODER_FOLDER, pooled_experiments, training_task
from plm.recipe.speech_digest import write_speech_digest
from plm.recipe.stages.data import audio_files, manifests_task, read_records
from plm.recipe.writing import as_written
from plm.tasks.digests import digest_of
from plm.tasks.first_stamps import first_digest
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task

log = logging.getLogger(__name__)


def upgrade_stamps(exp: Experiment) -> None:
    if exp.recipe.language.word_rules != 1:
        exp.orthography.mark_early(exp.has_early_words)
    for one in (exp, *pooled_experiments(exp)):
        for split in ("train", "dev"):
            if not one.speech_digest(split).exists() and one.features(split).is_dir():
                _describe_features(one, split)
    stamps = Stamps(exp.folder / CACHE)
    if not exp.split_ledger.exists():
        _list_splits(exp, stamps)
    for one in filter(None, (exp, exp.letters)):
        task = training_task(one)
        task = replace(task, name=f"{LETTERS}/{task.name}") if one.parent else task
        if not one.recipe.acoustic_model and (stamps.read(task.name) or {}).get("version") == 1:
            _restate(one, task, stamps)


def expire_learnt_drafts(exp: Experiment) -> bool:
    """Have the corpus read again if release 0.3.0 took unchecked drafts for transcripts, and tell if so."""
    task, stamps = manifests_task(exp), Stamps(exp.folder / CACHE)
    manifests = [exp.manifests(split)[1] for split in SPLITS]
    if not (stamp := stamps.read(task.name)) or "release" in stamp or not all(map(Path.exists, manifests)):
        return False
    sources = [*exp.corpus_files, *exp.more_speech]
    paths = [*filter(recognises, filter(Path.is_file, sources)), *files_within(filter(Path.is_dir, sources))]
    drafts: set[str] = set()
    for path in paths:
        with suppress(InputError):  # then it gave no transcripts
            drafts |= {one.text for one in read_document(path).transcripts if one.checked is False}
    if not drafts or drafts.isdisjoint(as_written(one) for path in manifests for one in read_records(path)):
        return False
    log.warning("The last model learnt from unchecked drafts, so the corpus is read again without them.")
    stamps.expire(task)
    return True


def _list_splits(exp: Experiment, stamps: Stamps) -> None:
    """They count as drawn under today's options, unless the stamp shows that those were the defaults."""
    try:
        splits = {split: [*map(read_records, exp.manifests(split))] for split in SPLITS}
    except (FileNotFoundError, InputError, ValueError):  # stage 1 will write the manifests
        return
    task, options = manifests_task(exp), exp.recipe.corpus
    plain = replace(options, **asdict(SplitOptions()))
    if (stamps.read(task.name) or {}).get("options") == first_digest({**task.options, "corpus": plain}):
        options = plain
    SplitLedger(exp.split_ledger, options, stamps.digest.last_known).write(splits)


def _describe_features(exp: Experiment, split: str) -> None:
    """Features are described only if their stamp shows that they were computed from this very audio."""
    stamps = Stamps(exp.folder / CACHE)
    stamp, digest = stamps.read(f"features/{split}") or {}, stamps.digest.last_known
    inputs = digest_of([*map(digest, (*exp.manifests(split), *audio_files(exp, split)))])
    if stamp.get("inputs") == inputs and stamp.get("outputs") == [digest(exp.features(split))]:
        write_speech_digest(exp.features(split) / CUTS, exp.speech_digest(split), digest)


def _restate(exp: Experiment, task: Task, stamps: Stamps) -> None:
    """Stamp the model anew with the options that it was trained with, if its old stamp vouches for it."""
    try:
        options = json.loads((exp.first_acoustic / "model.json").read_bytes())["training"]["options"]
    except (OSError, ValueError, LookupError, TypeError):
        return
    features = {
        one.speech_digest(split): one.features(split)
        for one in (exp, *pooled_experiments(exp))
        for split in ("train", "dev")
    }
    old = replace(
        task, inputs=[features.get(path, path) for path in task.inputs], options={"acoustic": options}
    )
    if all(map(Path.exists, task.inputs)) and not stamps.why_stale(old):
        if Path(options["encoder"]).is_absolute():
            options = options | {"encoder": ENCODER_FOLDER}
        stamps.restate(replace(task, options={"acoustic": options}))
