"""Untuned weights follow the utterance, so that no LM spoils what the acoustic model is sure of."""

import math
import pickle
import random
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

from plm import Decoder, Settings, tune
from plm.cli.main import main
from plm.lattice.archive import read_lattices
from plm.lattice.weights import Weights, reweigh
from plm.ngram.count import count_sentences
from plm.ngram.model import step
from plm.search import evidence
from plm.search.options import FOLLOWERS
from tests.search.toys import word_model

LETTERS = ["", " ", *ascii_lowercase]
PIECES = ["", "▁", "▁open", "▁your", "▁new", "▁wallet", "▁zib", "ob", *ascii_lowercase]
SAID = ["open your wallet", "a new day", "something new", "the cat sat", "the cap is red"]


@pytest.fixture(scope="module")
def lm():
    draw = random.Random(0)
    made = ["".join(draw.choices(ascii_lowercase, k=draw.randint(4, 9))) for _ in range(1000)]
    return word_model([*SAID * 20, *(" ".join(draw.choices(made, k=8)) for _ in range(300))], 3)


def heard(steps, tokens, sure=0.999):
    """Return a frame for each step, which is a token or its probabilities, with a blank frame after each."""
    rows = np.full((2 * len(steps), len(tokens)), 1e-9)
    rows[1::2, 0] = 1
    for row, one in zip(rows[::2], steps, strict=True):
        for token, chance in (one if isinstance(one, dict) else {one: sure}).items():
            row[tokens.index(token)] = chance
        row[0] += max(1 - row.sum(), 0)
    return np.log(rows)


def test_the_evidence_equals_a_count_by_hand(lm):
    backend = Decoder(LETTERS, lm=lm).backend
    sums, models = np.zeros(evidence.SUMS), backend.searcher.models
    evidence.gather(models, backend.frames(heard("the cat qq", LETTERS, 0.9)), sums)
    first, state = step(lm.tables, lm.start, lm.ids["the"])
    gains = (
        first - lm.unigrams[lm.ids["the"]],
        step(lm.tables, state, lm.ids["cat"])[0] - lm.unigrams[lm.ids["cat"]],
    )
    assert sums[evidence.DOUBT] == pytest.approx(10 * 0.1, abs=1e-4)
    assert sums[[evidence.WORDS, evidence.UNITS, evidence.KNOWN]].tolist() == [3, 11, 8]
    assert sums[evidence.CONTEXT] == pytest.approx(np.clip(gains, -2, 4).sum(), abs=1e-4)


@pytest.mark.parametrize("tokens", [LETTERS, PIECES], ids=["letters", "pieces"])
def test_what_the_model_is_sure_of_comes_out_whatever_the_lm_expects(lm, tokens):
    draw, decoder, greedy = random.Random(1), Decoder(tokens, lm=lm), Decoder(tokens, method="greedy")
    for _ in range(40):
        if tokens is PIECES:
            steps = [draw.choice(PIECES[2:7]), *draw.choices(PIECES[2:12], k=draw.randint(0, 8))]
        else:
            words = draw.choices([*" ".join(SAID).split(), "zib", "zob", "qx", "thing"], k=draw.randint(1, 8))
            steps = " ".join(words)
        scores = heard(steps, tokens)
        assert decoder(scores).text == greedy(scores).text


def test_a_fitting_lm_overrules_a_hesitant_model_and_is_trusted_more_than_a_far_one(lm):
    def hesitant(text):
        return [{letter: 0.75} for letter in text]

    decoder = Decoder(LETTERS, lm=lm)
    near = decoder(heard([*hesitant("the ca"), {"p": 0.9, "t": 0.1}, *hesitant(" sat")], LETTERS))
    assert near.text == "the cat sat"
    far = decoder(heard(hesitant("zib qx zob"), LETTERS))
    sure = decoder(heard("zib qx zob", LETTERS))
    assert near.weights.lm_weight > 2 * far.weights.lm_weight > 2 * sure.weights.lm_weight


def test_batch_mates_change_nothing(lm):
    decoder = Decoder(LETTERS, lm=lm)
    batch = [heard("the cat sat", LETTERS, 0.7), heard("zib zob", LETTERS), heard("", LETTERS)]
    together = [(one.weights, one.score) for one in decoder.decode_batch(batch)]
    assert together == [(one.weights, one.score) for one in map(decoder, batch)]


def test_a_given_weight_is_obeyed_however_it_is_given(lm, tmp_path):
    scores, decoder = heard("the cat sat", LETTERS), Decoder(LETTERS, lm=lm, settings={"beam": 8})
    untuned = decoder.settings
    assert untuned.following == FOLLOWERS
    for value in (0.77, untuned.weights.lm_weight):
        decoder.settings = untuned.with_values(lm_weight=value)
        assert decoder(scores).weights.lm_weight == value
    decoder.settings.write(tmp_path / "settings.json")
    assert Decoder(LETTERS, lm=lm, settings=tmp_path / "settings.json").settings == decoder.settings
    assert pickle.loads(pickle.dumps(decoder.settings)).following == FOLLOWERS[1:]
    own = Weights(0.9, 0.1, 0.3, 2.0, 0.2)
    for decoder.settings in (replace(untuned, weights=own), Settings(weights=own)):
        assert decoder(scores).weights == own


def test_tuning_fixes_the_weights_near_the_untuned_ones(lm):
    decoder = Decoder(PIECES, lm=lm)
    scores = heard(["▁open", "▁your", "▁new", "▁wallet"], PIECES)
    before = decoder(scores).weights
    tuned = tune(decoder, [scores], ["open your new wallet"])
    assert not tuned.following
    assert math.isclose(tuned.weights.lm_weight, before.lm_weight, rel_tol=0.5)
    assert decoder(scores).text == "open your new wallet"


def test_stored_lattices_keep_their_own_weights_and_the_file_has_their_mean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    count_sentences(map(str.split, SAID * 20), "lm", order=3)
    np.savez("x.npz", near=heard("the cat sat", LETTERS, 0.7), sure=heard("zib zob", LETTERS))
    names = ["<blk>", "|", *LETTERS[2:]]
    (tmp_path / "tokens.txt").write_text("".join(f"{name} {i}\n" for i, name in enumerate(names)))
    options = ["--tokens", "tokens.txt", "--lm", "lm", "--out", "hyp", "--lattices", "lat"]
    assert not main(["decode", "x.npz", *options])
    stored = read_lattices("lat")
    near, sure = dict(stored).values()
    assert near.weights.lm_weight > stored.weights.lm_weight > sure.weights.lm_weight
    for lattice in (near, sure):
        assert reweigh(lattice, lattice.weights).total == pytest.approx(lattice.total, abs=1e-3)


def test_a_given_lm_weight_brings_the_weights_that_suit_it(lm):
    decoder = Decoder(LETTERS, lm=lm, settings={"lm_weight": 1.4})
    found = decoder(heard("zib qx zob", LETTERS)).weights
    assert vars(found) == pytest.approx(vars(Settings().weights), abs=0.03)


def test_weights_still_follow_after_a_trip_through_a_file_but_only_under_fused(tmp_path):
    lm = word_model(["go home"])
    fused, targeted = Decoder(LETTERS, lm=lm), Decoder(LETTERS, lm=lm, method="targeted")
    fused.settings.with_values(word_bonus=2).write(tmp_path / "settings.json")
    fused.settings = targeted.settings = Settings.read(tmp_path / "settings.json")
    assert fused.settings.following == ("lm_weight", "prior_share", "new_word_cost")
    assert targeted.settings.following == ()
