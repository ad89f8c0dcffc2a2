"""From CTC's spikes to the edges of phones.

A spike lies somewhere near its phone, early or late as the model has learnt. The edges come from a Gaussian
HMM with no blank, as in a classical aligner, which is fitted to a few seconds of speech at a time. It starts
from the usual levels of vowels, nasals, stops and so on, and is held loosely to the spikes, less their lag.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plm.aligning.occupancy import STEPS, Band, occupancy
from plm.aligning.sounds import FADE, KIND, LEVELS, PAUSE, sounds_of
from plm.aligning.spectra import cepstra, falls, is_silent, levels
from plm.jit import jit

# Lengths are in frames of 10 ms, and costs in nats.
_STRETCH = 600  # the most that one model is fitted to
_MARGIN = 100  # of the pause on each side of it
_REACH = 20  # how far a sound may lie beyond the spikes of its neighbours
_ROUNDS = 2
_PARTS = 3  # the states of a sound
_STAY, _STAY_IN_FADE, _STAY_IN_PAUSE = 0.6, 0.9, 0.95
_HURRY, _PAUSING = 0.01, 0.2  # the weights of passing over a sound's middle, and of a pause after a word
_LEVEL_WEIGHT, _CEPSTRUM_WEIGHT = 0.2, 0.1  # neighbouring frames are far from independent
_SPREAD, _PAUSE_SPREAD = 0.2, 0.15  # of the levels
_FALL_WEIGHT = 0.9  # for a fade, in which the level falls
_NOISE = 2.0  # the most that a frame costs in a pause, which may hold any sound
_PRIOR_FRAMES = 25.0  # a mean is drawn to that of its wider class as by this many frames
_PRIOR_SOUNDS = 3.0  # and the lag to 0 as by this many sounds
_PULL, _MOST_PULL = 0.12, 6.0  # the cost for each frame that a state lies past another's spike, up to so many
_TETHER, _SLACK = 0.1, 10.0  # the cost for each frame that it lies from its own spike, after so many
_DISTRUST = 0.15  # how fast a spike's pull falls with its cost


class Spike(NamedTuple):
    symbol: str  # what the token writes
    time: float  # of its middle, in seconds
    cost: float


class _Chain(NamedTuple):
    """The states of a stretch. A pause comes first, and a word may be followed by a fade and a pause."""

    column: np.ndarray  # each state's Gaussian
    before: np.ndarray  # the last sound before each state's own
    after: np.ndarray  # and the first after it
    steps: np.ndarray
    firsts: np.ndarray  # each sound's first state
    edges: list[list[int]]  # for each word, the first state of each token, then that of its pause
    letter: np.ndarray  # of each Gaussian, as a number
    kind: np.ndarray


def find_edges(
    words: Sequence[Sequence[Spike]], span: tuple[float, float], decibels: np.ndarray, step: float
) -> Iterator[np.ndarray | None]:
    """Yield for each word the times at which its tokens begin and it ends, or None if the sound cannot tell.

    The words follow one another within `span`. `decibels` has a frame for each `step` seconds.
    """
    firsts, lasts = (np.array([word[at].time for word in words]) / step for at in (0, -1))
    reached, limit = int(np.ceil(span[0] / step - 1e-6)), min(int(span[1] / step + 1e-6), len(decibels))
    for low, high in _stretches(firsts, lasts):
        begin = max(reached, int(firsts[low]) - _MARGIN)
        end = min(limit, int(lasts[high - 1]) + _MARGIN, int(firsts[high]) if high < len(words) else limit)
        spoken = np.concatenate([decibels[int(firsts[n]) : int(lasts[n]) + 1] for n in range(low, high)])
        found = None
        if begin < end and len(spoken) and not is_silent(spoken):
            found = _fit(words[low:high], decibels[begin:end], begin, step)
        reached = int(found[-1][-1] if found else lasts[high - 1] + 1)
        yield from (edges * step for edges in found) if found else [None] * (high - low)


def _stretches(firsts: np.ndarray, lasts: np.ndarray) -> Iterator[tuple[int, int]]:
    """Divide the words at their longest pauses."""
    low, pauses = 0, firsts[1:] - lasts[:-1]
    while low < len(firsts):
        high = max(int(np.searchsorted(lasts, firsts[low] + _STRETCH)), low + 1)
        if high < len(firsts):
            least = low + (high - low) // 4
            high = least + int(pauses[least:high].argmax()) + 1
        yield low, high
        low = high


def _chain(words: Sequence[Sequence[Spike]]) -> _Chain:
    letters = sorted({letter for word in words for spike in word for letter in sounds_of(spike.symbol)})
    fade, pause = _PARTS * len(letters), _PARTS * len(letters) + 1
    in_pause, go = (_STAY_IN_PAUSE, 1 - _STAY_IN_PAUSE, 0, 0), 1 - _STAY
    inner = [(_STAY, go, _HURRY, 0), (_STAY, go, 0, 0), (_STAY, go, 0, 0)]
    states = [(pause, -1, 0)]
    steps: list[tuple[float, float, float, float]] = [in_pause]
    firsts: list[int] = []
    edges: list[list[int]] = []
    for word in words:
        edges.append([])
        for spike in word:
            edges[-1].append(len(states))
            for letter in sounds_of(spike.symbol):
                sound, column = len(firsts), _PARTS * letters.index(letter)
                firsts.append(len(states))
                states += [(column + part, sound - 1, sound + 1) for part in range(_PARTS)]
                steps += inner
        steps[-1] = (_STAY, go * _PAUSING, 0, go)
        states += [(fade, sound - 1, sound + 1), (pause, sound, sound + 1)]
        steps += [(_STAY_IN_FADE, 1 - _STAY_IN_FADE, 0, 0), in_pause]
        edges[-1].append(len(states) - 1)
    column, before, after = np.array(states).T.copy()
    return _Chain(
        column, before, after, np.array(steps, float).reshape(-1, STEPS), np.array(firsts), edges,
        np.append(np.arange(fade) // _PARTS, (len(letters), len(letters) + 1)),
        np.append(np.repeat([KIND[letter] for letter in letters], _PARTS), (FADE, PAUSE)),
    )  # fmt: skip


def _fit(
    words: Sequence[Sequence[Spike]], decibels: np.ndarray, first_frame: int, step: float
) -> list[np.ndarray] | None:
    """Return each word's edges as frames of the recording, or None if its tokens have too few frames."""
    chain, frames = _chain(words), np.arange(len(decibels))
    if 2 * len(chain.firsts) > len(frames):
        return None
    times, costs = np.array([s[1:] for word in words for s in word for _ in sounds_of(s.symbol)]).T
    spikes, pulls = times / step - first_frame - 0.5, _PULL * np.exp(-_DISTRUST * costs)
    padded = np.concatenate(([-np.inf], spikes, [np.inf]))
    low = np.searchsorted(padded[chain.after + 1] + _REACH, frames)
    high = np.searchsorted(padded[chain.before + 1] - _REACH, frames, "right")
    low[0], high[0] = 0, 2  # the first frame is in the pause or the first sound,
    low[-1], high[-1] = len(chain.column) - 3, len(chain.column)  # and the last in the last sound or after it
    band = Band(low, np.concatenate(([0], np.cumsum(high - low))))

    level, cepstrum = levels(decibels), cepstra(decibels)
    fall = falls(level)
    spread = np.where(chain.kind == PAUSE, _PAUSE_SPREAD, _SPREAD)
    held, lag = np.zeros((len(frames), len(chain.kind))), 0.0  # each frame's share in each Gaussian
    for _ in range(_ROUNDS):
        means = _means(chain, held, level, np.array(LEVELS))
        distance = (level**2).sum(axis=1)[:, None] - 2 * level @ means.T + (means**2).sum(axis=1)
        scores = -_LEVEL_WEIGHT * (distance / (2 * spread**2) + level.shape[1] * np.log(spread))
        means = _means(chain, held, cepstrum, np.zeros((len(LEVELS), cepstrum.shape[1])))
        scores += _CEPSTRUM_WEIGHT * (cepstrum @ means.T - (means**2).sum(axis=1) / 2)
        scores[:, -2] += _FALL_WEIGHT * fall
        scores[:, -1] = np.maximum(scores[:, -1], scores.max(axis=1) - _NOISE)
        cells = _cell_scores(band, chain.column, chain.before, chain.after, scores, spikes - lag, pulls)
        held, begins = _gather(band, chain.column, occupancy(band, chain.steps, cells), len(chain.kind))
        middles = (begins[chain.firsts] + begins[chain.firsts + _PARTS] - 1) / 2
        lag = float(np.median(spikes - middles)) * len(spikes) / (len(spikes) + _PRIOR_SOUNDS)

    found, reached = [], 0
    for states in chain.edges:  # each token gets a frame at least
        count = np.arange(len(states))
        edges = np.maximum.accumulate(np.maximum(begins[states], reached) - count) + count
        found.append(edges + first_frame)
        reached = edges[-1]
    return found if reached <= len(frames) else None


