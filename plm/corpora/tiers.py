"""The choice of the ELAN or Praat tiers that are transcripts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from plm.annotations.document import Document, Segment
from plm.errors import InputError

_MAX_LISTED = 40
_HOW = "choose with `plm import --tier NAME`, or `tiers` under a recipe's [corpus]"


class FilledTier(NamedTuple):
    name: str
    speaker: str
    root: str
    segments: list[Segment]  # those with text


def _filled(document: Document) -> list[FilledTier]:
    on_tier = defaultdict(list)
    for segment in document.segments:
        if segment.text:
            on_tier[segment.tier].append(segment)
    return [
        FilledTier(tier.repeats or tier.name, tier.speaker, tier.root, on_tier.pop(tier.name))
        for tier in document.tiers
        if tier.name in on_tier
    ]


def _saymore_transcript(tiers: list[FilledTier]) -> list[FilledTier]:
    """SayMore names its two tiers itself, so there is nothing to choose."""
    is_saymore = [tier.name for tier in tiers] == ["Transcription", "Phrase Free Translation"]
    return tiers[:1] if is_saymore else []


def choose_tiers(
    source: Path, documents: Mapping[Path, Document], patterns: Sequence[str]
) -> list[list[FilledTier]]:
    """Return each file's tiers that have text and match a pattern. With none there must be no choice."""
    filled = list(map(_filled, documents.values()))
    everything = [tier for tiers in filled for tier in tiers]
    if not patterns:
        filled = [_saymore_transcript(tiers) or tiers for tiers in filled]
        if any(len(tiers) > 1 for tiers in filled):
            raise InputError(f"{source}: several tiers have text; {_HOW}: {_listing(everything)}")
        return filled
    names, wanted = {tier.name for tier in everything}, set()
    for pattern in (normalize("NFC", pattern) for pattern in patterns):
        matches = {pattern} & names or {name for name in names if fnmatchcase(name, pattern)}
        if not matches:
            raise InputError(
                f"{source}: no tier with text is like {pattern!r}; {_HOW}: {_listing(everything)}"
            )
        wanted |= matches
    chosen = [[tier for tier in tiers if tier.name in wanted] for tiers in filled]
    for path, tiers in zip(documents, chosen, strict=True):
        roots = Counter(tier.root for tier in tiers if tier.root)
        if twice := [tier for tier in tiers if roots[tier.root] > 1]:
            raise InputError(f"{path}: these tiers annotate the same speech; choose one: {_listing(twice)}")
    return chosen


def _listing(tiers: Sequence[FilledTier]) -> str:
    counts: Counter[str] = Counter()
    samples: dict[str, str] = {}
    for tier in tiers:
        counts[tier.name] += len(tier.segments)
        samples.setdefault(tier.name, " ".join(tier.segments[0].text.split())[:40])
    listed = [f"{name!r} ({count}, such as {samples[name]!r})" for name, count in counts.items()]
    more = len(listed) - _MAX_LISTED
    return ", ".join(listed[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
