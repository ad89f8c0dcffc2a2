"""The count store: every n-gram of a text with its counts, as a compressed prefix tree on disk."""

import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm.errors import InputError
from plm.files.formats import Format
from plm.ngram.model import EOS
from plm.ngram.options import check_order
from plm.ngram.packing import BLOCK, ENTRY_CELLS, SUMS_BLOCK, SUMS_SHAPE, pack, unpack
from plm.ngram.stored import WORDS_FILE, damaged, map_array, read_words, write_words
from plm.ngram.tally import ADJUSTED, BATCH, RAW, SUCCESSORS, WORD, Tally

FORMAT = Format("count store", 1)
DESCRIPTION_FILE = "counts.json"
_PARTS = ("entries", "index", "sums")


def is_store(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION_FILE).is_file()


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            checksum = zlib.crc32(data, checksum)
    return checksum


class Entry(NamedTuple):
    raw: int
    adjusted: int
    successors: range  # the entries of the next order that extend it


class Packed(NamedTuple):
    """One order's files, as compiled code takes them."""

    cells: np.ndarray
    index: np.ndarray  # type: ignore[assignment]
    sums: np.ndarray
    size: int
    top: bool


class Level:
    """The entries (see `plm.ngram.tally`) of one order, memory-mapped."""

    def __init__(self, folder: Path, order: int, *, size: int, cells: int, top: bool) -> None:
        self.size = size
        self._top = top
        self.path = folder / f"{order}.entries"
        self._cells = map_array(self.path, "<u8", (cells,))
        self._index = map_array(folder / f"{order}.index", "<i8", (-(-size // BLOCK) + 1, 2))
        self._sums = map_array(folder / f"{order}.sums", "<i8", (-(-size // SUMS_BLOCK) + 1, *SUMS_SHAPE))
        self.packed = Packed(self._cells, self._index, self._sums, size, top)

    def counts_of_counts(self, column: int) -> np.ndarray:
        """How many entries have a RAW or ADJUSTED count of 0, 1, ... 8, and more."""
        small = self._sums[-1, column - RAW, 1:]
        return np.array([0, *small, self.size - small.sum()])

    def read(self, start: int, stop: int) -> np.ndarray:
        block, skip = divmod(start, BLOCK)
        entries = np.empty((skip + stop - start, 4), np.int64)
        if not unpack(self._cells, self._index[block, 0], self._top, EOS, entries):
            raise damaged(self.path)
        return entries[skip:]

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start, stop, BATCH):
            yield self.read(first, min(first + BATCH, stop))

    def find(self, span: range, word: int) -> Entry | None:
        """The entry for `word` among the successors of one history."""
        blocks = range(span.start // BLOCK + 1, (span.stop - 1) // BLOCK + 1)  # those that start inside it
        passed = bisect_right(blocks, word, key=lambda b: self.read(b * BLOCK, b * BLOCK + 1)[0, WORD])
        block = span.start // BLOCK + passed
        entries = self.read(block * BLOCK, min((block + 1) * BLOCK, span.stop))
        skip = max(span.start - block * BLOCK, 0)
        for row in skip + np.flatnonzero(entries[skip:, WORD] == word):
            first = int(self._index[block, 1] + entries[:row, SUCCESSORS].sum())
            _, raw, adjusted, successors = entries[row].tolist()
            return Entry(raw, adjusted, range(first, first + successors))
        return None

    def sums(self, span: range) -> np.ndarray:
        """For the raw, then the adjusted counts of a span: their total, and how many are 1, 2, ... 8.

        The time it takes does not depend on the length of the span.
        """
        return self._sums_before(span.stop) - self._sums_before(span.start)

    def _sums_before(self, entry: int) -> np.ndarray:
        sums = self._sums[entry // SUMS_BLOCK].copy()
        entries = self.read(entry - entry % SUMS_BLOCK, entry)
        for row, counts in zip(sums, (entries[:, RAW], entries[:, ADJUSTED]), strict=True):
            row += np.bincount(counts[counts < len(row)], minlength=len(row))
            row[0] += counts.sum()
        return sums


class CountStore:
    """An open store. `levels[k]` holds the n-grams of k + 1 words."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        fields = FORMAT.read(self.path / DESCRIPTION_FILE)
        try:
            self.order = len(fields["orders"])
            self.levels = [
                Level(self.path, k, size=level["entries"], cells=level["cells"], top=k == self.order)
                for k, level in enumerate(fields["orders"], 1)
            ]
            self.num_words = self.levels[0].size + 1  # <unk> has no entry
            self.last_suffixes = [(int(raw), int(adjusted)) for raw, adjusted in fields["last_suffixes"]]
            self._checksums = dict(fields["crc32"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise damaged(self.path / DESCRIPTION_FILE) from error

    @cached_property
    def words(self) -> list[str]:
        return read_words(self.path / WORDS_FILE, self.num_words)

    def model_order(self, order: int | None) -> int:
        """The order asked for, once checked; or the store's."""
        order = self.order if order is None else order
        check_order(order)
        if order > self.order:
            raise InputError(
                f"{self.path}: holds order {self.order}; count the text again with --order {order}"
            )
        return order

    def verify(self) -> None:
        """Compare every file with its checksum."""
        for name in _file_names(self.order):
            if _checksum(self.path / name) != self._checksums.get(name):
                raise damaged(self.path / name)

    def find(self, ngram: Sequence[int]) -> Entry | None:
        """The entry of an n-gram of word ids, if the text held it."""
        if len(ngram) > self.order:
            return None
        entry, span = None, range(self.levels[0].size)
        for level, word in zip(self.levels, ngram, strict=False):
            if (entry := level.find(span, word)) is None:
                return None
            span = entry.successors
        return entry

    def walk(self, order: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield all n-grams up to `order` in batches of one length: rows of word ids, and raw counts."""
        position = [0] * order

        def extend(histories: np.ndarray, successors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            k = histories.shape[1]
            ends = position[k] + np.cumsum(successors)
            for entries in self.levels[k].batches(position[k], ends[-1]):
                owners = np.searchsorted(ends, position[k] + np.arange(len(entries)), side="right")
                position[k] += len(entries)
                ngrams = np.column_stack([histories[owners], entries[:, WORD]])
                yield ngrams, entries[:, RAW]
                if k + 1 < order:
                    yield from extend(ngrams, entries[:, SUCCESSORS])

        return extend(np.zeros((1, 0), np.int64), np.array([self.levels[0].size]))


def _file_names(order: int) -> list[str]:
    return [WORDS_FILE, *(f"{k}.{part}" for k in range(1, order + 1) for part in _PARTS)]


class _LevelWriter:
    def __init__(self, folder: Path, order: int, *, top: bool) -> None:
        self._paths = [folder / f"{order}.{part}" for part in _PARTS]
        self._top = top
        self._cursor = np.zeros(4, np.int64)
        self._running = np.zeros(SUMS_SHAPE, np.int64)
        self._cells = np.zeros(BATCH * ENTRY_CELLS + 2, np.uint64)
        self._index = np.empty((BATCH // BLOCK + 1, 2), np.int64)
        self._sums = np.empty((BATCH // SUMS_BLOCK + 1, *SUMS_SHAPE), np.int64)

    def _append(self, *arrays: np.ndarray) -> None:
        for path, array in zip(self._paths, arrays, strict=True):
            with path.open("ab") as file:
                file.write(array.data)

    def write(self, entries: np.ndarray) -> None:
        buffers = self._cells, self._index, self._sums
        filled = pack(entries, self._top, self._cursor, self._running, *buffers)
        self._append(*(buffer[:size] for buffer, size in zip(buffers, filled, strict=True)))
        self._cells[0] = self._cells[filled[0]]

    def finish(self) -> dict[str, int]:
        entries, bits, successors, _ = self._cursor.tolist()
        tail = np.zeros(ENTRY_CELLS + 2, np.uint64)  # so that a reader may look ahead
        tail[0] = self._cells[0]
        self._append(tail, np.array([bits, successors], np.int64), self._running)
        return {"entries": entries, "cells": bits // 64 + len(tail)}


def write_store(folder: Path, windows: Iterable[np.ndarray], words: Sequence[str], order: int) -> None:
    """Fill an empty folder from sorted windows. `words` are in order of first appearance."""
    writers = [_LevelWriter(folder, k, top=k == order) for k in range(1, order + 1)]
    tally = Tally(order, np.arange(len(words)))
    for batch in tally.entries(windows):
        for writer, entries in zip(writers, batch, strict=True):
            writer.write(entries)
    orders = [writer.finish() for writer in writers]
    write_words(folder / WORDS_FILE, words)
    checksums = {name: _checksum(folder / name) for name in _file_names(order)}
    FORMAT.write(
        folder / DESCRIPTION_FILE, orders=orders, last_suffixes=tally.last_suffixes(), crc32=checksums
    )
