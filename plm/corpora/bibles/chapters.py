"""A Bible by book and chapter, and which chapter a recording's name stands for."""

import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

import regex
from pysword.canons import canons

from plm.corpora.bibles.sources import read_verses
from plm.corpora.bibles.verse import Verse
from plm.errors import InputError

_CODES = """
GEN EXO LEV NUM DEU JOS JDG RUT 1SA 2SA 1KI 2KI 1CH 2CH EZR NEH EST JOB PSA PRO ECC SNG ISA JER LAM EZK DAN
HOS JOL AMO OBA JON MIC NAM HAB ZEP HAG ZEC MAL MAT MRK LUK JHN ACT ROM 1CO 2CO GAL EPH PHP COL 1TH 2TH 1TI
2TI TIT PHM HEB JAS 1PE 2PE 1JN 2JN 3JN JUD REV
""".split()  # noqa: SIM905
_OTHER_NAMES = {
    "psalm": "PSA", "songofsongs": "SNG", "son": "SNG", "eze": "EZK", "joe": "JOL", "nah": "NAM",
    "mar": "MRK", "joh": "JHN", "phi": "PHP", "jam": "JAS", "1jo": "1JN", "2jo": "2JN", "3jo": "3JN",
    "revelation": "REV",
}  # fmt: skip
_OLD_TESTAMENT_BOOKS, _NEW_TESTAMENT_BOOKS = 39, 27
_ONE_CHAPTER = ("OBA", "PHM", "2JN", "3JN", "JUD")
_MOST_PARTS = 6  # of a book's name

_PART = regex.compile(r"[\p{L}\p{M}]+|\d+")
# The first letters that follow are those of the numbered books.
_ORDINAL = regex.compile(
    r"(?<![\p{L}\d])(?:(1st|first)|(2nd|second)|(3rd|third))(?=[\W_]*(?:sa|k|c|th|ti|pe|j))"
)
_REFERENCE = regex.compile(
    r"\W*(?P<book>\d\d?)(?P<chapter>\d{3})(?P<verse>\d{3})\W*"
    r"|\W*(?:b\.)?(?P<book>.*?)\W*(?<!\d)(?P<chapter>\d+)\W+(?P<verse>\d+[a-f]?(?:[-–,]\d+[a-f]?)*)\W*"
)
_BY_TESTAMENT = regex.compile(r"([AB])(\d\d)_+(\d{2,3})_")  # Faith Comes By Hearing's B01___05_Mateo…


@cache
def _english() -> dict[str, str]:
    names = dict(_OTHER_NAMES)
    books = [*canons["kjv"]["ot"], *canons["kjv"]["nt"]]
    for code, (name, osis, *_) in zip(_CODES, books, strict=True):
        numbered = regex.sub(r"^I+(?= )", lambda ones: str(len(ones[0])), name)
        names |= {"".join(_parts(one)): code for one in (name, numbered, osis, code)}
    return names


def _parts(name: str) -> list[str]:
    folded = unicodedata.normalize("NFC", name).casefold()
    return _PART.findall(_ORDINAL.sub(lambda ordinal: str(ordinal.lastindex), folded))


def _book(name: str) -> str:
    """Return a book's USFM code if its name is English, a code or a number, and otherwise the name folded."""
    key = "".join(_parts(name))
    if key.isdecimal() and len(key) < 4 and 1 <= int(key) <= len(_CODES):
        return _CODES[int(key) - 1]
    return _english().get(key, key)


class Chapters:
    def __init__(self, bible: Path) -> None:
        self.path = bible
        chapters = defaultdict(list)
        for text, reference in read_verses(bible):
            if match := _REFERENCE.fullmatch(reference[:200]):
                book, chapter = _book(match["book"]), int(match["chapter"])
                chapters[book, chapter].append(Verse(text, f"{book} {chapter}:{match['verse'].lstrip('0')}"))
        if not chapters:
            raise InputError(f"{bible}: names no chapters; give a Bible with references, such as USFM files")
        self._chapters = dict(chapters)
        self._books = dict.fromkeys(book for book, _ in chapters)

    def named(self, name: str) -> list[Verse]:
        """The verses for a name such as `MAT_005`, `Matthew/5`, `B01___05_Mateo` or `40_05`."""
        if not (place := self._place(name)):
            example = "{} {}".format(*next(iter(self._chapters)))
            raise InputError(
                f"{name}: names no book and chapter of {self.path}; "
                f"rename it like {example!r}, or list it in a table (--chapters)"
            )
        if place not in self._chapters:
            raise InputError(f"{name}: {self.path} has no {place[0]} {place[1]}")
        return self._chapters[place]

    def _place(self, name: str) -> tuple[str, int] | None:
        stem = name.rpartition("/")[2]
        if match := _BY_TESTAMENT.match(stem):
            books_before = _OLD_TESTAMENT_BOOKS if match[1] == "B" else 0
            return _book(str(books_before + int(match[2]))), int(match[3])
        for parts in (_parts(stem), _parts(name)):
            for size in range(_MOST_PARTS, 0, -1):
                # A name before a number comes first, since a language's code may be a book's: mar_LUK_05.
                places = range(len(parts) - size + 1)
                for at in sorted(places, key=lambda at: not "".join(parts[at + size :])[:1].isdecimal()):
                    key = "".join(parts[at : at + size])
                    if not key.isdecimal() and (key in self._books or key in _english()):
                        after, before = parts[at + size :], parts[:at]
                        number = next(filter(str.isdecimal, [*after[:2], *before[-1:], *after]), "1")
                        book = _book(key)
                        return book, 1 if book in _ONE_CHAPTER else int(number)
        parts = _parts(name)
        numbered = [at for at, part in enumerate(parts) if part.isdecimal()]
        if numbered and len(self._books) == 1:
            return next(iter(self._books)), int(parts[numbered[-1]])
        if len(numbered) < 2:
            return None
        first, last = numbered[-2:]
        # Before a name, a low number may count the New Testament alone, or be part of the name: 1_Juan_3.
        if last > first + 1 and int(parts[first]) <= _NEW_TESTAMENT_BOOKS:
            return None
        return _book(parts[first]), int(parts[last])
