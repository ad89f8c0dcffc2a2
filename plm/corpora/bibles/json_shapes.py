"""Bibles in JSON or JSON Lines: verse records, or lists or maps of verses, under any nesting."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plm.corpora.bibles.markup import read_whole, strip_markup
from plm.corpora.bibles.references import REFERENCE
from plm.errors import InputError

_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*(?:\[\s*){2,}"')
_SPACE = re.compile(r"\s*")
_TEXT_KEYS = ("text", "verse_text", "versetext", "t", "content", "scripture", "verse", "value")
_NUMBER_KEYS = {"verse", "v", "verse_number", "versenumber", "verse_id", "verseid", "ref", "reference"}
_VERSE_LISTS = {"verses", "verse", "chapters", "vers"}
_NOT_VERSES = re.compile(r"meta(data)?|info|(foot)?notes?|headings?|titles?|cross.*|intro.*")
_NUMBER = re.compile(r"\d+(-\d+)?")


def recognises(head: str) -> bool:
    return bool(_START.match(head))


def read_verses(path: Path) -> list[str]:
    source, decoder, verses, end = read_whole(path), json.JSONDecoder(), [], 0
    try:
        while (space := _SPACE.match(source, end)) and space.end() < len(source):
            value, end = decoder.raw_decode(source, space.end())
            verses += [strip_markup(verse) for verse in _verses(value, listed=False)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    return verses


def _verses(value: Any, *, listed: bool) -> Iterator[str]:
    """`listed` says that the place of `value` shows it to be a verse, or to hold some."""
    if isinstance(value, str):
        if listed:
            yield value
    elif isinstance(value, list):
        if len(value) > 3 and isinstance(value[-1], str) and all(type(x) is int for x in value[-3:-1]):
            yield value[-1]  # a row of book, chapter, verse, text
        else:
            for item in value:
                yield from _verses(item, listed=listed or (isinstance(item, list) and len(item) > 0))
    elif isinstance(value, dict):
        yield from _from_object({key.lower(): item for key, item in value.items()}, listed=listed)


def _from_object(fields: dict[str, Any], *, listed: bool) -> Iterator[str]:
    kind = fields.get("type")
    if isinstance(kind, str) and re.search("head|title|note", kind):
        return
    holds_verses = any(isinstance(fields.get(key), list | dict) for key in _VERSE_LISTS)
    if not holds_verses and (listed or _NUMBER_KEYS & fields.keys()):
        for key in _TEXT_KEYS:
            if isinstance(text := fields.get(key), str):
                yield text
                return
    for key, item in fields.items():
        if _NUMBER.fullmatch(key) or REFERENCE.fullmatch(key):
            yield from _verses(item, listed=True)
        elif isinstance(item, list | dict) and not _NOT_VERSES.fullmatch(key):
            yield from _verses(item, listed=key in _VERSE_LISTS)
