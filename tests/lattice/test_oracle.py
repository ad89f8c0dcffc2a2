import numpy as np
from kaldialign import edit_distance

from plm.lattice.oracle import density, oracle_errors
from tests.lattice.examples import all_paths, from_arcs, random_lattice, words_of


def test_oracle_agrees_with_enumeration():
    rng = np.random.default_rng(0)
    for lattice in map(random_lattice, range(200)):
        strings = {words_of(lattice, path) for path in all_paths(lattice)}
        reference = rng.choice(list("abçx"), rng.integers(1, 7)).tolist()
        assert oracle_errors(lattice, reference) == min(edit_distance(reference, s)["total"] for s in strings)
        assert oracle_errors(lattice, []) == min(map(len, strings))


def test_density_counts_word_arcs():
    lattice = from_arcs([(0, 1, "a", 0), (0, 1, "b", 0), (0, 1, "c", 0), (1, 2, "", 0)])
    assert density([lattice, lattice], [["a"], ["a", "b", "c"]]) == 1.5
