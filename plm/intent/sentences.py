"""Typed text as a recogniser would have written it."""

import re

from plm.text.normalise import Normaliser

WORD_RULES = 2

_NORMALISERS = {1: Normaliser("und", word_rules=1), 2: Normaliser("und", word_rules=2)}
_TAG = re.compile(r"(</?\w+>|\[\w+\])")
_SENTENCE_MARKS = ("<s>", "</s>", "<eps>")
_SPLIT_CLITIC = re.compile(r"(?<=\w) +(?=(?:'(?:s|d|m|ll|re|ve)|n't)(?!\S))")  # a tokeniser's `do n't`


def sentence_words(text: str, word_rules: int = WORD_RULES) -> list[str]:
    """Cut text into words in lower case and NFC, without punctuation.

    Digits and tags such as `<unk>` stay.
    """
    words, normalise = [], _NORMALISERS[word_rules]
    for index, part in enumerate(_TAG.split(_SPLIT_CLITIC.sub("", normalise.fold(text)))):
        if index % 2 == 0:
            words += normalise(part)
        elif part not in _SENTENCE_MARKS:
            words.append(part)
    return words
