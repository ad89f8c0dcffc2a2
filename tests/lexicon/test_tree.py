import numpy as np
import pytest

from plm.lexicon.tree import build_tree


@pytest.mark.parametrize("count", [0, 1, 20, 2000])
@pytest.mark.parametrize("phones", [[0, 1, 2, 3], [0, 255, 256, 70_000]])
def test_tree_holds_every_prefix_once_and_every_entry(count, phones):
    rng = np.random.default_rng(count)
    words = [tuple(rng.choice(phones, rng.integers(1, 7)).tolist()) for _ in range(count)]
    tree = build_tree(np.array(sum(words, ()), np.int32), np.cumsum([0, *map(len, words)]))

    prefixes = {()} | {word[:end] for word in words for end in range(len(word) + 1)}
    prefixes = sorted(prefixes, key=lambda prefix: (len(prefix), prefix))
    assert len(tree.phone) == len(prefixes)
    assert {array.dtype for array in tree} == {np.dtype(np.int32)}
    for node, prefix in enumerate(prefixes):
        if node:
            assert (*prefixes[tree.parent[node]], tree.phone[node]) == prefix
        children = range(tree.first_child[node], tree.first_child[node + 1])
        assert list(children) == np.flatnonzero(tree.parent == node).tolist()
        ending = tree.entries[tree.first_entry[node] : tree.first_entry[node + 1]]
        assert ending.tolist() == [i for i, word in enumerate(words) if word == prefix]
