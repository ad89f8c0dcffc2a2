import math
from collections import Counter

import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice import nodes
from plm.lattice.build import sentence_lattice
from plm.lattice.nodes import check_lattice, word_graph
from tests.lattice.examples import all_paths, from_arcs, random_lattice, words_of


def sentences_of_graph(graph):
    """A path's probability is the product of each edge's share of what leaves its source."""
    found = Counter()

    def walk(node, words, probability):
        if node == len(graph.words) - 1:
            found[words[:-1]] += probability
        for edge in np.flatnonzero(graph.source == node):
            after = graph.target[edge]
            walk(
                after, (*words, graph.words[after]), probability * graph.weight[edge] / graph.posterior[node]
            )

    walk(0, (), 1.0)
    return found


def test_the_graph_gives_each_sentence_the_probability_that_the_lattice_does(monkeypatch):
    monkeypatch.setattr(nodes, "BEAM", math.inf)
    for lattice in map(random_lattice, range(200)):
        expected = Counter()
        for path in all_paths(lattice):
            expected[words_of(lattice, path)] += math.exp(lattice.total[path].sum())
        graph = word_graph(lattice)
        shares = {words: mass / expected.total() for words, mass in expected.items()}
        assert sentences_of_graph(graph) == pytest.approx(shares, abs=1e-6)
        assert (graph.source < graph.target).all()
        assert (np.diff(graph.target) >= 0).all()
        assert np.bincount(graph.target, graph.weight)[1:] == pytest.approx(graph.posterior[1:], abs=1e-6)


def test_a_sentence_that_may_end_or_go_on_gives_the_end_only_its_share():
    graph = word_graph(from_arcs([(0, 1, "go", 0), (1, 2, "on", math.log(0.7)), (1, 2, "", math.log(0.3))]))
    assert graph.words == ["<s>", "go", "on", "</s>"]
    edges = dict(zip(zip(graph.source, graph.target, strict=True), graph.weight, strict=True))
    assert edges == pytest.approx({(0, 1): 1, (1, 2): 0.7, (1, 3): 0.3, (2, 3): 0.7})


def test_a_sentence_is_a_path_and_unlikely_arcs_go():
    assert word_graph(sentence_lattice(["a", "b", "a"])).words == ["<s>", "a", "b", "a", "</s>"]
    assert word_graph(sentence_lattice([])).words == ["<s>", "</s>"]
    graph = word_graph(from_arcs([(0, 1, "a", -500), (0, 1, "b", -520), (0, 1, "c", -math.inf)]))
    assert (graph.words, graph.is_path) == (["<s>", "a", "</s>"], True)


def test_a_long_run_of_optional_words_gives_edges_in_proportion():
    slots = 5000
    graph = word_graph(from_arcs([(at, at + 1, word, -1) for at in range(slots) for word in ("a", "")]))
    assert len(graph.source) < 30 * slots
    assert graph.posterior[1:-1] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("arcs", "message"),
    [
        ([(0, 1, "", 0)], "empty"),
        ([(0, 1, "a", -math.inf)], "probability of 0"),
        ([(0, 1, "a", -math.inf), (0, 1, "b", -math.inf)], "probability of 0"),
        ([(at, at + 1, word, -1e30) for at in range(200) for word in "ab"], "too large"),
        ([(at, at + 1, "a", 0) for at in range(nodes.MAX_NODES)], "prune it"),
        ([(at, at + 1, str(word), 0) for at in range(3) for word in range(1000)], "prune it"),
    ],
)
def test_what_cannot_be_read_is_refused(arcs, message):
    with pytest.raises(InputError, match=message):
        check_lattice(from_arcs(arcs))
