"""The formats' names, apart from their readers and writers, so that a command can list them at once."""

from pathlib import Path

from plm.errors import InputError

SUFFIXES = {
    "text": ".txt",
    "json": ".json",
    "ctm": ".ctm",
    "rttm": ".rttm",
    "srt": ".srt",
    "vtt": ".vtt",
    "eaf": ".eaf",
    "textgrid": ".TextGrid",
    "flextext": ".flextext",
}
WITH_TIERS = ("eaf", "textgrid")
ANNOTATED = (*WITH_TIERS, "flextext")  # they may hold translations and glosses beside what was said
WITH_MARKS = (*ANNOTATED, "json")  # they show which segments are unchecked
WITH_MANY_RECORDINGS = ("text", "json", "ctm", "rttm")

_BY_SUFFIX = {suffix.lower(): name for name, suffix in SUFFIXES.items()} | {".jsonl": "json"}


def format_of(path: Path) -> str | None:
    """Return the format that the file's suffix stands for, if there is one."""
    return _BY_SUFFIX.get(path.suffix.lower())


def is_timed(path: Path) -> bool:
    """Tell by its suffix whether a file is a document with times."""
    return format_of(uncompressed(path)) not in (None, "text")


def uncompressed(path: Path) -> Path:
    """Return the path without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path


def check_format(name: str) -> None:
    if name not in SUFFIXES:
        raise InputError(f"unknown format {name!r}; the choices are {', '.join(SUFFIXES)}")
