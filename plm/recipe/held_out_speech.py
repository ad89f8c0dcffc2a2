"""Knowing held-out speech by what the acoustic model hears in it, whatever microphone or codec it came by.

Another recording of one event has the same phones at the same intervals, which other speech does not, even if
it has some of the same words. So runs of the held-out spikes are slid along the other speech's posteriors.
"""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from plm.jit import jit
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

_RUN = 32  # the most spikes that are matched together, so that a tape may run a little fast or slow
_SLACK_FRAMES = 1  # how far a spike may move
_MISSED = 0.3  # the chance that a spike is not heard again
_RARE = 0.02  # is added to the share of the frames that are near a token
_MARGIN = (
    1.0  # nats beyond the best of as many random tries; it is low, since a false match only costs a label
)


class HeldOutSpeech:
    def __init__(self, posteriors: Iterable[np.ndarray], tokens: Tokens) -> None:
        runs = []  # each spike's token, and its frame in the run
        for scores in posteriors:
            best = scores.argmax(axis=1)
            frames = np.flatnonzero(np.diff(best, prepend=-1) * np.isin(best, [*tokens.units.values()]))
            if len(frames):
                parts = np.array_split(frames, -(-len(frames) // _RUN))
                runs += [np.column_stack((best[part], part - part[0])) for part in parts]
        self._spikes = np.concatenate([np.zeros((0, 2), np.int64), *runs])
        self._firsts = np.cumsum([0, *map(len, runs)])

    def is_in(self, scores: np.ndarray) -> bool:
        """A match is scored by its log-likelihood ratio against spikes that fall at random."""
        if not (tries := (len(self._firsts) - 1) * len(scores)):
            return False
        near = ndimage.maximum_filter1d(np.exp(scores.T, dtype=np.float32), 2 * _SLACK_FRAMES + 1)
        ratios = near / (near.mean(axis=1, keepdims=True) + _RARE)
        gains = np.ascontiguousarray(np.log(_MISSED + (1 - _MISSED) * ratios), np.float32)
        return bool(_best_match(gains, self._spikes, self._firsts) > np.log(tries) + _MARGIN)

    def leave_out(self, posteriors: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        count = 0
        for key, scores in posteriors:
            if self.is_in(scores):
                count += 1
            else:
                yield key, scores
        if count:
            log.info("left out %d stretches that sound like speech of dev or test", count)


@jit
def _best_match(gains: np.ndarray, spikes: np.ndarray, firsts: np.ndarray) -> float:
    """`gains` is (tokens, frames). A run may overhang either end, where its spikes count for nothing."""
    best, frames = 0.0, gains.shape[1]
    for run in range(len(firsts) - 1):
        length = spikes[firsts[run + 1] - 1, 1]
        totals = np.zeros(length + frames, np.float32)
        for spike in range(firsts[run], firsts[run + 1]):
            row, shifted = gains[spikes[spike, 0]], totals[length - spikes[spike, 1] :]
            for frame in range(frames):
                shifted[frame] += row[frame]
        for total in totals:
            best = max(best, total)
    return best
