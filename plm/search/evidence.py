"""What the likeliest token of each frame tells of the acoustic model, and of how the LM fits the speech."""

import numpy as np

from plm.jit import int64, kernel
from plm.ngram.model import EOS, step
from plm.search.breaks import ENDS, STARTS, is_loose
from plm.search.nodes import NONE, at
from plm.search.scores import descend, entry_range, step_token_lm, step_word_lm
from plm.search.vocabulary import FIRST_UNIT, Models

# The places of the sums that `gather` adds to. A word's end counts as one of its units.
DOUBT = 0  # the probability that the frames' likeliest tokens lack
WORDS = 1
UNITS = 2
KNOWN = 3  # units of words that the lexicon has
SURPRISE = 4  # minus the log-probability of the units under the prior
CONTEXT = 5  # the nats by which the LM finds words likelier in their place than in any other
SUMS = 6

_LEAST_CONTEXT, _MOST_CONTEXT = -2.0, 4.0  # for one word, so that no single word decides


@kernel
def gather(models: Models, rows: np.ndarray, sums: np.ndarray) -> None:
    """Read sparse rows as greedy decoding does, and add what they show to `sums`.

    Where no token marks the breaks between words, a word ends when the lexicon has no longer one.
    """
    tree = models.words.tree
    last, last_role, state = int64(NONE), int64(0), int64(models.word_start)
    place, length, prior_state, context = int64(0), 0, int64(models.prior_start), 0.0
    for t in range(len(rows) + 1):
        token = int64(rows[t].best if t < len(rows) else NONE)
        if token != NONE:
            sums[DOUBT] += 1 - rows[t].p_best
        role = int64(STARTS if token == NONE else at(models.roles, token))
        is_new, last = token != last, token
        if not (is_new and role):
            continue
        first = stop = int64(0)
        if token != NONE:
            first, stop = int64(at(models.first_unit, token)), int64(at(models.first_unit, token + 1))
        is_break = token == models.boundary or role & STARTS != 0 or last_role & ENDS != 0
        if not is_break and models.boundary == NONE and first < stop and is_loose(last_role, role):
            is_break = descend(tree, place, at(models.units, first)) == NONE
        if is_break and length:
            sums[WORDS] += 1
            sums[UNITS] += length + 1
            sums[SURPRISE] -= step(models.prior, prior_state, EOS)[0]
            low, high = entry_range(models.words, place)
            word = NONE
            if low < high:
                sums[KNOWN] += length + 1
                word = at(models.words.lm_id, at(tree.entries, low))
            if word != NONE:
                logp, state = step_word_lm(models, state, word)
                context = logp - step_word_lm(models, int64(0), word)[0]
            elif not len(models.token_words):
                state = int64(0)
            sums[CONTEXT] += min(max(context, _LEAST_CONTEXT), _MOST_CONTEXT)
            place, length, prior_state, context = int64(0), 0, int64(models.prior_start), 0.0
        logp, token_prior, state = step_token_lm(models, state, token)
        context += logp - token_prior
        for position in range(first, stop):
            unit = at(models.units, position)
            place, length = int64(descend(tree, place, unit)), length + 1
            logp, prior_state = step(models.prior, prior_state, unit + FIRST_UNIT)
            sums[SURPRISE] -= logp
        last_role = role
