"""The decoder: one interface to greedy decoding, the compiled search and the k2 graphs."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from plm.acoustic.posteriors import FRAME_SECONDS, MAX_FRAME_SECONDS, as_log_scores, log_softmax
from plm.acoustic.vocabulary import open_tokens
from plm.errors import InputError
from plm.graph.decoder import GraphDecoder
from plm.graph.targeted import build_targeted
from plm.graph.wfst import build_wfst
from plm.lattice.lattice import Lattice
from plm.lexicon.entries import Lexicon, as_lexicon
from plm.memory import collector_paused
from plm.pipeline.hot_words import HotWords, bonuses
from plm.pipeline.language_models import LmSource, graph_model, looks_like_lm, search_models
from plm.pipeline.settings import K2_METHODS, METHODS, Settings
from plm.pipeline.transcript import Transcript
from plm.search.greedy import Greedy
from plm.search.run import Plan, Run
from plm.search.searcher import Searcher
from plm.tasks.cores import check_jobs
from plm.text.symbols import BOUNDARY
from plm.text.tokens import Tokens

LexiconSource = str | Path | Mapping[str, Any]

_GRAPH_LATTICE_BEAM = 8.0  # k2's frame-level lattices grow fast beyond it
_SPARE_FRAMES = 2  # samples divided by the hop overshoot a convolution's output by about this many


def _last_marks(tokens: Tokens) -> int:
    """How many marks end the tokens. transformers' tokenizers add <s> and </s>, which a network may lack."""
    return len(tokens) - 1 - max(tokens.blank, tokens.boundary or 0, *tokens.units.values())


def _for_graph(scores: np.ndarray, tokens: Tokens) -> np.ndarray:
    """A graph reads no marks, and no boundary outside the words, so the blank stands in for those."""
    logp, units = log_softmax(scores), list(tokens.units.values())
    silent = np.setdiff1d(range(len(tokens)), units)
    spoken = np.flatnonzero(np.isin(logp.argmax(axis=1), units))
    first, last = spoken.min(initial=len(logp)), spoken.max(initial=0)
    blank = logp[:, silent].max(axis=1)
    blank[first:last] = logp[first:last, silent[silent != tokens.boundary]].max(axis=1)
    logp[:, tokens.blank] = blank
    return logp


def _frame_counts(lengths: Iterable[Any], scores: Any) -> list[int]:
    try:
        counts = [float(length) for length in lengths]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("the lengths must be one number of frames for each utterance, not a mask") from error
    if len(counts) != len(scores):
        raise InputError(f"there are {len(scores)} utterances, but {len(counts)} lengths")
    for i, count in enumerate(counts):
        if not (count.is_integer() and 0 <= count <= len(scores[i]) + _SPARE_FRAMES):
            raise InputError(
                f"utterance {i}: has {len(scores[i])} frames, but its length is {count:g}; "
                "count frames, not samples or shares"
            )
    return list(map(int, counts))


