"""Scripts that put no spaces between words: Thai, Lao, Khmer, Burmese, Tibetan, Chinese and Japanese."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain, pairwise

import regex

TSHEG = "་"  # ends a Tibetan syllable

_TIBETAN = r"[\p{Tibetan}&&[\p{L}\p{M}]]"
_LETTER = r"[[\p{Line_Break=Complex_Context}\p{Han}\p{Hiragana}\p{Katakana}ー〆]&&[\p{L}\p{M}]]"
_UNSPACED = regex.compile(rf"{_LETTER}|{_TIBETAN}", regex.V1)
_BLOCKS = re.compile(r"[\u0e00-\u109f\u1780-\u1aaf\u2e80-\uaadf\uf900-\U0003ffff]")  # a quicker test
# No word ends inside a cluster: a letter with its vowel signs, stacked letters and silenced or final one.
_CLUSTER = regex.compile(
    rf"""{_TIBETAN}+{TSHEG}?
    |[เ-ไເ-ໄ]?{_LETTER}
        (?:[\u17d2\u1039]\p{{L}}|\p{{L}}\u1037?\u103a|\p{{L}}[\u0e34\u0e38]?\u0e4c|[\p{{M}}ะาำๅະາຳー\u200c\u200d])*
    |[^{_LETTER}{_TIBETAN}]+""",
    regex.V1 | regex.VERBOSE,
)
_OTHER_WORD = regex.compile(r"[\p{L}\p{N}](?:.*[\p{L}\p{M}\p{N}])?")
_SPACE = regex.compile(rf"(?<={_LETTER}) (?={_LETTER})", regex.V1)
_TIBETAN_SPACE = regex.compile(rf"(?<={_TIBETAN}){TSHEG}? (?={_TIBETAN})", regex.V1)
_HAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")

_LONGEST_WORD = 200  # characters
LONG_WORD = 6  # by `mean_length`; the words of a running text average less, and its phrases more


def has_unspaced(text: str) -> bool:
    if text.isascii() or not (first := _BLOCKS.search(text)):
        return False
    return _UNSPACED.search(text, first.start()) is not None


def join_words(words: Iterable[str]) -> str:
    """Write words as running text, with spaces only where their script has them."""
    text = " ".join(words)
    return _TIBETAN_SPACE.sub(TSHEG, _SPACE.sub("", text)) if has_unspaced(text) else text


def clusters_of(word: str) -> list[str]:
    """Cut a word into characters with their marks, or Tibetan syllables. Other scripts stay whole."""
    return [cluster.rstrip(TSHEG) for cluster in _CLUSTER.findall(word)] if has_unspaced(word) else [word]


def mean_length(stretches: Iterable[str]) -> float:
    """Measure those that are in such a script, in clusters. A Chinese or Japanese character counts twice."""
    lengths = [len(clusters_of(one)) + len(_HAN.findall(one)) for one in stretches if has_unspaced(one)]
    return sum(lengths) / max(len(lengths), 1)


class WordCutter:
    """Cuts a stretch into listed words: so as to leave the least over, and then into the fewest.

    What is left over between them is one word, or in Tibetan one for each syllable.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._words = {word for word in words if len(word) <= _LONGEST_WORD and has_unspaced(word)}
        self._beginnings = {start for word in self._words for start in accumulate(_CLUSTER.findall(word))}

    def __call__(self, stretch: str) -> list[str]:
        if not has_unspaced(stretch):
            return [stretch]
        clusters = _CLUSTER.findall(stretch)
        words: list[list[str]] = []  # each in pieces
        is_open = False  # the last word is left over, and may grow
        for start, stop in pairwise(self._best_cuts(clusters)):
            piece = "".join(clusters[start:stop]).rstrip(TSHEG)
            if not has_unspaced(piece):
                words += ([word] for word in _OTHER_WORD.findall(piece))
                is_open = False
                continue
            is_left_over = piece not in self._words and not "\u0f00" <= piece[0] <= "\u0fff"
            if is_open and is_left_over:
                words[-1].append(piece)
            else:
                words.append([piece])
            is_open = is_left_over
        return [*map("".join, words)]

    def _best_cuts(self, clusters: list[str]) -> Iterator[int]:
        # From each place to the end: the clusters left over, the pieces, and minus the next cut, so that of
        # two equal ways the one with the longer first word wins.
        best = [(0, 0, 0)] * (len(clusters) + 1)
        for start in reversed(range(len(clusters))):
            left_over, pieces, _ = best[start + 1]
            best[start], piece = (left_over + 1, pieces + 1, -start - 1), ""
            for stop in range(start + 1, len(clusters) + 1):
                piece += clusters[stop - 1]
                if piece.rstrip(TSHEG) in self._words:
                    best[start] = min(best[start], (best[stop][0], best[stop][1] + 1, -stop))
                if piece not in self._beginnings:
                    break
        yield (place := 0)
        while place < len(clusters):
            yield (place := -best[place][2])


def in_words_of(lexicon: Collection[str], references: dict[str, list[str]]) -> dict[str, list[str]]:
    """Cut references in a script without spaces into the lexicon's words, unless they are cut already."""
    if not lexicon or mean_length(chain.from_iterable(references.values())) <= LONG_WORD:
        return references
    cut = WordCutter(lexicon)
    return {key: [word for stretch in words for word in cut(stretch)] for key, words in references.items()}
