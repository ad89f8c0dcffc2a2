"""Running the compiled search over one utterance, in one piece or in many."""

import math
import threading

import numpy as np

from plm.lattice import lattice as columns
from plm.lattice.build import make_lattice
from plm.lattice.lattice import EPSILON, Lattice
from plm.lattice.prune import prune
from plm.lattice.weights import Weights
from plm.search import backtrace as rows
from plm.search.backtrace import harvest, take_settled
from plm.search.beam import DONE, search, start
from plm.search.garbage import collect_garbage
from plm.search.nodes import NEW_ENTRY, NODE, SearchState, most_active, new_space
from plm.search.options import SearchOptions
from plm.search.scores import SearchParams
from plm.search.searcher import Searcher, WordList
from plm.search.settled import Settled, joined

_FIRST_COLLECTION = 1 << 14  # nodes


class SearchSetup:
    """A searcher under one set of weights, options and call-time words, with memory to reuse."""

    def __init__(
        self, searcher: Searcher, weights: Weights, options: SearchOptions, extra: WordList | None = None
    ) -> None:
        self.searcher, self.weights, self.options = searcher, weights, options
        self.extra = extra or searcher.no_extra
        tokens, share = searcher.tokens, weights.word_lm_share if searcher.word_lm else 0.0
        hot_ahead = min(float(self.extra.words.bonus.max(initial=0)), options.nats / 3, 20)
        self.params = SearchParams(
            lm_weight=float(weights.lm_weight),
            word_bonus=float(weights.word_bonus),
            word_share=math.log(share) if share else -math.inf,
            phone_share=math.log1p(-share),
            prior_weight=float(weights.lm_weight * weights.prior_share),
            new_word_cost=float(weights.new_word_cost),
            hot_ahead=float(hot_ahead),
            headroom=math.exp(max(weights.word_bonus, 0) + max(-weights.new_word_cost, 0) + hot_ahead),
            split=1.0 if tokens.boundary is None else math.exp(-options.split_cost),
            floor=math.exp(-options.nats),
            token_bonus=math.exp(options.blank_cost),
            join_share=math.exp(-options.join_cost),
            run_ratio=math.exp(-options.blank_run),
            beam=int(options.beam),
            merge=bool(options.merge),
        )
        self._sizes = options.beam, len(tokens), max(1, searcher.listed.homophones + self.extra.homophones)
        self.growth = most_active(*self._sizes)
        self._idle: list[SearchState] = []
        self._lock = threading.Lock()

    def borrow(self) -> SearchState:
        with self._lock:
            return self._idle.pop() if self._idle else new_space(self.searcher.models.lstm, *self._sizes)

    def give_back(self, space: SearchState) -> None:
        self._idle.append(space)


class UtteranceSearch:
    """The search of one utterance.

    The settled start of the lattice is set aside as it goes, so the search's own memory stays level.
    """

    def __init__(self, plan: SearchSetup, frame_seconds: float) -> None:
        self._plan, self._frame_seconds, self._models = plan, frame_seconds, plan.searcher.models
        self._space, self._limit = plan.borrow(), _FIRST_COLLECTION
        self._beam = float(plan.options.lattice_beam)
        self._settled = Settled()
        self._labels = [EPSILON]
        self._make_room(0)
        start(self._models, plan.params, self._space)

    def _make_room(self, used: int) -> None:
        if len(self._space.nodes) < self._limit + self._plan.growth:
            nodes = np.empty(self._limit + self._plan.growth, NODE)
            nodes[:used] = self._space.nodes[:used]
            self._space = self._space._replace(nodes=nodes)

    def _collect(self) -> None:
        arcs, parts, words = take_settled(self._space, self._beam)
        self._named(arcs, words)
        self._settled.pieces.append((arcs, parts))
        collect_garbage(self._space, self._beam)
        used = int(self._space.status["nodes"][0])
        while self._limit < 2 * used:
            self._limit *= 2
        self._make_room(used)

    def read(self, frames: np.ndarray, *, last: bool = False) -> None:
        """Search more frames, as `sparse_rows` gives them."""
        fixed = self._models, self._plan.extra.words, self._plan.params
        while (done := search(*fixed, self._space, frames, last, self._limit)) != DONE:
            frames = frames[done:]
            self._collect()

    def _named(self, arcs: np.ndarray, words: np.ndarray) -> None:
        """Add the words of some arcs to `_labels`, and make the arcs' labels point there."""
        if len(self._labels) > 1:
            arcs[rows.LABEL, arcs[rows.LABEL] > 0] += len(self._labels) - 1
        self._labels += self._plan.searcher.labels(words.tolist(), self._plan.extra)

    def _lattice(self, beam: float, finished: bool) -> Lattice:
        plan, settled_labels = self._plan, len(self._labels)
        arcs, parts, words, partial = harvest(self._models, plan.params, self._space, beam, finished)
        self._named(arcs, words)
        if before := self._settled.pieces:
            before = before if finished else self._settled.best_path_to(int(arcs[rows.SOURCE].min()))
            arcs, parts = joined([*before, (arcs, parts)])
        total, entry = parts[rows.TOTAL], arcs[rows.ENTRY]
        scores = {columns.ACOUSTIC: total - parts[rows.LM_SCORE], columns.PHONE_LM: parts[rows.PHONE_LM]}
        if plan.searcher.word_lm:
            scores[columns.WORD_LM] = parts[rows.WORD_LM]
        if plan.weights.prior_share:
            scores[columns.PHONE_PRIOR] = parts[rows.PRIOR]
        if plan.weights.new_word_cost < math.inf:
            scores[columns.NEW_WORD] = entry == NEW_ENTRY
        if plan.params.hot_ahead:
            extra = entry - len(self._models.words.lm_id)
            scores[columns.OTHER] = np.where(
                (extra < 0) | (arcs[rows.LABEL] == 0), 0, plan.extra.words.bonus[extra.clip(0)]
            )
        begin, end = arcs[rows.BEGIN : rows.END + 1] * self._frame_seconds
        source, target, label = arcs[rows.SOURCE], arcs[rows.TARGET], arcs[rows.LABEL]
        lattice = make_lattice(
            self._labels,
            source,
            target,
            label,
            begin,
            end,
            scores,
            total,
            start=0,
            final=target[-1],
            partial=partial,
        )
        del self._labels[settled_labels:]
        return prune(lattice, beam) if finished and before else lattice

    def so_far(self) -> Lattice:
        """Return a lattice of the whole words of the best hypothesis so far."""
        return self._lattice(0.0, False)

    def finish(self, frames: np.ndarray) -> Lattice:
        """Search the last frames. The run cannot be used afterwards."""
        self.read(frames, last=True)
        lattice = self._lattice(self._beam, True)
        self._plan.give_back(self._space)
        del self._space
        return lattice
