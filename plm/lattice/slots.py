"""Aligning all paths of a lattice with one hypothesis at once (Xu, Povey, Mangu and Zhu, 2011).

The hypothesis is a row of slots, numbered from 1: its words, with an empty slot before, between and after
them. A state's row holds the expected edit distance between the paths into the state and each number of
leading slots. Only a band of that row, around the state's position in the hypothesis, is kept.
"""

import numpy as np

from plm.jit import jit, kernel

BAND = 16  # words on either side
_WIDTH = 4 * BAND + 2

_NO_SLOT_COST = 1 + 1e-5  # a little more than filling an empty slot, so that a word takes one where it can
_MARGIN = 1e-9  # by which a rival must win a slot; ties would never settle
_FILL, _INSERT, _SKIP = range(3)


@kernel
def _extend(
    before: np.ndarray, low: int, high: int, word: int, slots: np.ndarray, row: np.ndarray, moves: np.ndarray
) -> None:
    """Carry the band `before`, which starts at `low`, over one arc, into `row[low : high + 1]`."""
    for slot in range(low, high + 1):
        place = slot - low
        cost, move = np.inf, _SKIP
        if 0 < place <= _WIDTH:
            cost, move = before[place - 1] + (word != slots[slot]), _FILL
        inserted = before[place] + _NO_SLOT_COST * (word != 0) if place < _WIDTH else np.inf
        if inserted < cost:
            cost, move = inserted, _INSERT
        skipped = row[slot - 1] + (slots[slot] != 0) if place else np.inf
        if skipped < cost:
            cost, move = skipped, _SKIP
        row[slot], moves[slot] = cost, move


@jit
def vote(
    source: np.ndarray,
    target: np.ndarray,
    word: np.ndarray,
    share: np.ndarray,
    position: np.ndarray,
    slots: np.ndarray,
    revise: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each slot's word, that word's posterior in the slot, and its likeliest arc there.

    `share` is `entry_shares`. `position` counts the hypothesis's words before each state: none at the start,
    all at the end, and never fewer along an arc. `slots` holds word numbers, 0 for none. With `revise` a slot
    goes to its likeliest word.
    """
    last = len(slots) - 1
    low = np.empty(len(position), np.int64)
    for state in range(len(position)):
        low[state] = max(0, 2 * (position[state] - BAND))
    row, moves = np.empty(last + 1, np.float64), np.empty(last + 1, np.int64)

    distance = np.zeros((len(position), _WIDTH), np.float64)
    for slot in range(min(_WIDTH, last + 1)):
        distance[0, slot] = slot // 2
    for arc in range(len(source)):
        if share[arc] > 0:
            before, after = source[arc], target[arc]
            high = min(last, low[after] + _WIDTH - 1)
            _extend(distance[before], low[before], high, word[arc], slots, row, moves)
            for slot in range(low[after], high + 1):
                distance[after, slot - low[after]] += share[arc] * row[slot]

    # The probability flows back along the same moves, and a word that fills a slot votes there.
    flow = np.zeros((len(position), _WIDTH), np.float64)
    flow[-1, last - low[-1]] = 1.0
    votes = [(0, 0.0, 0)]  # arc, probability, and the slot's previous vote; 0 ends that list
    latest = np.zeros(last + 1, np.int64)
    for arc in range(len(source) - 1, -1, -1):
        if share[arc] > 0:
            before, after = source[arc], target[arc]
            high = min(last, low[after] + _WIDTH - 1)
            _extend(distance[before], low[before], high, word[arc], slots, row, moves)
            mass = 0.0
            for slot in range(high, low[before] - 1, -1):
                if slot >= low[after]:
                    mass += share[arc] * flow[after, slot - low[after]]
                if mass > 0 and moves[slot] != _SKIP:
                    flow[before, slot - low[before] - (moves[slot] == _FILL)] += mass
                    if moves[slot] == _FILL and word[arc]:
                        votes.append((arc, mass, latest[slot]))
                        latest[slot] = len(votes) - 1
                    mass = 0.0
    return _count(votes, latest, word, slots, revise)


@jit
def _count(
    votes: list[tuple[int, float, int]], latest: np.ndarray, word: np.ndarray, slots: np.ndarray, revise: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    winners, arcs = np.zeros(len(slots), np.int64), np.zeros(len(slots), np.int64)
    posteriors = np.zeros(len(slots), np.float64)
    num_words = 1
    for each in word:
        num_words = max(num_words, each + 1)
    tally = np.zeros(num_words, np.float64)
    for slot in range(1, len(slots)):
        tally[0], leader, index = 1.0, 0, latest[slot]
        while index:
            arc, mass, index = votes[index]
            tally[word[arc]] += mass
            tally[0] -= mass
            if leader == 0 or tally[word[arc]] > tally[leader]:
                leader = word[arc]
        if tally[0] >= tally[leader]:
            leader = 0
        winner = leader if revise and tally[leader] > tally[slots[slot]] + _MARGIN else slots[slot]
        winners[slot], posteriors[slot] = winner, min(tally[winner], 1.0)
        heaviest, index = 0.0, latest[slot]
        while index:
            arc, mass, index = votes[index]
            tally[word[arc]] = 0.0
            if word[arc] == winner and mass > heaviest:
                heaviest, arcs[slot] = mass, arc
    return winners, posteriors, arcs
