"""plm's decoder under the names of pyctcdecode, ctcdecode and CTCDecoder, as far as their tests use them.

A weight that a test does not name keeps plm's default.
"""

import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from plm import Decoder
from plm.acoustic.posteriors import FRAME_SECONDS
from plm.lattice.paths import nbest, path_words
from plm.ngram.count import count_sentences
from plm.ngram.mixture import Component, write_mixture
from plm.ngram.options import ModelOptions

PAUSE = 200  # frames; enough to end a stream's segment


class Score(float):
    """plm's scores are float32 and count alignments that lack a space, so three digits are compared."""

    def __eq__(self, other):
        return math.isclose(self, other, rel_tol=1e-3)

    __hash__ = float.__hash__


_FOLDER = tempfile.TemporaryDirectory()


def _scratch(name):
    return Path(tempfile.mkdtemp(dir=_FOLDER.name), name)


def spelled(words):
    return {word: [tuple(word)] for word in words}


def warm_up():
    Decoder(["a", ""])(np.eye(2)).nbest(2)


# pyctcdecode


@dataclass
class OutputBeam:
    text: str
    last_lm_state: object = field(compare=False)
    text_frames: list
    logit_score: float
    lm_score: float = field(compare=False)  # the total, by each decoder's own formula


class LanguageModel(NamedTuple):
    path: Path
    unigrams: list | None = None
    alpha: float | None = None
    unk_score_offset: float | None = None


def _settings(alpha=None, beta=None, unk_score_offset=None, lm_score_boundary=None):
    cost = None if unk_score_offset is None else -unk_score_offset * math.log(10)
    given = {"lm_weight": alpha, "word_bonus": beta, "new_word_cost": cost}
    return {name: value for name, value in given.items() if value is not None}


def _beams(transcript, floor, state=None):
    lattice, beams = transcript.lattice, []
    for arcs in nbest(lattice, 100):
        words, spoken = path_words(lattice, arcs), arcs[lattice.label[arcs] > 0]
        times = np.rint(np.stack([lattice.begin[spoken], lattice.end[spoken]], axis=1) / FRAME_SECONDS)
        frames = list(zip(words, map(tuple, times.astype(int).tolist()), strict=True))
        acoustic, total = (Score(x[arcs].sum()) for x in (lattice.scores["acoustic"], lattice.total))
        beams.append(OutputBeam(" ".join(words), state, frames, acoustic, total))
    return [beam for beam in beams if beam.lm_score >= beams[0].lm_score + floor]


class BeamSearchDecoderCTC:
    model_container = {}  # noqa: RUF012

    def __init__(self, alphabet, lm=None):
        self._alphabet = alphabet
        path, unigrams, alpha, offset = lm or LanguageModel(None)
        settings = _settings(alpha, None, offset) | {"blank_cost": 0}  # it would count in `logit_score`
        lexicon = spelled(unigrams) if unigrams and offset != 0 else None  # at no cost, it bars nothing
        self._plm = Decoder(alphabet.labels, lexicon, path, settings=settings)

    def reset_params(self, **weights):
        self._plm.settings = self._plm.settings.with_values(**_settings(**weights))

    def decode(self, logits, *, hotwords=(), hotword_weight=10, token_min_logp=-5):
        if token_min_logp >= 0:  # only each frame's best token is left
            return Decoder(self._alphabet.labels, method="greedy")(logits).text
        return self._plm(logits, hot_words=dict.fromkeys(hotwords, hotword_weight)).text

    def decode_beams(
        self,
        logits,
        *,
        hotwords=(),
        hotword_weight=10,
        beam_prune_logp=-10,
        prune_history=False,
        lm_start_state=None,
    ):
        stream = self._plm.stream(hot_words=dict.fromkeys(hotwords, hotword_weight))
        if lm_start_state is None:
            stream.feed(logits)
            return _beams(stream.finish(), beam_prune_logp, logits)
        # The state is the earlier frames. A stream carries the LM's context over a pause.
        for frames in (lm_start_state, np.eye(logits.shape[1])[[self._plm.tokens.blank] * PAUSE], logits):
            stream.feed(frames)
        stream.finish()
        return _beams(stream.update().segments[-1], beam_prune_logp)

    def decode_batch(self, pool, batch):
        return [found.text for found in self._plm.decode_batch(batch, jobs=2 if pool else 1)]

    def decode_beams_batch(self, pool, batch):
        return [_beams(found, -10) for found in self._plm.decode_batch(batch, jobs=2 if pool else 1)]

    def get_starting_state(self):
        return None, self._plm.stream(), None

    def partial_decode_beams(
        self, logits, stream, _scores, _beams_so_far, _frame, *, is_end, hotword_scorer=None
    ):
        stream.set_words(hot_words=hotword_scorer or {})
        stream.feed(logits)
        beams = _beams(stream.finish() if is_end else stream.so_far(), -10)
        for beam in beams:
            beam.text_frames = [frames for _, frames in beam.text_frames]
        return beams

    def cleanup(self):
        pass

    @classmethod
    def clear_class_models(cls):
        pass


