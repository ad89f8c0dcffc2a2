import math
import random

import numpy as np
import pytest

from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, PHONE_LM, WORD_LM
from plm.lattice.paths import best_path
from plm.lattice.weights import Weights
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, UNK
from plm.rescore.ngram import rescore
from tests.lattice.examples import LABELS, all_paths, assert_well_formed, from_arcs, random_lattice, words_of

WEIGHTS = Weights(lm_weight=0.7, word_bonus=0.3, word_lm_share=0.8)


def model_of(order):
    """Knows `a` and `b`, but not `ç`."""
    ids = [*random.Random(0).choices([EOS, 3, 3, 4, 4], k=300), EOS]
    return model_from_ids(np.array(ids), [*SPECIAL_WORDS, "a", "b"], order)


def assert_same_paths(lattice, expected):
    assert_well_formed(lattice)
    found = sorted((words_of(lattice, path), lattice.total[path].sum()) for path in all_paths(lattice))
    expected = sorted(expected)
    assert [words for words, _ in found] == [words for words, _ in expected]
    assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=1e-4)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_every_path_gets_its_sentence_score(order):
    model = model_of(order)
    ends_in_words = from_arcs([(0, 1, "a", -1), (0, 2, "", -2), (1, 2, "b", -3), (1, 2, "", -4)])
    empty = make_lattice(LABELS, [], [], [], [], [], {ACOUSTIC: []}, [], start=0, final=0)
    for lattice in [ends_in_words, empty, *map(random_lattice, range(60))]:
        expected = []
        for path in all_paths(lattice):
            words = words_of(lattice, path)
            acoustic = lattice.scores[ACOUSTIC][path].sum()
            expected.append((words, acoustic + 0.7 * model.score([words])[0] + 0.3 * len(words)))
        assert_same_paths(rescore(lattice, model, WEIGHTS), expected)


def test_the_phone_lm_is_mixed_in_word_by_word():
    model = model_of(3)
    logp, next_state = model.dense()
    for seed in range(60):
        lattice = random_lattice(seed, columns=(ACOUSTIC, WORD_LM, PHONE_LM))
        expected = []
        for path in all_paths(lattice):
            state, total = model.start, 0.3 * len(words_of(lattice, path))
            for arc in path:
                word, probability = lattice.labels[lattice.label[arc]].word, 1.0
                if word or arc == path[-1]:
                    number = model.ids.get(word or "</s>", UNK)
                    probability = math.exp(logp[state, number]) * (number != UNK)
                    state = next_state[state, number]
                mixed = 0.8 * probability + 0.2 * math.exp(lattice.scores[PHONE_LM][arc])
                total += lattice.scores[ACOUSTIC][arc] + 0.7 * math.log(mixed)
            expected.append((words_of(lattice, path), total))
        assert_same_paths(rescore(lattice, model, WEIGHTS), expected)


def test_a_dense_lattice_is_pruned_to_the_bound(caplog):
    lattice = from_arcs(
        [(n, n + 1, word, score) for n in range(50) for word, score in [("a", 0), ("b", -20 - n)]]
    )
    assert rescore(lattice, model_of(4), WEIGHTS).num_arcs > 250
    assert "pruned" not in caplog.text
    small = rescore(lattice, model_of(4), WEIGHTS, max_arcs=250)
    assert 51 < small.num_arcs <= 250
    assert words_of(small, best_path(small)) == ("a",) * 50
    assert "pruned" in caplog.text
