"""Sound files: FFmpeg's libraries (PyAV) read MP3 and what libsndfile does not know."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
RATES = range(1000, 768_001)
MAX_SECONDS = 1000 * 3600  # a header that claims more is damaged

# Only formats that hold their own sound: a playlist would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,aac,asf,amr,avi,mpeg,mpegts,ogg,mp3,wav,w64,flac,aiff,caf,nistsphere"
_WARM_UP_SECONDS = 1  # decoded before the wanted place, since each packet depends on earlier ones
_SHORTFALL_SECONDS = 0.5  # compressed formats state their length only roughly
_MP3_START = re.compile(rb"ID3|\xff[\xe0-\xff]")
_MP3_PADDING_SECONDS = 0.2
_MP3_LOSS_SECONDS, _MP3_LOSS_SHARE = 2, 0.01  # that may be damaged, and heard as silence


class AudioInfo(NamedTuple):
    rate: int
    frames: int
    channels: int


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def is_mp3(path: Path) -> bool:
    """libsndfile guesses an MP3's length, spoils the samples after a seek, and prints its decoder's notes."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() == ".mp3" or bool(_MP3_START.match(file.read(3)))
    return False


def probe(path: Path) -> AudioInfo | None:
    """None if the file is missing or holds no sound that can be read."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
        return None
    info = _probe_header(path) or _probe_container(path)
    return info if info and info.rate in RATES and info.frames <= MAX_SECONDS * info.rate else None


def _probe_header(path: Path) -> AudioInfo | None:
    if is_mp3(path):
        return None
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            stated = file.frames < 1 << 62  # a FLAC file written to a pipe does not state its length
            return AudioInfo(file.samplerate, file.frames, file.channels) if stated else None
    except (soundfile.LibsndfileError, TypeError):  # the latter for a name that ends in .raw
        return None


def _probe_container(path: Path) -> AudioInfo | None:
    try:
        with open_container(path) as stream:
            packets = (p for p in stream.container.demux(stream) if p.pts is not None)
            end = max((p.pts + (p.duration or 0) for p in packets), default=0) - (stream.start_time or 0)
            padding = end - (stream.duration or end)
            if (
                stream.container.format.name == "mp3"
                and 0 < padding * stream.time_base < _MP3_PADDING_SECONDS
            ):
                end -= padding
            return AudioInfo(
                stream.rate, max(0, round(end * stream.time_base * stream.rate)), stream.channels
            )
    except InputError:
        return None


def read_audio(path: Path, start: float, end: float, rate: int) -> np.ndarray:
    """Float32 (channels, samples) between two times, from a file whose sampling rate is `rate`."""
    first, count = round(start * rate), round((end - start) * rate)
    samples, found = _read_plain(path, first, count) or _read_container(path, first, count)
    missing = count - samples.shape[1]
    if found != rate or missing > _SHORTFALL_SECONDS * rate:
        raise InputError(f"{path}: has changed since its manifest was written; import it again")
    return np.pad(samples, ((0, 0), (0, missing))) if missing else samples


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """Yield the first sound track."""
    import av  # here, since most corpora do without it

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    # Before version 19, PyAV must be told to pass over tags that are not UTF-8.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with av.open(f"file:{path}", container_options=options, **tags) as container:
            tracks = [track for track in container.streams.audio if track.codec_context and track.rate]
            if not tracks:
                raise InputError(f"{path}: has no sound track")
            yield tracks[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror})") from error


def decode_frames(stream: Any, path: Path) -> Iterator[Any]:
    """An MP3's stray bytes, such as the tags between joined files, become silence, which keeps the times."""
    import av

    lost = 0.0
    for packet in stream.container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError as error:
            if stream.container.format.name != "mp3":
                raise
            lost += (seconds := float((packet.duration or 0) * stream.time_base))
            if lost > _MP3_LOSS_SECONDS + _MP3_LOSS_SHARE * (packet.pts or 0) * stream.time_base:
                raise InputError(f"{path}: the audio is damaged; export it again") from error
            if count := round(seconds * stream.rate):
                zeros = np.zeros((stream.channels, count), np.float32)
                silence = av.AudioFrame.from_ndarray(zeros, "fltp", stream.layout.name)
                silence.rate, silence.pts = stream.rate, packet.pts
                yield silence


def frame_kind(frame: Any) -> tuple[int, str, str]:
    """What the frames that go through one resampler must share."""
    return frame.rate, frame.layout.name, frame.format.name


def _read_plain(path: Path, first: int, count: int) -> tuple[np.ndarray, int] | None:
    if is_mp3(path):
        return None
    try:
        samples, rate = soundfile.read(os.fsencode(path), count, first, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:
        return None
    return samples.T, rate


def _read_container(path: Path, first: int, count: int) -> tuple[np.ndarray, int]:
    import av

    with open_container(path) as stream:
        rate, origin = stream.rate, stream.start_time or 0
        if first > _WARM_UP_SECONDS * rate:
            place = origin + int((first / rate - _WARM_UP_SECONDS) / stream.time_base)
            stream.container.seek(place, stream=stream)
        samples = np.zeros((stream.channels, count), np.float32)
        layout, to_floats, kind = stream.layout.name, None, None
        at = None  # where the next frame starts in `samples`
        for frame in decode_frames(stream, path):
            if at is None:
                at = round(((frame.pts or 0) - origin) * stream.time_base * rate) - first
            if to_floats is None or kind != frame_kind(frame):  # joined files may differ
                to_floats, kind = av.AudioResampler("fltp", layout, rate), frame_kind(frame)
            for piece in to_floats.resample(frame):
                low, high = max(at, 0), min(at + piece.samples, count)
                if low < high:
                    samples[:, low:high] = piece.to_ndarray()[:, low - at : high - at]
                at += piece.samples
            if at >= count:
                break
        return samples[:, : max(at or 0, 0)], rate
