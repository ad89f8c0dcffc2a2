"""What an experiment's acoustic models learn from: the first, the students and the final one alike."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from plm.acoustic.options import CUTS, AcousticOptions
from plm.files.duplicates import link_duplicates
from plm.files.temporary import scratch_folder
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.recipe.experiment import UNTRANSCRIBED, Experiment
from plm.recipe.pseudo_labels import read_labels, write_labelled_cuts
from plm.recipe.schedule import Lesson
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import is_main, share_of_cores
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts

ENCODER_FOLDER = "a folder"  # stands for an encoder's path in a stamp, since only its content counts


def pooled_experiments(exp: Experiment) -> list[Experiment]:
    """The character baseline has none, since the others' units are phones."""
    return [] if exp.parent else [replace(exp, folder=folder) for folder in exp.recipe.pooled]


def training_speech(exp: Experiment) -> tuple[Path, Path]:
    return exp.speech_digest("train"), exp.text_lexicon(TRANSCRIPTS)


def cuts_of(exp: Experiment, split: str) -> Path:
    return exp.features(split) / CUTS


def learning_task(
    exp: Experiment,
    name: str,
    make: Callable[[], None],
    out: Path,
    splits: Sequence[str] = (),
    inputs: Sequence[Path] = (),
    **options: Any,
) -> Task:
    """Make the task of a model that hears `splits` and reads `inputs` besides what the first does."""
    acoustic = exp.recipe.acoustic
    counted = [exp.speech_digest("train"), exp.speech_digest("dev")]
    counted += [exp.text_lexicon(TRANSCRIPTS), exp.reference_lexicon("dev"), exp.tokens]
    counted += [path for other in pooled_experiments(exp) for path in training_speech(other)]
    if acoustic.encoder and Path(acoustic.encoder).is_dir():
        counted.append(Path(acoustic.encoder))
        acoustic = replace(acoustic, encoder=ENCODER_FOLDER)
    folders = [name for name in acoustic.encoders if Path(name).is_dir()]
    counted += map(Path, folders)
    names = tuple(ENCODER_FOLDER if name in folders else name for name in acoustic.encoders)
    return Task(
        name,
        make,
        [*counted, *map(exp.speech_digest, splits), *inputs],
        [out],
        {"acoustic": replace(acoustic, encoders=names), **options},
        revision=1,
        derived=[*map(exp.features, ("train", "dev", *splits))],
        heavy=True,
        distributed=True,
    )


def train_first(exp: Experiment) -> None:
    _train(exp, exp.first_acoustic, exp.recipe.acoustic)


def train_further(
    exp: Experiment,
    start: Path,
    out: Path,
    lesson: Lesson,
    *,
    labels: Path | None = None,
    held_out: Sequence[str] = (),
) -> None:
    """Train on from the model in `start`, with untranscribed speech that has `labels` or held-out splits.

    A split counts as often as it is listed.
    """
    utterances, seconds = read_labels(labels) if labels else ({}, 0.0)
    transcribed = [(cuts_of(exp, "train"), _lexicon(exp, ()))]
    for split, times in Counter(held_out).items():
        lexicon = _lexicon(exp, [split])
        if any(set(words) <= lexicon.keys() for words in read_transcripts(exp.reference(split)).values()):
            transcribed += [(cuts_of(exp, split), lexicon)] * times
    own_seconds = sum(cut["duration"] for cuts, _ in transcribed for cut in read_records(cuts))
    repeats = max(1, round(lesson.transcribed / (1 - lesson.transcribed) * seconds / own_seconds))
    more = (transcribed * repeats)[1:]
    with scratch_folder() as scratch:
        if utterances:
            lexicon = write_labelled_cuts(cuts_of(exp, UNTRANSCRIBED), utterances, scratch / CUTS)
            more.append((scratch / CUTS, lexicon))
        _train(
            exp,
            out,
            lesson_options(exp.recipe.acoustic, lesson),
            more=more,
            start=start,
            afresh=lesson.afresh,
        )
    if is_main():
        link_duplicates(out, start)


def lesson_options(first: AcousticOptions, lesson: Lesson) -> AcousticOptions:
    return replace(
        first,
        hours=first.hours * lesson.length,
        max_epochs=math.ceil(first.max_epochs * lesson.length),
        learning_rate=first.learning_rate * lesson.rate,
        encoder_rate=first.encoder_rate * lesson.rate,
        patience=0,  # dev is too small to end a lesson, or is part of it
    )


def _lexicon(exp: Experiment, held_out: Sequence[str]) -> Lexicon:
    """Pronounce the training words, and those of the splits `held_out` that the model has the units for."""
    units = read_tokens(exp.tokens).units.keys()
    entries = (entry for split in held_out for entry in read_lexicon(exp.reference_lexicon(split)).items())
    lexicon = {word: variants for word, variants in entries if set(variants[0]) <= units}
    return lexicon | read_lexicon(exp.text_lexicon(TRANSCRIPTS))


def _train(exp: Experiment, out: Path, options: AcousticOptions, **further: Any) -> None:
    import torch

    from plm.acoustic.training import train_acoustic_model

    torch.set_num_threads(share_of_cores(task_cores()))
    cuts = cuts_of(exp, "train"), cuts_of(exp, "dev")
    pooled = [
        (cuts_of(other, "train"), read_lexicon(training_speech(other)[1]))
        for other in pooled_experiments(exp)
    ]
    # Dev words are here only so that training can report its error on dev.
    lexicon, tokens = _lexicon(exp, ["dev"]), read_tokens(exp.tokens)
    train_acoustic_model(*cuts, lexicon, tokens, out, options, pooled=pooled, store=exp.frames, **further)
