"""The two stages: sequence LSTMs on plain text, then the same weights as LatticeLSTMs on lattices."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from plm.errors import InputError
from plm.lattice.lattice import Lattice
from plm.lattice.nodes import WordGraph, word_graph
from plm.lm.lattice.batch import make_batch, shuffled_batches
from plm.lm.lattice.model import LatticeLm
from plm.lm.lattice.options import LatticeLmOptions
from plm.lm.lattice.words import WordInventory
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.loop import Epoch, LoopOptions, Trainable, seeded, train
from plm.training.optimisers import adamw

_BATCH = 64
_RATE, _DECAY = 6e-3, 0.05
_ADAPTING_RATE, _ADAPTING_EPOCHS = 1e-3, 2  # more, and a few hundred lattices are learnt by heart


def new_lm(lattices: Iterable[Lattice], options: LatticeLmOptions) -> LatticeLm:
    """Make an untrained LM. Give it the sentences and lattices of both stages, which share one vocabulary."""
    vocabulary = WordInventory.of(map(word_graph, lattices))
    with seeded(options.seed):
        return LatticeLm(vocabulary, options.units, options.layers).to(best_device()).eval()


def train_on_text(
    lm: LatticeLm,
    sentences: Sequence[Lattice],
    options: LatticeLmOptions,
    *,
    held_out: Sequence[Lattice] = (),
    checkpoint: Path | None = None,
) -> list[Epoch]:
    """Run stage 1 on `lm` in place. With `held_out`, it ends with the weights of the best epoch."""
    graphs = [word_graph(sentence) for sentence in sentences]
    if not all(graph.is_path for graph in graphs):
        raise InputError("stage 1 takes sentences, not lattices")
    epochs = _epochs(graphs) if options.text_epochs is None else options.text_epochs
    return _fit(lm, graphs, held_out, LoopOptions(epochs, options.seed), _RATE, checkpoint, sequences=True)


def train_on_lattices(
    lm: LatticeLm,
    lattices: Sequence[Lattice],
    options: LatticeLmOptions,
    *,
    held_out: Sequence[Lattice] = (),
    checkpoint: Path | None = None,
    fresh: bool = False,
) -> list[Epoch]:
    """Run stage 2 on `lm` in place. With `held_out`, it ends with the weights of the best epoch.

    `fresh` says that stage 1 taught little or nothing, so this stage takes stage 1's rate and epochs.
    """
    graphs = [word_graph(lattice) for lattice in lattices]
    rate, epochs = (_RATE, _epochs(graphs)) if fresh else (_ADAPTING_RATE, _ADAPTING_EPOCHS)
    epochs = epochs if options.lattice_epochs is None else options.lattice_epochs
    return _fit(lm, graphs, held_out, LoopOptions(epochs, options.seed), rate, checkpoint, sequences=False)


def default_epochs(examples: int, usual: float, growth: float) -> int:
    """Choose a number of epochs: `usual` for 25,000 examples, and more for fewer, by the power `growth`."""
    return max(1, round(usual * min((25_000 / max(examples, 1)) ** growth, 10)))


def _epochs(graphs: Sequence[WordGraph]) -> int:
    return default_epochs(len(graphs), 3, 0.25)


def graphs_fingerprint(graphs: Iterable[WordGraph]) -> str:
    return fingerprint(
        *(part for each in graphs for part in (each.words, each.source.tobytes(), each.weight.tobytes()))
    )


def _fit(
    lm: LatticeLm,
    graphs: list[WordGraph],
    held_out: Sequence[Lattice],
    loop: LoopOptions,
    rate: float,
    checkpoint: Path | None,
    *,
    sequences: bool,
) -> list[Epoch]:
    if not graphs:
        return []
    dev = [word_graph(lattice) for lattice in held_out]
    lengths = np.array([len(graph.words) for graph in graphs])

    def batches(epoch: int) -> list[np.ndarray]:
        return shuffled_batches(lengths, _BATCH, (loop.seed, epoch))

    def loss(indices: np.ndarray) -> Tensor:
        total, count = lm.divergence(make_batch([graphs[index] for index in indices], lm.device), sequences)
        return total / count

    start = fingerprint(*lm.parameters())
    task = Trainable(
        name="LM on text" if sequences else "LM on lattices",
        model=lm,
        optimisers=adamw(lm, rate, _DECAY),
        batches=batches,
        loss=loss,
        evaluate=(lambda: lm.graph_loss(dev)) if dev else None,
        inputs=fingerprint(start, graphs_fingerprint(graphs), graphs_fingerprint(dev)),
    )
    return train(task, loop, checkpoint=checkpoint)
