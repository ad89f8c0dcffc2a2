"""Decoding with a stored graph."""

import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Self

import numpy as np

from plm.errors import InputError
from plm.graph.process import K2Process
from plm.graph.store import read_graph
from plm.graph.vocabulary import label_columns
from plm.graph.words import FrameLattice, empty_lattice, word_lattice
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights
from plm.tasks.cores import check_jobs

log = logging.getLogger(__name__)

_BATCH_FRAMES = {"cpu": 6_000, "cuda": 60_000}
# States per frame. A beam that suits an overconfident model would keep thousands for a milder one.
_MIN_ACTIVE, _MAX_ACTIVE, _USUAL_BEAM = 30, 600, 30
_MOST_ACTIVE = 50_000  # at any beam; k2 allocates for that many
_WIDENINGS = (2, 4)
_MOST_CUTS = 24  # how many of its last tokens an utterance may lose to reach a word's end
_LOG_ZERO = -1e4  # stands for -inf, which k2 turns into NaN
_WIDEST_BEAM = 1e3


@dataclass(frozen=True)
class _Search:
    weights: Weights
    beam: float
    lattice_beam: float
    frame_seconds: float
    widening: int = 1


class GraphDecoder:
    """Holds a graph in `jobs` k2 processes (one, on a GPU) until it is closed."""

    def __init__(self, graph_dir: str | Path, *, jobs: int = 1) -> None:
        check_jobs(jobs)
        self._graph = read_graph(graph_dir)
        self.tokens = self._graph.tokens
        self._columns = label_columns(self.tokens)
        self._processes = [K2Process()]
        self._idle: SimpleQueue[K2Process] = SimpleQueue()
        self._threads = ThreadPoolExecutor(jobs)
        try:
            self.device = self._load(self._processes[0])
            if self.device == "cpu":
                self._processes.extend(K2Process() for _ in range(jobs - 1))
                list(self._threads.map(self._load, self._processes[1:]))
        except BaseException:
            self.close()
            raise

    def _load(self, process: K2Process) -> str:
        reply = process.call(
            "load",
            doing=f"loading {self._graph.fsa}",
            advice="use fewer jobs if memory is short, or else build the graph again",
            path=str(self._graph.fsa),
            num_tokens=len(self.tokens),
            num_entries=len(self._graph.labels) - 1,
        )
        self._idle.put(process)
        return reply["device"]

    def decode(
        self,
        posteriors: Sequence[np.ndarray],
        weights: Weights,
        *,
        beam: float,
        lattice_beam: float,
        frame_seconds: float = 0.02,
    ) -> list[Lattice]:
        """One lattice for each (frames, tokens) array of natural-log posteriors, in order."""
        if not (beam > 0 and lattice_beam >= 0):
            raise InputError(f"beams must be positive; found beam {beam} and lattice beam {lattice_beam}")
        for number, logp in enumerate(posteriors, 1):
            if logp.ndim != 2 or logp.shape[1] != len(self.tokens):
                raise InputError(
                    f"utterance {number}: posteriors have shape {logp.shape}, but the graph was built for "
                    f"{len(self.tokens)} tokens; build it with this model's tokens"
                )
            if not logp.max(initial=0) < math.inf:
                raise InputError(f"utterance {number}: posteriors hold NaN or +inf; compute them again")
        search = _Search(weights, min(beam, _WIDEST_BEAM), min(lattice_beam, _WIDEST_BEAM), frame_seconds)

        def run(batch: list[int]) -> dict[int, Lattice]:
            found = self._search([posteriors[i] for i in batch], search)
            return {
                i: lattice or self._recover(posteriors[i], search)
                for i, lattice in zip(batch, found, strict=True)
            }

        lattices: dict[int, Lattice] = {}
        for done in self._threads.map(run, self._batches([len(logp) for logp in posteriors])):
            lattices |= done
        if partial := sum(lattice.partial for lattice in lattices.values()):
            log.warning("%d of %d utterances have no complete path in the graph", partial, len(posteriors))
        return [lattices.get(i) or empty_lattice(self._graph.lm_column) for i in range(len(posteriors))]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """Group utterances of like length, longest first. Those with no frames are left out."""
        order = sorted(np.flatnonzero(lengths).tolist(), key=lambda i: -lengths[i])
        frames = min(_BATCH_FRAMES[self.device], sum(lengths) // len(self._processes))
        done = 0
        while done < len(order):
            size = max(1, frames // lengths[order[done]])
            yield order[done : done + size]
            done += size

    def _search(self, batch: list[np.ndarray], search: _Search) -> list[Lattice | None]:
        """Decode one batch. An utterance in which no path survived gets None."""
        lengths = [len(logp) for logp in batch]
        padded = np.zeros((len(batch), max(lengths), len(self.tokens)), np.float32)
        for row, logp in zip(padded, batch, strict=True):
            row[: len(logp)] = np.maximum(logp[:, self._columns], _LOG_ZERO)
        wider = max(search.beam * search.widening / _USUAL_BEAM, 1)
        process = self._idle.get()
        try:
            reply = process.call(
                "decode",
                doing="decoding",
                advice="narrower beams, fewer jobs or shorter utterances need less memory",
                logp=padded,
                lengths=lengths,
                weights=[float(search.weights.lm_weight), float(search.weights.word_bonus)],
                search_beam=float(search.beam * search.widening),
                output_beam=max(float(search.lattice_beam), 0.5),  # at 0, rounding would cut the best path
                min_active_states=_MIN_ACTIVE * search.widening**2,
                max_active_states=round(min(_MAX_ACTIVE * wider**3, _MOST_ACTIVE)),
            )
        finally:
            self._idle.put(process)
        columns = [*reply["arcs"].T[:3].copy(), reply["entries"], reply["contexts"], reply["lm_scores"]]
        lattices: list[Lattice | None] = []
        for logp, low, high in zip(padded, reply["splits"], reply["splits"][1:], strict=False):
            frames = FrameLattice(*(column[low:high] for column in columns))
            lattices.append(
                word_lattice(
                    frames,
                    logp,
                    self._graph,
                    search.weights,
                    beam=search.lattice_beam,
                    frame_seconds=search.frame_seconds,
                )
                if (frames.token < 0).any()
                else None
            )
        return lattices

    def _recover(self, logp: np.ndarray, search: _Search) -> Lattice:
        """Try wider beams; then cut the utterance back, a token at a time, until a word can end there."""
        for widening in _WIDENINGS:
            if lattice := self._search([logp], replace(search, widening=widening))[0]:
                return lattice
        best = logp.argmax(axis=1)
        onsets = 1 + np.flatnonzero((best[1:] != best[:-1]) & (best[1:] != self.tokens.blank))
        for end in onsets[::-1][:_MOST_CUTS]:
            if lattice := self._search([logp[:end]], search)[0]:
                return replace(lattice, partial=True)
        return replace(empty_lattice(self._graph.lm_column), partial=True)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
