"""Sorting the words of one recording by their voices.

Short runs of words are first put into too many clusters. Then two steps take turns: a hidden Markov model
moves words to the cluster whose mean fits them, and the two nearest clusters that may be one person are
joined. The means, which tell much from a word or two, choose; the voices, which need seconds, have the veto.
"""

from itertools import combinations

import numpy as np

from plm.speakers.features import CEPSTRA, CEPSTRUM, PITCH, SECONDS
from plm.speakers.voice import FEWEST_SECONDS, Voice, difference

_PAUSE_SECONDS = 0.08
_WORD_SECONDS = 0.5  # a longer word is no better evidence
_RUN_SECONDS, _SHORTEST_RUN_SECONDS = 1.0, 0.3
_MOST_RUNS = 3000  # that the first clusters are made from, since Ward's method takes their square
_FIRST_CLUSTERS, _MOST_CLUSTERS = 12, 40
_CHANGE_AT_PAUSE, _CHANGE_IN_SPEECH = 3.0, 12.0  # costs in nats
_SHRINKAGE = 0.5
_PITCH_SCALE = 20.0
_PRIOR_SECONDS = 0.3  # draws a small cluster's mean towards that of the recording
_CLEARLY_ALIKE = 0.55  # the `difference` that joins clusters though they converse, or others are nearer
_MANY_TURNS, _LONGEST_TURN_SECONDS, _PARTNER_SECONDS = 8, 20.0, 18.0
_DRIFT = 0.1  # the variance of a mean, however long its cluster, beside that of one second
# A longer recording is judged as if it were this long. Otherwise hours of one voice would give enough
# laughter or whispering to pass for another.
_EVIDENCE_SECONDS = 600.0


def cluster(sums: np.ndarray, gaps: np.ndarray, channels: np.ndarray, count: int | None = None) -> np.ndarray:
    """Number each word's speaker from 0. Without `count`, as many are found as can be told apart.

    Words are in order of channel and then of time, and `gaps` are the seconds before each. A speaker keeps
    to one channel, unless there are fewer speakers than channels.
    """
    if count and count < len(np.unique(channels)):
        channels = np.zeros_like(channels)
    words = _Words(sums, gaps > _PAUSE_SECONDS, channels)
    labels = words.first_labels(count or 1)
    while True:
        for _ in range(2):
            moved = words.reassigned(labels)
            labels = moved if moved.max() + 1 >= (count or 1) else labels
        if labels.max() < (count or 1) or not (pair := words.next_pair(labels, forced=bool(count))):
            return labels
        labels = _renumbered(np.where(labels == pair[1], pair[0], labels))


