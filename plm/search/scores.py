"""The language models' scores of a longer prefix, a finished word and a finished sentence.

A word scores as `plm.lattice.weights` says. While it is unfinished, the word LM's probability is replaced
by the bigram mass of the words that it may become.
"""

import math
from typing import NamedTuple

import numpy as np

from plm.jit import float32, inline, int64
from plm.lexicon.tree import PrefixTree
from plm.lm.weights import BOUNDARY_ID, END_ID
from plm.ngram.model import EOS, step
from plm.search.bigrams import bigrams_after, bisect, look_ahead
from plm.search.breaks import ALONE, ENDS, SPACE, is_loose
from plm.search.callback import call_word_lm
from plm.search.nodes import MARKS_ENTRY, NEW_ENTRY, NONE, SPACE_ENTRY, SearchState, add_node, at, root_code
from plm.search.phrases import enter, follow, is_new, name, next_place, own_share
from plm.search.token_lm import LEAST_LOGP, PASSES
from plm.search.vocabulary import FIRST_UNIT, Models, Words

NO_UNITS = 1  # the key of a word that has no unit yet

# The spelling model knows nothing of sentences, so it agrees with the word LM down to this log-probability.
_LEAST_END = -10.0


class SearchParams(NamedTuple):
    """`Weights` and `SearchOptions`, in the form that the compiled code uses."""

    lm_weight: float
    word_bonus: float
    word_share: float  # logs
    phone_share: float
    prior_weight: float
    new_word_cost: float
    headroom: float  # the most that one token can multiply a probability by
    split: float  # factors
    floor: float
    token_bonus: float  # multiplies the other tokens' probabilities, which is how blanks pay `blank_cost`
    join_share: float  # the share of the boundary's probability that is a blank inside a lexicon prefix
    run_ratio: float  # a frame belongs in a run if its best token has less than this times the blank's
    beam: int
    merge: bool


@inline
def _mix(params: SearchParams, word_lm: float, phone_lm: float) -> float:
    a, b = params.word_share + word_lm, params.phone_share + phone_lm
    high, gap = max(a, b), abs(a - b)
    if gap < 16:
        high += math.log(float32(1) + math.exp(float32(-gap)))
    return params.lm_weight * high


@inline
def _gain(score: float, before: float) -> float:
    return math.exp(min(np.float64(score) - before, 200.0))  # so that no product of gains overflows


@inline
def descend(tree: PrefixTree, place: int, unit: int) -> int:
    if place != NONE:
        end = at(tree.first_child, place + 1)
        child = bisect(tree.phone, at(tree.first_child, place), end, unit)
        if child < end and at(tree.phone, child) == unit:
            return child
    return NONE


@inline
def step_word_lm(models: Models, state: int, word: int) -> tuple[float, int]:
    if models.callback:
        return call_word_lm(models.callback, state, word)
    return step(models.word_lm, state, word)


@inline
def _phone_lm(models: Models, space: SearchState, slot: int, state: int, symbol: int) -> tuple[float, int]:
    if slot != NONE:
        return np.float64(space.states.logp[np.uint64(slot), np.uint64(symbol)]), state
    return step(models.spelling, state, symbol)


@inline
def step_token_lm(models: Models, state: int, token: int) -> tuple[float, float, int]:
    """Step the word LM if it is over tokens and knows of this one. The second result is the token's prior."""
    if not len(models.token_words) or token == NONE or at(models.token_words, token) == PASSES:
        return 0.0, 0.0, int64(state)
    logp, state = step_word_lm(models, state, at(models.token_words, token))
    return max(logp, LEAST_LOGP), np.float64(at(models.token_priors, token)), int64(state)


@inline
def extend(
    models: Models,
    extra: Words,
    params: SearchParams,
    space: SearchState,
    parent: int,
    token: int,
    least: float,
) -> int:
    """Make the node for `token` after `parent`, unless its gain would be below `least`."""
    above = at(space.nodes, parent)
    is_root = above.root == parent
    place, extra_place, state = (
        int64(above.place),
        int64(above.extra_place),
        int64(above.spelling_state),
    )
    opening_place, phrase_place = int64(above.opening_place), int64(above.phrase_place)
    key = NO_UNITS if is_root else above.key
    phone_lm = 0.0 if is_root else np.float64(above.phone_lm)
    prior, prior_state = 0.0 if is_root else np.float64(above.prior), int64(above.prior_state)
    first = at(models.first_unit, token)
    for position in range(first, at(models.first_unit, token + 1)):
        unit = at(models.units, position)
        place = descend(models.words.tree, place, unit)
        extra_place = descend(extra.tree, extra_place, unit)
        if place == NONE and extra_place == NONE and params.new_word_cost == math.inf:
            return NONE
        opening_place = next_place(models.phrases, opening_place, unit)
        phrase_place = next_place(models.phrases, phrase_place, unit)
        logp, prior_state = step(models.prior, prior_state, unit + FIRST_UNIT)
        prior += logp
        if position == first or above.slot == NONE:  # else the prior stands in, until the LSTM has stepped
            logp, state = _phone_lm(models, space, above.slot, state, at(models.symbols, unit))
        phone_lm += logp
        key = (key + unit + 1) * 0x2545F4914F6CDD1D
    role = at(models.roles, token)
    is_unnamed = extra_place == NONE and not is_root and above.key != NO_UNITS
    if role & ALONE and is_unnamed and is_loose(at(models.roles, above.token), role):
        return NONE
    logp, token_prior, word_state = step_token_lm(models, above.word_state, token)
    phone_lm, prior = phone_lm + logp, prior + token_prior

    low, high, backoff = int64(above.first_bigram), int64(above.end_bigram), np.float64(above.backoff)
    ahead = -math.inf
    if place != NONE:
        if is_root:
            low, high, backoff = bigrams_after(models.bigrams, models.word_lm, above.word_state)
        low, high, ahead = look_ahead(
            models.bigrams, low, high, place, backoff + at(models.words.ahead, place)
        )
    score = params.word_bonus - params.prior_weight * prior
    if extra_place != NONE:
        ahead = max(ahead, at(extra.ahead, extra_place))
    elif place == NONE:
        score -= params.new_word_cost
    score = float32(score + _mix(params, ahead, phone_lm))
    own = own_share(models.phrases, opening_place, phrase_place)
    gain = _gain(score, 0.0 if is_root else above.score)
    if own != above.own:
        gain *= above.own / own
    if gain < least:
        return NONE

    index = add_node(space, parent, token)
    node = at(space.nodes, index)
    node.prior, node.prior_state, node.word_state = prior, prior_state, word_state
    node.opening_place, node.phrase_place, node.own = opening_place, phrase_place, own
    node.first_bigram, node.end_bigram, node.backoff = low, high, backoff
    node.token, node.root, node.key, node.spelling_state = token, above.root, key, state
    node.place, node.extra_place, node.phone_lm, node.score, node.gain = (
        place,
        extra_place,
        phone_lm,
        score,
        gain,
    )
    return index


