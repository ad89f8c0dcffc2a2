"""The time, download and disk space that a prepared run will take. No weights are read.

Work is counted in GFLOP. What is not a product of matrices counts as the GFLOP that take as long.
"""

from collections import defaultdict
from typing import NamedTuple

import torch

from plm.acoustic import probe_plan
from plm.acoustic.encoders import HOP, SAMPLE_RATE, encoder_cost, encoder_width
from plm.acoustic.hub import download_size
from plm.acoustic.network import Network
from plm.acoustic.options import AcousticOptions
from plm.lm.options import PRESETS
from plm.lm.plan import REVISION, foreseen_length
from plm.recipe import schedule
from plm.recipe.experiment import Experiment
from plm.recipe.untimed.own import aligner_options
from plm.recipe.workload import Workload
from plm.training.speed import Speed

_FRAMES = SAMPLE_RATE // HOP  # in a second
_HEAD_FRAMES = 30  # in a second, over a network's fine and coarse blocks
_HEAD_EFFICIENCY, _LSTM_EFFICIENCY = 0.4, 0.5  # of the machine's speed
_TUNING, _DECODING = 5.0, 0.3  # for a second of speech
_FOREIGN = 30.0  # for a second of speech through a given model, whose size is not known
_FIRST_ALIGNING, _ALIGNING = 20.0, 0.5  # for a second of speech that is found, and for a second of audio
_HANDLING = 0.4  # for a second of encoded frames: reading, stretching and masking them
_RIDGES = 0.6  # for a second of the probe's speech and a layer that it tries
_COUNTING = 1e-4  # for a byte of text
_STARTING = 2000.0  # on one core: importing, compiling and writing the report
_TEXT_BYTES = 12  # of counts and models, for a byte of text
_TOKENS = 50


class Estimate(NamedTuple):
    seconds: dict[str, float]  # by part of the work
    download: int  # bytes
    disk: int  # bytes that are added to the experiment's folder


class _Encoder(NamedTuple):
    cost: float  # of a second of speech
    width: int
    layers: int  # that the probe tries


def estimate(exp: Experiment, load: Workload, speed: Speed) -> Estimate:
    """Count the work as if none of it were done, and no training stopped early."""
    return _Estimator(exp, load, speed).whole()


class _Estimator:
    def __init__(self, exp: Experiment, load: Workload, speed: Speed) -> None:
        self._exp, self._load, self._speed, self._options = exp, load, speed, exp.recipe.acoustic
        self._seconds: dict[str, float] = defaultdict(float)
        self._disk = 0.0
        options = self._options
        self._names = [] if exp.given else [*options.encoders, *filter(None, [options.encoder])]
        tried = {name: probe_plan.tried_layers(name, options.encoder_layers) for name in self._names}
        self._encoders = [
            _Encoder(encoder_cost(name, layers[-1]), encoder_width(name), len(layers))
            for name, layers in tried.items()
        ]
        widths = sorted(one.width for one in self._encoders for _ in range(one.layers))
        self._joined = sum(widths[-(probe_plan.MOST_LAYERS if options.encoders else 1) :])  # at most

    def whole(self) -> Estimate:
        load, plain = self._load, self._speed.plain
        if load.unaligned:
            self._align()
        if self._exp.given:
            self._seconds["acoustic model"] += _FOREIGN * (load.dev + load.test) / plain
        else:
            self._encode()
            self._train()
        self._language_model()
        self._search("decoding", load.dev + load.test)
        self._seconds["decoding"] += _STARTING * self._exp.cores / plain
        return Estimate(dict(self._seconds), sum(map(download_size, self._names)), round(self._disk))

    def _align(self) -> None:
        load, options = self._load, self._exp.recipe.aligning
        first = min(load.unaligned, 60 * options.minutes)
        work = _ALIGNING * load.unaligned + (_FIRST_ALIGNING * first if load.needs_pretrained else 0)
        self._seconds["aligning"] += work / self._speed.plain
        self._fit("aligning", aligner_options(options), first)

    def _encode(self) -> None:
        if not self._encoders:
            return
        load, cost = self._load, sum(one.cost for one in self._encoders)
        seconds = load.train + load.dev + load.test + load.untranscribed
        rate = _FRAMES / 2 if self._options.encoders else _FRAMES  # a stored value is a byte
        self._seconds["encoding"] += seconds * cost / self._speed.encoding
        self._disk += seconds * rate * self._joined + cost * 1e9 / _FRAMES  # the model has a float16 copy
        if self._options.encoders:
            train, dev = min(load.train, probe_plan.TRAIN_SECONDS), min(load.dev, probe_plan.DEV_SECONDS)
            self._fit("encoding", probe_plan.aligning_options(self._options), train)
            layers = sum(one.layers for one in self._encoders)
            self._seconds["encoding"] += _RIDGES * train * layers / self._speed.plain
            self._disk += (train + dev) * rate * sum(one.layers * one.width for one in self._encoders)

    def _train(self) -> None:
        load = self._load
        self._fit("acoustic model", self._options, load.train)
        for plan in schedule.ROUNDS if load.untranscribed else ():
            self._search("self-training", load.untranscribed)
            self._learn("self-training", plan.lesson, load.train, plan.keep * load.untranscribed)
        if load.learnt:
            own = load.train + schedule.HELD_OUT_REPEATS * load.learnt
            self._learn("acoustic model", schedule.FINAL, own, load.untranscribed)

    def _learn(self, part: str, lesson: schedule.Lesson, own: float, labelled: float) -> None:
        seconds = max(own + labelled, labelled / (1 - lesson.transcribed))
        self._fit(part, lesson.options(self._options), seconds)

    def _fit(self, part: str, options: AcousticOptions, seconds: float) -> None:
        options = options.eased(seconds)
        joined = self._joined if options.encoder or options.encoders else 0
        with torch.device("meta"):
            network = Network(self._exp.recipe.features.mel_bins, _TOKENS, options.network, 0, joined)
        weights = sum(parameter.numel() for parameter in network.parameters())
        work = 6 * weights * _HEAD_FRAMES / 1e9 / _HEAD_EFFICIENCY + _HANDLING * bool(joined)
        work *= 2 if options.consistency else 1
        if options.encoder_rate:
            work += 3 * sum(one.cost for one in self._encoders)
        self._seconds[part] += work * options.epochs(seconds) * seconds / self._speed.training

    def _search(self, part: str, seconds: float) -> None:
        self._seconds[part] += (_TUNING * self._load.dev + _DECODING * seconds) / self._speed.plain

    def _language_model(self) -> None:
        load, options = self._load, self._exp.recipe.lm
        units, models = options.units or PRESETS["small"], 2 if load.learnt else 1
        symbols = foreseen_length(load.transcripts, load.texts, options) * (1 + REVISION.share * (models - 1))
        work = symbols * 6 * units * (4 * units + _TOKENS) / 1e9 / _LSTM_EFFICIENCY
        size = models * (load.transcripts + load.texts)
        self._seconds["language model"] += work / self._speed.training + _COUNTING * size / self._speed.plain
        self._disk += _TEXT_BYTES * size
