"""Checking a file against its headers. The libraries trust a wrong length, and skip lost pages in silence."""

import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from plm.audio.damage import CORRUPT, CUT_SHORT

ByteOrder = Literal["little", "big"]


class _Layout(NamedTuple):
    """A format that is made of chunks, each with a name and a size."""

    first_chunk: int
    name_bytes: int
    size_bytes: int
    order: ByteOrder
    alignment: int
    counted: int = 0  # bytes of a chunk's own header that its size includes


_LAYOUTS = {
    b"RIFF": _Layout(12, 4, 4, "little", 2),
    b"RF64": _Layout(12, 4, 4, "little", 2),
    b"RIFX": _Layout(12, 4, 4, "big", 2),
    b"FORM": _Layout(12, 4, 4, "big", 2),
    b"caff": _Layout(8, 4, 8, "big", 1),
    b"riff": _Layout(40, 16, 8, "little", 8, 24),
}
_RF64_SIZE_AT = 28
_MOST_CHUNKS = 1000
_NAME = re.compile(rb"[ -~]{4}")
_TAG = re.compile(rb"ID3[\2-\4]|APETAGEX|TAG.{125}\Z", re.DOTALL)
_SPHERE_FIELD = re.compile(rb"(sample_count|sample_n_bytes|channel_count) -i (\d{1,18})")
_SLACK = 16  # bytes of any kind that may follow the samples
_MOST_PADDING = 4096  # zero bytes, with which some recorders fill the last sector
_PIPED_SIZES = (range(0x7F00_0000, 0x7F00_0010), range(0x7FFF_0000, 0x8000_0001), range(2**32 - 256, 2**32))
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FIRST_PAGE, _LAST_PAGE = 2, 4  # an Ogg page's flags


class Length(NamedTuple):
    """What a header says of the size of the samples."""

    is_cut_short: bool = False
    mend: tuple[int, bytes] | None = None  # if it says too little: where it does so, and what to say there


class MendedFile(io.FileIO):
    """A file that reads as if a few bytes of its header were different."""

    def __init__(self, path: Path, at: int, data: bytes) -> None:
        super().__init__(path)
        self._at, self._data = at, data

    def read(self, size: Any = -1) -> bytes:
        at, data = self.tell(), bytearray(super().read(size))
        for place, byte in enumerate(self._data, self._at - at):
            if 0 <= place < len(data):
                data[place] = byte
        return bytes(data)


def check_length(path: Path) -> Length:
    """Compare the size that a WAV, AIFF, CAF, Wave64, AU or SPHERE file states with what it holds."""
    with path.open("rb") as file:
        head, total = file.read(1024), file.seek(0, os.SEEK_END)
        if head.startswith(b"NIST_1A"):
            fields = {name: int(value) for name, value in _SPHERE_FIELD.findall(head)}
            frame = fields.get(b"sample_n_bytes", 1) * fields.get(b"channel_count", 1)
            return Length(is_cut_short=fields.get(b"sample_count", 0) * frame > total - len(head))
        if head.startswith(b".snd"):
            held, size = total - int.from_bytes(head[4:8]), int.from_bytes(head[8:12])
            if size + _SLACK < held:
                return Length(mend=(8, b"\xff" * 4))
            return Length(is_cut_short=size > held and not _is_piped(size))
        if (layout := _LAYOUTS.get(head[:4])) and head[8:12] != b"AVI ":
            return _check_chunks(file, layout, head, total)
    return Length()


def _check_chunks(file: BinaryIO, layout: _Layout, head: bytes, total: int) -> Length:
    found = (
        (begin, size) for name, begin, size in _chunks(file, layout, total) if name in (b"data", b"SSND")
    )
    begin, size = next(found, (total, 0))
    size_at, size_bytes = begin - layout.size_bytes, layout.size_bytes
    if head.startswith(b"RF64"):  # a count of samples follows its size, and is mended to zero for "unknown"
        size_at, size_bytes = _RF64_SIZE_AT, 16
        size = int.from_bytes(head[size_at : size_at + 8], "little")
    if begin + size > total:
        return Length(is_cut_short=not _is_piped(size))
    if _samples_end(file, layout, begin + max(size, 0), total):
        return Length()
    right = min(total - begin + layout.counted, 256**size_bytes - 1)
    return Length(mend=(size_at, right.to_bytes(size_bytes, layout.order)))


def _is_piped(size: int) -> bool:
    """Programs that write to a pipe cannot know the size, and state one of a few huge ones."""
    return size >= 2**62 or any(size in sizes for sizes in _PIPED_SIZES)


def _chunks(file: BinaryIO, layout: _Layout, total: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's name, the place of its content, and the size of that."""
    at, length = layout.first_chunk, layout.name_bytes + layout.size_bytes
    for _ in range(_MOST_CHUNKS):
        if at + length > total:
            return
        file.seek(at)
        header = file.read(length)
        size = int.from_bytes(header[layout.name_bytes :], layout.order) - layout.counted
        yield header[:4], at + length, size
        at += length + max(size, 0) + -size % layout.alignment


def _samples_end(file: BinaryIO, layout: _Layout, end: int, total: int) -> bool:
    """Say whether what follows the place `end` is another chunk, a tag or nothing, and so is not sound."""
    for at in {end, end + -end % layout.alignment}:  # some programs leave out the padding
        file.seek(at)
        after = file.read(_MOST_PADDING)
        size = int.from_bytes(after[layout.name_bytes :][: layout.size_bytes], layout.order)
        is_padding = len(after) <= _SLACK or (len(after) < _MOST_PADDING and not any(after))
        if is_padding or _TAG.match(after) or (_NAME.match(after) and at + size <= total):
            return True
    return False


class OggPages(NamedTuple):
    is_plain: bool  # it is one stream, with no page lost
    fault: str | None = None


def check_pages(path: Path) -> OggPages:
    """Check an Ogg file's pages by their numbers and checksums."""
    expected: dict[bytes, int] = {}  # the number of each stream's next page
    streams = flags = 0
    with path.open("rb") as file:
        while header := file.read(27):
            if flags & _LAST_PAGE and not header.startswith(b"OggS"):  # a tag follows the sound
                break
            sizes = file.read(header[-1])
            body = file.read(sum(sizes))
            if len(header) < 27 or len(sizes) < header[-1] or len(body) < sum(sizes):
                return OggPages(False, CUT_SHORT)
            flags, serial, number = header[5], header[14:18], int.from_bytes(header[18:22], "little")
            if flags & _FIRST_PAGE:
                streams, expected[serial] = streams + 1, number
            # Ogg's checksum is zlib's with the bits in the other order, and with no inversions.
            page = (header[:22] + bytes(4) + header[26:] + sizes + body).translate(_REVERSED_BITS)
            checksum = (zlib.crc32(page, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(_REVERSED_BITS)
            if checksum != header[22:26] or expected.get(serial) != number:
                return OggPages(False, CORRUPT)
            expected[serial] += 1
    return OggPages(streams == 1, None if flags & _LAST_PAGE else CUT_SHORT)
