import math
import random
from dataclasses import replace

import numpy as np
import pytest

from plm.lattice.lattice import ACOUSTIC, GRAPH
from plm.lattice.weights import Weights
from plm.ngram.count import count_files
from plm.ngram.load import load_model
from plm.ngram.mini import PAD
from plm.ngram.model import EOS, UNK
from plm.ngram.options import SMOOTHINGS, ModelOptions
from plm.rescore import models
from plm.rescore.collect import Ngrams
from plm.rescore.rescorer import Rescorer
from tests.lattice.examples import all_paths, from_arcs, random_lattice, words_of
from tests.rescore.test_ngram import assert_same_paths

WEIGHTS = Weights(lm_weight=0.7, word_bonus=0.3)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Knows `a` and `b` among others, but not `ç`."""
    folder, rng = tmp_path_factory.mktemp("store"), random.Random(0)
    lines = (" ".join(rng.choices("aaabbcdefgh", k=rng.randint(1, 6))) + "\n" for _ in range(80))
    (folder / "text").write_text("".join(lines) + "c a b a e\nc a a a e\nc b a a e\n" * 300)
    return count_files([folder / "text"], folder / "counts", order=4).path


def parts(ngram):
    return {tuple(ngram[i:j]) for i in range(len(ngram)) for j in range(i + 1, len(ngram) + 1)}


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_the_ngrams_are_those_of_all_paths(order):
    for lattice in map(random_lattice, range(40)):
        ngrams = Ngrams(order)
        ngrams.add(lattice, 10_000)
        found = set().union(*(parts([ngrams.words[x] for x in row if x != PAD]) for row in ngrams.rows))
        wanted = set().union(*(parts(["<s>", *words_of(lattice, p), "</s>"]) for p in all_paths(lattice)))
        assert found | {("<s>",)} == {ngram for ngram in wanted if len(ngram) <= order}


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize(("order", "cutoffs"), [(4, None), (3, (0, 1, 2))])
def test_mini_lms_give_every_path_the_whole_models_score(store, monkeypatch, smoothing, order, cutoffs):
    monkeypatch.setattr(models, "BATCH", 200)
    whole = load_model(store, smoothing=smoothing, order=order, cutoffs=cutoffs)
    lattices = {str(seed): random_lattice(seed) for seed in range(30)}
    rescorer = Rescorer(store, options=ModelOptions(smoothing, order, cutoffs))
    rescored = {key: new for key, new, _ in rescorer.each(lattices.items(), WEIGHTS)}
    for key, old in lattices.items():
        paths = [(words_of(old, path), old.scores[ACOUSTIC][path].sum()) for path in all_paths(old)]
        expected = [(x, score + 0.7 * whole.score([x])[0] + 0.3 * len(x)) for x, score in paths]
        assert_same_paths(rescored[key], expected)


def best_way(model, words):
    """Through the model as a graph, trying every back-off arc."""
    arcs = model.arcs()
    listed = {(s, w): (p, n) for s, w, p, n in zip(*(column.tolist() for column in arcs[:4]), strict=True)}

    def best(state, ids):
        if not ids:
            return 0.0
        logp, after = listed.get((state, ids[0]), (-math.inf, None))
        taken = -math.inf if after is None else logp + best(after, ids[1:])
        return (
            max(taken, arcs.backoff_weight[state] + best(arcs.backoff_state[state], ids)) if state else taken
        )

    return best(model.start, [*(model.ids.get(word, UNK) for word in words), EOS])


@pytest.mark.parametrize("exact", [False, True])
def test_only_the_old_lms_part_is_taken_out(store, exact):
    old, new = load_model(store), load_model(store, order=2)
    rescorer = Rescorer(store, options=ModelOptions(order=2), old_lm=store, old_exact=exact)
    differ = 0
    for lattice in (random_lattice(seed, columns=(ACOUSTIC, GRAPH)) for seed in range(30)):
        expected = []
        for path in all_paths(lattice):
            words, sums = words_of(lattice, path), {n: x[path].sum() for n, x in lattice.scores.items()}
            formula, graph = old.score([words])[0], best_way(old, words)
            differ += graph > formula + 0.01
            lm = sums[GRAPH] - (formula if exact else graph) + new.score([words])[0]
            expected.append((words, sums[ACOUSTIC] + 0.7 * lm + 0.3 * len(words)))
        assert_same_paths(rescorer(lattice, WEIGHTS), expected)
    assert differ


def test_a_lattice_too_dense_to_collect_is_pruned_and_still_exact(store, caplog):
    lattice = from_arcs([(n, n + 1, word, -i - n / 9) for n in range(4) for i, word in enumerate("abcdefgh")])
    lattice = replace(lattice, scores={ACOUSTIC: np.zeros(lattice.num_arcs, np.float32)})
    small, whole = Rescorer(store, max_arcs=300)(lattice, Weights()), load_model(store)
    assert "pruned" in caplog.text
    assert 4 < small.num_arcs <= 300
    texts = [words_of(small, path) for path in all_paths(small)]
    assert ("a",) * 4 in texts
    assert_same_paths(small, list(zip(texts, whole.score(texts), strict=True)))
