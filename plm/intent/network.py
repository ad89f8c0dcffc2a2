"""The classifier: bidirectional LatticeLSTMs over the LM's node embeddings, and the maximum over nodes."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor, nn

from plm.intent.counts import CountClassifier
from plm.lm.lattice.batch import GraphBatch
from plm.lm.lattice.lstm import LatticeLstm
from plm.lm.lattice.words import WordEncoder, WordInventory
from plm.training.dropout import dropout

_DROPOUT, _FORGETTING = 0.2, 0.15


class Embedder(Protocol):
    """What the classifier needs of the lattice LM, or of a network in its place."""

    units: int
    layers: int

    def __call__(self, batch: GraphBatch) -> Tensor:
        """Return the nodes' embeddings, of shape [nodes, 1 + layers, 2 * units]."""

    def parameters(self) -> Iterator[nn.Parameter]: ...

    def eval(self) -> "Embedder": ...


class _Mix(nn.Module):
    """A learnt scale times a softmax-weighted mix of the LM's layers, narrowed to the classifier's size."""

    def __init__(self, lm: Embedder, size: int) -> None:
        super().__init__()
        self.shares, self.scale = nn.Parameter(torch.zeros(1 + lm.layers)), nn.Parameter(torch.ones(()))
        self.narrow = nn.Linear(2 * lm.units, size)

    def forward(self, embeddings: Tensor) -> Tensor:
        first, *others = zip(embeddings.unbind(1), self.scale * self.shares.softmax(0), strict=True)
        mixed = _standard(first[0]) * first[1]
        for layer, share in others:
            mixed = mixed.addcmul(_standard(layer), share)
        return self.narrow(dropout(mixed, _DROPOUT) if self.training else mixed).float()


def _standard(rows: Tensor) -> Tensor:
    return nn.functional.layer_norm(rows, rows.shape[1:])


class Classifier(nn.Module):
    """The intent classifier. The LM is frozen and no part of it; `lm` only gives the input's shape."""

    def __init__(
        self,
        vocabulary: WordInventory,
        labels: int,
        units: int,
        layers: int,
        lm: Embedder | None,
        counts: bool,
    ) -> None:
        super().__init__()
        self.units = units
        self.encoder = WordEncoder(vocabulary, 2 * units, _FORGETTING)
        self.mix = _Mix(lm, 2 * units) if lm else None
        self.forwards, self.backwards = (
            nn.ModuleList(LatticeLstm(2 * units, units, backward=backward) for _ in range(layers))
            for backward in (False, True)
        )
        self.output = nn.Linear(2 * units, labels)
        self.counts = CountClassifier(len(vocabulary), labels) if counts else None
        self.sharpness = nn.Buffer(torch.ones(()))  # multiplies the members' mean, to calibrate it

    def forward(self, batch: GraphBatch, embeddings: Tensor | None) -> Tensor:
        """Return logits of shape [members, graphs, labels].

        The members are the LSTMs and then, if there is one, the classifier of counts. Each learns by itself.
        """
        nodes = self.encoder(batch.words).index_select(0, batch.word)
        if self.mix:
            nodes = nodes + self.mix(embeddings)
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            nodes = self._noisy(nodes)
            nodes = torch.cat([ahead(nodes, batch), back(nodes, batch)], 1)
        rows = torch.arange(len(nodes), device=nodes.device)
        starts = torch.searchsorted(batch.graph, rows[: batch.size])
        logits = self.output(self._noisy(nn.functional.embedding_bag(rows, nodes, starts, mode="max")))
        return torch.stack([logits, self.counts(batch)] if self.counts else [logits]).float()

    def _noisy(self, values: Tensor) -> Tensor:
        return dropout(values, _DROPOUT) if self.training else values
