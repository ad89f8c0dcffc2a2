"""The bidirectional lattice LM: its states, its KL objective, and its folder."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.lattice.lattice import Lattice
from plm.lattice.nodes import WordGraph, word_graph
from plm.lm.lattice.batch import GraphBatch, chunks, make_batch
from plm.lm.lattice.lstm import LatticeLstm
from plm.lm.lattice.options import check_network
from plm.lm.lattice.words import WordEncoder, WordInventory
from plm.training.dropout import dropout
from plm.training.weights import load_weights, save_weights

FORMAT = Format("lattice LM", 1)
DESCRIPTION = "lattice-lm.json"

_DROPOUT, _FORGETTING = 0.2, 0.15
_CUTOFFS = (400, 2000, 8000)  # of the adaptive softmax, in which rarer words get fewer weights
_MOST_PADDED = 20_000  # places in a batch of sentences; past it, one long sentence would pad all the others


class NodeEmbeddings(NamedTuple):
    """A lattice's nodes in topological order, from `<s>` to `</s>`."""

    words: Sequence[str]
    posteriors: np.ndarray  # [nodes]
    vectors: np.ndarray  # [nodes, 1 + layers, 2 * units]: the word's own, then each layer's two directions
    edges: np.ndarray  # [edges, 2]: from which node to which


class LatticeLm(nn.Module):
    """An LM in both directions.

    They share the word encoder and the output layer, but never read each other's states.
    """

    def __init__(self, vocabulary: WordInventory, units: int, layers: int) -> None:
        super().__init__()
        self.vocabulary, self.units, self.layers = vocabulary, units, layers
        self.encoder = WordEncoder(vocabulary, units, _FORGETTING)
        self.directions = nn.ModuleList(
            nn.ModuleList(LatticeLstm(units, units, backward=backward) for _ in range(layers))
            for backward in (False, True)
        )
        cutoffs = [cutoff for cutoff in _CUTOFFS if cutoff < len(vocabulary)] or [len(vocabulary) - 1]
        self.output = nn.AdaptiveLogSoftmaxWithLoss(units, len(vocabulary), cutoffs, 2.0, head_bias=True)

    @property
    def device(self) -> torch.device:
        return self.encoder.own.weight.device

    def _states(self, batch: GraphBatch, sequences: bool = False) -> list[list[Tensor]]:
        """For each direction, [nodes, units] from the word encoder and then from each layer."""
        words = self.encoder(batch.words).index_select(0, batch.word)
        states = [[words], [words]]
        sequences = sequences and batch.size * len(batch.sweeps[0].sizes) <= _MOST_PADDED
        for stack, layers in zip(states, self.directions, strict=True):
            for index, layer in enumerate(layers.children()):
                assert isinstance(layer, LatticeLstm)
                outputs = (layer.on_paths if sequences else layer)(self._noisy(stack[-1]), batch)
                stack.append(outputs + stack[-1] if index else outputs)
        return states

    def _noisy(self, values: Tensor) -> Tensor:
        return dropout(values, _DROPOUT) if self.training else values

    def forward(self, batch: GraphBatch) -> Tensor:
        """Return the nodes' embeddings, of shape [nodes, 1 + layers, 2 * units]."""
        states = [each for pair in zip(*self._states(batch), strict=True) for each in pair]
        return torch.cat(states, 1).view(len(batch.word), -1, 2 * self.units)

    def divergence(self, batch: GraphBatch, sequences: bool = False) -> tuple[Tensor, int]:
        """The sum of KL(neighbours' words ‖ prediction) over nodes and directions, and how many terms it has.

        With `sequences`, the batch holds only sentences and takes torch's fused LSTM.
        """
        top = self._noisy(torch.cat([stack[-1] for stack in self._states(batch, sequences)]))
        (source, target, weight), size = batch.edges, len(self.vocabulary)
        word = np.array(self.vocabulary.ids(batch.words))[batch.word.cpu().numpy()]
        state, neighbour = np.append(source, target + len(word)), np.append(target, source)
        pairs, pair = np.unique(state * size + word[neighbour], return_inverse=True)
        mass, state = np.bincount(pair, np.tile(weight, 2)), pairs // size  # neighbours of one word add up
        share = torch.from_numpy(mass / np.bincount(state, mass)[state]).to(top)
        rows, words = (torch.from_numpy(each).to(top.device) for each in (state, pairs % size))
        with torch.autocast(top.device.type, enabled=False):
            logp = self._logp(top, rows, words)
        return (torch.xlogy(share, share) - share * logp).sum(), len(np.unique(state))

    def _logp(self, top: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """The log probability of each word after its row of `top`.

        `self.output` itself would take a softmax for each word, and so gigabytes on a wide lattice.
        """
        cutoffs = self.output.cutoffs
        cluster = torch.bucketize(words, words.new_tensor(cutoffs), right=True)
        in_head = torch.where(cluster == 0, words, cutoffs[0] + cluster - 1)
        logp = self.output.head(top).log_softmax(1)[rows, in_head]
        for index, tail in enumerate(self.output.tail):
            own = (cluster == index + 1).nonzero()[:, 0]
            distinct, row = rows[own].unique(return_inverse=True)
            within = tail(top[distinct]).log_softmax(1)[row, words[own] - cutoffs[index]]
            logp = logp.index_add(0, own, within)
        return logp

    def loss(self, lattices: Iterable[Lattice]) -> float:
        """The mean divergence at a node, in nats. On sentences it is the usual cross-entropy."""
        return self.graph_loss(map(word_graph, lattices))

    @torch.no_grad()
    def graph_loss(self, graphs: Iterable[WordGraph]) -> float:
        parts = [self.divergence(make_batch(chunk, self.device)) for chunk in chunks(graphs)]
        if not parts:
            raise InputError("there is no lattice to measure the loss on")
        return sum(total.item() for total, _ in parts) / sum(count for _, count in parts)

    @torch.no_grad()
    def embed(self, lattices: Iterable[Lattice]) -> Iterator[NodeEmbeddings]:
        for chunk in chunks(map(word_graph, lattices)):
            vectors = self(make_batch(chunk, self.device)).cpu().split([len(each.words) for each in chunk])
            for graph, own in zip(chunk, vectors, strict=True):
                edges = np.stack([graph.source, graph.target], 1)
                yield NodeEmbeddings(graph.words, graph.posterior, own.numpy().copy(), edges)

    def save(self, folder: str | Path) -> None:
        with atomic_folder(folder, marker=DESCRIPTION) as aside:
            save_weights(aside, self)
            FORMAT.write(
                aside / DESCRIPTION, units=self.units, layers=self.layers, **self.vocabulary.fields()
            )

    @classmethod
    def load(cls, folder: str | Path) -> "LatticeLm":
        path = Path(folder, DESCRIPTION)
        fields = FORMAT.read(path)
        with FORMAT.checking(path):
            vocabulary, units, layers = WordInventory.from_fields(fields), fields["units"], fields["layers"]
            check_network("the LM", units, layers, 0)
        return load_weights(Path(folder), lambda: cls(vocabulary, units, layers), DESCRIPTION)
