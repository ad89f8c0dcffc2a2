"""Knowing the drafts in a person's own tiers of a TextGrid, once the tier of their marks has been deleted.

The ledger gets a digest of each draft with the file's place. A draft alone would not do, since a person may
have written the same in another file.
"""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from plm.annotations.document import Document, Segment
from plm.annotations.drafts import letters_of
from plm.annotations.marks import UNIQUE_LENGTH
from plm.annotations.spans import milliseconds
from plm.files import ledger

_FILLED, _RIGHT = "filled", "filled and right"


def note_marks(path: Path, segments: Iterable[Segment]) -> None:
    """Note which of all the transcripts in the file are drafts, and which of its drafts have proved right."""
    place, segments = os.path.realpath(path), [one for one in segments if one.text]
    drafts = {_key(one) for one in segments if one.checked is False}
    for fact in ((), *((key,) for key in drafts)) if drafts else ():
        if not ledger.holds(_FILLED, place, *fact):
            ledger.enter(_FILLED, place, *fact)
    for key in {_key(one) for one in segments if one.checked is not False}:
        if ledger.holds(_FILLED, place, key) and not ledger.holds(_RIGHT, place, key):
            ledger.enter(_RIGHT, place, key)


def with_noted_marks(document: Document, path: Path) -> Document:
    """Uncheck the noted drafts, on the tiers of which the file itself says nothing."""
    if not ledger.holds(_FILLED, place := os.path.realpath(path)):
        return document
    judged = {one.tier for one in document.segments if one.checked is not None}
    judged |= {tier.name for tier in document.tiers if tier.role}

    def is_draft(one: Segment) -> bool:
        return ledger.holds(_FILLED, place, key := _key(one)) and not ledger.holds(_RIGHT, place, key)

    segments = [
        replace(one, checked=False) if one.tier not in judged and is_draft(one) else one
        for one in document.segments
    ]
    return replace(document, segments=segments)


def _key(segment: Segment) -> str:
    letters = letters_of(segment.text)
    return letters if len(letters) >= UNIQUE_LENGTH else f"{milliseconds(segment)} {letters}"
