"""Toolbox (Shoebox) dictionaries with MDF's markers."""

from collections.abc import Iterator
from pathlib import Path

import regex

from plm.files.lines import open_bytes, read_lines
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import add_entry, is_bound

_FIELD = regex.compile(r"\s*\\(\S+)\s*(.*)")
_OTHER_FORMS = ("va", "a", "sg", "pl")

Fields = list[tuple[str, str]]


def recognises(path: Path) -> bool:
    with open_bytes(path) as file:
        return bool(regex.search(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])[ \t]*\\lx\s", file.read(1 << 16)))


def read(path: Path) -> Lexicon:
    lexicon: Lexicon = {}
    for (_, headword), *fields in _entries(path):
        kinds = [text for marker, text in fields if marker in ("ps", "mt")]
        if kinds and all(map(is_bound, kinds)):
            continue
        ipa = [text for marker, text in fields if marker == "ph"]
        cited = [text for marker, text in fields if marker == "lc" and text]
        add_entry(lexicon, headword, [] if cited else ipa)
        for form in cited:
            add_entry(lexicon, form, ipa)
        for marker, text in fields:
            if marker in _OTHER_FORMS:
                add_entry(lexicon, text)
    return lexicon


def _entries(path: Path) -> Iterator[Fields]:
    """Each entry and subentry, its headword first. A line with no marker continues the field above."""
    fields: list[tuple[str, list[str]]] = []
    for _, line in read_lines(path):
        if match := _FIELD.fullmatch(line):
            fields.append((match[1], [match[2]]))
        elif fields:
            fields[-1][1].append(line)
    starts = [place for place, (marker, _) in enumerate(fields) if marker in ("lx", "se")]
    for start, stop in zip(starts, [*starts[1:], len(fields)], strict=False):
        yield [(marker, " ".join(lines).strip()) for marker, lines in fields[start:stop]]
