from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from plm.lattice.lattice import PHONE_LM
from plm.lattice.weights import Weights
from plm.rescore.lstm import LstmRescorer
from tests.lattice.examples import all_paths, assert_well_formed, random_lattice, words_of
from tests.search.toys import lstm_logps, random_lstm


@pytest.mark.parametrize("seed", range(25))
def test_paths_within_the_history_get_their_exact_scores(seed, tmp_path):
    lattice = random_lattice(seed)
    labels = [label._replace(pronunciation=()) for label in lattice.labels]
    phones = {label.word: ["p", "t", "k"][i % 3 :] * (1 + i // 3) for i, label in enumerate(labels) if i}
    (tmp_path / "lexicon").write_text(
        "".join(f"{w} {' '.join(p)}\n" for w, p in [*phones.items(), ("x", "p")])
    )
    weights = random_lstm("ptk", np.random.default_rng(seed))
    weights.hidden_weight[:] *= 0.4
    rescorer = LstmRescorer(SimpleNamespace(lstm=lambda: weights, lexicon=tmp_path / "lexicon"))
    rescored = rescorer(replace(lattice, labels=labels), Weights(), history=10)
    assert_well_formed(rescored)
    sentences = [words_of(rescored, path) for path in all_paths(rescored)]
    assert sorted(sentences) == sorted(words_of(lattice, path) for path in all_paths(lattice))
    for words, path in zip(sentences, all_paths(rescored), strict=True):
        expected = sum(lstm_logps(weights, [*(s for word in words for s in (*phones[word], "|")), "</s>"]))
        assert rescored.scores[PHONE_LM][path].sum() == pytest.approx(expected, abs=0.15)
