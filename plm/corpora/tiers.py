"""The choice of the ELAN or Praat tiers that are transcripts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from plm.annotations.document import Document, Role, Segment
from plm.annotations.spans import Timeline, are_one_stretch
from plm.annotations.tiers import is_default_tier
from plm.errors import InputError

_MAX_LISTED = 40
_HOW = "choose with `plm import --tier NAME`, or `tiers` under a recipe's [corpus]"


class FilledTier(NamedTuple):
    name: str
    speaker: str
    root: str
    role: Role
    annotations: list[Segment]  # those with text
    covered: frozenset[Segment] = frozenset()  # of a tier of plm's, those that a person's tier has too

    @property
    def segments(self) -> list[Segment]:
        """The annotations that may be taken for truth."""
        return [one for one in self.annotations if one.checked is not False and one not in self.covered]

    @property
    def is_plms(self) -> bool:
        return self.role == "drafts"

    @property
    def was_drafted(self) -> bool:
        return self.is_plms or any(one.checked is not None for one in self.annotations)


def _filled(document: Document) -> list[FilledTier]:
    on_tier = defaultdict(list)
    for segment in document.segments:
        if segment.text:
            on_tier[segment.tier].append(segment)
    return [
        FilledTier(tier.repeats or tier.name, tier.speaker, tier.root, tier.role, on_tier.pop(tier.name))
        for tier in document.tiers
        if tier.name in on_tier
    ]


def was_drafted(document: Document) -> bool:
    """Whether plm wrote any of the file's transcripts."""
    return any(tier.was_drafted for tier in _filled(document))


def choose_tiers(
    source: Path, documents: Mapping[Path, Document], patterns: Sequence[str]
) -> list[list[FilledTier]]:
    """Return each file's tiers that have text and match a pattern, and those that plm made.

    With no pattern there must be no choice.
    """
    filled = list(map(_filled, documents.values()))
    everything = [tier for tiers in filled for tier in tiers]
    listed = [tier for tier in everything if tier.role in ("", "drafts")]
    if not patterns:
        chosen = list(map(_only_choice, filled))
        if None in chosen:
            raise InputError(f"{source}: several tiers have text; {_HOW}: {_listing(listed)}")
        return [_ranked(tiers or []) for tiers in chosen]
    # A folder of plm's files alone need not have the tiers of the person's other files.
    are_plms = bool(listed) and all(any(tier.is_plms for tier in tiers) for tiers in filled if tiers)
    wanted = set()
    for pattern in patterns:
        matches = _matches(pattern, everything)
        if not (matches or are_plms or (is_default_tier(pattern) and listed)):
            raise InputError(f"{source}: no tier with text is like {pattern!r}; {_HOW}: {_listing(listed)}")
        wanted |= matches
    return [_named(path, tiers, wanted) for path, tiers in zip(documents, filled, strict=True)]


def likely_tiers(path: Path, document: Document, patterns: Sequence[str]) -> list[FilledTier]:
    """As `choose_tiers`, for a file in a corpus of another kind. A tier that plm filled is a transcript."""
    tiers = _filled(document)
    wanted = {name for pattern in patterns for name in _matches(pattern, tiers)}
    if not patterns:
        drafted = [tier for tier in tiers if tier.was_drafted]
        wanted = {tier.name for tier in _only_choice(tiers) or drafted}
    return _named(path, tiers, wanted)


def _matches(pattern: str, tiers: Sequence[FilledTier]) -> set[str]:
    """A tier of plm's details is chosen only by its very name."""
    pattern = normalize("NFC", pattern)
    return {
        tier.name for tier in tiers if tier.name == pattern and tier.role in ("", "drafts", "details")
    } or {tier.name for tier in tiers if tier.role in ("", "drafts") and fnmatchcase(tier.name, pattern)}


def _only_choice(tiers: Sequence[FilledTier]) -> list[FilledTier] | None:
    """A person's only tier is a transcript, unless it may translate or comment on what they corrected."""
    own, plms = [tier for tier in tiers if not tier.role], [tier for tier in tiers if tier.is_plms]
    if [tier.name for tier in own] == ["Transcription", "Phrase Free Translation"]:  # SayMore's
        return [own[0], *plms]
    if len(own) > 1:
        return None
    if own and not own[0].was_drafted:
        hangs = any(tier.name == own[0].root for tier in plms)
        if hangs or any(tier.covered for tier in _ranked([*own, *plms])):
            return None
    return [*own, *plms]


def _named(path: Path, tiers: Sequence[FilledTier], wanted: Collection[str]) -> list[FilledTier]:
    own = [tier for tier in tiers if tier.name in wanted and not tier.is_plms]
    roots = Counter(tier.root for tier in own if tier.root)
    if twice := [tier for tier in own if roots[tier.root] > 1]:
        raise InputError(f"{path}: these tiers annotate the same speech; choose one: {_listing(twice)}")
    return _ranked([*own, *(tier for tier in tiers if tier.is_plms)])


def _ranked(tiers: Sequence[FilledTier]) -> list[FilledTier]:
    """Where a person's tier and plm's cover one stretch, the person's wins, unless two people speak there."""
    own = [tier for tier in tiers if not tier.is_plms]
    ranked = list(own)
    for tier in (tier for tier in tiers if tier.is_plms):
        rivals = [one for one in own if tier.speaker and one.speaker == tier.speaker] or own
        taken = Timeline(one for rival in rivals for one in rival.segments)
        covered = (one for one in tier.segments if any(are_one_stretch(one, it) for it in taken.at(one)))
        ranked.append(tier._replace(covered=frozenset(covered)))
    return ranked


def _listing(tiers: Sequence[FilledTier]) -> str:
    counts: Counter[str] = Counter()
    samples: dict[str, str] = {}
    for tier in tiers:
        counts[tier.name] += len(tier.annotations)
        samples.setdefault(tier.name, " ".join(tier.annotations[0].text.split())[:40])
    listed = [f"{name!r} ({count}, such as {samples[name]!r})" for name, count in counts.items()]
    more = len(listed) - _MAX_LISTED
    return ", ".join(listed[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
