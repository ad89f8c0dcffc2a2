"""A document as JSON, which holds all of it but the lattices.

A transcript takes one line, so a file may hold many. An alignment calls its segments `utterances`.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plm.annotations.document import Alignment, Alternative, Document, Passage, Segment, Tier
from plm.annotations.drafts import digest_of, letters_of
from plm.errors import InputError
from plm.files.formats import Format
from plm.files.lines import read_text
from plm.files.names import readable
from plm.lattice.word import Phone, Word

TRANSCRIPT, ALIGNMENT = Format("transcript", 1), Format("alignment", 1)

_TIER_FIELDS = ("name", "speaker", "root", "repeats")
_VALUE_START = re.compile(r"\S")


def to_data(document: Document) -> dict[str, Any]:
    """Return what JSON can hold, and `from_data` turns into an equal document."""
    data: dict[str, Any] = {"id": document.id, "audio": document.audio, "duration": document.duration}
    if document.tiers:
        data["tiers"] = [{name: getattr(tier, name) for name in _TIER_FIELDS} for tier in document.tiers]
    segments = list(map(_segment_data, document.segments))
    if isinstance(document, Alignment):
        return data | {"utterances": segments}
    return data | {"text": document.text, "segments": segments}


def _segment_data(segment: Segment) -> dict[str, Any]:
    data: dict[str, Any] = {
        "begin": segment.begin if segment.timed else None,
        "end": segment.end if segment.timed else None,
        "text": segment.text,
        "speaker": segment.speaker or None,
        "channel": segment.channel,
        "tier": segment.tier or None,
        "checked": segment.checked,
        "words": [
            {name: value for name, value in word._asdict().items() if name != "attached"}
            | {
                "phones": [phone._asdict() for phone in word.phones],
                "pronunciation": list(word.pronunciation),
            }
            for word in segment.words
        ],
        "alternatives": [one._asdict() for one in segment.alternatives],
    }
    if segment.checked is False:
        data["draft"] = digest_of(letters_of(segment.text))
    if segment.passage or segment.fault or segment.doubt is not None:
        passage = segment.passage._asdict() if segment.passage else None
        data |= {"doubt": segment.doubt, "fault": segment.fault, "passage": passage}
    return data


def json_text(document: Document) -> str:
    data = to_data(document) | {"id": readable(document.id), "audio": readable(document.audio)}
    if isinstance(document, Alignment):
        return ALIGNMENT.describe(**data)
    return json.dumps(json.loads(TRANSCRIPT.describe()) | data, ensure_ascii=False) + "\n"


def from_data(data: dict[str, Any]) -> Document:
    kind, key = (Alignment, "utterances") if "utterances" in data else (Document, "segments")
    return kind(
        [_segment(one, kind is Alignment) for one in data[key]],
        _optional_number(data, "duration") or 0.0,
        _text(data, "id"),
        _text(data, "audio"),
        tuple(map(_tier, data.get("tiers", ()))),
    )


def _tier(data: dict[str, Any]) -> Tier:
    name, speaker, root, repeats = (_text(data, key) for key in _TIER_FIELDS)
    return Tier(name, speaker, root, repeats)


def _segment(data: dict[str, Any], is_aligned: bool) -> Segment:
    words = tuple(map(_word, data.get("words", ())))
    timed, passage = data["begin"] is not None, data.get("passage")
    begin, end = _span(data) if timed else (0.0, 0.0)
    return Segment(
        begin,
        end,
        _text(data, "text"),
        words,
        speaker=_text(data, "speaker"),
        channel=_optional(data, "channel", int),
        tier=_text(data, "tier"),
        alternatives=tuple(
            Alternative(_text(one, "text"), _number(one, "score")) for one in data.get("alternatives", ())
        ),
        checked=_checked(data, words, is_aligned),
        timed=timed,
        doubt=_optional_number(data, "doubt"),
        fault=_text(data, "fault"),
        passage=Passage(_text(passage, "text"), _text(passage, "name")) if passage else None,
    )


def _checked(data: dict[str, Any], words: Sequence[Word], is_aligned: bool) -> bool | None:
    """A draft whose text has been edited is checked. In the first transcripts, the words show that."""
    checked, letters = _optional(data, "checked", bool), letters_of(_text(data, "text"))
    if checked is False and "draft" in data:
        return digest_of(letters) != _text(data, "draft")
    if "checked" not in data and words and not is_aligned:
        return letters != letters_of("".join(word.word for word in words))
    return checked


def _word(data: dict[str, Any]) -> Word:
    phones = tuple(Phone(_text(one, "phone"), *_span(one)) for one in data.get("phones", ()))
    pronunciation = tuple(map(str, data.get("pronunciation", (phone.phone for phone in phones))))
    return Word(
        _text(data, "word"), *_span(data), _optional_number(data, "confidence"), phones, pronunciation
    )


def _optional(data: dict[str, Any], name: str, *kinds: type) -> Any:
    value = data.get(name)
    if value is not None and type(value) not in kinds:
        raise ValueError(f'"{name}" cannot be {json.dumps(value)[:40]}')
    return value


def _text(data: dict[str, Any], name: str) -> str:
    return _optional(data, name, str) or ""


def _optional_number(data: dict[str, Any], name: str) -> float | None:
    return None if data.get(name) is None else _number(data, name)


def _number(data: dict[str, Any], name: str) -> float:
    value = _optional(data, name, int, float)
    if value is None or not math.isfinite(value):
        raise ValueError(f'"{name}" must be a number')
    return float(value)


def _span(data: dict[str, Any]) -> tuple[float, float]:
    begin, end = _number(data, "begin"), _number(data, "end")
    if end < begin:
        raise ValueError(f"the end {end:g} is before the beginning {begin:g}")
    return begin, end


def read_json_documents(path: Path) -> list[Document]:
    documents = []
    for data in _values(path):
        if not isinstance(data, dict) or data.keys().isdisjoint(("segments", "utterances")):
            raise InputError(f'{path}: not a plm transcript or alignment, since it has no "segments"')
        stored = ALIGNMENT if "utterances" in data else TRANSCRIPT
        if "format" in data:  # the first transcripts had no header
            stored.parse(json.dumps({name: data.get(name) for name in ("format", "version")}), path)
        with stored.checking(path):
            documents.append(from_data(data))
    if not documents:
        raise InputError(f"{path}: the file is empty")
    return documents


def _values(path: Path) -> Iterator[Any]:
    """Yield the JSON values that follow each other in the file, on one line each or on many."""
    text, place, decoder = read_text(path), 0, json.JSONDecoder()
    while start := _VALUE_START.search(text, place):
        try:
            value, place = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not JSON: {error}") from error
        yield value
