"""The WFST and the targeted graph before the CTC topology: words that lead from one LM state to another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plm.arrays import ranges, row_ids


@dataclass(frozen=True)
class WordNetwork:
    """A graph of words. Its first states are roots, one per LM state, and a word leads from root to root.

    The scores along a word add up to exactly that word's LM score, and one of its arcs names it.
    """

    source: np.ndarray
    target: np.ndarray
    label: np.ndarray
    score: np.ndarray
    entry: np.ndarray  # 1 + the lexicon entry on the arc that names a word, else 0
    start: int
    end_score: np.ndarray  # per root: of the sentence end; -inf where the root must back off for it
    backoff: np.ndarray  # per root: the root to back off to, or -1
    backoff_score: np.ndarray


def pack_arcs(*groups: tuple[Any, ...]) -> tuple[np.ndarray, ...]:
    """k2's array of arcs, sorted by source, and then each further whole-number column.

    A group is (source, target, label, score, further columns…), each an array or one value for all.
    """
    whole = [np.broadcast_arrays(*map(np.atleast_1d, group)) for group in groups]
    order = np.argsort(np.concatenate([group[0] for group in whole]), kind="stable")
    columns = [
        np.concatenate(parts, dtype=np.float32 if index == 3 else np.int32)[order].view(np.int32)
        for index, parts in enumerate(zip(*whole, strict=True))
    ]
    return np.stack(columns[:4], axis=1), *columns[4:]


def _backoff_chains(network: WordNetwork) -> tuple[np.ndarray, ...]:
    """List each root with every root that it reaches by backing off, itself first, and the score of that."""
    root = reached = np.arange(len(network.backoff))
    score = np.zeros(len(root), np.float32)
    steps = []
    while len(root):
        steps.append((root, reached, score))
        score = score + network.backoff_score[reached]
        further = (network.backoff[reached] >= 0) & np.isfinite(score)
        root, reached, score = root[further], network.backoff[reached[further]], score[further]
    return tuple(map(np.concatenate, zip(*steps, strict=True)))


def sentence_arcs(network: WordNetwork, boundary: int | None) -> tuple[np.ndarray, ...]:
    """Join words into sentences, without epsilons. Returns k2's arcs, their entries and their contexts.

    Each root gets a gap state, where words end. Its arcs begin the next word or end the sentence, and
    hold the back-off scores, which so stay with the word that they belong to. Those arcs are marked
    with the gap's number as their context: lattices are cut into words there.
    """
    roots = len(network.backoff)
    shift = 1 + roots  # state 0 starts, then come the gaps, then the network's own states
    final = shift + max(roots, network.source.max() + 1, network.target.max() + 1)
    target = np.where(network.target < roots, network.target + 1, network.target + shift)
    root, reached, backoff = _backoff_chains(network)

    leaving = np.flatnonzero(network.source < roots)
    leaving = leaving[np.argsort(network.source[leaving], kind="stable")]
    first = np.searchsorted(network.source[leaving], np.arange(roots + 1))

    def first_phones(gap: np.ndarray, reached: np.ndarray, backoff: np.ndarray) -> tuple[Any, ...]:
        counts = np.diff(first)[reached]
        owner, index = row_ids(counts), ranges(first[reached], counts)
        arc, gap = leaving[index], gap[owner]
        return (
            gap,
            target[arc],
            network.label[arc],
            network.score[arc] + backoff[owner],
            network.entry[arc],
            gap,
        )

    can_end = np.flatnonzero(np.isfinite(network.end_score[reached]))
    ending = can_end[np.unique(root[can_end], return_index=True)[1]]
    end_score = network.end_score[reached[ending]] + backoff[ending]
    opening = root == network.start
    return pack_arcs(
        first_phones(np.zeros_like(root[opening]), reached[opening], backoff[opening]),
        (0, final, -1, end_score[root[ending] == network.start], 0, shift),
        first_phones(root + 1, reached, backoff)
        if boundary is None
        else (root + 1, reached + shift, boundary, backoff, 0, root + 1),
        (root[ending] + 1, final, -1, end_score, 0, root[ending] + 1),
        (network.source + shift, target, network.label, network.score, network.entry, 0),
    )
