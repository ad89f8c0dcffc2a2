"""Transcribers' conventions: what in a transcript was spoken, and what was only noted."""

import regex

_TAGS = regex.compile(r"\[[^\[\]]*\]|<[^<>]*>(?!>)|^\([^()]*\)$")  # not <<quoted speech>>


def without_tags(transcript: str) -> str:
    """Remove `[noise]`, `<unk>` and the like from a transcript."""
    return _TAGS.sub(" ", transcript)
