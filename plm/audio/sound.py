"""The one reader: any stretch of a recording, on any of its channels, at any rate."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Self

import numpy as np

from plm.audio.containers import container_tracks
from plm.audio.damage import CUT_SHORT, UNFINISHED, report_damage
from plm.audio.headers import check_length
from plm.audio.mixing import read_mixed
from plm.audio.plain import plain_track
from plm.audio.resampling import blocks_of, read_resampled
from plm.audio.track import RATES, Track
from plm.errors import InputError

_SHORTFALL_SECONDS = 0.5  # other programs' manifests may state a length only roughly
_KEPT_FILES = 4  # that each thread keeps open, so that their next stretch is not decoded from the start

_thread = threading.local()


class Sound:
    """A recording. The channels of all its tracks are its channels, and its rate is the highest of theirs."""

    def __init__(self, name: str | Path, channels: Mapping[int, tuple[Track, int]]) -> None:
        """`channels` gives the track and the row of each channel's number."""
        self.name, self._channels = name, dict(sorted(channels.items()))
        self._tracks = list(dict.fromkeys(track for track, _ in self._channels.values()))
        self.rate = max(track.rate for track in self._tracks)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        return cls(path, dict(enumerate(_rows(_open_tracks(Path(path))))))

    @classmethod
    def of_files(cls, files: Sequence[tuple[str | Path, Sequence[int]]]) -> Self:
        """Open files as a manifest lists them, each with the numbers of its channels.

        The last few files stay open, so reading utterances in order of time decodes each file once.
        """
        channels: dict[int, tuple[Track, int]] = {}
        for path, numbers in files:
            channels |= dict(zip(numbers, _rows(_kept_tracks(Path(path))), strict=False))
        return cls(files[0][0], channels)

    @classmethod
    def of_samples(cls, name: str, samples: np.ndarray, rate: int, numbers: Sequence[int] = (0,)) -> Self:
        """Wrap (channels, samples). Integers are scaled so that their range is that of floats, -1 to 1."""
        scale = 1 / np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1

        def decoder(at: int) -> tuple[int, Iterator[np.ndarray]]:
            starts = range(at, samples.shape[1], rate)
            return at, ((samples[:, start : start + rate] * scale).astype(np.float32) for start in starts)

        track = Track(rate, len(samples), decoder, frames=samples.shape[1], seeks=True)
        return cls(name, dict(zip(numbers, _rows([track]), strict=False)))

    @classmethod
    def side_by_side(cls, sounds: Sequence[tuple["Sound", float]], rate: int) -> Self:
        """Give each recording one channel. Each comes with its own time at which the whole begins."""

        def track(sound: Sound, start: float) -> Track:
            def decoder(at: int) -> tuple[int, Iterator[np.ndarray]]:
                firsts = count(at + round(start * rate), rate)
                blocks = (sound._read_mono(sound.channels, rate, first, first + rate) for first in firsts)
                return at, (block[None] for block in takewhile(len, blocks))

            return Track(rate, 1, decoder, seeks=True)

        name = " and ".join(str(sound.name) for sound, _ in sounds)
        return cls(name, dict(enumerate(_rows([track(*one) for one in sounds]))))

    @property
    def channels(self) -> list[int]:
        return list(self._channels)

    def count_frames(self) -> int:
        return max(-(-track.count_frames() * self.rate // track.rate) for track in self._tracks)

    def stream(self, rate: int, channels: Sequence[int] | None = None) -> Iterator[np.ndarray]:
        """Yield consecutive blocks of mono float32 samples at `rate`: the mix of `channels`, or of all."""
        return blocks_of(partial(self._read_mono, self._checked(channels), rate), rate)

    def stretch(
        self, start: float, end: float, rate: int, channels: Sequence[int] | None = None
    ) -> np.ndarray:
        """Return the part of that stream between two times, in seconds."""
        first, last = round(start * rate), round(end * rate)
        samples = self._read_mono(self._checked(channels), rate, first, last)
        missing = last - first - len(samples)
        # One track of several may end early.
        if missing > _SHORTFALL_SECONDS * rate and end > self.count_frames() / self.rate + _SHORTFALL_SECONDS:
            raise InputError(f"{self.name}: has changed since its manifest was written; import it again")
        return np.pad(samples, (0, missing)) if missing else samples

    def read_channels(self, channels: Sequence[int], first: int, last: int) -> np.ndarray:
        """Return the unmixed (channels, samples) between two places, at the recording's own rate."""
        places = [self._channels[channel] for channel in channels]
        found = {
            track: read_resampled(track.read, Fraction(self.rate, track.rate), first, last)
            for track in dict.fromkeys(track for track, _ in places)
        }
        samples = np.zeros((len(places), max(part.shape[1] for part in found.values())), np.float32)
        for out, (track, row) in zip(samples, places, strict=True):
            out[: found[track].shape[1]] = found[track][row]
        return samples

    def _checked(self, channels: Sequence[int] | None) -> Sequence[int]:
        for channel in channels or ():
            if channel not in self._channels:
                present = ", ".join(map(str, self._channels))
                raise InputError(f"{self.name}: has no channel {channel}; its channels are {present}")
        return channels or self.channels

    def _read_mono(self, channels: Sequence[int], rate: int, first: int, last: int) -> np.ndarray:
        if len(channels) == 1:
            track, row = self._channels[channels[0]]
            return read_resampled(
                lambda *span: track.read(*span)[row], Fraction(rate, track.rate), first, last
            )
        mixed = partial(read_mixed, partial(self.read_channels, channels), self.rate)
        return read_resampled(mixed, Fraction(rate, self.rate), first, last)


def _rows(tracks: Sequence[Track]) -> list[tuple[Track, int]]:
    return [(track, row) for track in tracks for row in range(track.channels)]


def _open_tracks(path: Path) -> list[Track]:
    if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
        raise InputError(f"{path}: no such file")
    try:
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        length = check_length(path)
        plain = None if length.mend else plain_track(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    tracks = [plain] if plain else container_tracks(path, length.mend)
    for track in tracks:
        if track.rate not in RATES:
            raise InputError(f"{path}: claims {track.rate} samples a second, so its header is damaged")
    if length.mend or length.is_cut_short:
        report_damage(path, UNFINISHED if length.mend else CUT_SHORT)
    return tracks


def _kept_tracks(path: Path) -> list[Track]:
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{path}: no such file")
    if not hasattr(_thread, "open_tracks"):
        _thread.open_tracks = lru_cache(_KEPT_FILES)(lambda path, *version: _open_tracks(path))
    status = path.stat()
    # A forked process would share its parent's place in the file.
    return _thread.open_tracks(path, status.st_ino, status.st_size, status.st_mtime_ns, os.getpid())
