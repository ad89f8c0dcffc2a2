"""Finding what has to be aligned. This comes before stage 1's tasks are listed, since it decides them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from plm.acoustic.options import MAX_SECONDS
from plm.aligning.batch import Job, plan_jobs
from plm.aligning.inputs import Material, read_material
from plm.aligning.script import read_aloud
from plm.audio.files import is_audio
from plm.corpora.columns import Wanted
from plm.corpora.corpus import Corpus, ReadOptions, Record
from plm.corpora.listing import corpus_files
from plm.corpora.manifests import write_manifests
from plm.corpora.prepare import find_sources
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.files.temporary import remove
from plm.recipe.experiment import Experiment
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.untimed.files import BIBLE_FOLDER, CORPUS_FOLDER
from plm.recipe.untimed.plan import Plan, Source, renamed, seconds_of
from plm.recipe.working_out import Found, work_out_orthography
from plm.tasks.digests import digest_of
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task
from plm.text.conventions import first_lines
from plm.text.markup import HOLE_MARK
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

_MOST_TRANSCRIBED_SECONDS = 3600  # that the own aligner learns from

_Speech = tuple[Path, ReadOptions]


def survey(exp: Experiment, manifests: Task) -> None:
    """Write the plan, or remove it if nothing needs aligning.

    Long recordings are sought only when the corpus will be read again anyway, so a finished experiment stays.
    """
    recipe, files, stamps = exp.recipe, exp.aligned, Stamps(exp.folder / CACHE)
    named = recipe.corpus_dir, recipe.audio_bible, recipe.audio_bible and exp.bible, recipe.aligning.chapters
    task = Task(
        "aligned/plan",
        tuple,
        [*filter(None, named), *recipe.more_speech],
        [files.plan, files.orthography.stored, files.orthography.evidence],
        {"corpus": recipe.corpus, "language": recipe.language, "place": named, **exp.column_options},
        module=__name__,
        kept_on_upgrade=True,
    )
    is_stale = (recipe.audio_bible or files.plan.exists()) and stamps.why_stale(task)
    if not (is_stale or stamps.why_stale(manifests)):
        return
    try:
        speech = dict(_training_speech(exp))
        materials = {name: read_material(path, options=options) for name, (path, options) in speech.items()}
    except InputError:
        if recipe.audio_bible:
            raise
        materials = {}  # the task that reads the corpus reports it
    sources = [
        Source(name, material.corpus.source, jobs)
        for name, material in materials.items()
        if (jobs := _jobs(exp, _long_part(material)))
    ]
    if recipe.audio_bible:
        sources.append(_audio_bible(exp, recipe.audio_bible))
    if sources:
        found = _orthography(exp, speech.get(CORPUS_FOLDER), sources[-1])
        stamps.run(replace(task, make=lambda: _write(exp, sources, [*materials.values()], found)))
    else:
        files.plan.unlink(missing_ok=True)


def _training_speech(exp: Experiment) -> Iterator[tuple[str, _Speech]]:
    """Given dev and test sets are not cut, since dropping their doubtful parts would flatter the model."""
    if not exp.has_only_audio_bible:
        splits, reading = find_sources(exp.corpus_dir, exp.recipe.corpus)
        yield CORPUS_FOLDER, (splits["train"], reading)
    for number, path in enumerate(exp.recipe.more_speech, 1):
        yield f"more{number}", (path, ReadOptions(tiers=exp.recipe.corpus.tiers))


def _long_part(material: Material) -> Material:
    corpus = material.corpus
    long = {key: one for key, one in corpus.supervisions.items() if one["duration"] > MAX_SECONDS}
    return replace(material, corpus=Corpus(corpus.source, recordings=corpus.recordings, supervisions=long))


def _jobs(exp: Experiment, material: Material) -> list[Job]:
    """Find each recording's text, and say which have none."""
    corpus = material.corpus
    corpus.supervisions = {
        key: one for key, one in corpus.supervisions.items() if not exp.recipe.corpus.excludes(key)
    }
    faults: list[str] = []
    jobs = plan_jobs(material, faults)
    if faults and not jobs:
        raise InputError(faults[0] + (f" (and {len(faults) - 1} more)" if faults[1:] else ""))
    for fault in faults:
        log.warning("left out %s", fault)
    if jobs:
        log.info("%s: %d recordings to align, %.2f hours", corpus.source, len(jobs), seconds_of(jobs) / 3600)
    return jobs


