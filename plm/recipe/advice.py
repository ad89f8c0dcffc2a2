"""Telling the user that a model is poor, and what the run's evidence says would help."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from plm.corpora.prepare import SPLITS
from plm.files.formats import Format
from plm.files.sheets import write_sheet
from plm.recipe.evidence import Evidence, are_lengths_unrelated, find_doubts, gather
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.stages.data import read_records
from plm.recipe.stages.export import best_system
from plm.recipe.systems import candidates
from plm.report.blocks import Block, Bullets
from plm.scoring.rates import spelt, word_errors
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts

ADVICE = Format("advice", 1)
UNPAIRED = (
    "Check that each transcript belongs to its recording: longer recordings do not have longer transcripts. "
    "Names or lines may have slipped, or the tier may not be the transcription."
)

_DOUBTFUL = "decode/doubtful.tsv"
_MOST_STEPS = 4


class Material(NamedTuple):
    """What the settings make use of."""

    given_model: bool
    encoder: bool
    bible: bool
    untranscribed: bool


def judge(words: float, letters: float) -> str:
    """Return the verdict on a model with these error rates, or nothing if it is good enough."""
    wrong = f"it gets {min(words, 100):.0f}% of the words wrong, and {min(letters, 100):.0f}% of the letters"
    if letters >= 50 or (words >= 75 and letters >= 25):
        return f"This model is not useful yet: {wrong}."
    return f"This model gives only a rough draft: {wrong}." if words >= 40 else ""


def steps(found: Evidence, used: Material) -> list[str]:
    """List what would help, with faults first and then what costs the user least."""
    return [*islice(_faults(found, used), _MOST_STEPS - 1), *_more_speech(found, used)]


def _faults(found: Evidence, used: Material) -> Iterator[str]:
    if found.are_lengths_unrelated:
        yield UNPAIRED
        return  # all else would be guesswork
    if found.doubtful >= 0.05:
        yield (
            f"Listen to the utterances in the experiment's `{_DOUBTFUL}`. About {found.doubtful:.0%} of the "
            "transcripts seem not to say what is in their recordings."
        )
    if found.long >= 0.5:
        yield "Cut the recordings into sentences with `plm align`: most of the speech is in long stretches."
    if used.given_model:
        yield "Remove `acoustic_model` from the settings, so that a model learns from your own recordings."
    elif not used.encoder:
        yield (
            'Set `preset = "auto"` under `[acoustic]`. This model began with no knowledge of speech, and one '
            "that has heard other languages needs far less of yours."
        )
    if _has_not_learnt(found):
        yield (
            f"The model gets {found.train_error:.0f}% of the sounds wrong even in the speech that it learnt "
            "from. If you lowered `hours` or `max_epochs`, restore them. Otherwise check that the speech is "
            "clear, and that the transcripts follow it word for word."
        )
    if found.unseen >= 0.15:
        texts = "more written text (`[texts]`)" if used.bible else "a Bible (`bible`), stories (`[texts]`)"
        yield (
            f"Add {texts} or a dictionary, spelt as the transcripts are: {found.unseen:.0%} of the words in "
            "new speech are in none of your material."
        )
    if not (used.untranscribed or used.given_model or _has_not_learnt(found)):
        spare = f"Your own hold {found.unused_minutes:.0f} minutes that are not transcribed."
        yield (
            "Name any recordings without transcripts in `untranscribed`, and the model learns from them too."
            + (f" {spare}" if found.unused_minutes >= max(found.minutes, 5) else "")
        )


def _more_speech(found: Evidence, used: Material) -> Iterator[str]:
    if used.given_model or found.are_lengths_unrelated:
        return
    amount = f"{found.minutes:.0f} minutes" if found.minutes >= 1.5 else f"{60 * found.minutes:.0f} seconds"
    if found.train_error is not None and found.dev_error and found.dev_error >= 1.5 * found.train_error:
        yield (
            f"Transcribe more speech. The model learnt from {amount}, and gets {found.train_error:.0f}% of "
            f"the sounds wrong there but {found.dev_error:.0f}% in new speech."
        )
    elif found.minutes < 60:
        yield f"Transcribe more speech: the model learnt from only {amount}."


def _has_not_learnt(found: Evidence) -> bool:
    return found.train_error is not None and found.train_error >= 35


def early_advice(exp: Experiment) -> list[str]:
    """Give what can be told from the training speech's manifest, before any training."""
    path = exp.manifests("train")[1]
    return [UNPAIRED] if path.exists() and are_lengths_unrelated(read_records(path)) else []


def advice_task(exp: Experiment) -> Task:
    inputs = [exp.lexicon, *exp.acoustic_inputs, *map(exp.text, exp.lm_texts)]
    inputs += [path for split in SPLITS for path in exp.manifests(split)]
    inputs += [one.hypotheses(split) for one in candidates(exp) for split in HELD_OUT]
    recipe = exp.recipe
    used = Material(
        bool(exp.given),
        bool(recipe.acoustic.encoder or recipe.acoustic.encoders),
        bool(exp.bible),
        bool(recipe.untranscribed),
    )
    outputs = [advice_file(exp), exp.folder / _DOUBTFUL]
    return Task("score/advice", partial(_advise, exp, used), inputs, outputs, {"material": used})


def advice_file(exp: Experiment) -> Path:
    return exp.folder / "decode" / "advice.json"


def read_advice(exp: Experiment) -> tuple[str, Sequence[str]]:
    """Return the verdict and the steps. They quote no speech, and name no file of the user's."""
    fields = ADVICE.read(advice_file(exp))
    return fields["verdict"], fields["steps"]


def advice_blocks(exp: Experiment) -> list[Block]:
    verdict, found = read_advice(exp)
    if not found:
        return [verdict] if verdict else []
    return [f"{verdict} What would help:", Bullets(found)]


def _advise(exp: Experiment, used: Material) -> None:
    best = best_system(exp)
    said, heard = (
        {split: read_transcripts(path(split)) for split in HELD_OUT}
        for path in (exp.reference, best.hypotheses)
    )
    utterances = [one for split in SPLITS for one in read_records(exp.manifests(split)[1])]
    doubts = find_doubts(utterances, said["dev"] | said["test"], heard["dev"] | heard["test"])
    write_sheet(exp.folder / _DOUBTFUL, ["utterance", "doubt"], sorted(doubts.items()))
    test = said["test"], heard["test"]
    verdict = judge(word_errors(*test).rate, word_errors(*map(spelt, test)).rate)
    found = steps(gather(exp, best, doubts), used) if verdict else []
    ADVICE.write(advice_file(exp), verdict=verdict, steps=found)
