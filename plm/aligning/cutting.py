"""From the best path to timed words, and from those to utterances with a measure of doubt."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from plm.aligning.alignment import (
    DOUBTFUL,
    NOT_SAID,
    SCRAP,
    TOO_LONG,
    UNPRONOUNCEABLE,
    AlignedWord,
    Phone,
    Utterance,
)
from plm.aligning.graph import GARBAGE, TextGraph
from plm.aligning.options import AlignOptions
from plm.aligning.script import Sentence
from plm.text.tokens import Tokens

_LAST_PHONE_SECONDS = 0.08  # CTC marks a phone with a spike, so a word lasts a little past its last
_LONG_PAUSE_SECONDS = 3.0  # perhaps music; no utterance spans one
_PUNCTUATION_SECONDS = 0.3  # what punctuation adds to a pause as a place to cut
_FEWEST_PHONES = 8  # fewer can be found in any speech
_ALLOWANCE = 1.5  # the cost for each phone that raises no doubt


class Cutter:
    def __init__(
        self, text: TextGraph, path: np.ndarray, costs: np.ndarray, tokens: Tokens,
        frame_seconds: float, span: tuple[float, float], options: AlignOptions,
    ) -> None:  # fmt: skip
        self._tokens, self._step, self._options = tokens, frame_seconds, options
        self._offset, self._last = span[0], math.floor(1000 * span[1] + 1e-6) / 1000
        column, word = text.graph.column[path], text.word[path]
        self._path, self._label = path, text.labels[column]
        spent = costs[np.arange(len(path)), column] - options.hesitation * (self._label == tokens.blank)
        self._spent = np.concatenate(([0], np.cumsum(spent)))
        garbage = (self._label == GARBAGE) & (costs[:, 1] > 0)
        speech = garbage | ((self._label >= 0) & (self._label != tokens.blank))
        self._speech = np.flatnonzero(speech)
        self._strays = np.concatenate(([0], np.cumsum(garbage)))
        inside = np.flatnonzero(speech & (word >= 0))
        numbers, firsts = np.unique(word[inside], return_index=True)
        self._frames = dict(zip(numbers.tolist(), np.split(inside, firsts[1:]), strict=False))  # by word

    def utterances(self, sentences: Sequence[Sentence], unspelt: set[str]) -> Iterator[Utterance]:
        first = 0
        for sentence in sentences:
            # A number that took no speech, such as a verse's, was not meant to be read.
            numbers = [
                n for n, word in enumerate(sentence.words, first) if n in self._frames or word not in unspelt
            ]
            found = {n: self._word(sentence.words[n - first], n) for n in numbers if n in self._frames}
            for part in self._parts(numbers, found, {first + n for n in sentence.clause_starts}):
                words = tuple(found[n] for n in part if n in found)
                said = [n for n in part if n in found]
                begin, end = self._span(said) if said else (self._offset, self._offset)
                doubt = self._doubt(part, found)
                faults = {
                    NOT_SAID: not said,
                    UNPRONOUNCEABLE: not all(word.phones for word in words),
                    DOUBTFUL: doubt > self._options.max_doubt,
                    SCRAP: len(part) < len(numbers) and sum(len(w.phones) for w in words) < _FEWEST_PHONES,
                    TOO_LONG: end - begin > self._options.max_seconds,
                }
                text = " ".join([sentence.words[n - first] for n in part] or sentence.words)
                fault = next((fault for fault, holds in faults.items() if holds), "")
                yield Utterance(text, begin, end, doubt, fault, sentence.passage, words)
            first += len(sentence.words)

    def _seconds(self, frame: float) -> float:
        return min(round(self._offset + float(frame) * self._step, 3), self._last)

    def _neighbours(self, first: int, last: int) -> tuple[float, float]:
        """Where the speech before one frame ends, and where that after another begins."""
        before, after = np.searchsorted(self._speech, (first, last + 1))
        return (
            self._speech[before - 1] + 1 if before else -math.inf,
            self._speech[after] if after < len(self._speech) else math.inf,
        )

    def _end(self, number: int) -> float:
        last = self._frames[number][-1]
        following = self._neighbours(last, last)[1]
        return min(last + 1 + _LAST_PHONE_SECONDS / self._step, following, len(self._path))

    def _word(self, word: str, number: int) -> AlignedWord:
        frames = self._frames[number]
        begin, end = self._seconds(frames[0]), self._seconds(self._end(number))
        if self._label[frames[0]] == GARBAGE:
            return AlignedWord(word, begin, end, 0.0, ())
        starts = frames[np.diff(self._path[frames], prepend=-1) != 0]
        times = pairwise([*map(self._seconds, starts), end])
        phones = tuple(Phone(self._tokens.symbols[self._label[at]], *next(times)) for at in starts)
        cost = self._spent[frames[-1] + 1] - self._spent[frames[0]]
        return AlignedWord(word, begin, end, round(math.exp(-cost / len(phones)), 3), phones)

    def _span(self, said: Sequence[int]) -> tuple[float, float]:
        """The words' own times, with up to half of the pause on each side."""
        first, last = self._frames[said[0]][0], self._frames[said[-1]][-1]
        before, after = self._neighbours(first, last)
        tail, margin = _LAST_PHONE_SECONDS / self._step, self._options.margin / self._step
        end = self._end(said[-1])
        begin = max((min(before + tail, first) + first) / 2, first - margin, 0)
        return self._seconds(begin), self._seconds(min((end + after) / 2, end + margin, len(self._path)))

    def _parts(
        self, numbers: list[int], found: dict[int, AlignedWord], clause_starts: set[int]
    ) -> Iterator[list[int]]:
        """Cut round words with no pronunciation, at long pauses, then at the best pauses until all fit."""
        said = [(place, n) for place, n in enumerate(numbers) if n in found]
        cuts = [0]  # places in `said`
        worth = np.zeros(len(said))  # of a cut before each
        for at, ((_, a), (_, b)) in enumerate(pairwise(said), 1):
            pause = found[b].begin - found[a].end
            worth[at] = pause + _PUNCTUATION_SECONDS * (b in clause_starts)
            if pause > _LONG_PAUSE_SECONDS or not (found[a].phones and found[b].phones):
                cuts.append(at)
        waiting = list(pairwise([*cuts, len(said)]))[::-1]
        while waiting:
            low, high = waiting.pop()
            begin, end = self._span([said[low][1], said[high - 1][1]]) if said else (0, 0)
            if end - begin > self._options.max_seconds and high - low > 1:
                edge = max(1, (high - low) // 5)  # neither part is a scrap
                cut = low + edge + int(np.argmax(worth[low + edge : high - edge + 1]))
                waiting += [(cut, high), (low, cut)]
            else:
                yield numbers[said[low][0] if low else 0 : said[high][0] if high < len(said) else None]

    def _doubt(self, part: Sequence[int], found: dict[int, AlignedWord]) -> float:
        """The cost of the worst run of words, less an allowance for each phone in it."""
        worst = run = 0.0
        previous = None  # the frame after the last word
        for number in part:
            if number not in found:
                run += self._options.word_skip + self._options.interruption
            else:
                frames = self._frames[number]
                begin, previous = frames[0] if previous is None else previous, frames[-1] + 1
                run += self._spent[previous] - self._spent[begin] - _ALLOWANCE * len(found[number].phones)
                run += self._options.interruption * (self._strays[frames[0]] > self._strays[begin])
            worst, run = max(worst, run), max(run, 0)
        return round(float(worst), 2)
