import itertools
import math

import numpy as np
import pytest

from plm.aligning.graph import END, build_graph, frame_costs
from plm.aligning.options import AlignOptions
from plm.aligning.viterbi import best_states
from plm.text.tokens import Tokens

TOKENS = Tokens.from_symbols(["<blk>", "a", "b", "c"])
STRICT = AlignOptions(garbage=1e6, hesitation=0, interruption=1e6, word_skip=1e6, sentence_skip=1e6)


def chain(tokens, base=0):
    nodes = [0, *range(base + 1, base + len(tokens)), END]
    return [(*ends, token) for ends, token in zip(itertools.pairwise(nodes), tokens, strict=True)]


def forced(scores, words):
    text = build_graph([words], TOKENS.blank, STRICT)
    path = best_states(text.graph, frame_costs(scores, TOKENS, text.labels, STRICT), math.inf)
    return np.maximum(text.labels[text.graph.column[path]], 0).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_it_is_torchaudios_alignment(seed):
    torch, functional = pytest.importorskip("torch"), pytest.importorskip("torchaudio.functional")
    rng = np.random.default_rng(seed)
    words = [rng.integers(1, 4, rng.integers(1, 5)).tolist() for _ in range(25)]
    scores = torch.tensor(rng.normal(size=(400, 4))).float().log_softmax(1)
    expected, _ = functional.forced_align(scores[None], torch.tensor([[*itertools.chain(*words)]]))
    assert forced(scores.numpy(), list(map(chain, words))) == expected[0].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_variants_give_the_best_of_all_frame_labellings(seed):
    scores = np.random.default_rng(seed).normal(size=(6, 4))
    allowed = {(*first, *second) for first in ([1, 1], [2]) for second in ([2, 3], [1])}
    labellings = (
        labels
        for labels in itertools.product(range(4), repeat=6)
        if tuple(token for token, _ in itertools.groupby(labels) if token) in allowed
    )
    expected = max(labellings, key=lambda labels: scores[range(6), labels].sum())
    assert forced(scores, [chain([1, 1]) + chain([2], 5), chain([2, 3]) + chain([1], 5)]) == list(expected)


@pytest.mark.parametrize("seed", range(4))
def test_skips_and_garbage_give_the_cheapest_path_of_the_graph(seed):
    options = AlignOptions(garbage=1, interruption=1, word_skip=0.5, sentence_skip=1)
    text = build_graph([[chain([1, 2]), chain([3])], [chain([2, 2]), []], [chain([3, 1])]], 0, options)
    graph, scores = text.graph, 2 * np.random.default_rng(seed).normal(size=(12, 4))
    costs = frame_costs(scores, TOKENS, text.labels, options)[:, graph.column]
    steps = np.where(np.eye(len(graph.column)), 0, np.inf)
    np.minimum.at(steps, (np.repeat(range(len(steps)), np.diff(graph.first_arc)), graph.target), graph.cost)
    totals = steps[0] + costs[0]
    for frame in costs[1:]:
        totals = (totals[:, None] + steps).min(axis=0) + frame
    path = best_states(graph, frame_costs(scores, TOKENS, text.labels, options), math.inf)
    found = steps[[0, *path[:-1]], path].sum() + costs[range(12), path].sum() + graph.final[path[-1]]
    assert found == pytest.approx((totals + graph.final).min())
