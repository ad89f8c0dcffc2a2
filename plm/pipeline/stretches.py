"""Decoding stretches of a recording whose times are given, such as a linguist's own segments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plm.annotations.document import Segment, fit_spans
from plm.audio.sound import Sound
from plm.audio.speech_detection import SpeechOptions, find_speech
from plm.lattice.splicing import concatenate
from plm.lattice.word import stretches as written_stretches
from plm.pipeline.transcriber import Transcriber

_WHOLE_SECONDS = 20.0  # a longer stretch is cut at its pauses, as a recording is
_WORD_SECONDS = 0.8  # a shorter one may be a word cut out of speech, which a model knows only in its context
_CONTEXT_SECONDS = 1.0


class Stretch(NamedTuple):
    begin: float
    end: float
    channels: tuple[int, ...] = ()  # those to mix; none stands for all


def decode_stretches(transcriber: Transcriber, sound: Sound, stretches: Sequence[Stretch]) -> list[Segment]:
    """Return a segment with the times of each stretch. One in which no sound stands out has no words.

    An utterance is decoded as `plm decode` would decode it if it were cut out.
    """
    acoustic, length = transcriber.model.acoustic, sound.count_frames() / sound.rate
    rate, found = acoustic.sample_rate, dict[Stretch, Segment]()
    speech = replace(transcriber.speech or SpeechOptions(), any_sound=True)
    inside = sorted({one for one in stretches if max(one.begin, 0) < min(one.end, length)})

    def span(stretch: Stretch, context: float) -> tuple[float, float]:
        return max(stretch.begin - context, 0), min(stretch.end + context, length)

    def heard(stretch: Stretch) -> tuple[float, float]:
        return span(stretch, _CONTEXT_SECONDS if stretch.end - stretch.begin < _WORD_SECONDS else 0)

    def utterances() -> Iterator[tuple[str, np.ndarray]]:
        for number, stretch in enumerate(inside):
            if stretch.end - stretch.begin <= _WHOLE_SECONDS:
                samples = sound.stretch(*heard(stretch), rate, stretch.channels)
                if any(True for _ in find_speech([samples], rate, speech)):  # not steady noise alone
                    yield str(number), samples

    for key, frames in acoustic.posteriors(utterances()):
        stretch = inside[int(key)]
        whole = transcriber.decode(frames, *heard(stretch))
        found[stretch] = _joined(transcriber, [whole], stretch) if heard(stretch) != stretch[:2] else whole
    for stretch in (one for one in inside if one.end - one.begin > _WHOLE_SECONDS):
        begin, end = heard(stretch)
        parts = transcriber.plain_segments([sound.stretch(begin, end, rate, stretch.channels)], speech)
        found[stretch] = _joined(transcriber, [part.shifted(begin) for part in parts], stretch)
    return [
        replace(
            found.get(one) or Segment(0, 0, checked=False),
            begin=one.begin,
            end=one.end,
            channel=one.channels[0] if one.channels else None,
        )
        for one in stretches
    ]


def _joined(transcriber: Transcriber, parts: Sequence[Segment], stretch: Stretch) -> Segment:
    """Make one segment of the words whose middles lie in the stretch."""
    begin, end, _ = stretch
    heard = [word for part in parts for word in part.words]
    words = [word for word in heard if begin <= (word.begin + word.end) / 2 < end]
    times = fit_spans([(word.begin, word.end) for word in words], begin, end)
    lattices = [part.lattice for part in parts if part.lattice is not None]
    is_whole = words and len(words) == len(heard) and len(lattices) == len(parts)
    return Segment(
        begin,
        end,
        transcriber.join(written_stretches(words)),
        tuple(word._replace(begin=first, end=last) for word, (first, last) in zip(words, times, strict=True)),
        checked=False,
        lattice=concatenate(lattices, [part.begin - begin for part in parts]) if is_whole else None,
    )
