"""Hot words and phrases in the search: an automaton that pays their bonuses, and a tree that lends them.

The automaton is Aho and Corasick's, over words. Its state is the longest run of last words that begins a
phrase. A hypothesis that is on its way through a phrase is *lent* part of the bonus, so that pruning spares
it. The loan changes no score that leaves the search.
"""

from typing import Any, NamedTuple

import numpy as np

from plm.jit import inline, int64
from plm.search.nodes import NONE, at

WORD = np.dtype(
    [
        ("word", "i4"),  # its number in the phrases, or NONE
        ("name", "i4"),  # the entry that gives its label, which is most often this one
        ("is_new", "?"),  # it is known only for the sake of a phrase or a penalty, so it pays `new_word_cost`
    ],
    align=True,
)

# States and places are numbered breadth first. Each table ends in a row that holds only `first_child`.
STATE = np.dtype(
    [
        ("first_child", "i4"),
        ("word", "i4"),  # that leads here
        ("failure", "i4"),  # the state of the longest suffix
        ("resume", "i4"),  # the same among those that a phrase goes on from, this one included
        ("place", "i4"),  # where the tree of its next words begins
        ("bonus", "f4"),  # of all the phrases that end here
        ("own", "f4"),  # the share of a hypothesis's probability that is not lent
    ]
)
PLACE = np.dtype([("first_child", "i4"), ("unit", "i4"), ("own", "f4")])


class Phrases(NamedTuple):
    """The tables of one list. They do not depend on the weights."""

    entries: np.ndarray  # a WORD for each entry of the lexicon, then of the call's words; empty with no list
    states: np.ndarray
    places: np.ndarray  # for each state, a tree of the units of its next words


@inline
def next_state(states: np.ndarray, state: int, word: int) -> int:
    while True:
        low, high = int64(at(states, state).first_child), int64(at(states, state + 1).first_child)
        while low < high:
            middle = (low + high) >> 1
            if at(states, middle).word == word:
                return middle
            low, high = (middle + 1, high) if at(states, middle).word < word else (low, middle)
        if state == 0:
            return int64(0)
        state = int64(at(states, state).failure)


@inline
def follow(phrases: Phrases, state: int, entry: int) -> tuple[int, float]:
    """Return the state after the word `entry`, and the bonus of the phrases that it ends."""
    if not 0 <= entry < len(phrases.entries) or at(phrases.entries, entry).word == NONE:
        return int64(0), 0.0
    reached = at(phrases.states, next_state(phrases.states, int64(state), at(phrases.entries, entry).word))
    return int64(reached.resume), np.float64(reached.bonus)


@inline
def is_new(phrases: Phrases, entry: int) -> bool:
    """Tell whether a word pays `new_word_cost`."""
    return entry < 0 or (entry < len(phrases.entries) and at(phrases.entries, entry).is_new)


@inline
def name(phrases: Phrases, entry: int) -> int:
    return int64(at(phrases.entries, entry).name if 0 <= entry < len(phrases.entries) else entry)


@inline
def enter(phrases: Phrases, root: Any, state: int) -> None:
    """Put a root in `state`, from which a word may begin a phrase or go on with one."""
    root.phrase_state, root.own = state, at(phrases.states, state).own
    root.opening_place = at(phrases.states, 0).place
    root.phrase_place = at(phrases.states, state).place if state else NONE


@inline
def next_place(phrases: Phrases, place: int, unit: int) -> int:
    if place != NONE:
        for child in range(at(phrases.places, place).first_child, at(phrases.places, place + 1).first_child):
            if at(phrases.places, child).unit == unit:
                return child
    return NONE


@inline
def own_share(phrases: Phrases, opening_place: int, phrase_place: int) -> float:
    """Return the share of its probability that an unfinished word at these places is not lent."""
    own = 1.0 if opening_place == NONE else np.float64(at(phrases.places, opening_place).own)
    return own if phrase_place == NONE else min(own, np.float64(at(phrases.places, phrase_place).own))


def no_phrases() -> Phrases:
    states = np.zeros(2, STATE)
    states["place"], states["own"] = NONE, 1
    return Phrases(np.zeros(0, WORD), states, np.zeros(1, PLACE))