def build_alphabet(labels):
    return SimpleNamespace(labels=labels if "" in labels else [*labels, ""])


def build_ctcdecoder(labels, path=None, unigrams=None, alpha=None):
    return BeamSearchDecoderCTC(build_alphabet(labels), LanguageModel(path, unigrams, alpha))


def _mixture(models):
    path = _scratch("mixture.json")
    write_mixture(path, [Component(Path(lm.path), 1 / len(models), ModelOptions()) for lm in models])
    return LanguageModel(path)


# ctcdecode


class CTCBeamDecoder:
    """Its LM's words are the only ones allowed, and the LM's weight is 0 unless given."""

    def __init__(self, labels, *, beam_width, blank_id, model_path=None, **_):
        closed = {"method": "targeted", "lm": model_path} if model_path else {}
        settings = {"beam": beam_width, "lm_weight": 0, "word_bonus": 0}
        self.labels, self.plm = labels, Decoder(labels, blank=blank_id, settings=settings, **closed)

    def as_result(self, transcripts):
        lengths = np.array([[len(found.text)] for found in transcripts])
        tokens = np.zeros((len(lengths), 1, lengths.max()), int)
        for row, found in zip(tokens, transcripts, strict=True):
            row[0, : len(found.text)] = list(map(self.labels.index, found.text))
        return tokens, None, None, lengths

    def decode(self, batch):
        return self.as_result(self.plm.decode_batch(batch))


class OnlineCTCBeamDecoder(CTCBeamDecoder):
    def decode(self, batch, streams, ends):
        for scores, stream in zip(batch, streams, strict=True):
            stream.feed(scores)
        return self.as_result(
            [x.finish() if end else x.so_far() for x, end in zip(streams, ends, strict=False)]
        )


# CTCDecoder


def _decoded(mat, chars, **options):
    return Decoder([*chars, ""], **options)(mat)


def beam_search(mat, chars, lm=None):
    if lm is None:
        return _decoded(mat, chars).text
    count_sentences([list(lm.strip().replace(" ", "|"))], counts := _scratch("counts"), order=2)
    return _decoded(mat, chars, lm=counts).text


def closed_search(mat, chars, words, tolerance=None):
    return _decoded(
        mat, chars, lexicon=spelled(words), method="targeted", settings={"lm_weight": 0, "word_bonus": 0}
    ).text


def probability(mat, text, chars):
    found = _decoded(mat, chars).nbest(1000)
    return Score(sum(math.exp(x.parts["acoustic"]) for x in found if x.text == text))


# What the suites import, by module.
MODULES = {
    "kenlm": {"Model": Path},
    "pyctcdecode.alphabet": {
        "Alphabet": SimpleNamespace(build_alphabet=build_alphabet),
        "BPE_TOKEN": "▁",
        "UNK_BPE_TOKEN": "▁⁇▁",
    },
    "pyctcdecode.decoder": {
        "BeamSearchDecoderCTC": BeamSearchDecoderCTC,
        "OutputBeam": OutputBeam,
        "build_ctcdecoder": build_ctcdecoder,
        **dict.fromkeys(["Beam", "LMBeam", "_merge_beams", "_normalize_whitespace", "_prune_history"]),
        **dict.fromkeys(["_sort_and_trim_beams", "_sum_log_scores"]),
    },
    "pyctcdecode.language_model": {
        "HotwordScorer": SimpleNamespace(build_scorer=lambda words, weight: dict.fromkeys(words, weight)),
        "LanguageModel": LanguageModel,
        "MultiLanguageModel": _mixture,
    },
    "ctcdecode": {
        "CTCBeamDecoder": CTCBeamDecoder,
        "OnlineCTCBeamDecoder": OnlineCTCBeamDecoder,
        "DecoderState": lambda decoder: decoder.plm.stream(),
    },
    "ctc_decoder": {
        "BKTree": list,
        "LanguageModel": lambda text, chars: text,
        "best_path": lambda mat, chars: _decoded(mat, chars, method="greedy").text,
        "beam_search": beam_search,
        "prefix_search": beam_search,
        "prefix_search_heuristic_split": beam_search,
        "token_passing": closed_search,
        "lexicon_search": closed_search,
        "probability": probability,
        "loss": lambda *arguments: Score(-np.log(probability(*arguments))),
    },
}
