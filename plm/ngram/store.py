"""The count store: every n-gram of a text with its counts, as a compressed prefix tree on disk."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm.errors import InputError
from plm.files.formats import Format
from plm.ngram.array_files import (
    WORDS_FILE,
    damaged,
    map_array,
    read_description,
    read_words,
    verify_files,
    write_description,
    write_words,
)
from plm.ngram.checksums import PackedOrder, are_whole, fill_checks
from plm.ngram.model import EOS
from plm.ngram.options import check_order
from plm.ngram.packing import BLOCK, ENTRY_CELLS, SUMS_BLOCK, SUMS_SHAPE, pack, unpack
from plm.ngram.tally import ADJUSTED, BATCH, RAW, SUCCESSORS, WORD, Tally

log = logging.getLogger(__name__)

FORMAT = Format("count store", 2)
DESCRIPTION_FILE = "counts.json"
_SUFFIXES = ("entries", "index", "sums", "checks")  # version 1 lacks the last
_SLOW_TO_VERIFY = 10**8  # n-grams
_PARTS_PER_MAP = 1 << 12  # mapped pages count as memory, so a writer maps its files afresh this often


def is_store(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION_FILE).is_file()


class NgramCounts(NamedTuple):
    raw: int
    adjusted: int
    successors: range  # the entries of the next order that extend it


def _map_level(folder: Path, order: int, size: int, cells: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        map_array(folder / f"{order}.entries", "<u8", (cells,)),
        map_array(folder / f"{order}.index", "<i8", (-(-size // BLOCK) + 1, 2)),
        map_array(folder / f"{order}.sums", "<i8", (-(-size // SUMS_BLOCK) + 1, *SUMS_SHAPE)),
    )


class Level:
    """The entries (see `plm.ngram.tally`) of one order, memory-mapped. What is read is checked first."""

    def __init__(
        self, folder: Path, order: int, *, size: int, cells: int, top: bool, has_checks: bool
    ) -> None:
        self.size = size
        self._top = top
        self.path = folder / f"{order}.*"
        self._cells, self._index, self._sums = arrays = _map_level(folder, order, size, cells)
        parts = len(self._sums)
        checks = (
            map_array(folder / f"{order}.checks", "<u4", (parts,))
            if has_checks
            else np.frombuffer(b"", "<u4")
        )
        self.packed = PackedOrder(*arrays, checks, np.full(parts, not has_checks), size, top)
        if not are_whole(self.packed, parts - 1, parts - 1):  # the counts of counts
            raise damaged(self.path)

    def fits_its_size(self) -> bool:
        """Whether the counts of the last `size` entries add up to the last row of the sums."""
        before = self._sums_before(self.size - 1) if self.size else self._sums[0]
        last = self.read(self.size - 1, self.size)[0, RAW] if self.size else 0
        return bool(before[0, 0] + last == self._sums[-1, 0, 0])

    def counts_of_counts(self, column: int) -> np.ndarray:
        """How many entries have a RAW or ADJUSTED count of 0, 1, ... 8, and more."""
        small = self._sums[-1, column - RAW, 1:]
        return np.array([0, *small, self.size - small.sum()])

    def read(self, start: int, stop: int) -> np.ndarray:
        block, skip = divmod(start, BLOCK)
        entries = np.empty((skip + stop - start, 4), np.int64)
        is_whole = are_whole(self.packed, start // SUMS_BLOCK, max(start, stop - 1) // SUMS_BLOCK)
        if not (is_whole and unpack(self._cells, self._index[block, 0], self._top, EOS, entries)):
            raise damaged(self.path)
        return entries[skip:]

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start, stop, BATCH):
            yield self.read(first, min(first + BATCH, stop))

    def find(self, span: range, word: int) -> NgramCounts | None:
        """The entry for `word` among the successors of one history."""
        blocks = range(span.start // BLOCK + 1, (span.stop - 1) // BLOCK + 1)  # those that start inside it
        passed = bisect_right(blocks, word, key=lambda b: self.read(b * BLOCK, b * BLOCK + 1)[0, WORD])
        block = span.start // BLOCK + passed
        entries = self.read(block * BLOCK, min((block + 1) * BLOCK, span.stop))
        skip = max(span.start - block * BLOCK, 0)
        for row in skip + np.flatnonzero(entries[skip:, WORD] == word):
            first = int(self._index[block, 1] + entries[:row, SUCCESSORS].sum())
            _, raw, adjusted, successors = entries[row].tolist()
            return NgramCounts(raw, adjusted, range(first, first + successors))
        return None

    def sums(self, span: range) -> np.ndarray:
        """Sum the raw, then the adjusted counts of a span: their total, and how many are 1, 2, ... 8.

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
        description = self.path / DESCRIPTION_FILE
        fields = read_description(FORMAT, description)
        self._has_checks = fields["version"] > 1
        try:
            self.order = len(fields["orders"])
            self.levels = [
                Level(
                    self.path,
                    k,
                    size=level["entries"],
                    cells=level["cells"],
                    top=k == self.order,
                    has_checks=self._has_checks,
                )
                for k, level in enumerate(fields["orders"], 1)
            ]
            self.num_words = self.levels[0].size + 1  # <unk> has no entry
            self.last_suffixes = [(int(raw), int(adjusted)) for raw, adjusted in fields["last_suffixes"]]
            self._checksums = dict(fields["crc32"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise damaged(description) from error
        if not self._has_checks:
            self._check_version_1()

    def _check_version_1(self) -> None:
        """Check a store of version 1, whose checksums are of whole files and whose description has none."""
        if sum(level.size for level in self.levels) > _SLOW_TO_VERIFY:
            log.info(
                "%s: a store of this age is read whole to check it; `plm ngram count STORE --order %d "
                "--out STORE` renews it",
                self.path,
                self.order,
            )
        self.verify()
        if not (
            self._checksums.keys() == set(self._file_names())
            and all(level.fits_its_size() for level in self.levels)
            and all(0 <= adjusted <= raw for raw, adjusted in self.last_suffixes)
        ):
            raise damaged(self.path / DESCRIPTION_FILE)

    def _file_names(self) -> list[str]:
        suffixes = _SUFFIXES if self._has_checks else _SUFFIXES[:-1]
        return [WORDS_FILE, *(f"{k}.{suffix}" for k in range(1, self.order + 1) for suffix in suffixes)]

    @cached_property
    def words_file(self) -> Path:
        """The word list, once checked."""
        verify_files(self.path, [WORDS_FILE], self._checksums)
        return self.path / WORDS_FILE

    @cached_property
    def words(self) -> list[str]:
        return read_words(self.words_file, self.num_words)

    def model_order(self, order: int | None) -> int:
        """Check the order that was asked for and return it, or return the store's own for None."""
        order = self.order if order is None else order
        check_order(order)
        if order > self.order:
            raise InputError(
                f"{self.path}: holds order {self.order}; count the text again with --order {order}"
            )
        return order

    def verify(self) -> None:
        """Compare every file with its checksum."""
        verify_files(self.path, self._file_names(), self._checksums)

    def find(self, ngram: Sequence[int]) -> NgramCounts | None:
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


class _LevelWriter:
    def __init__(self, folder: Path, order: int, *, top: bool) -> None:
        self._folder, self._order = folder, order
        *self._paths, self._checks_path = (folder / f"{order}.{suffix}" for suffix in _SUFFIXES)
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
        cells = bits // 64 + len(tail)
        checks = np.empty(-(-entries // SUMS_BLOCK) + 1, "<u4")
        for first in range(0, len(checks), _PARTS_PER_MAP):
            arrays = _map_level(self._folder, self._order, entries, cells)
            fill_checks(*arrays, first, checks[first : first + _PARTS_PER_MAP])
        self._checks_path.write_bytes(checks.data)
        return {"entries": entries, "cells": cells}


def write_store(folder: Path, windows: Iterable[np.ndarray], words: Sequence[str], order: int) -> None:
    """Fill an empty folder from sorted windows. `words` are in order of first appearance."""
    writers = [_LevelWriter(folder, k, top=k == order) for k in range(1, order + 1)]
    tally = Tally(order, np.arange(len(words)))
    for batch in tally.entries(windows):
        for writer, entries in zip(writers, batch, strict=True):
            writer.write(entries)
    orders = [writer.finish() for writer in writers]
    write_words(folder / WORDS_FILE, words)
    write_description(FORMAT, folder / DESCRIPTION_FILE, orders=orders, last_suffixes=tally.last_suffixes())
