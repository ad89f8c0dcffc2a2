"""Finding the words that were said, but that the model heard so badly that the search passed them over.

The search's costs suit a good model. A second search is lenient, and would put any text on any speech. So a
sentence that only it finds is believed if it is found whole, accounts for the speech in its place, and fits
there better than its own tokens do in other orders, and if the model is weak enough to have missed it.
"""

from itertools import pairwise

import numpy as np

from plm.aligning.graph import FEWEST_PHONES, GARBAGE, TextGraph
from plm.aligning.options import AlignOptions
from plm.aligning.viterbi import best_states
from plm.jit import jit

_REWARD = 5.0  # for each token that the lenient search places
_DECOYS = 8  # read forwards, and as many backwards
_MARGIN = 2.5  # in standard deviations of the decoys' costs
_WHOLE = 0.9  # the share of its words that must be placed
_MOST_SPEECH = 1.1  # frames for each of its tokens; a model misses a sentence by hearing too little
_MISHEARD, _DOUBT_TOKENS = 0.2, 5  # a good model mishears under this share of the tokens, less so many
_SLACK_FRAMES = 50  # on each side of a sentence, where its decoys may go too
_OUTSIDE = 1  # a state that matches any speech and belongs to no word


def find_path(text: TextGraph, costs: np.ndarray, blank: int, options: AlignOptions) -> np.ndarray:
    """Return the state at each frame."""
    graph, label = text.graph, text.labels[text.graph.column]
    is_token = (label >= 0) & (label != blank)
    word = np.where(is_token, text.word, -1)
    path = best_states(graph, costs, options.beam)
    lost = np.setdiff1d(word[is_token], word[path])
    if not len(lost):
        return path

    rewarding = graph._replace(cost=graph.cost - _REWARD * is_token[graph.target])
    lenient = best_states(rewarding, costs, options.beam)
    refused = _refused(text, word, lost, lenient, costs, options, _is_weak(text, word, path, costs))
    lenient[np.isin(text.word[lenient], refused)] = _OUTSIDE

    # Wherever the two paths meet, either may go on from the other.
    edges = np.flatnonzero(np.diff(path != lenient, prepend=False, append=False))
    for begin, end in edges.reshape(-1, 2):
        before, after = (set(word[one[begin:end]].tolist()) - {-1} for one in (path, lenient))
        if len(after) > len(before):
            path[begin:end] = lenient[begin:end]

    # A word or two of a sentence that is otherwise lost are there by chance.
    tokens = np.bincount(graph.stage[path[_spikes(word, path)]], minlength=graph.stage[-1] + 1)
    is_chance = (tokens < FEWEST_PHONES) & (_placed(text, word, path) < 0.5)
    path[is_chance[graph.stage[path]] & (text.word[path] >= 0)] = _OUTSIDE
    return path


def _placed(text: TextGraph, word: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Return the share of each stage's spelt words that are on a path, which is 1 if it has none."""
    words, states = np.unique(word, return_index=True)
    stages, size = text.graph.stage[states[1:]], text.graph.stage[-1] + 1
    lost = np.bincount(stages, ~np.isin(words[1:], word[path]), size)
    return 1 - lost / np.maximum(np.bincount(stages, minlength=size), 1)


def _spikes(word: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Return the first frame of each token on a path."""
    return np.flatnonzero((word[path] >= 0) & (np.diff(path, prepend=-1) != 0))


def _is_weak(text: TextGraph, word: np.ndarray, path: np.ndarray, costs: np.ndarray) -> bool:
    """Tell whether the model may have missed a sentence. One that hears the rest well missed none."""
    spikes = _spikes(word, path)
    misheard = np.count_nonzero(costs[spikes, text.graph.column[path[spikes]]])
    return bool(misheard + _DOUBT_TOKENS >= _MISHEARD * len(spikes))


def _refused(
    text: TextGraph, word: np.ndarray, lost: np.ndarray, path: np.ndarray, costs: np.ndarray,
    options: AlignOptions, is_weak: bool,
) -> np.ndarray:  # fmt: skip
    """Return those of the `lost` words whose place on the lenient `path` is not to be believed."""
    stage = np.zeros(text.word.max() + 1, int)  # of each word
    stage[text.word[text.word >= 0]] = text.graph.stage[text.word >= 0]
    is_trusted = 2 * np.bincount(stage[lost], minlength=stage[-1] + 1) <= np.bincount(stage)

    spikes, placed = _spikes(word, path), _placed(text, word, path)
    stages, firsts = np.unique(text.graph.stage[path[spikes]], return_index=True)
    limits = np.concatenate(([-1], spikes, [len(path)]))
    for one, (first, stop) in zip(stages, pairwise([*firsts, len(spikes)]), strict=True):
        if not is_trusted[one] and is_weak and placed[one] >= _WHOLE:
            own = spikes[first:stop]
            begin = max(own[0] - _SLACK_FRAMES, limits[first] + 1)
            end = min(own[-1] + 1 + _SLACK_FRAMES, limits[stop + 1])
            is_enough = costs[begin:end, 0].sum() <= _MOST_SPEECH * options.garbage * len(own)
            is_trusted[one] = is_enough and _beats_decoys(text.graph.column[path[own]], costs[begin:end])

    # Between two words that were heard, any speech may be that of a word with no spelling.
    gains = _REWARD - costs[spikes, text.graph.column[path[spikes]]]
    unheard = lost[np.bincount(word[path[spikes]], gains, len(stage))[lost] <= 0]
    heard = np.setdiff1d(word[word >= 0], unheard)
    unspelt = text.word[(text.labels[text.graph.column] == GARBAGE) & (text.word >= 0)]
    rivalled = unheard[np.isin(np.searchsorted(heard, unheard), np.searchsorted(heard, unspelt))]
    return np.union1d(rivalled, lost[~is_trusted[stage[lost]]])


def _beats_decoys(columns: np.ndarray, costs: np.ndarray) -> bool:
    """The decoys are rotations, which keep the tokens and the syllables that any text would have."""
    shifts = np.linspace(0.25, 0.75, _DECOYS) * len(columns)
    decoys = [
        _chain_cost(np.roll(order, round(shift)), costs)
        for order in (columns, columns[::-1])
        for shift in shifts
    ]
    return bool(_chain_cost(columns, costs) < np.mean(decoys) - _MARGIN * np.std(decoys))


@jit
def _chain_cost(columns: np.ndarray, costs: np.ndarray) -> float:
    """Return the least cost of the tokens in order, with spaces between them and garbage at both ends."""
    count = len(columns)
    token, space = np.full(count + 1, np.inf), np.full(count + 1, np.inf)  # by the tokens that are done
    space[0] = 0
    for frame in costs:
        for done in range(count, 0, -1):
            space[done] = min(space[done], token[done]) + frame[0 if done == count else 1]
            token[done] = min(token[done], token[done - 1], space[done - 1]) + frame[columns[done - 1]]
        space[0] += frame[0]
    return float(min(token[count], space[count]))
