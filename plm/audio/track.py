"""A sound track: any stretch of samples, from a decoder that only runs forwards."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

RATES = range(1000, 768_001)
MAX_SECONDS = 1000 * 3600  # a file that claims more is damaged

_KEPT_SECONDS = 30  # before the end of the last stretch, since utterances may overlap
_NEAR_SECONDS = 2  # decoding this much is as quick as seeking past it

# Given the first sample that is wanted, a decoder says where it starts (there or earlier), and yields
# consecutive float32 (channels, samples) blocks from that place to the end.
Decoder = Callable[[int], tuple[int, Iterator[np.ndarray]]]


class Track:
    """Reading stretches in order decodes each sample once. To go back, the decoder starts again."""

    def __init__(
        self, rate: int, channels: int, decoder: Decoder, *, frames: int | None = None, seeks: bool = False
    ) -> None:
        self.rate, self.channels = rate, channels
        self._decoder, self._frames, self._seeks = decoder, frames, seeks
        self._coming: Iterator[np.ndarray] | None = None
        self._held = deque[np.ndarray]()
        self._begin = self._end = 0  # of the samples that are held

    def count_frames(self) -> int:
        """Return the length. Unless a header has given it, the track is decoded to its end."""
        if self._frames is None:
            self.read(MAX_SECONDS * self.rate, MAX_SECONDS * self.rate + 1)
            self._frames = self._end
        return self._frames

    def read(self, first: int, last: int) -> np.ndarray:
        """Return the (channels, samples) from `first` to `last`, or to the end if that comes sooner."""
        far_ahead = self._seeks and first > self._end + _NEAR_SECONDS * self.rate
        if self._coming is None or first < self._begin or far_ahead:
            self._begin, self._coming = self._decoder(first)
            self._end = self._begin
            self._held.clear()
        try:
            while self._end < last and (block := next(self._coming, None)) is not None:
                self._held.append(block)
                self._end += block.shape[1]
                self._forget(min(first, self._end - _KEPT_SECONDS * self.rate))
        except BaseException:
            self._coming = None  # a generator that has raised would look like the end of the sound
            raise
        parts, at = [np.zeros((self.channels, 0), np.float32)], self._begin
        for block in self._held:
            if first - block.shape[1] < at < last:
                parts.append(block[:, max(first - at, 0) : last - at])
            at += block.shape[1]
        self._forget(min(last, self._end) - _KEPT_SECONDS * self.rate)
        stretch = np.empty((self.channels, sum(part.shape[1] for part in parts)), np.float32)
        return np.concatenate(parts, axis=1, out=stretch)

    def _forget(self, before: int) -> None:
        while self._held and self._begin + self._held[0].shape[1] <= before:
            self._begin += self._held.popleft().shape[1]
