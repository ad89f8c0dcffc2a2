"""Files that libsndfile reads: WAV, FLAC, Ogg and others that hold one track and no timestamps."""

import os
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from plm.audio.containers import container_tracks
from plm.audio.damage import CORRUPT, CUT_SHORT, UNFINISHED, report_damage, without_nonsense
from plm.audio.headers import check_pages
from plm.audio.resampling import blocks_of, read_resampled
from plm.audio.track import Track

_BLOCK = 1 << 15  # samples
_MP3_START = re.compile(rb"ID3|\xff[\xe0-\xff]")
_UNSTATED = 1 << 62  # libsndfile's length for a FLAC file that gives none is above this
# After a seek in other codecs, such as Vorbis and ADPCM, libsndfile's samples may be wrong.
_SEEKABLE = re.compile(r"PCM_.*|FLOAT|DOUBLE|ULAW|ALAW|OPUS")


class _Forward(soundfile.SoundFile):
    """soundfile seeks after every read if it may, which restarts a compressed file's decoder."""

    def seekable(self) -> bool:
        return False


def plain_track(path: Path) -> Track | None:
    """Return the file's track, or None if FFmpeg reads the file better."""
    with path.open("rb") as raw:
        start = raw.read(4)
    # libsndfile guesses an MP3's length, spoils the samples after a seek, and prints its decoder's notes.
    if path.suffix.lower() == ".mp3" or _MP3_START.match(start):
        return None
    if start == b"OggS":
        pages = check_pages(path)
        if pages.fault:
            report_damage(path, pages.fault)
        if not pages.is_plain:
            return None
    try:
        with _Forward(os.fsencode(path)) as file:
            if file.subtype.startswith("MPEG"):
                return None
            if file.frames >= _UNSTATED:
                report_damage(path, UNFINISHED)
                return None
            if file.format == "FLAC" and not _reaches_its_end(file):
                report_damage(path, CUT_SHORT)
                return None
            seeks = bool(_SEEKABLE.fullmatch(file.subtype))
            decoder = partial(_start, path, seeks)
            return Track(file.samplerate, file.channels, decoder, frames=file.frames, seeks=seeks)
    except (soundfile.LibsndfileError, TypeError):  # the latter for a name that ends in .raw
        return None


def _reaches_its_end(file: soundfile.SoundFile) -> bool:
    try:
        file.seek(file.frames - 1)
        return len(file.read(1)) == 1
    except soundfile.LibsndfileError:
        return False


def _start(path: Path, seeks: bool, wanted: int) -> tuple[int, Iterator[np.ndarray]]:
    at = wanted if seeks else 0
    return at, _decode(path, at)


def _decode(path: Path, at: int) -> Iterator[np.ndarray]:
    with _Forward(os.fsencode(path)) as file:
        try:
            if 0 < at < file.frames:
                file.seek(at)
            while at < file.frames and len(block := file.read(_BLOCK, dtype="float32", always_2d=True)):
                yield without_nonsense(path, block.T)
                at += len(block)
        except soundfile.LibsndfileError:
            pass
        if at >= file.frames or file.format not in ("FLAC", "OGG"):
            return
    # libsndfile stops at a damaged frame, or where Opus files were joined by copying. FFmpeg goes on.
    report_damage(path, CORRUPT)
    track = container_tracks(path)[0]
    read = partial(read_resampled, track.read, Fraction(file.samplerate, track.rate))  # its Opus is 48 kHz
    yield from blocks_of(lambda first, last: read(at + first, min(at + last, file.frames)), file.samplerate)
