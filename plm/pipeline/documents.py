"""A recording's transcription in each format."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from praatio.utilities.textgrid_io import getTextgridAsStr

from plm.corpora import elan_edit
from plm.files.names import readable
from plm.lattice.consensus import Word
from plm.pipeline.outputs import ctm_line, describe_word
from plm.pipeline.transcriber import Transcription

_CUE_SECONDS, _LINE_CHARACTERS = 7.0, 42  # a subtitle has up to two lines
# SRT has no escapes. An invisible word joiner breaks up what a player takes for a tag, an entity or a time,
# and braces, which hide whatever they hold, become wide ones.
_SRT_MARKUP = re.compile(r"[<\\]|&(?=#?\w+;)|--(?=>)")


def as_text(transcription: Transcription, key: str | None = None) -> str:
    """A line for each segment; with a key, one line of a Kaldi text file."""
    if key:
        return f"{key} {transcription.text}".rstrip() + "\n"
    return "".join(f"{segment.text}\n" for segment in transcription.segments)


def as_json(transcription: Transcription, key: str, audio: Path) -> str:
    segments = [
        {"begin": one.begin, "end": one.end, "text": one.text, "words": list(map(describe_word, one.words))}
        for one in transcription.segments
    ]
    head = {"id": key, "audio": readable(str(audio)), "duration": round(transcription.duration, 3)}
    return json.dumps(head | {"text": transcription.text, "segments": segments}, ensure_ascii=False) + "\n"


def as_ctm(transcription: Transcription, key: str) -> str:
    return "".join(f"{ctm_line(key, word)}\n" for word in transcription.words)


def as_srt(transcription: Transcription) -> str:
    cues = (cue for segment in transcription.segments for cue in _cues(segment.words))
    return "".join(
        f"{number}\n{_clock(cue[0].begin)} --> {_clock(cue[-1].end)}\n"
        + _inert("\n".join(_lines(cue)))
        + "\n\n"
        for number, cue in enumerate(cues, 1)
    )


def _inert(text: str) -> str:
    return _SRT_MARKUP.sub("\\g<0>\u2060", text).replace("{", "｛").replace("}", "｝")


def _lines(words: list[Word]) -> list[str]:
    text = " ".join(word.word for word in words)
    return textwrap.wrap(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def _cues(words: list[Word]) -> Iterator[list[Word]]:
    """Too many words for one subtitle are parted at the longest gap near their middle."""
    if len(words) == 1 or (words[-1].end - words[0].begin <= _CUE_SECONDS and len(_lines(words)) <= 2):
        yield words
        return
    places = range(max(len(words) // 3, 1), 2 * len(words) // 3 + 1)
    cut = max(places, key=lambda i: words[i].begin - words[i - 1].end)
    yield from _cues(words[:cut])
    yield from _cues(words[cut:])


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"


def as_textgrid(transcription: Transcription, tier: str) -> str:
    words = transcription.words
    tiers = {
        tier: [(segment.begin, segment.end, segment.text) for segment in transcription.segments],
        f"{tier} words": [(word.begin, word.end, word.word) for word in words],
        f"{tier} confidence": [(word.begin, word.end, f"{word.confidence:.2f}") for word in words],
    }
    return textgrid_of(tiers, transcription.duration)


def textgrid_of(tiers: dict[str, list[tuple[float, float, str]]], duration: float) -> str:
    span = {"xmin": 0, "xmax": max(duration, 0.001)}
    grid = [{"class": "IntervalTier", "name": name, "entries": rows} | span for name, rows in tiers.items()]
    return getTextgridAsStr(span | {"tiers": grid}, "long_textgrid", includeBlankSpaces=True)


def as_eaf(
    transcription: Transcription, tier: str, audio: Path, folder: Path, base: Path | None = None
) -> str:
    """A new ELAN file that will be kept in `folder`, or the file `base` with more tiers."""
    root = elan_edit.open_document(base, tier) if base else elan_edit.new_document(audio, folder)
    utterances = (
        (begin, end, [elan_edit.TimedWord(w.begin, w.end, w.word, w.confidence) for w in words])
        for begin, end, words in transcription.segments
    )
    elan_edit.add_tiers(root, tier, utterances, elan_edit.time_origin(root, base, audio) if base else 0.0)
    return elan_edit.serialise(root)
