"""Tiers of timed annotations, as ELAN and Praat keep them, and the choice of those that are transcripts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from plm.errors import InputError

_MAX_LISTED = 40
_HOW = "choose with `plm import --tier NAME`, or `tiers` under a recipe's [corpus]"


class Annotation(NamedTuple):
    start: float | None  # seconds; None where the file gives no time
    end: float | None
    text: str


@dataclass(frozen=True)
class Tier:
    name: str
    annotations: list[Annotation]  # those with text
    speaker: str = ""
    root: str = ""  # the independent tier that it hangs from, or is


@dataclass(frozen=True)
class Media:
    places: tuple[str, ...]  # where the recording was, as paths with `/`
    offset: float = 0.0  # the time in the recording that the annotations call zero


@dataclass(frozen=True)
class Document:
    path: Path
    tiers: list[Tier]
    media: tuple[Media, ...] = ()


def choose_tiers(source: Path, documents: Sequence[Document], patterns: Sequence[str]) -> list[list[Tier]]:
    """Each document's tiers that have text and match a pattern. With no pattern there must be no choice."""
    filled = [[tier for tier in document.tiers if tier.annotations] for document in documents]
    everything = [tier for tiers in filled for tier in tiers]
    if not patterns:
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
    for document, tiers in zip(documents, chosen, strict=True):
        roots = Counter(tier.root for tier in tiers if tier.root)
        if twice := [tier for tier in tiers if roots[tier.root] > 1]:
            raise InputError(
                f"{document.path}: these tiers annotate the same speech; choose one: {_listing(twice)}"
            )
    return chosen


def _listing(tiers: Sequence[Tier]) -> str:
    counts: Counter[str] = Counter()
    samples: dict[str, str] = {}
    for tier in tiers:
        counts[tier.name] += len(tier.annotations)
        samples.setdefault(tier.name, " ".join(tier.annotations[0].text.split())[:40])
    listed = [f"{name!r} ({count}, such as {samples[name]!r})" for name, count in counts.items()]
    more = len(listed) - _MAX_LISTED
    return ", ".join(listed[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
