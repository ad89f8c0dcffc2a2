"""Pronunciations as people type them: IPA among slashes, brackets, placeholders and remarks."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

import regex

from plm.files.cells import is_placeholder
from plm.lexicon.apostrophes import Apostrophes
from plm.lexicon.entries import Pronunciation
from plm.lexicon.ipa import VOWEL, read_phones, split_phones

PLACEHOLDERS, REMARKS = "placeholders", "remarks"
IN_BRACKETS = r"\((?:[^()]|\([^()]*\))*+\)?|\{[^{}]*\}?"  # perhaps never closed
MAX_CHARACTERS = 1000  # of a field of pronunciations

LeaveOut = Callable[[str, str], None]  # takes a reason and a text

_OPTIONAL = regex.compile(r"(?<=\S)\(([^\s()?]{1,2})\)|\(([^\s()?]{1,2})\)(?=[^\s,;])")  # as in mtot(o)
_REMARK = regex.compile(rf"{IN_BRACKETS}|“[^”]*”|\s(?:[-–—=#]|--)\s+\p{{L}}{{3}}.*|(?<!\w)[nN]/[aA](?![\w/])")
_REMARK_AMONG_UNITS = regex.compile(
    r"(?<!\S)(?:\([^()]{2,}\)|(?:[#;]|//|--)(?=.{0,40}\p{Ll}{4}).*|(?i:see|same as) \p{L}{3}.*)"
)
_LABEL = regex.compile(r"(?:[A-Za-z]{2,}\.|[A-Z][A-Za-z]+:) +(?=\S\S)")  # as in `pl. watoto`
_BETWEEN_VARIANTS = regex.compile(r"([/\[\]⟨⟩<>])|[,;~\n]|\s(?:or|\|)\s")
_PLAIN = regex.compile(r"[A-Za-z][A-Za-z .:?!-]*")
_REMARK_WORD = regex.compile(
    r"(?i:see|same|check|ask|cf\.|unknown|unsure|unclear|none|null|missing|todo|tba|xxx*|idem|ditto|rare|old"
    r"|also)\W*|NA"
)
_ALIKE = str.maketrans("cqzyjw", "kksiiu")  # letters that often stand for one sound
_MORPHEME_BREAK = regex.compile("[-‐‑–=+]")
_SIGN = regex.compile(r"[\p{P}\p{Sm}\p{So}\p{Sc}--[:.‿]]", regex.V1)


def likeness(headword: str, text: str) -> float:
    """The share of their letters that a word and a supposed pronunciation have in common."""
    a, b = (regex.sub(r"\P{L}", "", unicodedata.normalize("NFD", x[:200].lower())) for x in (headword, text))
    return 1 if a == b else SequenceMatcher(None, a.translate(_ALIKE), b.translate(_ALIKE)).ratio()


def is_remark(headword: str, text: str) -> bool:
    """Whether plain letters are words about a pronunciation, since they do not sound like the headword."""
    if not _PLAIN.fullmatch(text) or _has_spaced_phones(text):
        return False
    if (alike := likeness(headword, text)) > (0.9 if _REMARK_WORD.fullmatch(text) else 0.6):
        return False
    words = text.split()
    if any(map(_REMARK_WORD.fullmatch, words)):
        return True
    if len(words) > 1:
        return max(map(len, words)) > 3
    return len(text) > 2 and not _is_unit(text) and alike < 0.3 and bool(regex.search(r"\p{Latin}", headword))


def without_asides(units: str, leave_out: LeaveOut) -> str:
    """Take a placeholder or remarks out of units between spaces, which may be in any alphabet."""
    if is_placeholder(units) or not units.strip("?-–—_ "):
        leave_out(PLACEHOLDERS, units)
        return ""
    for remark in _REMARK_AMONG_UNITS.findall(units):
        leave_out(REMARKS, remark)
    return _REMARK_AMONG_UNITS.sub("", units)


@dataclass(frozen=True)
class Notation:
    """The habits of one dictionary's pronunciations."""

    is_spaced: bool  # spaces part phones, so that `ai` is one
    apostrophes: Apostrophes

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Notation":
        """Work them out from headwords and their fields of pronunciations."""
        parts = [
            (headword, part)
            for headword, text in pairs
            for part, _ in _parts(_REMARK.sub(" ", text[:MAX_CHARACTERS]))
            if not _is_missing(part) and not (len(part) > 3 and is_remark(headword, part))
        ]
        return cls(2 * sum(_has_spaced_phones(part) for _, part in parts) > len(parts), Apostrophes.of(parts))

    def read(self, headword: str, text: str, leave_out: LeaveOut) -> list[Pronunciation]:
        """Return the variants in a field. All else in it goes to `leave_out`."""
        if _is_missing(text) or len(text) > MAX_CHARACTERS:
            leave_out(PLACEHOLDERS if _is_missing(text) else REMARKS, text)
            return []
        if (whole := regex.fullmatch(r"\s*\(([^()]*)\)\s*", text)) and not _PLAIN.fullmatch(whole[1]):
            text = whole[1]
        found = list(self._variants(headword, _OPTIONAL.sub(r"\1\2", text), leave_out))
        if _OPTIONAL.search(text):
            found += self._variants(headword, _OPTIONAL.sub("", text), lambda _reason, _text: None)
        return list(dict.fromkeys(filter(None, found)))

    def _variants(self, headword: str, text: str, leave_out: LeaveOut) -> Iterator[Pronunciation]:
        for remark in _REMARK.findall(text):
            leave_out(REMARKS, remark)
        parts = list(_parts(_REMARK.sub(" ", text)))
        model = next((part for part, is_enclosed in parts if is_enclosed), None)
        for index, (whole, is_enclosed) in enumerate(parts):
            part, remark = self._split_remark(headword, whole)
            # Beside the pronunciation in slashes, or after the first, plain letters must look like a variant.
            beside = model if model and not is_enclosed else parts[0][0] if index else None
            if _is_missing(whole):
                leave_out(PLACEHOLDERS, whole)
            elif f"/{part}/" in text and not _REMARK_WORD.fullmatch(part):
                yield self._phones(headword, part, leave_out)
            elif not part or is_remark(headword, part) or (beside and _is_unlike(whole, headword, beside)):
                leave_out(REMARKS, whole)
            else:
                if remark:
                    leave_out(REMARKS, remark)
                yield self._phones(headword, part, leave_out)

    def _split_remark(self, headword: str, part: str) -> tuple[str, str]:
        """Cut off the words that label a pronunciation or follow it, as in `mtoto in fast speech`."""
        if " " not in part:
            return part, ""
        label = match[0] if (match := _LABEL.match(part)) else ""
        chunks = part[len(label) :].split()
        words = (i for i, c in enumerate(chunks) if _PLAIN.fullmatch(c) and len(c) > 1 and not _is_unit(c))
        end = next(words, len(chunks))
        if not (_has_spaced_phones(" ".join(chunks[:end])) or (self.is_spaced and end)):
            # The spaces part syllables, or else a word from a remark.
            first, alike = likeness(headword, chunks[0]), likeness(headword, "".join(chunks))
            has_remark = _PLAIN.fullmatch(" ".join(chunks[1:])) and not _PLAIN.fullmatch(chunks[0])
            end = 1 if first > max(alike, 0.5) or (first == alike and has_remark) else len(chunks)
        return " ".join(chunks[:end]), " ".join([label, *chunks[end:]]).strip()

    def _phones(self, headword: str, part: str, leave_out: LeaveOut) -> Pronunciation:
        # A typewriter's glottal stop; at an edge, a question mark more often means doubt.
        text = regex.sub(r"(?<=[\p{L}\p{M}] ?)\?(?= ?\p{L})", "ʔ", _MORPHEME_BREAK.sub("", part))
        text = self.apostrophes.as_ipa(headword, text)
        if text.count("ˈ") > part.count("ˈ"):
            leave_out("apostrophes taken for stress marks", part)
        if (clean := _SIGN.sub(lambda sign: sign[0] if sign[0] in headword else "", text)) != text:
            leave_out("signs that are no phones", part)
        if _has_spaced_phones(clean) or (self.is_spaced and (" " in clean or _is_unit(clean))):
            return read_phones(f"{clean} ")
        return split_phones(clean)


