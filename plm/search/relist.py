"""Moving a search that is under way to other call-time words.

Hypotheses keep their probabilities. A look-ahead score or a loan that is out of date does no harm, since the
next token takes back just what its parent was given.
"""

from collections.abc import Callable, Iterable

import numpy as np

from plm.lattice.lattice import Label
from plm.lexicon.entries import Lexicon
from plm.search.call_words import CallWords
from plm.search.nodes import NONE, SearchState
from plm.search.searcher import Searcher

WordsMaker = Callable[[Lexicon], CallWords]  # indexes a list, with some more lexicon entries


def _walk(first_child: np.ndarray, symbols: np.ndarray, place: int, path: Iterable[int]) -> int:
    """Go down a tree whose nodes are numbered breadth first. Return NONE if it lacks the path."""
    for symbol in path:
        if place == NONE:
            break
        low, high = first_child[place : place + 2]
        found = np.flatnonzero(symbols[low:high] == symbol)
        place = low + found[0] if len(found) else NONE
    return place


def _same_state(old: CallWords, new: CallWords, state: int) -> int:
    """Return the state of `new` after the words that lead to a `state` of `old`."""
    path: list[int] = []
    before, after = old.phrases.states, new.phrases.states
    while state:
        path.insert(0, new.numbers.get(old.words[before["word"][state]], NONE))
        state = int(np.searchsorted(before["first_child"], state, side="right")) - 1
    for first in range(len(path)):
        if (found := _walk(after["first_child"], after["word"], 0, path[first:])) != NONE:
            return int(after["resume"][found])
    return 0


def word_under_way(old: CallWords, space: SearchState) -> Lexicon:
    """Return a word that lets the best hypothesis go on, if only the call's words can."""
    node, tree = space.nodes[space.active[0]], old.extra.words.tree
    if node["place"] != NONE or (place := node["extra_place"]) == NONE:
        return {}
    while tree.first_entry[place] == tree.first_entry[place + 1]:
        place = tree.first_child[place]
    entry, entries = tree.entries[tree.first_entry[place]], old.extra.entries
    return {entries.words[entry]: [entries.pronunciations[entry]]}


def relist(searcher: Searcher, old: CallWords, new: CallWords, space: SearchState) -> CallWords:
    """Point the nodes at the tables of `new`. Return it with the labels that finished words still need."""
    nodes, listed = space.nodes[: space.status["nodes"][0]], len(searcher.listed.entries.words)
    is_root = nodes["root"] == np.arange(len(nodes))
    named = is_root & (nodes["entry"] >= listed)
    entries, numbers = np.unique(nodes["entry"][named] - listed, return_inverse=True)
    labels = [Label(old.extra.entries.words[i], old.extra.entries.pronunciations[i]) for i in entries]
    nodes["entry"][named] = listed + len(new.extra.entries.words) + numbers

    states, places, tree = new.phrases.states, new.phrases.places, new.extra.words.tree
    for index, node in enumerate(nodes):
        if is_root[index]:
            if node["phrase_state"] or node["own"] != 1:  # it may be merged only with roots of its own time
                node["key"] = hash((int(node["key"]), 1))
            node["phrase_state"] = state = _same_state(old, new, node["phrase_state"])
            node["opening_place"] = states["place"][0]
            node["phrase_place"] = states["place"][state] if state else NONE
            continue
        parent, units = nodes[node["parent"]], searcher.units.of_token[node["token"]]
        node["extra_place"] = _walk(tree.first_child, tree.phone, parent["extra_place"], units)
        for field in ("opening_place", "phrase_place"):
            node[field] = _walk(places["first_child"], places["unit"], parent[field], units)
    return new.with_labels(labels)
