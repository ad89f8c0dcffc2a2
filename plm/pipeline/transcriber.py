"""From a recording of any length to timed words."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from plm.acoustic.long_audio import sample_blocks, speech_posteriors
from plm.audio.speech_detection import SpeechOptions
from plm.errors import InputError
from plm.lattice.consensus import Word
from plm.pipeline.bundle import Model, open_model
from plm.pipeline.decoder import LexiconSource
from plm.pipeline.hot_words import HotWords
from plm.progress import Progress

log = logging.getLogger(__name__)

_UNSURE_SECONDS = 1.5  # words that end this near a cut in speech are decoded again, with what follows
_CARRIED_SECONDS = 6.0


class Segment(NamedTuple):
    """A stretch of speech. Times, its words' too, are in seconds from the start of the recording."""

    begin: float
    end: float
    words: list[Word]

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)


@dataclass(frozen=True)
class Transcription:
    segments: list[Segment]
    duration: float  # of the recording, in seconds

    @property
    def words(self) -> list[Word]:
        """Each has `word`, `pronunciation`, `begin` and `end` in seconds, and `confidence`."""
        return [word for segment in self.segments for word in segment.words]

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)

    def __str__(self) -> str:
        return self.text


class Transcriber:
    """`Transcriber("exp/model")("story.wav").text`

    model: a model folder, an acoustic model's folder or a hub name. `parts` are the options of
    `open_model`: lang, lm, lexicon, settings, method and allow_code.
    """

    def __init__(
        self,
        model: str | Path | Model,
        *,
        speech: SpeechOptions | None = None,
        hot_words: HotWords | None = None,
        new_words: LexiconSource | None = None,
        **parts: Any,
    ) -> None:
        if isinstance(model, Model) and parts:
            raise InputError(f"the model is open already; give {', '.join(parts)} to open_model")
        self.model = model if isinstance(model, Model) else open_model(model, **parts)
        self.speech, self.decoder = speech, self.model.decoder()
        self._words: dict[str, Any] = {"hot_words": hot_words, "new_words": new_words}
        if hot_words or new_words:  # a fault in them is no fault of the first recording
            self.decoder(np.zeros((0, len(self.decoder.tokens)), np.float32), **self._words)

    def __call__(
        self, audio: str | Path | np.ndarray, rate: int | None = None, *, channel: int | None = None
    ) -> Transcription:
        """Of a file, or of mono samples at `rate`. A file's channels are mixed, unless one is chosen."""
        length = 0

        def counted() -> Iterator[np.ndarray]:
            nonlocal length
            for block in sample_blocks(audio, rate, self.model.acoustic.sample_rate, channel):
                length += len(block)
                yield block

        return Transcription(list(self._segments(counted())), length / self.model.acoustic.sample_rate)

    def _segments(self, blocks: Iterable[np.ndarray]) -> Iterator[Segment]:
        rate, step = self.model.acoustic.sample_rate, self.model.acoustic.frame_seconds
        carried, reached, progress = None, 0.0, Progress(log)
        for piece, frames in speech_posteriors(self.model.acoustic, blocks, self.speech):
            origin, end = piece.begin / rate, piece.end / rate
            if carried is not None:
                frames, origin = np.concatenate((carried, frames)), origin - len(carried) * step
            words, carried = self.decoder(frames, **self._words).words, None
            if piece.continues:
                kept, cut = _last_sure_gap(words, len(frames) * step)
                words, carried, end = words[:kept], frames[round(cut / step) :], min(origin + cut, end)
            begin, reached = max(origin, reached), end
            if words:
                yield _segment(words, origin, begin, end)
            progress("transcribed %.1f minutes", end / 60)

    def close(self) -> None:
        self.decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _last_sure_gap(words: list[Word], length: float) -> tuple[int, float]:
    """Where to end a piece that was cut in speech: how many words to keep, and the time after them."""
    earliest, latest = length - _CARRIED_SECONDS, length - _UNSURE_SECONDS
    edges = [0.0, *(edge for word in words for edge in (word.begin, word.end)), length]
    gaps = [
        (right - left, kept, min(max((left + right) / 2, earliest), latest))
        for kept, (left, right) in enumerate(list(pairwise(edges))[::2])
        if left <= latest and right >= earliest
    ]
    _, kept, cut = max(gaps, default=(0, len(words), length))
    return kept, cut


def _segment(words: list[Word], origin: float, begin: float, end: float) -> Segment:
    """In whole milliseconds, with each word inside, in order and of some length, as Praat demands."""
    low, high = (int(1000 * edge + 1e-6) for edge in (begin, end))
    at, placed = low, []
    for number, word in enumerate(words):
        latest = high - (len(words) - 1 - number)
        first = min(max(round(1000 * (origin + float(word.begin))), at), latest - 1)
        at = min(max(round(1000 * (origin + float(word.end))), first + 1), latest)
        placed.append(word._replace(begin=first / 1000, end=at / 1000))
    return Segment(low / 1000, high / 1000, placed)
