"""Fitting one network to examples: its statistics, batches, optimisers and error on dev."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lhotse import CutSet
from lhotse.dataset import SimpleCutSampler
from torch import nn

from plm.acoustic.augment import Distortion
from plm.acoustic.examples import TrainingCut, encoded_frames
from plm.acoustic.forward import log_posteriors
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.loss import CtcLoss
from plm.acoustic.network import Network
from plm.acoustic.options import AcousticOptions
from plm.scoring.alignment import edit_errors
from plm.text.tokens import Tokens
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.loop import Epoch, LoopOptions, Trainable, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid

log = logging.getLogger(__name__)

_EVALUATIONS = 15  # in a run, about
_COOL_DOWN = 0.4  # of the epochs so far, over which the rate falls to zero once dev has stopped gaining
_SAMPLED = 200  # utterances, at least, that give the statistics of encoded frames


def new_network(
    examples: Sequence[TrainingCut],
    tokens: int,
    options: AcousticOptions,
    encoded: int = 0,
    coarse: bool = False,
    tuned: JoinedEncoders | None = None,
) -> Network:
    """Make a network with random weights and the examples' statistics, on the best device."""
    with seeded(options.seed):
        bins = examples[0].features.shape[1]
        network = Network(bins, tokens, options.network, options.dropout, encoded, coarse).to(best_device())
    frames = sum(len(example.features) for example in examples)
    mean = sum(example.features.sum(axis=0, dtype=np.float64) for example in examples) / frames
    variance = sum(np.square(example.features - mean).sum(axis=0) for example in examples) / frames
    network.mean.copy_(torch.as_tensor(mean))
    network.deviation.copy_(torch.as_tensor(variance).sqrt().clamp_min(1.0))  # empty bands stay quiet
    if network.centring:
        with torch.no_grad():
            sample = examples[:: max(1, len(examples) // _SAMPLED)]
            network.centring.measure(encoded_frames([one], tuned)[0] for one in sample)
    return network


def fit(
    network: Network,
    examples: Sequence[TrainingCut],
    dev: Sequence[TrainingCut],
    tokens: Tokens,
    options: AcousticOptions,
    *,
    name: str = "acoustic model",
    tuned: JoinedEncoders | None = None,
    allowed: Sequence[Sequence[bool]] = (),
    checkpoint: Path | None = None,
) -> list[Epoch]:
    """Train the network and any encoders `tuned` with it. `allowed` has each pooled language's outputs."""
    with seeded(options.seed):
        distortion = Distortion(len(network.mean), options, best_device())
    masks = torch.tensor(allowed, device=best_device())
    task = _task(
        name, CtcLoss(network, tuned, distortion, tokens.blank, masks, options), examples, dev, tokens
    )
    seconds = sum(example.cut.duration for example in examples)
    epochs = options.epochs(seconds)
    log.info(
        "%s: %.1fM parameters, %d epochs of %.1f minutes, on %s",
        name,
        sum(parameter.numel() for parameter in task.model.parameters()) / 1e6,
        epochs,
        seconds / 60,
        network.mean.device,
    )
    loop = LoopOptions(
        epochs,
        options.seed,
        Trapezoid(warmup=0.05, decay=0.7),
        average_last=options.average,  # the rate ends at zero, and a small dev set would only pick out luck
        patience=options.patience or None,
        cool_down=_COOL_DOWN,
        evaluate_every=max(1, epochs // _EVALUATIONS),
    )
    return train(task, loop, checkpoint=checkpoint)


def outputs_of(
    network: Network, examples: Sequence[TrainingCut], tuned: JoinedEncoders | None = None
) -> Iterator[np.ndarray]:
    """Yield each example's log-posteriors."""
    inputs = (
        (str(index), one.features, next(iter(encoded_frames([one], tuned)), None))
        for index, one in enumerate(examples)
    )
    return (output for _, output in log_posteriors(network, inputs))


def token_error(
    network: Network, examples: Sequence[TrainingCut], tokens: Tokens, tuned: JoinedEncoders | None = None
) -> float:
    """Percent edit distance of the best path from the targets, word boundaries included."""
    errors = 0
    for example, output in zip(examples, outputs_of(network, examples, tuned), strict=True):
        path = output[:, : len(tokens)].argmax(axis=1).tolist()
        best = [token for token, _ in groupby(path) if token != tokens.blank]
        errors += edit_errors(example.target, best)
    return 100 * errors / sum(len(example.target) for example in examples)


def _task(
    name: str, loss: CtcLoss, examples: Sequence[TrainingCut], dev: Sequence[TrainingCut], tokens: Tokens
) -> Trainable[list[TrainingCut]]:
    network, tuned, options = loss.network, loss.tuned, loss.options
    cuts = CutSet.from_cuts(example.cut.with_id(str(index)) for index, example in enumerate(examples))

    def batches(epoch: int) -> list[list[TrainingCut]]:
        sampler = SimpleCutSampler(
            cuts,
            max_duration=max(options.batch_seconds, *(cut.duration for cut in cuts)),
            concatenate_cuts=True,  # counts no padding
            shuffle=True,
            seed=options.seed,
            world_size=1,  # the loop splits each batch; Lhotse would also deal them out by RANK
            rank=0,
        )
        sampler.set_epoch(epoch)
        return [[examples[int(cut.id)] for cut in batch] for batch in sampler]

    matrices = network.hidden_matrices()
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    groups: list[dict[str, Any]] = [{"params": others}]
    if tuned:
        groups.append(
            {"params": [p for p in tuned.parameters() if p.requires_grad], "lr": options.encoder_rate}
        )
    layers = [(path.name, layer) for path, layer in dev[0].stored.layers] if dev[0].stored else []
    return Trainable(
        name=name,
        model=nn.ModuleList([network, tuned]) if tuned else network,
        optimisers=[
            Muon(matrices, lr=options.learning_rate, weight_decay=options.weight_decay),
            torch.optim.AdamW(groups, options.learning_rate, (0.9, 0.98), weight_decay=0.0, fused=True),
        ],
        batches=batches,
        loss=loss,
        evaluate=lambda: token_error(network, dev, tokens, tuned),
        metric="dev token error %",
        inputs=fingerprint(
            options,
            tokens,
            layers,
            network.output.weight,  # tells one starting point from another
            len(dev),
            *(part for one in (*examples, *dev) for part in (one.features, one.target, one.language)),
        ),
        share=_share,
    )


def _share(batch: list[TrainingCut], rank: int, size: int) -> tuple[list[TrainingCut], float]:
    """Deal the utterances out, longest first, so that each process has about as many frames."""
    parts: list[list[TrainingCut]] = [[] for _ in range(size)]
    for example in sorted(batch, key=lambda one: -len(one.features)):
        min(parts, key=lambda part: sum(len(one.features) for one in part)).append(example)
    return parts[rank], sum(len(one.target) for one in parts[rank]) / sum(len(one.target) for one in batch)
