import json
import math
from pathlib import Path

import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram.count import count_sentences
from plm.ngram.load import load_model
from plm.ngram.mini import Source, text_ngrams
from tests.ngram import reference

TEXTS = reference.random_text(0, vocabulary=12), [[*line[::-1], "x"] for line in reference.random_text(1)]
DEV = [*reference.random_text(2, lines=20), ["w0", "x"], ["unseen", "x"]]


def token_probabilities():
    """Of the dev tokens under each text's model, and whether either knows the word."""
    tables = reference.witten_bell(TEXTS[0], 3), reference.witten_bell(TEXTS[1], 2)
    rows, known = [], []
    for line in DEV:
        padded = ["<s>", *line, "</s>"]
        for i in range(1, len(padded)):
            knows = [(padded[i],) in table for table in tables]
            logs = [
                reference.log10_last(t, padded[: i + 1][-n:]) for t, n in zip(tables, (3, 2), strict=True)
            ]
            rows.append([10**p * (k or not any(knows)) for p, k in zip(logs, knows, strict=True)])
            known.append(any(knows))
    return np.array(rows), np.array(known)


def test_a_mixture_has_the_best_weights_scores_exactly_and_merges_to_a_proper_model(plm, tmp_path):
    a, b, mixed = tmp_path / "a", tmp_path / "b.arpa", tmp_path / "out/mixed.json"
    count_sentences(TEXTS[0], a, order=3)
    count_sentences(TEXTS[1], tmp_path / "b", order=2)
    dev = reference.write_text(tmp_path / "dev", DEV)
    plm("ngram", "arpa", tmp_path / "b", "--smoothing", "wb", "--out", b)
    assert plm("ngram", "mix", a, b, "--smoothing", "wb", "--dev", dev, "--out", mixed)[0] == 0
    weights = [model["weight"] for model in json.loads(mixed.read_text())["models"]]
    probability, known = token_probabilities()
    best = max(np.arange(1, 1000) / 1000, key=lambda w: np.log(probability[known] @ [w, 1 - w]).sum())
    assert weights == pytest.approx([best, 1 - best], abs=1e-3)

    expected = np.log(probability @ weights)
    mini = Source(mixed).model(*text_ngrams(DEV, 3))
    np.testing.assert_allclose(mini.score_tokens(DEV)[0], expected, atol=1e-5)
    printed = map(float, plm("ngram", "score", mixed, dev)[1].split())
    assert sum(printed) * math.log(10) == pytest.approx(expected.sum(), abs=1e-3)
    whole = load_model(mixed)
    np.testing.assert_allclose(np.exp(whole.dense()[0]).sum(axis=1), 1, atol=1e-5)
    logp, matched, _ = whole.score_tokens(DEV)
    assert (matched == 3).any()
    np.testing.assert_allclose(logp[matched == 3], expected[matched == 3], atol=1e-5)


def test_a_version_1_mixture_opens():
    samples = Path(__file__).parent / "samples"
    lines = (samples / "text.txt").read_text(encoding="utf-8").splitlines()
    parts = [load_model(samples / "store-v1", smoothing=s).score_tokens(lines)[0] for s in ("kn", "wb")]
    found = load_model(samples / "mixture-v1.json").score_tokens(lines)[0]
    np.testing.assert_allclose(np.exp(found), [0.75, 0.25] @ np.exp(parts), atol=1e-6)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([], "needs a"),
        ([{"path": "a", "weight": -1}], "needs a"),
        ([{"path": "a", "weight": 1}], "is missing"),
        ([{"path": "m.json", "weight": 1}], "a mixture too"),
    ],
)
def test_a_bad_mixture_is_refused(tmp_path, models, message):
    (tmp_path / "m.json").write_text(
        json.dumps({"format": "plm n-gram mixture", "version": 1, "models": models})
    )
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "m.json")
