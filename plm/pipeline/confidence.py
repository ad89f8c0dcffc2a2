"""How likely each word is to be right, from its posterior in the lattice and the doubt in the frames.

A model that has learnt a few hours by heart is as sure of wrong words as a large model is of right ones, so
the posterior alone cannot be trusted. Such a model shows in its segment: it wavers between letters, and its
blanks are extremely sure. In noise, an LM may fill a stretch with words that have no rival only because the
model heard nothing there. tests/bench/decoders/confidence.py fits the weights.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from plm.lattice.doubts import CHANGE, NEW_TOKEN, RIVAL, STRAY, Doubts
from plm.lattice.lattice import Lattice
from plm.lattice.word import Word
from plm.pipeline.settings import Settings

# The weights of `frame_features`, beside a posterior and without one.
BESIDE_POSTERIOR = np.array([2.4, -0.92, -3.18, 0.19, -0.74, -1.72, -0.81])
ALONE = np.array([5.99, -3.58, -4.75, 0.25, -0.31, -1.03, 0.0])

_SUREST = 0.999  # a lattice cannot tell posteriors above this apart
_EDGE_SECONDS = 0.06  # before the first word and after the last
_LEAST_STRAY = np.exp(-16)


def frame_features(words: Sequence[Word], doubts: Doubts) -> np.ndarray:
    """Return a row for each of a segment's words. Only the second column and the last differ between them.

    The columns are 1; the doubt from the last word to the next; the doubt between tokens, per letter; how
    sure the blanks are; the tokens per letter, which are fewer for pieces; all doubt, per letter; and 1 for
    an unheard word, in whose frames no token is the likeliest. The letters of such words are not counted.
    """
    values = doubts.values.astype(float)
    times = [words[0].begin - _EDGE_SECONDS, *(t for word in words for t in word[1:3])]
    times.append(words[-1].end + _EDGE_SECONDS)
    frames = np.rint(np.divide(times, doubts.frame_seconds) - doubts.first).clip(0, len(values)).astype(int)
    change = np.append(0, values[:, CHANGE].cumsum())
    tokens = np.append(0, values[:, NEW_TOKEN].cumsum())
    is_heard = tokens[frames[2:-1:2]] > tokens[frames[1:-1:2]]
    letters = max(is_heard @ [len(word.word) for word in words], 1)
    stray = values[values[:, STRAY] < 1, STRAY]
    features = np.ones((len(words), len(ALONE)))
    features[:, 1] = np.sqrt(np.maximum(change[frames[3::2]] - change[frames[:-2:2]], 0))
    features[:, 2] = np.sqrt(values[:, RIVAL].sum() / letters)
    features[:, 3] = np.log(np.maximum(stray, _LEAST_STRAY)).mean() if len(stray) else np.log(1 - _SUREST)
    features[:, 4] = np.log(np.clip(tokens[-1] / letters, 0.25, 1))
    features[:, 5] = np.sqrt(change[-1] / letters)
    features[:, 6] = ~is_heard
    return features


def _features_by_time(words: Sequence[Word], segments: Sequence[Doubts]) -> np.ndarray:
    """Give each word the segment that its middle lies in, since a rebuilt lattice is not cut at pauses."""
    starts = [one.first * one.frame_seconds for one in segments[1:]]
    groups = groupby(words, lambda word: bisect_right(starts, (word.begin + word.end) / 2))
    return np.vstack([frame_features([*own], segments[place]) for place, own in groups])


def log_odds(posteriors: np.ndarray) -> np.ndarray:
    held = np.clip(posteriors, 1 - _SUREST, _SUREST)
    return np.log(held / (1 - held))


def evidence(words: Sequence[Word], lattice: Lattice) -> np.ndarray:
    """Return what the three settings weigh, for a lattice's words as `consensus` gives them."""
    posteriors = np.array([word.confidence for word in words])
    features = _features_by_time(words, lattice.doubts)
    if lattice.doubts[0].is_greedy:
        return np.column_stack([np.zeros(len(words)), features @ ALONE, features[:, 0]])
    return np.column_stack([log_odds(posteriors), features @ BESIDE_POSTERIOR, features[:, 0]])


def confidences(words: Sequence[Word], lattice: Lattice, settings: Settings) -> list[float]:
    """Turn the posteriors of a lattice's words into confidences."""
    weights = settings.posterior_weight, settings.frame_weight, settings.confidence_shift
    if lattice.doubts and lattice.doubts[0].is_greedy and settings.posterior_weight:
        weights = 0, 1, 0  # the settings were tuned for a search, or not at all
    if not (words and lattice.doubts) or weights == (1, 0, 0):
        return [min(word.confidence or 0.0, 1.0) * settings.top_confidence for word in words]
    return (0.5 + 0.5 * np.tanh(evidence(words, lattice) @ weights / 2)).tolist()
