"""Hot words: the words and phrases that a caller wants favoured, or avoided."""

import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import regex

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.search.options import MAX_BONUS, Phrase
from plm.text.words import split_words

log = logging.getLogger(__name__)

HotWords = Mapping[str, float | None] | Iterable[str]

_NUMBER = regex.compile(r":?([-+−]?\d*[.,]?\d+([eE][-+]?\d+)?)")  # sherpa-onnx puts a colon first
_STRAY_NUMBER = regex.compile(r"[^\t]*+\t.*\d|.*[\pL\pM][,;:][-+−]?\d[\d.]*\s*$")
_USUAL_BONUS = 20  # a whole number above it, after a space, may well be meant as part of the phrase


class HotList(NamedTuple):
    """A copy of what a caller gave. It is quick to make and to compare, since it is not looked into."""

    texts: tuple[Any, ...] = ()
    bonuses: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, hot_words: HotWords | None) -> "HotList":
        if isinstance(hot_words, Mapping):
            return cls(tuple(hot_words), tuple(hot_words.values()))
        if isinstance(hot_words, str):
            return cls((hot_words,))
        if not (hot_words is None or isinstance(hot_words, Iterable)):
            raise InputError(f"hot words must be a list of texts, or a dict of bonuses, not {hot_words!r}")
        return cls(() if hot_words is None else tuple(hot_words))

    def phrases(self) -> dict[Phrase, float | None]:
        """Check the list, and return each phrase's words with its bonus."""
        found = {}
        for text, bonus in zip(self.texts, self.bonuses or [None] * len(self.texts), strict=True):
            if not isinstance(text, str):
                raise InputError(f"a hot word must be text, not {text!r}")
            if words := split_words(text):
                found[tuple(words)] = None if bonus is None else _as_bonus(text, bonus)
        return found


def _as_bonus(text: str, bonus: Any) -> float:
    try:
        if not math.isnan(value := float(bonus)):
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"the bonus of the hot word {text!r} must be a number of nats, not {bonus!r}")


def read_hot_words(path: str | Path) -> dict[str, float | None]:
    """Read a word or a phrase from each line, which may end in its bonus.

    A tab says where a phrase ends. Without one, a last number is the bonus if it is not too large for that.
    """
    found: dict[str, float | None] = {}
    doubts = []
    for number, line in read_lines(path):
        text, tab, rest = line.lstrip().partition("\t")
        words, bonus = split_words(line), None
        if len(words) > 1 and (match := _NUMBER.fullmatch(last := words[-1])) and (rest.strip() or not tab):
            value = float(match[1].replace(",", ".").replace("−", "-"))
            is_bare = last.isdecimal() and not tab
            if not is_bare or value <= MAX_BONUS:
                words, bonus = words[:-1], value
            if is_bare and value > _USUAL_BONUS:
                role = "part of the phrase" if bonus is None else "a bonus"
                doubts.append(f"{path}:{number}: read the {last} of {text.strip()!r} as {role}")
        elif (rest.strip() or not tab) and _STRAY_NUMBER.match(line.lstrip()):
            raise InputError(
                f"{path}:{number}: expected a phrase, a tab and a bonus such as -2.5, found {line[:60]!r}"
            )
        if words:
            found[" ".join(words)] = bonus
    if doubts:
        more = f" (and {len(doubts) - 1} more lines are in doubt)" if doubts[1:] else ""
        log.warning("%s%s; put a tab where the phrase ends", doubts[0], more)
    return found
