import math

import pytest

from plm.lattice.build import make_lattice
from plm.lattice.paths import best_path, nbest, path_words
from tests.lattice.examples import LABELS, all_paths, from_arcs, random_lattice, words_of


def test_best_paths_agree_with_enumeration():
    for lattice in map(random_lattice, range(200)):
        distinct = {}
        for path in sorted(all_paths(lattice), key=lambda path: -lattice.total[path].sum()):
            distinct.setdefault(words_of(lattice, path), path)
        assert best_path(lattice).tolist() == next(iter(distinct.values()))
        for n in (0, 1, 2, 5, 1000):
            assert [path.tolist() for path in nbest(lattice, n)] == list(distinct.values())[:n]


def test_a_string_with_countless_paths_hides_no_other():
    arcs = [(state, state + 1, "a", score) for state in range(200) for score in (0, 0, -0.01)]
    lattice = from_arcs([*arcs, (200, 201, "cat", 0), (200, 201, "cap", -50)])
    assert [path_words(lattice, path)[-1] for path in nbest(lattice, 5)] == ["cat", "cap"]


def test_countless_tied_strings():
    lattice = from_arcs([(state, state + 1, word, -0.1) for state in range(200) for word in "ab"])
    paths = nbest(lattice, 50)
    assert len({words_of(lattice, path) for path in paths}) == 50
    assert paths[0].tolist() == best_path(lattice).tolist()


@pytest.mark.parametrize("score", [0, -math.inf])
def test_impossible_paths_are_a_last_resort(score):
    lattice = from_arcs([(0, 1, "a", score), (0, 1, "b", -math.inf)])
    assert [path_words(lattice, path) for path in nbest(lattice, 3)] == [["a"]]


def test_no_arcs_is_one_empty_path():
    lattice = make_lattice(LABELS, [], [], [], [], [], {}, [], start=0, final=0)
    assert [path_words(lattice, path) for path in nbest(lattice, 3)] == [[]]
    assert not lattice.partial
