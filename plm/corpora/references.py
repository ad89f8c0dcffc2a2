"""The references in a corrected ELAN, Praat or JSON file, and the words of a draft that belong to each."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from plm.annotations.document import Document, Segment
from plm.annotations.files import read_documents
from plm.annotations.names import format_of, is_timed, uncompressed
from plm.annotations.pairing import timed_pieces
from plm.annotations.spans import Stretch, Timeline, milliseconds
from plm.corpora.tiers import choose_tiers
from plm.errors import InputError
from plm.text.markup import HOLE, IGNORED, Markup
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

_MARKED = ("eaf", "textgrid", "json")  # these tell a guess from a checked text
_UNTRANSCRIBED_SECONDS = 5.0  # a longer stretch with no annotation may be speech that nobody has written yet
_MARGIN_SECONDS = 0.5


class Heard(NamedTuple):
    """A recognised word, or the few that have one time."""

    begin: float
    end: float
    text: str
    speaker: str = ""


def pair_by_time(segments: Sequence[Segment], words: Iterable[Heard]) -> list[list[Heard]]:
    """Return each segment's words, as sclite does: those whose middles lie in it, or in the gap before it.

    The last segment also has those after it. Where several hold a word, its speaker's takes it, or else the
    first in `segments`.
    """
    found: list[list[Heard]] = [[] for _ in segments]
    timeline = Timeline(_Numbered(one.begin, one.end, n) for n, one in enumerate(segments))
    for word in sorted(words, key=lambda word: word.begin):
        middle = (word.begin + word.end) / 2
        moment = Stretch(middle, math.nextafter(middle, math.inf))
        following = timeline.spans[min(timeline.places(moment).stop, len(segments) - 1)]
        numbers = [one.number for one in timeline.at(moment) or [following]]
        own = [number for number in numbers if word.speaker and segments[number].speaker == word.speaker]
        found[min(own or numbers)].append(word)
    return found


class _Numbered(NamedTuple):
    begin: float
    end: float
    number: int


class TimedReferences:
    """`texts` and `speakers` are by an id that has the recording's and the time."""

    def __init__(self, path: Path, tiers: Sequence[str], normaliser: Normaliser) -> None:
        if format_of(uncompressed(path)) not in _MARKED:
            raise InputError(
                f"{path}: this format cannot say which text was checked; give an ELAN, Praat or JSON file"
            )
        self.path, self.texts, self.speakers = path, dict[str, str](), dict[str, str]()
        # Each recording's references with their ids, and then the stretches that are not scored.
        self._recordings: dict[str, tuple[list[str], list[Segment]]] = {}
        for document in read_documents(path):
            if document.id in self._recordings:
                raise InputError(f"{path}: the recording {document.id!r} appears twice; keep one")
            truths, rest = _sorted_out(path, document, tiers)
            markup = Markup((one.text for one in truths), normaliser)
            whole = [markup.read(one.text).fault not in (HOLE, IGNORED) for one in truths]
            kept = [one for one, is_whole in zip(truths, whole, strict=True) if is_whole]
            rest += [one for one, is_whole in zip(truths, whole, strict=True) if not is_whole]
            keys = [f"{document.id}-{number:04}-{one.begin:.2f}" for number, one in enumerate(kept, 1)]
            self.texts |= {key: one.text for key, one in zip(keys, kept, strict=True)}
            self.speakers |= {key: one.speaker for key, one in zip(keys, kept, strict=True) if one.speaker}
            self._recordings[document.id] = keys, [*kept, *rest, *_untranscribed([*kept, *rest])]
        if not self.texts:
            raise InputError(f"{path}: no annotation has been checked; correct some, or use `plm mark`")

    def hypotheses(self, path: Path) -> dict[str, str]:
        """Return what a draft has at the time of each reference. One that it was given leaves `texts`."""
        if not is_timed(path):
            raise InputError(f"{path}: has no times to pair with {self.path}; give a draft in JSON or ELAN")
        documents, texts, unscored = read_documents(path), dict[str, str](), 0
        for document in documents:
            is_only = len(documents) == len(self._recordings) == 1
            if not (is_only or document.id in self._recordings):
                continue
            keys, segments = (
                next(iter(self._recordings.values())) if is_only else self._recordings[document.id]
            )
            for key in _never_drafted(document, keys, segments):
                self.texts.pop(key, None)
            paired = pair_by_time(segments, _heard(path, document))
            texts |= {
                key: " ".join(one.text for one in words) for key, words in zip(keys, paired, strict=False)
            }
            unscored += sum(map(len, paired[len(keys) :]))
        if documents and not texts:
            raise InputError(f"{path}: none of its recordings has a reference in {self.path}")
        if unscored:
            log.warning("%s: %d words lie where no text was checked, and are not scored", path, unscored)
        return texts


