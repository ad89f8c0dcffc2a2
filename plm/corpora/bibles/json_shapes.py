"""Bibles in JSON or JSON Lines: verse records, or lists or maps of verses, under any nesting."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plm.corpora.bibles.markup import HEADINGS, NOTES, leave_out_words, strip_markup
from plm.corpora.bibles.references import REFERENCE
from plm.corpora.bibles.verse import Verse
from plm.corpora.columns import TEXT_HEADING, Columns, Wanted
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.lines import read_text

MAX_DEPTH = 100

_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*(?:\[\s*){2,}"')
_SPACE = re.compile(r"\s*")
_TEXT_KEYS = ("text", "verse_text", "versetext", "t", "content", "scripture", "verse", "value")
_NUMBER_KEYS = {"verse", "v", "verse_number", "versenumber", "verse_id", "verseid", "ref", "reference"}
_VERSE_LISTS = {"verses", "verse", "chapters", "vers"}
_WRAPPERS = {"books", "book", "chapter", "content", "contents", "data"}
_OUTSIDE = "values outside any verse"
_PLACE_KEYS = (
    ("book", "book_id", "bookid", "book_name", "bookname", "b"),
    ("chapter", "chapter_number", "chapternumber", "c"),
    (*sorted(_NUMBER_KEYS), "number"),
)
_NOT_VERSES = re.compile(r"meta(data)?|info|(foot)?notes?|headings?|titles?|cross.*|intro.*")
_MOST_KEYS = 100  # that may hold a verse's text
_NUMBER = re.compile(r"\d+(-\d+)?")

Place = tuple[str, ...]  # the names or numbers of what holds a value, outermost first
Record = tuple[dict[str, str], Place]  # a verse's texts, by their keys


def recognises(head: str) -> bool:
    return bool(_START.match(head))


def read_verses(path: Path, tally: Tally, wanted: Wanted) -> list[Verse]:
    records = _records(path, tally)
    keys = list(dict.fromkeys(key for texts, _ in records for key in texts))
    if len(keys) > _MOST_KEYS:
        raise InputError(f"{path}: its verses have over {_MOST_KEYS} different keys, so it is no Bible")
    columns = Columns(path, keys, [[texts.get(key, "") for key in keys] for texts, _ in records])
    chosen = columns.choose(range(len(keys)), wanted, TEXT_HEADING, may_be_source=True) or 0
    verses = []
    for row, (_, place) in zip(columns.rows, records, strict=True):
        reference = " ".join(place[-1:] if place and REFERENCE.fullmatch(place[-1]) else place[-3:])
        verses.append(Verse(strip_markup(row[chosen], tally, reference), reference))
        columns.leave_out_rest(row, [chosen], reference, tally)
    return verses


def _records(path: Path, tally: Tally) -> list[Record]:
    def whole(text: str) -> str:
        return text.encode(errors="ignore").decode()  # without lone surrogates

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if (key := whole(key).lower()) in found:
                _leave_out(found[key], "values whose key comes again", (key,), tally)
            found[key] = value
        return found

    source, decoder, end = read_text(path), json.JSONDecoder(object_pairs_hook=fields), 0
    records: list[Record] = []
    try:
        while (space := _SPACE.match(source, end)) and space.end() < len(source):
            value, end = decoder.raw_decode(source, space.end())
            _check_depth(value)
            records += _verses(value, (), tally, listed=False)
    except RecursionError as error:
        raise InputError(f"{path}: its JSON is nested over {MAX_DEPTH} deep, so it is no Bible") from error
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    return [
        ({whole(key): whole(text) for key, text in texts.items()}, tuple(map(whole, place)))
        for texts, place in records
    ]


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (holders := [one for one in level if isinstance(one, list | dict)]):
            return
        level = [item for one in holders for item in (one.values() if isinstance(one, dict) else one)]
    raise RecursionError


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _leave_out(value: Any, reason: str, place: Place, tally: Tally) -> None:
    leave_out_words(tally, reason, " ".join(_strings(value)), " ".join(place[-3:]))


def _verses(value: Any, place: Place, tally: Tally, *, listed: bool) -> Iterator[Record]:
    """Yield the verses in a JSON value.

    `listed` says that its place shows it to be a verse, or to hold some.
    """
    if isinstance(value, str):
        if listed:
            yield {"text": value}, place
        else:
            _leave_out(value, _OUTSIDE, place, tally)
    elif isinstance(value, list):
        if len(value) > 3 and isinstance(value[-1], str) and all(type(x) is int for x in value[-3:-1]):
            place = tuple(map(str, value[-4:-1]))  # a row of book, chapter, verse, text
            _leave_out(value[:-4], _OUTSIDE, place, tally)
            yield {"text": value[-1]}, place
        else:
            for number, item in enumerate(value, 1):
                holds = listed or (isinstance(item, list) and len(item) > 0)
                yield from _verses(item, (*place, str(number)), tally, listed=holds)
    elif isinstance(value, dict):
        yield from _from_object(value, place, tally, listed=listed)


def _from_object(fields: dict[str, Any], place: Place, tally: Tally, *, listed: bool) -> Iterator[Record]:
    kind = fields.get("type")
    if isinstance(kind, str) and re.search("head|title|note", kind):
        _leave_out(fields | {"type": ""}, f"{NOTES} and {HEADINGS}", place, tally)
        return
    holds_verses = any(isinstance(fields.get(key), list | dict) for key in _VERSE_LISTS)
    is_verse = not holds_verses and (listed or _NUMBER_KEYS & fields.keys())
    text_key = next((key for key in _TEXT_KEYS if is_verse and _is_text(key, fields.get(key))), "")
    found = (next((k for k in keys if k != text_key and _label(fields.get(k))), "") for keys in _PLACE_KEYS)
    labels = list(filter(None, found)) or ([] if listed or not _label(fields.get("name")) else ["name"])
    if labels:
        place = place[: -len(labels)] + tuple(_label(fields[key]) for key in labels)
    rest = {key: item for key, item in fields.items() if key not in labels}
    holders = {k for k, x in rest.items() if not text_key and (isinstance(x, list | dict) or _is_place(k))}
    if text_key or (is_verse and (not holders or ("verse" in fields and holders.isdisjoint(_WRAPPERS)))):
        texts = {"text" if key == text_key else key: x for key, x in rest.items() if isinstance(x, str)}
        _leave_out([item for item in rest.values() if not isinstance(item, str)], _OUTSIDE, place, tally)
        if texts:
            yield texts, place
        return
    for key, item in rest.items():
        if _is_place(key):
            yield from _verses(item, (*place, key), tally, listed=True)
        elif isinstance(item, list | dict) and not _NOT_VERSES.fullmatch(key):
            below = place if key in _VERSE_LISTS | _WRAPPERS else (*place, key)
            yield from _verses(item, below, tally, listed=key in _VERSE_LISTS)
        else:
            _leave_out(item, _OUTSIDE, (*place, key), tally)


def _is_place(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or REFERENCE.fullmatch(text))


def _is_text(key: str, value: Any) -> bool:
    return isinstance(value, str) and not (key in _NUMBER_KEYS and (len(value) < 8 or _is_place(value)))


def _label(value: Any) -> str:
    return str(value) if isinstance(value, int) or (isinstance(value, str) and len(value) < 50) else ""
