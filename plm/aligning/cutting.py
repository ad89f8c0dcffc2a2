"""From the best path to timed words, and from those to utterances with a measure of doubt."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from plm.aligning.edges import Spike, find_edges
from plm.aligning.graph import FEWEST_PHONES, GARBAGE, TextGraph
from plm.aligning.options import AlignOptions
from plm.aligning.script import Sentence
from plm.aligning.spectra import Spectra
from plm.annotations.document import Segment
from plm.lattice.word import Phone, Word
from plm.text.markup import HOLE, HOLE_MARK
from plm.text.tokens import Tokens

# Why an utterance is of no use for training.
NOT_SAID = "not found in the audio"
DOUBTFUL = "the audio and the text differ"
UNPRONOUNCEABLE = "a number, or a word with no pronunciation"
SCRAP = "a part of a sentence too short to check"
TOO_LONG = "too long, with no place to cut"

_LAST_PHONE_SECONDS = 0.08  # with no sound to go by, a word lasts this long after its last spike
_LONG_PAUSE_SECONDS = 3.0  # perhaps music; no utterance spans one
_CLEAR_PAUSE_SECONDS = 0.5  # a shorter one may lie inside a number
_PUNCTUATION_SECONDS = 0.3  # what punctuation adds to a pause as a place to cut
_ALLOWANCE = 1.5  # the cost for each phone that raises no doubt


class Cutter:
    def __init__(
        self, text: TextGraph, path: np.ndarray, costs: np.ndarray, tokens: Tokens,
        frame_seconds: float, span: tuple[float, float], options: AlignOptions, spectra: Spectra | None,
    ) -> None:  # fmt: skip
        self._spectra = spectra
        self._tokens, self._step, self._options = tokens, frame_seconds, options
        self._offset, self._last = span[0], math.floor(1000 * span[1] + 1e-6) / 1000
        column, word = text.graph.column[path], text.word[path]
        self._path, self._label = path, text.labels[column]
        spent = costs[np.arange(len(path)), column] - options.hesitation * (self._label == tokens.blank)
        self._spent = np.concatenate(([0], np.cumsum(spent)))
        garbage = (self._label == GARBAGE) & (costs[:, 1] > 0)
        speech = garbage | ((self._label >= 0) & (self._label != tokens.blank))
        self._speech = np.flatnonzero(speech)
        self._strays = np.flatnonzero(garbage)
        inside = np.flatnonzero(speech & (word >= 0))
        numbers, firsts = np.unique(word[inside], return_index=True)
        self._frames = dict(zip(numbers.tolist(), np.split(inside, firsts[1:]), strict=False))  # by word
        self._edges: dict[
            int, np.ndarray
        ] = {}  # by word: where each phone begins, and the last ends, in frames
        self._timed: list[int] = []  # those words, in order

    def utterances(self, sentences: Sequence[Sentence], unspelt: set[str]) -> Iterator[Segment]:
        """Yield all the text, in order. Words are known by their numbers in the whole of it."""
        words = [word for sentence in sentences for word in sentence.words]
        is_spelt = [word not in unspelt for word in words]
        sentence_of = [place for place, sentence in enumerate(sentences) for _ in sentence.words]
        unplaced = self._place_unspelt(is_spelt, sentence_of)
        self._time_words(is_spelt)
        first = 0
        for sentence in sentences:
            numbers = range(first, first + len(sentence.words))
            found = {n: self._word(words[n], n) for n in numbers if n in self._frames}
            # A number that had no speech to take, such as a verse's, was not meant to be read.
            meant = sum(is_spelt[n] or n in found or n in unplaced for n in numbers)
            clause_starts = {first + n for n in sentence.clause_starts}
            torn = self._options.torn_sentence if self._is_torn(found) else 0.0
            # Each word with no pronunciation stands alone.
            runs = [list(run) for _, run in groupby(numbers, key=lambda n: None if is_spelt[n] else n)]
            for run in runs if found else [list(numbers)]:
                for part in self._parts(run, found, clause_starts):
                    utterance = self._utterance(part, found, is_whole=len(part) >= meant, torn=torn)
                    fault = UNPRONOUNCEABLE if unplaced.issuperset(part) else utterance.fault
                    fault = HOLE if any(words[n] == HOLE_MARK for n in part) else fault
                    text = " ".join(words[n] for n in part)
                    yield replace(utterance, text=text, fault=fault, passage=sentence.passage)
            first = numbers.stop

    def _is_torn(self, found: dict[int, Word]) -> bool:
        """Tell whether a long pause in a sentence holds speech, which may be that of a misplaced part."""
        return any(
            found[b].begin - found[a].end > _LONG_PAUSE_SECONDS
            and np.ptp(np.searchsorted(self._strays, (self._frames[a][-1], self._frames[b][0])))
            for a, b in pairwise(found)
        )

    def _utterance(
        self, part: Sequence[int], found: dict[int, Word], *, is_whole: bool, torn: float
    ) -> Segment:
        said, doubt = [n for n in part if n in found], self._doubt(part, found) + torn
        if not said:
            return Segment(0.0, 0.0, timed=False, doubt=doubt, fault=NOT_SAID)
        words, (begin, end) = tuple(found[n] for n in said), self._span(said)
        faults = {
            UNPRONOUNCEABLE: not all(word.phones for word in words),
            DOUBTFUL: doubt > self._options.max_doubt,
            SCRAP: not is_whole and sum(len(word.phones) for word in words) < FEWEST_PHONES,
            TOO_LONG: end - begin > self._options.max_seconds,
        }
        fault = next((fault for fault, holds in faults.items() if holds), "")
        return Segment(begin, end, words=words, doubt=doubt, fault=fault)

    def _place_unspelt(self, is_spelt: Sequence[bool], sentence_of: Sequence[int]) -> set[int]:
        """Give the words with no pronunciation their frames, and return those that had speech but got none.

        Such a word matches any speech, so the path says nothing of where it ends and the next begins.
        Only the found words on either side, and the pauses between those, can tell.
        """
        self._frames = {n: frames for n, frames in self._frames.items() if is_spelt[n]}
        unplaced: set[int] = set()
        for before, after in pairwise([-1, *self._frames, len(is_spelt)]):
            between = range(before + 1, after)
            if not (unspelt := [n for n in between if not is_spelt[n]]):
                continue
            low = self._frames[before][-1] if before >= 0 else -math.inf
            high = self._frames[after][0] if after < len(is_spelt) else math.inf
            speech = self._speech[slice(*np.searchsorted(self._speech, (low + 1, high)))]
            if not len(speech):
                continue
            shares: list[np.ndarray] = []
            if len(unspelt) == len(between):  # or else the speech may be that of a word that was not found
                own = [
                    0 <= n < len(is_spelt) and sentence_of[n] == sentence_of[unspelt[0]]
                    for n in (before, after)
                ]
                shares = self._shares(speech, len(unspelt), low if own[0] else None, high if own[1] else None)
            self._frames.update(zip(unspelt, shares, strict=False))
            unplaced.update(unspelt[len(shares) :])
        return unplaced

    def _shares(
        self, speech: np.ndarray, count: int, low: float | None, high: float | None
    ) -> list[np.ndarray]:
        """Share frames of speech among `count` words in a row, or return nothing if that would be a guess.

        `low` and `high` are the nearest frames of the words on either side that are in the same sentence.
        """
        pause = _CLEAR_PAUSE_SECONDS / self._step
        bursts = np.split(speech, np.flatnonzero(np.diff(speech) > pause) + 1)
        if len(bursts) == count:
            return bursts
        if count > 1:
            return []
        if low is not None and high is not None:
            return [speech]
        if low is not None and speech[0] - low <= pause:
            return bursts[:1]
        return bursts[-1:] if high is not None and high - speech[-1] <= pause else []

    def _seconds(self, frame: float) -> float:
        return min(round(self._offset + float(frame) * self._step, 3), self._last)

    def _time_words(self, is_spelt: Sequence[bool]) -> None:
        """Give each word its spikes' times and then, if it is spelt and there is sound, its phones' edges."""
        self._timed = sorted(self._frames)
        for number in self._timed:
            last = self._frames[number][-1]
            following = self._speech[np.searchsorted(self._speech, last + 1) :][:1]
            end = min(last + 1 + _LAST_PHONE_SECONDS / self._step, len(self._path), *following)
            starts = [run[0] for run in self._runs(number)][: None if is_spelt[number] else 1]
            self._edges[number] = np.append(starts, end)
        if self._spectra is None:
            return
        decibels, step = self._spectra.decibels(), self._spectra.frame_seconds
        for has_phones, group in groupby(self._timed, is_spelt.__getitem__):
            if has_phones:
                numbers = list(group)
                low, high = self._room(numbers[0], numbers[-1])
                span = max(low, 0) * self._step, min(high, len(self._path)) * self._step
                found = find_edges(list(map(self._spikes, numbers)), span, decibels, step)
                for number, edges in zip(numbers, found, strict=True):
                    if edges is not None:
                        self._edges[number] = edges / self._step
        for before, after in pairwise(self._timed):  # a word timed by its spikes gives way to the next one
            self._edges[before] = np.minimum(self._edges[before], self._edges[after][0])

    def _runs(self, number: int) -> list[list[int]]:
        """Return the frames of each token in a word."""
        return [list(run) for _, run in groupby(self._frames[number].tolist(), self._path.item)]

    def _spikes(self, number: int) -> list[Spike]:
        return [
            Spike(
                self._tokens.texts[self._label[run[0]]],
                (run[0] + run[-1] + 1) / 2 * self._step,
                (self._spent[run[-1] + 1] - self._spent[run[0]]) / len(run),
            )
            for run in self._runs(number)
        ]

    def _room(self, first: int, last: int) -> tuple[float, float]:
        """Return where the word before one word ends, and where that after another begins."""
        before, after = bisect_left(self._timed, first), bisect_left(self._timed, last + 1)
        return (
            self._edges[self._timed[before - 1]][-1] if before else -math.inf,
            self._edges[self._timed[after]][0] if after < len(self._timed) else math.inf,
        )

    def _word(self, word: str, number: int) -> Word:
        frames, times = self._frames[number], list(map(self._seconds, self._edges[number]))
        begin, end = times[0], times[-1]
        if self._label[frames[0]] == GARBAGE:
            return Word(word, begin, end, 0.0)
        symbols = (self._tokens.symbols[self._label[run[0]]] for run in self._runs(number))
        phones = tuple(map(Phone, symbols, times, times[1:]))
        cost = self._spent[frames[-1] + 1] - self._spent[frames[0]]
        return Word(
            word, begin, end, round(math.exp(-cost / len(phones)), 3), phones, tuple(p.phone for p in phones)
        )

    def _span(self, said: Sequence[int]) -> tuple[float, float]:
        """The words' own times, with up to half of the pause on each side."""
        first, end = self._edges[said[0]][0], self._edges[said[-1]][-1]
        before, after = self._room(said[0], said[-1])
        # Speech that the text lacks may be nearer than any word.
        at = np.searchsorted(self._strays, (self._frames[said[0]][0], self._frames[said[-1]][-1] + 1))
        if at[0]:
            before = max(before, self._strays[at[0] - 1] + 1 + _LAST_PHONE_SECONDS / self._step)
        if at[1] < len(self._strays):
            after = max(min(after, self._strays[at[1]]), end)
        margin = self._options.margin / self._step
        begin = max((min(before, first) + first) / 2, first - margin, 0)
        return self._seconds(begin), self._seconds(min((end + after) / 2, end + margin, len(self._path)))

    def _parts(
        self, numbers: list[int], found: dict[int, Word], clause_starts: set[int]
    ) -> Iterator[list[int]]:
        """Cut at long pauses, then at the best pauses until all fit."""
        said = [(place, n) for place, n in enumerate(numbers) if n in found]
        cuts = [0]  # places in `said`
        worth = np.zeros(len(said))  # of a cut before each
        for at, ((_, a), (_, b)) in enumerate(pairwise(said), 1):
            pause = found[b].begin - found[a].end
            worth[at] = pause + _PUNCTUATION_SECONDS * (b in clause_starts)
            if pause > _LONG_PAUSE_SECONDS:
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

    def _doubt(self, part: Sequence[int], found: dict[int, Word]) -> float:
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
                if np.searchsorted(self._strays, begin) < np.searchsorted(self._strays, frames[0]):
                    run += self._options.interruption
            worst, run = max(worst, run), max(run, 0)
        return round(float(worst), 2)
