"""Whether a model may go on from the last run's, and what is then new to it."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plm.corpora.identity import Utterance, identify, match
from plm.corpora.prepare import SPLITS
from plm.files.lines import read_text
from plm.files.model_folder import LEXICON, SETTINGS
from plm.lexicon.entries import read_lexicon
from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED, Experiment
from plm.recipe.last_run import TEXTS, LastRun, Past
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records, read_sentences_of, without_quotes
from plm.tasks.stamps import CACHE, Stamps, changed_options, note, note_continued

log = logging.getLogger(__name__)

TRAINING, CHOICE = "acoustic/model", "rounds/choice"  # the tasks whose stamps tell how the model came to be

_MOST_NEW = 0.5  # of the speech, or of another text's words; a short lesson cannot teach more
_MOST_GROWTH = 3.0  # since the last fresh training, whose layers and habits suited a smaller corpus
_MOST_GONE = 0.05  # of the speech or of a text; to remove more is to ask that it be forgotten
_MOST_GONE_SECONDS = 60.0


@dataclass(frozen=True)
class Start:
    """Where one model's training starts."""

    last: LastRun | None = None  # None if its model may not even be kept
    why_afresh: str = ""
    new: Collection[str] = ()  # ids of the training utterances that the model has not learnt as they now are

    @property
    def continued(self) -> LastRun | None:
        return None if self.why_afresh else self.last

    def announce(self, name: str) -> None:
        """Say it in the log and in the running task's stamp."""
        if self.why_afresh:
            log.info("the %s is trained afresh: %s", name, self.why_afresh)
            note(afresh=self.why_afresh)
        elif self.last:
            log.info("the %s goes on from the last run's: %d utterances are new to it", name, len(self.new))
            note_continued()


def stamps_of(exp: Experiment) -> Stamps:
    return Stamps(exp.folder / CACHE)


def speech_of(exp: Experiment, split: str) -> dict[str, Utterance]:
    recordings, supervisions = map(read_records, exp.manifests(split))
    return identify(recordings, supervisions, split, stamps_of(exp).digest.last_known)


def transcribed_speech(exp: Experiment) -> list[Utterance]:
    return [one for split in SPLITS for one in speech_of(exp, split).values()]


def all_speech(exp: Experiment) -> list[Utterance]:
    heard = speech_of(exp, UNTRANSCRIBED).values() if exp.trains_itself else ()
    return [*transcribed_speech(exp), *heard]


def training_seconds(speech: Collection[Utterance]) -> float:
    return sum(one.seconds for one in speech if one.split == "train")


def removed(past: Past, now: Sequence[Utterance], splits: Collection[str] = ("train",)) -> list[Utterance]:
    """List the utterances that the past had in `splits`, and that are in no split now."""
    found = zip(past.speech, match(past.speech, now), strict=True)
    return [one for one, same in found if one.split in splits and not same]


def has_lost_recording(past: Past, now: Sequence[Utterance]) -> bool:
    """Correcting removes an utterance here and there. A whole recording goes when consent is withdrawn."""
    left = {name for one in now for name in (one.audio, one.recording)}
    return any(
        one.split not in HELD_OUT and left.isdisjoint((one.audio, one.recording)) and not (one.text and same)
        for one, same in zip(past.speech, match(past.speech, now), strict=True)
    )


def has_learnt_held_out(past: Past, now: Sequence[Utterance]) -> bool:
    return any(
        one.split in HELD_OUT and same and all(other.split not in HELD_OUT for other in same)
        for one, same in zip(now, match(now, past.speech), strict=True)
    )


def acoustic_start(exp: Experiment, options: Mapping[str, Any]) -> Start:
    """`options` are those that the acoustic model's past would have now."""
    if not (last := exp.continues and LastRun.of(exp)) or not last.acoustic:
        return Start()
    return _start(exp, last, last.acoustic, options)


