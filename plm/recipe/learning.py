"""What an experiment's acoustic models learn from: the first, the students and the final one alike."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from plm.acoustic.options import CUTS, AcousticOptions
from plm.files.duplicates import link_duplicates
from plm.files.lines import read_lines
from plm.files.temporary import scratch_folder
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.recipe import schedule
from plm.recipe.brief_lesson import plan_brief_lesson
from plm.recipe.continuing import TRAINING, Start, acoustic_start, stamps_of
from plm.recipe.experiment import UNTRANSCRIBED, Experiment
from plm.recipe.keeping import carry, keep_better
from plm.recipe.pseudo_labels import read_labels, write_labelled_cuts
from plm.recipe.schedule import Lesson
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import is_main, share_of_cores
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts
from plm.training.distributed import on_main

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


def training_task(exp: Experiment) -> Task:
    return learning_task(exp, TRAINING, partial(train_first, exp), exp.first_acoustic)


def other_speech(exp: Experiment) -> dict[str, Any]:
    """Describe what the model learns from besides the transcribed speech, as options."""
    acoustic, digest = exp.recipe.acoustic, stamps_of(exp).digest
    folders = [Path(name) for name in (acoustic.encoder, *acoustic.encoders) if name and Path(name).is_dir()]
    pooled = [path for other in pooled_experiments(exp) for path in training_speech(other)]
    return {
        "encoders": [*map(digest, folders)],
        "pooled": [*map(digest, pooled)],
        "untranscribed": exp.trains_itself,
    }


def find_start(exp: Experiment) -> Start:
    options = {"acoustic": training_task(exp).options["acoustic"], "features": exp.recipe.features}
    return acoustic_start(exp, options | other_speech(exp))


def has_untranscribed(exp: Experiment) -> bool:
    return exp.trains_itself and any(line for _, line in read_lines(exp.manifests(UNTRANSCRIBED)[1]))


def train_first(exp: Experiment) -> None:
    """With self-training, the last run's model is the teacher as it is, and the rounds do the rest."""
    out, start = exp.first_acoustic, find_start(exp)
    start.announce("acoustic model")
    if not (last := start.continued):
        _train(exp, out, exp.recipe.acoustic, cuts_of(exp, "train"), _pooled(exp))
    elif start.new and not has_untranscribed(exp):
        train_further(exp, last.scored_acoustic, out, schedule.CONTINUED, new=start.new)
    else:
        on_main(partial(carry, exp, last.scored_acoustic, out))
        return
    if start.last and not exp.trains_itself:
        on_main(partial(keep_better, exp, start.last, out))


def train_further(
    exp: Experiment,
    start: Path,
    out: Path,
    lesson: Lesson,
    *,
    labels: Path | None = None,
    held_out: Sequence[str] = (),
    new: Collection[str] = (),
) -> None:
    """Train on from the model in `start`, with untranscribed speech that has `labels` or held-out splits.

    A split counts as often as it is listed. A brief lesson stresses those, and the training utterances `new`.
    """
    utterances, seconds = read_labels(labels) if labels else ({}, 0.0)
    transcribed = [(cuts_of(exp, "train"), _lexicon(exp, ()))]
    for split, times in Counter(held_out).items():
        lexicon = _lexicon(exp, [split])
        if any(set(words) <= lexicon.keys() for words in read_transcripts(exp.reference(split)).values()):
            transcribed += [(cuts_of(exp, split), lexicon)] * times
    own_seconds = sum(cut["duration"] for cuts, _ in transcribed for cut in read_records(cuts))
    repeats = max(1, round(lesson.transcribed / (1 - lesson.transcribed) * seconds / own_seconds))
    speech, options = transcribed * repeats, lesson.options(exp.recipe.acoustic)
    with scratch_folder() as scratch:
        if utterances:
            lexicon = write_labelled_cuts(cuts_of(exp, UNTRANSCRIBED), utterances, scratch / CUTS)
            speech.append((scratch / CUTS, lexicon))
        pooled = _pooled(exp)
        if lesson.new:
            stressed = [cuts_of(exp, split) for split in held_out]
            speech, pooled, options = plan_brief_lesson(
                lesson, exp.recipe.acoustic, speech, pooled, new, stressed, scratch
            )
        first, *more = speech
        _train(exp, out, options, first[0], pooled, more=more, start=start, afresh=lesson.afresh)
    if is_main():
        link_duplicates(out, start)


def _lexicon(exp: Experiment, held_out: Sequence[str]) -> Lexicon:
    """Pronounce the training words, and those of the splits `held_out` that the model has the units for."""
    units = read_tokens(exp.tokens).units.keys()
    entries = (entry for split in held_out for entry in read_lexicon(exp.reference_lexicon(split)).items())
    lexicon = {word: variants for word, variants in entries if set(variants[0]) <= units}
    return lexicon | read_lexicon(exp.text_lexicon(TRANSCRIPTS))


def _pooled(exp: Experiment) -> list[tuple[Path, Lexicon]]:
    others = pooled_experiments(exp)
    return [(cuts_of(other, "train"), read_lexicon(training_speech(other)[1])) for other in others]


def _train(
    exp: Experiment,
    out: Path,
    options: AcousticOptions,
    train: Path,
    pooled: Sequence[tuple[Path, Lexicon]],
    **further: Any,
) -> None:
    import torch

    from plm.acoustic.training import train_acoustic_model

    torch.set_num_threads(share_of_cores(task_cores()))
    cuts = train, cuts_of(exp, "dev")
    # Dev words are here only so that training can report its error on dev.
    lexicon, tokens = _lexicon(exp, ["dev"]), read_tokens(exp.tokens)
    train_acoustic_model(*cuts, lexicon, tokens, out, options, pooled=pooled, store=exp.frames, **further)
