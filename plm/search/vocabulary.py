"""Tokens, lexicon and language models, joined into the arrays that the compiled search reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.jit import kernel
from plm.lexicon.tree import PrefixTree, build_tree
from plm.lm.quantized import Lstm
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, BackoffModel, Tables

UNUSED, ANYWHERE, STARTS, CONTINUES = range(4)  # where in a word a token may stand

_SPELLING_ORDER = 5
_SPELLING_WORDS = 200_000  # a larger lexicon is sampled


class Words(NamedTuple):
    """A prefix tree over units, with what the search needs of its nodes and entries."""

    tree: PrefixTree
    ahead: np.ndarray  # per node: the log unigram mass of the words below it
    bonus_ahead: np.ndarray  # per node: the most that it is advanced of a hot word's bonus
    lm_id: np.ndarray  # per entry: its word in the word LM, or -1
    bonus: np.ndarray  # per entry


class Models(NamedTuple):
    blank: int
    boundary: int  # -1 if there is none
    roles: np.ndarray  # per column of a prepared frame
    first_unit: np.ndarray  # token t spells units[first_unit[t] : first_unit[t + 1]]
    units: np.ndarray
    symbols: np.ndarray  # per unit: its symbol in the LSTM or else in the spelling model
    words: Words
    has_word_lm: bool
    word_lm: Tables
    word_start: int
    callback: int  # if not 0, the address of a function that stands in for `word_lm`
    lstm: Lstm
    spelling: Tables  # scores a word's units where there is no LSTM
    spelling_start: int


@kernel
def _look_ahead(
    tree: PrefixTree, mass: np.ndarray, bonus: np.ndarray, below: np.ndarray, ahead: np.ndarray
) -> None:
    for node in range(len(below) - 1, -1, -1):
        for entry in tree.entries[tree.first_entry[node] : tree.first_entry[node + 1]]:
            below[node] += mass[entry]
            ahead[node] = max(ahead[node], bonus[entry])
        if node:
            below[tree.parent[node]] += below[node]
            ahead[tree.parent[node]] = max(ahead[tree.parent[node]], 0.7 * ahead[node])


def index_words(
    units: np.ndarray, offsets: np.ndarray, lm_id: np.ndarray, unigrams: np.ndarray, bonus: np.ndarray
) -> Words:
    """Entry i is `units[offsets[i] : offsets[i + 1]]`."""
    tree = build_tree(units, offsets)
    mass = np.exp(np.append(unigrams, -math.inf)[lm_id], dtype=np.float64)
    below, bonus_ahead = np.zeros(len(tree.parent)), np.zeros(len(tree.parent), np.float32)
    bonus = bonus.astype(np.float32)
    _look_ahead(tree, mass, bonus, below, bonus_ahead)
    with np.errstate(divide="ignore"):
        return Words(tree, np.log(below).astype(np.float32), bonus_ahead, lm_id.astype(np.int32), bonus)


def spelling_model(units: np.ndarray, offsets: np.ndarray, names: Sequence[str]) -> BackoffModel:
    """An n-gram model of the entries' units, each entry a sentence. Unit u is its word u + 3."""
    lengths = np.diff(offsets)
    if len(lengths) > _SPELLING_WORDS:
        chosen = np.arange(len(lengths)) % -(-len(lengths) // _SPELLING_WORDS) == 0
        units, lengths = units[np.repeat(chosen, lengths)], lengths[chosen]
    ids = np.insert(units + len(SPECIAL_WORDS), np.cumsum(lengths) if len(lengths) else 0, EOS)
    return model_from_ids(ids, [*SPECIAL_WORDS, *names], _SPELLING_ORDER if len(lengths) else 1)
