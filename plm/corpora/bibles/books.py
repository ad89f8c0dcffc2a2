"""The books of the Bible, and the book, chapter and verse that a reference names."""

import unicodedata
from functools import cache, lru_cache

import regex
from pysword.canons import canons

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

_PART = regex.compile(r"[\p{L}\p{M}]+|\d+")
# The first letters that follow are those of the numbered books.
_ORDINAL = regex.compile(
    r"(?<![\p{L}\d])(?:(1st|first)|(2nd|second)|(3rd|third))(?=[\W_]*(?:sa|k|c|th|ti|pe|j))"
)
_REFERENCE = regex.compile(
    r"\W*(?P<book>\d\d?)(?P<chapter>\d{3})(?P<verse>\d{3})\W*"
    r"|\W*(?:b\.)?(?P<book>.*?)\W*(?<!\d)(?P<chapter>\d+)\W+(?P<verse>\d+[a-f]?(?: ?[-–—,] ?\d+[a-f]?)*)\W*"
)


@cache
def english_names() -> dict[str, str]:
    names = dict(_OTHER_NAMES)
    books = [*canons["kjv"]["ot"], *canons["kjv"]["nt"]]
    for code, (name, osis, *_) in zip(_CODES, books, strict=True):
        numbered = regex.sub(r"^I+(?= )", lambda ones: str(len(ones[0])), name)
        names |= {"".join(name_parts(one)): code for one in (name, numbered, osis, code)}
    return names


def name_parts(name: str) -> list[str]:
    folded = unicodedata.normalize("NFC", name).casefold()
    return _PART.findall(_ORDINAL.sub(lambda ordinal: str(ordinal.lastindex), folded))


@lru_cache(maxsize=1024)
def book_key(name: str) -> str:
    """Return a book's USFM code if its name is English, a code or a number, and otherwise the name folded."""
    key = "".join(name_parts(name))
    if key.isdecimal() and len(key) < 4 and 1 <= int(key) <= len(_CODES):
        return _CODES[int(key) - 1]
    return english_names().get(key, key)


def split_reference(reference: str) -> tuple[str, int, str] | None:
    """Return the book as it is written, the chapter, and the verse or verses."""
    if match := _REFERENCE.fullmatch(reference[:200]):
        verses = "".join(match["verse"].replace("—", "-").split()).lstrip("0")
        return match["book"], int(match["chapter"]), verses
    return None
