"""The text that was read, as the sentences that a reader may skip and that utterances are cut at."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from plm.annotations.document import Passage
from plm.corpora.bibles.references import count_like_verses
from plm.errors import InputError
from plm.text.markup import HOLE_MARK, Markup
from plm.text.normalise import BIBLE, Normaliser
from plm.text.numbers import spell_numbers

_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal}[\p{Pf}\p{Pe}\"']{0,3})\s+(?![\s\p{Ll}])")
_CLAUSE_END = regex.compile(r"(?<=\p{Terminal_Punctuation}[\p{Pf}\p{Pe}\"']{0,3})\s+")
_LINE_NUMBER = regex.compile(r"(\d{1,3})[.)]?\s+(?=\S)")


class TextError(InputError):
    """The text cannot be aligned. The message names no place, since the aligner was given none."""


class Sentence(NamedTuple):
    passage: Passage
    words: list[str]
    clause_starts: set[int]  # the words that follow punctuation


def split_passages(text: str) -> list[Passage]:
    """Split a text at lines and sentences. Wrapped lines are joined, and line numbers are left out."""
    lines = [line.strip() for line in text.splitlines()]
    numbers = [int(match[1]) for line in lines if (match := _LINE_NUMBER.match(line))]
    numbered = len(numbers) > 2 and count_like_verses(numbers)
    has_capitals = numbered or (any(line[:1].isupper() for line in lines) and not text.lstrip()[:1].islower())
    paragraphs: list[list[str]] = []
    for before, line in pairwise(["", *lines]):
        if numbered and (match := _LINE_NUMBER.match(line)):
            paragraphs.append([line[match.end() :]])
        elif before and has_capitals and line[:1].islower():
            paragraphs[-1].append(line)
        elif line:
            paragraphs.append([line])
    return [Passage(part) for lines in paragraphs for part in _SENTENCE_END.split(" ".join(lines))]


def as_passages(text: str | Iterable[str | Passage]) -> list[Passage]:
    if isinstance(text, str):
        return split_passages(text)
    return [Passage(one) if isinstance(one, str) else one for one in text]


def read_aloud(passages: Sequence[Passage], normaliser: Normaliser, source: str | None) -> list[Sentence]:
    """Normalise the passages that have words, and spell out numbers where the language's are known.

    Speech that is not written out becomes one word, HOLE_MARK. Words in brackets that may be speech stay,
    since the audio will tell.
    """
    normaliser, sentences = normaliser.for_source(source), []
    markup = Markup((passage.text for passage in passages), normaliser)
    for passage in passages:
        words: list[str] = []
        starts = set()
        pieces = (
            [passage.text] if source == BIBLE else markup.read(passage.text).pieces
        )  # a Bible has no tags
        for number, piece in enumerate(pieces):
            if number and words[-1:] != [HOLE_MARK]:
                words.append(HOLE_MARK)
            for clause in _CLAUSE_END.split(normaliser.unquoted(piece)):
                starts.add(len(words))
                words += spell_numbers(" ".join(normaliser(clause)), normaliser.lang).split()
        if words:
            sentences.append(Sentence(passage, words, starts))
    return sentences
