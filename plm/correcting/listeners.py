"""The posteriors of transcribed speech, from its model and from heads that have not learnt its transcript."""

import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from lhotse import Recording, SupervisionSegment
from torch import Tensor
from torch.nn import functional

from plm.acoustic.features import compute_features, read_cuts
from plm.acoustic.frame_store import stored_frames
from plm.acoustic.interface import Acoustic
from plm.acoustic.model import AcousticModel
from plm.acoustic.quick_head import QuickHead, principal_frames
from plm.acoustic.utterances import utterance_audio
from plm.corpora.corpus import Record
from plm.correcting.differences import FOLDS
from plm.files.temporary import scratch_folder
from plm.text.tokens import Tokens
from plm.training.device import best_device

log = logging.getLogger(__name__)

LEAST_SECONDS = 300  # of speech; heads that learn from less hear too badly

_LESSON_SECONDS = 7200  # that a head hears, repeats included
_EPOCHS = 2, 10  # the fewest and the most


def listen(
    acoustic: Acoustic,
    recordings: Iterable[Record],
    utterances: Sequence[Record],
    targets: Sequence[Sequence[int]],
    store: Path | None = None,
) -> list[Sequence[np.ndarray]]:
    """Return the model's posteriors of each utterance and then, if heads can be trained, theirs.

    The folder `store` keeps the encoders' frames. No audio is encoded twice.
    """
    manifests = (
        [Recording.from_dict(dict(one)) for one in recordings],
        [SupervisionSegment.from_dict(dict(one)) for one in utterances],
    )
    keys = [one["id"] for one in utterances]
    if not (isinstance(acoustic, AcousticModel) and (encoders := acoustic.encoders)):
        log.warning(
            "the model has no stored frames for a second opinion, so slips that it has learnt are missed"
        )
        return [_in_order(acoustic.posteriors(utterance_audio(*manifests, acoustic.sample_rate)), keys)]
    with scratch_folder() as scratch:
        store = store or scratch / "frames"
        unordered = read_cuts(compute_features(*manifests, scratch / "features", acoustic.features))[0]
        cuts = [*map({cut.id: cut for cut in unordered}.__getitem__, keys)]
        own = _in_order(acoustic.cut_posteriors(cuts, store), keys)
        if sum(cut.duration for cut in cuts) < LEAST_SECONDS:
            log.warning(
                "with under %d minutes of speech, slips that the model has learnt by heart are missed; "
                "name the whole project",
                LEAST_SECONDS // 60,
            )
            return [own]
        stored = stored_frames(store, encoders, cuts)

        def frames_of(number: int) -> Tensor:
            frames = stored[number].load(best_device())
            return frames if encoders.coarse else functional.avg_pool1d(frames.T, 2, ceil_mode=True).T

        frames = principal_frames(len(cuts), frames_of)
    return [own, held_out_posteriors(frames, targets, acoustic.tokens)]


def held_out_posteriors(
    frames: Sequence[Tensor], targets: Sequence[Sequence[int]], tokens: Tokens
) -> list[np.ndarray]:
    """Hear each fold with a head that has learnt only the others. An empty target is not learnt."""
    heard: dict[int, np.ndarray] = {}
    for fold in range(min(FOLDS, len(frames))):
        others = [number for number, target in enumerate(targets) if target and number % FOLDS != fold]
        head = QuickHead(frames[0].shape[1], tokens, fold)
        if others:
            seconds = sum(len(frames[number]) for number in others) * head.frame_seconds
            epochs = min(max(math.ceil(_LESSON_SECONDS / seconds), _EPOCHS[0]), _EPOCHS[1])
            name = f"second opinion {fold + 1} of {FOLDS}"
            head.learn([frames[n] for n in others], [targets[n] for n in others], epochs, name)
        heard.update(zip(range(fold, len(frames), FOLDS), head.posteriors(frames[fold::FOLDS]), strict=True))
    return [heard[number] for number in range(len(frames))]


def _in_order(posteriors: Iterable[tuple[str, np.ndarray]], keys: Sequence[str]) -> list[np.ndarray]:
    return [*map(dict(posteriors).__getitem__, keys)]
