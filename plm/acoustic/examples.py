"""Training examples: a cut's features in memory, and its transcript as token ids."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from lhotse import MonoCut
from torch import Tensor

from plm.acoustic.encoders import SAMPLE_RATE
from plm.acoustic.frame_store import StoredFrames, stored_frames
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.network import STRIDE, output_frames, subtract_mean
from plm.acoustic.options import MAX_SECONDS
from plm.acoustic.utterances import cut_audio
from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.text.tokens import Tokens
from plm.text.words import split_words
from plm.training.device import best_device

log = logging.getLogger(__name__)

_NAMED = 10  # skipped utterances per reason in the log; the model only counts them


@dataclass(frozen=True)
class TrainingCut:
    cut: MonoCut
    features: np.ndarray  # (frames, bins), levelled
    target: list[int]
    least_frames: int  # of features, for the target to fit
    language: int = 0  # 0 is the model's own, and the others are pooled with it
    inputs: Sequence[Tensor] = ()  # of encoders that are fine-tuned
    stored: StoredFrames | None = None  # the frames of those that are frozen


def make_examples(
    cuts: Sequence[MonoCut], lexicon: Lexicon, tokens: Tokens, source: str
) -> tuple[list[TrainingCut], dict[str, str]]:
    """The cuts that can be trained on, and for each other one the reason."""
    examples = []
    skipped: dict[str, dict[str, str]] = defaultdict(dict)  # reason -> id -> detail
    for cut in cuts:
        words = split_words(" ".join(segment.text or "" for segment in cut.supervisions))
        if not words:
            skipped["no transcript"][cut.id] = ""
        elif missing := [word for word in words if word not in lexicon]:
            skipped["a word that the lexicon lacks"][cut.id] = f" ({missing[0]})"
        elif cut.duration > MAX_SECONDS:
            skipped[f"longer than {MAX_SECONDS} s"][cut.id] = ""
        else:
            target = _target(words, lexicon, tokens)
            needed = len(target) + sum(a == b for a, b in pairwise(target))  # a blank parts equal tokens
            least_frames = STRIDE * (needed - 1) + 1
            if cut.num_frames < least_frames:
                skipped["too short for the transcript"][cut.id] = ""
            else:
                examples.append(TrainingCut(cut, subtract_mean(cut.load_features()), target, least_frames))
    for reason, details in skipped.items():
        names = [key + detail for key, detail in details.items()]
        shown = ", ".join(names[:_NAMED]) + (", …" if len(names) > _NAMED else "")
        log.warning("%s: skipped %d of %d utterances, %s: %s", source, len(names), len(cuts), reason, shown)
    if not examples:
        raise InputError(f"{source}: no utterance is usable ({'; '.join(skipped)}); mend these and run again")
    return examples, {key: reason + detail for reason in skipped for key, detail in skipped[reason].items()}


def with_stored_frames(
    examples: Sequence[TrainingCut], encoders: JoinedEncoders, store: Path
) -> list[TrainingCut]:
    """Give each its frozen encoders' frames, which stay in the folder `store`."""
    frames = stored_frames(store, encoders, [example.cut for example in examples])
    return [replace(example, stored=own) for example, own in zip(examples, frames, strict=True)]


def with_inputs(examples: Sequence[TrainingCut], encoders: JoinedEncoders) -> list[TrainingCut]:
    """Give each the input of encoders that are fine-tuned."""
    cuts = {str(id(example.cut)): example.cut for example in examples}  # corpora may share ids
    log.info("reading %d utterances", len(cuts))
    inputs = {
        key: encoders.prepare(samples, output_frames(cuts[key].num_frames))
        for key, samples in cut_audio([cut.with_id(key) for key, cut in cuts.items()], SAMPLE_RATE)
    }
    return [replace(example, inputs=inputs[str(id(example.cut))]) for example in examples]


def encoded_frames(examples: Sequence[TrainingCut], tuned: JoinedEncoders | None) -> list[Tensor]:
    """Return each one's frames, from the encoders `tuned` or the store. With no encoder there are none."""
    if tuned:
        return tuned([one.inputs for one in examples], [output_frames(len(one.features)) for one in examples])
    device = best_device()
    return [one.stored.load(device) for one in examples if one.stored]


def _target(words: Sequence[str], lexicon: Lexicon, tokens: Tokens) -> list[int]:
    """Each word's first pronunciation, with the boundary between words."""
    target: list[int] = []
    for word in words:
        if target and tokens.boundary is not None:
            target.append(tokens.boundary)
        for phone in lexicon[word][0]:
            if phone not in tokens.units:
                raise InputError(
                    f"phone {phone!r} of {word!r} is not among the tokens; make them from the same lexicon"
                )
            target.append(tokens.units[phone])
    return target