def _means(chain: _Chain, held: np.ndarray, values: np.ndarray, of_kinds: np.ndarray) -> np.ndarray:
    """Estimate each Gaussian's mean, which backs off to its letter's, its kind's and the prior."""
    counts, sums, means = held.sum(axis=0), held.T @ values, of_kinds[chain.kind]
    for group in (chain.kind, chain.letter, np.arange(len(counts))):
        is_alike = (group[:, None] == group).astype(float)
        means = (is_alike @ sums + _PRIOR_FRAMES * means) / (is_alike @ counts + _PRIOR_FRAMES)[:, None]
    return means


@jit
def _cell_scores(
    band: Band, column: np.ndarray, before: np.ndarray, after: np.ndarray,
    scores: np.ndarray, spikes: np.ndarray, pulls: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Return each cell's score in its Gaussian, less the cost of its distance from the spikes."""
    cells = np.empty(band.first_cell[-1])
    for frame in range(len(band.low)):
        for cell in range(band.first_cell[frame], band.first_cell[frame + 1]):
            state = band.low[frame] + cell - band.first_cell[frame]
            earlier, later, cost = before[state], after[state], 0.0
            if later - earlier == 2:
                cost = _TETHER * max(0.0, abs(frame - spikes[earlier + 1]) - _SLACK)
            while later < len(spikes) and spikes[later] < frame:
                cost += pulls[later] * min(frame - spikes[later], _MOST_PULL)
                later += 1
            while earlier >= 0 and spikes[earlier] > frame:
                cost += pulls[earlier] * min(spikes[earlier] - frame, _MOST_PULL)
                earlier -= 1
            cells[cell] = scores[frame, column[state]] - cost
    return cells


@jit
def _gather(
    band: Band, column: np.ndarray, posterior: np.ndarray, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's share in each Gaussian, and the median frame at which each state is reached."""
    held, begins = np.zeros((len(band.low), columns)), np.zeros(len(column) + 1, np.int64)
    for frame in range(len(band.low)):
        passed, median = 0.0, 0
        for cell in range(band.first_cell[frame], band.first_cell[frame + 1]):
            state = band.low[frame] + cell - band.first_cell[frame]
            held[frame, column[state]] += posterior[cell]
            median = state if passed < 0.5 else median
            passed += posterior[cell]
        begins[median + 1] += 1
    return held, np.cumsum(begins)
