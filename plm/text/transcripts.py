"""Kaldi text files: an utterance id, then its words."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.text.words import split_words


def read_transcripts(path: str | Path) -> dict[str, list[str]]:
    transcripts: dict[str, list[str]] = {}
    for number, line in read_lines(path):
        if fields := split_words(line):
            if fields[0] in transcripts:
                raise InputError(f"{path}:{number}: utterance id {fields[0]!r} appears twice")
            transcripts[fields[0]] = fields[1:]
    return transcripts


def write_transcripts(path: str | Path, transcripts: Mapping[str, Sequence[str]]) -> None:
    with atomic_write(path) as file:
        for key, words in transcripts.items():
            print(key, *words, file=file)
