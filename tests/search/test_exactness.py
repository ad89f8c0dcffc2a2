"""With a wide beam, the search gives every sentence the score that enumeration gives it."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from plm.lattice.paths import nbest
from plm.lattice.weights import Weights, reweigh
from plm.lm.quantized import advance, new_states
from plm.lm.weights import END_ID
from plm.ngram.model import EOS, step
from plm.search.options import SearchOptions
from plm.search.run import SearchSetup, UtteranceSearch
from plm.search.searcher import Searcher
from plm.search.sparse import sparse_rows
from plm.text.tokens import Tokens
from tests.lattice.examples import all_paths, assert_well_formed
from tests.search.toys import random_lstm, word_model

INF = math.inf
EXACT = SearchOptions(
    beam=20_000,
    threshold=INF,
    lattice_beam=INF,
    blank_cost=0,
    split_cost=INF,
    join_cost=INF,
    blank_run=INF,
    merge=False,
)
LEXICON = {
    "a": [("a",)],
    "aa": [("a", "a")],
    "ab": [("a", "b")],
    "abe": [("a", "b")],
    "ba": [("b", "a"), ("b",)],
    "unseen": [("b", "b")],
}
TEXT = ["a ab ba", "ba abe a a", "aa ba", "ab ab"]


def segmentations(phones):
    if not phones:
        yield ()
    for size in range(1, len(phones) + 1):
        for rest in segmentations(phones[size:]):
            yield (phones[:size], *rest)


def acoustic_scores(logp, tokens):
    """The summed probability of every sequence of pronunciations."""
    sums = defaultdict(float)
    for path in itertools.product(range(len(tokens)), repeat=len(logp)):
        string = "".join(tokens.symbols[t] for t, _ in itertools.groupby(path) if t != tokens.blank)
        for words in segmentations(string) if tokens.boundary is None else [string.replace("|", " ").split()]:
            sums[tuple(map(tuple, words))] += math.exp(logp[range(len(logp)), path].sum())
    return sums


def unit_score(searcher, model, phones):
    state, total = getattr(searcher.models, f"{model}_start"), 0
    for symbol in [*(searcher.units.ids[phone] + 3 for phone in phones), EOS]:
        logp, state = step(getattr(searcher.models, model), state, symbol)
        total += logp
    return total


def stepped(searcher, symbols):
    """Each symbol's log-probability, one step at a time. test_quantized.py holds these to the float model."""
    lstm, ids = searcher.models.lstm, [*map(searcher.lstm.symbols.index, symbols)]
    states = new_states(lstm, len(ids) + 1)
    for slot, before in enumerate([END_ID, *ids[:-1]]):
        advance(lstm, states, np.array([[slot, before, slot + 1]], np.int32))
    return states.logp[np.arange(len(ids)) + 1, ids].tolist()


def phone_scores(searcher, pronunciations):
    """Of each word, then of the sentence's end (None from the spelling model)."""
    if searcher.lstm:
        logps = iter(stepped(searcher, [s for phones in pronunciations for s in (*phones, "|")] + ["</s>"]))
        return [sum(itertools.islice(logps, len(phones) + 1)) for phones in pronunciations] + [next(logps)]
    return [*(unit_score(searcher, "spelling", phones) for phones in pronunciations), None]


def sentence_scores(searcher, weights, logp):
    model, scores = searcher.word_lm, {}
    for pronunciations, acoustic in acoustic_scores(logp, searcher.tokens).items():
        choices = [[w for w, variants in LEXICON.items() if p in variants] or [None] for p in pronunciations]
        phone_lms = phone_scores(searcher, pronunciations)
        for words in itertools.product(*choices):
            total = math.log(acoustic) + weights.word_bonus * len(words)
            total -= weights.new_word_cost * words.count(None) if None in words else 0
            priors = [unit_score(searcher, "prior", phones) for phones in pronunciations]
            total -= weights.lm_weight * weights.prior_share * sum(priors)
            state = model and model.start
            for word, phone_lm in zip((*words, "</s>"), phone_lms, strict=True):
                mixed = phone_lm
                if model:
                    word_lm, state = (
                        step(model.tables, state, model.ids[word]) if word in model.ids else (-INF, 0)
                    )
                    share = weights.word_lm_share
                    mixed = math.log(share * math.exp(word_lm) + (1 - share) * math.exp(phone_lm or word_lm))
                total += weights.lm_weight * (mixed or 0)
            if total > -INF:
                scores[tuple(zip(words, pronunciations, strict=True))] = total
    return scores


@pytest.mark.parametrize("symbols", [("<blk>", "|", "a", "b"), ("b", "a", "|", "<blk>"), ("a", "<blk>", "b")])
@pytest.mark.parametrize("new_word_cost", [0.0, 1.5, INF])
@pytest.mark.parametrize("models", ["lstm", "words", "both", "neither"])
def test_every_sentence_has_its_enumerated_score(symbols, new_word_cost, models):
    rng = np.random.default_rng([len(models), symbols.index("a"), int(min(new_word_cost, 9))])
    lstm = random_lstm("ab", rng) if models in ("lstm", "both") else None
    words = word_model(TEXT) if models in ("words", "both") else None
    searcher = Searcher(Tokens.from_symbols(symbols), LEXICON, words, lstm)
    for length in (0, 1, 4, 5):
        weights = Weights(*rng.uniform([0.3, -1, 0.2], [1.5, 2, 0.8]), new_word_cost, rng.uniform(0, 0.6))
        logp = np.log(rng.dirichlet(np.ones(len(symbols)), length))
        lattice = UtteranceSearch(SearchSetup(searcher, weights, EXACT), 0.02).finish(
            sparse_rows(logp, searcher.tokens)
        )
        assert_well_formed(lattice)
        found = {}
        for path in all_paths(lattice):
            labels = [lattice.labels[label] for label in lattice.label[path] if label]
            key = tuple(
                (word if phones in LEXICON.get(word, ()) else None, phones) for word, phones, _ in labels
            )
            assert key not in found
            found[key] = lattice.total[path].sum()
        # The LSTM's weights and hidden values are rounded to 8 bits.
        assert found == pytest.approx(sentence_scores(searcher, weights, logp), abs=1e-3)
        assert reweigh(lattice, weights).total == pytest.approx(lattice.total, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_merging_keeps_the_best_sentences_of_clear_speech(seed):
    rng = np.random.default_rng(seed)
    searcher = Searcher(Tokens.from_symbols(("<blk>", "|", "a", "b")), LEXICON, word_model(TEXT, 2), None)
    logits = np.full((15, 4), -40, np.float32)
    logits[2::3, 1] = 0  # the boundaries are certain, and the rest is not
    logits[np.arange(15) % 3 < 2] = rng.normal(0, 1.5, (10, 4)) + np.array([-40, -40, 0, 0])
    results = []
    for merge in (False, True):
        options = SearchOptions(**vars(EXACT) | {"merge": merge, "threshold": 25.0})
        lattice = UtteranceSearch(SearchSetup(searcher, Weights(new_word_cost=INF), options), 0.02).finish(
            sparse_rows(logits, searcher.tokens)
        )
        results.append((lattice.num_arcs, [lattice.total[arcs].sum() for arcs in nbest(lattice, 10)]))
    assert results[1][0] < results[0][0] / 4
    assert results[1][1] == pytest.approx(results[0][1], abs=1e-3)
