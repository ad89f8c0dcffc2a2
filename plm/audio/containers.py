"""Files that FFmpeg's libraries (PyAV) read, with their sound placed on the container's clock.

A track is always decoded from its start. After a seek, timestamps are too coarse to find a sample by, and
codecs such as AAC make different noise, so that a stretch would not equal the stream.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.audio.damage import CORRUPT, CUT_SHORT, report_damage, without_nonsense
from plm.audio.headers import MendedFile
from plm.audio.resampling import resample_blocks
from plm.audio.timeline import Timeline, stated_end
from plm.audio.track import RATES, Track
from plm.errors import InputError

Mend = tuple[int, bytes] | None  # a place in the header, and the bytes to read there

# Only formats that hold their own sound: a playlist would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,matroska,aac,asf,amr,avi,mpeg,mpegts,ogg,mp3,wav,w64,flac,aiff,caf,au,nistsphere"
_BLOCK = 1 << 15  # samples
_SHORTFALL_SECONDS = 0.3  # compressed formats state their length only roughly
_MOST_FAILED_READS = 100  # in a row, after which a demuxer is taken to be stuck


class _Source(NamedTuple):
    path: Path
    mend: Mend
    flags: str = "0"  # FFmpeg's `fflags`


def container_tracks(path: Path, mend: Mend = None) -> list[Track]:
    """Return every sound track, in the file's order."""
    with _open(source := _Source(path, mend)) as container:
        if container.format.name == "aac":  # FFmpeg's parser would hide where bytes were lost
            source = _Source(path, mend, "noparse+nofillin")
        found = [(s.index, s.cctx.rate, s.cctx.channels) for s in container.streams.audio if s.cctx]
    if not (found := [(index, rate, channels) for index, rate, channels in found if rate and channels]):
        raise InputError(f"{path}: has no sound track")
    return [Track(rate, channels, partial(_start, source, index)) for index, rate, channels in found]


@contextmanager
def _open(source: _Source) -> Iterator[Any]:
    import av  # here, since most corpora do without it

    path, mend, flags = source
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file", "fflags": flags}
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(MendedFile(path, *mend)) if mend else f"file:{path}"
            yield stack.enter_context(av.open(file, container_options=options))
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror})") from error


def _start(source: _Source, index: int, wanted: int) -> tuple[int, Iterator[np.ndarray]]:
    return 0, _decode(source, index)


def _decode(source: _Source, index: int) -> Iterator[np.ndarray]:
    import av

    path = source.path
    with _open(source) as container:
        stream = container.streams[index]
        for other in container.streams:
            if other.index != index:
                other.discard = av.stream.Discard.all
        # The decoder changes these as it goes, if files of different kinds were joined.
        rate, layout, timeline = stream.cctx.rate, stream.cctx.layout, Timeline(stream)
        end = stated_end(stream)
        for kind, run in groupby(_frames_and_gaps(path, stream, timeline), _kind):
            if kind is None:
                yield from _silence(layout.nb_channels, round(sum(run) * rate))
            else:
                blocks = _floats(path, run, layout, kind.rate)
                yield from resample_blocks(blocks, layout.nb_channels, kind.rate, rate)
        if timeline.is_empty and timeline.has_losses:
            raise InputError(f"{path}: cannot be read as audio (all of its sound is damaged)")
        if timeline.has_losses:
            report_damage(path, CORRUPT)
        elif end and timeline.now < end - _SHORTFALL_SECONDS:
            report_damage(path, CUT_SHORT)


class _Kind(NamedTuple):
    """What frames must share to be converted together."""

    rate: int
    channels: int
    format: str


def _kind(frame: Any) -> _Kind | None:
    return (
        None if isinstance(frame, float) else _Kind(frame.rate, frame.layout.nb_channels, frame.format.name)
    )


def _frames_and_gaps(path: Path, stream: Any, timeline: Timeline) -> Iterator[Any]:
    """Yield the decoded frames, and between them the seconds of any silence."""
    import av

    for packet in _packets(stream, timeline):
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            timeline.lose(packet)
            continue
        timeline.take(packet)
        for frame in frames:
            if frame.rate not in RATES or (gap := timeline.place(frame)) is None:
                continue
            if timeline.has_losses:
                report_damage(path, CORRUPT)
            if gap:
                yield gap
            yield frame


def _packets(stream: Any, timeline: Timeline) -> Iterator[Any]:
    """Yield the stream's packets, and go on past what the demuxer cannot read."""
    import av

    failures = 0
    while failures < _MOST_FAILED_READS:
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    failures = 0
                    yield packet
            break
        except IndexError:  # PyAV raises it at the end, if a stream has appeared since the header
            break
        except av.FFmpegError:
            failures += 1
            timeline.lose(None)
    yield None  # asks the decoder for what it still holds


def _silence(channels: int, count: int) -> Iterator[np.ndarray]:
    for at in range(0, count, _BLOCK):
        yield np.zeros((channels, min(_BLOCK, count - at)), np.float32)


def _floats(path: Path, frames: Iterable[Any], layout: Any, rate: int) -> Iterator[np.ndarray]:
    """Join frames of one kind into (channels, samples) blocks. Converting each alone would be slow."""
    import av

    queue, converter = av.AudioFifo(), None
    for frame in chain(frames, [None]):
        if frame is not None:
            frame.pts = None
            queue.write(frame)
        if (frame is None or queue.samples >= _BLOCK) and (joined := queue.read()):
            same = joined.layout.nb_channels == layout.nb_channels
            converter = converter or av.AudioResampler("flt", joined.layout if same else layout, rate)
            for piece in converter.resample(joined):
                yield without_nonsense(path, piece.to_ndarray().reshape(piece.samples, -1).T)
