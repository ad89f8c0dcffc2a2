import ast
import csv
import math
from collections import Counter

import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice.formats.node_list import parse
from plm.lattice.posteriors import arc_posteriors
from tests.lattice.examples import all_paths, assert_well_formed, words_of

WORDS = ["a", "it's", 'say "b"', "x,y)]", "ç", "<unk>", "back\\slash"]


def literal(words, probabilities, edges):
    nodes = [(word, math.log(p), 0.0, 0) for word, p in zip(words, probabilities, strict=True)]
    return f"{[('<s>', 0, 0.0, 0.0), *nodes, ('</s>', 0.0, 0.0, 0.0)]},{edges}"


def distribution(lattice):
    found = Counter()
    for path in all_paths(lattice):
        found[words_of(lattice, path)] += math.exp(lattice.total[path].sum())
    return found


GOOD = literal(["play", "pay", "list"], [0.75, 0.25, 0.4], [(0, 1), (0, 2), (1, 3), (1, 4), (2, 4), (3, 4)])


def test_ending_takes_what_the_words_leave():
    expected = {("play", "list"): 0.3, ("play",): 0.45, ("pay",): 0.25}
    assert distribution(parse(GOOD, "here")) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(100))
def test_any_graph_keeps_its_paths(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 7))
    words, p = [WORDS[i] for i in rng.integers(len(WORDS), size=size)], rng.uniform(0.01, 0.15, size)
    edges = [(a, b) for b in range(size + 2) for a in range(b) if b == a + 1 or rng.random() < 0.4]
    expected = Counter()

    def walk(node, said, mass):
        onward = [b for a, b in edges if a == node and b <= size]
        if (node, size + 1) in edges:
            expected[said] += mass * (1 - sum(p[b - 1] for b in onward))
        for b in onward:
            walk(b, (*said, words[b - 1]), mass * p[b - 1])

    walk(0, (), 1.0)
    lattice = parse(literal(words, p, [edges[i] for i in rng.permutation(len(edges))] + edges[:1]), "here")
    assert_well_formed(lattice)
    assert np.count_nonzero(lattice.label) == size
    assert distribution(lattice) == pytest.approx(expected, rel=1e-5)


def test_posteriors_are_the_published_marginals(shared):
    with (shared / "data/slu/snips/lattice/valid.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            lattice, nodes = parse(row["text"], "here"), ast.literal_eval(row["text"])[0]
            arcs = zip(lattice.label, arc_posteriors(lattice), strict=True)
            found = sorted((lattice.labels[label].word, p) for label, p in arcs if label)
            given = sorted((word, math.exp(marginal)) for word, _, marginal, _ in nodes[1:-1])
            assert [word for word, _ in found] == [word for word, _ in given]
            assert np.allclose([p for _, p in found], [p for _, p in given], rtol=0, atol=2e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[],[]", "is empty"),
        (GOOD.replace("'<s>'", "'a'"), "first node must be <s>"),
        (GOOD.replace("(3, 4)", "(3, 5)"), "names node 5"),
        (GOOD.replace("(3, 4)", "(4, 3)"), "out of </s>"),
        (GOOD.replace("(3, 4)", "(3, 1)"), "cycle"),
        (GOOD.replace("-0.2876820724517809", "nan"), "NaN"),
        (GOOD.replace("-0.2876820724517809", "0.75"), "give log probabilities"),
        (GOOD.replace("-0.2876820724517809", "len('a')"), "malformed"),
        (literal(["a"], [1], [(0, 1)]), "no path"),
        (literal(["a"], [1], [(1, 2)]), "no path"),
    ],
)
def test_faults(text, cause):
    with pytest.raises(InputError, match=f"^here: .*{cause}"):
        parse(text, "here")


def test_damage_gives_a_sound_lattice_or_one_line():
    rng, messages = np.random.default_rng(0), []
    for _ in range(3000):
        text = list(GOOD)
        for place in rng.integers(len(text), size=rng.integers(1, 3)):
            text[place] = rng.choice(["", *"0123499()[],'\"\\-e. ٣"])
        try:
            assert_well_formed(parse("".join(text), "here"))
        except InputError as error:
            messages.append(str(error))
    assert 1000 < len(messages) < 2990
    assert all(message.startswith("here: ") and "\n" not in message for message in messages)