@inline
def entry_range(words: Words, place: int) -> tuple[int, int]:
    """Where in `words.tree.entries` the words that end at `place` are."""
    if place == NONE:
        return 0, 0
    return int64(at(words.tree.first_entry, place)), int64(at(words.tree.first_entry, place + 1))


@inline
def add_root(
    models: Models, space: SearchState, parent: int, entry: int, word_state: int, phrase_state: int
) -> int:
    index = add_node(space, parent, root_code(entry))
    root = at(space.nodes, index)
    root.root, root.entry, root.word_state, root.spelling_state = (
        index,
        entry,
        word_state,
        models.spelling_start,
    )
    root.prior_state, root.serial = models.prior_start, space.status[0].roots
    space.status[0].roots += 1
    root.place, root.extra_place, root.peak, root.loser, root.margin = 0, 0, -1, NONE, math.nan
    enter(models.phrases, root, phrase_state)
    return index


@inline
def close(
    models: Models, extra: Words, params: SearchParams, space: SearchState, parent: int, entry: int
) -> int:
    """Make the root at which the units of `parent` have ended as `entry`."""
    above = at(space.nodes, parent)
    role = at(models.roles, above.token)
    logp, token_prior, state = step_token_lm(models, above.word_state, models.boundary)
    phone_lm, prior = above.phone_lm + logp, above.prior + token_prior
    phrase_state, bonus = int64(at(space.nodes, above.root).phrase_state), 0.0
    if above.key != NO_UNITS:
        phrase_state, bonus = follow(models.phrases, phrase_state, entry)
    index = add_root(models, space, parent, entry, state, phrase_state)
    root = at(space.nodes, index)
    if above.key == NO_UNITS:  # the LMs of words pass over it
        is_space = role & SPACE != 0 and above.parent == above.root
        root.entry, root.is_new = SPACE_ENTRY if is_space else MARKS_ENTRY, False
        score, word_lm = (0.0 if is_space else params.word_bonus) - params.prior_weight * prior, phone_lm
    else:
        boundary = EOS if above.slot == NONE else BOUNDARY_ID
        phone_lm += _phone_lm(models, space, above.slot, above.spelling_state, boundary)[0]
        prior += step(models.prior, above.prior_state, EOS)[0]
        root.entry, root.is_new = name(models.phrases, entry), is_new(models.phrases, entry)
        score, word = params.word_bonus + bonus - params.prior_weight * prior, NONE
        if root.is_new:
            score -= params.new_word_cost
        if entry >= len(models.words.lm_id):
            word = at(extra.lm_id, entry - len(models.words.lm_id))
        elif entry != NEW_ENTRY:
            word = at(models.words.lm_id, entry)
        word_lm = -math.inf
        if word != NONE:
            word_lm, root.word_state = step_word_lm(models, state, word)
        elif not len(models.token_words):
            root.word_state = 0

    root.token, root.latest = above.token, above.root
    # Roots merge only if the same tokens may follow them.
    states = (phrase_state << 36) + (int64(root.word_state) << 4) + (role & (ENDS | SPACE))
    root.key = (above.key + states) * 0x2545F4914F6CDD1D
    root.word_lm, root.phone_lm, root.score = word_lm, phone_lm, score + _mix(params, word_lm, phone_lm)
    root.prior, root.bonus = prior, bonus
    root.gain = _gain(root.score, above.score) * above.own / root.own
    return index


@inline
def sentence_end(
    models: Models, params: SearchParams, space: SearchState, index: int
) -> tuple[float, float, float]:
    """The word LM's, the phone LM's and the weighted score of ending at a root."""
    root = at(space.nodes, index)
    word_lm = step_word_lm(models, root.word_state, EOS)[0] if models.has_word_lm else 0.0
    phone_lm = (
        max(word_lm, _LEAST_END) if root.slot == NONE else np.float64(space.states.logp[root.slot, END_ID])
    )
    return word_lm, phone_lm, _mix(params, word_lm, phone_lm)
