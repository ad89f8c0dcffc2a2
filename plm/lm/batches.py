"""Training batches with no padding: rows of equal length, cut from a stream of shuffled sentences."""

import math

import numpy as np

from plm.lm.options import Plan
from plm.lm.text import END_WORD, PhoneText, ranges
from plm.lm.weights import BOUNDARY_ID, END_ID

ROWS = 32
ROW_LENGTH = 64
EPOCH_SYMBOLS = 1_000_000  # an epoch is a stretch between checkpoints, whatever the text's size


class Batches:
    """An epoch's batches depend on its index alone, so a run can resume at any epoch."""

    def __init__(self, text: PhoneText, plan: Plan) -> None:
        self._text, self._plan = text, plan
        self._starts = text.sentence_starts
        self._unseen = text.unseen_words()
        self._visits = math.ceil(plan.passes * text.num_sentences)
        self.epochs = min(max(round(plan.symbols / EPOCH_SYMBOLS), 1), self._visits)

    def __call__(self, epoch: int) -> list[np.ndarray]:
        """Arrays of [ROW_LENGTH + 1, rows] symbol ids. A row starts before a word, from a zero state."""
        rng = np.random.default_rng([self._plan.seed, 0, epoch])
        sentences = self._sentences(epoch)
        starts = self._starts[sentences]
        words = self._text.words[ranges(starts, self._starts[sentences + 1] - starts)]
        swapped = (rng.random(len(words)) < self._plan.swap) & (words != END_WORD)
        words[swapped] = rng.choice(self._unseen, np.count_nonzero(swapped))
        stream = np.r_[END_ID, self._text.spell(words, rng)]

        gaps = np.flatnonzero(np.isin(stream, (END_ID, BOUNDARY_ID)))
        cuts = gaps[np.searchsorted(gaps, np.arange(0, len(stream) - 1, ROW_LENGTH), side="right") - 1]
        rows = stream[1:].take(rng.permutation(cuts) + np.arange(-1, ROW_LENGTH)[:, None], mode="wrap")
        # oneDNN builds a kernel for each shape, so the last batch is filled up with the first rows.
        count = math.ceil(len(cuts) / ROWS)
        return np.split(rows.take(np.arange(count * ROWS), axis=1, mode="wrap"), count, axis=1)

    def _sentences(self, epoch: int) -> np.ndarray:
        """The epoch's part of a sequence of passes, each of which visits every sentence once."""
        size = len(self._starts) - 1
        start, stop = (self._visits * index // self.epochs for index in (epoch, epoch + 1))
        passes = [
            np.random.default_rng([self._plan.seed, 1, index]).permutation(size)
            for index in range(start // size, math.ceil(stop / size))
        ]
        return np.concatenate(passes)[start % size :][: stop - start]
