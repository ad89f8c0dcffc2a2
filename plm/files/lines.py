"""Reading users' text files: UTF-8 with or without a BOM, any line ending, plain or compressed."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from plm.errors import InputError

MAX_LINE_CHARACTERS = 1 << 26
MAX_WHOLE_BYTES = 1 << 28  # of a file that is read in one piece, uncompressed

_BLOCK_CHARACTERS = 1 << 16
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")  # what `surrogateescape` makes of bad bytes; NUL means UTF-16


class _Decompressed(RawIOBase):
    """Reports damage as an InputError. xopen picks among several libraries, whose errors share no base."""

    def __init__(self, file: IO[bytes], path: str | Path) -> None:
        self._file, self._path = file, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto1(buffer)  # type: ignore[attr-defined]
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the system's fault
                raise
            raise InputError(
                f"{self._path}: the compressed data is cut short or damaged ({error})"
            ) from error


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for `-`, undoing gzip, bzip2 or xz compression."""
    with ExitStack() as stack:
        raw = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        file = xopen(raw, "rb", threads=0)
        yield file if file is raw else BufferedReader(_Decompressed(stack.enter_context(file), path))


def read_byte_blocks(path: str | Path, size: int) -> Iterator[bytes]:
    """Yield whole lines, about `size` bytes at a time, unchecked and without the byte-order mark."""
    with open_bytes(path) as file:
        rest = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while data := file.read(max(size, len(rest))):
            rest += data
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1  # a last CR may be half of a CRLF
            if end:
                yield rest[:end]
                rest = rest[end:]
            elif len(rest) >= MAX_LINE_CHARACTERS:
                raise InputError(f"{path}: a line may hold {MAX_LINE_CHARACTERS:,} bytes; break it up")
        if rest:
            yield rest if rest.endswith(b"\n") else rest + b"\n"


def _check_utf8(block: str, path: str | Path, number: int) -> None:
    if ("\0" in block or not block.isascii()) and (bad := _NOT_UTF8.search(block)):
        number += block.count("\n", 0, bad.start())
        raise InputError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8")


def decoded(data: bytes, path: str | Path, number: int) -> str:
    """Decode lines of a file, of which the first has this number."""
    _check_utf8(text := data.decode(errors="surrogateescape"), path, number)
    return text


def read_blocks(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield whole lines, many at a time and each ended by `\\n`, with the number of the first."""
    with open_bytes(path) as data:
        text = TextIOWrapper(data, encoding="utf-8-sig", errors="surrogateescape")
        number = 1
        while block := text.read(_BLOCK_CHARACTERS):
            block = (block + text.readline(MAX_LINE_CHARACTERS)).removesuffix("\n")
            _check_utf8(block, path, number)
            last = number + block.count("\n")
            if len(block) - block.rfind("\n") > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}:{last}: a line may hold {MAX_LINE_CHARACTERS:,} characters")
            yield number, block + "\n"
            number = last + 1


def read_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield each line's number, from 1, and its text without the line ending."""
    for number, block in read_blocks(path):
        yield from enumerate(block[:-1].split("\n"), number)


def _check_size(path: str | Path, size: int) -> None:
    if size > MAX_WHOLE_BYTES:
        raise InputError(f"{path}: a file of this kind may hold {MAX_WHOLE_BYTES >> 20} MB; split it")


def read_bytes(path: str | Path) -> bytes:
    """Read a whole file, uncompressed."""
    blocks, size = [], 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_CHARACTERS):
            blocks.append(block)
            _check_size(path, size := size + len(block))
    return b"".join(blocks)


def read_text(path: str | Path) -> str:
    """Read a whole file, with `\\n` between lines."""
    blocks, size = [], 0
    for _, block in read_blocks(path):
        blocks.append(block[:-1])
        _check_size(path, size := size + len(block))
    return "\n".join(blocks)


def read_json(path: str | Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
