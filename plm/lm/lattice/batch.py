"""Word graphs joined into one, with no padding, and ordered by level for each direction."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plm.jit import jit
from plm.lattice.nodes import WordGraph

INFERENCE_NODES, TRAINING_NODES = 2000, 8000  # a batch ends with the graph that passes these
_LENGTH_NOISE, _FEWEST_STEPS = 0.3, 40


class Pooling(NamedTuple):
    """Each row of a level as a weighted sum of other rows, in the terms of `embedding_bag`."""

    rows: Tensor
    offsets: Tensor
    shares: Tensor


@dataclass(frozen=True)
class LevelOrder:
    """The order in which one direction of the LSTM visits the nodes.

    A node's level is one above the highest of those that it reads. Rows are the nodes, sorted by level.
    """

    order: Tensor  # each row's node
    row: Tensor  # each node's row
    level: Tensor  # of each node
    sizes: list[int]  # rows in each level
    reads: list[Pooling]  # for each level
    feeds: list[Pooling]  # the transpose, for gradients


@dataclass(frozen=True)
class GraphBatch:
    size: int  # graphs
    words: list[str]  # the distinct ones, in lower case
    word: Tensor  # each node's, into `words`
    graph: Tensor  # each node's
    posterior: Tensor  # each node's
    edges: tuple[np.ndarray, np.ndarray, np.ndarray]  # sources, targets and posteriors
    sweeps: tuple[LevelOrder, LevelOrder]  # forward, then backward
    only_paths: bool


def make_batch(graphs: Sequence[WordGraph], device: torch.device) -> GraphBatch:
    ids: dict[str, int] = {}
    word = [ids.setdefault(each.lower(), len(ids)) for graph in graphs for each in graph.words]
    nodes = np.array([len(graph.words) for graph in graphs])
    shift = np.repeat(nodes.cumsum() - nodes, [len(graph.source) for graph in graphs])
    source = np.concatenate([graph.source for graph in graphs]) + shift
    target = np.concatenate([graph.target for graph in graphs]) + shift
    weight = np.concatenate([graph.weight for graph in graphs])
    posterior = np.concatenate([graph.posterior for graph in graphs])
    return GraphBatch(
        size=len(graphs),
        words=list(ids),
        word=torch.tensor(word, device=device),
        graph=torch.from_numpy(np.repeat(np.arange(len(graphs)), nodes)).to(device),
        posterior=torch.from_numpy(posterior).to(device, torch.float32),
        edges=(source, target, weight),
        sweeps=(
            _sweep(source, target, weight, len(word), device),
            _sweep(target[::-1].copy(), source[::-1].copy(), weight[::-1], len(word), device),
        ),
        only_paths=all(graph.is_path for graph in graphs),
    )


def chunks(graphs: Iterable[WordGraph], nodes: int = INFERENCE_NODES) -> Iterator[list[WordGraph]]:
    """Group consecutive graphs, ending each group once it holds `nodes` nodes."""
    chunk: list[WordGraph] = []
    held = 0
    for graph in graphs:
        chunk.append(graph)
        held += len(graph.words)
        if held >= nodes:
            yield chunk
            chunk, held = [], 0
    if chunk:
        yield chunk


def shuffled_batches(lengths: np.ndarray, size: int, seed: Sequence[int]) -> list[np.ndarray]:
    """Indices in batches of roughly equal lengths, which have fewer levels. Small sets get small batches."""
    rng = np.random.default_rng(seed)
    order = np.argsort(np.log(lengths) + rng.normal(0, _LENGTH_NOISE, len(lengths)))
    size = min(size, max(len(lengths) // _FEWEST_STEPS, 8))
    batch = np.cumsum(np.maximum(lengths[order] / TRAINING_NODES, 1 / size)) - 1e-9
    batches = np.split(order, np.flatnonzero(np.diff(batch.astype(int))) + 1)
    return [batches[index] for index in rng.permutation(len(batches))]


@jit
def _levels(read: np.ndarray, reader: np.ndarray, nodes: int) -> np.ndarray:
    level = np.zeros(nodes, np.int64)
    for edge in range(len(read)):
        level[reader[edge]] = max(level[reader[edge]], level[read[edge]] + 1)
    return level


def _sweep(
    read: np.ndarray, reader: np.ndarray, weight: np.ndarray, nodes: int, device: torch.device
) -> LevelOrder:
    """Sort the nodes into levels. Every edge into a node must come before every edge out of it."""
    level = _levels(read, reader, nodes)
    order, sizes = np.argsort(level, kind="stable"), np.bincount(level)
    row = np.argsort(order)
    shares = (weight / np.bincount(reader, weight)[reader]).astype(np.float32)

    def pools(into: np.ndarray, rows: np.ndarray) -> list[Pooling]:
        by_row = np.argsort(into, kind="stable")
        offsets = np.searchsorted(into[by_row], np.arange(nodes + 1))
        starts = offsets[np.append(0, sizes.cumsum())]
        edges = np.diff(starts).tolist()
        parts = (
            (rows[by_row], edges),
            (offsets[:-1] - np.repeat(starts[:-1], sizes), sizes.tolist()),
            (shares[by_row], edges),
        )
        return list(map(Pooling, *(torch.from_numpy(values).to(device).split(by) for values, by in parts)))

    return LevelOrder(
        order=torch.from_numpy(order).to(device),
        row=torch.from_numpy(row).to(device),
        level=torch.from_numpy(level).to(device),
        sizes=sizes.tolist(),
        reads=pools(row[reader], row[read]),
        feeds=pools(row[read], row[reader]),
    )
