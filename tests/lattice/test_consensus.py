import math
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from plm.lattice.consensus import consensus
from plm.lattice.paths import best_path, path_words
from plm.scoring.alignment import edit_errors
from tests.lattice.examples import all_paths, from_arcs, random_lattice, words_of


def from_sentences(sentences):
    arcs = []
    for sentence, probability in sentences.items():
        words = sentence.split()
        states = [0, *range(len(arcs) + 1, len(arcs) + len(words) + 1)]
        arcs += [(*pair, word, 0) for pair, word in zip(pairwise(states), words, strict=True)]
        arcs.append((states[-1], 10**6, "", math.log(probability)))
    return from_arcs(arcs)


def decoded(lattice, scale=1.0, **options):
    return [(word.word, round(word.confidence, 6)) for word in consensus(lattice, scale, **options)]


def test_a_shared_word_is_certain():
    lattice = from_sentences({"a cat": 0.75, "a cap": 0.25})
    assert decoded(lattice) == [("a", 1), ("cat", 0.75)]
    assert decoded(lattice, 2) == [("a", 1), ("cat", 0.9)]
    assert [(word.begin, word.end) for word in consensus(lattice)] == [(0, 1), (1, 2)]


def test_the_consensus_need_not_be_a_path():
    lattice = from_sentences({"a b c": 0.4, "a d x": 0.3, "a d y": 0.3})
    assert decoded(lattice) == [("a", 1), ("d", 0.6), ("c", 0.4)]
    assert decoded(lattice, decode=False) == [("a", 1), ("b", 0.4), ("c", 0.4)]


def test_words_are_added_and_dropped():
    lattice = from_sentences({"a b c z": 0.4, "a p q b c": 0.35, "e a p q b c": 0.25})
    assert decoded(lattice) == [("a", 1), ("p", 0.6), ("q", 0.6), ("b", 1), ("c", 1)]
    assert decoded(from_sentences({"": 0.4, "a": 0.3, " a": 0.3})) == [("a", 0.6)]


def test_an_impossible_lattice_keeps_its_words():
    assert decoded(from_arcs([(0, 1, "a", -math.inf)])) == [("a", 0)]


def test_random_lattices_against_enumerated_risk():
    risks = []
    for lattice in map(random_lattice, range(200)):
        paths = all_paths(lattice)
        posterior = np.exp([lattice.total[path].sum() for path in paths])
        posterior /= posterior.sum()
        best, words = path_words(lattice, best_path(lattice)), consensus(lattice)
        assert [word.word for word in consensus(lattice, decode=False)] == best
        times = [time for word in words for time in (word.begin, word.end)]
        assert times == sorted(times)
        for spelling in "abç":
            expected_count = posterior @ [words_of(lattice, path).count(spelling) for path in paths]
            assert sum(word.confidence for word in words if word.word == spelling) <= expected_count + 1e-9
        strings = [words_of(lattice, path) for path in paths]
        texts = [best, [word.word for word in words], *set(strings)]
        texts += [text for length in range(4) for text in product("abç", repeat=length)]
        risk = [posterior @ [edit_errors(string, text) for string in strings] for text in texts]
        risks.append([risk[0] - min(risk), risk[1] - min(risk)])
    # The method descends a bound on the risk, so it need not reach the least.
    best_path_excess, consensus_excess = np.sum(risks, axis=0)
    assert consensus_excess < best_path_excess / 4


@pytest.mark.parametrize("has_cuts", [True, False])
def test_an_hour_of_words(has_cuts):
    # `x` is the best arc, but two arcs of the other word outweigh it.
    choices = [("x", 0.4), ("w{}", 0.3), ("w{}", 0.3)]
    arcs = [(n, n + 1, word.format(n), math.log(p)) for n in range(10_000) for word, p in choices]
    lattice = from_arcs(arcs if has_cuts else [*arcs, (0, 10_000, "", -1e5), (0, 10_000, "", -2e4)])
    assert decoded(lattice) == [(f"w{n}", 0.6) for n in range(10_000)]


def test_long_paths_that_never_meet_and_drift_apart_without_times():
    long = [f"w{n}" for n in range(1000)]
    short = [word for n, word in enumerate(long) if n % 10 != 5]
    lattice = from_sentences({" ".join(short): 0.4, " ".join(long): 0.3, " " + " ".join(long): 0.3})
    lattice = replace(lattice, begin=lattice.begin * np.nan, end=lattice.end * np.nan)
    assert decoded(lattice) == [(word, 0.6 if n % 10 == 5 else 1) for n, word in enumerate(long)]
