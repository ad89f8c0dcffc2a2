"""Aligning with a weak acoustic model, whose high doubts say more about it than about the text."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from plm.acoustic.interface import Acoustic
from plm.acoustic.posteriors import log_softmax
from plm.aligning.batch import Aligned
from plm.aligning.cutting import DOUBTFUL
from plm.corpora.corpus import Record


class EagerModel:
    """On speech that it does not know, a model gives the blank so much that the aligner skips whole verses.

    It also hears boundaries inside words, so these count as blanks. Both lose `penalty` nats.
    """

    def __init__(self, model: Acoustic, penalty: float) -> None:
        self._model, self._penalty, self.tokens = model, penalty, model.tokens
        self.sample_rate, self.frame_seconds = model.sample_rate, model.frame_seconds

    def posteriors(self, utterances: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        blank, boundary = self.tokens.blank, self.tokens.boundary
        silent = [blank] if boundary is None else [blank, boundary]
        for key, heard in self._model.posteriors(utterances):
            scores = heard.astype(np.float32)
            scores[:, silent] -= self._penalty
            scores[:, blank] = np.logaddexp.reduce(scores[:, silent], axis=1)
            yield key, log_softmax(scores)


def drop_incomplete(result: Aligned) -> Aligned:
    """Drop the utterances with a word that was not found, which a lenient limit on doubt lets through."""
    return drop(result, DOUBTFUL, lambda one: len(one["alignment"]["word"]) != len(one["text"].split()))


def drop(result: Aligned, reason: str, is_unfit: Callable[[Record], bool]) -> Aligned:
    kept = []
    for one in result["kept"]:
        if not is_unfit(one):
            kept.append(one)
            continue
        place = one["id"], one["recording_id"], one["custom"].get("verse", "")
        times = one["start"], round(one["start"] + one["duration"], 3)
        result["dropped"].append([*place, *times, one["custom"]["doubt"], reason, one["text"]])
    result["kept"] = kept
    return result
