"""Telling tiers of transcripts from those of translations, glosses and notes, by what they are called."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

import regex

from plm.annotations.document import Document, Tier

# Toolbox's markers, FLEx's item types, and the usual words of the languages that linguists work in.
_OTHER = regex.compile(
    r"f[tenr]|ft[a-z]|t[fl]|g[ln]|ge|gls|nt|mb|ps|pos|msa|cf|hn|ref|id|segnum|lit|free|literal|title|punct"
    r"|notes?|notas?|phones?|phonemes?|syllables?|speakers?|turns?|silences|markers?|topics?|gestures?"
    r"|eng?|english|french|français|spanish|español|portuguese|português|russian|indonesian|german"
    r"|(?:transl|tradu|[uü]e?bersetz|vertal|terjemah|tafsiri|перевод|glos|глосс|comm?ent|komment|morph)\w*"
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
    return _has(_OTHER, name) or (_has(_OTHER, kind) and not _has(_TRANSCRIPT, name))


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
