"""What a finished run shows about the causes of its errors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from plm.corpora.corpus import Record
from plm.corpora.prepare import SPLITS
from plm.files.lines import read_text
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.learning import cuts_of
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records
from plm.recipe.systems import System
from plm.scoring.rates import Transcripts, pronounced, spelt, utterance_errors, word_errors
from plm.text.token_files import read_tokens
from plm.text.tokens import Tokens
from plm.text.transcripts import read_transcripts

_SAMPLE_SECONDS = 120  # of training speech that the model hears again
_LONG_SECONDS = 30
_SENTENCE = 15  # letters; shorter transcripts are too easily all wrong by chance
_ENOUGH = 30  # utterances, for a correlation
_VARIED = 0.25  # deviation over mean, of lengths that could show one
_RELATED = 0.4  # Mboshi, Griko and Swahili give 0.71 to 0.97, and 0.11 to 0.24 with each transcript one late
_UNLIKE = 70  # percent of the letters are wrong where the transcript is of other speech
_PACE = 3  # times the usual letters a second, or that many times fewer


@dataclass(frozen=True)
class Evidence:
    """Error rates are in percent, and other shares run from 0 to 1."""

    minutes: float  # of training speech
    unseen: float  # the share of the held-out words that the lexicon lacks
    doubtful: float  # the share of the utterances whose transcripts seem to be of other speech
    are_lengths_unrelated: bool  # longer recordings do not have longer transcripts
    long: float  # the share of the training speech that is in long utterances
    unused_minutes: float  # of the corpus's recordings, outside every utterance
    train_error: float | None = None  # of the best path's tokens
    dev_error: float | None = None


def gather(exp: Experiment, system: System, doubts: Mapping[str, str]) -> Evidence:
    recordings, utterances = (
        {split: read_records(exp.manifests(split)[part]) for split in SPLITS} for part in (0, 1)
    )
    everything = [one for split in SPLITS for one in utterances[split]]
    lengths = {one["sources"][0]["source"]: one["duration"] for split in SPLITS for one in recordings[split]}
    seconds = [one["duration"] for one in utterances["train"]]
    spoken = [word for split in HELD_OUT for one in utterances[split] for word in one["text"].split()]
    known = read_lexicon(exp.lexicon).keys() | read_text(exp.text(system.text)).split()
    held_out = [one["id"] for split in HELD_OUT for one in utterances[split]]
    return Evidence(
        sum(seconds) / 60,
        sum(word not in known for word in spoken) / len(spoken),
        max(len(doubts) / len(everything), sum(key in doubts for key in held_out) / len(held_out)),
        are_lengths_unrelated(everything),
        sum(one for one in seconds if one > _LONG_SECONDS) / sum(seconds),
        (sum(lengths.values()) - sum(one["duration"] for one in everything)) / 60,
        *_token_errors(exp),
    )


def are_lengths_unrelated(utterances: Sequence[Record]) -> bool:
    """This is so where transcripts and recordings are paired wrongly. A list of words cannot show it."""
    lengths = np.array([(len(one["text"]), one["duration"]) for one in utterances])
    if len(lengths) < _ENOUGH or np.median(lengths[:, 0]) < _SENTENCE:
        return False
    if (lengths.std(axis=0) < _VARIED * lengths.mean(axis=0)).any():
        return False
    return bool(np.corrcoef(np.log(lengths).T)[0, 1] < _RELATED)


def find_doubts(utterances: Sequence[Record], references: Transcripts, heard: Transcripts) -> dict[str, str]:
    """Give the reason, by id, for each transcript that seems to be of other speech than its own."""
    doubts = {}
    usual = np.median([len(one["text"]) / one["duration"] for one in utterances])
    for one in utterances:
        letters, expected = len(one["text"]), usual * one["duration"]
        if letters > _PACE * max(expected, _SENTENCE / _PACE):
            doubts[one["id"]] = "the transcript is far too long for the recording"
        elif expected > _PACE * max(letters, _SENTENCE):
            doubts[one["id"]] = "the transcript is far too short for the recording"
    errors = zip(references, utterance_errors(spelt(references), spelt(heard)), strict=True)
    rates = {key: one.rate for key, one in errors if one.length >= _SENTENCE}
    if rates and np.median([*rates.values()]) < _UNLIKE / 4:  # or the model is no judge
        doubts |= {key: "the model hears other words" for key, rate in rates.items() if rate >= _UNLIKE}
    return doubts


def _token_errors(exp: Experiment) -> Sequence[float]:
    """Return the rates on some training speech and on dev, if this run trained the model."""
    if exp.given or not (cuts_of(exp, "train").exists() and exp.posteriors("dev").exists()):
        return ()
    from plm.acoustic.features import read_cuts
    from plm.acoustic.model import load_acoustic_model
    from plm.acoustic.posteriors import read_posteriors

    cuts, tokens = read_cuts(cuts_of(exp, "train"))[0], read_tokens(exp.tokens)
    cuts = cuts[:: max(1, round(sum(cut.duration for cut in cuts) / _SAMPLE_SECONDS))]
    said = {cut.id: (cut.supervisions[0].text or "").split() for cut in cuts}
    train = load_acoustic_model(exp.acoustic_model).cut_posteriors(cuts, exp.frames)
    dev = read_posteriors(exp.posteriors("dev")).items()
    return [
        _token_error(train, said, read_lexicon(exp.text_lexicon(TRANSCRIPTS)), tokens),
        _token_error(
            dev, read_transcripts(exp.reference("dev")), read_lexicon(exp.reference_lexicon("dev")), tokens
        ),
    ]


def _token_error(
    posteriors: Iterable[tuple[str, np.ndarray]], said: Transcripts, lexicon: Lexicon, tokens: Tokens
) -> float:
    heard = {}
    for key, frames in posteriors:
        path = (tokens.symbols[token] for token, _ in groupby(frames.argmax(axis=1).tolist()))
        heard[key] = [symbol for symbol in path if symbol in tokens.units]
    spoken = pronounced(said, lambda word: lexicon[word][0] if word in lexicon else ())
    return min(word_errors(spoken, heard).rate, 100)
