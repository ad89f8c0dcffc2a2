"""Finding many words or numbers at once. As in KenLM, a word is known by 64 bits hashed from its bytes."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from plm.jit import inline, int64, kernel
from plm.ngram.intrinsics import eight_bytes, prefetch

ABSENT = -1

_LF = 10
_AHEAD = 16  # keys, by which prefetching leads
_IS_SPACE = np.array([chr(point).isspace() for point in range(0x4000)])  # as far as a first byte 0xE3 reaches
_MAY_START_SPACE = np.array([byte <= 32 or byte in b"\xc2\xe1\xe2\xe3" for byte in range(256)], np.uint8)
_SLOT = np.dtype([("key", "<i8"), ("place", "<i4")])


@inline
def _mixed(key: int) -> int:
    key = (key ^ ((key >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    return (key ^ ((key >> 29) & 0x7FFFFFFFF)) * 0x5851F42D4C957F2D


@inline
def span_key(text: np.ndarray, start: int, stop: int) -> int:
    """The key of the word `text[start:stop]`."""
    key = _mixed(stop - start)
    while stop - start > 16:
        key, start = _mixed(key ^ eight_bytes(text, start)), start + 8
    for _ in range(2):
        size = min(stop - start, 8)
        if start + 8 <= len(text):
            chunk = eight_bytes(text, start) & ~(-1 << (4 * size) << (4 * size))
        else:
            chunk = 0
            for k in range(size):
                chunk |= int64(text[start + k]) << (8 * k)
        key, start = _mixed(key ^ chunk), start + size
    return key


@inline
def _home(slots: np.ndarray, key: int) -> int:
    return ((key * 0x2545F4914F6CDD1D) >> 31) & (len(slots) - 1)


@inline
def _slot_of(slots: np.ndarray, key: int) -> np.uint64:
    at = _home(slots, key)
    while slots[np.uint64(at)].key != key and slots[np.uint64(at)].place != ABSENT:
        at = (at + 1) & (len(slots) - 1)
    return np.uint64(at)


@kernel
def _insert(slots: np.ndarray, keys: np.ndarray) -> None:
    for place in range(len(keys)):
        slot = slots[_slot_of(slots, keys[place])]
        slot.key, slot.place = keys[place], place


@kernel
def _find(slots: np.ndarray, keys: np.ndarray, places: np.ndarray) -> None:
    for i in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(i + _AHEAD, len(keys) - 1)]))
        places[i] = slots[_slot_of(slots, keys[i])].place


class KeyTable:
    def __init__(self, keys: np.ndarray) -> None:
        self.slots = np.zeros(1 << (2 * len(keys)).bit_length(), _SLOT)
        self.slots["place"] = ABSENT
        _insert(self.slots, keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place among the table's keys, or ABSENT."""
        places = np.empty(len(keys), np.int32)
        _find(self.slots, keys, places)
        return places


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(keys, return_inverse=True)` for int64, without its slow indirect sort."""
    ordered = np.sort(keys)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[is_first]
    return distinct, KeyTable(distinct).find(keys)


@kernel
def list_keys(text: np.ndarray, keys: np.ndarray) -> int:
    """Fill in the key of each line of `text`, as far as `keys` reaches; return how many lines there are."""
    lines = start = 0
    for at in range(len(text)):
        if lines < len(keys):
            keys[np.uint64(lines)] = at
        lines += text[at] == _LF
    for line in range(min(lines, len(keys))):
        stop = keys[line]
        keys[line], start = span_key(text, start, stop), stop + 1
    return lines


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def word_keys(sentences: Sequence[Sequence[str]], *, compose: bool = False) -> np.ndarray:
    """Return the key of every word of the sentences, in order. `compose` puts the words in NFC first."""
    keys = np.empty(sum(map(len, sentences)), np.int64)
    text = "\n".join([*map("\n".join, filter(None, sentences)), ""])
    if list_keys(_bytes(unicodedata.normalize("NFC", text) if compose else text), keys) > len(keys):
        sentences = [[word.replace("\n", " ") for word in sentence] for sentence in sentences]
        return word_keys(sentences, compose=compose)
    return keys


@kernel
def _cut(text: np.ndarray, keys: np.ndarray, lengths: np.ndarray) -> tuple[int, int]:
    """Fill in each word's key and each line's number of words. Returns the numbers of words and of lines.

    `keys` first holds the places where a space may start, since listing those needs no branch at a word's
    end.
    """
    marks = 0
    for at in range(len(text)):
        keys[np.uint64(marks)] = at
        marks += _MAY_START_SPACE[text[at]]
    start = words = lines = before = 0
    for mark in range(marks):
        at = keys[mark]
        point, length = int64(text[np.uint64(at)]), 1
        if point == 0xC2:
            point, length = int64(text[at + 1]), 2
        elif point > 0xC2:
            point, length = (point & 15) << 12 | (int64(text[at + 1]) & 63) << 6 | int64(text[at + 2]) & 63, 3
        if _IS_SPACE[np.uint64(point)]:
            keys[np.uint64(words)] = span_key(text, start, at)
            words += at > start
            start = at + length
            if point == _LF:
                lengths[min(lines, len(lengths) - 1)] = words - before
                lines, before = lines + 1, words
    return words, lines


def line_keys(lines: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the words that `split_words` finds in the lines, and how many each line has."""
    text = _bytes(unicodedata.normalize("NFC", "\n".join([*map(str.rstrip, lines), ""])))
    keys, lengths = np.empty(len(text), np.int64), np.empty(len(lines), np.int64)
    words, found = _cut(text, keys, lengths)
    if found > len(lines):
        return line_keys([line.replace("\n", " ") for line in lines])
    return keys[:words], lengths
