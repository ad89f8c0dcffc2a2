"""The order in which drafts are best corrected.

A word is worth its chance of being wrong, divided by one more than the times that it has been seen, in
checked text or in a draft further up the list. Drafts are taken by their worth for each second.
"""

import heapq
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from plm.aligning.options import UNKNOWN_LANGUAGE
from plm.annotations.document import Segment
from plm.correcting.sources import Place, Source, read_transcripts
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

_LEAST_SECONDS = 1.0  # finding and hearing any segment takes this long


class Suggestion(NamedTuple):
    place: Place
    worth: float  # for each second
    minutes: float  # of speech, in this draft and all before it


def rank_drafts(
    sources: Iterable[Source],
    *,
    known: Iterable[str] = (),
    tiers: Sequence[str] = (),
    normaliser: Normaliser | None = None,
) -> list[Suggestion]:
    """Rank the unchecked segments. `known` has more checked sentences than those in the sources."""
    normaliser = normaliser or Normaliser(UNKNOWN_LANGUAGE)
    drafts, checked = read_transcripts(sources, tiers)
    # The last training's sentences are in the files too, and count once.
    sentences = Counter(tuple(normaliser(text)) for text in checked) | Counter(
        tuple(one.split()) for one in known
    )
    seen = Counter(word for words in sentences.elements() for word in words)
    suggestions, seconds = [], 0.0
    for number, worth in by_worth([draft for _, draft in drafts], seen, normaliser):
        file, draft = drafts[number]
        seconds += draft.end - draft.begin
        place = Place(file, draft.tier, draft.begin, draft.end, draft.text)
        suggestions.append(Suggestion(place, round(worth, 3), round(seconds / 60, 2)))
    log.info(
        "%d unchecked segments, %.1f minutes; %d words are checked", len(drafts), seconds / 60, seen.total()
    )
    return suggestions


def by_worth(
    drafts: Sequence[Segment], seen: Mapping[str, int], normaliser: Normaliser
) -> Iterator[tuple[int, float]]:
    """Yield each draft's number with its worth for each second, the best first."""
    stated = [word.confidence for draft in drafts for word in draft.words if word.confidence is not None]
    usual = (sum(stated) + 1) / (len(stated) + 2)  # stands for the confidence of a word that has none
    counts, errors = Counter(seen), [_expected_errors(draft, normaliser, usual) for draft in drafts]

    def entry(number: int) -> tuple[float, int]:
        worth = sum(expected / (counts[word] + 1) for word, expected in errors[number].items())
        return -worth / max(drafts[number].end - drafts[number].begin, _LEAST_SECONDS), number

    waiting = sorted(map(entry, range(len(drafts))))
    while waiting:  # worth only falls, so only the first need be worked out again
        if (fresh := entry(waiting[0][1])) != waiting[0]:
            heapq.heapreplace(waiting, fresh)
        else:
            heapq.heappop(waiting)
            counts.update(errors[fresh[1]].keys())
            yield fresh[1], -fresh[0]


def _expected_errors(draft: Segment, normaliser: Normaliser, usual: float) -> dict[str, float]:
    errors = dict[str, float]()
    heard = [(one.word, one.confidence) for one in draft.words] or [
        (word, None) for word in normaliser(draft.text)
    ]
    for word, confidence in heard:
        errors[word] = errors.get(word, 0.0) + 1 - (usual if confidence is None else confidence)
    return errors
