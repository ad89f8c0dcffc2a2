"""The labels of speakers whose names are not known. They count from 1 in each recording."""

import re

_LABEL = "speaker"


def unnamed(number: int) -> str:
    return f"{_LABEL}{number}"


def is_unnamed(speaker: str) -> bool:
    return bool(re.fullmatch(rf"{_LABEL}\d+", speaker))
