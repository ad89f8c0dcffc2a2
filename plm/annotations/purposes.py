"""Telling tiers of transcripts from those of translations, glosses and notes, by what they are called."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

import regex

from plm.annotations.document import Document, Segment, Tier
from plm.annotations.spans import Timeline, are_one_stretch
from plm.errors import InputError

# Toolbox's markers, FLEx's item types, and the usual words of the languages that linguists work in.
_OTHER = regex.compile(
    r"f[tenr]|ft[a-z]|t[fl]|g[ln]|ge|gls|nt|mb|ps|pos|msa|cf|hn|ref|id|segnum|lit|free|literal|title|punct"
    r"|notes?|notas?|phones?|phonemes?|syllables?|speakers?|turns?|silences|markers?|topics?|gestures?"
    r"|(?:transl|tradu|[uü]e?bersetz|vertal|terjemah|tafsiri|перевод|glos|глосс|comm?ent|komment|morph)\w*"
)
_WIDER_LANGUAGE = regex.compile(
    r"eng?|english|french|français|spanish|español|portuguese|português|russian|indonesian|german"
)
_TRANSCRIPT = regex.compile(
    r"tx|txt|text[eo]?|trs|baseline|vernacular|utterances?|sentences?|(?:tran?s[ck]ri|ortho|ortogr)\w*"
)
_WORDS = regex.compile(r"words?|wd|tokens?")
_MOST_LISTED = 40


def _has(kind: regex.Pattern[str], name: str) -> bool:
    words = regex.findall(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+", name.partition("@")[0])
    return any(kind.fullmatch(word.casefold()) for word in words)


def is_no_transcript(name: str, kind: str = "") -> bool:
    """Whether a tier's name, or failing that its ELAN type's, says that it holds something else."""
    return (
        _has(_OTHER, name)
        or _has(_WIDER_LANGUAGE, name)
        or (_has(_OTHER, kind) and not _has(_TRANSCRIPT, name))
    )


def matching_tiers(tiers: Sequence[Tier], pattern: str, others: Container[str]) -> list[Tier]:
    """Return the tiers of that name, or else those like the pattern but for the `others`."""
    pattern = normalize("NFC", pattern)
    named = [tier for tier in tiers if pattern in (tier.name, tier.repeats)]
    return named or [tier for tier in tiers if fnmatchcase(tier.name, pattern) and tier.name not in others]


def sure_transcripts(tiers: Iterable[Tier]) -> list[Tier]:
    """Return a tier of transcripts for each speaker, or none if names and speakers leave a doubt."""
    families = defaultdict(list)
    for tier in tiers:
        families[tier.root or tier.name].append(tier)
    chosen = []
    for family in families.values():
        family = [one for one in family if not _has(_WORDS, one.name)] or family
        chosen += [one for one in family if _has(_TRANSCRIPT, one.name)] or family
    named = [one for one in chosen if _has(_TRANSCRIPT, one.name)]
    speakers = {"", *(one.speaker for one in named)}
    if named and all(one.speaker in speakers for one in chosen):
        chosen = named
    speakers = {one.speaker for one in chosen} - {""}
    return chosen if len(chosen) == 1 or len(speakers) == len(chosen) else []


def sharing_a_root(tiers: Sequence[Tier]) -> list[Tier]:
    """Return those that annotate the same speech as another."""
    roots = Counter(tier.root for tier in tiers if tier.root)
    return [tier for tier in tiers if roots[tier.root] > 1]


def list_tiers(document: Document, tiers: Sequence[Tier]) -> str:
    """Describe tiers for someone who must choose among them."""
    samples = {one.tier: one.text for one in reversed(document.segments) if one.text}
    listed = [
        f"{tier.name!r} ({f'such as {samples[tier.name][:40]!r}' if tier.name in samples else 'no text'})"
        for tier in tiers
    ]
    more = len(listed) - _MOST_LISTED
    return ", ".join(listed[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "") or "it has none"


def baseline(
    document: Document,
    patterns: Sequence[str] = (),
    in_language: Container[str] = (),
    others: Iterable[str] = (),
) -> list[Segment]:
    """Return the segments that say what was said, drafts included. Raise InputError if that is in doubt.

    They are on plm's tiers and on those that match a pattern. If none does, they are on those that were
    filled, or are named after the language, or else surely hold transcripts. `others` are known not to.
    """
    segments = [one for one in document.transcripts if one.text]
    if not document.tiers:
        return segments
    used, drafted = {one.tier for one in segments}, {one.tier for one in segments if one.checked is not None}
    plms = {tier.name for tier in document.tiers if tier.role == "drafts"}
    own = [tier for tier in document.tiers if tier.name in used - plms]
    apart = {one.name for one in own if one.root in plms or is_no_transcript(one.name)}.union(others)
    chosen = [*dict.fromkeys(one for pattern in patterns for one in matching_tiers(own, pattern, apart))]
    if not chosen and not any(fnmatchcase(name, pattern) for name in plms for pattern in patterns):
        likely = [one for one in own if one.name not in apart]
        filled = [one for one in own if one.name in drafted]
        named = [one for one in own if one.name in in_language and not _has(_OTHER, one.name)]
        chosen = named or [*dict.fromkeys([*sure_transcripts(likely), *filled])]
        if likely and not chosen:
            raise InputError(f"several tiers may hold the transcript: {list_tiers(document, likely)}")
    if twice := sharing_a_root(chosen):
        raise InputError(f"these tiers annotate the same speech: {list_tiers(document, twice)}")
    names = {tier.name for tier in chosen}
    hers = [one for one in segments if one.tier in names]
    taken = Timeline(one for one in hers if one.checked is not False)
    free = (one for one in segments if not any(are_one_stretch(one, other) for other in taken.at(one)))
    return hers + [one for one in free if one.tier in plms]
