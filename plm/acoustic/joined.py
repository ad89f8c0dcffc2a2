"""The pretrained encoders of one model, whose frames a network hears side by side."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plm.acoustic.encoders import Encoder, open_encoder
from plm.errors import InputError

ENCODER = "encoder"  # the first one's subfolder; the next is encoder-2


class JoinedEncoders(nn.Module):
    def __init__(self, encoders: Sequence[Encoder], coarse: bool) -> None:
        """With `coarse`, pairs of frames are averaged, which halves their room and the head's work."""
        super().__init__()
        self.members, self.coarse = list(encoders), coarse
        self.registered = nn.ModuleList(encoders)
        self.size = sum(encoder.size for encoder in encoders)

    def at_rate(self, frames: Tensor) -> Tensor:
        """Turn 20 ms frames into those that the network takes."""
        if not self.coarse:
            return frames
        return (frames[::2] + torch.cat([frames[1::2], frames[len(frames) // 2 * 2 :]])) / 2

    def frozen(self, utterances: Iterable[tuple[np.ndarray, int]]) -> Iterator[Tensor]:
        """Encode pairs of samples and a number of 20 ms frames, in order."""
        copies = forked(utterances, len(self.members))
        streams = [encoder.frozen(copy) for encoder, copy in zip(self.members, copies, strict=True)]
        return (self.at_rate(torch.cat(parts, 1)) for parts in zip(*streams, strict=True))

    def prepare(self, samples: np.ndarray, frames: int) -> list[Tensor]:
        """Compute the input of `forward`, which training does not change."""
        return [encoder.prepare(samples, frames) for encoder in self.members]

    def forward(self, prepared: Sequence[Sequence[Tensor]], frames: Sequence[int]) -> list[Tensor]:
        """Encode a batch of utterances with gradients."""
        inputs = zip(*prepared, strict=True)
        outputs = [encoder(own, frames) for encoder, own in zip(self.members, inputs, strict=True)]
        return [self.at_rate(torch.cat(parts, 1)) for parts in zip(*outputs, strict=True)]

    def save(self, folder: Path) -> dict[str, Any]:
        """Write each encoder into a subfolder, and return what `load_encoders` needs to know."""
        for number, encoder in enumerate(self.members):
            encoder.save(folder / _subfolder(number))
        members = [{"layers": one.layers, "full_windows": one.full_windows} for one in self.members]
        return {"members": members, "coarse": self.coarse}


def load_encoders(
    folder: Path, members: Sequence[dict[str, Any]], coarse: bool, *, trainable: bool = False
) -> JoinedEncoders:
    encoders = []
    for number, member in enumerate(members):
        if not (own := folder / _subfolder(number)).is_dir():
            raise InputError(f"{folder}: lacks its subfolder {own.name}; copy the model again")
        layers, full_windows = [*map(int, member["layers"])], bool(member["full_windows"])
        encoders.append(open_encoder(own, layers, full_windows=full_windows, trainable=trainable))
    return JoinedEncoders(encoders, bool(coarse))


def forked[Item](items: Iterable[Item], count: int) -> list[Iterator[Item]]:
    """Do as `itertools.tee`, which frees its items only 57 at a time, and each may be an hour of audio."""
    source, queues = iter(items), [deque[Item]() for _ in range(count)]

    def fork(own: deque[Item]) -> Iterator[Item]:
        while True:
            for item in islice(source, 0 if own else 1):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [fork(queue) for queue in queues]


def _subfolder(number: int) -> str:
    return f"{ENCODER}-{number + 1}" if number else ENCODER
