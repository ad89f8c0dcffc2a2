import numpy as np
import pytest

from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, Label
from plm.lattice.splicing import concatenate, cut_at, start_at


def random_lattice(rng):
    """State n lies at n seconds."""
    source = np.append(np.arange(5), rng.integers(0, 5, 7))
    target = np.minimum(source + np.append(np.ones(5, int), rng.integers(1, 4, 7)), 5)
    total, labels = -rng.random(12), [EPSILON, *map(Label, "abc")]
    arcs = source, target, rng.integers(0, 4, 12), source, target
    return make_lattice(labels, *arcs, {ACOUSTIC: total}, total, start=0, final=5)


def paths(lattice, state=0):
    if state == lattice.num_states - 1:
        return [[]]
    leaving = np.flatnonzero(lattice.source == state)
    return [[arc, *rest] for arc in leaving for rest in paths(lattice, lattice.target[arc])]


def best_of_each_text(lattice, before=np.inf, after=-np.inf):
    best = {}
    for arcs in paths(lattice):
        early = [arc for arc in arcs if after <= (lattice.begin[arc] + lattice.end[arc]) / 2 < before]
        text = "".join(lattice.labels[lattice.label[arc]].word for arc in early)
        best[text] = max(best.get(text, -np.inf), lattice.total[arcs].sum())
    return best


@pytest.mark.parametrize("seed", range(20))
def test_cutting_and_joining_agree_with_enumeration(seed):
    lattice, seconds = random_lattice(rng := np.random.default_rng(seed)), rng.uniform(0, 5)
    cut = cut_at(lattice, seconds)
    assert best_of_each_text(cut) == pytest.approx(best_of_each_text(lattice, seconds))
    assert sum(cut.scores.values()) == pytest.approx(cut.total, abs=1e-5)
    expected = {}
    for left, first in best_of_each_text(cut).items():
        for right, second in best_of_each_text(lattice).items():
            expected[left + right] = max(expected.get(left + right, -np.inf), first + second)
    joined = concatenate([cut, lattice], [0, 10])
    assert best_of_each_text(joined) == pytest.approx(expected) and joined.end.max() == 15


@pytest.mark.parametrize("seed", range(20))
def test_a_stretch_from_the_middle_agrees_with_enumeration(seed):
    lattice = random_lattice(rng := np.random.default_rng(seed))
    begin, end = np.sort(rng.integers(0, 21, 2)) / 4  # some fall on a word's very middle
    rest = start_at(lattice, begin)
    assert best_of_each_text(rest) == pytest.approx(best_of_each_text(lattice, after=begin))
    assert sum(rest.scores.values()) == pytest.approx(rest.total, abs=1e-5)
    assert best_of_each_text(cut_at(rest, end)) == pytest.approx(best_of_each_text(lattice, end, begin))
