"""Splitting a decoded segment between its words, so that each part has its own lattice and alternatives."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from plm.annotations.document import Alternative, Segment
from plm.lattice.lattice import Lattice
from plm.lattice.paths import nbest, path_stretches
from plm.lattice.splicing import cut_at, start_at, within
from plm.lattice.word import stretches
from plm.text.unspaced import join_words

_ALTERNATIVES = 4  # for each segment

Joiner = Callable[[Iterable[str]], str]  # writes words as running text


def split_segment(
    segment: Segment, before: Iterable[int], join: Joiner = join_words, margin: float = 0.3
) -> list[Segment]:
    """Start a new segment at each word whose index is in `before`. Each part's text is its words, joined.

    Two parts share the gap between their words, and each takes at most `margin` seconds of it.
    """
    words = segment.words
    if not (places := sorted({place for place in before if 0 < place < len(words)})):
        return [segment]
    parts, begin, rest = [], segment.begin, segment.lattice
    for first, stop in pairwise([0, *places, len(words)]):
        end = middle = following = segment.end
        if stop < len(words):
            left, right = words[stop - 1].end, words[stop].begin
            middle = round((left + right) / 2, 3)
            end, following = min(middle, round(left + margin, 3)), max(middle, round(right - margin, 3))
        text, lattice = join(stretches(words[first:stop])), rest
        if rest is not None and stop < len(words):
            lattice, rest = cut_at(rest, middle - segment.begin), start_at(rest, middle - segment.begin)
        part = replace(segment, begin=begin, end=end, text=text, words=words[first:stop], alternatives=())
        if lattice is not None:
            own = within(lattice, begin - segment.begin, end - segment.begin)
            part = replace(part, lattice=own, alternatives=alternatives(own, text, join))
        parts.append(part)
        begin = following
    return parts


def alternatives(lattice: Lattice, chosen: str, join: Joiner) -> tuple[Alternative, ...]:
    """List the lattice's best texts other than `chosen`."""
    paths = nbest(lattice, _ALTERNATIVES + 1)
    scores = [float(lattice.total[arcs].sum()) for arcs in paths]
    texts = (join(path_stretches(lattice, arcs)) for arcs in paths)
    found: dict[str, Alternative] = {}  # without spaces, two paths may be written alike
    for text, score in zip(texts, scores, strict=True):
        if text != chosen and math.isfinite(score):
            found.setdefault(text, Alternative(text, round(score - scores[0], 3)))
    return tuple(found.values())[:_ALTERNATIVES]
