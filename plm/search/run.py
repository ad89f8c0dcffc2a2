"""One utterance's way through the compiled search, in one piece or in many."""

import math
import threading

import numpy as np

from plm.lattice import lattice as columns
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights
from plm.search import harvest as rows
from plm.search.beam import search, start
from plm.search.frames import Frames
from plm.search.harvest import collect_garbage, harvest
from plm.search.nodes import NODE, Space, most_active, new_space
from plm.search.options import SearchOptions
from plm.search.scores import Knobs
from plm.search.searcher import Searcher, WordList

_FIRST_COLLECTION = 1 << 14  # nodes


class Plan:
    """A searcher under one set of weights, options and call-time words, with memory to reuse."""

    def __init__(
        self, searcher: Searcher, weights: Weights, options: SearchOptions, extra: WordList | None = None
    ) -> None:
        self.searcher, self.weights, self.options = searcher, weights, options
        self.extra = extra or searcher.no_extra
        tokens, share = searcher.tokens, weights.word_lm_share if searcher.word_lm else 0.0
        hot_ahead = min(float(self.extra.words.bonus.max(initial=0)), options.nats / 3, 20)
        self.knobs = Knobs(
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
            beam=int(options.beam),
            merge=bool(options.merge),
        )
        self._sizes = options.beam, len(tokens), max(1, searcher.listed.homophones + self.extra.homophones)
        self.growth = most_active(*self._sizes)
        self._idle: list[Space] = []
        self._lock = threading.Lock()

    def borrow(self) -> Space:
        with self._lock:
            return self._idle.pop() if self._idle else new_space(self.searcher.models.lstm, *self._sizes)

    def give_back(self, space: Space) -> None:
        self._idle.append(space)


class Run:
    def __init__(self, plan: Plan, frame_seconds: float) -> None:
        self._plan, self._frame_seconds, self._models = plan, frame_seconds, plan.searcher.models
        self._frames = Frames(self._models, plan.options)
        self._space, self._limit = plan.borrow(), _FIRST_COLLECTION
        self._make_room(0)
        start(self._models, plan.knobs, self._space)

    def _make_room(self, used: int) -> None:
        if len(self._space.nodes) < self._limit + self._plan.growth:
            nodes = np.empty(self._limit + self._plan.growth, NODE)
            nodes[:used] = self._space.nodes[:used]
            self._space = self._space._replace(nodes=nodes)

    def read(self, log_scores: np.ndarray, *, last: bool = False) -> None:
        """Search more frames: float32 natural logs, each row up to a constant."""
        plan = self._plan
        frames, times = self._frames.prepare(log_scores, last=last)
        while True:
            done = search(self._models, plan.extra.words, plan.knobs, self._space, frames, times, self._limit)
            if done == len(frames):
                return
            frames, times = frames[done:], times[done:]
            collect_garbage(self._space, float(plan.options.lattice_beam))
            used = int(self._space.status["nodes"][0])
            while self._limit < 2 * used:
                self._limit *= 2
            self._make_room(used)

    def _lattice(self, beam: float, finished: bool) -> Lattice:
        plan = self._plan
        arcs, parts, described, partial = harvest(
            self._models, plan.extra.words, plan.knobs, self._space, beam, finished
        )
        labels, is_new = plan.searcher.labels(described.tolist(), plan.extra)
        source, target, label = arcs[rows.SOURCE], arcs[rows.TARGET], arcs[rows.LABEL]
        begin, end = np.multiply(arcs[rows.BEGIN : rows.END + 1], self._frame_seconds, dtype=np.float32)
        total, short = parts[rows.TOTAL], parts.astype(np.float32)
        scores = {
            columns.ACOUSTIC: short[rows.TOTAL] - short[rows.LM_SCORE],
            columns.PHONE_LM: short[rows.PHONE_LM],
        }
        if plan.searcher.word_lm:
            scores[columns.WORD_LM] = short[rows.WORD_LM]
        if plan.weights.prior_share:
            scores[columns.PHONE_PRIOR] = short[rows.PRIOR]
        if plan.weights.new_word_cost < math.inf:
            scores[columns.NEW_WORD] = np.array(is_new, np.float32)[label]
        if plan.knobs.hot_ahead:
            scores[columns.OTHER] = short[rows.BONUS]
        return Lattice(labels, source, target, label, begin, end, scores, total, partial)

    def so_far(self) -> Lattice:
        """The best hypothesis's whole words."""
        return self._lattice(0.0, False)

    def finish(self, log_scores: np.ndarray) -> Lattice:
        """Search the last frames. The run cannot be used afterwards."""
        self.read(log_scores, last=True)
        lattice = self._lattice(float(self._plan.options.lattice_beam), True)
        self._plan.give_back(self._space)
        del self._space
        return lattice