def _audio_bible(exp: Experiment, path: Path) -> Source:
    recipe = exp.recipe
    reading = ReadOptions(
        suffix=recipe.corpus.suffix, speaker=recipe.corpus.speaker, tiers=recipe.corpus.tiers
    )
    chapters = recipe.aligning.chapters
    if not (exp.bible and (chapters or not _has_texts(path, reading.suffix))):
        try:
            material = read_material(path, chapters=chapters, options=reading)
        except InputError as error:
            if exp.bible:
                raise
            raise InputError(
                f"{error}; or, if these are a Bible's chapters, set bible to its text"
            ) from error
    else:
        wanted = Wanted(recipe.language.lang, recipe.columns)
        material = read_material(path, bible=exp.bible, chapters=chapters, options=reading, wanted=wanted)
    if not (jobs := _jobs(exp, material)):
        raise InputError(f"{path}: corpus.exclude leaves none of its recordings; correct that")
    return Source(BIBLE_FOLDER, path, jobs)


def _has_texts(path: Path, suffix: str) -> bool:
    """Tell whether most recordings have a text of their own. A corpus that only lists its audio has."""
    audio = list(filter(is_audio, corpus_files(path) if path.is_dir() else [path]))
    beside = sum(one.with_name(one.stem + suffix).is_file() for one in audio)
    return not audio or 2 * beside > len(audio)


def _orthography(exp: Experiment, corpus: _Speech | None, audio_bible: Source) -> Found:
    """The corpus's transcripts decide it, as they do in any experiment, or else the text that was read."""
    if exp.has_early_words:
        return Found(exp.normaliser, [], False)
    if not corpus:
        texts = (text for job in audio_bible.jobs for _, text in job.stretches)
        lines = first_lines(passage.text for passage in chain.from_iterable(texts))
        return work_out_orthography(exp, lines, audio_bible.jobs[0].source)
    found = []

    def fit(_: Normaliser, lines: Sequence[str]) -> Normaliser:
        found.append(work_out_orthography(exp, lines))
        return found[0].normaliser.for_source(TRANSCRIPTS)

    path, reading = corpus
    read_corpus(path, replace(reading, keeps_holes=True), exp.recipe.language.for_source(TRANSCRIPTS), fit)
    return found[0]


def _write(exp: Experiment, sources: list[Source], materials: list[Material], found: Found) -> None:
    files, transcribed = exp.aligned, _transcribed(exp, materials, found.normaliser)
    files.orthography.store(*found)
    if transcribed.supervisions:
        write_manifests(files.transcribed, transcribed)
    else:
        remove(files.transcribed)
    seconds = sum(one["duration"] for one in transcribed.supervisions.values())
    Plan(sources, seconds < sum(seconds_of(source.jobs) for source in sources)).write(files.plan)


def _transcribed(exp: Experiment, materials: list[Material], normaliser: Normaliser) -> Corpus:
    """Draw utterances that need no aligning, by their hashes, with their words."""
    corpus, seconds = Corpus(exp.aligned.transcribed), 0.0
    listed = [(number, one) for number, each in enumerate(materials) for one in _short(exp, each)]
    for number, record in sorted(listed, key=lambda pair: digest_of(pair[1]["id"])):
        material, words = materials[number], []
        with suppress(InputError):  # the task that reads the corpus reports it
            sentences = read_aloud(material.text_of(record), normaliser, material.source)
            words = [word for sentence in sentences for word in sentence.words]
        if words and HOLE_MARK not in words:
            recording = material.corpus.recordings[record["recording_id"]]
            recording, record = renamed(f"{number}+", recording, record)
            corpus.recordings[recording["id"]] = recording
            corpus.supervisions[record["id"]] = record | {"text": " ".join(words)}
            if (seconds := seconds + record["duration"]) > _MOST_TRANSCRIBED_SECONDS:
                break
    return corpus


def _short(exp: Experiment, material: Material) -> Iterator[Record]:
    for key, record in material.corpus.supervisions.items():
        if record["duration"] <= MAX_SECONDS and not exp.recipe.corpus.excludes(key):
            yield record
