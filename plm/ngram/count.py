"""Counting text, and merging earlier stores, into a count store within a bound on memory."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.atomic import NO_ROOM, atomic_folder
from plm.ngram.model import EOS
from plm.ngram.options import check_order
from plm.ngram.runs import WindowSorter
from plm.ngram.store import DESCRIPTION_FILE, CountStore, write_store
from plm.ngram.tokenise import Tokeniser, WordNumbering
from plm.ngram.windows import COUNT, LEFT
from plm.progress import Progress
from plm.tasks.cores import check_jobs
from plm.text.words import split_words

log = logging.getLogger(__name__)

DEFAULT_MEMORY = 1 << 30
DEFAULT_JOBS = 2
_MAX_WINDOW_COUNT = 2**31 - 1
_SENTENCE_BATCH = 1 << 16  # words


def _reported(
    batches: Iterable[np.ndarray], message: str, *details: object, rows: int = 0
) -> Iterator[np.ndarray]:
    """Pass batches on, logging now and then how many rows have gone by; `message` starts with their place."""
    done, progress = 0, Progress(log)
    for batch in batches:
        yield batch
        done += len(batch)
        progress(message, f"{done:,}", *details, done=done / rows if rows else None)


@contextmanager
def _explaining_full_disk(out: str | Path, order: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.errno or error.errno not in NO_ROOM:
            raise
        raise InputError(
            f"{out}: {os.strerror(error.errno)}, so nothing was changed; counting needs "
            f"{4 * (order + 2)} bytes a word there for a while: make room, or write to another disk"
        ) from error


@contextmanager
def _counting(
    out: str | Path, vocabulary: WordNumbering, source: str, *, order: int, memory: int, jobs: int
) -> Iterator[WindowSorter]:
    """Yield a sorter to fill; what it holds at the end becomes the store."""
    check_order(order)
    check_jobs(jobs)
    with (
        _explaining_full_disk(out, order),
        atomic_folder(out, marker=DESCRIPTION_FILE) as folder,
        tempfile.TemporaryFile(dir=folder) as scratch,
        ThreadPoolExecutor(jobs) as workers,
    ):
        sorter = WindowSorter(scratch, workers, order=order, memory=memory, jobs=jobs)
        yield sorter
        sorter.finish()
        if len(vocabulary.ids) == EOS + 1:
            raise InputError(f"{source}: holds no words to count")
        windows = _reported(sorter.sorted(), "merged %s of %s windows", f"{sorter.rows:,}", rows=sorter.rows)
        write_store(folder, windows, list(vocabulary.ids), order)


def _store_windows(store: CountStore, vocabulary: WordNumbering, order: int) -> Iterator[np.ndarray]:
    """Windows that tally as the store's text would.

    A stored window has lost the word on its left. So it gives two: itself, with its count and no such word;
    and its tail, with that word and no count.
    """
    if store.order < order:
        raise InputError(f"{store.path}: holds order {store.order}, so it cannot give order {order}")
    store.verify()
    new_id = np.array([*range(EOS + 1), *vocabulary.encode(store.words[EOS + 1 :])], np.int32)
    for ngrams, counts in store.walk(order):
        length = ngrams.shape[1]
        if length < order:
            ended = ngrams[:, -1] == EOS
            ngrams, counts = ngrams[ended], counts[ended]
        windows = np.zeros((len(ngrams), order + 2), np.int32)
        windows[:, :length] = new_id[ngrams]
        if length > 1:
            tails = np.zeros_like(windows)
            tails[:, : length - 1], tails[:, LEFT] = windows[:, 1:length], windows[:, 0]
            yield tails
        while len(windows):
            windows[:, COUNT] = np.minimum(counts, _MAX_WINDOW_COUNT)
            yield windows
            more = counts > _MAX_WINDOW_COUNT
            windows, counts = windows[more], counts[more] - _MAX_WINDOW_COUNT


def count_files(
    paths: Sequence[str | Path],
    out: str | Path,
    *,
    order: int,
    memory: int = DEFAULT_MEMORY,
    jobs: int = DEFAULT_JOBS,
    skip_symbols: bool = False,
) -> CountStore:
    """Count text files, a sentence a line. A path may also be a store, which stands for its text.

    `memory` bounds the bytes of the sort's buffers. `skip_symbols` drops <s>, </s> and <unk> from the text,
    where they are otherwise an error.
    """
    vocabulary = WordNumbering(skip_symbols=skip_symbols)
    tokeniser = Tokeniser(vocabulary)
    source = ", ".join(map(str, paths))
    with _counting(out, vocabulary, source, order=order, memory=memory, jobs=jobs) as sorter:
        for path in paths:
            if str(path) != "-":
                Path(path).stat()  # fail before the long work
        for path in paths:
            if Path(path).is_dir():
                stored = _store_windows(CountStore(path), vocabulary, order)
                for windows in _reported(stored, "read %s windows of %s", path):
                    sorter.add_windows(windows)
            else:
                for ids in _reported(tokeniser.read(path), "read %s words of %s", path):
                    sorter.add_sentences(ids)
    return CountStore(out)


def count_sentences(
    sentences: Iterable[Sequence[str]], out: str | Path, *, order: int, skip_symbols: bool = False
) -> CountStore:
    """Count as `count_files` does, from sentences that are lists of words."""
    vocabulary = WordNumbering(skip_symbols=skip_symbols)
    source = f"the text for {out}"
    with _counting(out, vocabulary, source, order=order, memory=DEFAULT_MEMORY, jobs=DEFAULT_JOBS) as sorter:
        ids: list[int] = []
        for number, sentence in enumerate(sentences, 1):
            try:
                ids += [*vocabulary.encode(split_words(" ".join(sentence))), EOS]
            except InputError as error:
                raise InputError(f"sentence {number} of {source}: {error}") from None
            if len(ids) >= _SENTENCE_BATCH:
                sorter.add_sentences(np.array(ids, np.int32))
                ids.clear()
        sorter.add_sentences(np.array(ids, np.int32))
    return CountStore(out)
