"""A mixture, from `plm ngram mix` to the words that the rescorer and the decoder choose."""

import math

import numpy as np
import pytest

from plm import Decoder
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import WORD_LM
from plm.ngram.count import count_sentences
from tests.lattice.examples import all_paths, random_lattice, words_of
from tests.ngram import reference
from tests.search.toys import LETTERS, frames, spelled


@pytest.fixture
def mix(plm, tmp_path):
    """Mixes a store of order 3 with an ARPA file of order 2."""

    def run(first, second, weight):
        count_sentences(first, tmp_path / "first", order=3)
        count_sentences(second, tmp_path / "second", order=2)
        assert plm("ngram", "arpa", tmp_path / "second", "--out", tmp_path / "second.arpa")[0] == 0
        models, out = (tmp_path / "first", tmp_path / "second.arpa"), tmp_path / f"{weight}.json"
        assert plm("ngram", "mix", *models, "--weights", weight, 1 - weight, "--out", out)[0] == 0
        return out

    return run


def test_every_path_gets_the_mixtures_exact_score(mix, plm, tmp_path):
    first = [line.split() for line in ("a b a", "b b", "a a b x", "x a")]
    second = [line.split() for line in ("ç a", "a ç ç", "y a a")]
    parts = [(0.3, reference.kneser_ney(first, 3), 3), (0.7, reference.kneser_ney(second, 2), 2)]

    def logp(words):
        padded = ["<s>", *words, "</s>"]
        return sum(
            math.log(
                sum(
                    weight * 10 ** reference.log10_last(table, padded[max(end - order, 0) : end])
                    for weight, table, order in parts
                    if (padded[end - 1],) in table
                )
            )
            for end in range(2, len(padded) + 1)
        )

    write_lattices(tmp_path / "in.lat", [(f"u{seed}", random_lattice(seed)) for seed in range(15)])
    outputs = "--lattices", tmp_path / "out.lat", "--out", tmp_path / "hyp"
    assert plm("rescore", tmp_path / "in.lat", "--lm", mix(first, second, 0.3), *outputs)[0] == 0
    rescored = dict(read_lattices(tmp_path / "out.lat"))
    assert len(rescored) == 15
    for lattice in rescored.values():
        for path in all_paths(lattice):
            assert lattice.scores[WORD_LM][path].sum() == pytest.approx(
                logp(words_of(lattice, path)), abs=1e-3
            )


@pytest.mark.parametrize(("weight", "text"), [(0.95, "a cat"), (0.05, "a cap")])
def test_the_decoder_follows_the_heavier_model(mix, weight, text):
    mixture = mix([["a", "cat"]] * 5, [["a", "cap"]] * 5, weight)
    logits = np.logaddexp(frames("a|cat"), frames("a|cap")) - math.log(2)
    assert Decoder(LETTERS, spelled("a", "cat", "cap"), mixture)(logits).text == text
