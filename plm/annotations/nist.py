"""NIST's CTM, which lists words, and RTTM, which lists speakers' turns too. Each may hold many recordings."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from plm.annotations.document import Document, Segment
from plm.errors import InputError
from plm.files.ids import as_id
from plm.files.lines import read_lines
from plm.lattice.word import Word

_NONE, _NO_CONFIDENCE = "<NA>", "NA"  # in RTTM, and in CTM
_PAUSE_SECONDS = 0.7  # between words that no turn holds; a longer one ends a segment
_ROUNDING = 0.0005
_OTHER_RTTM_TYPES = "A/P CB EDIT FILLER IP NO_RT_METADATA NON-LEX NON-SPEECH NOSCORE SEGMENT SPKR-INFO SU"

_Voice = tuple[int, str]  # a channel and a speaker


def ctm_line(key: str, word: Word, channel: int | None = None, speaker: str = "") -> str:
    """A speaker needs the long form, in which the word's type and the speaker follow the confidence."""
    fields = [_place(key, channel, word), as_id(word.word)]
    if word.confidence is not None or speaker:
        fields.append(_NO_CONFIDENCE if word.confidence is None else f"{word.confidence:.3f}")
    return " ".join([*fields, "lex", as_id(speaker)] if speaker else fields)


def ctm_text(document: Document) -> str:
    rows = [(word, one) for one in document.in_time_order() for word in _words(one)]
    rows.sort(key=lambda row: (row[1].channel or 0, row[0].begin))  # as sclite wants them
    return "".join(f"{ctm_line(document.id, word, one.channel, one.speaker)}\n" for word, one in rows)


def rttm_text(document: Document) -> str:
    key, segments = as_id(document.id), document.in_time_order()
    voices = [((one.channel or 0) + 1, as_id(one.speaker) if one.speaker else _NONE) for one in segments]
    lines = [
        f"SPKR-INFO {key} {channel} <NA> <NA> <NA> unknown {speaker} <NA> <NA>\n"
        for channel, speaker in dict.fromkeys(voices)
    ]
    for one, (_, speaker) in zip(segments, voices, strict=True):
        lines.append(f"SPEAKER {_place(key, one.channel, one)} <NA> <NA> {speaker} <NA> <NA>\n")
        for word in _words(one):
            confidence = _NONE if word.confidence is None else f"{word.confidence:.3f}"
            place = _place(key, one.channel, word)
            lines.append(f"LEXEME {place} {as_id(word.word)} lex {speaker} {confidence} <NA>\n")
    return "".join(lines)


def _place(key: str, channel: int | None, span: Segment | Word) -> str:
    return f"{as_id(key)} {(channel or 0) + 1} {span.begin:.3f} {span.end - span.begin:.3f}"


def _words(segment: Segment) -> Sequence[Word]:
    """If none of its words has times, they share the segment's equally."""
    if segment.words or not (tokens := segment.text.split()):
        return segment.words
    step = (segment.end - segment.begin) / len(tokens)
    return [
        Word(one, segment.begin + n * step, segment.begin + (n + 1) * step) for n, one in enumerate(tokens)
    ]


def read_ctm(path: Path) -> list[Document]:
    words: dict[str, dict[_Voice, list[Word]]] = defaultdict(lambda: defaultdict(list))
    for place, fields in _rows(path):
        if not 5 <= len(fields) <= 8:
            raise InputError(f"{place}: expected `id channel begin duration word`, and perhaps a confidence")
        key, channel, begin, length, word, confidence, _, speaker = fields + [""] * (8 - len(fields))
        timed = Word(word, *_span(begin, length, place), _confidence(confidence, place))
        words[key][_channel(channel, place), speaker].append(timed)
    return [_document(key, {}, heard) for key, heard in words.items()]


def read_rttm(path: Path) -> list[Document]:
    turns: dict[str, dict[_Voice, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    words: dict[str, dict[_Voice, list[Word]]] = defaultdict(lambda: defaultdict(list))
    for place, fields in _rows(path):
        if (kind := fields[0].upper()) in _OTHER_RTTM_TYPES.split():
            continue
        if kind not in ("SPEAKER", "LEXEME") or not 9 <= len(fields) <= 10:
            raise InputError(
                f"{place}: expected `SPEAKER id channel begin duration <NA> <NA> name <NA> <NA>`"
            )
        _, key, channel, begin, length, word, _, speaker, confidence = fields[:9]
        voice, span = (
            (_channel(channel, place), "" if speaker == _NONE else speaker),
            _span(begin, length, place),
        )
        spoken = turns[key][voice]
        if kind == "SPEAKER":
            spoken.append(Segment(*span))
        else:
            words[key][voice].append(Word(word, *span, _confidence(confidence, place)))
    return [_document(key, spoken, words[key]) for key, spoken in turns.items()]


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in read_lines(path):
        if (fields := line.split()) and not fields[0].startswith(";;"):
            yield f"{path}:{number}", fields


def _number(text: str, place: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{place}: expected a number such as 1.25, found {text[:40]!r}")


def _span(begin: str, length: str, place: str) -> tuple[float, float]:
    start, seconds = _number(begin, place), _number(length, place)
    if min(start, seconds) < 0:
        raise InputError(f"{place}: a time or a duration is negative")
    return start, round(start + seconds, 8)


def _confidence(text: str, place: str) -> float | None:
    return None if text in ("", _NONE, _NO_CONFIDENCE) else _number(text, place)


def _channel(text: str, place: str) -> int:
    """The files count channels from 1 or from A, though some call an only channel 0."""
    if text.upper() in ("A", "B"):
        return "AB".index(text.upper())
    if not (text.isdecimal() and len(text) < 5):
        raise InputError(f"{place}: expected a channel such as 1 or A, found {text[:40]!r}")
    return max(int(text) - 1, 0)


def _document(key: str, turns: dict[_Voice, list[Segment]], words: dict[_Voice, list[Word]]) -> Document:
    segments = [
        replace(
            turn,
            text=" ".join(word.word for word in said),
            words=tuple(said),
            channel=voice[0],
            speaker=voice[1],
        )
        for voice in turns | words
        for turn, said in _grouped(turns.get(voice, []), words.get(voice, []))
    ]
    return Document(sorted(segments, key=lambda one: one.begin), id=key)


def _grouped(turns: Sequence[Segment], words: Sequence[Word]) -> list[tuple[Segment, list[Word]]]:
    """Give each of a speaker's words to the turn that holds it. The others make turns of their own."""
    groups = [(turn, list[Word]()) for turn in sorted(turns, key=lambda turn: turn.begin)]
    furthest: list[int] = []  # of the turns up to each, the one that ends last
    for place, (turn, _) in enumerate(groups):
        furthest.append(furthest[-1] if place and groups[furthest[-1]][0].end > turn.end else place)
    runs: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.begin):
        after = bisect_right(groups, word.begin + _ROUNDING, key=lambda group: group[0].begin)
        nearest = (groups[after - 1], groups[furthest[after - 1]]) if after else ()
        holder = next((said for turn, said in nearest if word.end <= turn.end + _ROUNDING), None)
        if holder is not None:
            holder.append(word)
        elif runs and word.begin - runs[-1][-1].end <= _PAUSE_SECONDS:
            runs[-1].append(word)
        else:
            runs.append([word])
    return groups + [(Segment(run[0].begin, max(word.end for word in run)), run) for run in runs]
