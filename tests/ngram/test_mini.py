import math

import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram import estimate
from plm.ngram.arpa_write import write_arpa
from plm.ngram.count import count_files, count_sentences
from plm.ngram.evaluate import evaluate, score_words
from plm.ngram.load import load_model, load_trie
from plm.ngram.mini import Source, text_ngrams
from plm.ngram.options import SMOOTHINGS, ModelOptions
from tests.ngram import reference

every_smoothing = pytest.mark.parametrize("smoothing", SMOOTHINGS)
CUTOFFS = [(0,), (0, 0, 1), (0, 1, 3), (1, 2), (0, 12), (10**6,)]
HELD_OUT = [*reference.random_text(99, vocabulary=70), ["w0", "unseen", "w0"]]


@every_smoothing
@pytest.mark.parametrize("seed", range(3))
def test_every_smoothing_equals_the_reference_and_sums_to_one(tmp_path, smoothing, seed):
    sentences = reference.random_text(seed, lines=20 + 150 * seed, vocabulary=5 + 30 * seed)
    count_sentences(sentences, tmp_path / "store", order=4)
    for order in 1, 2, 4:
        for cutoffs in CUTOFFS:
            options = ModelOptions(smoothing, order, cutoffs)
            table = reference.SMOOTHINGS[smoothing](sentences, order, cutoffs)
            expected = [reference.log10_score(table, order, line) * math.log(10) for line in HELD_OUT]
            whole = load_model(tmp_path / "store", **vars(options))
            mini = Source(tmp_path / "store", options).model(*text_ngrams(HELD_OUT, order))
            np.testing.assert_allclose(whole.score(HELD_OUT), expected, atol=1e-4)
            np.testing.assert_allclose(mini.score(HELD_OUT), expected, atol=1e-4)
            np.testing.assert_allclose(np.exp(whole.dense()[0]).sum(axis=1), 1, atol=1e-5)


@every_smoothing
def test_a_mini_lm_is_exact_where_histories_have_thousands_of_successors(tmp_path, smoothing):
    generator = np.random.default_rng(0)
    sentences = [[f"w{i % 9000}" for i in row] for row in generator.zipf(1.15, (30_100, 3))]
    sentences, held_out = sentences[100:], sentences[:200]
    count_sentences(sentences, tmp_path / "store", order=3)
    for cutoffs in CUTOFFS:
        options = ModelOptions(smoothing, None, cutoffs)
        expected = score_words(load_model(tmp_path / "store", **vars(options)), held_out)
        found = score_words(Source(tmp_path / "store", options), held_out)
        np.testing.assert_allclose(found.logp, expected.logp, atol=1e-6, rtol=0)
        np.testing.assert_array_equal(found.matched, expected.matched)


@every_smoothing
@pytest.mark.parametrize("repeats", [1, 1000])
def test_small_or_repeated_text_sums_to_one_and_reports_any_fallback(tmp_path, caplog, smoothing, repeats):
    count_sentences([["a", "b", "c"]] * repeats, tmp_path / "store", order=4)
    with caplog.at_level("INFO"):
        logp, _ = load_model(tmp_path / "store", smoothing=smoothing).dense()
    assert np.isfinite(logp).all()
    np.testing.assert_allclose(np.exp(logp).sum(axis=1), 1, atol=1e-6)
    assert ("fallback" in caplog.text) == (smoothing != "wb")


@every_smoothing
def test_added_text_with_odd_spaces_scores_as_if_counted_together_also_as_arpa(tmp_path, smoothing):
    (tmp_path / "a").write_text("a\x0bb\xa0c\u3000a\n", encoding="utf-8")
    (tmp_path / "b").write_text("b new\n")
    count_files([tmp_path / "a"], tmp_path / "store", order=3)
    count_files([tmp_path / "store", tmp_path / "b"], tmp_path / "store", order=3)
    write_arpa(load_trie(tmp_path / "store", smoothing=smoothing), tmp_path / "lm.arpa")
    assert {("<s>",), ("</s>",), ("<unk>",)} <= reference.parse_arpa(tmp_path / "lm.arpa").keys()
    table = reference.SMOOTHINGS[smoothing]([["a", "b", "c", "a"], ["b", "new"]], 3)
    lines = ["a\x0bb\xa0new\n", "", " c\u3000unseen\u2003a"]
    expected = [reference.log10_score(table, 3, line.split()) * math.log(10) for line in lines]
    np.testing.assert_allclose(load_model(tmp_path / "lm.arpa").score(lines), expected, atol=1e-5)


def test_matched_orders_and_hit_rates_by_hand(tmp_path):
    count_sentences([["a", "b", "c"]], tmp_path / "store", order=3)
    source, text = Source(tmp_path / "store"), [["a", "b", "x", "b", "c"]]
    scores, report = score_words(source, text), evaluate(source, [text])
    assert scores.matched.tolist() == [2, 3, 0, 1, 2, 3]
    assert report.unknown == 1 and report.hit_rates == pytest.approx([5 / 6, 4 / 6, 2 / 5])
    assert report.known_perplexity == pytest.approx(math.exp(-np.delete(scores.logp, 2).mean()))


def test_a_store_too_large_for_memory_is_refused_whole_but_serves_mini_lms(plm, tmp_path, monkeypatch):
    count_sentences(reference.random_text(0), tmp_path / "store", order=3)
    text = reference.write_text(tmp_path / "text", HELD_OUT)
    expected = load_model(tmp_path / "store").score(HELD_OUT)
    monkeypatch.setattr(estimate, "max_ngrams", lambda: 50)
    with pytest.raises(InputError, match="raise the cutoffs"):
        load_model(tmp_path / "store")
    assert plm("ngram", "arpa", tmp_path / "store", "--only", text, "--out", tmp_path / "mini.arpa")[0] == 0
    np.testing.assert_allclose(load_model(tmp_path / "mini.arpa").score(HELD_OUT), expected, atol=1e-4)


@every_smoothing
@pytest.mark.parametrize("name", ["words.txt", "1.index", "2.index"])
def test_a_mini_lm_reports_a_damaged_store(tmp_path, smoothing, name):
    count_sentences(reference.random_text(0), tmp_path / "store", order=3)
    path = tmp_path / "store" / name
    path.write_bytes(b"\x7f" * path.stat().st_size)
    with pytest.raises(InputError, match="damaged"):
        score_words(Source(tmp_path / "store", ModelOptions(smoothing)), HELD_OUT)


def test_words_of_any_length_and_odd_items_in_a_list_are_told_apart(tmp_path):
    words = [stem + end for size in range(40) for stem in ["x" * size] for end in "ab"]
    count_sentences([words], tmp_path / "store", order=2)
    model = load_model(tmp_path / "store")
    assert model.find([*words, "", "a b", "a\nb"]).tolist() == [*range(3, 83), 0, 0, 0]
    assert model.score([" ".join(words)]) == model.score([words])
