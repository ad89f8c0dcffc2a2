"""Training batches with no padding: rows of equal length, cut from a stream of shuffled sentences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.arrays import ranges
from plm.lm.options import PRESETS
from plm.lm.plan import TrainingPlan
from plm.lm.text import END_WORD, PhoneText
from plm.lm.weights import BOUNDARY_ID, END_ID

ROWS = 32
LONG_RUN = 3_000_000  # symbols; it has steps to spare, so a large model, slow to update, takes twice the rows
ROW_LENGTH = 64
EPOCH_SYMBOLS = 1_000_000  # an epoch is a stretch between checkpoints, whatever the text's size


class Batch(NamedTuple):
    ids: np.ndarray  # [ROW_LENGTH + 1, rows]. A row starts before a word, from a zero state
    languages: np.ndarray  # [rows]: the text that each row is from


class Batches:
    """Makes each epoch's batches. They depend on its index alone, so a run can resume at any epoch."""

    def __init__(
        self, texts: Sequence[PhoneText], plans: Sequence[TrainingPlan], *, min_epochs: int = 1
    ) -> None:
        self._sources = [_Source(text, plan) for text, plan in zip(texts, plans, strict=True)]
        self._seed = plans[0].seed
        symbols = sum(plan.symbols for plan in plans)
        self._rows = ROWS * (2 if plans[0].units >= PRESETS["large"] and symbols > LONG_RUN else 1)
        epochs = max(round(symbols / EPOCH_SYMBOLS), min(min_epochs, symbols // (self._rows * ROW_LENGTH)), 1)
        self.epochs = min(epochs, max(source.visits for source in self._sources))

    def __call__(self, epoch: int) -> list[Batch]:
        rng = np.random.default_rng([self._seed, 0, epoch])
        parts = [source.rows(epoch, self.epochs, rng) for source in self._sources]
        rows = np.hstack(parts)
        languages = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        # oneDNN builds a kernel for each shape, so the last batch is filled up with the first rows.
        count = math.ceil(len(languages) / self._rows)
        order = np.resize(rng.permutation(len(languages)), (count, self._rows))
        return [Batch(rows[:, chosen], languages[chosen]) for chosen in order]


class _Source:
    def __init__(self, text: PhoneText, plan: TrainingPlan) -> None:
        self._text, self._plan = text, plan
        self._starts = text.sentence_starts
        self._unseen = text.unseen_words()
        self._chances = np.full(len(text.first_variant) - 1, plan.swap)  # that each word gives way
        self._shares = None  # of the words that take its place
        if text.stand_ins is not None and plan.swap:
            # Every word gives up as many of its occurrences, so new words come where rare ones did.
            counts = text.word_counts()
            self._chances = plan.swap * text.num_words / np.count_nonzero(counts[1:]) / np.maximum(counts, 1)
            self._shares = text.stand_ins[self._unseen] / text.stand_ins.sum()
        self.visits = math.ceil(plan.passes * text.num_sentences)

    def rows(self, epoch: int, epochs: int, rng: np.random.Generator) -> np.ndarray:
        start, stop = (self.visits * index // epochs for index in (epoch, epoch + 1))
        if start == stop:
            return np.zeros((ROW_LENGTH + 1, 0), self._text.spellings.dtype)
        sentences = self._sentences(start, stop)
        starts = self._starts[sentences]
        words = self._text.words[ranges(starts, self._starts[sentences + 1] - starts)]
        swapped = (rng.random(len(words)) < self._chances[words]) & (words != END_WORD)
        words[swapped] = rng.choice(self._unseen, np.count_nonzero(swapped), p=self._shares)
        stream = np.r_[END_ID, self._text.spell(words, rng)]

        gaps = np.flatnonzero(np.isin(stream, (END_ID, BOUNDARY_ID)))
        cuts = gaps[np.searchsorted(gaps, np.arange(0, len(stream) - 1, ROW_LENGTH), side="right") - 1]
        return stream[1:].take(cuts + np.arange(-1, ROW_LENGTH)[:, None], mode="wrap")

    def _sentences(self, start: int, stop: int) -> np.ndarray:
        """Return the sentences of visits `start` to `stop`, in a series of shuffled passes over the text."""
        size = len(self._starts) - 1
        passes = [
            np.random.default_rng([self._plan.seed, 1, index]).permutation(size)
            for index in range(start // size, math.ceil(stop / size))
        ]
        return np.concatenate(passes)[start % size :][: stop - start]
