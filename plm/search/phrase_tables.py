"""Building the tables that `plm.search.phrases` reads."""

import math
from typing import NamedTuple

import numpy as np

from plm.arrays import ranges, row_ids
from plm.jit import int64, jit
from plm.lexicon.tree import PrefixTree, build_tree
from plm.search.nodes import NONE
from plm.search.phrases import PLACE, STATE, WORD, Phrases, next_state

MOST_LENT = 30.0  # nats


class Spellings(NamedTuple):
    """The phrases' words. Entry `entries[i]` is word `words[i]`; `words` is in rising order."""

    entries: np.ndarray
    words: np.ndarray
    units: np.ndarray  # entry i's are `units[offsets[i] : offsets[i + 1]]`
    offsets: np.ndarray
    is_new: np.ndarray  # per word


@jit
def _link(states: np.ndarray, parent: np.ndarray) -> None:
    """Fill in the failure links, and let each state take over the bonus and the loan of its suffixes."""
    for index in range(1, len(parent)):
        state = states[index]
        if parent[index]:
            state.failure = next_state(states, int64(states[parent[index]].failure), state.word)
        suffix = states[state.failure]
        state.resume = index if states[index + 1].first_child > state.first_child else suffix.resume
        state.bonus += suffix.bonus
        state.own = min(state.own, suffix.own)


def _paths(tree: PrefixTree, offsets: np.ndarray) -> np.ndarray:
    """Return the node after each symbol of the sequences that `tree` was built from."""
    nodes = np.empty(offsets[-1], np.int32)
    node, place = row_ids(np.diff(tree.first_entry)), offsets[tree.entries + 1]
    while len(node):
        nodes[place - 1] = node
        goes_on = tree.parent[node] > 0
        node, place = tree.parent[node[goes_on]], place[goes_on] - 1
    return nodes


def _own(loans: np.ndarray) -> np.ndarray:
    """Turn the factors by which probabilities are to be multiplied into the shares that are not lent."""
    return 1 / loans.clip(1, math.exp(MOST_LENT))


def _places(
    states: np.ndarray, parent: np.ndarray, spellings: Spellings, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Build the trees of units. A loan grows from `before` to `after` along the word into each state."""
    wanted = np.flatnonzero(after[1:] > 0) + 1
    first, stop = (np.searchsorted(spellings.words, states["word"][wanted] + i) for i in (0, 1))
    target, spelling = np.repeat(wanted, stop - first), ranges(first, stop - first)
    lengths = np.diff(spellings.offsets)[spelling]
    units = spellings.units[ranges(spellings.offsets[spelling], lengths)]
    # One tree holds them all: its first symbol is the state that the word follows.
    offsets = np.concatenate(([0], np.cumsum(lengths + 1)))
    tree = build_tree(np.insert(units, np.cumsum(lengths) - lengths, parent[target]), offsets)
    row = row_ids(lengths + 1)
    done = (np.arange(len(row)) - offsets[row]) / lengths[row]
    loans = before[target[row]] ** (1 - done) * after[target[row]] ** done

    places = np.zeros(len(tree.first_child), PLACE)
    places["first_child"], places["unit"][:-1] = tree.first_child, tree.phone
    places["own"] = _own(np.bincount(_paths(tree, offsets), loans, len(places)))
    starts = np.arange(tree.first_child[0], tree.first_child[1])
    states["place"][tree.phone[starts]] = starts
    return places


def build_phrases(
    words: np.ndarray, offsets: np.ndarray, bonuses: np.ndarray, spellings: Spellings, num_entries: int
) -> Phrases:
    """Build the tables in which phrase i is `words[offsets[i] : offsets[i + 1]]`.

    Of n phrases to favour, each lends a factor that grows evenly in its log, unit by unit, from 1/n to its
    whole bonus. A prefix has the sum of its phrases' factors, so a long list's first letters get little.
    """
    entries = np.zeros(num_entries, WORD)
    entries["word"], entries["name"] = NONE, np.arange(num_entries)
    entries["word"][spellings.entries] = spellings.words
    entries["is_new"][spellings.entries] = spellings.is_new[spellings.words]

    tree = build_tree(words, offsets)
    path, phrase, size = _paths(tree, offsets), row_ids(np.diff(offsets)), len(tree.first_child)
    lengths = np.diff(spellings.offsets)[np.searchsorted(spellings.words, words)]
    ends = np.concatenate(([0], np.cumsum(lengths)))
    passed, whole = ends[1:] - ends[offsets[phrase]], np.diff(ends[offsets])[phrase]
    favoured = bonuses[phrase] > 0
    crowd = math.log(max(int(np.count_nonzero(bonuses > 0)), 1))

    def loans(units: np.ndarray, counted: np.ndarray) -> np.ndarray:
        factors = np.exp(units / whole * (bonuses[phrase] + crowd) - crowd)
        return np.bincount(path[counted], factors[counted], size)

    states = np.zeros(size, STATE)
    states["first_child"], states["word"][:-1], states["place"] = tree.first_child, tree.phone, NONE
    states["bonus"] = np.bincount(path[offsets[1:] - 1], bonuses, size)
    states["own"] = _own(loans(passed, favoured & (passed < whole)))
    _link(states, tree.parent)
    before, after = loans(passed - lengths, favoured), loans(passed, favoured)
    return Phrases(entries, states, _places(states, tree.parent, spellings, before, after))
