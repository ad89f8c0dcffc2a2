"""A language model of a few transcripts, made in memory."""

from collections.abc import Iterable, Sequence

import numpy as np

from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, BackoffModel


def small_lm(sentences: Iterable[Sequence[str]], order: int) -> BackoffModel:
    numbers = {word: number for number, word in enumerate(SPECIAL_WORDS)}
    ids: list[int] = []
    for words in sentences:
        ids += [numbers.setdefault(word, len(numbers)) for word in words if word not in SPECIAL_WORDS]
        ids.append(EOS)
    return model_from_ids(np.array(ids or [EOS]), list(numbers), order)
