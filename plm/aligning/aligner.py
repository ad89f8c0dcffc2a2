"""From a recording and its text to timed words and training utterances."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.acoustic.interface import Acoustic
from plm.acoustic.long_audio import sample_blocks, speech_posteriors
from plm.acoustic.posteriors import as_log_scores
from plm.aligning.cutting import Cutter
from plm.aligning.graph import Spelling, TextGraph, build_graph, frame_costs
from plm.aligning.options import UNKNOWN_LANGUAGE, AlignOptions
from plm.aligning.recovery import find_path
from plm.aligning.script import TextError, as_passages, read_aloud
from plm.aligning.spectra import Spectra
from plm.aligning.spellings import TokenSpeller
from plm.annotations.document import Alignment, Passage
from plm.audio.speech_detection import SpeechOptions
from plm.files.ids import file_id
from plm.lexicon.entries import as_lexicon
from plm.pipeline.bundle import open_model
from plm.pipeline.decoder import LexiconSource
from plm.text.markup import HOLE_MARK
from plm.text.normalise import TRANSCRIPTS, Normaliser

MAX_WORDS = 200_000  # for one recording: about a day of speech

Text = str | Iterable[str | Passage]


class _Heard(NamedTuple):
    costs: np.ndarray  # of every frame
    duration: float
    spectra: Spectra | None = None  # if there is audio


class Aligner:
    """`Aligner("exp/model")("story.wav", text).words`

    model: a model folder, which brings its lexicon and orthography, an acoustic model's folder, a hub name,
    or an open acoustic model. `lang` also chooses the adapter of a model that has one for each language.
    """

    def __init__(
        self,
        model: str | Path | Acoustic,
        *,
        lexicon: LexiconSource | None = None,
        lang: str | None = None,
        normaliser: Normaliser | None = None,
        options: AlignOptions | None = None,
        allow_code: bool = False,
    ) -> None:
        if isinstance(model, str | Path):
            opened = open_model(model, lang=lang, method="greedy", allow_code=allow_code)
            model, lexicon = opened.acoustic, lexicon or opened.lexicon
            normaliser = normaliser or opened.normaliser
        self.acoustic, self.options = model, options or AlignOptions()
        self.normaliser = normaliser or Normaliser(lang or UNKNOWN_LANGUAGE)
        self._spell = TokenSpeller(model.tokens, as_lexicon(lexicon) if lexicon else {}, self.normaliser)

    def __call__(
        self,
        audio: str | Path | np.ndarray,
        text: Text,
        rate: int | None = None,
        *,
        offset: float = 0.0,
        source: str | None = TRANSCRIPTS,
    ) -> Alignment:
        """Align a file, or mono samples at `rate`; `offset` is added to every time.

        text: one string, or its sentences or verses. source: whose replacements in the orthography apply;
        None if the text has had them.
        """
        blocks = sample_blocks(audio, rate, self.acoustic.sample_rate)
        alignment = self._align(partial(self._listen, blocks), text, offset, source)
        if isinstance(audio, str | Path):
            return replace(alignment, id=file_id(Path(audio)), audio=str(audio))
        return alignment

    def from_posteriors(self, posteriors: Any, text: Text, *, source: str | None = TRANSCRIPTS) -> Alignment:
        """Align the text with the acoustic model's (frames, tokens) output. Times are those of its spikes."""
        scores = as_log_scores(posteriors, len(self.acoustic.tokens))
        duration = len(scores) * self.acoustic.frame_seconds
        return self._align(lambda graph: _Heard(self._costs(scores, graph), duration), text, 0.0, source)

    def _align(
        self,
        hear: Callable[[TextGraph], _Heard],
        text: Text,
        offset: float,
        source: str | None,
    ) -> Alignment:
        sentences = read_aloud(as_passages(text), self.normaliser, source)
        words = [word for sentence in sentences for word in sentence.words]
        if not words:
            raise TextError("the text holds no words")
        if len(words) > MAX_WORDS:
            raise TextError(f"the text has over {MAX_WORDS:,} words; give only the part that was read")
        spellings, tokens = self._spell(set(words)), self.acoustic.tokens
        unspelt = {word for word, spelling in spellings.items() if not spelling}
        in_letters = [w for w in dict.fromkeys(words) if w != HOLE_MARK and not self.normaliser.is_number(w)]
        if len(in_letters) > 1 and len(unspelt) == len(spellings):
            raise TextError(
                f"the model's tokens cannot spell any word, such as {in_letters[0][:40]!r}; "
                "give a lexicon, or the language"
            )
        spelt = [[spellings[word] for word in sentence.words] for sentence in sentences]
        graph = build_graph(spelt, tokens.blank, self.options)
        costs, duration, spectra = hear(graph)
        path = self._search(spelt, graph, costs)
        step, span = self.acoustic.frame_seconds, (offset, offset + duration)
        cutter = Cutter(graph, path, costs, tokens, step, span, self.options, spectra)
        return Alignment(list(cutter.utterances(sentences, unspelt)), duration)

    def _search(self, spelt: Sequence[Sequence[Spelling]], text: TextGraph, costs: np.ndarray) -> np.ndarray:
        """Return the state at each frame. `text` is the graph of the sentences in `spelt`."""
        return find_path(text, costs, self.acoustic.tokens.blank, self.options)

    def _costs(self, scores: np.ndarray, graph: TextGraph) -> np.ndarray:
        return frame_costs(scores, self.acoustic.tokens, graph.labels, self.options, self._spell.separators)

    def _listen(self, blocks: Iterable[np.ndarray], graph: TextGraph) -> _Heard:
        """A frame's costs are a blank's where no speech is found."""
        rate, step, tokens = self.acoustic.sample_rate, self.acoustic.frame_seconds, self.acoustic.tokens
        length, spectra = 0, Spectra(rate)

        def counted() -> Iterator[np.ndarray]:
            nonlocal length
            for block in blocks:
                length += len(block)
                spectra.add(block)
                yield block

        pieces = [
            (round(piece.begin / rate / step), self._costs(scores, graph))
            for piece, scores in speech_posteriors(self.acoustic, counted(), SpeechOptions(any_sound=True))
        ]
        blank = np.where(np.arange(len(tokens)) == tokens.blank, 0, -np.inf)[None]
        costs = np.repeat(self._costs(blank, graph), math.ceil(length / rate / step - 0.5), axis=0)
        for first, heard in pieces:
            place = costs[first : first + len(heard)]
            place[:] = heard[: len(place)]
        return _Heard(costs, length / rate, spectra)
