"""Lhotse's manifests of recordings and supervisions, or of cuts, as JSON lines."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from plm.corpora.audio import probe
from plm.corpora.corpus import Corpus, ReadOptions, Record, locate_audio
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines

_RECORDINGS, _CUTS = "*recordings*.jsonl*", "*cuts*.jsonl*"
_KEEPS_TIMES = ("Resample", "Volume")  # transforms that can be passed over


def recognises(path: Path) -> bool:
    return bool(_manifests(path, _RECORDINGS) or _manifests(path, _CUTS))


def read(path: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(path, options.needs_text)
    for recordings in (listed := _manifests(path, _RECORDINGS)):
        supervisions = recordings.with_name(recordings.name.replace("recordings", "supervisions"))
        _read_records(recordings, corpus, _add_recording)
        _read_records(supervisions, corpus, _add_supervision)
    for cuts in [] if listed else _manifests(path, _CUTS):
        _read_records(cuts, corpus, _add_cut)
    return corpus


def write_manifests(folder: Path, corpus: Corpus) -> None:
    supervisions = [corpus.supervisions[key] for key in sorted(corpus.supervisions)]
    with (
        atomic_write(folder / "recordings.jsonl.gz") as recordings_file,
        atomic_write(folder / "supervisions.jsonl.gz") as supervisions_file,
    ):
        recordings_file.writelines(_lines(corpus.recordings_of(supervisions)))
        supervisions_file.writelines(_lines(supervisions))


def _lines(records: list[Record]) -> Iterable[str]:
    return (json.dumps(record) + "\n" for record in records)  # ASCII: Lhotse reads in the locale's encoding


def _manifests(path: Path, pattern: str) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob(pattern) if not file.name.startswith("."))
    recordings = path.with_name(path.name.replace("supervisions", "recordings"))
    return [recordings] if recordings.match(pattern) else []


def _read_records(path: Path, corpus: Corpus, add: Callable[[Corpus, Record, Path], None]) -> None:
    for number, line in read_lines(path):
        try:
            if line.strip():
                add(corpus, json.loads(line), path.parent)
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}:{number}: not a record of a Lhotse manifest ({error!r})") from error


def _add_recording(corpus: Corpus, record: Record, folder: Path) -> None:
    for source in record["sources"]:
        if source["type"] != "file":
            raise InputError(f"audio from a {source['type']} is never read; save it to a file and list that")
        source["source"] = str(locate_audio(source["source"], folder).absolute())
    transforms = record.pop("transforms", None) or ()
    infos = [probe(Path(source["source"])) for source in record["sources"]]
    if not (infos[0] and all(infos)) or any(one["name"] not in _KEEPS_TIMES for one in transforms):
        return
    rate, frames, _ = infos[0]
    channels = sorted(channel for source in record["sources"] for channel in source["channels"])
    record |= {
        "sampling_rate": rate,
        "num_samples": frames,
        "duration": frames / rate,
        "channel_ids": channels,
    }
    if corpus.recordings.setdefault(record["id"], record) != record:
        raise InputError(f"two recordings are named {record['id']!r}; import one manifest at a time")


def _add_cut(corpus: Corpus, cut: Record, folder: Path) -> None:
    if "recording" not in cut:
        return corpus.drop(str(cut["id"]), "the cut is mixed, padded or without audio")
    _add_recording(corpus, cut["recording"], folder)
    for record in cut["supervisions"]:
        if record["id"] not in corpus.supervisions:  # one that spans two cuts is in both
            place = {
                "start": round(cut["start"] + record["start"], 8),
                "recording_id": cut["recording"]["id"],
            }
            _add_supervision(corpus, record | place, folder)


def _add_supervision(corpus: Corpus, record: Record, folder: Path) -> None:
    start = float(record["start"])
    end = start + float(record["duration"])
    fields = {name: record.get(name) for name in ("channel", "speaker", "language", "gender", "alignment")}
    corpus.add_utterance(
        str(record["id"]),
        record["recording_id"],
        record.get("text") or "",
        start=start,
        end=end,
        custom=dict(record.get("custom") or {}),
        **fields,
    )
