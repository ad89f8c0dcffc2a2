"""The decoder: one interface to greedy decoding, the compiled search and the k2 graphs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Self, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from plm.acoustic.loading import TokenSource, open_outputs
from plm.acoustic.posteriors import FRAME_SECONDS, MAX_FRAME_SECONDS
from plm.errors import InputError
from plm.lattice.lattice import Lattice
from plm.lexicon.entries import as_lexicon
from plm.memory import collector_paused
from plm.pipeline.backends import Request, SearchBackend, open_backend
from plm.pipeline.hot_words import HotList, HotWords
from plm.pipeline.language_models import LmSource, looks_like_lm
from plm.pipeline.precompile import expect_decoding, load_listed
from plm.pipeline.settings import K2_METHODS, Settings, SettingsSource, check_method, read_values
from plm.pipeline.stream import Stream
from plm.pipeline.transcript import Transcript
from plm.search.options import FOLLOWERS
from plm.search.relist import WordsMaker
from plm.tasks.cores import check_jobs

LexiconSource = str | Path | Mapping[str, Any]
Scores = ArrayLike  # torch's tensors are among these

_SPARE_FRAMES = 2  # samples divided by the hop overshoot a convolution's output by about this many
_ROUGH = {"beam": 16, "lattice_beam": 4.0}


def _frame_counts(lengths: Iterable[SupportsFloat], scores: Any) -> list[int]:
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
    """A decoder turns a CTC model's scores into words. One decoder serves any number of threads.

    tokens: any acoustic model's folder, file or hub name; a file of tokens; the labels in order;
        a mapping from label to column; or a Hugging Face processor or tokenizer.
    lexicon: a lexicon file, or a mapping from word to pronunciations. Letter models need none.
    lm: an LM folder, model folder, count store, mixture, compiled model, ARPA file, KenLM binary or Hugging
        Face `language_model` folder.
    settings: a file from `plm tune`, or some values by name, such as `{"beam": 16}`. The values that are not
        given follow the size of the lexicon.
    blank: the blank's symbol or column. The number of labels means a column after them, as in NeMo.
    frame_seconds: a frame's length. By default it is what the model states, or else 20 ms.
    graph: for `wfst` and `graph`, a folder that holds the graph already.
    """

    @collector_paused()
    def __init__(
        self,
        tokens: TokenSource,
        lexicon: LexiconSource | None = None,
        lm: LmSource | None = None,
        *,
        method: str = "fused",
        settings: SettingsSource | None = None,
        blank: int | str | None = None,
        frame_seconds: float | None = None,
        graph: str | Path | None = None,
    ) -> None:
        check_method(method)
        if frame_seconds is not None and not 0 < frame_seconds <= MAX_FRAME_SECONDS:
            raise InputError(f"a frame must last over 0 and up to {MAX_FRAME_SECONDS} s, not {frame_seconds}")
        if lm is None and isinstance(lexicon, str | Path) and looks_like_lm(lexicon):
            raise InputError(f"{lexicon}: is given as the lexicon; name an LM with lm= or --lm")
        expect_decoding(for_search=method != "greedy" and method not in K2_METHODS)
        given = read_values(settings)
        self.tokens, stated = open_outputs(tokens, blank=blank)
        self.method, self.frame_seconds = method, frame_seconds or stated or FRAME_SECONDS
        self._again = partial(Decoder, self.tokens, lexicon, lm, method=method, graph=graph)
        entries = None if lexicon is None else as_lexicon(lexicon)
        self.backend = open_backend(method, self.tokens, entries, lm, graph)
        self.lexicon = self.backend.lexicon
        untuned = Settings.untuned(len(self.lexicon)) if self.lexicon else Settings()
        following = FOLLOWERS if self.backend.has_new_word_terms else ()
        self.settings = (
            untuned.with_values(**self.backend.defaults).with_following(following).with_values(**given)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds its own from the same files, as `multiprocessing` needs."""
        return partial(self._again, settings=self.settings, frame_seconds=self.frame_seconds), ()

    @property
    def settings(self) -> Settings:
        """The settings may be replaced between calls. Only `fused` uses `prior_share` and `new_word_cost`."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if not self.backend.has_new_word_terms:
            settings = settings.with_values(new_word_cost=0.0, prior_share=0.0).with_following([])
        self._settings = settings

    def _request(self, hot_words: HotWords | None, new_words: LexiconSource | None) -> Request:
        hot = HotList.of(hot_words)
        return Request(self.settings, self.frame_seconds, hot, as_lexicon(new_words) if new_words else {})

    def __call__(
        self, scores: Scores, *, hot_words: HotWords | None = None, new_words: LexiconSource | None = None
    ) -> Transcript:
        """Decode a (frames, tokens) array or tensor of log-posteriors, logits or probabilities.

        hot_words: words and phrases to favour, or a mapping from each to its bonus in nats.
        new_words: more lexicon entries, for this call alone.
        """
        make = self.backend.lattice_maker(self._request(hot_words, new_words), 1)
        return Transcript(make([self.backend.frames(scores)])[0], self.settings)

    def rough(
        self, *, hot_words: HotWords | None = None, new_words: LexiconSource | None = None
    ) -> Callable[[Scores], Transcript]:
        """Return a quicker way to decode, with narrow beams, for a caller that only compares scores."""
        narrow = {name: min(getattr(self.settings.search, name), most) for name, most in _ROUGH.items()}
        request = self._request(hot_words, new_words)._replace(settings=self.settings.with_values(**narrow))
        make = self.backend.lattice_maker(request, 1)
        return lambda scores: Transcript(make([self.backend.frames(scores)])[0], request.settings)

    def decode_all(
        self,
        posteriors: Mapping[str, Scores],
        *,
        keys: Sequence[str] | None = None,
        jobs: int = 1,
        hot_words: HotWords | None = None,
        new_words: LexiconSource | None = None,
    ) -> Iterator[tuple[str, Transcript | InputError]]:
        """Yield each id's transcript, in order. A bad utterance gives its error, and the rest go on."""
        check_jobs(jobs)
        request = self._request(hot_words, new_words)
        make, settings = self.backend.lattice_maker(request, jobs), request.settings
        keys = list(posteriors if keys is None else keys)

        def read(waiting: Iterator[str]) -> Iterator[tuple[str, np.ndarray | InputError]]:
            room = self.backend.batch_frames
            for key in waiting:
                try:
                    frames = self.backend.frames(posteriors[key])
                except InputError as error:
                    yield key, error
                    continue
                yield key, frames
                if (room := room - len(frames)) <= 0:
                    return

        def finish(lattice: Lattice) -> Transcript:
            transcript = Transcript(lattice, settings)
            transcript.text  # noqa: B018 (it is kept, so the work is done in this thread)
            return transcript

        def decode(batch: Sequence[str]) -> Iterator[tuple[str, Transcript | InputError]]:
            """Take several short utterances through each stage, so that its code stays in the cache."""
            waiting = iter(batch)
            while group := list(read(waiting)):
                done = map(finish, make([each for _, each in group if isinstance(each, np.ndarray)]))
                yield from [
                    (key, each if isinstance(each, InputError) else next(done)) for key, each in group
                ]

        size = max(self.backend.batch_size(len(keys), jobs), 1)
        batches = (keys[first : first + size] for first in range(0, len(keys), size))
        if jobs == 1:
            for batch in batches:
                yield from decode(batch)
            return
        with ThreadPoolExecutor(jobs) as threads:
            for results in threads.map(lambda batch: list(decode(batch)), batches):
                yield from results

    def decode_batch(
        self,
        scores: Scores | Sequence[Scores],
        lengths: Iterable[SupportsFloat] | None = None,
        *,
        jobs: int = 1,
        hot_words: HotWords | None = None,
        new_words: LexiconSource | None = None,
    ) -> list[Transcript]:
        """Decode a padded (utterances, frames, tokens) batch, or a list of arrays. Lengths count frames."""
        if not (isinstance(scores, Sequence) or getattr(scores, "ndim", None) in (1, 3)):
            raise InputError("expected a list of arrays, or one in the shape (utterances, frames, tokens)")
        batch: Any = scores
        ends = [None] * len(batch) if lengths is None else _frame_counts(lengths, batch)
        arrays = {str(i): batch[i][:end] for i, end in enumerate(ends)}
        transcripts = []
        for key, result in self.decode_all(arrays, jobs=jobs, hot_words=hot_words, new_words=new_words):
            if isinstance(result, InputError):
                raise InputError(f"utterance {key}: {result}")
            transcripts.append(result)
        return transcripts

    def plain_words(self, transcript: Transcript) -> list[str]:
        """Return the words as the lexicon has them: apart, and without capitals or marks that it lacks."""
        known, fold = self.lexicon or (), self.backend.fold
        words = (label.word for label in transcript.labels())
        return [plain for word in words if (plain := word if word in known else word.translate(fold))]

    def stream(self, *, hot_words: HotWords | None = None, new_words: LexiconSource | None = None) -> Stream:
        """Start an utterance whose frames arrive in pieces."""
        if not isinstance(backend := self.backend, SearchBackend):
            raise InputError(f"the method {self.method} cannot stream; use fused, targeted or open")
        request = self._request(hot_words, new_words)

        def words_maker(hot_words: HotWords | None, new_words: LexiconSource | None) -> WordsMaker:
            changed = self._request(hot_words, new_words)._replace(settings=request.settings)
            return partial(backend.call_words, changed)

        return Stream(backend.start(request), request.settings, backend.frames, words_maker)

    @collector_paused()
    def warm_up(self, jobs: int = 1) -> None:
        """Do now all that any later call would wait for. No call compiles afterwards."""
        load_listed(for_search=isinstance(self.backend, SearchBackend))
        self.prepare(jobs)

    @collector_paused()
    def prepare(self, jobs: int = 1) -> None:
        """Do now what the first utterance would wait for: loading compiled code, or starting k2."""
        frames = np.eye(len(self.tokens), dtype=np.float32)[
            [self.tokens.blank, *self.tokens.units.values()][:4]
        ]
        dict(self.decode_all({"": 8 * frames}, jobs=jobs))
        self.backend.prepare()

    def close(self) -> None:
        """Stop k2's processes, if there are any."""
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
