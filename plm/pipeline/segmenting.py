"""Cutting decoded speech into segments that can be corrected in one hearing. No word changes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from plm.annotations.document import Segment, fit_spans
from plm.annotations.splitting import Joiner, alternatives, split_segment
from plm.audio.speech_detection import SpeechOptions
from plm.lattice.splicing import concatenate, within
from plm.lattice.word import stretches
from plm.text.unspaced import has_unspaced

_USUAL_SHARE = 5 / 8  # of the longest segment, which is the length to aim at
_CLEAR_GAP = 0.5  # seconds between words, at which a cut costs nothing; with no gap it costs 1
_LENGTH_COST = 2.0  # of a segment that is empty, or twice the usual length
_IN_WORD_COST = 100.0  # of a cut between pieces that are written as one word
_HELD = 3  # times the longest segment, which is gathered before it is cut


def cut_to_length(
    sentences: Iterable[tuple[Segment, bool]], options: SpeechOptions, join: Joiner
) -> Iterator[Segment]:
    """Join and split decoded sentences. Each comes with whether a long pause, or the end, follows it."""
    held: list[Segment] = []
    for sentence, ends_at_pause in sentences:
        held.append(sentence)
        if ends_at_pause or sentence.end - held[0].begin > _HELD * options.longest:
            whole, starts = _joined(held, join), set(accumulate(len(one.words) for one in held))
            parts = split_segment(whole, _best_cuts(whole, starts, options), join, options.margin)
            parts[-1] = _trimmed(parts[-1], options.longest)
            held = [] if ends_at_pause else [parts.pop()]
            yield from (_trimmed(part, options.longest) for part in parts)


def _joined(parts: Sequence[Segment], join: Joiner) -> Segment:
    first = parts[0]
    if len(parts) == 1:
        return first
    words = tuple(word for part in parts for word in part.words)
    lattices = [part.lattice for part in parts if part.lattice]
    text, lattice = join(stretches(words)), concatenate(lattices, [one.begin - first.begin for one in parts])
    others = alternatives(lattice, text, join)
    return replace(first, end=parts[-1].end, text=text, words=words, alternatives=others, lattice=lattice)


def _best_cuts(segment: Segment, sentence_starts: set[int], options: SpeechOptions) -> list[int]:
    """Return the words before which to cut, so that parts are near the usual length and end at pauses."""
    words, usual = segment.words, _USUAL_SHARE * options.longest
    if segment.end - segment.begin <= options.longest or not words:
        return []
    gaps = [math.inf, *(words[n].begin - words[n - 1].end for n in range(1, len(words))), math.inf]
    margins = [min(gap / 2, options.margin) for gap in gaps]
    best = [(0.0, 0)]  # for each number of words, their least cost and where their last part begins
    for stop in range(1, len(words) + 1):
        cut = 0 if stop in sentence_starts else max(1 - gaps[stop] / _CLEAR_GAP, 0)
        if stop < len(words) and words[stop].attached and not has_unspaced(words[stop].word):
            cut = _IN_WORD_COST
        choices: list[tuple[float, int]] = []
        for first in reversed(range(stop)):
            length = words[stop - 1].end + margins[stop] - words[first].begin + margins[first]
            if choices and length > options.longest:
                break
            choices.append((best[first][0] + cut + _LENGTH_COST * (length / usual - 1) ** 2, first))
        best.append(min(choices))
    cuts = [len(words)]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return cuts[1:-1]


def _trimmed(segment: Segment, longest: float) -> Segment:
    """Shorten a segment that is still too long, around its words. It may be one word, or have none."""
    begin, end = round(1000 * segment.begin), round(1000 * segment.end)
    if end - begin <= (room := math.ceil(1000 * longest) - 1):  # so that no rounding takes it over
        return segment
    words = segment.words
    middle = 500 * (words[0].begin + words[-1].end) if words else begin
    begin = min(max(round(middle - room / 2), begin), end - room)
    first, last = begin / 1000, (begin + room) / 1000
    times = fit_spans([(word.begin, word.end) for word in words], first, last)
    return replace(
        segment,
        begin=first,
        end=last,
        words=tuple(word._replace(begin=a, end=b) for word, (a, b) in zip(words, times, strict=True)),
        lattice=segment.lattice and within(segment.lattice, first - segment.begin, last - segment.begin),
    )
