"""How likely each word is to be right, from its posterior in the lattice and the doubt in the frames.

A model that has learnt a few hours by heart is as sure of wrong words as a large model is of right ones, so
the posterior alone cannot be trusted. Such a model shows in its segment: it wavers between letters, and its
blanks are extremely sure. tests/bench/decoders/confidence.py fits the weights.
"""

from collections.abc import Sequence

import numpy as np

from plm.lattice.doubts import CHANGE, NEW_TOKEN, RIVAL, STRAY, Doubts
from plm.lattice.lattice import ACOUSTIC, Lattice
from plm.lattice.word import Word
from plm.pipeline.settings import Settings

# The weights of `frame_features`, beside a posterior and without one.
BESIDE_POSTERIOR = np.array([2.43, -0.95, -2.74, 0.19, -0.76, -1.83])
ALONE = np.array([5.99, -3.58, -4.75, 0.25, -0.31, -1.03])

_SUREST = 0.999  # a lattice cannot tell posteriors above this apart
_EDGE_SECONDS = 0.06  # before the first word and after the last
_LEAST_STRAY = np.exp(-16)


def frame_features(words: Sequence[Word], doubts: Doubts) -> np.ndarray:
    """Return a row for each of a segment's words. Only the second column differs between them.

    The columns are 1; the doubt from the last word to the next; the doubt between tokens, per letter; how
    sure the blanks are; the tokens per letter, which are fewer for pieces; and all doubt, per letter.
    """
    values = doubts.values.astype(float)
    times = [words[0].begin - _EDGE_SECONDS, *(t for word in words for t in word[1:3])]
    times.append(words[-1].end + _EDGE_SECONDS)
    frames = np.rint(np.divide(times, doubts.frame_seconds) - doubts.first).clip(0, len(values)).astype(int)
    change = np.append(0, values[:, CHANGE].cumsum())
    letters = max(sum(len(word.word) for word in words), 1)
    stray = values[values[:, STRAY] < 1, STRAY]
    features = np.ones((len(words), len(ALONE)))
    features[:, 1] = np.sqrt(np.maximum(change[frames[3::2]] - change[frames[:-2:2]], 0))
    features[:, 2] = np.sqrt(values[:, RIVAL].sum() / letters)
    features[:, 3] = np.log(np.maximum(stray, _LEAST_STRAY)).mean() if len(stray) else np.log(1 - _SUREST)
    features[:, 4] = np.log(np.clip(values[:, NEW_TOKEN].sum() / letters, 0.25, 1))
    features[:, 5] = np.sqrt(change[-1] / letters)
    return features


def is_greedy(lattice: Lattice) -> bool:
    return lattice.scores.keys() == {ACOUSTIC}


def log_odds(posteriors: np.ndarray) -> np.ndarray:
    held = np.clip(posteriors, 1 - _SUREST, _SUREST)
    return np.log(held / (1 - held))


def evidence(words: Sequence[Word], lattice: Lattice) -> np.ndarray:
    """Return what the three settings weigh, for a segment's words as `consensus` gives them."""
    posteriors = np.array([word.confidence for word in words])
    features = frame_features(words, lattice.doubts[0])
    if is_greedy(lattice):
        return np.column_stack([np.zeros(len(words)), features @ ALONE, features[:, 0]])
    return np.column_stack([log_odds(posteriors), features @ BESIDE_POSTERIOR, features[:, 0]])


def confidences(words: Sequence[Word], lattice: Lattice, settings: Settings) -> list[float]:
    """Turn the posteriors of one segment's words into confidences."""
    weights = settings.posterior_weight, settings.frame_weight, settings.confidence_shift
    if is_greedy(lattice) and settings.posterior_weight:
        weights = 0, 1, 0  # the settings were tuned for a search, or not at all
    if not (words and lattice.doubts) or weights == (1, 0, 0):
        return [min(word.confidence or 0.0, 1.0) * settings.top_confidence for word in words]
    return (0.5 + 0.5 * np.tanh(evidence(words, lattice) @ weights / 2)).tolist()
