"""What linguists' dictionaries share: headwords that may be affixes, phrases or lists of variants."""

from collections.abc import Iterable

import regex

from plm.lexicon.entries import Lexicon
from plm.lexicon.ipa import read_phones, split_phones

_BOUND_TYPE = regex.compile(
    r"(af|pre|suf|in|circum|simul|supra|inter)fix|clitic|\bbound\b|\b(aff|pref|suff?|[ps]fx)\b", regex.I
)
_BOUND_FORM = regex.compile(r"^[-‐‑–=~*]|[-‐‑–=~]\d*$")
_MORPHEME_BREAK = regex.compile("[-‐‑–=]")
_NOT_SPELLING = regex.compile(r"\([^()]*\)|(?<=[\p{L}\p{M}])[₀-₉]$")  # a remark, or a homograph's number


def is_bound(morph_type: str) -> bool:
    return _BOUND_TYPE.search(morph_type) is not None


def add_entry(lexicon: Lexicon, forms: str, ipa: Iterable[str] = (), *, spaced: bool = False) -> None:
    """Add each word of `forms` that is not marked as an affix; a phrase's words get no pronunciation.

    `spaced` allows phones between spaces, where otherwise spaces part words.
    """
    for place, form in enumerate(regex.split("[,;/]", forms)):
        words = _NOT_SPELLING.sub("", form.strip()).split()
        for word in words:
            if not _BOUND_FORM.search(word):
                variants = lexicon.setdefault(word, [])
                if len(words) == 1 and not place:
                    parts = (
                        part.strip("[]") if spaced else _MORPHEME_BREAK.sub("", part).strip(" []")
                        for text in ipa
                        for part in regex.split("[,;/~]", text)
                    )
                    variants += filter(None, map(read_phones if spaced else split_phones, parts))
