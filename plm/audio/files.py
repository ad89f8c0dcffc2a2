"""What a sound file is, and how long."""

from pathlib import Path
from typing import NamedTuple

from plm.audio.sound import Sound
from plm.audio.track import MAX_SECONDS
from plm.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".au", ".sph", ".caf"}
    | {".w64", ".m4a", ".aac", ".wma", ".amr", ".3gp", ".mka"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".mts", ".m2ts"}
)


class AudioInfo(NamedTuple):
    rate: int
    frames: int
    channels: int


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def probe(path: Path) -> AudioInfo | None:
    """Return None if the file is missing or holds no sound that can be read."""
    try:
        sound = Sound.open(path)
        frames = sound.count_frames()
    except InputError:
        return None
    return AudioInfo(sound.rate, frames, len(sound.channels)) if frames <= MAX_SECONDS * sound.rate else None
