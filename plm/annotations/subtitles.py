"""SRT and WebVTT subtitles. They hold each cue's times, text and speaker."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from plm.annotations.document import Document, Segment
from plm.annotations.pairing import timed_pieces
from plm.annotations.tiers import Annotation
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.text.unspaced import has_unspaced

_CUE_SECONDS, _LINE_CHARACTERS = 7.0, 42  # a subtitle has up to two lines

_TIME = r"(?:(\d{1,6}):)?([0-5]?\d):([0-5]?\d)(?:[,.](\d{1,3}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_LIKE_TIMING = re.compile(r"\d+:\d+\S*\s*-+\s*>|-->\s*\d+:\d")

# SRT has no escapes. An invisible word joiner breaks up what a player takes for a tag, an entity or a time,
# and what plm takes for a speaker. Braces, which hide whatever they hold, become wide ones.
_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"[<\\{}]|&(?=#?\w+;)|-(?=\s*>)|\](?=:)")
_SRT_INERT = re.compile(rf"([-<\\｛｝&\]]){_JOINER}")
_WIDE, _NARROW = str.maketrans("{}", "｛｝"), str.maketrans("｛｝", "{}")
_SRT_TAG = re.compile(r"</?(?:[bisu]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_SRT_SPEAKER = re.compile(r"\[(.+?)\]:(?: |\Z)")

_VTT_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_VTT_TAG = re.compile(r"<[^<>]*>")
_VTT_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|\Z)")


def srt_text(document: Document) -> str:
    blocks = []
    for number, (cue, speaker) in enumerate(_cues(document), 1):
        label = f"[{_inert(speaker)}]: " if speaker else ""
        blocks.append(f"{number}\n{_timing(cue, ',')}\n{label}{_inert(cue.text)}\n\n")
    return "".join(blocks)


def vtt_text(document: Document) -> str:
    blocks = ["WEBVTT\n\n"]
    for cue, speaker in _cues(document):
        voice = f"<v {html.escape(speaker, quote=False)}>" if speaker else ""
        blocks.append(f"{_timing(cue, '.')}\n{voice}{html.escape(cue.text, quote=False)}\n\n")
    return "".join(blocks)


def _inert(text: str) -> str:
    return _SRT_MARKUP.sub(lambda match: match[0].translate(_WIDE) + _JOINER, text)


def _timing(cue: Annotation, point: str) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(1000 * max(seconds, 0)), 60_000)
        return (
            f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{point}{milliseconds % 1000:03}"
        )

    return f"{clock(cue.begin)} --> {clock(cue.end)}"


def _cues(document: Document) -> list[tuple[Annotation, str]]:
    """Return each subtitle, with its text in lines, and its speaker."""
    cues = [
        (cue, " ".join(segment.speaker.split()))
        for segment in document.in_time_order()
        if segment.text.strip() or segment.speaker
        for cue in _parted(timed_pieces(segment))
    ]
    return sorted(cues, key=lambda pair: pair[0].begin)


def _parted(pieces: Sequence[Annotation]) -> Iterator[Annotation]:
    """Too many words for one subtitle are parted at the longest gap near their middle."""
    text, begin, end = "".join(piece.text for piece in pieces).strip(), pieces[0].begin, pieces[-1].end
    lines = textwrap.wrap(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)
    fits = len(lines) <= 2 and all(len(line) <= _LINE_CHARACTERS for line in filter(has_unspaced, lines))
    if len(pieces) == 1 or (end - begin <= _CUE_SECONDS and fits):
        yield Annotation(begin, end, "\n".join(lines))
        return
    places = range(max(len(pieces) // 3, 1), 2 * len(pieces) // 3 + 1)
    cut = max(places, key=lambda i: pieces[i].begin - pieces[i - 1].end)
    yield from _parted(pieces[:cut])
    yield from _parted(pieces[cut:])


def read_srt(path: Path) -> Document:
    def plain(text: str) -> str:
        return _SRT_INERT.sub(lambda match: match[1].translate(_NARROW), text)

    segments = []
    for begin, end, marked in _read_cues(path, is_vtt=False):
        text = " ".join(_SRT_TAG.sub("", marked).split())
        label = _SRT_SPEAKER.match(text)
        speaker, text = (label[1], text[label.end() :]) if label else ("", text)
        segments.append(Segment(begin, end, plain(text), speaker=plain(speaker)))
    return Document(segments)


def read_vtt(path: Path) -> Document:
    """A cue in which several voices speak gives a segment for each."""

    def plain(text: str) -> str:
        return " ".join(html.unescape(_VTT_TAG.sub("", text)).split())

    segments = []
    for begin, end, marked in _read_cues(path, is_vtt=True):
        parts = list(map(plain, ["", *_VTT_VOICE.split(marked)]))
        turns = zip(parts[::2], parts[1::2], strict=True)
        segments += [Segment(begin, end, text, speaker=speaker) for speaker, text in turns if speaker or text]
    return Document(segments)


def _read_cues(path: Path, *, is_vtt: bool) -> list[Annotation]:
    """A player passes over a damaged cue in silence, but a transcript must not lose one."""
    lines = [(number, line.strip()) for number, line in read_lines(path)]
    if is_vtt and not any(line for _, line in lines):  # an SRT file without cues is empty, and is right
        raise InputError(f"{path}: the file is empty")
    is_timing = [bool(_LIKE_TIMING.search(line[:200])) for _, line in lines] + [False]
    cues: list[tuple[float, float, list[str]]] = []
    is_new_block, is_aside = True, False
    for place, (number, line) in enumerate(lines):
        if is_timing[place]:
            cues.append((*_read_timing(line, f"{path}:{number}"), []))
            is_aside = False
        elif is_vtt and is_new_block and _VTT_BLOCK.match(line):
            is_aside = True
        elif not line:
            is_aside = False
        elif is_timing[place + 1] and (line.isdecimal() or (is_vtt and is_new_block)):
            pass  # the cue's number or name
        elif not is_aside:
            if not cues or (is_new_block and (is_vtt or line.isdecimal())):
                raise InputError(f"{path}:{number}: {line[:40]!r} belongs to no cue; a cue needs its times")
            cues[-1][2].append(line)
        is_new_block = not line
    return [Annotation(begin, end, " ".join(text)) for begin, end, text in cues]


def _read_timing(line: str, place: str) -> tuple[float, float]:
    if match := _TIMING.fullmatch(line):
        parts = match.groups("0")
        begin, end = (
            round(3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}"), 3)
            for hours, minutes, seconds, fraction in (parts[:4], parts[4:])
        )
        if begin <= end:
            return begin, end
    raise InputError(f"{place}: expected a beginning and an end, as in 00:01:02.500 --> 00:01:04.000")
