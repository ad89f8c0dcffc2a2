"""Running a network over utterances of any length, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch

from plm.acoustic.network import STRIDE, Network

BATCH_FRAMES = 6000  # a multiple of the coarse stride

_Piece = tuple[str, np.ndarray, slice]  # an utterance's id, features, and which of their outputs to keep


def log_posteriors(
    network: Network, utterances: Iterable[tuple[str, np.ndarray]]
) -> Iterator[tuple[str, np.ndarray]]:
    """From each id's levelled features to its (frames, tokens) natural-log posteriors, in order."""
    outputs = (output for batch in _batches(utterances, network.context) for output in _run(network, batch))
    for key, pieces in groupby(outputs, key=itemgetter(0)):
        yield key, np.concatenate([piece for _, piece in pieces])


def _batches(utterances: Iterable[tuple[str, np.ndarray]], context: int) -> Iterator[list[_Piece]]:
    """A long utterance is cut into pieces that overlap by the network's context, which changes nothing."""
    batch: list[_Piece] = []
    frames = 0
    for key, features in utterances:
        for start in range(0, max(len(features), 1), BATCH_FRAMES):
            before = min(start, context)
            piece = features[start - before : start + BATCH_FRAMES + context]
            batch.append((key, piece, slice(before // STRIDE, (before + BATCH_FRAMES) // STRIDE)))
            frames += len(piece)
            if frames >= BATCH_FRAMES:
                yield batch
                batch, frames = [], 0
    if batch:
        yield batch


@torch.no_grad()
def _run(network: Network, batch: list[_Piece]) -> list[tuple[str, np.ndarray]]:
    packed = network.pack([features for _, features, _ in batch])
    output = network(packed.features, packed.mask).cpu().numpy()
    return [
        (key, output[start : start + length][kept])
        for (key, _, kept), start, length in zip(batch, packed.starts, packed.lengths, strict=True)
    ]
