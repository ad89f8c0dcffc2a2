"""What linguists' dictionaries share: headwords that may be affixes, phrases or lists of variants."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import regex

from plm.files.accounting import Tally
from plm.files.cells import is_placeholder
from plm.lexicon.entries import Lexicon
from plm.lexicon.notation import IN_BRACKETS, PLACEHOLDERS, REMARKS, LeaveOut, Notation

AFFIXES, OTHER_FIELDS = "affixes, clitics and bound roots", "entries' glosses and other fields"
HEADWORD_MARKS = "/=~*"  # a dictionary is read otherwise where one of these is a letter

_BOUND_TYPE = regex.compile(
    r"(af|pre|suf|in|circum|simul|supra|inter)fix|clitic|\bbound\b|\b(aff|pref|suff?|[ps]fx)\b", regex.I
)
_BOUND_FORM = regex.compile(r"^([-‐‑–=~*])|([-‐‑–=~])[\d₀-₉]*$")
_BETWEEN_FORMS = r"[,;]|\s[~/]\s"
_SLASH = r"|(?<!\b[nN])/|/(?![aA]\b)"  # but not that of n/a
_REMARK = regex.compile(
    IN_BRACKETS + r"""|\[[^\[\]]*\]?|\s(?:[-–—=]|--)\s.*|\s["“].*|\s‘[^‘’]{3,}’\s*$|\s/[^/\s]+/"""
    r"|(?<=^|[,;] ?)(?:[Ss]ee(?: also)?|[Ss]ame as|also|[a-z]{1,4}\.) (?=\S)"
)


class Entry(NamedTuple):
    forms: str  # a headword, or several between commas
    ipa: Sequence[str]  # its fields of pronunciations
    place: str


def is_bound(morph_type: str) -> bool:
    return _BOUND_TYPE.search(morph_type) is not None


def lexicon_of(entries: Iterable[Entry], tally: Tally, letters: str = "") -> Lexicon:
    """Take each word that is not marked as an affix; a phrase's words get no pronunciation.

    `letters` is the punctuation that the orthography spells with, which marks no affix and parts no forms.
    """
    entries = list(entries)
    notation = Notation.of((e.forms, text) for e in entries if " " not in e.forms.strip() for text in e.ipa)
    lexicon: Lexicon = {}
    for entry in entries:
        leave_out = partial(tally.leave_out, place=entry.place)
        forms = list(_forms(entry.forms, leave_out, letters))
        lexicon |= {word: [] for form in forms for word in form if word and word not in lexicon}
        for text in filter(str.strip, entry.ipa):
            if not forms or len(forms[0]) != 1:
                leave_out("pronunciations of what is not one whole word", text)
                continue
            variants = notation.read(forms[0][0], text, leave_out)
            if len(variants) == len(forms) and all(len(form) == 1 for form in forms):  # one for each
                for (word,), phones in zip(forms, variants, strict=True):
                    lexicon[word].append(phones)
            else:
                lexicon[forms[0][0]] += variants
    return lexicon


def _forms(text: str, leave_out: LeaveOut, letters: str) -> Iterator[list[str]]:
    """Yield the words of each form in a field. An affix has none, and in a phrase it is an empty word."""
    if is_placeholder(text):
        leave_out(PLACEHOLDERS, text)
        return
    for remark in _REMARK.findall(text):
        leave_out(REMARKS, remark)
    between = _BETWEEN_FORMS if "/" in letters else _BETWEEN_FORMS + _SLASH
    for form in filter(str.strip, regex.split(between, _REMARK.sub("", text))):
        words = []
        for word in form.split():
            if is_placeholder(word) or not regex.search(r"[\p{L}\p{N}]", word):
                leave_out(PLACEHOLDERS, word)
            elif any((first or last) not in letters for first, last in _BOUND_FORM.findall(word)):
                leave_out(AFFIXES, word)
                words.append("")
            else:
                words.append(word)
        yield [] if words == [""] else words
