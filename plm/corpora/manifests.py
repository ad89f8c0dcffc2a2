"""Lhotse's manifests of recordings and supervisions, or of cuts, as JSON lines."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from plm.audio.files import probe
from plm.corpora.corpus import (
    REPEATED,
    UNUSED_RECORDING,
    Corpus,
    ReadOptions,
    Record,
    recording_record,
)
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines

_RECORDINGS, _CUTS = "*recordings*.jsonl*", "*cuts*.jsonl*"
_CHANGES_SPEED = ("Speed", "Tempo")
_KEEPS_TIMES = (
    "Resample", "Volume", "LoudnessNormalization", "ReverbWithImpulseResponse", "DereverbWPE", "Narrowband",
    "Compress", "Clipping",
)  # fmt: skip
_SAME_START_SECONDS = 0.01


def recognises(path: Path) -> bool:
    return bool(_manifests(path, _RECORDINGS) or _manifests(path, _CUTS))


def read(path: Path, options: ReadOptions) -> Corpus:
    reader = _Reader(corpus := Corpus(path, options.needs_text))
    for recordings in (listed := _manifests(path, _RECORDINGS)):
        supervisions = recordings.with_name(recordings.name.replace("recordings", "supervisions"))
        if supervisions.exists():
            _read_records(corpus.see(recordings), reader.add_recording)
            _read_records(corpus.see(supervisions), reader.add_supervision)
        elif options.needs_text:
            raise InputError(f"{recordings}: has no transcripts; put {supervisions.name} beside it")
        else:
            _read_records(corpus.see(recordings), reader.add_whole_recording)
    for cuts in [] if listed else _manifests(path, _CUTS):
        _read_records(corpus.see(cuts), reader.add_cut)
    reader.count_unused_recordings()
    return reader.without_copies()


def write_manifests(folder: Path, corpus: Corpus) -> None:
    supervisions = [corpus.supervisions[key] for key in sorted(corpus.supervisions)]
    with (
        atomic_write(folder / "recordings.jsonl.gz") as recordings_file,
        atomic_write(folder / "supervisions.jsonl.gz") as supervisions_file,
    ):
        recordings_file.writelines(record_lines(corpus.recordings_of(supervisions)))
        supervisions_file.writelines(record_lines(supervisions))


def record_lines(records: list[Record]) -> Iterable[str]:
    return (json.dumps(record) + "\n" for record in records)  # ASCII: Lhotse reads in the locale's encoding


def _manifests(path: Path, pattern: str) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob(pattern) if not file.name.startswith("."))
    recordings = path.with_name(path.name.replace("supervisions", "recordings"))
    return [recordings] if recordings.match(pattern) else []


def _read_records(path: Path, add: Callable[[Record, Path], None]) -> None:
    for number, line in read_lines(path):
        try:
            if line.strip():
                add(json.loads(line), path.parent)
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise InputError(f"{path}:{number}: not a record of a Lhotse manifest ({error!r})") from error


class _Change(NamedTuple):
    """What a recording's transforms do."""

    speed: float = 1.0
    unknown: str = ""  # the name of one whose effect on the times is not known


