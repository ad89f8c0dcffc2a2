"""Sorting more windows than memory holds: sorted runs in a scratch file, then one merge."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from threading import Lock
from typing import IO

import numpy as np

from plm.jit import inline, int64, kernel
from plm.ngram.windows import USUAL_WIDTH, copy_window, empty_windows, fill_windows, sort_windows

_MAX_RUN_ROWS = 1 << 21  # longer runs sort more slowly, and leave the other threads waiting
_MAX_READ_ROWS = 1 << 14
_MERGED_ROWS = 1 << 16


@inline
def _pair(rows: np.ndarray, row: int, column: int) -> int:
    return int64(rows[np.uint64(row), column]) << 32 | rows[np.uint64(row), column + 1]


@inline
def _precedes(rows: np.ndarray, a: int, b: int) -> bool:
    if rows.shape[1] == USUAL_WIDTH:  # without branches, which would often be mispredicted
        return _pair(rows, a, 0) < _pair(rows, b, 0) + (_pair(rows, a, 2) < _pair(rows, b, 2))
    for k in range(rows.shape[1] - 3):
        if rows[np.uint64(a), k] != rows[np.uint64(b), k]:
            return rows[np.uint64(a), k] < rows[np.uint64(b), k]
    return rows[np.uint64(a), -3] < rows[np.uint64(b), -3]


@inline
def _sink(rows: np.ndarray, heap: np.ndarray, place: int) -> None:
    row = heap[place]
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap):
            child += _precedes(rows, heap[child + 1], heap[child])
        if not _precedes(rows, heap[child], row):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = row


@kernel
def _merge(rows: np.ndarray, heap: np.ndarray, filled: int, merged: np.ndarray) -> int:
    """Move rows until `merged` is full or `heap[0]` is used up. `heap` holds each run's next row.

    A row that starts with 0 follows the last that was read of a run.
    """
    for place in range(len(heap) // 2, -1, -1):
        _sink(rows, heap, place)
    while filled < len(merged) and rows[heap[0], 0]:
        copy_window(rows, heap[0], merged, filled)
        filled += 1
        heap[0] += 1
        _sink(rows, heap, 0)
    return filled


class WindowSorter:
    """Takes windows in any order and gives them back sorted. `workers` runs `jobs` threads."""

    def __init__(self, scratch: IO[bytes], workers: Executor, *, order: int, memory: int, jobs: int) -> None:
        self.rows = 0
        self._scratch, self._scratch_lock = scratch, Lock()
        self._workers, self._jobs = workers, jobs
        self._order = order
        self._row_bytes = 4 * (order + 2)
        self._memory_rows = memory // self._row_bytes
        # Each job sorts between two buffers while one more is being filled.
        self._run_rows = max(2, min(self._memory_rows // (2 * jobs + 1), _MAX_RUN_ROWS))
        self._buffer, self._filled = empty_windows(self._run_rows, order), 0
        self._sorting: deque[Future[tuple[np.ndarray, np.ndarray]]] = deque()
        self._runs: list[range] = []  # rows of the scratch file

    def add_sentences(self, ids: np.ndarray) -> None:
        position = 0
        while True:
            position, rows = fill_windows(ids, position, self._buffer[self._filled :])
            self._filled += rows
            if position == len(ids):
                return
            self._end_run()

    def add_windows(self, windows: np.ndarray) -> None:
        while True:
            rows = min(len(windows), self._run_rows - self._filled)
            self._buffer[self._filled : self._filled + rows] = windows[:rows]
            self._filled += rows
            if not len(windows := windows[rows:]):
                return
            self._end_run()

    def _end_run(self) -> None:
        if len(self._sorting) == self._jobs:
            following, spare = self._sorting.popleft().result()
        else:
            following, spare = (empty_windows(self._run_rows, self._order) for _ in range(2))
        run = range(self.rows, self.rows + self._filled)
        self._runs.append(run)
        self._sorting.append(self._workers.submit(self._write_run, run, self._buffer, spare))
        self.rows, self._buffer, self._filled = run.stop, following, 0

    def _write_run(self, run: range, buffer: np.ndarray, spare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        windows = sort_windows(buffer[: len(run)], spare)
        with self._scratch_lock:
            self._scratch.seek(run.start * self._row_bytes)
            self._scratch.write(windows.data)
        return buffer, spare

    def finish(self) -> None:
        """Sort what is left and free the buffers. `rows` is then the number of windows."""
        if self._filled:
            self._end_run()
        while self._sorting:
            self._sorting.popleft().result()
        self._buffer = empty_windows(0, self._order)

    def sorted(self) -> Iterator[np.ndarray]:
        """Yield the windows in order; a worker merges each batch while the caller uses the one before."""
        batches = self._merged()
        coming = self._workers.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = self._workers.submit(next, batches, None)
            yield batch

    def _merged(self) -> Iterator[np.ndarray]:
        unread = list(self._runs)
        stride = 1 + max(16, min(self._memory_rows // (2 * len(unread)), _MAX_READ_ROWS))
        rows = np.zeros((len(unread) * stride, self._order + 2), np.int32)
        heap = np.arange(len(unread)) * stride
        merged, filled = empty_windows(_MERGED_ROWS, self._order), 0
        while len(heap):
            filled = _merge(rows, heap, filled, merged)
            if filled == len(merged):
                yield merged
                merged, filled = np.empty_like(merged), 0
            elif span := unread[run := heap[0] // stride][: stride - 1]:
                heap[0] = first = run * stride
                self._scratch.seek(span.start * self._row_bytes)
                data = self._scratch.read(len(span) * self._row_bytes)
                rows[first : first + len(span)] = np.frombuffer(data, np.int32).reshape(len(span), -1)
                rows[first + len(span)] = 0
                unread[run] = unread[run][len(span) :]
            else:
                heap = heap[1:]
        yield merged[:filled]