def lm_start(exp: Experiment, text: str) -> Start:
    if not (last := exp.continues and LastRun.of(exp)):
        return Start()
    if last.system.partition("/")[0] != text or len(exp.lm_sources(text)) != len(last_texts(last)):
        return Start(why_afresh="it has other texts")
    start = _start(exp, last, last.lm, {"lm": exp.recipe.lm})
    if start.why_afresh:
        return start
    if quotes_held_out(exp, last):
        return Start(why_afresh="the last one has read what is now held out")
    pairs = [*zip(last_texts(last), exp.lm_sources(text), strict=True)]
    sides = [[set(read_text(path).split()) for path in pair] for pair in pairs]
    lexicons = [read_lexicon(path).keys() for path in (last.model / LEXICON, exp.lexicon)]
    known = {word for before, _ in sides for word in before} | lexicons[0]
    listed = lexicons[1] - known - sides[0][1]  # words that only a dictionary or another text has brought
    if len(listed) > _MOST_NEW * len(known) or any(
        len(now - before) > _MOST_NEW * len(now) or len(before - now) > _MOST_GONE * len(before)
        for before, now in sides[1:]
    ):
        return Start(why_afresh="its other texts or the lexicon have changed much")
    return start


def last_texts(last: LastRun) -> list[Path]:
    return [last.text(number) for number, _ in enumerate((last.folder / TEXTS).glob("*.txt"))]


def quotes_held_out(exp: Experiment, last: LastRun) -> bool:
    """A Bible holds the verses that have since been aligned and held out."""
    lines = [words for path in last_texts(last)[1:] for words in read_sentences_of(path)]
    return len(without_quotes(lines, [*map(exp.reference, HELD_OUT)])) < len(lines)


def _start(exp: Experiment, last: LastRun, past: Past, options: Mapping[str, Any]) -> Start:
    now, train = transcribed_speech(exp), speech_of(exp, "train")
    if has_learnt_held_out(past, now):
        return Start(why_afresh="the last one has learnt speech that is now held out")
    most = min(_MOST_GONE * training_seconds(past.speech), _MOST_GONE_SECONDS)
    if training_seconds(removed(past, now)) > most or has_lost_recording(past, all_speech(exp)):
        return Start(why_afresh="the last one has learnt speech that is now removed")
    if change := changed_options(past.options, options):
        return Start(why_afresh=change)
    before, lexicon = map(read_lexicon, (last.model / LEXICON, exp.text_lexicon(TRANSCRIPTS)))
    respelt = {word for word in lexicon.keys() & before.keys() if lexicon[word][0] != before[word][0]}
    new = {
        key
        for (key, one), same in zip(train.items(), match(now, past.speech), strict=False)  # train comes first
        if not (any(_is_unchanged(one, other) for other in same) and respelt.isdisjoint(one.text.split()))
    }
    seconds = training_seconds(now)
    if training_seconds([train[key] for key in new]) > _MOST_NEW * seconds:
        return Start(last, "most of the speech is new or has changed")
    if seconds > _MOST_GROWTH * past.first_seconds:
        return Start(last, "the speech has more than trebled since it last was")
    return Start(last, new=new)


def _is_unchanged(now: Utterance, before: Utterance) -> bool:
    return now._replace(recording="") == before._replace(recording="")


def with_past(past: Past | None, options: Mapping[str, Any], now: Sequence[Utterance]) -> Past:
    """Describe a model that has just learnt the speech `now`, after its `past` if it was continued."""
    if not past:
        return Past(options, training_seconds(now), now)
    heard = {one for one in past.speech if one.split == UNTRANSCRIBED}.difference(now)
    transcribed = [one for one in now if one.split != UNTRANSCRIBED]
    return Past(options, past.first_seconds, [*now, *removed(past, transcribed), *sorted(heard)])


def is_continued(exp: Experiment) -> bool:
    """Tell whether the acoustic model, or with a given one the LSTM, went on from the last run's."""
    names = [f"lm/{text}/models" for text in exp.lm_texts] if exp.given else [TRAINING]
    notes = [*map(stamps_of(exp).notes, names)]
    return bool(exp.continues) and any(one.get("continued") and not one.get("afresh") for one in notes)


def kept_rates(exp: Experiment) -> Sequence[float]:
    """If the last run's acoustic model was kept, return its dev WER and that of the one that was trained."""
    name = CHOICE if exp.trains_itself else TRAINING
    return () if exp.given else stamps_of(exp).notes(name).get("kept", ())


def last_settings(exp: Experiment, system: str) -> Path | None:
    """Return the settings from which a system's tuning goes on, if there are any."""
    last = LastRun.of(exp) if is_continued(exp) else None
    if not (last and (last.system, last.decoder) == (system, exp.recipe.decoder)):
        return None
    note_continued()
    return last.model / SETTINGS
