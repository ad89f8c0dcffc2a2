"""A written line, cut into its normalised words, the form that each has there, and what stands between."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from plm.text.normalise import Normaliser
from plm.text.quotations import without_single_quotes
from plm.text.unspaced import has_unspaced

_RUN = regex.compile(r"[\p{L}\p{M}\p{N}\p{Cf}--\u200b]+|.", regex.V1 | regex.S)
_CHARACTER = regex.compile(r".", regex.S)
_IN_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]")
_MOST_PARTS = 64  # of one word
_MOST_MARKS = 3  # at a word's start that are letters


class Line(NamedTuple):
    """Where one form stands for several words, as `21` may, the first has it and the others have none."""

    words: list[str]
    forms: list[str]
    gaps: list[str]  # before each word, and after the last

    def part(self, first: int, stop: int) -> str:
        """Return those words as written. A mark goes with the word that it touches, or else the earlier."""
        before, after = self.gaps[first], self.gaps[stop]
        if first:
            before = before.rpartition(" ")[2] if " " in before else ""
        if stop < len(self.words) and " " in after:
            after = after.rpartition(" ")[0]
        gaps = [*self.gaps[first + 1 : stop], after]
        return (before + "".join(map(str.__add__, self.forms[first:stop], gaps))).strip()


class Cutter:
    """It asks the normaliser what each stretch gives, so it needs none of the orthography's rules."""

    def __init__(self, normaliser: Normaliser) -> None:
        self.normaliser = normaliser
        self.words_of = lru_cache(1 << 17)(normaliser)
        self._cut = lru_cache(1 << 17)(self._cut_stretch)

    def __call__(self, text: str) -> Line:
        line = Line([], [], [""])
        for number, stretch in enumerate(self._unquoted(text).split()):
            words, forms, gaps = self._cut(stretch)
            line.gaps[-1] += f" {gaps[0]}" if number else gaps[0]
            line.words.extend(words)
            line.forms.extend(forms)
            line.gaps.extend(gaps[1:])
        return line

    def _unquoted(self, text: str) -> str:
        """A single quotation mark would be taken for a letter, or for the apostrophe of an elision."""
        if self.normaliser.apostrophes in (None, "silent", "inner") and "'" not in (
            self.normaliser.marks or ""
        ):
            text = without_single_quotes(text, "initial")
        return self.normaliser.unquoted(text)

    def _cut_stretch(self, stretch: str) -> Line:
        words = self.words_of(stretch)
        if len(words) == 1 and stretch.isalpha():
            return Line(words, [stretch], ["", ""])
        parts = (_CHARACTER if has_unspaced(stretch) else _RUN).findall(stretch)
        line, reached = Line([], [], []), 0
        while len(line.words) < len(words):
            if not (found := self._next_form(parts, reached, words, len(line.words))):
                return Line(words, [stretch] + [""] * (len(words) - 1), [""] * (len(words) + 1))
            first, stop, own = found
            line.gaps.append(_marks(parts[reached:first]))
            line.words.extend(own)
            line.forms.extend(["".join(parts[first:stop])] + [""] * (len(own) - 1))
            line.gaps.extend([""] * (len(own) - 1))
            reached = stop
        line.gaps.append(_marks(parts[reached:]))
        return line

    def _next_form(
        self, parts: Sequence[str], reached: int, words: Sequence[str], done: int
    ) -> tuple[int, int, list[str]] | None:
        """Find the shortest run of parts that gives the next words, and add the letters that it drops."""
        letter = next((n for n in range(reached, len(parts)) if _IN_WORD.search(parts[n])), len(parts))
        stops = range(letter + 1, min(letter + _MOST_PARTS, len(parts)) + 1)
        for stop in stops:
            for first in range(letter, max(letter - _MOST_MARKS, reached) - 1, -1):
                own = self.words_of("".join(parts[first:stop]))
                if own and own == words[done : done + len(own)]:
                    if done + len(own) == len(words):  # such as the Ø of wasi-Ø
                        stop = max(
                            n + 1 for n in range(stop - 1, len(parts)) if n < stop or parts[n].isalnum()
                        )
                    return first, stop, own
        return None


def _marks(parts: Sequence[str]) -> str:
    return "".join(part for part in parts if not _IN_WORD.search(part))
