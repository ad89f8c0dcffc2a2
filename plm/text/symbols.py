"""Symbol tables: the `symbol id` files of Kaldi and icefall."""

from collections.abc import Callable, Iterable
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.text.words import split_words

BOUNDARY = "|"  # between words, in our own acoustic models and in every phone LM

_MAX_DIGITS = 18  # an id fits in 64 bits


def read_symbols(path: str | Path) -> dict[int, str]:
    """Read a symbol table, as a mapping from id to symbol."""
    return parse_symbols(read_lines(path), path, split_words)


def parse_symbols(
    lines: Iterable[tuple[int, str]], path: str | Path, split: Callable[[str], list[str]]
) -> dict[int, str]:
    symbols: dict[int, str] = {}
    for number, line in lines:
        if not (fields := split(line)):
            continue
        if len(fields) == 1 and line[:2].isspace() and line[0] != "\t":  # the symbol is some space
            fields.insert(0, line[0])
        if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > _MAX_DIGITS:
            raise InputError(f"{path}:{number}: expected a symbol and its id, found {line[:60]!r}")
        if int(fields[1]) in symbols:
            raise InputError(f"{path}:{number}: id {fields[1]} appears twice")
        symbols[int(fields[1])] = fields[0]
    return symbols


def write_symbols(path: str | Path, symbols: Iterable[str]) -> None:
    with atomic_write(path) as file:
        for index, symbol in enumerate(symbols):
            print(symbol, index, file=file)
