"""A word with its times, as a lattice gives it and a document holds it. Times are in seconds."""

from collections.abc import Iterable
from typing import NamedTuple

from plm.lattice.lattice import Label


class Phone(NamedTuple):
    phone: str
    begin: float
    end: float


class Word(NamedTuple):
    word: str
    begin: float
    end: float
    confidence: float | None = None  # from 0 to 1
    phones: tuple[Phone, ...] = ()  # where their times are known
    pronunciation: tuple[str, ...] = ()
    attached: bool = False  # no space comes before it, as in Chinese


def stretches(words: Iterable[Word | Label]) -> list[str]:
    """Write the words as the stretches of text that spaces divide."""
    found: list[list[str]] = []
    for word in words:
        if not (word.attached and found):
            found.append([])
        found[-1].append(word.word)
    return list(map("".join, found))
