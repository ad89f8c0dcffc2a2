import numpy as np
import pytest
from scipy.special import expit, log_softmax

from plm.lm import score


def by_hand(weights, ids):
    hidden = cell = np.zeros(weights.hidden_weight.shape[1])
    total = 0.0
    for previous, symbol in zip([0, *ids], ids, strict=False):
        gates = weights.input_weight @ weights.embedding[previous] + weights.hidden_weight @ hidden
        i, f, g, o = np.split(gates + weights.bias, 4)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        hidden = expit(o) * np.tanh(cell)
        total += log_softmax(weights.output_weight @ hidden + weights.output_bias)[symbol]
    return total


@pytest.mark.parametrize("batch_symbols", [7, 1000])
def test_sentence_scores_follow_the_lstm_equations(trained, monkeypatch, batch_symbols):
    monkeypatch.setattr(score, "_BATCH_SYMBOLS", batch_symbols)
    weights, rng = trained.lstm(), np.random.default_rng(0)
    sentences = [np.r_[rng.integers(1, len(weights.symbols), size), 0] for size in (2, 20, 1, 9, 2)]
    expected = [by_hand(weights, ids) for ids in sentences]
    assert score.sentence_logps(weights, sentences) == pytest.approx(expected, rel=1e-4)


def test_perplexity_counts_phones_boundaries_and_the_end(trained, plm, tmp_path):
    (tmp_path / "text").write_text("kama unheard sa\n")
    (tmp_path / "lexicon").write_text("kama k a m a\nsa s a\nsa s é\n", encoding="utf-8")
    weights = trained.lstm()
    ids = [weights.symbols.index(symbol) for symbol in [*"kama|sa|", "</s>"]]
    status, out, err = plm("lm", "score", trained.path, tmp_path / "text", "--lexicon", tmp_path / "lexicon")
    assert status == 0 and "lacks 1 of 3 words" in err
    perplexity = float(out.removeprefix("phone perplexity "))
    assert perplexity == pytest.approx(np.exp(-by_hand(weights, ids) / 9), abs=0.006)


def test_a_phone_new_to_the_model_is_refused(trained, language, plm, tmp_path):
    (tmp_path / "lexicon").write_text("qa q a\n")
    status, _, err = plm(
        "lm", "score", trained.path, language / "text.txt", "--lexicon", tmp_path / "lexicon"
    )
    assert status == 1 and "does not know the phone 'q'" in err
