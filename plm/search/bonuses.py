"""The bonus of a hot word or phrase that is given without one.

A list says that some share of the speech will be its entries, spread evenly over them. The bonus is the log
of the factor by which that raises an entry's probability. So a rare or long entry gets more than a common or
short one, and each entry of a long list gets less.
"""

import math

import numpy as np

from plm.search.phrase_tables import Spellings
from plm.search.searcher import Searcher

_LISTED_SHARE = 0.2  # of the running words
_LONG_LIST = 2500  # entries; a list so long is given half that share, since few of its entries will be said
_UNIT_INFORMATION = 0.55  # what a unit tells of a word, as a share of what one drawn evenly would
_NEW_WORD_NATS = 2.0  # for being a word that the LM lacks
_LATER_WORD_SHARE = 0.5  # a phrase's other words tell less than its rarest, since they go with it
_ALONE = 8.0, 12.0  # the least and the most for a list of one, in nats
_UNGUIDED_ALONE = 6.0, 8.0  # the same where no LM of words holds a rare word back
_FALL = 2.0, 0.5  # how far those two sink as the log of the list's length grows by 1


def _surprisals(searcher: Searcher, spellings: Spellings, lm_ids: np.ndarray) -> np.ndarray:
    """Return minus the log of each word's probability, by the word LM or else by its length."""
    first = np.flatnonzero(np.diff(spellings.words, prepend=-1))
    per_unit = _UNIT_INFORMATION * math.log(len(searcher.units.names) + 1)
    by_length = _NEW_WORD_NATS + per_unit * np.diff(spellings.offsets)[first]
    lm_id = lm_ids[spellings.entries[first]]
    return np.where(lm_id < 0, by_length, -np.append(searcher.unigrams, 0)[lm_id])


def default_bonuses(
    searcher: Searcher,
    words: np.ndarray,
    offsets: np.ndarray,
    spellings: Spellings,
    lm_ids: np.ndarray,
    count: int,
) -> np.ndarray:
    """Return a bonus for each phrase, in a list that favours `count`. `lm_ids` are those of all entries."""
    each = _surprisals(searcher, spellings, lm_ids)[words]
    rarest, total = np.maximum.reduceat(each, offsets[:-1]), np.add.reduceat(each, offsets[:-1])
    surprisal, crowd = rarest + _LATER_WORD_SHARE * (total - rarest), math.log(max(count, 1))
    share = _LISTED_SHARE / (1 + count / _LONG_LIST)
    alone = _ALONE if searcher.is_guided else _UNGUIDED_ALONE
    least, most = (nats - fall * crowd for nats, fall in zip(alone, _FALL, strict=True))
    return np.logaddexp(0, surprisal + math.log(share) - crowd).clip(least, most)
