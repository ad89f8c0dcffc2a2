"""A list changes each sentence's score by the bonuses of the whole phrases in it, and by nothing else."""

import math

import numpy as np
import pytest

from plm.lattice.lattice import OTHER
from plm.lattice.paths import nbest
from plm.lattice.weights import Weights, reweigh
from plm.search.call_words import call_words
from plm.search.options import SearchOptions
from plm.search.run import SearchSetup, UtteranceSearch
from plm.search.searcher import Searcher
from plm.search.sparse import sparse_rows
from plm.text.tokens import Tokens
from tests.lattice.examples import all_paths, assert_well_formed
from tests.search.test_exactness import EXACT, LEXICON, TEXT, sentence_scores
from tests.search.toys import spelled, word_model


def random_phrases(rng, words, count):
    return {tuple(rng.choice(words, rng.integers(1, 4)).tolist()): rng.uniform(-4, 9) for _ in range(count)}


def earned(words, phrases):
    spans = (words[first:stop] for stop in range(len(words) + 1) for first in range(stop))
    return sum(phrases.get(tuple(span), 0) for span in spans)


def search(searcher, weights, options, phrases, logp):
    words = call_words(searcher, phrases, {}, is_closed=weights.new_word_cost == math.inf)
    run = UtteranceSearch(SearchSetup(searcher, weights, options, words), 0.02)
    lattice = run.finish(sparse_rows(logp, searcher.tokens))
    assert_well_formed(lattice)
    assert reweigh(lattice, weights).total == pytest.approx(lattice.total, abs=1e-4)
    return lattice


def labels_of(lattice, path):
    return [lattice.labels[label] for label in lattice.label[path] if label]


@pytest.mark.parametrize("symbols", [("<blk>", "|", "a", "b"), ("a", "<blk>", "b")])
@pytest.mark.parametrize("new_word_cost", [1.5, math.inf])
@pytest.mark.parametrize("seed", range(3))
def test_every_sentence_has_its_enumerated_score(symbols, new_word_cost, seed):
    rng = np.random.default_rng([seed, len(symbols)])
    searcher = Searcher(Tokens.from_symbols(symbols), LEXICON, word_model(TEXT), None)
    weights, phrases = Weights(0.8, 0.5, 0.5, new_word_cost, 0.3), random_phrases(rng, list(LEXICON), 30)
    logp = np.log(rng.dirichlet(np.ones(len(symbols)), 5))
    lattice, found = search(searcher, weights, EXACT, phrases, logp), {}
    for path in all_paths(lattice):
        key = tuple(
            (label.word if label.pronunciation in LEXICON.get(label.word, ()) else None, label.pronunciation)
            for label in labels_of(lattice, path)
        )
        assert key not in found
        found[key] = lattice.total[path].sum()
        # Each bonus lies on the arc of its phrase's last word.
        words = [word for word, _ in key]
        so_far = lattice.scores[OTHER][path][lattice.label[path] > 0].cumsum()
        assert so_far == pytest.approx([earned(words[: i + 1], phrases) for i in range(len(words))], abs=1e-4)
    plain = sentence_scores(searcher, weights, logp)
    expected = {key: score + earned([word for word, _ in key], phrases) for key, score in plain.items()}
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_merging_keeps_the_best_sentences(seed):
    rng = np.random.default_rng(seed)
    searcher = Searcher(Tokens.from_symbols(("<blk>", "|", "a", "b")), LEXICON, word_model(TEXT, 2), None)
    logits = np.full((15, 4), -40, np.float32)
    logits[2::3, 1] = 0  # the boundaries are certain, and the rest is not
    logits[np.arange(15) % 3 < 2] = rng.normal(0, 1.5, (10, 4)) + np.array([-40, -40, 0, 0])
    phrases, results = random_phrases(rng, list(LEXICON), 25), []
    for merge in (False, True):
        options = SearchOptions(**vars(EXACT) | {"merge": merge, "threshold": 25.0})
        lattice = search(searcher, Weights(new_word_cost=math.inf), options, phrases, logits)
        results.append((lattice.num_arcs, [lattice.total[arcs].sum() for arcs in nbest(lattice, 10)]))
    assert results[1][0] < results[0][0]
    assert results[1][1] == pytest.approx(results[0][1], abs=1e-3)


@pytest.mark.parametrize("symbols", [("<blk>", "|", "a", "b"), ("<blk>", "▁a", "▁b", "a", "ba")])
def test_new_words_in_phrases_and_penalties_pay_as_new_words_do(symbols):
    rng = np.random.default_rng(0)
    searcher = Searcher(Tokens.from_symbols(symbols), spelled("a", "aa", "ab"), word_model(["a aa ab"]), None)
    weights, logp = Weights(0.8, 0.5, 0.5, 2.0, 0.3), np.log(rng.dirichlet(np.ones(len(symbols)), 4))
    phrases = {("a", "b"): 5.0, ("b", "ba", "a"): 7.0, ("aba",): -1.0, ("ba", "b"): -3.0}
    scores = []
    for each in ({}, phrases):
        lattice = search(searcher, weights, EXACT, each, logp)
        paths = [(labels_of(lattice, path), lattice.total[path].sum()) for path in all_paths(lattice)]
        scores.append(sorted((tuple(label.word for label in labels), total) for labels, total in paths))
    assert scores[1] == [
        (words, pytest.approx(total + earned(words, phrases), abs=1e-3)) for words, total in scores[0]
    ]
