"""Reading users' text files: UTF-8 with or without a BOM, any line ending, plain or compressed."""

import json
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from plm.errors import InputError

MAX_LINE_CHARACTERS = 1 << 26

_BLOCK_CHARACTERS = 1 << 16
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")  # what `surrogateescape` makes of bad bytes; NUL means UTF-16


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for `-`, undoing gzip, bzip2 or xz compression."""
    try:
        if str(path) == "-":
            yield xopen(sys.stdin.buffer, "rb", threads=0)
        else:
            with Path(path).open("rb") as raw, xopen(raw, "rb", threads=0) as file:
                yield file
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: the compressed data is cut short or damaged ({error})") from error


def read_blocks(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield whole lines, many at a time and each ended by `\\n`, with the number of the first."""
    with open_bytes(path) as data:
        text = TextIOWrapper(data, encoding="utf-8-sig", errors="surrogateescape")
        number = 1
        while block := text.read(_BLOCK_CHARACTERS):
            block = (block + text.readline(MAX_LINE_CHARACTERS)).removesuffix("\n")
            if ("\0" in block or not block.isascii()) and (bad := _NOT_UTF8.search(block)):
                number += block.count("\n", 0, bad.start())
                raise InputError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8")
            last = number + block.count("\n")
            if len(block) - block.rfind("\n") > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}:{last}: a line may hold {MAX_LINE_CHARACTERS:,} characters")
            yield number, block + "\n"
            number = last + 1


def read_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield each line's number, from 1, and its text without the line ending."""
    for number, block in read_blocks(path):
        yield from enumerate(block[:-1].split("\n"), number)


def read_text(path: str | Path) -> str:
    """The whole file, with `\\n` between lines."""
    return "\n".join(line for _, line in read_lines(path))


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
