"""Giving the segments of a document their speakers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Literal, NamedTuple

import numpy as np

from plm.annotations.document import Document, Segment
from plm.annotations.splitting import Joiner, split_segment
from plm.annotations.unnamed import unnamed
from plm.audio.sound import Sound
from plm.errors import InputError
from plm.speakers.clustering import cluster, totals
from plm.speakers.features import RATE, span_sums
from plm.speakers.known import Known, names_of
from plm.speakers.voice import Voice
from plm.text.unspaced import join_words

MOST_SPEAKERS = 50

Speakers = int | Literal["auto"]

_READ_SECONDS = 30.0  # at a time; it is also the most that is heard of a segment without timed words
_SKIPPED_SECONDS = 2.0  # a longer pause is not read
_MARGIN_SECONDS = 0.04  # around a word, since a model marks where its letters peak


class _Span(NamedTuple):
    """A word, or a segment that cannot be split."""

    channel: int  # -1 is the mix
    begin: float
    end: float
    segment: int


def check_speakers(speakers: object) -> None:
    if speakers != "auto" and not (type(speakers) is int and 1 <= speakers <= MOST_SPEAKERS):
        raise InputError(f"speakers must be auto or a number from 1 to {MOST_SPEAKERS}, not {speakers!r}")


def with_speakers(
    document: Document,
    sound: Sound,
    speakers: Speakers = "auto",
    known: Known | None = None,
    join: Joiner = join_words,
) -> Document:
    """Give a speaker to each timed segment that has none.

    A draft is split between its words where the voice changes, and `join` writes its parts' texts.
    What a person wrote or checked stays whole. Voices that are not `known` are numbered as they first speak.
    """
    check_speakers(speakers)
    spans = sorted(
        (span for number, one in enumerate(document.segments) for span in _spans(one, number)),
        key=lambda span: (span.channel, span.begin),
    )
    if not spans:
        return document
    sums = np.concatenate([_sums(sound, batch) for batch in _batches(spans)])
    channels, begins, ends, _ = np.array(spans).T
    gaps = begins - np.append(-np.inf, ends[:-1])
    labels = cluster(sums, gaps, channels, None if speakers == "auto" else speakers)

    taken = {one.speaker for one in document.segments}
    names = names_of([*map(Voice.of, totals(labels, sums))], known or {})
    free = (label for label in map(unnamed, count(1)) if label not in taken)
    for label in dict.fromkeys(labels[np.argsort(begins, kind="stable")].tolist()):
        names[label] = names.get(label) or next(free)
    heard: list[list[str]] = [[] for _ in document.segments]
    for span, label in zip(spans, labels.tolist(), strict=True):
        heard[span.segment].append(names[label])
    parts = (
        part for one, own in zip(document.segments, heard, strict=True) for part in _turns(one, own, join)
    )
    return replace(document, segments=sorted(parts, key=lambda one: one.begin))


def _spans(segment: Segment, number: int) -> list[_Span]:
    if segment.speaker or not segment.timed:
        return []
    channel = -1 if segment.channel is None else segment.channel
    parts = segment.words if segment.words and segment.checked is False else [segment]
    return [_Span(channel, one.begin, min(one.end, one.begin + _READ_SECONDS), number) for one in parts]


def _batches(spans: Sequence[_Span]) -> Iterator[Sequence[_Span]]:
    first = 0
    for place, (last, span) in enumerate(pairwise(spans), 1):
        is_apart = span.channel != last.channel or span.begin - last.end > _SKIPPED_SECONDS
        if is_apart or span.end - spans[first].begin > _READ_SECONDS:
            yield spans[first:place]
            first = place
    yield spans[first:]


def _sums(sound: Sound, spans: Sequence[_Span]) -> np.ndarray:
    channel, origin = spans[0].channel, max(spans[0].begin - _MARGIN_SECONDS, 0)
    end = max(span.end for span in spans) + _MARGIN_SECONDS
    samples = sound.stretch(origin, end, RATE, None if channel < 0 or len(sound.channels) == 1 else [channel])
    times = [(one.begin - origin - _MARGIN_SECONDS, one.end - origin + _MARGIN_SECONDS) for one in spans]
    return span_sums(samples, times)


def _turns(segment: Segment, speakers: Sequence[str], join: Joiner) -> list[Segment]:
    """`speakers` has a name for each of the segment's spans."""
    if not speakers:
        return [segment]
    changes = [place for place in range(1, len(speakers)) if speakers[place] != speakers[place - 1]]
    parts = split_segment(segment, changes, join)
    return [replace(part, speaker=speakers[first]) for part, first in zip(parts, [0, *changes], strict=True)]
