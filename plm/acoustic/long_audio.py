"""Running an acoustic model over the speech in a recording of any length."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.interface import Acoustic
from plm.audio.speech_detection import Piece, SpeechOptions, find_speech
from plm.audio.stream import resample, stream_audio
from plm.audio.volume import audible
from plm.errors import InputError

_BLOCK = 1 << 16  # samples


def sample_blocks(
    audio: Any, rate: int | None, wanted: int, channel: int | None = None
) -> Iterable[np.ndarray]:
    """At the rate `wanted`, from a file or from mono samples at `rate`."""
    if isinstance(audio, str | Path):
        return stream_audio(audio, wanted, channel=channel)
    samples = np.asarray(audio)
    if not rate or rate < 0:
        raise InputError("samples need their rate, such as 16000")
    if samples.ndim != 1 or samples.dtype.kind not in "fi" or not np.isfinite(samples).all():
        raise InputError(f"expected one row of finite samples, found {samples.dtype} {samples.shape}")
    scale = 1 / np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1
    blocks = ((samples[at : at + _BLOCK] * scale).astype(np.float32) for at in range(0, len(samples), _BLOCK))
    return resample(blocks, int(rate), wanted)


def speech_posteriors(
    acoustic: Acoustic, blocks: Iterable[np.ndarray], speech: SpeechOptions | None = None
) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece, and the frames between its begin and its end."""
    waiting = deque[Piece]()
    step = acoustic.frame_seconds * acoustic.sample_rate

    def utterances() -> Iterator[tuple[str, np.ndarray]]:
        for piece in find_speech(blocks, acoustic.sample_rate, speech):
            waiting.append(piece)
            yield str(piece.begin), audible(piece.samples)

    for _, frames in acoustic.posteriors(utterances()):
        piece = waiting.popleft()
        last = round((piece.end - piece.origin) / step) if piece.continues else None
        yield piece, frames[round((piece.begin - piece.origin) / step) : last]