def _is_missing(text: str) -> bool:
    return is_placeholder(text) or not regex.search(r"\p{L}", text)


def _is_unlike(part: str, *models: str) -> bool:
    is_words = _PLAIN.fullmatch(part) and not _has_spaced_phones(part) and len(part) > 3
    return bool(is_words) and (" " in part or max(likeness(model, part) for model in models) < 0.5)


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each variant, and whether it stands between slashes or brackets."""
    pieces = _BETWEEN_VARIANTS.split(text)
    is_paired = sum(map(bool, pieces[1::2])) % 2 == 0
    is_enclosed = False
    for part, mark in zip(pieces[::2], [*pieces[1::2], None], strict=True):
        if part.strip():
            yield " ".join(part.split()), is_enclosed
        is_enclosed ^= bool(mark) and is_paired


def _is_unit(chunk: str) -> bool:
    """Whether it may be one phone, as `tʰ`, `ch`, `ai` and `AH0` may, and no syllable."""
    letters = regex.findall(r"[\p{L}--\p{Lm}]", unicodedata.normalize("NFD", chunk), flags=regex.V1)
    is_mixed = len({VOWEL.match(letter) is None for letter in letters}) > 1
    return len(letters) <= 3 and (not is_mixed or regex.fullmatch(r"[A-Z]{2}\d?", chunk) is not None)


def _has_spaced_phones(part: str) -> bool:
    chunks = part.split()
    return len(chunks) > 1 and sum(map(_is_unit, chunks)) > 0.6 * len(chunks)
