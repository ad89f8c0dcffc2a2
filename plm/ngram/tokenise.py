"""Text files to word ids at the speed of compiled code.

Compiled code only cuts the bytes at ASCII white space and numbers the distinct pieces. Each distinct piece
goes once through `split_words`, so the words are the same as everywhere else.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.lines import read_byte_blocks
from plm.jit import inline, kernel
from plm.ngram.model import EOS, SPECIAL_WORDS
from plm.text.words import split_words

_BLOCK_BYTES = 1 << 20
_LF, _CR = 10, 13
_SPACES = sum(1 << byte for byte in range(33) if chr(byte).isspace())
_EXACT_BYTES = 7  # a piece this short is its own key; a longer one has a hash, with the sign bit set
_KEY, _PIECE, _OFFSET = range(3)  # columns of the hash table


@inline
def _is_space(byte: int) -> bool:
    return byte <= 32 and (_SPACES >> byte) & 1 == 1


@inline
def _home(key: int, size: int) -> int:
    return (((key ^ (key >> 29)) * 0x2545F4914F6CDD1D) >> 32) & (size - 1)


@kernel
def _cut(
    text: np.ndarray, table: np.ndarray, pool: np.ndarray, cursor: np.ndarray, pieces: np.ndarray
) -> None:
    """Number the pieces of `text`, which ends in a line end (piece 0), until the table is half full.

    New pieces go to `pool`, each with a line feed. `cursor` is the bytes read, the pieces written, the
    distinct pieces and the bytes of the pool.
    """
    at, written, distinct, pooled = cursor[0], cursor[1], cursor[2], cursor[3]
    while at < len(text) and 2 * distinct < len(table):
        byte = text[np.uint64(at)]
        if _is_space(byte):
            if byte == _CR or (byte == _LF and (at == 0 or text[at - 1] != _CR)):
                pieces[written] = 0
                written += 1
            at += 1
            continue
        start, key = at, 0
        while not _is_space(byte):
            key = key * 257 + byte + 1
            at += 1
            byte = text[np.uint64(at)]
        length = at - start
        if length > _EXACT_BYTES:
            key |= -1 << 63
        slot = _home(key, len(table))
        while table[slot, _KEY]:
            if table[slot, _KEY] == key:
                if key > 0:
                    break
                offset, same = table[slot, _OFFSET], 0
                while same < length and pool[np.uint64(offset + same)] == text[np.uint64(start + same)]:
                    same += 1
                if same == length and pool[offset + same] == _LF:
                    break
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot, _KEY]:
            table[slot, _KEY], table[slot, _PIECE], table[slot, _OFFSET] = key, distinct, pooled
            for k in range(length):
                pool[pooled + k] = text[start + k]
            pool[pooled + length] = _LF
            pooled += length + 1
            distinct += 1
        pieces[written] = table[slot, _PIECE]
        written += 1
    cursor[0], cursor[1], cursor[2], cursor[3] = at, written, distinct, pooled


@kernel
def _rehash(table: np.ndarray, larger: np.ndarray) -> None:
    for old in range(len(table)):
        if table[old, _KEY]:
            slot = _home(table[old, _KEY], len(larger))
            while larger[slot, _KEY]:
                slot = (slot + 1) & (len(larger) - 1)
            for column in range(3):
                larger[slot, column] = table[old, column]


@kernel
def _spell_out(pieces: np.ndarray, bounds: np.ndarray, words: np.ndarray, ids: np.ndarray) -> int:
    filled = 0
    for piece in pieces:
        k, stop = bounds[np.uint64(piece)], bounds[np.uint64(piece + 1)]
        if stop == k + 1:  # nearly always, and much faster than the loop
            ids[np.uint64(filled)] = words[np.uint64(k)]
        else:
            for j in range(stop - k):
                ids[filled + j] = words[k + j]
        filled += stop - k
    return filled


def _placed(array: np.ndarray, start: int, values: np.ndarray | list[int]) -> np.ndarray:
    """`array` with `values` from `start` on, grown if need be."""
    if start + len(values) > len(array):
        array = np.concatenate([array, np.empty(start + len(values), array.dtype)])
    array[start : start + len(values)] = values
    return array


class WordNumbering:
    """Numbers words in order of first appearance, after the three special ones."""

    def __init__(self, *, skip_symbols: bool) -> None:
        self.ids = {word: i for i, word in enumerate(SPECIAL_WORDS)}
        self._skip_symbols = skip_symbols

    def encode(self, words: Iterable[str]) -> list[int]:
        ids = [self.ids.setdefault(word, len(self.ids)) for word in words]
        if ids and min(ids) <= EOS:
            if not self._skip_symbols:
                raise InputError(f"{SPECIAL_WORDS[min(ids)]} is reserved; remove it or give --skip-symbols")
            return [i for i in ids if i > EOS]
        return ids


class Tokeniser:
    def __init__(self, vocabulary: WordNumbering) -> None:
        self._vocabulary = vocabulary
        self._table = np.zeros((1 << 10, 3), np.int64)
        self._pool = np.empty(0, np.uint8)
        self._cursor = np.array([0, 0, 1, 0])
        self._bounds, self._words = np.array([0, 1]), np.array([EOS], np.int32)  # each piece's words

    def read(self, path: str | Path) -> Iterator[np.ndarray]:
        """Yield the file's lines as ids, many at a time, each line ended by EOS."""
        line = 1
        for block in read_byte_blocks(path, _BLOCK_BYTES):
            known, pooled = self._cursor[2:].tolist()
            pieces = self._cut(np.frombuffer(block, np.uint8))
            fresh = self._pool[pooled : self._cursor[3]].tobytes()
            words = self._encode_plain(fresh)
            ends = list(range(1, len(words) + 1))
            for number, piece in enumerate([] if words else fresh.split(), known):
                try:
                    words += self._encode(piece)
                except InputError as error:
                    line += int(np.count_nonzero(pieces[: np.argmax(pieces == number)] == 0))
                    raise InputError(f"{path}:{line}: {error}") from None
                ends.append(len(words))
            self._words = _placed(self._words, self._bounds[known], words)
            self._bounds = _placed(self._bounds, known + 1, self._bounds[known] + np.array(ends, np.int64))
            ids = np.empty(len(block), np.int32)
            yield ids[: _spell_out(pieces, self._bounds, self._words, ids)]
            line += int(np.count_nonzero(pieces == 0))

    def _encode_plain(self, pieces: bytes) -> list[int]:
        """The ids of many pieces at once if, as usual, each is one ordinary word; otherwise none."""
        with suppress(UnicodeDecodeError):
            words = split_words(text := pieces.decode())
            if 0 not in pieces and words == text.split("\n")[:-1] and set(SPECIAL_WORDS).isdisjoint(words):
                return self._vocabulary.encode(words)
        return []

    def _encode(self, piece: bytes) -> list[int]:
        try:
            if 0 not in piece:  # a NUL means UTF-16
                return self._vocabulary.encode(split_words(piece.decode()))
        except UnicodeDecodeError:
            pass
        raise InputError("not UTF-8 text; save the file as UTF-8")

    def _cut(self, text: np.ndarray) -> np.ndarray:
        self._pool = _placed(self._pool, self._cursor[3], text)  # room for all of it
        pieces = np.empty(len(text), np.int32)
        self._cursor[:2] = 0
        while True:
            _cut(text, self._table, self._pool, self._cursor, pieces)
            if self._cursor[0] == len(text):
                return pieces[: self._cursor[1]]
            table, self._table = self._table, np.zeros((2 * len(self._table), 3), np.int64)
            _rehash(table, self._table)
