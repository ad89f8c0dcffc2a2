"""A dictionary in Kaldi's or CMU's form: on each line a word and its units."""

from itertools import islice
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.lines import read_lines
from plm.lexicon.entries import Lexicon, Pronunciation, read_lexicon
from plm.lexicon.ipa import split_phones
from plm.lexicon.notation import without_asides
from plm.text.words import split_words

_ARPABET = regex.compile(r"[A-Z]{2}[012]?|(?i:a[aehowy]|e[hry]|i[hy]|o[wy]|u[hw]|[cdhjstz]h)[012]?")
_PROBABILITY = regex.compile(r"[01]\.\d+")
_CELL_END = regex.compile(r"\w[,;]")
_LONG_UNIT = regex.compile(r"[/\[]?['ˈ]?\p{L}[\p{L}\p{M}'.]{2,}[/\],;]?|[/\[].+[/\]]")
_MAY_HOLD_MORE = regex.compile(r"[(/\[\]'’ˈˌ?#;–—-]|\p{L}{3}|^_")  # than units


def recognises(path: Path, *, any_units: bool = False) -> bool:
    """Whether most of what follows each line's first word is single phones, which is true of no prose.

    With `any_units`, it is enough that no glosses or running IPA follow.
    """
    lines = list(islice((line for _, line in read_lines(path) if line.strip() and line[:3] != ";;;"), 1000))
    cells = ([cell for cell in line.split("\t") if regex.search(r"\p{L}", cell)] for line in lines)
    if any(len(row) > 2 and any(" " in cell.strip() for cell in row[1:]) for row in cells):
        return False  # a table, with a third column
    sample = [
        fields for line in lines if (fields := split_words(regex.sub(r"\s[(#](?=.{0,40}\w{4}).*", "", line)))
    ]
    rest = [field for fields in sample for field in fields[1:] if not _PROBABILITY.fullmatch(field)]
    # Units come again and again, or else are pieces of their word.
    words = [
        [
            f
            for f in units
            if _LONG_UNIT.fullmatch(f) and not _is_phone(f) and (f not in word or len(units) == 1)
        ]
        for word, *units in sample
    ]
    is_glossed = 2 * len({*map(tuple, filter(None, words))}) > len(sample)
    if any_units:
        # A comma after the word makes a table, but Babel's marks of syllables are for `read` to refuse.
        entries = sum("." in units or (units != [] and not _CELL_END.search(word)) for word, *units in sample)
        are_counts = 0 < len(rest) <= len(sample) and all(map(str.isdecimal, rest))
        return 2 * entries >= len(sample) and not (is_glossed or are_counts)
    return len(rest) >= len(sample) and sum(map(_is_phone, rest)) > 0.6 * len(rest) and not is_glossed


def _is_phone(field: str) -> bool:
    field = field.strip("/[]'") or field
    return bool(_ARPABET.fullmatch(field) or (field[0].isalpha() and len(split_phones(field)) == 1))


def read(path: Path, tally: Tally) -> Lexicon:
    lexicon = read_lexicon(path, tally)
    marked = sum(any(mark in phones for phones in given for mark in '."%') for given in lexicon.values())
    if marked > 0.3 * len(lexicon):
        raise InputError(
            f'{path}: has syllable or stress marks (. " %) among its phones; remove them, or, if it is '
            "a Babel lexicon, save it with a tab after each word and nothing but entries"
        )
    for word, variants in lexicon.items():
        if any(_MAY_HOLD_MORE.search(" ".join(units)) for units in variants):
            variants[:] = [one for units in variants for one in _only_units(word, units, tally) if one]
    return lexicon


def _only_units(word: str, units: Pronunciation, tally: Tally) -> list[Pronunciation]:
    """Drop remarks, the slashes or brackets round each variant, and stress marks apart or first."""
    text = without_asides(" ".join(units), lambda reason, what: tally.leave_out(reason, what, word))
    enclosed = regex.fullmatch(r"(?:[/\[]([^/\[\]]+)[/\]][ ,;~]*)+", text.strip())
    stress = "ˈˌ" if regex.search("['’ʼ]", word) else "ˈˌ'’"
    found = []
    for variant in enclosed.captures(1) if enclosed else [text]:
        kept = [
            unit.lstrip("'’") if "'" in stress else unit for unit in variant.split() if unit not in stress
        ]
        if kept != variant.split():
            tally.leave_out("stress marks", variant, word)
        found.append(tuple(filter(None, kept)))
    return found
