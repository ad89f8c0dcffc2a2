"""The capitals and punctuation that an acoustic model writes and an LM knows nothing of."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

Fold = dict[int, str | None]  # for `str.translate`

PUNCTUATION = regex.compile(r"\p{P}")

_SENTENCE_MARK = regex.compile(r"[\p{Terminal_Punctuation}…]")
_SPELLING_MARKS = "'’-"
_STRAY = 0.02  # a plain LM has capitals or full stops in under this share of its words, such as "a.m."


def is_cased(words: Sequence[str]) -> bool:
    """Tell whether the words make use of both letter cases."""
    longer = [word for word in words if len(word) > 1]  # many a plain text has "I"
    rarer_case = min(sum(word != change(word) for word in longer) for change in (str.lower, str.upper))
    return rarer_case > _STRAY * len(longer)


def fold_for(texts: Iterable[str], words: Sequence[str]) -> Fold:
    """Make the table that turns what tokens write, `texts`, into what an LM with these `words` can judge.

    It drops the marks that the words lack. If the tokens have both letter cases and the words have one, it
    makes capitals small.
    """
    letters = set("".join(texts))
    held = Counter(letter for word in words for letter in set(word))
    fold: Fold = {}
    for mark in filter(PUNCTUATION.match, letters):
        least = _STRAY * len(words) if _SENTENCE_MARK.match(mark) else 0
        if held[mark] <= least and (words or mark not in _SPELLING_MARKS):
            fold[ord(mark)] = None
    capitals = [letter for letter in letters if letter != letter.lower()]
    if not is_cased(words) and any(letter.lower() in letters for letter in capitals):
        # The words may hold capitals that no token does. The dotted İ becomes a plain i.
        fold |= {ord(letter): letter.lower()[0] for letter in {*capitals, *held} if letter != letter.lower()}
    return fold
