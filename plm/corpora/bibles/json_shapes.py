"""Bibles in JSON or JSON Lines: verse records, or lists or maps of verses, under any nesting."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plm.corpora.bibles.markup import strip_markup
from plm.corpora.bibles.references import REFERENCE
from plm.corpora.bibles.verse import Verse
from plm.errors import InputError
from plm.files.lines import read_text

MAX_DEPTH = 100

_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*(?:\[\s*){2,}"')
_SPACE = re.compile(r"\s*")
_TEXT_KEYS = ("text", "verse_text", "versetext", "t", "content", "scripture", "verse", "value")
_NUMBER_KEYS = {"verse", "v", "verse_number", "versenumber", "verse_id", "verseid", "ref", "reference"}
_VERSE_LISTS = {"verses", "verse", "chapters", "vers"}
_WRAPPERS = {"books", "book", "chapter", "content", "contents", "data"}
_PLACE_KEYS = (
    ("book", "book_id", "bookid", "book_name", "bookname", "b"),
    ("chapter", "chapter_number", "chapternumber", "c"),
    (*sorted(_NUMBER_KEYS), "number"),
)
_NOT_VERSES = re.compile(r"meta(data)?|info|(foot)?notes?|headings?|titles?|cross.*|intro.*")
_NUMBER = re.compile(r"\d+(-\d+)?")

Place = tuple[str, ...]  # the names or numbers of what holds a value, outermost first


def recognises(head: str) -> bool:
    return bool(_START.match(head))


def read_verses(path: Path) -> list[Verse]:
    source, decoder, end = read_text(path), json.JSONDecoder(), 0
    verses: list[Verse] = []
    try:
        while (space := _SPACE.match(source, end)) and space.end() < len(source):
            value, end = decoder.raw_decode(source, space.end())
            _check_depth(value)
            verses += _verses(value, (), listed=False)
    except RecursionError as error:
        raise InputError(f"{path}: its JSON is nested over {MAX_DEPTH} deep, so it is no Bible") from error
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    return verses


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (holders := [one for one in level if isinstance(one, list | dict)]):
            return
        level = [item for one in holders for item in (one.values() if isinstance(one, dict) else one)]
    raise RecursionError


def _verse(text: str, place: Place) -> Verse:
    whole = place and REFERENCE.fullmatch(place[-1])
    parts = strip_markup(text), " ".join(place[-1:] if whole else place[-3:])
    return Verse(*(part.encode(errors="ignore").decode() for part in parts))  # without lone surrogates


def _verses(value: Any, place: Place, *, listed: bool) -> Iterator[Verse]:
    """Yield the verses in a JSON value.

    `listed` says that its place shows it to be a verse, or to hold some.
    """
    if isinstance(value, str):
        if listed:
            yield _verse(value, place)
    elif isinstance(value, list):
        if len(value) > 3 and isinstance(value[-1], str) and all(type(x) is int for x in value[-3:-1]):
            yield _verse(value[-1], tuple(map(str, value[-4:-1])))  # a row of book, chapter, verse, text
        else:
            for number, item in enumerate(value, 1):
                holds = listed or (isinstance(item, list) and len(item) > 0)
                yield from _verses(item, (*place, str(number)), listed=holds)
    elif isinstance(value, dict):
        yield from _from_object({key.lower(): item for key, item in value.items()}, place, listed=listed)


def _from_object(fields: dict[str, Any], place: Place, *, listed: bool) -> Iterator[Verse]:
    kind = fields.get("type")
    if isinstance(kind, str) and re.search("head|title|note", kind):
        return
    labels = [next(filter(None, (_label(fields.get(key)) for key in keys)), "") for keys in _PLACE_KEYS]
    if own := tuple(filter(None, labels)) or (
        () if listed else tuple(filter(None, [_label(fields.get("name"))]))
    ):
        place = place[: -len(own)] + own
    holds_verses = any(isinstance(fields.get(key), list | dict) for key in _VERSE_LISTS)
    if not holds_verses and (listed or _NUMBER_KEYS & fields.keys()):
        for key in _TEXT_KEYS:
            if isinstance(text := fields.get(key), str):
                yield _verse(text, place)
                return
    for key, item in fields.items():
        if _NUMBER.fullmatch(key) or REFERENCE.fullmatch(key):
            yield from _verses(item, (*place, key), listed=True)
        elif isinstance(item, list | dict) and not _NOT_VERSES.fullmatch(key):
            inner = place if key in _VERSE_LISTS | _WRAPPERS else (*place, key)
            yield from _verses(item, inner, listed=key in _VERSE_LISTS)


def _label(value: Any) -> str:
    return str(value) if isinstance(value, int) or (isinstance(value, str) and len(value) < 50) else ""
