"""Spelling a word that the lexicon lacks, or pronouncing one, by analogy with the words that it has."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from plm.jit import jit
from plm.lexicon.entries import Pronunciation
from plm.text.pieces import WORD_START

Symbols = tuple[str, ...]

_SAMPLE = 4000  # entries to learn from
_LONGEST = 40  # symbols in an entry that is learned from
_CHUNK = 3  # the most output symbols that one input symbol stands for
_ROUNDS = 4
_CONTEXT = (0, 1, -1, 2, -2, 3, -3)  # the neighbours that are consulted, in order
_REACH = max(_CONTEXT)


@jit
def _align(
    inputs: np.ndarray, input_ends: np.ndarray, chunks: np.ndarray, output_ends: np.ndarray,
    chance: np.ndarray, counts: np.ndarray, chosen: np.ndarray,
) -> None:  # fmt: skip
    """One round of expectation-maximisation. `chunks[j, k]` names the k output symbols from position j.

    It adds expected counts to `counts`, and writes each input symbol's likeliest chunk to `chosen`.
    """
    before, after = np.empty((_LONGEST + 1, _LONGEST + 1)), np.empty((_LONGEST + 1, _LONGEST + 1))
    for pair in range(len(input_ends) - 1):
        a, b = input_ends[pair], output_ends[pair]
        n, m = input_ends[pair + 1] - a, output_ends[pair + 1] - b
        for i in range(n + 1):
            for j in range(m + 1):
                before[i, j], after[i, j] = i == 0 and j == 0, i == n and j == m
        for i in range(n - 1, -1, -1):
            for j in range(m + 1):
                for k in range(min(_CHUNK, m - j) + 1):
                    after[i, j] += chance[inputs[a + i], chunks[b + j, k]] * after[i + 1, j + k]
        place = 0
        for i in range(n if after[0, 0] else 0):
            best, size = 0.0, 0
            for j in range(m + 1):
                for k in range(min(_CHUNK, m - j) + 1 if before[i, j] else 0):
                    reach = before[i, j] * chance[inputs[a + i], chunks[b + j, k]]
                    before[i + 1, j + k] += reach
                    share = reach * after[i + 1, j + k] / after[0, 0]
                    counts[inputs[a + i], chunks[b + j, k]] += share
                    if j == place and share > best:
                        best, size = share, k
            chosen[a + i] = chunks[b + place, size]
            place += size


def _aligned(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[Symbols | None]:
    """List the output symbols of every input symbol, or None in a pair that cannot be aligned."""
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    input_ends, output_ends = (np.cumsum([0, *map(len, side)]) for side in sides)
    inputs = np.unique(list(chain.from_iterable(sides[0])), return_inverse=True)[1]
    flat = tuple(chain.from_iterable(sides[1]))
    ids = np.pad(np.unique(flat, return_inverse=True)[1] + 1, (0, _CHUNK))
    codes = np.zeros((len(flat) + 1, _CHUNK + 1), np.int64)
    for k in range(_CHUNK):
        codes[:, k + 1] = codes[:, k] * (ids.max() + 1) + ids[k : k + len(codes)]
    _, first, chunks = np.unique(codes, return_index=True, return_inverse=True)
    starts, sizes = np.divmod(first, _CHUNK + 1)
    prior = 0.05 ** np.abs(sizes - 1)  # one symbol for one, unless the data insist
    chance, chosen = np.tile(prior, (int(inputs.max()) + 1, 1)), np.full(len(inputs), -1)
    for _ in range(_ROUNDS):
        counts = np.zeros_like(chance)
        _align(inputs, input_ends, chunks.reshape(codes.shape), output_ends, chance, counts, chosen)
        chance = np.sqrt(prior) * (counts + 1e-9) / (counts + 1e-9).sum(axis=1, keepdims=True)
    names = [flat[start : start + size] for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)]
    return [names[chunk] if chunk >= 0 else None for chunk in chosen.tolist()]


class _Rule:
    """The usual output in some context, and the rules for narrower contexts where it has rivals."""

    def __init__(
        self, text: Sequence[str], outputs: dict[int, Symbols], places: list[int], depth: int
    ) -> None:
        counts = Counter(map(outputs.__getitem__, places))
        self.output = counts.most_common(1)[0][0] if depth else None
        groups = defaultdict(list)
        if (len(counts) > 1 or not depth) and depth < len(_CONTEXT):
            for place in places:
                groups[text[place + _CONTEXT[depth]]].append(place)
        rules = {symbol: _Rule(text, outputs, group, depth + 1) for symbol, group in groups.items()}
        self.narrower: dict[str, _Rule] = {
            symbol: rule for symbol, rule in rules.items() if rule.narrower or rule.output != self.output
        }


class Analogy:
    """Rewrites a sequence as the given pairs do: each symbol as in the longest context that they share."""

    def __init__(self, inputs: Sequence[Sequence[str]], outputs: Sequence[Sequence[str]]) -> None:
        stride = max(1, len(inputs) // _SAMPLE)
        sample = zip(inputs[::stride], outputs[::stride], strict=True)
        pairs = [pair for pair in sample if all(0 < len(side) <= _LONGEST for side in pair)]
        chunks = iter(_aligned(pairs) if pairs else ())
        text, found = [""] * _REACH, {}
        for symbols, _ in pairs:
            for symbol, chunk in zip(symbols, chunks, strict=False):
                if chunk is not None:
                    found[len(text)] = chunk
                text.append(symbol)
            text += [""] * _REACH
        self._root = _Rule(text, found, list(found), 0)

    def __call__(self, symbols: Sequence[str]) -> Symbols:
        """Rewrite `symbols`. A symbol that no pair holds stands for itself."""
        text = [*[""] * _REACH, *symbols, *[""] * _REACH]
        result: list[str] = []
        for place, symbol in enumerate(symbols, _REACH):
            rule = self._root
            for offset in _CONTEXT:
                if (narrower := rule.narrower.get(text[place + offset])) is None:
                    break
                rule = narrower
            result.extend((symbol,) if rule.output is None else rule.output)
        return tuple(result)


def join_letters(symbols: Sequence[str]) -> str:
    return unicodedata.normalize("NFC", "".join(symbols).replace(WORD_START, ""))


class Speller:
    """Writes pronunciations in the orthography of the entries `words[i]`, `pronunciations[i]`."""

    def __init__(self, words: Sequence[str], pronunciations: Sequence[Pronunciation]) -> None:
        sample = range(0, len(words), max(1, len(words) // 500))
        self.is_literal = sum(join_letters(pronunciations[i]) == words[i] for i in sample) >= 0.99 * len(
            sample
        )
        self._analogy = None if self.is_literal else Analogy(pronunciations, words)

    def __call__(self, phones: Sequence[str]) -> str:
        return (self._analogy and join_letters(self._analogy(phones))) or join_letters(phones)
