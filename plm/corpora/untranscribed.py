"""The speech in recordings that have no transcripts, without any that is transcribed elsewhere."""

import logging
import math
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.audio.files import is_audio
from plm.audio.fingerprints import Fingerprint, KnownUtterances
from plm.audio.speech_detection import find_speech
from plm.audio.voices import find_voices
from plm.corpora import kaldi, manifests
from plm.corpora.channels import recording_sound
from plm.corpora.corpus import TOUCHING_SECONDS, Corpus, ReadOptions, Record
from plm.corpora.measurements import RATE, Measurements, Spoken, as_bits, as_text
from plm.errors import InputError
from plm.files.folders import find_files
from plm.progress import Progress

log = logging.getLogger(__name__)

_LONGEST_SECONDS = 60.0  # a listed segment that is longer is cut at its pauses, as a recording is
_SHORTEST_REST_SECONDS = 1.0  # less than this beside a transcribed stretch is only its margin


class Span(NamedTuple):
    start: float
    end: float


@dataclass
class _Source:
    """A recording, and its listed segments by their channels. With none, all of it is searched."""

    record: Record
    listed: dict[tuple[int, ...], list[Span]] = field(default_factory=lambda: defaultdict(list))


class _Stretch(NamedTuple):
    channels: Sequence[int]
    span: Span


class _Found(NamedTuple):
    stretches: Sequence[_Stretch] = ()
    transcribed_seconds: float = 0.0
    fault: str = ""


def input_files(places: Iterable[Path]) -> list[Path]:
    """List the sound files and listings in `places` that may be read. A listing may name other files."""
    files = [file for place in places for file in (find_files(place) if place.is_dir() else [place])]
    kept = (file for file in files if is_audio(file) or file in places or _lists_speech(file))
    return [file for file in kept if os.access(file, os.R_OK)]


def find_untranscribed(
    places: Sequence[Path], transcribed: Sequence[Corpus], measured: Measurements, jobs: int = 1
) -> Corpus:
    """Return the speech in `places` as utterances with empty text, but none that `transcribed` holds too.

    Ids follow from the files' content and the times, so they stay the same wherever the files lie.
    """
    corpus = Corpus(places[0], needs_text=False)
    sources: dict[str, _Source] = {}
    for source in (source for place in places for source in _read_place(place, corpus)):
        first = sources.setdefault(measured.content(source.record), source)
        if not source.listed:
            first.listed.clear()
        elif first is not source and first.listed:
            for channels, spans in source.listed.items():
                first.listed[channels] += spans
    utterances = [
        Spoken(one.recordings[r["recording_id"]], r) for one in transcribed for r in one.supervisions.values()
    ]
    taken = defaultdict(list)
    for recording, utterance in utterances:
        taken[measured.content(recording)].append(_span(utterance))
    known = measured.index(utterances)
    repeated, progress = 0.0, Progress(log)
    with ThreadPoolExecutor(jobs) as pool:
        results = pool.map(lambda key: _search(sources[key], taken.get(key, []), known, measured), sources)
        for number, (key, found) in enumerate(zip(sources, results, strict=True), 1):
            _add(corpus, key, sources[key].record, found)
            repeated += found.transcribed_seconds
            progress("finding speech: %d of %d recordings", number, len(sources), done=number / len(sources))
    if repeated:
        log.info("untranscribed: left out %.1f minutes that are transcribed or held out", repeated / 60)
    return corpus


def _lists_speech(file: Path) -> bool:
    return file.name in ("wav.scp", "segments") or manifests.recognises(file)


def _read_place(place: Path, corpus: Corpus) -> Iterator[_Source]:
    """Listings in its subfolders, such as `train`, add only the recordings that lie outside it."""
    if kaldi.recognises(place) or manifests.recognises(place):
        yield from _read_listing(place, corpus)
        return
    files = find_files(place) if place.is_dir() else [place]
    for path in filter(is_audio, files) if place.is_dir() else files:
        corpus.add_recording(key := str(path), path)
        if record := corpus.recordings.pop(key, None):
            yield _Source(record)
        else:
            corpus.dropped.leave_out("files that hold no sound that can be read", path.name)
    for folder in dict.fromkeys(f.parent for f in files if f.parent.parent == place and _lists_speech(f)):
        try:
            yield from _read_listing(folder, corpus)
        except InputError as error:
            log.warning("untranscribed: passed over %s", error)


