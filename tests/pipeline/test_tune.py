"""What tuning does for a weak acoustic model, and leaves alone for a good one."""

import numpy as np
import pytest

from plm import Decoder, Weights, tune
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, WORD_LM, Label
from plm.pipeline.tune import tune_lattices
from tests.search.toys import LETTERS, noisy_speech, spelled, word_model


def two_words(acoustic, word_lm):
    """A choice between "right", which has these scores, and "wrong", which has none."""
    scores = {ACOUSTIC: np.array([acoustic, 0.0]), WORD_LM: np.array([word_lm, 0.0])}
    labels, times = [EPSILON, Label("right"), Label("wrong")], np.zeros(2)
    arcs = np.array([[0, 0], [1, 1], [1, 2]])
    return make_lattice(labels, *arcs, times, times, scores, sum(scores.values()), start=0, final=1)


def test_a_few_errors_move_the_lm_weight_far():
    """The right word wins from a weight of 3 upwards."""
    lattices = {key: two_words(-4.5, 1.5) for key in "abcdef"}
    assert tune_lattices(lattices, dict.fromkeys(lattices, ("right",)), Weights()).lm_weight > 3


def test_the_lm_weight_stays_where_it_changes_nothing():
    lattices = {key: two_words(20, 20) for key in "abcdef"}
    found = tune_lattices(lattices, dict.fromkeys(lattices, ("right",)), Weights())
    assert found.lm_weight == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("noise", "given", "beam"), [(9, 64, 256), (1, 64, 64), (9, 8, 8)])
def test_the_default_beam_widens_where_the_search_errs(noise, given, beam):
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(LETTERS[2:], 4)) for _ in range(2000)})
    texts, scores = zip(*(noisy_speech(rng, words, 4, noise) for _ in range(3)), strict=True)
    decoder = Decoder(LETTERS, spelled(*words), word_model(words), settings={"beam": given, "lm_weight": 6})
    assert tune(decoder, scores, texts).search.beam == beam
