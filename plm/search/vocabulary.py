"""Tokens, lexicon and language models, joined into the arrays that the compiled search reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.arrays import ranges
from plm.jit import kernel
from plm.lexicon.tree import PrefixTree, build_tree
from plm.lexicon.units import Entries
from plm.lm.quantized import Lstm
from plm.memory import release_memory
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, BackoffModel, Tables
from plm.search.bigrams import Bigrams
from plm.search.phrases import Phrases, no_phrases

FIRST_UNIT = len(SPECIAL_WORDS)  # unit u is word FIRST_UNIT + u of the spelling model and the prior

_SPELLING_ORDER = 5
_SPELLING_WORDS = 200_000  # a larger lexicon is sampled
_PRIOR_ORDER = 3
_PRIOR_WORDS = 30_000


class Words(NamedTuple):
    """A prefix tree over units, with what the search needs of its nodes and entries."""

    tree: PrefixTree
    ahead: np.ndarray  # per node: the log unigram mass of the words below it
    lm_id: np.ndarray  # per entry: its word in the word LM, or -1


class Models(NamedTuple):
    blank: int
    boundary: int  # -1 if there is none
    roles: np.ndarray  # per token, as `plm.search.breaks` names them
    first_unit: np.ndarray  # token t spells units[first_unit[t] : first_unit[t + 1]]
    units: np.ndarray
    symbols: np.ndarray  # per unit: its symbol in the LSTM or else in the spelling model
    words: Words
    has_word_lm: bool
    word_lm: Tables
    word_start: int
    bigrams: Bigrams
    callback: int  # if not 0, the address of a function that stands in for `word_lm`
    token_words: np.ndarray  # if `word_lm` is over tokens: each one's word in it; else empty
    token_priors: np.ndarray  # and its unigram log-probability there, which takes the place of `prior`
    needs_tokens: bool  # to label even the lexicon's words
    lstm: Lstm
    spelling: Tables  # scores a word's units where there is no LSTM
    spelling_start: int
    prior: Tables  # like `spelling`, but weak
    prior_start: int
    phrases: Phrases = no_phrases()


@kernel
def _look_ahead(tree: PrefixTree, mass: np.ndarray, below: np.ndarray) -> None:
    for node in range(len(below) - 1, -1, -1):
        for entry in tree.entries[tree.first_entry[node] : tree.first_entry[node + 1]]:
            below[node] += mass[entry]
        if node:
            below[tree.parent[node]] += below[node]


def _masses(lm_id: np.ndarray, unigrams: np.ndarray) -> np.ndarray:
    return np.exp(np.append(unigrams, -math.inf)[lm_id], dtype=np.float64)


def index_words(units: np.ndarray, offsets: np.ndarray, lm_id: np.ndarray, unigrams: np.ndarray) -> Words:
    """Build the prefix tree and its look-ahead scores. Entry i is `units[offsets[i] : offsets[i + 1]]`."""
    tree = build_tree(units, offsets)
    mass = _masses(lm_id, unigrams)
    below = np.zeros(len(tree.parent))
    _look_ahead(tree, mass, below)
    with np.errstate(divide="ignore"):
        return Words(tree, np.log(below).astype(np.float32), lm_id.astype(np.int32))


def _unit_model(entries: Entries, chosen: np.ndarray, names: Sequence[str], order: int) -> BackoffModel:
    """An n-gram model of the chosen entries' units, each entry a sentence."""
    lengths = np.diff(entries.offsets)[chosen]
    ends = np.cumsum(lengths)
    ids = entries.units[ranges(entries.offsets[chosen], lengths)] + FIRST_UNIT
    ids = np.insert(ids, ends if len(ends) else 0, EOS)
    release_memory()  # the estimate is the peak of a decoder's memory
    return model_from_ids(ids, [*SPECIAL_WORDS, *names], order if len(ends) else 1)


def flat_model(names: Sequence[str]) -> BackoffModel:
    """Make a model under which every unit costs nothing."""
    model = model_from_ids(np.array([EOS]), [*SPECIAL_WORDS, *names], 1)
    slots = model.tables.slots.copy()
    slots["logp"] = 0
    return BackoffModel(model.tables._replace(slots=slots), model.words, order=1, start=model.start)


def spelling_model(entries: Entries, words: Words, names: Sequence[str]) -> BackoffModel:
    """Estimate an n-gram model of the units within a word.

    A large lexicon is sampled in the tree's order, so that the order of its lines makes no difference.
    """
    chosen = words.tree.entries[:: len(entries.words) // _SPELLING_WORDS + 1]
    return _unit_model(entries, chosen, names, _SPELLING_ORDER)


def prior_model(entries: Entries, words: Words, unigrams: np.ndarray, names: Sequence[str]) -> BackoffModel:
    """Estimate roughly what a CTC model has learned of its language: which units follow which in a word.

    Its training text is not at hand, so half the sample is lexicon entries and half is running words.
    """
    mass = _masses(words.lm_id, unigrams)[words.tree.entries]
    shares = np.cumsum(mass + (mass.sum() or 1) / max(len(mass), 1))
    steps = np.linspace(0, shares.max(initial=0), min(_PRIOR_WORDS, 3 * len(mass)), endpoint=False)
    chosen = words.tree.entries[np.searchsorted(shares, steps, side="right")]
    return _unit_model(entries, chosen, names, _PRIOR_ORDER)