def _read_listing(place: Path, corpus: Corpus) -> Iterable[_Source]:
    listing = (kaldi if kaldi.recognises(place) else manifests).read(place, ReadOptions(needs_text=False))
    corpus.dropped.add(listing.dropped)
    corpus.seen_files |= listing.seen_files
    corpus.sought_audio |= listing.sought_audio
    sources: dict[str, _Source] = {}
    for segment in listing.supervisions.values():
        key = segment["recording_id"]
        sources.setdefault(key, _Source(listing.recordings[key])).listed[_channels(segment)].append(
            _span(segment)
        )
    return sources.values()


def _span(supervision: Record) -> Span:
    return Span(supervision["start"], supervision["start"] + supervision["duration"])


def _channels(supervision: Record) -> tuple[int, ...]:
    channel = supervision["channel"]
    return tuple(channel) if isinstance(channel, list) else (channel,)


def _search(source: _Source, taken: Sequence[Span], known: KnownUtterances, measured: Measurements) -> _Found:
    """`taken` is what is transcribed in this very file, which holds even for a very short utterance."""
    stretches, seconds = [], 0.0
    try:
        listed = sorted(source.listed.items())
        for channels, times, bits in measured.measure(source.record, listed, lambda: [*_listen(source)]):
            spans = list(map(Span._make, times))
            rest = [*_without(spans, [*taken, *map(Span._make, known.find(as_bits(bits)))])]
            seconds += sum(end - start for start, end in spans) - sum(end - start for start, end in rest)
            stretches += [_Stretch(channels, span) for span in rest]
    except InputError as error:
        return _Found(fault=str(error))
    return _Found(stretches, seconds)


def _listen(source: _Source) -> Iterator[list[Any]]:
    """Yield the channels of each voice, with its speech and its fingerprint."""
    for channels, blocks in _voices(source):
        fingerprint = Fingerprint(RATE)
        spans = _speech(fingerprint.passing(blocks), source.listed.get(channels))
        yield [channels, spans, as_text(fingerprint.bits())]


def _voices(source: _Source) -> Iterator[tuple[tuple[int, ...], Iterable[np.ndarray]]]:
    sound = recording_sound(source.record)
    if source.listed:
        yield from ((channels, sound.stream(RATE, channels)) for channels in source.listed)
    else:
        voices = find_voices(sound)
        yield from ((tuple(group), voices.stream(number, RATE)) for number, group in enumerate(voices.groups))


def _speech(blocks: Iterable[np.ndarray], listed: Sequence[Span] | None) -> list[Span]:
    """Read all the blocks, and return the listed segments or else the speech that is found."""
    listed = sorted(set(listed)) if listed else []
    short = [span for span in listed if span.end - span.start <= _LONGEST_SECONDS]
    long = [span for span in listed if span.end - span.start > _LONGEST_SECONDS]
    if listed and not long:
        deque(blocks, maxlen=0)
        return short
    pieces = [Span(piece.begin / RATE, piece.end / RATE) for piece in find_speech(blocks, RATE)]
    cut = (
        Span(max(one.start, span.start), min(one.end, span.end))
        for one in pieces
        for span in long or [Span(0, math.inf)]
    )
    return short + [span for span in cut if span.end - span.start > TOUCHING_SECONDS]


def _without(spans: Iterable[Span], taken: Sequence[Span]) -> Iterator[Span]:
    starts, ends = np.array(sorted(taken)).reshape(-1, 2).T
    for span in spans:
        shared = np.minimum(ends, span.end) - np.maximum(starts, span.start)
        inside = (shared > TOUCHING_SECONDS) | (
            shared >= np.minimum(ends - starts, span.end - span.start) / 2
        )
        if not inside.any():
            yield span
            continue
        at = span.start
        for start, end in (
            *zip(starts[inside].tolist(), ends[inside].tolist(), strict=True),
            (span.end, span.end),
        ):
            if start - at >= _SHORTEST_REST_SECONDS:
                yield Span(at, start)
            at = max(at, end)


def _add(corpus: Corpus, key: str, record: Record, found: _Found) -> None:
    if found.fault:
        log.warning("untranscribed: passed over %s", found.fault)
    elif not (found.stretches or found.transcribed_seconds):
        corpus.dropped.leave_out("recordings with no speech", Path(record["sources"][0]["source"]).name)
    corpus.recordings[key] = record | {"id": key}
    for channels, (start, end) in found.stretches:
        name = f"{key}-{'+'.join(map(str, channels))}-{round(1000 * start):09}-{round(1000 * end):09}"
        if name not in corpus.supervisions:
            channel = list(channels) if len(channels) > 1 else channels[0]
            corpus.add_utterance(name, key, "", start=start, end=end, channel=channel)
