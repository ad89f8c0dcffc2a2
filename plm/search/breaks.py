"""Where words may break between tokens."""

from collections.abc import Sequence

import numpy as np
import regex

from plm.jit import inline
from plm.lattice.lattice import Label
from plm.text.tokens import Tokens

# A token's role is a sum of these.
UNUSED = 0  # it counts as a blank
USED = 1
STARTS = 2  # a space comes before it
ENDS = 4  # a space comes after it
SPACE = 8  # it writes nothing but that space
LOOSE_START = 16  # a word may break before it, though no space is written
LOOSE_END = 32  # or after it, before a token that SPEAKS
SPEAKS = 64  # it has units
ALONE = 128  # no LM can judge a loose break here, so it is always made, except inside a word given by name

_HAN = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_UNSPACED = rf"{_HAN}|\p{{Line_Break=Complex_Context}}"
_WIDE_MARK = r"[\u3000-\u303f\uff00-\uffef]"
_CLOSING_MARK = regex.compile(r"[\p{Terminal_Punctuation}…]+")
_FIRST_BYTE = "[\udce3-\udce9]"  # of a Chinese or Japanese character


def is_unspaced(words: Sequence[str]) -> bool:
    """Tell whether most of the words are in a script that has no spaces."""
    return 2 * sum(map(bool, map(regex.compile(_UNSPACED).match, words))) > len(words)


class Breaks:
    """Each token's role, and the boundary token that the search may overrule, or -1.

    `units` are each token's. A search is `guided` if it has a lexicon or an LM of words to find breaks by.
    If the boundary `divides_phrases` in a script without spaces, it counts as a piece that writes a space.
    """

    def __init__(
        self, tokens: Tokens, units: Sequence[Sequence[int]], *, guided: bool, divides_phrases: bool
    ) -> None:
        script, texts = _UNSPACED if guided else _HAN, tokens.texts
        first = regex.compile(f"{script}|{_FIRST_BYTE}").match
        last = regex.compile(f"{script}|{_WIDE_MARK}").match
        words = [text for text in texts if text.strip()]
        marks_ends = sum(text[-1] == " " for text in words) > sum(text[0] == " " for text in words)
        has_unspaced = not marks_ends and any(first(text.lstrip()) for text in words)
        is_boundary = tokens.boundary is not None and not (divides_phrases and has_unspaced)
        self.boundary = tokens.boundary if tokens.boundary is not None and is_boundary else -1
        self.attaches = has_unspaced and not is_boundary  # words that no space divides are written together
        # A segment may begin inside a word, or with the last word's punctuation.
        self._starts_are_marked = self.attaches or (tokens.are_pieces and not marks_ends)
        anywhere = guided and tokens.boundary is None and not tokens.are_pieces
        roles = []
        for text, own in zip(texts, units, strict=True):
            role = USED | (SPEAKS if own else 0) if text else UNUSED
            if text.isspace():
                role |= SPACE | (ENDS if marks_ends else STARTS)
            elif text:
                role |= (STARTS if text[0] == " " else 0) | (ENDS if text[-1] == " " else 0)
                if is_boundary or (own and (anywhere or (self.attaches and first(text)))):
                    role |= LOOSE_START
                if anywhere or (self.attaches and last(text[-1])):
                    role |= LOOSE_END
                if self.attaches and not guided:
                    role |= ALONE
            roles.append(role)
        self.roles = np.array(roles, np.uint8)
        self._roles, self._marks_ends = roles, marks_ends
        self.are_unmarked = anywhere or (
            guided and self.attaches and 2 * sum(map(bool, map(first, words))) > len(words)
        )

    def is_attached(self, token: int) -> bool:
        """Tell whether a word that begins with `token` is written with no space before it."""
        return self._starts_are_marked and not self._roles[token] & STARTS

    def opening(self, label: Label, last: int, completes: bool) -> Label:
        """Return a segment's first word as it is written after `last`, the token before the pause.

        It `completes` the word before the pause if the lexicon has the two only as one.
        """
        if self._roles[last] & (SPACE | ENDS):
            return label._replace(attached=False)
        if completes and not self._starts_are_marked:
            return label._replace(attached=True)
        if self.boundary >= 0:  # a pause divides letters, but a model may write a full stop late
            return label._replace(attached=_CLOSING_MARK.fullmatch(label.word) is not None)
        return label._replace(attached=True) if self._marks_ends else label

    def cut(self, tokens: Sequence[int]) -> list[tuple[int, int, tuple[int, ...]]]:
        """Cut tokens into words with no LM's help. Return each one's first place, stop and tokens."""
        words: list[tuple[int, int, tuple[int, ...]]] = []
        own: list[int] = []
        first = stop = 0
        last, has_units = UNUSED, False
        for place, token in enumerate([*tokens, None]):
            if not (role := STARTS | SPACE if token is None else self._roles[token]):
                continue
            if role & STARTS or last & ENDS or (role & ALONE and has_units and is_loose.py_func(last, role)):
                if stop > first:
                    words.append((first, stop, tuple(own)))
                own, first, stop, has_units = [], 0, 0, False
            own.append(token or 0)
            if not role & SPACE:
                first, stop = first if stop else place, place + 1
            last, has_units = role, has_units or bool(role & SPEAKS)
        return words


@inline
def is_loose(last: int, role: int) -> bool:
    """Tell whether a word may break between tokens of these roles, with no space written."""
    return role & LOOSE_START != 0 or (last & LOOSE_END != 0 and role & SPEAKS != 0)


@inline
def may_follow(last: int, role: int, is_break: bool) -> bool:
    """Tell whether a token may follow another, with a word break between them or with none."""
    if role & STARTS or last & ENDS:
        return is_break
    return not is_break or (last & SPACE == 0 and is_loose(last, role))
