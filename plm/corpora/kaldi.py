"""Kaldi data directories: `wav.scp` and `text`, with `segments`, `utt2spk` and `text.raw` if present."""

import hashlib
import math
import subprocess
import unicodedata
from pathlib import Path
from typing import NamedTuple

from plm.corpora.corpus import UNUSED_RECORDING, Corpus, ReadOptions
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines

Table = dict[str, tuple[int, str]]  # each id's line number, and the rest of its line


class _Segment(NamedTuple):
    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None  # with none, the channels are mixed


def recognises(path: Path) -> bool:
    return (path / "wav.scp").is_file()


def read(folder: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(folder, options.needs_text)
    for name in ("wav.scp", "text", "segments", "utt2spk", "text.raw"):
        corpus.see(folder / name)
    audio = _read_table(folder / "wav.scp")
    for key, (number, name) in audio.items():
        if not name.endswith("|"):
            corpus.add_recording(key, corpus.locate_audio(name, folder))
        elif options.command_audio:
            corpus.add_recording(
                key, _run(name[:-1], options.command_audio, f"{folder / 'wav.scp'}:{number}")
            )
        else:
            raise InputError(
                f"{folder / 'wav.scp'}:{number}: {key} is a command; if you trust this file, "
                "run its commands with `plm import --run-commands`"
            )
    texts = _values(folder / "text") if options.needs_text or (folder / "text").exists() else {}
    speakers, raw_texts = (
        _values(path) if path.exists() else {} for path in (folder / "utt2spk", folder / "text.raw")
    )
    segments = {key: _Segment(key) for key in audio}
    if (folder / "segments").exists():
        segments = _read_segments(folder / "segments")
    for key, (recording, start, end, channel) in segments.items():
        if channel and channel not in corpus.recordings.get(recording, {}).get("channel_ids", [channel]):
            corpus.drop(key, "the recording has no such channel")
            continue
        custom = {"raw_text": raw_texts[key]} if key in raw_texts else None
        text, speaker = texts.get(key, ""), unicodedata.normalize("NFC", speakers.get(key, "")) or None
        corpus.add_utterance(
            key, recording, text, start=start, end=end, speaker=speaker, channel=channel, custom=custom
        )
    for key in texts:
        if key not in segments:
            corpus.drop(key, "the transcript has no audio")
    named = {segment.recording for segment in segments.values()}
    for key in (key for key in audio if key not in named):
        corpus.passed_over.leave_out(UNUSED_RECORDING, key, "wav.scp")
    for name, table in (("utt2spk", speakers), ("text.raw", raw_texts)):
        for key in (key for key in table if key not in segments and key not in texts):
            corpus.passed_over.leave_out("rows for an utterance that is not listed", key, name)
    return corpus


def _run(command: str, folder: Path, place: str) -> Path:
    """Keep the command's output in a file, whose name owes nothing to the ids."""
    path = folder / f"{hashlib.sha256(command.encode()).hexdigest()[:20]}.wav"
    with atomic_write(path, binary=True) as file:
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[-200:]
            raise InputError(f"{place}: the command failed with status {done.returncode}: {said}")
        file.write(done.stdout)
    return path


def _read_table(path: Path) -> Table:
    table: Table = {}
    for number, line in read_lines(path):
        if fields := line.strip().split(maxsplit=1):
            key = unicodedata.normalize("NFC", fields[0])
            if key in table:
                raise InputError(f"{path}:{number}: id {key!r} appears twice; keep one")
            table[key] = number, "".join(fields[1:])
    return table


def _values(path: Path) -> dict[str, str]:
    return {key: rest for key, (_, rest) in _read_table(path).items()}


def _read_segments(path: Path) -> dict[str, _Segment]:
    segments = {}
    for key, (number, rest) in _read_table(path).items():
        try:
            recording, *times = unicodedata.normalize("NFC", rest).split()
            channel = int(times.pop()) if len(times) == 3 else None
            start, end = map(float, times)
        except ValueError:
            start = end = math.nan
        if not math.isfinite(start + end):
            raise InputError(
                f"{path}:{number}: expected an utterance, a recording, and start and end in seconds "
                f"such as 1.5, found {rest[:60]!r}"
            )
        segments[key] = _Segment(recording, start, None if end == -1 else end, channel)
    return segments
