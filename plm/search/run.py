"""Running the compiled search over one utterance, in one piece or in many."""

import copy
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plm.jit import pinned
from plm.lattice import lattice as columns
from plm.lattice.build import concatenate, copy_arcs
from plm.lattice.lattice import EPSILON, Lattice
from plm.lattice.paths import best_path, path_words
from plm.lattice.prune import prune
from plm.lattice.weights import Weights
from plm.search import backtrace as rows
from plm.search.backtrace import harvest, take_settled
from plm.search.beam import DONE, search, start
from plm.search.breaks import UNUSED
from plm.search.call_words import CallWords
from plm.search.doubts import measure_doubts
from plm.search.garbage import collect_garbage
from plm.search.judge import STRETCH_SECONDS, Judge, Judged, Weighing
from plm.search.nodes import NODE, NONE, SearchState, most_active, new_space
from plm.search.options import SearchOptions
from plm.search.ordering import in_order
from plm.search.pauses import Pauses
from plm.search.relist import WordsMaker, relist, word_under_way
from plm.search.scores import SearchParams
from plm.search.searcher import Searcher
from plm.search.settled import Arcs, count_settled, joined
from plm.search.sparse import ROW

_FIRST_COLLECTION = 1 << 14  # nodes
# What a root carries across a pause.
_CONTEXT = (
    "word_state",
    "spelling_state",
    "prior_state",
    "slot",
    "begin",
    "end",
    "phrase_state",
    "phrase_place",
)


class SearchSetup:
    """A searcher under one set of weights, options and call-time words, with memory to reuse.

    With `new_judge`, each utterance has a judge that chooses its weights. `weights` then only say which
    columns the lattices have.
    """

    new_judge: Callable[[], Judge] | None = None

    def __init__(
        self, searcher: Searcher, weights: Weights, options: SearchOptions, words: CallWords | None = None
    ) -> None:
        # With no boundary token, a word must be held both open and ended until the next token decides.
        options = replace(options, beam=max(options.beam, 2)) if searcher.models.boundary < 0 else options
        self.searcher, self.weights, self.options = searcher, weights, options
        self.params = self.weighing(weights)[0]
        self._homophones = 0
        self._lock = threading.Lock()
        self.start, self.search, self.harvest = map(pinned, (start, search, harvest))
        self._use(words or CallWords.none(searcher))

    def _use(self, words: CallWords) -> None:
        self.words, self.models = words, self.searcher.models._replace(phrases=words.phrases)
        homophones = max(1, self.searcher.listed.homophones + words.extra.homophones)
        if homophones > self._homophones:
            # Loans may fill the beam, and then the best hypothesis without them is one more.
            self._sizes = self.options.beam + 1, len(self.searcher.tokens), homophones
            self._homophones, self.growth = homophones, most_active(*self._sizes)
            self._idle: list[SearchState] = []

    def with_words(self, words: CallWords) -> "SearchSetup":
        """Return a copy for other call-time words, whose memory is no smaller."""
        changed = copy.copy(self)
        changed._use(words)
        return changed

    def weighing(self, weights: Weights) -> Weighing:
        searcher, options = self.searcher, self.options
        share = weights.word_lm_share if searcher.word_lm else 0.0
        params = SearchParams(
            lm_weight=float(weights.lm_weight),
            word_bonus=float(weights.word_bonus),
            word_share=math.log(share) if share else -math.inf,
            phone_share=math.log1p(-share),
            prior_weight=float(weights.lm_weight * weights.prior_share),
            new_word_cost=float(weights.new_word_cost),
            headroom=math.exp(max(weights.word_bonus, 0) + max(-weights.new_word_cost, 0)),
            split=1.0 if searcher.models.boundary < 0 else math.exp(-options.split_cost),
            floor=math.exp(-options.nats(weights)),
            token_bonus=math.exp(options.blank_cost),
            join_share=math.exp(-options.join_cost),
            run_ratio=math.exp(-options.blank_run),
            beam=int(options.beam),
            merge=bool(options.merge),
        )
        return params, weights

    def borrow(self) -> SearchState:
        with self._lock:
            return self._idle.pop() if self._idle else new_space(self.searcher.models.lstm, *self._sizes)

    def give_back(self, space: SearchState) -> None:
        self._idle.append(space)