class _Reader:
    """Transforms are undone: an utterance is the stretch of the plain file that it was made from."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._changes: dict[str, _Change] = {}  # of each transformed recording
        self._transformed: set[str] = set()  # utterances
        self._is_named: dict[str, bool] = {}  # by some supervision, for each recording
        self._said: dict[str, str | None] = {}  # by each supervision of a cut

    def add_recording(self, record: Record, folder: Path) -> None:
        key, files = str(record["id"]), []
        for source in record["sources"]:
            if (kind := source["type"]) != "file":
                raise InputError(f"audio from a {kind} is never read; save it to a file and list that")
            audio = self._corpus.see(self._corpus.locate_audio(source["source"], folder))
            files.append((audio, list(map(int, source["channels"]))))
        self._is_named.setdefault(key, False)
        self._changes.pop(key, None)
        if transforms := record.get("transforms"):
            self._changes[key] = _change(transforms)
        infos = [probe(file) for file, _ in files]
        if infos[0] and all(infos) and all(channels for _, channels in files):
            plain = recording_record(key, files, infos[0])
            if self._corpus.recordings.setdefault(key, plain) != plain:
                raise InputError(f"two recordings are named {key!r}; import one manifest at a time")

    def add_whole_recording(self, record: Record, folder: Path) -> None:
        self.add_recording(record, folder)
        key = str(record["id"])
        self._is_named[key] = True
        self._corpus.add_utterance(key, key, "")
        if key in self._changes:
            self._transformed.add(key)

    def add_cut(self, cut: Record, folder: Path) -> None:
        if "recording" not in cut:
            return self._corpus.drop(str(cut["id"]), "the cut is mixed, padded or without audio")
        self.add_recording(cut["recording"], folder)
        whole = {"id": cut["id"], "start": 0, "duration": cut.get("duration"), "channel": cut.get("channel")}
        for record in cut.get("supervisions") or [whole]:
            key, recording = str(record["id"]), str(cut["recording"]["id"])
            start = round(cut["start"] + record["start"], 8)
            self._is_named[recording] = True
            if key not in self._said:
                self._said[key] = record.get("text")
                self.add_supervision(record | {"start": start, "recording_id": recording}, folder)
            elif self._said[key] == record.get("text"):  # one that spans two cuts is in both
                self._corpus.passed_over.leave_out(REPEATED, key)
            else:
                self._corpus.dropped.leave_out("an earlier cut has another utterance with its id", key)

    def add_supervision(self, record: Record, folder: Path) -> None:
        key, recording = str(record["id"]), str(record["recording_id"])
        self._is_named[recording] = True
        speed, unknown = self._changes.get(recording, _Change())
        if unknown:
            return self._corpus.drop(key, f"the recording has the transform {unknown}, which is not known")
        channel = record.get("channel")
        wanted = channel if isinstance(channel, list) else [channel or 0]
        present = self._corpus.recordings.get(recording, {}).get("channel_ids", wanted)
        if not (channels := [one for one in present if one in wanted]):
            return self._corpus.drop(key, "the recording has no such channel")
        if recording in self._changes:
            self._transformed.add(key)
        custom = dict(record.get("custom") or {})
        if "raw_text" in custom:
            custom["raw_text"] = _text(custom["raw_text"])
        start, duration = float(record["start"]) * speed, float(record["duration"]) * speed
        names = ("speaker", "language", "gender")
        self._corpus.add_utterance(
            key,
            recording,
            _text(record.get("text")),
            start=start if speed == 1 else round(start, 8),
            end=start + duration,
            custom=custom,
            channel=channels if len(channels) > 1 else channels[0],
            alignment=record.get("alignment") if speed == 1 else None,
            **{name: str(record[name]) for name in names if record.get(name) is not None},
        )

    def count_unused_recordings(self) -> None:
        for key in (key for key, is_named in self._is_named.items() if not is_named):
            self._corpus.passed_over.leave_out(UNUSED_RECORDING, key)

    def without_copies(self) -> Corpus:
        """Of an utterance and its transformed copies one stays: the original, if it is listed."""
        corpus, seen = self._corpus, set()
        for key in (
            sorted(corpus.supervisions, key=self._transformed.__contains__) if self._transformed else ()
        ):
            record = corpus.supervisions[key]
            files = tuple(one["source"] for one in corpus.recordings[record["recording_id"]]["sources"])
            speech = files, str(record["channel"]), record["text"]
            moment = round(record["start"] / _SAME_START_SECONDS)
            if key in self._transformed and any((speech, moment + step) in seen for step in (-1, 0, 1)):
                corpus.drop(key, "it is a perturbed copy of another utterance; training makes its own")
            seen.add((speech, moment))
        return corpus


def _change(transforms: list[Record]) -> _Change:
    speed = 1.0
    for transform in transforms:
        if transform["name"] in _CHANGES_SPEED:
            speed *= float(transform["kwargs"]["factor"])
        elif transform["name"] not in _KEEPS_TIMES:
            return _Change(unknown=repr(transform["name"])[:60])
    return _Change(speed)


def _text(value: str | None) -> str:
    """JSON can spell half of a surrogate pair, which no UTF-8 file can hold."""
    return (value or "").encode().decode()
