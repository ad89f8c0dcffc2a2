import copy
import math
from collections import Counter

import numpy as np
import pytest
import torch

from plm.errors import InputError
from plm.lattice.build import sentence_lattice
from plm.lattice.nodes import word_graph
from plm.lm.lattice.batch import make_batch, shuffled_batches
from plm.lm.lattice.model import LatticeLm
from plm.lm.lattice.options import LatticeLmOptions
from plm.lm.lattice.pretrain import new_lm, train_on_lattices, train_on_text
from plm.lm.lattice.words import WordInventory
from tests.lattice.examples import from_arcs, random_lattice

OPTIONS = LatticeLmOptions(units=16, text_epochs=12, lattice_epochs=80)
LATTICES = [random_lattice(seed) for seed in range(20)]


@pytest.fixture(scope="module")
def lm():
    return new_lm(LATTICES, OPTIONS)


def predictions(lm, lattice):
    """[nodes, directions, vocabulary] probabilities."""
    top = torch.from_numpy(next(lm.embed([lattice])).vectors[:, -1]).reshape(-1, lm.units)
    return lm.output.log_prob(top).detach().exp().view(-1, 2, len(lm.vocabulary))


def mean_kl(lm, lattices):
    terms = []
    for lattice in lattices:
        graph, predicted = word_graph(lattice), predictions(lm, lattice)
        ids = lm.vocabulary.ids(graph.words)
        for direction, (own, other) in enumerate([graph[2:4], graph[3:1:-1]]):
            for node in set(own):
                target = Counter()
                for edge in np.flatnonzero(own == node):
                    target[ids[other[edge]]] += graph.weight[edge] / graph.posterior[node]
                terms.append(
                    sum(q * math.log(q / predicted[node, direction, word]) for word, q in target.items())
                )
    return np.mean(terms)


def test_the_loss_is_the_mean_kl_to_the_neighbours_words(lm):
    assert lm.loss(LATTICES) == pytest.approx(mean_kl(lm, LATTICES), rel=1e-5)


def test_a_direction_does_not_see_what_it_predicts(lm):
    one, other = (predictions(lm, sentence_lattice(["a", word, "b"])) for word in "aç")
    same = (one - other).abs().amax(2) < 1e-6
    assert same.T.tolist() == [[True, True, False, False, False], [False, False, False, True, True]]


def test_an_embedding_does_not_depend_on_batch_mates(lm):
    lattices = [*LATTICES, sentence_lattice(["a" * 40, "x", "unseen"])]
    for lattice, together in zip(lattices, lm.embed(lattices), strict=True):
        alone = next(lm.embed([lattice]))
        assert alone.vectors.shape == (len(alone.words), 3, 32)
        np.testing.assert_allclose(together.vectors, alone.vectors, atol=1e-5)


def test_unseen_words_are_told_apart_by_their_letters(lm):
    first, like, unlike = lm.encoder(["aaaaaaab", "aaaaaaaab", "ççççç"])
    assert lm.vocabulary.ids(["aaaaaaab", "ççççç"]) == [0, 0]
    assert (first - like).norm() < 0.1 * (first - unlike).norm()


def test_both_stages_compute_one_loss_on_sentences(lm):
    batch = make_batch([word_graph(sentence_lattice(words)) for words in ("ab", "bçab", "a")], lm.device)
    torch.testing.assert_close(lm.divergence(batch, sequences=True), lm.divergence(batch))


def test_stage_two_learns_the_lattices_own_distribution():
    text = [sentence_lattice(["call", "mum"])] * 40
    lattice = from_arcs([(0, 1, "call", 0), (1, 2, "mum", math.log(0.25)), (1, 2, "tom", math.log(0.75))])
    lm = new_lm(text + [lattice] * 40, OPTIONS)
    mum, tom = lm.vocabulary.ids(["mum", "tom"])
    train_on_text(lm, text, OPTIONS)
    assert predictions(lm, lattice)[1, 0, mum] > 0.9
    train_on_lattices(lm, [lattice] * 40, OPTIONS)
    assert predictions(lm, lattice)[1, 0, [mum, tom]].tolist() == pytest.approx([0.25, 0.75], abs=0.05)
    with pytest.raises(InputError, match="not lattices"):
        train_on_text(lm, [lattice], OPTIONS)


def test_a_checkpoint_of_other_starting_weights_is_not_used(lm, tmp_path):
    options, ends = LatticeLmOptions(units=16, lattice_epochs=1), []
    for seed in (0, 1, 1):
        model = new_lm(LATTICES, LatticeLmOptions(units=16, seed=seed))
        train_on_lattices(model, LATTICES, options, checkpoint=tmp_path / "checkpoint")
        ends.append(model.loss(LATTICES))
    assert ends[0] != ends[1] == ends[2]


def test_it_is_saved_and_loaded_whole(lm, tmp_path):
    lm.save(tmp_path / "lm")
    assert LatticeLm.load(tmp_path / "lm").loss(LATTICES) == copy.deepcopy(lm).loss(LATTICES)


@pytest.mark.parametrize("lengths", [[3], [5] * 10_000, [20_000, 3, 9000, 4] * 50])
def test_batches_hold_each_graph_once_and_stay_small(lengths):
    batches = shuffled_batches(np.array(lengths), 64, (0,))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(0 < len(batch) <= 65 and np.array(lengths)[batch].sum() <= 28_000 for batch in batches)


def test_a_wide_lattice_takes_one_softmax_for_each_node():
    words = [f"w{number}" for number in range(2400)]  # the adaptive softmax has two tails
    lm = LatticeLm(WordInventory(words, "w"), 8, 1).eval()
    lattice = from_arcs([(at, at + 1, word, -len(word)) for at in range(2) for word in words[at::40]])
    rows = []
    with lm.output.head.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0]))):
        loss = lm.loss([lattice])
    assert rows == [2 * len(word_graph(lattice).words)]
    assert loss == pytest.approx(mean_kl(lm, [lattice]), rel=1e-5)


def test_the_shared_softmax_has_the_loss_and_gradients_of_torchs_own(monkeypatch):
    words = [f"w{number}" for number in range(2400)]
    lm = LatticeLm(WordInventory(words, "w"), 8, 1).eval()
    arcs = [(at, at + 1, word, -len(word)) for at in range(3) for word in words[at::20]]
    batch = make_batch([word_graph(from_arcs(arcs))], lm.device)

    def loss_and_gradients():
        total, count = lm.divergence(batch)
        return total / count, torch.autograd.grad(total / count, [*lm.parameters()])

    shared = loss_and_gradients()
    monkeypatch.setattr(lm, "_logp", lambda top, rows, ids: lm.output(top[rows], ids).output)
    torch.testing.assert_close(shared, loss_and_gradients(), atol=1e-4, rtol=1e-4)


def test_one_long_sentence_does_not_pad_its_batch_mates(lm):
    graphs, padded = [word_graph(sentence_lattice(["a"] * size)) for size in [400] + [1] * 60], []
    with lm.directions[0][0].lstm.register_forward_hook(lambda _, inputs, __: padded.append(len(inputs[0]))):
        for part in (graphs, graphs[1:]):
            lm.divergence(make_batch(part, lm.device), sequences=True)
    assert padded == [3]
