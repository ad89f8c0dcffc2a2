"""Decoding the pieces of a recording as sentences, whose starts and ends the LM expects.

A sentence that is broken at a pause loses words, and so do two that are run together. So a long pause always
ends one, and at a shorter pause the decoder tries both ways.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plm.acoustic.interface import Acoustic
from plm.audio.speech_detection import Piece
from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_path
from plm.lattice.splicing import cut_at
from plm.lattice.weights import reweigh
from plm.lattice.word import Word
from plm.pipeline.transcript import Transcript
from plm.text.tokens import Tokens

# All are in seconds.
_SENTENCE_PAUSE = 0.7
_TRIED = 1.5  # on each side of a pause
_LONGEST = 30.0  # more than this is decoded without waiting for the sentence's end
_UNSURE = 1.5  # words that end this near the end of that are decoded again, with what follows
_CARRIED = 6.0

_LEAST_GAIN = 0.01  # nats; without an LM, the two ways differ only by rounding

Decode = Callable[[np.ndarray], Transcript]


class Sentence(NamedTuple):
    words: list[Word]
    lattice: Lattice
    origin: float  # the time in the recording from which those two count
    span: tuple[float, float]
    ends_at_pause: bool  # one that is long enough to end a segment


def decode_sentences(
    heard: Iterable[tuple[Piece, np.ndarray]], acoustic: Acoustic, decode: Decode, rough: Decode, pause: float
) -> Iterator[Sentence]:
    """Decode pieces with their log-posteriors. A pause of `pause` seconds ends a segment.

    `rough` decodes the two ways that are tried at a shorter pause.
    """
    rate, step = acoustic.sample_rate, acoustic.frame_seconds
    nothing: np.ndarray = np.zeros((0, len(acoustic.tokens)), np.float32)
    last: Piece | None = None
    held, origin, begin = nothing, 0.0, 0.0

    def ended(piece: Piece, at_pause: bool) -> Sentence:
        transcript, span = decode(held), (begin, piece.end / rate)
        return Sentence(transcript.words, transcript.lattice, origin, span, at_pause)

    for piece, frames in heard:
        goes_on = False
        if last is not None:
            gap = (piece.speech[0] - last.speech[1]) / rate
            if gap < min(pause, _SENTENCE_PAUSE):
                place = max(round((piece.begin / rate - origin) / step), 0)
                before = _leading_up(held, place, acoustic.tokens, not last.continues)
                tried = round(_TRIED / step)
                goes_on = last.continues or not _is_better_apart(before[-tried:], frames[:tried], rough)
            if not goes_on:
                yield ended(last, gap >= pause)
        if not goes_on:
            before, origin, begin = nothing, piece.begin / rate, piece.begin / rate
        held, last = np.concatenate((before, frames)), piece
        if len(held) * step > _LONGEST:
            transcript = decode(held)
            kept, cut = _last_sure_gap(transcript.words, len(held) * step)
            end, done = min(origin + cut, piece.end / rate), round(cut / step)
            yield Sentence(
                transcript.words[:kept], cut_at(transcript.lattice, cut), origin, (begin, end), False
            )
            held, origin, begin = held[done:], origin + done * step, end
    if last is not None:
        yield ended(last, True)


def _leading_up(frames: np.ndarray, count: int, tokens: Tokens, is_between_words: bool) -> np.ndarray:
    """Return `count` frames, filled up with blanks. A model writes no word boundary at a piece's edge."""
    filled = np.full((count, len(tokens)), -30, np.float32)
    filled[:, tokens.blank] = 0
    filled[: len(frames)] = frames[:count]
    if count and is_between_words and tokens.boundary is not None:
        filled[-1] -= 1
        filled[-1, tokens.boundary] = np.logaddexp(filled[-1, tokens.boundary], np.log1p(-np.exp(-1)))
    return filled


def _is_better_apart(left: np.ndarray, right: np.ndarray, decode: Decode) -> bool:
    together, apart = decode(np.concatenate((left, right))), 0.0
    for lattice in (decode(left).lattice, decode(right).lattice):
        if lattice.weights and lattice.weights != together.weights:  # untuned ones follow the speech
            lattice = reweigh(lattice, together.weights)
        apart += lattice.total[best_path(lattice)].sum()
    return bool(apart > together.score + _LEAST_GAIN)


def _last_sure_gap(words: list[Word], length: float) -> tuple[int, float]:
    """Where to end frames that stop inside a sentence: how many words to keep, and the time after them."""
    earliest, latest = length - _CARRIED, length - _UNSURE
    edges = [0.0, *(edge for word in words for edge in (word.begin, word.end)), length]
    gaps = [
        (right - left, kept, min(max((left + right) / 2, earliest), latest))
        for kept, (left, right) in enumerate(list(pairwise(edges))[::2])
        if left <= latest and right >= earliest
    ]
    _, kept, cut = max(gaps, default=(0, len(words), length))
    return kept, cut
