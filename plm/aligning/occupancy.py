"""The forward-backward algorithm for a chain of states, of which each frame may be in only a few."""

from typing import NamedTuple

import numpy as np

from plm.jit import jit

STEPS = 4  # a state may stay, or go on by up to three
_MOST_COST = 30.0  # of a frame, beside its best state's
_TINY = 1e-100  # keeps a way open where the band allows none


class Band(NamedTuple):
    """A cell is a frame with one of its states. Cells are stored frame by frame."""

    low: np.ndarray  # each frame's first state
    first_cell: np.ndarray  # of each frame, and one more


@jit
def occupancy(band: Band, steps: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each cell's posterior, from its log-score and the (states, STEPS) weights of the transitions.

    Paths begin and end in any state that the band allows.
    """
    low, first = band
    chance, posterior = np.empty(len(scores)), np.empty(len(scores))
    mass = np.zeros(len(steps) + STEPS)
    mass[low[0] : low[0] + first[1]] = 1
    for frame in range(len(low)):
        begin, end, shift = first[frame], first[frame + 1], low[frame] - first[frame]
        best, total = -np.inf, 0.0
        for cell in range(begin, end):
            best = max(best, scores[cell])
        for cell in range(begin, end):
            chance[cell] = np.exp(max(scores[cell] - best, -_MOST_COST))
            posterior[cell] = (mass[cell + shift] + _TINY) * chance[cell]
            total += posterior[cell]
        for state in range(begin + shift, end + shift + STEPS):
            mass[state] = 0
        for cell in range(begin, end):
            posterior[cell] /= total
            for step in range(STEPS):
                mass[cell + shift + step] += posterior[cell] * steps[cell + shift, step]

    mass, behind = np.zeros(len(mass)), np.empty(len(steps))
    for frame in range(len(low) - 1, -1, -1):
        begin, end, shift = first[frame], first[frame + 1], low[frame] - first[frame]
        total = joint = 0.0
        for state in range(begin + shift, end + shift):
            behind[state] = _TINY
            for step in range(STEPS):
                behind[state] += steps[state, step] * mass[state + step]
            total += behind[state]
            joint += behind[state] * posterior[state - shift]
        for state in range(begin + shift, end + shift + STEPS):
            mass[state] = 0
        for cell in range(begin, end):
            mass[cell + shift] = behind[cell + shift] / total * chance[cell]
            posterior[cell] *= behind[cell + shift] / joint
    return posterior
