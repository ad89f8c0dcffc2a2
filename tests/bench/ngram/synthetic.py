"""Synthetic text: words drawn independently by Zipf's law, in sentences of 20 words on average."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, product

import numpy as np

from plm.jit import kernel

_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvwyz" for vowel in "aeiou"]
_MEAN_LENGTH = 20
_BLOCK_WORDS = 1 << 18
_SPACE, _LF = b" \n"


def vocabulary(size: int, real: Sequence[str] = ()) -> list[str]:
    """`size` distinct words: the real ones, then made-up ones, shortest first."""
    made_up = ("".join(parts) for length in count(1) for parts in product(_SYLLABLES, repeat=length))
    taken = set(real)
    return list(islice(chain(real, (word for word in made_up if word not in taken)), size))


@kernel
def _spell(
    ranks: np.ndarray, ends: np.ndarray, pool: np.ndarray, bounds: np.ndarray, text: np.ndarray
) -> int:
    filled = 0
    for i, rank in enumerate(ranks):
        for k in range(bounds[rank], bounds[rank + 1]):
            text[filled] = pool[k]
            filled += 1
        text[filled] = _LF if ends[i] else _SPACE
        filled += 1
    return filled


def zipf_text(words: Sequence[str], length: int, *, exponent: float, seed: int = 0) -> Iterator[bytes]:
    """Yield `length` words in blocks of whole lines. `words` go from the likeliest; `exponent` is not 1."""
    spellings = [word.encode() for word in words]
    pool = np.frombuffer(b"".join(spellings), np.uint8)
    bounds = np.cumsum([0, *map(len, spellings)])
    text = np.empty(_BLOCK_WORDS * (np.diff(bounds).max() + 1), np.uint8)
    random, power = np.random.default_rng(seed), 1 - exponent
    for done in range(0, length, _BLOCK_WORDS):
        size = min(_BLOCK_WORDS, length - done)
        drawn = random.uniform(*sorted([1, (len(words) + 1) ** power]), size) ** (1 / power)
        ranks = np.clip(drawn.astype(np.int64), 1, len(words)) - 1
        ends = random.integers(_MEAN_LENGTH, size=size, dtype=np.uint8) == 0
        ends[-1] = True
        yield text[: _spell(ranks, ends, pool, bounds, text)].tobytes()
