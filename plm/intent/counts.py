"""A linear classifier of a lattice's expected counts of words, word pairs and letter sequences."""

import zlib

import numpy as np
import torch
from torch import Tensor, nn

from plm.lm.lattice.batch import GraphBatch
from plm.lm.lattice.words import WORD_LETTERS

_BUCKETS_PER_WORD, _MOST_BUCKETS, _SIZE, _LETTERS = 64, 1 << 17, 8, 4
_GAIN = 4.0  # most rows are seldom met, so each step must take them further
_PAIR_FACTOR = 1_000_003


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


class CountClassifier(nn.Module):
    def __init__(self, words: int, labels: int) -> None:
        super().__init__()
        buckets = min(_BUCKETS_PER_WORD * words, _MOST_BUCKETS)
        self.table = nn.Parameter(torch.zeros(buckets, min(max(labels, _SIZE), 4 * _SIZE)))
        self.output = nn.Linear(self.table.shape[1], labels)

    def forward(self, batch: GraphBatch) -> Tensor:
        device, (source, target, weight) = self.table.device, batch.edges
        marked = [f" {word[:WORD_LETTERS]} " for word in batch.words]
        pieces = [
            [each, *(each[at : at + _LETTERS] for at in range(len(each) - _LETTERS + 1))] for each in marked
        ]
        sizes = np.array([len(each) for each in pieces])
        hashes, starts = np.array([_hash(piece) for each in pieces for piece in each]), sizes.cumsum() - sizes
        shares = np.full(len(hashes), 0.5, np.float32)
        shares[starts] = 1
        word = hashes[starts][batch.word.cpu().numpy()]
        pairs = word[source] * _PAIR_FACTOR + word[target]
        rows = torch.from_numpy(np.append(hashes, pairs) % len(self.table)).to(device)
        of_pieces, of_pairs = self.table.index_select(0, rows).split([len(hashes), len(pairs)])
        owner = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)).to(device)
        of_pieces = of_pieces * torch.from_numpy(shares).to(device)[:, None]
        of_words = of_pieces.new_zeros(len(sizes), of_pieces.shape[1]).index_add(0, owner, of_pieces)
        nodes = of_words.index_select(0, batch.word) * batch.posterior[:, None]
        nodes = nodes.index_add(
            0, torch.from_numpy(target).to(device), of_pairs * torch.from_numpy(weight).to(nodes)[:, None]
        )
        sums = nodes.new_zeros(batch.size, nodes.shape[1]).index_add(0, batch.graph, nodes)
        lengths = nodes.new_zeros(batch.size).index_add(0, batch.graph, batch.posterior)
        return self.output(_GAIN * sums * lengths.rsqrt()[:, None])
