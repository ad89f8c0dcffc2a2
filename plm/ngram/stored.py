"""The files that count stores and compiled models are made of: raw arrays and a word list."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from plm.errors import InputError

WORDS_FILE = "words.txt"


def damaged(path: Path) -> InputError:
    return InputError(f"{path}: cut short or damaged; copy it or make it again")


def map_array(path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> np.ndarray:
    """A read-only view of a file that holds exactly this array."""
    if path.stat().st_size != math.prod(shape) * np.dtype(dtype).itemsize:
        raise damaged(path)
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def write_words(path: Path, words: Iterable[str]) -> None:
    """One word a line, by id."""
    path.write_bytes("\n".join([*words, ""]).encode())


def read_words(path: Path, count: int) -> list[str]:
    try:
        words = path.read_bytes().decode().split("\n")[:-1]
    except UnicodeDecodeError as error:
        raise damaged(path) from error
    if len(words) != count:
        raise damaged(path)
    return words
