"""A sound file of any length, a block at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from plm.audio.files import RATES, decode_frames, frame_kind, is_mp3, open_container
from plm.errors import InputError

_BLOCK = 1 << 16  # samples


class _Forward(soundfile.SoundFile):
    """soundfile seeks after every read if it may, which restarts a compressed file's decoder."""

    def seekable(self) -> bool:
        return False


def stream_audio(path: str | Path, rate: int, *, channel: int | None = None) -> Iterator[np.ndarray]:
    """Consecutive blocks of mono float32 samples at `rate`: the mean of the channels, or one, from 0."""
    path = Path(path)
    if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
        raise InputError(f"{path}: no such file")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    for found, blocks in groupby(_decode(path), key=lambda block: block[0]):
        if found not in RATES:
            raise InputError(f"{path}: claims {found} samples a second, so its header is damaged")
        yield from resample((_mono(path, block, channel) for _, block in blocks), found, rate)


def _decode(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's sampling rate, and its (samples, channels)."""
    file = None
    with suppress(soundfile.LibsndfileError, TypeError):  # the latter for a name that ends in .raw
        file = None if is_mp3(path) else _Forward(os.fsencode(path))
    if file is None:
        yield from _decode_container(path)
        return
    with file:
        # libsndfile stops at the stated length, which a pipe's writer leaves out.
        if not 0 < file.frames < 1 << 62:
            yield from _decode_container(path)
            return
        try:
            while len(block := file.read(_BLOCK, dtype="float32", always_2d=True)):
                yield file.samplerate, block
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: the audio is damaged or cut short ({error.error_string})") from error


def _decode_container(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    import av

    with open_container(path) as stream:
        for (rate, layout, _), frames in groupby(decode_frames(stream, path), frame_kind):
            to_floats = av.AudioResampler("flt", layout, rate, frame_size=_BLOCK)
            yield from ((rate, block) for block in _converted(to_floats, frames))


def _converted(resampler: Any, frames: Iterable[Any]) -> Iterator[np.ndarray]:
    for frame in chain(frames, [None]):  # None asks for what is left
        if frame is not None:
            frame.pts = None
        for piece in resampler.resample(frame):
            yield piece.to_ndarray().reshape(piece.samples, -1)


def _mono(path: Path, block: np.ndarray, channel: int | None) -> np.ndarray:
    channels = block.shape[1]
    if channel is not None and not 0 <= channel < channels:
        raise InputError(f"{path}: has no channel {channel}; its channels are 0 to {channels - 1}")
    samples = reduce(np.add, block.T) / channels if channel is None else block[:, channel]
    if not np.isfinite(samples).all():
        raise InputError(f"{path}: some samples are not numbers; export the audio again")
    return np.ascontiguousarray(samples)


def resample(blocks: Iterable[np.ndarray], found: int, rate: int) -> Iterable[np.ndarray]:
    """Consecutive mono float32 blocks, from the rate `found` to `rate`."""
    if found == rate:
        return blocks
    import av

    def frame(block: np.ndarray) -> Any:
        made = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
        made.rate = found
        return made

    return (block[:, 0] for block in _converted(av.AudioResampler("flt", "mono", rate), map(frame, blocks)))
