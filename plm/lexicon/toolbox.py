"""Toolbox (Shoebox) dictionaries with MDF's markers."""

from collections.abc import Iterator
from pathlib import Path

import regex

from plm.files.accounting import Tally
from plm.files.lines import open_bytes, read_lines
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import AFFIXES, OTHER_FIELDS, Entry, is_bound, lexicon_of

_FIELD = regex.compile(r"\s*\\(\S+)\s*(.*)")
_OTHER_FORMS = ("va", "a", "sg", "pl")

Fields = list[tuple[str, str]]


def recognises(path: Path) -> bool:
    with open_bytes(path) as file:
        return bool(regex.search(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])[ \t]*\\lx\s", file.read(1 << 16)))


def read(path: Path, tally: Tally, letters: str = "") -> Lexicon:
    entries = []
    for place, ((_, headword), *fields) in _records(path, tally):
        kinds = [text for marker, text in fields if marker in ("ps", "mt")]
        if kinds and all(map(is_bound, kinds)):
            tally.leave_out(AFFIXES, " ".join([headword, *(text for _, text in fields)]), place)
            continue
        ipa = [text for marker, text in fields if marker == "ph"]
        cited = [text for marker, text in fields if marker == "lc" and text]
        entries.append(Entry(headword, [] if cited else ipa, place))
        entries += [Entry(form, ipa, place) for form in cited]
        entries += [Entry(text, [], place) for marker, text in fields if marker in _OTHER_FORMS]
        if rest := [text for marker, text in fields if text and marker not in ("ph", "lc", *_OTHER_FORMS)]:
            tally.leave_out(OTHER_FIELDS, "; ".join(rest), place)
    return lexicon_of(entries, tally, letters)


def _records(path: Path, tally: Tally) -> Iterator[tuple[str, Fields]]:
    """Each entry and subentry, its headword first. A line with no marker continues the field above."""
    records: list[tuple[str, list[tuple[str, list[str]]]]] = []
    for number, line in read_lines(path):
        if (match := _FIELD.fullmatch(line)) and match[1] in ("lx", "se"):
            records.append((f"line {number}", []))
        if not records:
            if line.strip():
                tally.leave_out("lines before the first entry", line, f"line {number}")
        elif match:
            records[-1][1].append((match[1], [match[2]]))
        else:
            records[-1][1][-1][1].append(line)
    for place, fields in records:
        yield place, [(marker, " ".join(lines).strip()) for marker, lines in fields]
