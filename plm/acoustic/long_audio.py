"""Running an acoustic model over the speech in a recording of any length."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.external import ExternalModel
from plm.acoustic.interface import Acoustic
from plm.audio.sound import Sound
from plm.audio.speech_detection import Piece, SpeechOptions, find_speech
from plm.audio.voices import find_voices
from plm.errors import InputError

# Our models learn from single utterances and normalise over all that they hear at once, so they miss words
# where a piece holds two. Other people's have learnt from long speech, and use its context.
_OUR_PAUSE, _OUR_LONGEST = 0.2, 8.0
_EXTERNAL_PAUSE, _EXTERNAL_LONGEST = 0.7, 25.0


def sample_blocks(
    audio: Any, rate: int | None, wanted: int, channel: int | None = None
) -> Iterable[np.ndarray]:
    """Return blocks at the rate `wanted`, from a file or from mono samples at `rate`."""
    chosen = [channel] if channel is not None and isinstance(audio, str | Path) else None
    return sound_of(audio, rate).stream(wanted, chosen)


def sound_of(audio: Any, rate: int | None) -> Sound:
    """Open a file, or wrap mono samples at `rate`."""
    if isinstance(audio, str | Path):
        return Sound.open(audio)
    samples = np.asarray(audio)
    if not rate or rate < 0:
        raise InputError("samples need their rate, such as 16000")
    if samples.ndim != 1 or samples.dtype.kind not in "fi" or not np.isfinite(samples).all():
        raise InputError(f"expected one row of finite samples, found {samples.dtype} {samples.shape}")
    return Sound.of_samples("the samples", samples[None], int(rate))


def voice_blocks(
    audio: Any, rate: int | None, wanted: int, channel: int | None = None
) -> dict[int | None, Iterable[np.ndarray]]:
    """Return the blocks of each speaker who has a channel of their own, by the number of that channel.

    A speaker with several channels goes by the first. The mix of an ordinary recording goes by None.
    """
    if channel is not None or not isinstance(audio, str | Path):
        return {channel: sample_blocks(audio, rate, wanted, channel)}
    voices = find_voices(sound := Sound.open(audio))
    return {
        None if group == sound.channels else group[0]: voices.stream(number, wanted)
        for number, group in enumerate(voices.groups)
    }


def hearing(acoustic: Acoustic, speech: SpeechOptions) -> SpeechOptions:
    """Return how to cut speech into what this model hears at once, however long the segments are to be."""
    if isinstance(acoustic, ExternalModel):
        return replace(speech, pause=min(speech.pause, _EXTERNAL_PAUSE), longest=_EXTERNAL_LONGEST)
    return replace(speech, pause=min(speech.pause, _OUR_PAUSE), longest=_OUR_LONGEST)


def speech_posteriors(
    acoustic: Acoustic, blocks: Iterable[np.ndarray], speech: SpeechOptions | None = None
) -> Iterator[tuple[Piece, np.ndarray]]:
    """Yield each piece, and the frames between its begin and its end."""
    waiting = deque[Piece]()
    step = acoustic.frame_seconds * acoustic.sample_rate

    def utterances() -> Iterator[tuple[str, np.ndarray]]:
        for piece in find_speech(blocks, acoustic.sample_rate, speech):
            waiting.append(piece)
            yield str(piece.begin), piece.samples

    for _, frames in acoustic.posteriors(utterances()):
        piece = waiting.popleft()
        last = round((piece.end - piece.origin) / step) if piece.continues else None
        yield piece, frames[round((piece.begin - piece.origin) / step) : last]
