from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from plm.ngram.common_pairs import common_pairs, lone_words
from plm.ngram.count import count_sentences
from plm.ngram.load import load_trie
from plm.ngram.model import BOS
from plm.ngram.trie import compile_trie


def trie_of(sentences, folder, order=4, **options):
    count_sentences(sentences, folder / "counts", order=order)
    return load_trie(folder / "counts", **options)


def listed_pairs(trie):
    nodes = np.arange(1 + len(trie.words), len(trie.word))
    ids = trie.spell(nodes, 2).T
    return {(trie.words[a], trie.words[b]): trie.logp[n] for (a, b), n in zip(ids, nodes, strict=True)}


def test_a_pair_needs_three_contexts_however_often_it_is_said(tmp_path):
    lines = ["x of the y", "z of the y", "w of the y", *["my secret name here"] * 50]
    assert [*listed_pairs(common_pairs(trie_of([line.split() for line in lines], tmp_path)))] == [
        ("of", "the")
    ]


def test_a_common_pair_goes_if_it_is_a_sentence(tmp_path):
    lines = ["x thank you y", "z thank you y", "w thank you y", "thank you"]
    assert common_pairs(trie_of([line.split() for line in lines], tmp_path)).sizes == [9]


@pytest.mark.parametrize("seed", range(12))
def test_no_sentence_is_a_chain_of_the_pairs(tmp_path, seed):
    rng = np.random.default_rng(seed)
    sentences = [[f"w{n % 40}" for n in rng.zipf(1.3, rng.integers(1, 9))] for _ in range(40 + 20 * seed)]
    whole = trie_of(sentences, tmp_path, order=3 + seed % 3)
    shared = common_pairs(whole)
    pairs, before, after = listed_pairs(shared), defaultdict(set), defaultdict(set)
    for words in sentences:
        marked = ["<s>", *words, "</s>"]
        assert not pairs.keys() >= {*pairwise(words if len(words) > 1 else marked)}
        for a, b, c in zip(marked, marked[1:], marked[2:], strict=False):
            before[b, c].add(a)
            after[a, b].add(c)
    assert pairs and all(max(len(before[pair]), len(after[pair])) >= 3 for pair in pairs)
    assert lone_words(whole) == len({words[0] for words in sentences if len(words) == 1})
    assert shared.words[3:] == sorted(whole.words[3:]) != whole.words[3:]
    sums = np.exp(np.delete(compile_trie(shared).dense()[0], BOS, axis=1)).sum(axis=1)
    np.testing.assert_allclose(sums, 1, atol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_a_model_with_no_trigrams_keeps_only_its_words(tmp_path, order):
    whole = trie_of([[word, "b", "c"] for word in "zyxw"], tmp_path, order)
    shared = common_pairs(whole)
    assert shared.sizes == [9]
    logps = ({*zip(trie.words, trie.logp[1:10].tolist(), strict=True)} for trie in (whole, shared))
    assert next(logps) == next(logps)
