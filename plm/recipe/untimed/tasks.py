"""The tasks that align, which open stage 1, and how their utterances enter the corpus."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from plm.corpora.corpus import Corpus
from plm.recipe.experiment import Experiment
from plm.recipe.untimed.files import BIBLE_FOLDER, CORPUS_FOLDER, read_alignment
from plm.recipe.untimed.plan import Plan, Source
from plm.tasks.task import Task


def read_plan(exp: Experiment) -> Plan | None:
    return Plan.read(exp.aligned.plan) if exp.aligned.plan.exists() else None


def awaits_aligning(exp: Experiment) -> bool:
    """Tell whether a run that does not align has too little speech to go on with."""
    if exp.aligns or not ((plan := read_plan(exp)) and plan.needs_pretrained):
        return False
    name = BIBLE_FOLDER if exp.has_only_audio_bible else CORPUS_FOLDER
    return any(source.name == name for source in plan.sources) and not exp.aligned.corpus(name).exists()


def tasks(exp: Experiment) -> Iterator[Task]:
    if not (exp.aligns and (plan := read_plan(exp))):
        return
    from plm.recipe.untimed import first, own

    files, options, known = exp.aligned, exp.recipe.aligning, own.known_speech(exp, plan)
    read = [files.plan, files.orthography.stored, *plan.audio_files]
    task = partial(Task, revision=1, heavy=True)
    if plan.needs_pretrained:
        model = [Path(options.model)] if Path(options.model).is_absolute() else []
        chosen = {"model": options.model, "minutes": options.minutes}
        yield task(
            "aligned/first", partial(first.align_first, exp, plan), read + model, [files.first], chosen
        )
    features = [files.features / split for split in ("train", "dev")]
    counted = [*known, files.orthography.stored, *plan.audio_files]
    chosen = {"features": exp.recipe.features}
    yield task("aligned/features", partial(own.make_features, exp, plan), counted, features, chosen)
    yield task(
        own.ALIGNER,
        partial(own.train_aligner, exp, plan),
        counted,
        [files.model],
        chosen | {"hours": options.hours},
        derived=features,
        distributed=True,
    )
    for source in plan.sources:
        make = partial(own.align_source, exp, source)
        yield task(f"aligned/{source.name}", make, [*read, files.model], [files.corpus(source.name)])


def _cut_sources(exp: Experiment) -> dict[Path, Source]:
    """Return the corpora with long utterances, by the folders of their alignments."""
    sources = plan.sources if (plan := read_plan(exp)) else []
    folders = {exp.aligned.corpus(one.name): one for one in sources if one.name != BIBLE_FOLDER}
    return {folder: one for folder, one in folders.items() if exp.aligns or folder.exists()}


def cut_folders(exp: Experiment) -> list[Path]:
    return list(_cut_sources(exp))


def cut_long_utterances(exp: Experiment, corpus: Corpus) -> None:
    """Put in place of each long utterance the short ones that were found in it."""
    for folder, source in _cut_sources(exp).items():
        if source.path == corpus.source:
            for job in source.jobs:
                for record, _ in job.stretches:
                    corpus.supervisions.pop(record["id"], None)
            corpus.supervisions |= read_alignment(folder).supervisions
