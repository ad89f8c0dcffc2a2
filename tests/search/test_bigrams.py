"""The look-ahead of a prefix is the summed bigram probability of the entries that begin with it."""

import numpy as np
import pytest

from plm.ngram import nodes
from plm.ngram.model import step
from plm.search import bigrams
from plm.search.searcher import Searcher
from plm.text.tokens import Tokens
from tests.search.toys import LETTERS, spelled, word_model

WORDS = ["a", "ab", "abc", "abd", "b", "ba", "bad", "cab", "dab", "unlisted"]
LEXICON = spelled(*WORDS[:-1], "unseen") | {"cab": [tuple("cab"), tuple("ab")], "dab": [tuple("bad")]}


@pytest.mark.parametrize(("order", "most_slots"), [(1, 1000), (2, 1000), (3, 1000), (3, 30)])
def test_look_ahead_sums_the_entries_below_each_node(order, most_slots, monkeypatch):
    monkeypatch.setattr(bigrams, "_MOST_SLOTS", most_slots)
    monkeypatch.setattr(nodes, "CHUNK", 16)  # so that the index is made in several parts
    rng = np.random.default_rng(order)
    lm = word_model([" ".join(rng.choice(WORDS, 4)) for _ in range(12)], order)
    searcher = Searcher(Tokens.from_symbols(LETTERS), LEXICON, lm, None)
    index, (tree, ahead, _) = searcher.models.bigrams, searcher.models.words
    indexed = 0
    for last in WORDS:
        state = step(lm.tables, 0, lm.ids[last])[1]
        longer = step(lm.tables, lm.start, lm.ids[last])[1]
        *found, weight = bigrams.bigrams_after(index, lm.tables, longer)
        indexed += (is_indexed := found[0] < found[1] or weight < 0)
        below = {0: ((), *found)}
        for node in range(1, len(tree.parent)):
            prefix, low, high = below[tree.parent[node]]
            prefix = (*prefix, searcher.units.names[tree.phone[node]])
            low, high, score = bigrams.look_ahead(index, low, high, node, weight + float(ahead[node]))
            below[node] = prefix, low, high
            expected = sum(
                np.exp(step(lm.tables, state if is_indexed else 0, lm.ids[word])[0])
                for word in LEXICON.keys() & WORDS
                for phones in LEXICON[word]
                if phones[: len(prefix)] == prefix
            )
            assert np.exp(score) == pytest.approx(expected, rel=1e-4)
    assert 0 < indexed < len(WORDS) if most_slots < 1000 else indexed == (len(WORDS) if order > 1 else 0)
