"""Finding a segment's timed words in its text, which may have capitals, punctuation and other spellings."""

import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from plm.annotations.document import Segment
from plm.annotations.tiers import Annotation
from plm.text.unspaced import has_unspaced

_MOST_LETTERS = 2000  # that are compared if they differ
_ALIKE = 0.7  # the share of the letters that must match


def timed_pieces(segment: Segment) -> list[Annotation]:
    """Cut the segment's text before each timed word. If the words are not the text's, it stays whole.

    A piece ends with its space, if it has one.
    """
    text, words = " ".join(segment.text.split()) + " ", segment.words
    if not (starts := word_starts(text, [word.word for word in words])):
        return [Annotation(segment.begin, segment.end, text)]
    return [
        Annotation(words[first].begin, words[stop - 1].end, text[begin:end])
        for (first, begin), (stop, end) in pairwise([*starts.items(), (len(words), len(text))])
    ]


def word_starts(text: str, words: Sequence[str]) -> dict[int, int]:
    """Return where in the text a word starts, by its index, with any marks that open it.

    A word whose start is not found, or lies inside another's form, is left out. So are all, if they are not
    the text's.
    """
    letters = [(place, letter) for place, one in enumerate(text) for letter in _letters(one)]
    spelt = list(map(_letters, words))
    written, said = "".join(letter for _, letter in letters), "".join(spelt)
    if written == said:
        blocks = [(0, 0, len(said))]
    elif max(len(written), len(said)) > _MOST_LETTERS:
        return {}
    else:
        blocks = list(SequenceMatcher(None, said, written, autojunk=False).get_matching_blocks())
    matched = {ours + n: theirs + n for ours, theirs, length in blocks for n in range(length)}
    if not said or 2 * len(matched) < _ALIKE * (len(said) + len(written)):
        return {}
    starts = {0: 0}
    for number, first in enumerate(accumulate(map(len, spelt[:-1])), 1):
        letter = matched.get(first, matched.get(first - 1, len(letters)) + 1)
        if spelt[number] and 0 < letter < len(letters):
            before, place = letters[letter - 1][0], letters[letter][0]
            if (space := text.rfind(" ", before, place)) >= 0:
                place = space + 1
            if (space >= 0 or has_unspaced(words[number])) and place > next(reversed(starts.values())):
                starts[number] = place
    return starts


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))
