"""Which empty intervals of a TextGrid are segments that await text, and which are the gaps between them.

Praat stores the two alike. A gap holds no speech, or speech that belongs to another speaker's tier, or a
tier of turns with the same boundaries leaves it out.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence

from plm.annotations.purposes import is_no_transcript
from plm.annotations.spans import Span, Timeline, shared_seconds
from plm.annotations.tiers import Annotation, speaker_in

LONGEST_SECONDS = 60.0  # a longer interval is a part of the recording that has not been segmented yet

_SPEECH_SECONDS, _SPEECH_SHARE = 0.3, 0.6  # with less of both, the speech is the edge of a neighbour's
_SAME_SECONDS = 0.02
_MOST = 0.8
_WASTE = 0.1  # of a second of speech in a segment, beside one of silence
_PAUSE = re.compile(r"[\W_]*(?:sil|silent|silence|sp|pau|pause|p|noise|non-?speech)?[\W_]*", re.IGNORECASE)


def find_segments(
    tiers: Mapping[str, Sequence[Annotation]], chosen: Collection[str], speech: Iterable[Span]
) -> dict[str, list[Annotation]]:
    """Return the empty intervals of each chosen tier that are segments. `speech` is all that was heard."""
    grid = _Grid(tiers, chosen, Timeline(speech))
    unsure = [(name, one) for name in tiers for one in grid.take_what_fits(name)]
    for name, one in sorted(unsure, key=lambda pair: pair[1].end - pair[1].begin):
        if not grid.is_claimed(name, one):  # one speaker's turn lies within a longer gap of the other's
            grid.taken[name].add(one)
    for name in chosen:  # where turns meet without a pause, the gap fits as well as the turn does
        rows, taken = tiers[name], grid.taken[name]
        for before, one, after in zip(rows, rows[1:], rows[2:], strict=False):
            if not one.text and {before, one, after} <= taken and grid.is_claimed(name, one):
                taken.remove(one)
    return {name: [one for one in tiers[name] if not one.text and one in grid.taken[name]] for name in chosen}


def _covered(span: Span, by: Timeline[Annotation]) -> float:
    return sum(shared_seconds(span, one) for one in by.at(span))


class _Grid:
    def __init__(
        self, tiers: Mapping[str, Sequence[Annotation]], chosen: Collection[str], speech: Timeline[Span]
    ) -> None:
        self._tiers, self._chosen, self._speech = tiers, chosen, speech
        self._all = {name: Timeline(rows) for name, rows in tiers.items()}
        self._labels = {
            name: Timeline(one for one in rows if not _PAUSE.fullmatch(one.text))
            for name, rows in tiers.items()
        }
        self.taken = {name: set(labels.spans) for name, labels in self._labels.items()}
        self._rivals = {name: [one for one in tiers if self._is_rival(name, one)] for name in tiers}

    def _heard(self, span: Span) -> list[Annotation]:
        return [
            Annotation(max(one.begin, span.begin), min(one.end, span.end), "")
            for one in self._speech.at(span)
        ]

    def _share_in(self, spans: Iterable[Span], by: Timeline[Annotation]) -> float:
        """Return the share of the speech in `spans` that `by` covers."""
        heard = [part for span in spans for part in self._heard(span)]
        return sum(_covered(part, by) for part in heard) / (sum(one.end - one.begin for one in heard) or 1)

    def _are_aligned(self, one: str, other: str) -> bool:
        """Whether the tier with fewer boundaries has most of them where the other has."""
        few, many = sorted(([row.end for row in self._tiers[name][:-1]] for name in (one, other)), key=len)
        shared = sum(
            bisect_left(many, at - _SAME_SECONDS) < bisect_left(many, at + _SAME_SECONDS) for at in few
        )
        return shared >= _MOST * len(few) and bool(few)

    def _is_rival(self, name: str, other: str) -> bool:
        """Whether `other` is another speaker's."""
        if name == other or (is_no_transcript(other) and other not in self._chosen):
            return False
        if speaker_in(name) and speaker_in(other):
            return speaker_in(name) != speaker_in(other)
        if name in self._chosen and other in self._chosen:
            return True
        own, theirs = self._labels[name], self._labels[other]
        if self._share_in(own.spans, theirs) > 0.5:
            return False
        return bool(own.spans and theirs.spans) or not self._are_aligned(name, other)

    def _turns(self, name: str) -> tuple[Timeline[Annotation], bool]:
        """Return the labels of the tiers that this one follows, and whether they are all of its turns."""
        guides = [
            other
            for other in self._tiers
            if other != name and other not in self._rivals[name] and self._are_aligned(name, other)
        ]
        labels = Timeline(one for other in guides for one in self._labels[other].spans)
        strangers = {word for other in self._rivals[name] for word in (other, speaker_in(other))}
        own = Timeline(one for one in labels.spans if one.text not in strangers)
        spoken = [one for one in self._tiers[name] if one.end - one.begin <= LONGEST_SECONDS]
        return own, self._share_in(spoken, labels) > 0.5

    def _seconds_heard(self, span: Span) -> float:
        return sum(part.end - part.begin for part in self._heard(span))

    def take_what_fits(self, name: str) -> list[Annotation]:
        """Take the intervals that are surely segments, and return the others that may be."""
        (turns, are_all), cover, unsure = self._turns(name), self._cover(name), list[Annotation]()
        for one in (one for one in self._tiers[name] if not one.text):
            length = one.end - one.begin
            has_speech = self._seconds_heard(one) >= min(_SPEECH_SECONDS, _SPEECH_SHARE * length)
            is_left_out = are_all and self._share_in([one], turns) <= _MOST
            if _covered(one, turns) > _MOST * length:
                self.taken[name].add(one)
            elif has_speech and length <= LONGEST_SECONDS and not is_left_out:
                (self.taken[name].add if one in cover else unsure.append)(one)
        return unsure

    def _cover(self, name: str) -> set[Annotation]:
        """Every boundary is a segment's. Return the intervals that explain all with the least waste."""
        rows, rivals = self._tiers[name], [self._labels[other] for other in self._rivals[name]]
        taking, leaving, prefers_taking = 0.0, 0.0, []  # the least waste so far, with the last or without
        for one in rows:
            waste = (1 + _WASTE) * (one.end - one.begin) - self._seconds_heard(one)
            waste += sum(_covered(one, labels) for labels in rivals)
            taking, leaving = min(taking, leaving) + (0 if one.text else waste), taking
            prefers_taking.append(taking <= leaving)
        cover, is_needed = set(), False
        for one, is_better in zip(reversed(rows), reversed(prefers_taking), strict=True):
            if is_taken := is_needed or is_better:
                cover.add(one)
            is_needed = not is_taken
        return cover

    def is_claimed(self, name: str, interval: Annotation) -> bool:
        """Whether other tiers have its speech. A longer label may name a topic, unless it is a speaker's."""
        longest = interval.end - interval.begin + _SAME_SECONDS
        theirs = Timeline(
            one
            for other in self._rivals[name]
            for one in self._all[other].at(interval)
            if one in self.taken[other]
            and (other in self._chosen or speaker_in(other) or one.end - one.begin <= longest)
        )
        return self._share_in([interval], theirs) > _MOST
