"""The speech of a trained experiment, with its stored frames made small enough for quick heads."""

from typing import NamedTuple

from torch import Tensor

from plm.acoustic.examples import make_examples, with_stored_frames
from plm.acoustic.features import read_cuts
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.quick_head import principal_frames
from plm.lexicon.entries import read_lexicon
from plm.text.tokens import Tokens
from plm.training.device import best_device


class Utterance(NamedTuple):
    words: list[str]
    seconds: float
    target: list[int]
    frames: Tensor


class Speech(NamedTuple):
    tokens: Tokens
    lexicon: dict
    train: list[Utterance]
    dev: list[Utterance]


def read_speech(exp, every=1):
    """Take dev, and one in `every` of the training utterances. The experiment's preset must be `auto`."""
    model, lexicon = load_acoustic_model(exp / "acoustic"), read_lexicon(exp / "lang/lexicon.txt")
    units = model.tokens.units.keys()
    lexicon |= {
        w: own for w, own in read_lexicon(exp / "pronunciations/dev.txt").items() if set(own[0]) <= units
    }
    train, dev = (
        make_examples(
            read_cuts(exp / f"features/{name}/cuts.jsonl.gz")[0][::step], lexicon, model.tokens, name
        )[0]
        for name, step in (("train", every), ("dev", 1))
    )
    examples = with_stored_frames([*train, *dev], model.encoders, exp / "frames")
    frames = principal_frames(len(examples), lambda number: examples[number].stored.load(best_device()))
    found = [
        Utterance(one.cut.supervisions[0].text.split(), one.cut.duration, one.target, own)
        for one, own in zip(examples, frames, strict=True)
    ]
    return Speech(model.tokens, lexicon, found[: len(train)], found[len(train) :])
