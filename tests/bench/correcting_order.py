"""Simulate a round of corrections in the order of `plm next`, beside random order.

A quick head learns the first minutes and drafts a pool. The chosen drafts get their true text, and the head,
the lexicon and a word trigram learn from them. Dev is small, so more speech outside the pool is scored too.

Example: python -m tests.bench.correcting_order exp/mboshi --seeds 3
"""

import argparse
import copy
import random
from collections import Counter
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from plm.acoustic.quick_head import QuickHead
from plm.annotations.document import Segment
from plm.correcting.ranking import by_worth
from plm.correcting.small_lm import small_lm
from plm.pipeline.decoder import Decoder
from plm.scoring.alignment import edit_errors
from plm.text.normalise import Normaliser
from tests.bench.stored_speech import read_speech

FIRST_EPOCHS, FURTHER_EPOCHS = 7, 3
MORE_SCORED = 600  # utterances
COLUMNS = "dev WER, WER with more speech, token error, minutes, words"


def first(utterances, size, budget):
    utterances = list(utterances)
    return utterances[: sum(total <= budget for total in accumulate(map(size, utterances)))]


class Round:
    """A model of the first minutes, and its drafts of the rest."""

    def __init__(self, speech, seed, minutes, pool_minutes):
        self.speech, order = speech, random.Random(seed).sample(speech.train, len(speech.train))
        self.known = first(order, lambda one: one.seconds, 60 * minutes)
        self.pool = first(order[len(self.known) :], lambda one: one.seconds, 60 * pool_minutes)
        self.scored = speech.dev + order[len(self.known) + len(self.pool) :][:MORE_SCORED]
        self.head = QuickHead(order[0].frames.shape[1], speech.tokens, seed)
        self._learn(self.head, self.known, FIRST_EPOCHS)
        heard = self._decode(self.head, self.known, self.pool)[1]
        self.drafts = [
            Segment(0, one.seconds, result.text, tuple(result.words), checked=False)
            for one, result in zip(self.pool, heard, strict=True)
        ]

    @staticmethod
    def _learn(head, utterances, epochs):
        head.learn([one.frames for one in utterances], [one.target for one in utterances], epochs)

    def _decode(self, head, known, utterances):
        lexicon = {word: self.speech.lexicon[word] for one in known for word in one.words}
        decoder = Decoder(self.speech.tokens, lexicon, small_lm((one.words for one in known), 3))
        posteriors = head.posteriors([one.frames for one in utterances])
        return posteriors, decoder.decode_batch(posteriors)

    def ranked(self):
        seen = Counter(word for one in self.known for word in one.words)
        return [self.pool[number] for number, _ in by_worth(self.drafts, seen, Normaliser("und"))]

    def after(self, corrected):
        """Train further, and return the COLUMNS."""
        head, dev, blank = copy.deepcopy(self.head), len(self.speech.dev), self.speech.tokens.blank
        self._learn(head, known := self.known + corrected, FURTHER_EPOCHS)
        posteriors, results = self._decode(head, known, self.scored)
        paths = [[t for t, _ in groupby(one.argmax(1).tolist()) if t != blank] for one in posteriors]
        said, heard = [one.words for one in self.scored], [one.text.split() for one in results]
        return (
            _rate(said[:dev], heard[:dev]),
            _rate(said, heard),
            _rate([one.target for one in self.scored], paths),
            sum(one.seconds for one in corrected) / 60,
            sum(len(one.words) for one in corrected),
        )


def _rate(references, hypotheses):
    return 100 * sum(map(edit_errors, references, hypotheses)) / sum(map(len, references))


def choices(trial, minutes):
    chance, ranked = first(trial.pool, lambda one: one.seconds, 60 * minutes), trial.ranked()
    return {
        "Random": chance,
        "Ranked, as many minutes": first(ranked, lambda one: one.seconds, 60 * minutes),
        "Ranked, as many words": first(
            ranked, lambda one: len(one.words), sum(len(one.words) for one in chance)
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("exp", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--minutes", type=float, nargs=3, default=[10, 80, 10], help="first, pool, corrected")
    args = parser.parse_args()
    speech, results = read_speech(args.exp), {}
    print(COLUMNS)
    for seed in range(args.seeds):
        trial = Round(speech, seed, *args.minutes[:2])
        for name, corrected in choices(trial, args.minutes[2]).items():
            results.setdefault(name, []).append(trial.after(corrected))
            print(f"seed {seed}, {name}:", np.round(results[name][-1], 1), flush=True)
    for name, rows in results.items():
        print(f"{name}:", np.mean(rows, 0).round(1))


if __name__ == "__main__":
    main()
