"""The classifier: bidirectional LatticeLSTMs over the LM's node embeddings, and the maximum over nodes."""

import os
import torch
from torch import Tensor, nn

from plm.lm.lattice.batch import Batch
from plm.lm.lattice.lstm import LatticeLstm
from plm.lm.lattice.model import LatticeLm
from plm.lm.lattice.words import Vocabulary, WordEncoder
from plm.training.dropout import dropout

_DROPOUT, _FORGETTING = 0.3, 0.15
POOL = "max"
OWN = True


class Classifier(nn.Module):
    """The LM is frozen and no part of this network; it only gives its shape."""

    def __init__(
        self, vocabulary: Vocabulary, labels: int, units: int, layers: int, lm: LatticeLm | None
    ) -> None:
        super().__init__()
        self.units = units
        size = 2 * lm.units if lm else 2 * units
        self.encoder = WordEncoder(vocabulary, 2 * units, _FORGETTING)
        self.mix = nn.Parameter(torch.zeros(lm.layers + 1)) if lm else None
        self.scale = nn.Parameter(torch.ones(())) if lm else None
        self.narrow = nn.Linear(size, 2 * units) if lm else None
        self.forwards, self.backwards = (
            nn.ModuleList(LatticeLstm(2 * units, units, backward=backward) for _ in range(layers))
            for backward in (False, True)
        )
        self.output = nn.Linear(2 * units, labels)

    def forward(self, batch: Batch, embeddings: Tensor | None) -> Tensor:
        """[graphs, labels] logits."""
        nodes = self.encoder(batch.words).index_select(0, batch.word) if OWN or embeddings is None else 0
        if embeddings is not None:
            embeddings = nn.functional.layer_norm(embeddings, embeddings.shape[2:])
            mixed = (embeddings * (self.scale * self.mix.softmax(0))[:, None]).sum(1)
            nodes = nodes + self.narrow(self._noisy(mixed)).float()
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            nodes = self._noisy(nodes)
            nodes = torch.cat([ahead(nodes, batch), back(nodes, batch)], 1)
        if POOL == "weighted":
            nodes = nodes * batch.posterior[:, None].sqrt()
        rows = torch.arange(len(nodes), device=nodes.device)
        starts = torch.searchsorted(batch.graph, rows[: batch.size])
        return self.output(self._noisy(nn.functional.embedding_bag(rows, nodes, starts, mode="max")))

    def _noisy(self, values: Tensor) -> Tensor:
        return dropout(values, _DROPOUT) if self.training else values
