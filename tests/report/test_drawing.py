import math
from collections import Counter

import numpy as np
import pytest

from plm.lattice.formats import plf
from plm.lattice.paths import best_path, nbest, path_words
from plm.report.drawing import lay_out


def strings(nodes, place=0):
    if not (node := nodes[place]).following:
        return {()}
    return {(node.word,) * bool(node.word) + rest for x in node.following for rest in strings(nodes, x)}


@pytest.mark.parametrize("seed", range(30))
def test_a_drawing_spells_the_lattice_and_no_words_overlap(seed):
    rng = np.random.default_rng(seed)
    states = [
        tuple((str(rng.choice(["a", "b", "*EPS*"])), -rng.random(), min(jump, left)) for jump in (1, 2))
        for left in range(4, 0, -1)
    ]
    lattice = plf.parse(repr(tuple(states)), "lattice")
    nodes = lay_out(lattice)
    assert strings(nodes) == {tuple(path_words(lattice, arcs)) for arcs in nbest(lattice, 100)}
    middle = sorted((node.column, node.word) for node in nodes if node.word and not node.lane)
    assert [word for _, word in middle] == path_words(lattice, best_path(lattice))
    assert max(Counter((node.column, node.lane) for node in nodes).values()) == 1
    assert all(node.column < nodes[other].column for node in nodes for other in node.following)


def test_arcs_of_one_word_add_up():
    arcs = tuple((word, math.log(share), 1) for word, share in [("a", 0.5), ("b", 0.3), ("a", 0.2)])
    nodes = lay_out(plf.parse(repr((arcs,)), "lattice"))
    assert [(x.word, round(x.share, 4)) for x in nodes[1:-1]] == [("a", 0.7), ("b", 0.3)]


def test_a_crowded_lattice_keeps_its_likeliest_words():
    arcs = tuple((f"w{n}", -n / 10, 1) for n in range(50))
    words = [node.word for node in lay_out(plf.parse(repr((arcs,)), "lattice"))[1:-1]]
    assert 4 < len(words) <= 7 and set(words) == {f"w{n}" for n in range(len(words))}
