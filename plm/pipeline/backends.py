"""The three ways from scores to lattices: greedy decoding, the compiled search and the k2 graphs."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.acoustic.posteriors import as_log_scores, log_softmax
from plm.errors import InputError
from plm.files.temporary import scratch_folder
from plm.graph.decoder import GraphDecoder
from plm.graph.targeted import build_targeted
from plm.graph.wfst import build_wfst
from plm.lattice.lattice import Lattice
from plm.lexicon.entries import Lexicon
from plm.pipeline.hot_words import HotList
from plm.pipeline.language_models import LmSource, graph_model, search_models
from plm.pipeline.settings import K2_METHODS, Settings
from plm.search.call_words import CallWords, call_words
from plm.search.doubts import measure_doubts
from plm.search.greedy import Greedy
from plm.search.run import SearchSetup, UtteranceSearch
from plm.search.searcher import Searcher
from plm.search.sparse import MAX_TOKENS, sparse_rows
from plm.search.trust import Trust
from plm.text.symbols import BOUNDARY
from plm.text.tokens import Tokens

LatticeMaker = Callable[[list[np.ndarray]], list[Lattice]]

_KEPT_LISTS = 8  # the tables of this many lists of call-time words are kept for later calls
_GRAPH_LATTICE_BEAM = 8.0  # k2's frame-level lattices grow fast beyond it
# With nothing to weigh against it, the acoustic model is taken at its word.
_NO_LM = {"word_bonus": 0.0, "blank_cost": 0.0, "split_cost": math.inf}
_TOKEN_LM = {
    "lm_weight": 0.3,
    "word_bonus": 0.0,
    "new_word_cost": 0.0,
    "prior_share": 0.85,
    "split_cost": math.inf,
}


class Request(NamedTuple):
    """What may differ from one call of a decoder to the next."""

    settings: Settings
    frame_seconds: float
    hot_words: HotList
    new_words: Lexicon


class Backend(ABC):
    """What a `Decoder` and its tuning ask of a method."""

    batch_frames: float = 2048  # no more of a batch is read until this many frames have been decoded
    has_weights = True  # it weighs an LM against the acoustic scores, so tuning can help
    has_new_word_terms = False  # it uses `new_word_cost` and `prior_share`
    search_costs: Sequence[str] = ()  # the settings that tuning has to try by decoding again
    defaults: Mapping[str, float] = {}  # the settings whose usual defaults do not suit its models
    fold: Mapping[int, str | None] = {}  # for `str.translate`: the capitals and marks that pass its LM

    def __init__(self, method: str, tokens: Tokens, lexicon: Lexicon | None) -> None:
        self.method, self.tokens, self.lexicon = method, tokens, lexicon
        # The marks that end the tokens. A tokenizer adds <s> and </s>, which its network may lack.
        self._spare = len(tokens) - 1 - max(tokens.blank, tokens.boundary or 0, *tokens.units.values())

    def frames(self, scores: Any) -> np.ndarray:
        """Check a caller's scores, and return them in the form that this method reads."""
        rows = sparse_rows(scores, self.tokens, self._spare)
        for space in self.tokens.other_spaces:  # the search ends words only at the boundary
            found = (rows["tokens"] == space) & (np.arange(MAX_TOKENS) < rows["count"][:, None])
            rows["p_boundary"] += rows["p"].sum(axis=1, where=found)
            rows["tokens"][found] = rows["best"][rows["best"] == space] = self.tokens.boundary
        return rows

    @abstractmethod
    def lattice_maker(self, request: Request, jobs: int) -> LatticeMaker:
        """Return a function from a batch of `frames` to its lattices, for `jobs` threads to share."""

    def batch_size(self, utterances: int, jobs: int) -> int:
        """Among several jobs, batches are small, so that none is left to finish alone."""
        return utterances if jobs == 1 else min(utterances // (32 * jobs), 32)

    def with_beam(self, settings: Settings, beam: float) -> Settings:
        """Set whichever beam this method searches with."""
        return settings.with_values(beam=math.ceil(beam))

    def prepare(self) -> None:  # noqa: B027
        """Prepare what decoding a few frames does not."""

    def close(self) -> None:  # noqa: B027
        """Release processes and temporary files."""

    def _refuse_words(self, request: Request) -> None:
        if request.hot_words.texts or request.new_words:
            raise InputError(f"the method {self.method} takes no words at call time; use fused")


class GreedyBackend(Backend):
    has_weights = False

    def __init__(self, tokens: Tokens, lexicon: Lexicon | None) -> None:
        super().__init__("greedy", tokens, lexicon)
        self._greedy = Greedy(tokens, lexicon)

    def lattice_maker(self, request: Request, jobs: int) -> LatticeMaker:
        self._refuse_words(request)
        return lambda arrays: [self._greedy(array, request.frame_seconds) for array in arrays]


class SearchBackend(Backend):
    """The compiled beam search serves `fused`, `targeted` and `open`."""

    def __init__(self, method: str, tokens: Tokens, lexicon: Lexicon | None, lm: LmSource | None) -> None:
        self.searcher = Searcher(tokens, lexicon, *search_models(lm, method))
        if method == "targeted" and not self.searcher.lexicon:
            raise InputError("the method targeted needs a lexicon or an n-gram of words; fused needs neither")
        super().__init__(method, tokens, self.searcher.lexicon)
        self.fold = self.searcher.units.fold
        self.has_new_word_terms = method == "fused" and bool(self.lexicon or self.searcher.token_lm)
        if self.searcher.token_lm:
            self.defaults = _TOKEN_LM
        elif not self.searcher.is_guided:
            self.defaults = _NO_LM
        elif None in self.fold.values():  # the LM would put a space into "well-known"
            self.defaults = {"split_cost": math.inf}
        has_boundary = self.searcher.models.boundary >= 0
        self.search_costs = ("blank_cost", "join_cost", "split_cost") if has_boundary else ("blank_cost",)
        self._lists: deque[tuple[object, CallWords]] = deque(maxlen=_KEPT_LISTS)
        self._last: tuple[Request, SearchSetup] | None = None

    def lattice_maker(self, request: Request, jobs: int) -> LatticeMaker:
        plan = self._plan(request)
        return lambda arrays: [UtteranceSearch(plan, request.frame_seconds).finish(array) for array in arrays]

    def start(self, request: Request) -> UtteranceSearch:
        """Begin an utterance whose frames arrive in pieces."""
        return UtteranceSearch(self._plan(request), request.frame_seconds)

    def prepare(self) -> None:
        self.searcher.writer.speller  # noqa: B018 (it is built when it is first read)

    def call_words(self, request: Request, more: Lexicon) -> CallWords:
        """Index the request's words, and `more` lexicon entries."""
        new_words = more | request.new_words
        if not (request.hot_words.texts or new_words):
            return CallWords.none(self.searcher)
        is_closed = self.method == "targeted" or request.settings.weights.new_word_cost == math.inf
        key = request.hot_words, new_words, is_closed
        words = next((words for known, words in tuple(self._lists) if known == key), None)
        if words is None:
            phrases = request.hot_words.phrases()
            words = call_words(self.searcher, phrases, new_words, is_closed=is_closed)
            self._lists.appendleft((key, words))
        return words

    def _plan(self, request: Request) -> SearchSetup:
        if (last := self._last) and last[0] == request:
            return last[1]
        weights = request.settings.weights
        if self.method == "targeted":
            weights = replace(weights, new_word_cost=math.inf)
        plan = SearchSetup(self.searcher, weights, request.settings.search, self.call_words(request, {}))
        if names := request.settings.following:
            plan.new_judge = partial(Trust, plan, names)
        self._last = request, plan
        return plan


class GraphBackend(Backend):
    """k2 serves `wfst` and `graph`, on a stored graph or on one that is built for this decoder."""

    batch_frames = math.inf

    def __init__(
        self, method: str, tokens: Tokens, lexicon: Lexicon | None, lm: LmSource | None, graph: Path | None
    ) -> None:
        super().__init__(method, tokens, lexicon)
        self._open = ExitStack()
        self._folder = graph or self._build(lm)
        self._decoder: GraphDecoder | None = None
        self._jobs = 0

    def frames(self, scores: Any) -> np.ndarray:
        return as_log_scores(scores, len(self.tokens), self._spare)

    def lattice_maker(self, request: Request, jobs: int) -> LatticeMaker:
        self._refuse_words(request)
        decoder, settings = self._started(jobs), request.settings

        def decode(arrays: list[np.ndarray]) -> list[Lattice]:
            lattices = decoder.decode(
                [self._for_graph(array) for array in arrays],
                settings.weights,
                beam=settings.graph_beam,
                lattice_beam=min(settings.search.lattice_beam, _GRAPH_LATTICE_BEAM),
                frame_seconds=request.frame_seconds,
            )
            rows = (sparse_rows(array, self.tokens) for array in arrays)
            doubts = (measure_doubts(each, self.tokens, request.frame_seconds) for each in rows)
            return [replace(lattice, doubts=(own,)) for lattice, own in zip(lattices, doubts, strict=True)]

        return decode

    def batch_size(self, utterances: int, jobs: int) -> int:
        """k2 searches a whole batch at once, so its batches are larger."""
        return min(utterances // jobs**2, 32)

    def with_beam(self, settings: Settings, beam: float) -> Settings:
        return settings.with_values(graph_beam=beam)

    def close(self) -> None:
        self._open.close()

    def _build(self, lm: LmSource | None) -> Path:
        if lm is None or self.lexicon is None:
            raise InputError(f"the method {self.method} needs a lexicon and an LM")
        model = graph_model(lm, self.method)
        if self.method == "graph" and BOUNDARY not in model.ids:
            raise InputError(f"{lm}: the method graph needs a phone LM, such as `plm lm train` makes")
        folder = self._open.enter_context(scratch_folder()) / "graph"
        (build_wfst if self.method == "wfst" else build_targeted)(self.tokens, self.lexicon, model, folder)
        return folder

    def _started(self, jobs: int) -> GraphDecoder:
        if self._decoder is None or self._jobs < jobs:
            if self._decoder:
                self._decoder.close()
            decoder = self._open.enter_context(GraphDecoder(self._folder, jobs=jobs))
            if decoder.tokens != self.tokens:
                raise InputError(f"{self._folder}: was built for other tokens; build it again")
            self._decoder, self._jobs = decoder, jobs
        return self._decoder

    def _for_graph(self, scores: np.ndarray) -> np.ndarray:
        """A graph reads no marks, and no boundary outside the words, so the blank stands in for those."""
        tokens = self.tokens
        logp, units = log_softmax(scores), list(tokens.units.values())
        silent = np.setdiff1d(range(len(tokens)), units)
        spoken = np.flatnonzero(np.isin(logp.argmax(axis=1), units))
        first, last = spoken.min(initial=len(logp)), spoken.max(initial=0)
        blank = logp[:, silent].max(axis=1)
        blank[first:last] = logp[first:last, silent[silent != tokens.boundary]].max(axis=1)
        logp[:, tokens.blank] = blank
        return logp


def open_backend(
    method: str, tokens: Tokens, lexicon: Lexicon | None, lm: LmSource | None, graph: str | Path | None
) -> Backend:
    if method in K2_METHODS:
        return GraphBackend(method, tokens, lexicon, lm, Path(graph) if graph else None)
    if graph:
        raise InputError(f"the method {method} uses no graph; choose {' or '.join(K2_METHODS)}")
    return (
        GreedyBackend(tokens, lexicon) if method == "greedy" else SearchBackend(method, tokens, lexicon, lm)
    )
