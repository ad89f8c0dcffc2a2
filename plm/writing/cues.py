"""What each decision about a word may look at. No cue holds more than one word."""

from collections.abc import Callable, Sequence

Trait = Callable[[str], str]
Kinds = Sequence[tuple[int, Trait]]  # a word, by its distance from the one in question, and a trait of it


def whole(word: str) -> str:
    return word


def _start(word: str) -> str:
    return word[:3]


def _initial(word: str) -> str:
    return word[:1]


def _ending(word: str) -> str:
    return word[-2:]


def _final(word: str) -> str:
    return word[-1:]


def _length(word: str) -> str:
    return str(min(len(word), 6))


_OF_BOTH_SIDES = [(side, trait) for side in (1, 0) for trait in (whole, _start, _ending, _final, _length)]

BREAK: Kinds = (*_OF_BOTH_SIDES, (-1, whole), (2, whole))
CLAUSE_MARK: Kinds = ((1, whole), (0, whole), (0, _ending))
EDGE: Kinds = ((0, whole), (0, _ending), (0, _final), (0, _length), (1, whole), (1, _initial))
CASE: Kinds = (
    (0, whole),
    (0, _start),
    (0, _ending),
    (0, _final),
    (0, _length),
    (-1, whole),
    (1, whole),
)
# These two are of a sentence's first word and of its last.
_OPENING: Kinds = ((0, whole), (0, _start), (0, _ending), (1, whole), (2, whole))
_CLOSING: Kinds = ((0, whole), (0, _ending))
SENTENCE_MARK: Kinds = (*_OPENING, *_CLOSING)


def word_cues(kinds: Kinds, words: Sequence[str], places: Sequence[int]) -> list[list[str]]:
    """Return a column for each kind, with the cue of the word at each place."""
    padded = ["", "", *words, "", ""]
    return [[trait(padded[place + 2 + offset]) for place in places] for offset, trait in kinds]


def sentence_cues(words: Sequence[str], sentences: Sequence[range]) -> list[list[str]]:
    firsts, lasts = [one[0] for one in sentences], [one[-1] for one in sentences]
    return word_cues(_OPENING, words, firsts) + word_cues(_CLOSING, words, lasts)
