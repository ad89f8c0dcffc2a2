"""A word with its times, as a lattice gives it and a document holds it. Times are in seconds."""

from typing import NamedTuple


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
