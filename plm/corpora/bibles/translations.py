"""Keeping two translations apart, which are known by holding the same verses."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from plm.corpora.bibles.books import book_key, english_names, split_reference
from plm.corpora.bibles.verse import Verse
from plm.corpora.columns import HOW_TO_NAME, LETTER, Wanted, folded
from plm.errors import InputError
from plm.files.accounting import Tally

log = logging.getLogger(__name__)

_TELLING_VERSES = 30  # no two books have that many in the same two or more chapters, and no others


def one_translation(
    source: str | Path, parts: Mapping[str, list[Verse]], wanted: Wanted, tally: Tally
) -> list[Verse]:
    """Join the verses of some files or sheets. If they are of several translations, take the wanted one's."""
    taken = parts
    if clash := _clash(parts):
        names = [f" {folded(name)} " for name in wanted.names]
        named = [part for part in parts if any(name in f" {folded(part)} " for name in names)]
        taken = {part: parts[part] for part in named or filter(wanted.is_language, parts)}
        if not taken or _clash(taken):
            first, second = _clash(taken) or clash
            raise InputError(
                f"{source}: {first!r} and {second!r} hold the same verses, so they are two translations "
                f"or drafts; remove one, or name the one to take {HOW_TO_NAME}"
            )
        log.info("%s: of several translations, taking %s", source, ", ".join(list(taken)[:3]))
    for name, verses in parts.items():
        if name not in taken:
            for text, reference in verses:
                tally.leave_out("verses of another translation", text, f"{name} {reference.strip()}")
        elif reference := _repeated(verses):
            raise InputError(
                f"{source}: holds {reference} and most other verses twice, so it has two translations "
                "or drafts; keep one"
            )
    return [verse for verses in taken.values() for verse in verses]


def _clash(parts: Mapping[str, list[Verse]]) -> tuple[str, str] | None:
    """Find two parts that hold the same book.

    A book with a name is known by that. A number may only be a place in its file, and another language has
    other names, so a book is also known by the lengths of its chapters.
    """
    holders: dict[tuple[str, int, str], str] = {}
    shapes: dict[frozenset[tuple[int, str]], tuple[str, str]] = {}
    for name, verses in parts.items() if len(parts) > 1 else ():
        books: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
        for book, chapter, verse in filter(None, (split_reference(one.reference) for one in verses)):
            books[book].add((chapter, verse))
        for book, places in books.items():
            key = book_key(book)
            if LETTER.search(book):
                shared = Counter(holders.setdefault((key, *place), name) for place in places)
                if others := [
                    other for other, n in shared.items() if other != name and n > min(len(places) / 2, 9)
                ]:
                    return others[0], name
            if len(places) >= _TELLING_VERSES and len({chapter for chapter, _ in places}) > 1:
                other, its_key = shapes.setdefault(frozenset(places), (name, key))
                if other != name and (key == its_key or not {key, its_key} <= {*english_names().values()}):
                    return other, name
    return None


def _repeated(verses: list[Verse]) -> str:
    """Return a reference that comes again further on, if most do. A verse in several rows does not."""
    counts = Counter(reference for reference, _ in groupby(verse.reference for verse in verses))
    again = [reference for reference, count in counts.items() if count > 1]
    if 2 * len(again) <= len(counts) or not (place := split_reference(again[0])):
        return ""
    # Without a book's name, each book repeats the references of the one before.
    texts = {verse.text for verse in verses if verse.reference == again[0]}
    return again[0].strip() if LETTER.search(place[0]) and len(texts) > 1 else ""
