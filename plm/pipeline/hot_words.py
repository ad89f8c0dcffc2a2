"""Hot words: words that a caller wants favoured."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.text.words import split_words

BONUS = 10.0  # nats, for a word that is given without one

HotWords = Mapping[str, float] | Iterable[str]

_NUMBER = regex.compile(r"[-+]?[0-9]*[.,]?[0-9]+")


def bonuses(hot_words: HotWords) -> dict[str, float]:
    """Each word of a phrase gets the phrase's bonus."""
    if not isinstance(hot_words, Mapping):
        hot_words = dict.fromkeys([hot_words] if isinstance(hot_words, str) else hot_words, BONUS)
    return {word: float(bonus) for phrase, bonus in hot_words.items() for word in split_words(phrase)}


def read_hot_words(path: str | Path) -> dict[str, float]:
    """Read a word or a phrase from each line, which may end in its bonus."""
    found: dict[str, float] = {}
    for number, line in read_lines(path):
        words, bonus = split_words(line), BONUS
        if len(words) > 1 and _NUMBER.fullmatch(words[-1]):
            bonus = float(words.pop().replace(",", "."))
            if bonus < 0:
                raise InputError(f"{path}:{number}: a hot word's bonus cannot be negative")
        found |= dict.fromkeys(words, bonus)
    return found
