"""Running a network over utterances of any length, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch

from plm.acoustic.network import STRIDE, Network

BATCH_FRAMES = 6000  # a multiple of the coarse stride

Utterance = tuple[str, np.ndarray, torch.Tensor | None]  # an id, levelled features, and any encoder's frames
_Piece = tuple[Utterance, slice]  # and which of its outputs to keep


def log_posteriors(network: Network, utterances: Iterable[Utterance]) -> Iterator[tuple[str, np.ndarray]]:
    """Each utterance's (frames, tokens) natural-log posteriors, in order."""
    outputs = (output for batch in _batches(utterances, network) for output in _run(network, batch))
    for key, pieces in groupby(outputs, key=itemgetter(0)):
        yield key, np.concatenate([piece for _, piece in pieces])


def _batches(utterances: Iterable[Utterance], network: Network) -> Iterator[list[_Piece]]:
    """A long utterance is cut into pieces that overlap by the network's context, which changes nothing."""
    batch: list[_Piece] = []
    frames, context, step = 0, network.context, network.encoded_stride
    for key, features, encoded in utterances:
        encoded = None if encoded is None else network.centred(encoded)
        for start in range(0, max(len(features), 1), BATCH_FRAMES):
            before = min(start, context)
            piece = features[start - before : start + BATCH_FRAMES + context]
            own = None if encoded is None else encoded[(start - before) // step :][: -(-len(piece) // step)]
            batch.append(((key, piece, own), slice(before // STRIDE, (before + BATCH_FRAMES) // STRIDE)))
            frames += len(piece)
            if frames >= BATCH_FRAMES:
                yield batch
                batch, frames = [], 0
    if batch:
        yield batch


@torch.no_grad()
def _run(network: Network, batch: list[_Piece]) -> list[tuple[str, np.ndarray]]:
    _, features, encoded = zip(*(utterance for utterance, _ in batch), strict=True)
    packed = network.pack(features, encoded)
    output = network(packed.features, packed.mask, packed.encoded).cpu().numpy()
    return [
        (key, output[start : start + length][kept])
        for ((key, _, _), kept), start, length in zip(batch, packed.starts, packed.lengths, strict=True)
    ]
