"""The files that count stores and compiled models are made of: raw arrays, a word list and checksums."""

import json
import math
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from plm.errors import InputError
from plm.files.formats import Format

WORDS_FILE = "words.txt"


def damaged(path: Path) -> InputError:
    return InputError(f"{path}: cut short or damaged; copy it or make it again")


def _file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(1 << 18):
            checksum = zlib.crc32(data, checksum)
    return checksum


def _fields_checksum(fields: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode())


def write_description(format: Format, path: Path, **fields: Any) -> None:
    """Describe a finished folder, with the checksums of its files and of the fields themselves."""
    fields["crc32"] = {file.name: _file_checksum(file) for file in sorted(path.parent.iterdir())}
    format.write(path, **fields, own_crc32=_fields_checksum(fields))


def read_description(format: Format, path: Path) -> dict[str, Any]:
    """Read a description and check its checksum. Those of version 1 have none."""
    fields = format.read(path)
    version, stated = fields.pop("version"), fields.pop("own_crc32", None)
    if version != 1 and stated != _fields_checksum(fields):
        raise damaged(path)
    return fields | {"version": version}


def verify_files(folder: Path, names: Iterable[str], checksums: Mapping[str, int]) -> None:
    for name in names:
        if _file_checksum(folder / name) != checksums.get(name):
            raise damaged(folder / name)


def map_array(path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> np.ndarray:
    """A read-only view of a file that holds exactly this array."""
    if min(shape) < 1 or path.stat().st_size != math.prod(shape) * np.dtype(dtype).itemsize:
        raise damaged(path)
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def write_words(path: Path, words: Iterable[str]) -> None:
    """Write one word a line, in order of id."""
    path.write_bytes(joined_words(words))


def joined_words(words: Iterable[str]) -> bytes:
    return "\n".join([*words, ""]).encode()


def split_joined(data: bytes) -> list[str]:
    return data.decode().split("\n")[:-1]


def read_words(path: Path, count: int) -> list[str]:
    try:
        words = split_joined(path.read_bytes())
    except UnicodeDecodeError as error:
        raise damaged(path) from error
    if len(words) != count:
        raise damaged(path)
    return words
