"""Writing ARPA files in lmplz's layout."""

import math
from pathlib import Path

import numpy as np

from plm.files.atomic import atomic_write
from plm.jit import inline, kernel
from plm.ngram.trie import Trie

_DECIMALS = 7
_NUMBERS_BYTES = 64  # more than a line's two numbers and their separators
_BUFFER_BYTES = 1 << 22
_TAB, _LF, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


@inline
def _put_log10(text: np.ndarray, at: int, natural_log: float) -> int:
    scaled = np.int64(abs(natural_log) / math.log(10) * 10**_DECIMALS + 0.5)
    if scaled == 0:
        text[at] = _ZERO
        return at + 1
    text[at] = _MINUS
    at += natural_log < 0
    end, whole = at + _DECIMALS + 2, scaled // 10**_DECIMALS
    while whole > 9:
        end, whole = end + 1, whole // 10
    for place in range(end - 1, at - 1, -1):
        if place == end - 1 - _DECIMALS:
            text[place] = _POINT
        else:
            text[place] = _ZERO + scaled % 10
            scaled //= 10
    return end


@kernel
def _put_lines(
    ngrams: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    spellings: np.ndarray,
    bounds: np.ndarray,
    text: np.ndarray,
) -> int:
    """Write the n-grams' lines into `text`, and return their length in bytes.

    `backoff` is empty at the top order. Word w is `spellings[bounds[w] : bounds[w + 1]]`.
    """
    at = 0
    for row in range(len(logp)):
        at = _put_log10(text, at, logp[row])
        for k in range(len(ngrams)):
            text[at] = _SPACE if k else _TAB
            at += 1
            for place in range(bounds[ngrams[k, row]], bounds[ngrams[k, row] + 1]):
                text[at] = spellings[place]
                at += 1
        if len(backoff):
            text[at] = _TAB
            at = _put_log10(text, at + 1, backoff[row])
        text[at] = _LF
        at += 1
    return at


def write_arpa(trie: Trie, path: str | Path) -> None:
    encoded = [word.encode() for word in trie.words]
    spellings, bounds = np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])
    longest_line = _NUMBERS_BYTES + len(trie.sizes) * (1 + max(map(len, encoded)))
    text = np.empty(max(_BUFFER_BYTES, longest_line), np.uint8)
    lines = len(text) // longest_line
    with atomic_write(path, binary=True) as file:
        file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % item for item in enumerate(trie.sizes, 1)))
        first = 1
        for order, size in enumerate(trie.sizes, 1):
            file.write(b"\n\\%d-grams:\n" % order)
            for start in range(first, first + size, lines):
                nodes = np.arange(start, min(start + lines, first + size))
                ngrams = trie.spell(nodes, order)
                backoff = trie.backoff[nodes if order < len(trie.sizes) else nodes[:0]]
                file.write(
                    text[: _put_lines(ngrams, trie.logp[nodes], backoff, spellings, bounds, text)].data
                )
            first += size
        file.write(b"\n\\end\\\n")