def _sorted_out(path: Path, document: Document, tiers: Sequence[str]) -> tuple[list[Segment], list[Segment]]:
    """Return the true annotations in order of time, and the drafts and empty ones."""
    segments = [one for one in document.transcripts if one.timed]
    if document.tiers:
        chosen = choose_tiers(path, {path: document}, tiers)[0]
        truths = [one for tier in chosen for one in tier.segments if one.timed]
        names = {one.tier for tier in chosen for one in tier.annotations}
    else:
        truths = [one for one in segments if one.checked is not False and one.text]
        names = {one.tier for one in segments}
    rest = [one for one in segments if one.checked is False or (one.tier in names and not one.text)]
    if rejected := [one for one in rest if one.checked and not one.text]:  # a draft of mere noise
        truths, rest = truths + rejected, [one for one in rest if one.text or not one.checked]
    # A person's tier wins the words that it covers, unless they are those of another of her speakers.
    plms = {tier.name for tier in document.tiers if tier.role == "drafts"}
    hers = Timeline(one for one in truths if one.tier not in plms)
    speakers = {one.speaker for one in hers.spans}
    rest = [
        replace(one, speaker="") if one.tier in plms and one.speaker not in speakers and hers.at(one) else one
        for one in rest
    ]
    return sorted(truths, key=lambda one: one.begin), rest


def _never_drafted(draft: Document, keys: Sequence[str], references: Sequence[Segment]) -> list[str]:
    """List the references that she had written already when the rest of their tier was filled."""
    tiers = {one.tier for one in draft.transcripts if one.checked is not None}
    hers = {
        milliseconds(one)
        for one in draft.transcripts
        if one.checked is None and one.text and one.tier in tiers
    }
    return [key for key, one in zip(keys, references, strict=False) if milliseconds(one) in hers]


def _untranscribed(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Yield the long stretches with no annotation."""
    reached = -math.inf
    for begin, end in [*sorted((one.begin, one.end) for one in segments), (math.inf, math.inf)]:
        if begin - reached > _UNTRANSCRIBED_SECONDS:
            yield Segment(reached, begin - _MARGIN_SECONDS)
        reached = max(reached, end)


def _heard(path: Path, document: Document) -> Iterator[Heard]:
    """A corrected draft still has the recogniser's own words, if they are on a tier."""
    segments = [one for one in document.transcripts if one.timed and one.checked is not None]
    if not segments:  # another program made it
        segments = _sorted_out(path, document, ())[0]
    for one in segments:
        if one.checked:
            if one.text and not one.words:
                raise InputError(
                    f"{path}: has been corrected at {one.begin:g} s; give the draft as plm wrote it"
                )
            one = replace(one, text=" ".join(word.word for word in one.words))
        pieces = timed_pieces(one)
        if len(pieces) == 1:  # its words share its time equally
            texts, step = one.text.split(), (pieces[0].end - pieces[0].begin) / max(len(one.text.split()), 1)
            begins = (pieces[0].begin + number * step for number in range(len(texts)))
            yield from (
                Heard(at, at + step, text, one.speaker) for at, text in zip(begins, texts, strict=True)
            )
        else:
            yield from (Heard(begin, end, text.strip(), one.speaker) for begin, end, text in pieces)
