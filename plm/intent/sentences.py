"""Typed text as a recogniser would have written it."""

import re

from plm.text.normalise import Normaliser

_NORMALISE = Normaliser("und", word_rules=1)  # a stored model names none, so they may not change
_TAG = re.compile(r"(</?\w+>|\[\w+\])")
_SENTENCE_MARKS = ("<s>", "</s>", "<eps>")
_SPLIT_CLITIC = re.compile(r"(?<=\w) +(?=(?:'(?:s|d|m|ll|re|ve)|n't)(?!\S))")  # a tokeniser's `do n't`


def sentence_words(text: str) -> list[str]:
    """Cut text into words in lower case and NFC, without punctuation.

    Digits and tags such as `<unk>` stay.
    """
    words = []
    for index, part in enumerate(_TAG.split(_SPLIT_CLITIC.sub("", _NORMALISE.fold(text)))):
        if index % 2 == 0:
            words += _NORMALISE(part)
        elif part not in _SENTENCE_MARKS:
            words.append(part)
    return words
