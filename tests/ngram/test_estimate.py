import math
import shutil
import subprocess

import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram.arpa_write import write_arpa
from plm.ngram.count import count_files, count_sentences
from plm.ngram.estimate import model_from_ids
from plm.ngram.load import load_model, load_trie
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, UNK
from tests.ngram import reference

CUTOFFS = [(0,), (0, 0, 1), (0, 1, 3), (1, 2)]


def assert_same_model(store, expected, tolerance, **options):
    write_arpa(load_trie(store, **options), store.with_suffix(".arpa"))
    found = reference.parse_arpa(store.with_suffix(".arpa"))
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[g] for g in expected], list(expected.values()), atol=tolerance, rtol=0)


def assert_equals_lmplz(folder, sentences, order, cutoffs):
    if not shutil.which("lmplz"):
        pytest.skip("lmplz is not on PATH")
    text, arpa = reference.write_text(folder / "text", sentences), folder / "lmplz.arpa"
    options = ["-o", order, "-S", "100M", "-T", folder, "--discount_fallback", "--text", text, "--arpa", arpa]
    subprocess.run(
        ["lmplz", *map(str, [*options, "--prune", *cutoffs[:order]])], check=True, capture_output=True
    )
    count_files([text], folder / "store", order=order)
    assert_same_model(folder / "store", reference.parse_arpa(arpa), 1e-5, cutoffs=cutoffs)


@pytest.mark.parametrize("seed", range(6))
def test_every_order_and_cutoff_of_a_store_equals_the_reference(tmp_path, seed):
    sentences = reference.random_text(seed, lines=20 + 30 * seed, vocabulary=5 + 15 * seed)
    count_sentences(sentences, tmp_path / "store", order=8)
    for order in 1, 2, 3, 5, 8:
        for cutoffs in CUTOFFS:
            expected = reference.kneser_ney(sentences, order, cutoffs)
            assert_same_model(tmp_path / "store", expected, 1e-5, order=order, cutoffs=cutoffs)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("cutoffs", CUTOFFS)
def test_random_text_equals_lmplz(tmp_path, order, cutoffs):
    sentences = reference.random_text(order + sum(cutoffs), lines=150, vocabulary=80)
    assert_equals_lmplz(tmp_path, sentences, order, cutoffs)


@pytest.mark.parametrize("cutoffs", CUTOFFS[:2])
@pytest.mark.parametrize(("name", "skip", "order"), [("lm_train.txt", 0, 4), ("lexicon.txt", 1, 6)])
def test_real_words_and_phones_equal_lmplz(tmp_path, shared, name, skip, order, cutoffs):
    lines = (shared / "bench/mboshi" / name).read_text(encoding="utf-8").splitlines()
    assert_equals_lmplz(tmp_path, [line.split()[skip:] for line in lines], order, cutoffs)


@pytest.mark.parametrize("repeats", [1, 1000])
def test_small_or_repeated_text_sums_to_one_and_reports_the_fallback(tmp_path, caplog, repeats):
    count_sentences([["a", "b", "c"]] * repeats, tmp_path / "store", order=4)
    with caplog.at_level("INFO"):
        logp, _ = load_model(tmp_path / "store").dense()
    np.testing.assert_allclose(np.exp(logp).sum(axis=1), 1, atol=1e-6)
    assert "order 1, 2, 3, 4" in caplog.text and "fallback" in caplog.text


def encode(sentences, words):
    return np.array([words.index(word) for line in sentences for word in [*line, "</s>"]], np.int32)


@pytest.mark.parametrize("seed", range(4))
def test_model_from_ids_equals_the_reference_however_words_are_numbered(seed, monkeypatch):
    if seed % 2:  # the text is sorted in several parts
        monkeypatch.setattr("plm.ngram.windows.CHUNK", 16)
    sentences, held_out = reference.random_text(seed, vocabulary=50), reference.random_text(99)
    words = [*SPECIAL_WORDS, *sorted({word for line in sentences for word in line})]
    model = model_from_ids(encode(sentences, words), words, 4, (0, 0, 1))
    table = reference.kneser_ney(sentences, 4, (0, 0, 1))
    expected = [reference.log10_score(table, 4, line) for line in held_out]
    np.testing.assert_allclose(model.score(held_out) / math.log(10), expected, atol=1e-4)


@pytest.mark.parametrize("cutoffs", CUTOFFS)
def test_model_from_ids_keeps_unseen_and_pruned_words(cutoffs):
    words = [*SPECIAL_WORDS, "unseen", *(f"w{i}" for i in range(60))]
    model = model_from_ids(encode(reference.random_text(0, vocabulary=60), words), words, 3, cutoffs)
    assert model.words == words
    assert model.unigrams[model.ids["unseen"]] == model.unigrams[UNK]
    np.testing.assert_allclose(np.exp(model.dense()[0]).sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("ids", [[], [3], [4, EOS], [BOS, 3, EOS], [UNK, EOS]])
def test_model_from_ids_refuses_what_is_not_sentences(ids):
    with pytest.raises(ValueError, match="sentences"):
        model_from_ids(np.array(ids), [*SPECIAL_WORDS, "a"], 2)


def test_decreasing_cutoffs_are_refused():
    with pytest.raises(InputError, match="decrease"):
        model_from_ids(np.array([3, EOS]), [*SPECIAL_WORDS, "a"], 2, (1, 0))
