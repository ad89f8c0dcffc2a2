"""Where transcripts differ from what a model heard, and how much likelier the heard words are.

The evidence is that of the speech and that of the other transcripts. No transcript vouches for itself:
each fold is decoded and scored with an LM of the other folds.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from plm.aligning.graph import Spelling, build_graph, frame_costs
from plm.aligning.options import AlignOptions
from plm.aligning.spellings import TokenSpeller
from plm.aligning.viterbi import best_states
from plm.correcting.small_lm import small_lm
from plm.lexicon.entries import Lexicon
from plm.pipeline.decoder import Decoder
from plm.scoring.alignment import align
from plm.text.normalise import Normaliser
from plm.text.tokens import Tokens

FOLDS = 4  # a sentence is in the fold of its number, modulo this

# The whole text is forced on the whole speech, unless the speech is too short for it.
_FORCED = AlignOptions(beam=200, garbage=10, hesitation=0, word_skip=100, sentence_skip=1000)
_UNPLACED_COST = 20.0  # of a word for which there is no room
_ALLOWANCE = 0.75  # nats for each token in a run of words, which raise no doubt
_LM_WORDS = 4000, 16000  # of text, between which its LM's weight rises from 0 to 1; a smaller one misleads
_BAR_NATS, _BAR_QUARTILES = 8.0, 2.0  # their sum is strong doubt; the quartile is the upper one of the doubts
_WEAK_NATS = 12.0  # a model with a higher quartile mishears whole phrases, so its bar rises faster
_CALM_SENTENCES = 8  # with no doubt are counted in that quartile, or one sentence would set its own bar


class Difference(NamedTuple):
    doubt: float
    written: Sequence[str] = ()
    heard: Sequence[str] = ()


class _Forced(NamedTuple):
    spent: np.ndarray  # the cost of all the frames before each
    middles: dict[int, int]  # a frame in each word that has any, by its number


class _Expectation:
    """How likely words are, by a bigram model of some sentences, and by its letters for a word they lack."""

    def __init__(self, sentences: Sequence[Sequence[str]], listed: Collection[str]) -> None:
        self.words = small_lm(sentences, 2)
        size = math.log(1 + sum(map(len, sentences)))
        self.weight = float(np.interp(size, np.log(_LM_WORDS), (0, 1)))
        self._letters = small_lm(map(list, sorted({*listed, *self.words.ids})), 4)

    def __call__(self, words: Sequence[str]) -> float:
        new = [list(word) for word in words if word not in self.words.ids]
        # The model gives <unk> the share of one word, and here it stands for all the others.
        spelt = self._letters.score(new).sum() + len(new) * math.log(len(self.words.ids))
        return float(self.words.score([words])[0] + spelt)


class Comparison:
    """Sets sentences of normalised words against the posteriors of their speech."""

    def __init__(
        self, sentences: Sequence[Sequence[str]], tokens: Tokens, lexicon: Lexicon, normaliser: Normaliser
    ) -> None:
        self._sentences, self._tokens, self._lexicon = sentences, tokens, lexicon
        self._spell = TokenSpeller(tokens, lexicon, normaliser)
        self._spellings = self._spell({word for words in sentences for word in words})

    def targets(self) -> list[list[int]]:
        """Return each sentence's tokens, or none if it has a word that cannot be pronounced."""
        between = [] if self._tokens.boundary is None else [self._tokens.boundary]
        spelt = ([_first_tokens(self._spellings[word]) for word in words] for words in self._sentences)
        return [
            [token for word in words for token in (*between, *word)][len(between) :] if all(words) else []
            for words in spelt
        ]

    def worst(self, opinions: Sequence[Sequence[np.ndarray]]) -> list[Difference]:
        """Return each sentence's worst difference in any opinion, which is one model's posteriors.

        Sentences after the last that has posteriors only add to the LM.
        A doubt of 1 is the bar of that opinion. It is higher for a model that hears badly.
        """
        scaled = []
        for found in self._in_nats(opinions):
            quartile = float(np.quantile([one.doubt for one in found] + [0] * _CALM_SENTENCES, 0.75))
            bar = _BAR_NATS + _BAR_QUARTILES * quartile * max(quartile / _WEAK_NATS, 1)
            scaled.append([one._replace(doubt=one.doubt / bar) for one in found])
        return [max(own, key=lambda one: one.doubt) for own in zip(*scaled, strict=True)]

    def _in_nats(self, opinions: Sequence[Sequence[np.ndarray]]) -> list[list[Difference]]:
        """Return the worst difference of each sentence, for each opinion."""
        sentences, count = self._sentences, len(opinions[0])
        found = [[Difference(0.0)] * count for _ in opinions]
        for fold in range(min(FOLDS, count)):
            numbers = range(fold, count, FOLDS)
            others = [words for number, words in enumerate(sentences) if number % FOLDS != fold]
            own_words = {word for number in numbers for word in sentences[number]}
            expect = _Expectation(others, self._lexicon.keys() - own_words)
            with Decoder(self._tokens, self._lexicon or None, expect.words if others else None) as decoder:
                for posteriors, worst in zip(opinions, found, strict=True):
                    for number in numbers:
                        heard = decoder.plain_words(decoder(posteriors[number]))
                        differences = self._differences(sentences[number], heard, posteriors[number], expect)
                        worst[number] = max([worst[number], *differences], key=lambda one: one.doubt)
        return found

    def _differences(
        self, written: Sequence[str], heard: Sequence[str], posteriors: np.ndarray, expect: _Expectation
    ) -> Iterator[Difference]:
        """Yield each run of words that differ. One with a word that cannot be pronounced is passed over."""
        if list(written) == list(heard):
            return
        spellings = self._spell({*written, *heard})
        mine, theirs = (
            self._force([spellings[word] for word in words], posteriors) for words in (written, heard)
        )
        stop = 0
        for is_same, run in groupby(align(written, heard), lambda pair: pair[0] == pair[1]):
            own, other = ([word for word in side if word] for side in zip(*run, strict=True))
            first, stop = stop, stop + len(own)
            if is_same or not all(spellings[word] for word in (*own, *other)):
                continue
            begin, end = mine.middles.get(first - 1, 0), mine.middles.get(stop, len(posteriors))
            sound = mine.spent[end] - mine.spent[begin] - theirs.spent[end] + theirs.spent[begin]
            sound += _UNPLACED_COST * sum(number not in mine.middles for number in range(first, stop))
            before, after = written[max(first - 1, 0) : first], written[stop : stop + 1]
            language = expect([*before, *other, *after]) - expect([*before, *own, *after])
            size = max(sum(len(_first_tokens(spellings[word])) for word in side) for side in (own, other))
            yield Difference(float(sound + expect.weight * language - _ALLOWANCE * size), own, other)

    def _force(self, words: Sequence[Spelling], posteriors: np.ndarray) -> _Forced:
        text = build_graph([words], self._tokens.blank, _FORCED)
        costs = frame_costs(posteriors, self._tokens, text.labels, _FORCED, self._spell.separators)
        path = best_states(text.graph, costs, _FORCED.beam)
        spent = costs[np.arange(len(path)), text.graph.column[path]].cumsum(dtype=float)
        numbers, firsts, counts = np.unique(text.word[path], return_index=True, return_counts=True)
        middles = zip(numbers.tolist(), (firsts + counts // 2).tolist(), strict=True)
        return _Forced(np.append(0, spent), {number: frame for number, frame in middles if number >= 0})


def _first_tokens(spelling: Spelling) -> list[int]:
    """Follow the first of a word's ways of being said."""
    node, tokens = 0, []
    for begin, end, token in spelling:
        if begin == node:
            node = end
            tokens.append(token)
    return tokens
