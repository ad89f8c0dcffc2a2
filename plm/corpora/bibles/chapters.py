"""A Bible by book and chapter, and which chapter a recording's name stands for."""

from collections import defaultdict
from pathlib import Path

import regex

from plm.corpora.bibles.books import book_key, english_names, name_parts, split_reference
from plm.corpora.bibles.sources import read_verses
from plm.corpora.bibles.verse import Verse
from plm.corpora.columns import ANY, Wanted
from plm.errors import InputError

_OLD_TESTAMENT_BOOKS, _NEW_TESTAMENT_BOOKS = 39, 27
_ONE_CHAPTER = ("OBA", "PHM", "2JN", "3JN", "JUD")
_MOST_PARTS = 6  # of a book's name

_BY_TESTAMENT = regex.compile(r"([AB])(\d\d)_+(\d{2,3})_")  # Faith Comes By Hearing's B01___05_Mateo…


class Chapters:
    def __init__(self, bible: Path, wanted: Wanted = ANY) -> None:
        self.path = bible
        chapters = defaultdict(list)
        for text, reference in read_verses(bible, wanted):
            if place := split_reference(reference):
                book, chapter = book_key(place[0]), place[1]
                chapters[book, chapter].append(Verse(text, f"{book} {chapter}:{place[2]}"))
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
            return book_key(str(books_before + int(match[2]))), int(match[3])
        for parts in (name_parts(stem), name_parts(name)):
            for size in range(_MOST_PARTS, 0, -1):
                # A name before a number comes first, since a language's code may be a book's: mar_LUK_05.
                places = range(len(parts) - size + 1)
                for at in sorted(places, key=lambda at: not "".join(parts[at + size :])[:1].isdecimal()):
                    key = "".join(parts[at : at + size])
                    if not key.isdecimal() and (key in self._books or key in english_names()):
                        after, before = parts[at + size :], parts[:at]
                        number = next(filter(str.isdecimal, [*after[:2], *before[-1:], *after]), "1")
                        book = book_key(key)
                        return book, 1 if book in _ONE_CHAPTER else int(number)
        parts = name_parts(name)
        numbered = [at for at, part in enumerate(parts) if part.isdecimal()]
        if numbered and len(self._books) == 1:
            return next(iter(self._books)), int(parts[numbered[-1]])
        if len(numbered) < 2:
            return None
        first, last = numbered[-2:]
        # Before a name, a low number may count the New Testament alone, or be part of the name: 1_Juan_3.
        if last > first + 1 and int(parts[first]) <= _NEW_TESTAMENT_BOOKS:
            return None
        return book_key(parts[first]), int(parts[last])
