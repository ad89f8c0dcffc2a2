"""Sound files: libsndfile reads those that it knows, and FFmpeg's libraries (PyAV) read the rest."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from plm.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".au", ".sph", ".caf"}
    | {".w64", ".m4a", ".aac", ".wma", ".amr", ".3gp", ".mka"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".mts"}
)

# Only formats that hold their own sound: a playlist would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,aac,asf,amr,avi,mpeg,mpegts,ogg,mp3,wav,w64,flac,aiff,caf,nistsphere"
_WARM_UP_SECONDS = 1  # decoded before the wanted place, since each packet depends on earlier ones
_SHORTFALL_SECONDS = 0.5  # compressed formats state their length only roughly


class AudioInfo(NamedTuple):
    rate: int
    frames: int
    channels: int


def find_files(folder: Path) -> list[Path]:
    """Every file at any depth that is not hidden, in order."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def probe(path: Path) -> AudioInfo | None:
    """None if the file is missing or holds no sound that can be read."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
        return None
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            if file.frames < 1 << 62:  # a FLAC file written to a pipe does not state its length
                return AudioInfo(file.samplerate, file.frames, file.channels)
    except (soundfile.LibsndfileError, TypeError):  # the latter for a name that ends in .raw
        pass
    try:
        with open_container(path) as stream:
            packets = (p for p in stream.container.demux(stream) if p.pts is not None)
            end = max((p.pts + (p.duration or 0) for p in packets), default=0) - (stream.start_time or 0)
            return AudioInfo(
                stream.rate, max(0, round(end * stream.time_base * stream.rate)), stream.channels
            )
    except InputError:
        return None


def read_audio(path: Path, start: float, end: float, rate: int) -> np.ndarray:
    """Float32 (channels, samples) between two times, from a file whose sampling rate is `rate`."""
    first, count = round(start * rate), round((end - start) * rate)
    try:
        samples, found = soundfile.read(os.fsencode(path), count, first, dtype="float32", always_2d=True)
        samples = samples.T
    except soundfile.LibsndfileError:
        samples, found = _read_container(path, first, count)
    missing = count - samples.shape[1]
    if found != rate or missing > _SHORTFALL_SECONDS * rate:
        raise InputError(f"{path}: has changed since its manifest was written; import it again")
    return np.pad(samples, ((0, 0), (0, missing))) if missing else samples


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """Yield the first sound track."""
    import av  # here, since most corpora do without it

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", container_options=options, metadata_errors="ignore") as container:
            tracks = [track for track in container.streams.audio if track.codec_context and track.rate]
            if not tracks:
                raise InputError(f"{path}: has no sound track")
            yield tracks[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror})") from error


def _read_container(path: Path, first: int, count: int) -> tuple[np.ndarray, int]:
    import av

    with open_container(path) as stream:
        rate, origin = stream.rate, stream.start_time or 0
        if first > _WARM_UP_SECONDS * rate:
            place = origin + int((first / rate - _WARM_UP_SECONDS) / stream.time_base)
            stream.container.seek(place, stream=stream)
        samples = np.zeros((stream.channels, count), np.float32)
        to_floats = av.AudioResampler("fltp", stream.layout, rate)
        at = None  # where the next frame starts in `samples`
        for frame in stream.container.decode(stream):
            if at is None:
                at = round(((frame.pts or 0) - origin) * stream.time_base * rate) - first
            for piece in to_floats.resample(frame):
                low, high = max(at, 0), min(at + piece.samples, count)
                if low < high:
                    samples[:, low:high] = piece.to_ndarray()[:, low - at : high - at]
                at += piece.samples
            if at >= count:
                break
        return samples[:, : max(at or 0, 0)], rate