class _Words:
    def __init__(self, sums: np.ndarray, after_pause: np.ndarray, channels: np.ndarray) -> None:
        self.sums, self.channels = sums, channels
        self.weights = np.minimum(sums[:, SECONDS], _WORD_SECONDS) + 0.01
        self.points = _whitened(sums, self.weights, after_pause)
        self.costs = np.where(after_pause, _CHANGE_AT_PAUSE, _CHANGE_IN_SPEECH)
        self.runs = _runs(self.weights, after_pause, channels)
        self.run_means = self._means(self.runs)[0]

    def _means(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each label's mean and its seconds."""
        seconds = np.bincount(labels, self.weights)
        return totals(labels, self.weights[:, None] * self.points) / seconds[:, None], seconds

    def first_labels(self, least: int) -> np.ndarray:
        from scipy.cluster.hierarchy import fcluster, ward  # slow to import

        if len(self.run_means) < least:
            return self.runs
        labels = np.zeros_like(self.runs)
        for channel in np.unique(self.channels):
            own = self.channels == channel
            means = self.run_means[np.unique(self.runs[own])]
            sample = means[:: -(-len(means) // _MOST_RUNS)]
            wanted = min(len(means) // 3, _FIRST_CLUSTERS + len(means) // 60, _MOST_CLUSTERS)
            groups = np.zeros(1, int)
            if len(sample) > 1:
                groups = _renumbered(fcluster(ward(sample), max(wanted, 2, least), "maxclust"))
            centres = totals(groups, sample) / np.bincount(groups)[:, None]
            nearest = (np.square(centres).sum(1) - 2 * means @ centres.T).argmin(1)
            labels[own] = labels.max() + 1 + nearest[_renumbered(self.runs[own])]
        return _renumbered(labels)

    def reassigned(self, labels: np.ndarray) -> np.ndarray:
        """Find the best path through the clusters.

        A word's own run is left out of each mean, or every small cluster would keep its words.
        """
        means, seconds = self._means(labels)
        sums, run = means * seconds[:, None], self.run_means[self.runs]
        shares = totals(self.runs, self.weights[:, None] * np.eye(len(means))[labels])[self.runs]
        rest = np.maximum(seconds - shares, 0) + _PRIOR_SECONDS
        products = self.points @ sums.T - shares * (self.points * run).sum(1)[:, None]
        squares = np.square(sums).sum(1) - shares * (
            2 * run @ sums.T - shares * np.square(run).sum(1)[:, None]
        )
        scores = self.weights[:, None] * (products / rest - 0.5 * squares / np.square(rest))
        scores[self.channels[:, None] != self._channels_of(labels)] = -np.inf
        return _renumbered(best_path(scores, self.costs))

    def next_pair(self, labels: np.ndarray, *, forced: bool) -> tuple[int, int] | None:
        """Choose the nearest two clusters that may be one person, or, if `forced`, failing those any two."""
        (means, seconds), channels = self._means(labels), self._channels_of(labels)
        distances = np.square(means[:, None] - means).sum(2) / (1 / seconds[:, None] + 1 / seconds + _DRIFT)
        pairs = [(a, b) for a, b in combinations(range(len(means)), 2) if channels[a] == channels[b]]
        pairs.sort(key=distances.__getitem__)
        sums = totals(labels, self.sums)
        voices = [*map(Voice.of, sums * min(1, _EVIDENCE_SECONDS / sums[:, SECONDS].sum()))]
        for rank, (a, b) in enumerate(pairs):
            is_slight = min(voices[a].seconds, voices[b].seconds) < FEWEST_SECONDS
            if is_slight or difference(voices[a], voices[b]) <= (
                _CLEARLY_ALIKE if rank or self._converse(labels, a, b) else 1
            ):
                return a, b
        return pairs[0] if forced and pairs else None

    def _converse(self, labels: np.ndarray, one: int, other: int) -> bool:
        """Whether both say much, in many turns. One voice changes its microphone or manner more rarely."""
        seconds = np.bincount(labels, self.sums[:, SECONDS])[[one, other]]
        turns = np.count_nonzero(np.diff(labels[(labels == one) | (labels == other)]))
        is_lively = turns >= max(_MANY_TURNS, seconds.sum() / _LONGEST_TURN_SECONDS)
        return bool(is_lively and seconds.min() >= _PARTNER_SECONDS)

    def _channels_of(self, labels: np.ndarray) -> np.ndarray:
        return self.channels[np.unique(labels, return_index=True)[1]]


def totals(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Add up the rows of each label."""
    from scipy.sparse import csr_array  # slow to import

    return csr_array((np.ones(len(labels), rows.dtype), (labels, np.arange(len(labels))))) @ rows


def best_path(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Choose a column for each row of `scores`. A change of column costs the later row's entry of `costs`."""
    reached = scores.copy()
    for row in range(1, len(scores)):
        reached[row] += np.maximum(reached[row - 1], reached[row - 1].max() - costs[row])
    path = reached.argmax(1)
    stays = reached[:-1] >= (reached[:-1].max(1) - costs[1:])[:, None]
    for row in reversed(range(len(scores) - 1)):
        if stays[row, path[row + 1]]:
            path[row] = path[row + 1]
    return path


def _whitened(sums: np.ndarray, weights: np.ndarray, after_pause: np.ndarray) -> np.ndarray:
    """Place each word so that a second of one voice has about unit variance in every direction.

    Neighbouring words are mostly of one voice, so their differences show what varies within a voice.
    """
    cepstra, pitches = (sums[:, part].astype(float) / sums[:, [SECONDS]] for part in (CEPSTRUM, PITCH))
    cepstra *= np.sqrt(np.arange(1, CEPSTRA + 1))
    scale = np.sqrt(np.square(np.diff(cepstra, axis=0)).sum() / cepstra.size / 8) + 1e-6
    points = np.hstack([cepstra / scale, _PITCH_SCALE * pitches])
    points -= np.average(points, 0, weights)
    trust = np.where(after_pause, 0.3, 1)
    scatter, count = np.zeros((points.shape[1],) * 2), 1e-9
    for lag, own in ((1, trust[1:]), (2, np.minimum(trust[1:-1], trust[2:]))):
        steps = points[lag:] - points[:-lag]
        scatter += (steps.T * own / (1 / weights[lag:] + 1 / weights[:-lag])) @ steps
        count += own.sum()
    variances, directions = np.linalg.eigh(scatter / count)
    shrinkage = _SHRINKAGE + 30 / len(points)
    return points @ directions / np.sqrt((variances + shrinkage) / (1 + shrinkage))


def _runs(weights: np.ndarray, after_pause: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Number runs of words that are short enough to be of one voice."""
    starts, seconds = np.diff(channels, prepend=channels[0]) != 0, 0.0
    for word, weight in enumerate(weights):
        starts[word] |= seconds >= (_SHORTEST_RUN_SECONDS if after_pause[word] else _RUN_SECONDS)
        seconds = weight if starts[word] else seconds + weight
    return np.cumsum(starts)


def _renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
