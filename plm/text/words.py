"""The one rule by which a line becomes words, in every file that plm reads."""

import unicodedata


def split_words(line: str) -> list[str]:
    """Split at any Unicode white space, and compose accents (NFC) so that equal words compare equal."""
    return unicodedata.normalize("NFC", line).split()
