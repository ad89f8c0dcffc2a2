"""Small lattices, and every path of one, for the tests to compare with."""

import numpy as np

from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, WORD_LM, Label

LABELS = [EPSILON, Label("a", ("a",)), Label("a", ("aː",)), Label("b", ("b", "e")), Label("ç", ("t͡ʃ",))]


def from_arcs(arcs):
    """From rows of source, target, word and score. A state's number is its time; the highest is final."""
    source, target, words, total = zip(*arcs, strict=True)
    numbers = {word: number for number, word in enumerate(dict.fromkeys(["", *words]))}
    labels, label = [Label(word) for word in numbers], [numbers[word] for word in words]
    scores = {ACOUSTIC: total}
    return make_lattice(
        labels, source, target, label, source, target, scores, total, start=0, final=max(target)
    )


def random_lattice(seed, *, columns=(ACOUSTIC, WORD_LM)):
    """Has epsilons, two labels of one spelling, and sentence-end arcs into the final state."""
    rng = np.random.default_rng(seed)
    last = rng.integers(1, 7)
    pairs = [(state, state + 1) for state in range(last)]
    pairs += [sorted(rng.choice(last + 1, 2, replace=False)) for _ in range(rng.integers(10))]
    pairs += [(last, last + 1), (rng.integers(last + 1), last + 1)]
    source, target = np.array(pairs).T
    label = np.where(target > last, 0, rng.integers(len(LABELS), size=len(pairs)))
    scores = {name: -rng.exponential(size=len(pairs)).astype(np.float32) for name in columns}
    total = np.sum(list(scores.values()), axis=0, dtype=np.float64)
    return make_lattice(LABELS, source, target, label, source, target, scores, total, start=0, final=last + 1)


def all_paths(lattice, state=0):
    if state == lattice.num_states - 1:
        return [[]]
    arcs = np.flatnonzero(lattice.source == state).tolist()
    return [[arc, *rest] for arc in arcs for rest in all_paths(lattice, lattice.target[arc])]


def words_of(lattice, path):
    return tuple(word for arc in path if (word := lattice.labels[lattice.label[arc]].word))


def assert_well_formed(lattice):
    final = lattice.num_states - 1
    assert (lattice.source < lattice.target).all()
    assert (np.diff(lattice.source) >= 0).all()
    assert set(lattice.source) == set(range(final))
    assert set(lattice.target) == set(range(1, final + 1))
    assert lattice.labels[0] == EPSILON
    assert {0, *lattice.label} == set(range(len(lattice.labels)))