class UtteranceSearch:
    """The search of one utterance, segment by segment.

    At a segment's end the best hypothesis goes on alone, with its LM states.
    """

    def __init__(self, plan: SearchSetup, frame_seconds: float) -> None:
        self._plan, self._frame_seconds, self._models = plan, float(frame_seconds), plan.models
        self._pauses = Pauses(self._models, plan.searcher.tokens, frame_seconds)
        self._params, self._weights = plan.params, plan.weights
        stretch = math.ceil(STRETCH_SECONDS / frame_seconds)
        self._judged = plan.new_judge and Judged(plan.new_judge, stretch, self._models.roles)
        self._preview: _Preview | None = None
        self._frames_read = 0
        self._last_token = NONE  # of the segments that have ended
        self._last_word = ""
        self._changes: tuple[tuple[int, WordsMaker], ...] = ()  # each waits for the search to reach a frame
        self._beam = float(plan.options.lattice_beam)
        self.segments: list[Lattice] = []  # those that have ended
        self._space, self._limit = plan.borrow(), _FIRST_COLLECTION
        self._make_room(0)
        self._start()

    def _start(self) -> None:
        self._taken: list[Arcs] = []  # the arcs that the tree has forgotten
        self._searched: list[np.ndarray] = []  # the segment's rows
        self._labels = [EPSILON]
        self._limit = _FIRST_COLLECTION
        self._plan.start(self._models, self._params, self._space)

    def _make_room(self, used: int) -> None:
        if len(self._space.nodes) < self._limit + self._plan.growth:
            nodes = np.empty(self._limit + self._plan.growth, NODE)
            nodes[:used] = self._space.nodes[:used]
            self._space = self._space._replace(nodes=nodes)

    def _collect(self) -> None:
        arcs, parts, words = take_settled(self._space, self._beam)
        self._named(arcs, words)
        self._taken.append((arcs, parts))
        collect_garbage(self._space, self._beam)
        used = int(self._space.status["nodes"][0])
        while self._limit < 2 * used:
            self._limit *= 2
        self._make_room(used)

    def read(self, frames: np.ndarray, *, last: bool = False) -> None:
        """Search more frames, as `sparse_rows` gives them."""
        self._frames_read += len(frames)
        while (end := self._pauses.find_end(frames)) < len(frames):
            self.end_segment(frames[:end])
            frames = frames[end:]
        self._take(frames, ends=last, last=last)

    def _take(self, frames: np.ndarray, *, ends: bool, last: bool) -> None:
        if self._judged is None:
            self._search(frames, ends)
            return
        for released, closes, weighing in self._judged.release(frames, ends=ends, last=last):
            self._params, self._weights = weighing
            self._search(released, closes)
            self._drop_preview()

    def _search(self, frames: np.ndarray, closes: bool) -> None:
        while self._changes and (ahead := self._changes[0][0] - self._space.step["end"][0]) < len(frames):
            self._search(frames[:ahead], False)
            self._change_words(self._changes[0][1])
            frames, self._changes = frames[ahead:], self._changes[1:]
        words = self._plan.words
        fixed = self._models, words.extra.words, words.widened(self._params)
        self._searched.append(frames)
        while (done := self._plan.search(*fixed, self._space, frames, closes, self._limit)) != DONE:
            frames = frames[done:]
            self._collect()

    def set_words(self, make: WordsMaker) -> None:
        """Search the frames that are read from now on with other call-time words."""
        earlier = (change for change in self._changes if change[0] < self._frames_read)
        self._changes = *earlier, (self._frames_read, make)
        self._drop_preview()

    def _change_words(self, make: WordsMaker) -> None:
        self._collect()
        old, growth, space = self._plan.words, self._plan.growth, self._space
        new = make(word_under_way(old, space) if self._params.new_word_cost == math.inf else {})
        self._plan = self._plan.with_words(relist(self._plan.searcher, old, new, space))
        self._models = self._plan.models
        if self._plan.growth > growth:
            self._space = self._plan.borrow()
            self._space.slots[:] = NONE
            self._take_over(space)

    def _take_over(self, space: SearchState) -> None:
        """Copy a search's memory into this one's."""
        self._make_room(0)
        used = space.status["nodes"][0]
        _copy(*(x._replace(nodes=x.nodes[:used].view(np.uint8)) for x in (space, self._space)))

    def end_segment(self, frames: np.ndarray) -> None:
        """Search a segment's last frames, and go on from its best hypothesis."""
        self._take(frames, ends=True, last=False)
        self._pauses.restart()
        lattice = self._lattice(at_end=False)
        if lattice.partial:
            return  # every hypothesis is inside a word, so the segment goes on
        self.segments.append(lattice)
        self._last_word = [self._last_word, *path_words(lattice, best_path(lattice))][-1]
        best, time = self._space.nodes[self._space.chosen[0]].copy(), self._space.step["end"][0]
        if self._is_boundary(-1):
            self._last_token = self._models.boundary
        elif best["token"] != NONE:
            self._last_token = int(best["token"])
        self._start()
        self._space.step["end"] = time
        for name in _CONTEXT:
            self._space.nodes[name][0] = best[name]
        if best["slot"] != NONE:
            self._space.slots[best["slot"]] = 0  # node 0 owns it, and needs it in frame 0

    def _named(self, arcs: np.ndarray, words: np.ndarray) -> None:
        """Add the words of some arcs to `_labels`, and make the arcs' labels point there."""
        if len(self._labels) > 1:
            arcs[rows.LABEL, arcs[rows.LABEL] > 0] += len(self._labels) - 1
        self._labels += self._plan.searcher.labels(words.tolist(), self._plan.words.extra)

    def _is_boundary(self, place: int) -> bool:
        """Tell whether the boundary is at this place among the segment's likeliest tokens, blanks aside."""
        best = self._segment_rows()["best"]
        heard = best[self._models.roles[best] != UNUSED]
        return len(heard) > 0 and bool(heard[place] == self._models.boundary)

    def _name_openings(self, arcs: np.ndarray) -> None:
        """Relabel the first words of a later segment, since a pause neither makes a space nor removes one."""
        searcher = self._plan.searcher
        for arc in np.flatnonzero((arcs[rows.SOURCE] == 0) & (arcs[rows.LABEL] > 0)).tolist():
            label = self._labels[arcs[rows.LABEL, arc]]
            completes = searcher.are_one_word(self._last_word, label.word)
            if (opening := searcher.breaks.opening(label, self._last_token, completes)) != label:
                arcs[rows.LABEL, arc] = len(self._labels)
                self._labels.append(opening)

    def _lattice(self, *, at_end: bool) -> Lattice:
        plan, beam, settled_labels = self._plan, self._beam, len(self._labels)
        arcs, parts, words, partial = plan.harvest(self._models, self._params, self._space, beam, at_end)
        self._named(arcs, words)
        if self._taken:
            arcs, parts = joined([*self._taken, (arcs, parts)])
        arcs, reals, total = in_order(arcs, parts, self._frame_seconds)
        named = len(self._labels)
        if self._last_token != NONE and not self._is_boundary(0):
            self._name_openings(arcs)
        source, target, label = arcs
        begin, end, acoustic, word_lm, phone_lm, prior, bonus, is_new = reals
        scores = {columns.ACOUSTIC: acoustic, columns.PHONE_LM: phone_lm}
        if plan.searcher.word_lm:
            scores[columns.WORD_LM] = word_lm
        if plan.weights.prior_share:
            scores[columns.PHONE_PRIOR] = prior
        if plan.weights.new_word_cost < math.inf:
            scores[columns.NEW_WORD] = is_new
        if plan.words.words or np.count_nonzero(bonus):
            scores[columns.OTHER] = bonus
        frames = self._segment_rows()
        first = int(self._space.step["end"][0]) - len(frames)
        doubts = measure_doubts(frames, plan.searcher.tokens, self._frame_seconds, first)
        labels, self._labels = self._labels, self._labels[:settled_labels]
        lattice = Lattice(
            labels,
            source,
            target,
            label,
            begin,
            end,
            scores,
            total,
            partial,
            weights=self._weights,
            doubts=(doubts,),
        )
        if self._taken or len(labels) > named:  # some arcs may lead nowhere, or labels be unused
            return prune(copy_arcs(lattice, np.arange(len(source)), source, target), beam)
        return lattice

    def _segment_rows(self) -> np.ndarray:
        if len(self._searched) != 1:
            self._searched = [np.concatenate([np.empty(0, ROW), *self._searched])]
        return self._searched[0]

    def _fork(self) -> "UtteranceSearch":
        """Return a copy with no judge, which searches on by itself."""
        fork = copy.copy(self)
        fork._judged = fork._preview = None
        fork._taken, fork._labels, fork.segments = self._taken.copy(), self._labels.copy(), []
        fork._searched = [self._segment_rows()]
        fork._space = self._plan.borrow()
        fork._take_over(self._space)
        return fork

    def _close(self) -> None:
        self._plan.give_back(self._space)
        del self._space

    def _drop_preview(self) -> None:
        if self._preview:
            self._preview.search._close()
            self._preview = None

    def _with_held_rows(self, judged: Judged) -> "UtteranceSearch":
        """Return a copy that has searched the held rows. It starts anew as they grow by about a tenth."""
        frames = judged.held()
        shift = max(len(frames).bit_length() - 4, 0)
        heard = len(frames) >> shift << shift
        if self._preview is None or self._preview.heard != heard:
            self._drop_preview()
            fork = self._fork()
            fork._params, fork._weights = judged.guess(frames[:heard])
            self._preview = _Preview(fork, heard, 0)
        fork, _, done = self._preview
        fork._search(frames[done:], False)
        self._preview = _Preview(fork, heard, len(frames))
        return fork

    def open_segment(self) -> Lattice:
        """Return the lattice that the open segment would have, were a pause to end it now.

        Under a model with a boundary token, the last word is left out until that token or a short pause.
        """
        judged = self._judged
        fork = (self._with_held_rows(judged) if judged and judged.is_holding else self)._fork()
        if self._plan.searcher.tokens.boundary is None or self._pauses.is_quiet:
            fork._search(np.empty(0, ROW), True)
        else:
            fork._space.status["active"] = 1  # the best hypothesis alone
        lattice = fork._lattice(at_end=False)
        fork._close()
        return lattice

    def count_settled(self) -> int:
        """Count the open segment's first words, which are on its best path whatever follows."""
        return count_settled(self._space, self._taken)

    def finish(self, frames: np.ndarray) -> Lattice:
        """Search the last frames, and return all segments as one lattice. The run can then read no more."""
        self.read(frames, last=True)
        self.segments.append(self._lattice(at_end=True))
        self._close()
        return concatenate(self.segments)


class _Preview(NamedTuple):
    search: UtteranceSearch
    heard: int  # how many held rows its weights come from
    done: int  # how many it has searched


def _copy(source: Any, target: Any) -> None:
    """Copy the arrays of one tuple, which may hold others, into those of a second, which may be longer."""
    if isinstance(source, np.ndarray):
        target[: len(source)] = source
    else:
        for pair in zip(source, target, strict=True):
            _copy(*pair)
