"""Choosing the encoders and layers that suit a language, from some minutes of its speech.

A small network is trained just far enough to place the transcripts' tokens in time. A set of layers is then
judged by how well a ridge regression on its frames predicts those tokens on dev, which takes a second, where
training a network on each set would take minutes. Layers are added one at a time while they help.
"""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from plm.acoustic.encoders import open_encoder
from plm.acoustic.examples import TrainingCut, with_stored_frames
from plm.acoustic.fitting import fit, new_network, outputs_of
from plm.acoustic.frame_store import StoredFrames, note_probed
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.network import Network
from plm.acoustic.options import AcousticOptions
from plm.acoustic.probe_plan import DEV_SECONDS, MOST_LAYERS, TRAIN_SECONDS, aligning_options, tried_layers
from plm.text.tokens import Tokens
from plm.training.device import best_device
from plm.training.distributed import on_main

log = logging.getLogger(__name__)

_LEAST_GAIN = 0.005  # the share of the error that a further layer must remove
_RIDGE = 0.3  # per frame, on standardised channels
_SPREAD = (1.0, 2.0, 4.0, 8.0, 4.0, 2.0, 1.0)  # of a token's spike over the 20 ms frames around it


def choose_layers(
    train: Sequence[TrainingCut],
    dev: Sequence[TrainingCut],
    tokens: Tokens,
    options: AcousticOptions,
    store: Path,
) -> dict[str, list[int]]:
    """Return the layers to use of each of `options.encoders`. One that does not help is left out."""
    tried = {name: tried_layers(name, options.encoder_layers) for name in options.encoders}
    layers = [(name, layer) for name, own in tried.items() for layer in own]
    if len(layers) == 1:
        return tried
    encoders = JoinedEncoders([open_encoder(name, own) for name, own in tried.items()], coarse=True)
    samples = _sample(train, TRAIN_SECONDS), _sample(dev, DEV_SECONDS)
    parts = [with_stored_frames(sample, encoders, store) for sample in samples]
    note_probed(store, (one.stored for part in parts for one in part if one.stored))
    deepest = [layers.index((name, own[-1])) for name, own in tried.items()]
    size, options = sum(encoder.width for encoder in encoders.members), aligning_options(options)
    del encoders
    heard = [_with_layers(part, deepest) for part in parts]
    network = new_network(heard[0], len(tokens), options, size, coarse=True)
    fit(network, heard[0], heard[1], tokens, options, name="probe")

    def choose() -> dict[int, float]:
        train_targets, dev_targets = (_targets(network, part, tokens.blank) for part in heard)
        inputs = {place: _inputs(*(_with_layers(p, [place]) for p in parts)) for place in range(len(layers))}
        return best_inputs(inputs, train_targets, dev_targets)

    chosen: dict[str, list[int]] = {}
    for place, error in on_main(choose).items():
        name, layer = layers[place]
        log.info("probe: layer %d of %s leaves %.1f%% of dev unexplained", layer, name, 100 * error)
        chosen[name] = sorted([*chosen.get(name, []), layer])
    return {name: chosen[name] for name in tried if name in chosen}


def best_inputs(inputs: Mapping[int, tuple[Tensor, Tensor]], train: Tensor, dev: Tensor) -> dict[int, float]:
    """Choose among pairs of (frames, channels) inputs, to predict the targets `train` and `dev`.

    Returns the keys in the order of their choice, each with the share of dev's variance that is then left.
    """
    train, dev = train - train.mean(0), dev - train.mean(0)
    moments = {key: pair[0].T @ train for key, pair in inputs.items()}

    @cache
    def gram(first: int, second: int) -> Tensor:
        return inputs[first][0].T @ inputs[second][0] if first <= second else gram(second, first).T

    def error(keys: Sequence[int]) -> float:
        matrix = torch.cat([torch.cat([gram(row, column) for column in keys], 1) for row in keys])
        matrix.diagonal().add_(_RIDGE * len(train))
        weights = torch.cholesky_solve(
            torch.cat([moments[key] for key in keys]), torch.linalg.cholesky(matrix)
        )
        predicted = torch.cat([inputs[key][1] for key in keys], 1) @ weights
        return float((predicted - dev).square().sum() / dev.square().sum().clamp_min(1e-9))

    chosen: dict[int, float] = {}
    while len(chosen) < min(MOST_LAYERS, len(inputs)):
        least, key = min((error([*chosen, key]), key) for key in inputs if key not in chosen)
        if chosen and least > (1 - _LEAST_GAIN) * min(chosen.values()):
            break
        chosen[key] = least
    return chosen


def _sample(examples: Sequence[TrainingCut], seconds: float) -> list[TrainingCut]:
    sample = []
    for example in random.Random(0).sample(examples, len(examples)):
        if seconds > 0:
            sample.append(example)
            seconds -= example.cut.duration
    return sample


def _with_layers(examples: Sequence[TrainingCut], places: Sequence[int]) -> list[TrainingCut]:
    return [
        replace(one, stored=StoredFrames([one.stored.layers[place] for place in places]))
        for one in examples
        if one.stored
    ]


def _inputs(train: Sequence[TrainingCut], dev: Sequence[TrainingCut]) -> tuple[Tensor, Tensor]:
    """Lay the frames end to end, less each utterance's mean, and give each channel unit variance."""

    def centred(examples: Sequence[TrainingCut]) -> Tensor:
        utterances = (one.stored.load(best_device()) for one in examples if one.stored)
        return torch.cat([frames - frames.mean(0) for frames in utterances])

    first, second = centred(train), centred(dev)
    deviation = first.square().mean(0).sqrt().clamp_min(1e-3)
    return first.div_(deviation), second.div_(deviation)


def _targets(network: Network, examples: Sequence[TrainingCut], blank: int) -> Tensor:
    """Say which of its transcript's tokens each 40 ms frame holds, as (frames, tokens) shares."""
    spread, targets = torch.tensor(_SPREAD)[None, None], []
    for example, output in zip(examples, outputs_of(network, examples), strict=True):
        logits, target = torch.tensor(output, requires_grad=True), torch.tensor(example.target)
        lengths = torch.tensor(len(logits)), torch.tensor(len(target))
        loss = functional.ctc_loss(logits.log_softmax(1), target, *lengths, blank, reduction="sum")
        # CTC's gradient is the output less the posterior of the alignments.
        spikes = (logits.detach().exp() - torch.autograd.grad(loss, logits)[0]).clamp_min(0)
        spikes[:, blank] = 0
        near = functional.conv1d(spikes.T[:, None], spread, padding="same")[:, 0]
        shares = near / near.sum(0).clamp_min(1)
        shares[blank] = 1 - shares.sum(0)
        targets.append(functional.avg_pool1d(shares, 2, ceil_mode=True).T)
    return torch.cat(targets).to(best_device())