class Decoder:
    """Turns a CTC model's scores into words. One decoder serves any number of threads.

    tokens: a `tokens.txt` or `vocab.json`, the labels in order, a mapping from label to column, or a Hugging
        Face processor, tokenizer, model folder or hub name.
    lexicon: a lexicon file, or a mapping from word to pronunciations. Letter models need none.
    lm: an LM folder, count store, ARPA file, KenLM binary or Hugging Face `language_model` folder.
    settings: a file from `plm tune`, or some values by name, such as `{"beam": 16}`.
    graph: for `wfst` and `graph`, a folder that holds the graph already.
    """

    @collector_paused()
    def __init__(
        self,
        tokens: Any,
        lexicon: LexiconSource | None = None,
        lm: LmSource | None = None,
        *,
        method: str = "fused",
        settings: Settings | Mapping[str, Any] | str | Path | None = None,
        blank: int | str | None = None,
        frame_seconds: float = FRAME_SECONDS,
        graph: str | Path | None = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"unknown method {method!r}; the choices are {', '.join(METHODS)}")
        if not 0 < frame_seconds <= MAX_FRAME_SECONDS:
            raise InputError(f"a frame must last over 0 and up to {MAX_FRAME_SECONDS} s, not {frame_seconds}")
        if graph and method not in K2_METHODS:
            raise InputError(f"the method {method} uses no graph; choose {' or '.join(K2_METHODS)}")
        if lm is None and isinstance(lexicon, str | Path) and looks_like_lm(lexicon):
            raise InputError(f"{lexicon}: is given as the lexicon; name an LM with lm= or --lm")
        self.method, self.frame_seconds = method, frame_seconds
        given = Settings.read(settings) if isinstance(settings, str | Path) else settings
        self.tokens = open_tokens(tokens, blank=blank)
        self._as_scores = partial(as_log_scores, num_tokens=len(self.tokens), spare=_last_marks(self.tokens))
        self._again = partial(Decoder, self.tokens, lexicon, lm, method=method, graph=graph)
        self.lexicon: Lexicon | None = None if lexicon is None else as_lexicon(lexicon)
        self._open = ExitStack()
        self._plan: tuple[Any, Plan] | None = None
        self.searcher: Searcher | None = None
        if method == "greedy":
            self._greedy = Greedy(self.tokens, self.lexicon)
        elif method in K2_METHODS:
            self._graph_folder = Path(graph) if graph else self._build_graph(lm)
            self._graph: tuple[int, GraphDecoder] | None = None
        else:
            if lm is None and lexicon is None:
                raise InputError(
                    f"the method {method} needs an LM or a lexicon; the method greedy needs neither"
                )
            self.searcher = Searcher(self.tokens, self.lexicon, *search_models(lm, method))
            self.lexicon = self.searcher.lexicon
        untuned = Settings.untuned(len(self.lexicon)) if self.lexicon else Settings()
        self.settings = given if isinstance(given, Settings) else untuned.with_values(**given or {})

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds its own from the same files, as `multiprocessing` needs."""
        return partial(self._again, settings=self.settings, frame_seconds=self.frame_seconds), ()

    @property
    def settings(self) -> Settings:
        """They may be replaced between calls. Only `fused` has a phone prior and a cost for new words."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        is_fused = self.method == "fused"
        self._settings = settings if is_fused else settings.with_values(new_word_cost=0.0, prior_share=0.0)

    def _build_graph(self, lm: LmSource | None) -> Path:
        if lm is None or self.lexicon is None:
            raise InputError(f"the method {self.method} needs a lexicon and an LM")
        model = graph_model(lm, self.method)
        if self.method == "graph" and BOUNDARY not in model.ids:
            raise InputError(f"{lm}: the method graph needs a phone LM, such as `plm lm train` makes")
        folder = Path(self._open.enter_context(tempfile.TemporaryDirectory(prefix="plm-"))) / "graph"
        (build_wfst if self.method == "wfst" else build_targeted)(self.tokens, self.lexicon, model, folder)
        return folder

    def _graph_decoder(self, jobs: int) -> GraphDecoder:
        if self._graph is None or self._graph[0] < jobs:
            if self._graph:
                self._graph[1].close()
            decoder = self._open.enter_context(GraphDecoder(self._graph_folder, jobs=jobs))
            if decoder.tokens != self.tokens:
                raise InputError(f"{self._graph_folder}: was built for other tokens; build it again")
            self._graph = jobs, decoder
        return self._graph[1]

    def _planned(self, hot_words: HotWords | None, new_words: LexiconSource | None) -> Plan:
        assert self.searcher
        hot = {} if hot_words is None else bonuses(hot_words)
        words = as_lexicon(new_words) if new_words else {}
        key, last = (self.settings, hot, words), self._plan
        if last and last[0] == key:
            return last[1]
        weights = self.settings.weights
        if self.method == "targeted":
            weights = replace(weights, new_word_cost=math.inf)
        extra = self.searcher.extra_words(words, hot) if words or hot else None
        plan = Plan(self.searcher, weights, self.settings.search, extra)
        self._plan = key, plan
        return plan

    def _lattice_maker(
        self, jobs: int, hot_words: HotWords | None, new_words: LexiconSource | None
    ) -> Callable[[list[np.ndarray]], list[Lattice]]:
        seconds, settings = self.frame_seconds, self.settings
        if self.searcher:
            plan = self._planned(hot_words, new_words)
            return lambda arrays: [Run(plan, seconds).finish(array) for array in arrays]
        if hot_words or new_words:
            raise InputError(f"the method {self.method} takes no words at call time; use fused")
        if self.method == "greedy":
            return lambda arrays: [self._greedy(log_softmax(array), seconds) for array in arrays]
        graph, lattice_beam = (
            self._graph_decoder(jobs),
            min(settings.search.lattice_beam, _GRAPH_LATTICE_BEAM),
        )
        return lambda arrays: graph.decode(
            [_for_graph(array, self.tokens) for array in arrays],
            settings.weights,
            beam=settings.graph_beam,
            lattice_beam=lattice_beam,
            frame_seconds=seconds,
        )

    def __call__(
        self, scores: Any, *, hot_words: HotWords | None = None, new_words: LexiconSource | None = None
    ) -> Transcript:
        """Decode a (frames, tokens) array or tensor of log-posteriors, logits or probabilities.

        hot_words: words to favour, or a mapping from each to its bonus in nats.
        new_words: more lexicon entries, for this call alone.
        """
        make = self._lattice_maker(1, hot_words, new_words)
        return Transcript(make([self._as_scores(scores)])[0], self.settings)

    def decode_all(
        self,
        posteriors: Mapping[str, Any],
        *,
        keys: Sequence[str] | None = None,
        jobs: int = 1,
        hot_words: HotWords | None = None,
        new_words: LexiconSource | None = None,
    ) -> Iterator[tuple[str, Transcript | InputError]]:
        """Each id's transcript, in order. A bad utterance gives its error instead, and the rest go on."""
        check_jobs(jobs)
        make, settings = self._lattice_maker(jobs, hot_words, new_words), self.settings
        keys = list(posteriors if keys is None else keys)

        def decode(batch: Sequence[str]) -> list[tuple[str, Transcript | InputError]]:
            results: dict[str, Transcript | InputError] = {}
            arrays = {}
            for key in batch:
                try:
                    arrays[key] = self._as_scores(posteriors[key])
                except InputError as error:
                    results[key] = error
            for key, lattice in zip(arrays, make(list(arrays.values())), strict=True):
                results[key] = transcript = Transcript(lattice, settings)
                transcript.text  # noqa: B018 (it is kept, so the work is done in this thread)
            return [(key, results[key]) for key in batch]

        # k2 searches a batch at once. Ours are small, so that no job is left to finish alone.
        size = (
            min(len(keys) // jobs**2, 32) if self.method in K2_METHODS else min(len(keys) // (32 * jobs), 8)
        )
        size = max(size, 1)
        batches = (keys[first : first + size] for first in range(0, len(keys), size))
        if jobs == 1:
            for batch in batches:
                yield from decode(batch)
            return
        with ThreadPoolExecutor(jobs) as threads:
            for results in threads.map(decode, batches):
                yield from results

    def decode_batch(
        self, scores: Any, lengths: Iterable[int] | None = None, *, jobs: int = 1, **words: Any
    ) -> list[Transcript]:
        """Decode a padded (utterances, frames, tokens) batch, or a list of arrays. Lengths count frames."""
        if not (isinstance(scores, Sequence) or getattr(scores, "ndim", None) in (1, 3)):
            raise InputError("expected a list of arrays, or one in the shape (utterances, frames, tokens)")
        ends = [None] * len(scores) if lengths is None else _frame_counts(lengths, scores)
        arrays = {str(i): scores[i][:end] for i, end in enumerate(ends)}
        transcripts = []
        for key, result in self.decode_all(arrays, jobs=jobs, **words):
            if isinstance(result, InputError):
                raise InputError(f"utterance {key}: {result}")
            transcripts.append(result)
        return transcripts

    def stream(
        self, *, hot_words: HotWords | None = None, new_words: LexiconSource | None = None
    ) -> "Stream":
        """Start an utterance whose frames arrive in pieces."""
        if not self.searcher:
            raise InputError(f"the method {self.method} cannot stream; use fused, targeted or open")
        run = Run(self._planned(hot_words, new_words), self.frame_seconds)
        return Stream(run, self.settings, len(self.tokens), self._as_scores)

    @collector_paused()
    def warm_up(self, jobs: int = 1) -> None:
        """Do now what the first utterance would wait for: loading compiled code, or starting k2."""
        frames = np.eye(len(self.tokens), dtype=np.float32)[
            [self.tokens.blank, *self.tokens.units.values()][:4]
        ]
        dict(self.decode_all({"": 8 * frames}, jobs=jobs))
        if self.searcher:
            self.searcher.speller  # noqa: B018

    def close(self) -> None:
        """Stop k2's processes, if there are any."""
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stream:
    """One utterance, read piece by piece. `finish` gives what one call on all the frames would."""

    def __init__(
        self, run: Run, settings: Settings, num_tokens: int, as_scores: Callable[[Any], np.ndarray]
    ) -> None:
        self._run: Run | None = run
        self._settings, self._num_tokens, self._as_scores = settings, num_tokens, as_scores

    def _running(self) -> Run:
        if self._run is None:
            raise InputError("the stream is finished; start another")
        return self._run

    def feed(self, scores: Any) -> None:
        self._running().read(self._as_scores(scores))

    def so_far(self) -> Transcript:
        """The whole words of the best hypothesis. Later frames may change them."""
        return Transcript(self._running().so_far(), self._settings)

    def finish(self) -> Transcript:
        run, self._run = self._running(), None
        return Transcript(run.finish(np.zeros((0, self._num_tokens), np.float32)), self._settings)
