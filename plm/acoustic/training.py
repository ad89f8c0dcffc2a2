"""Training a phone CTC model."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from lhotse import CutSet
from lhotse.dataset import SimpleCutSampler
from torch import Tensor
from torch.nn import functional

from plm.acoustic.augment import Distortion, stretch
from plm.acoustic.examples import Example, make_examples
from plm.acoustic.features import read_cuts
from plm.acoustic.forward import log_posteriors
from plm.acoustic.model import DESCRIPTION, AcousticModel, save_model
from plm.acoustic.network import STRIDE, Network
from plm.acoustic.options import AcousticOptions
from plm.errors import InputError
from plm.files.atomic import check_replaceable
from plm.lexicon.entries import Lexicon
from plm.scoring.alignment import edit_errors
from plm.text.tokens import Tokens
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.distributed import on_main
from plm.training.loop import Epoch, LoopOptions, Task, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid

log = logging.getLogger(__name__)

_EVALUATIONS = 15  # in a run, about


def train_acoustic_model(
    train_cuts: str | Path,
    dev_cuts: str | Path,
    lexicon: Lexicon,
    tokens: Tokens,
    out_dir: str | Path,
    options: AcousticOptions,
) -> list[Epoch]:
    """Train on manifests from `compute_features`, write the model folder, and return the training curves.

    Until the folder is written, `<out_dir>.checkpoint` beside it lets a killed run resume.
    """
    check_replaceable(out_dir, marker=DESCRIPTION)
    (cuts, features), (held_out, dev_features) = read_cuts(train_cuts), read_cuts(dev_cuts)
    if dev_features != features:
        raise InputError(f"{dev_cuts}: its features differ from those of {train_cuts}; compute both alike")
    examples, skipped = make_examples(cuts, lexicon, tokens, str(train_cuts))
    dev, dev_skipped = make_examples(held_out, lexicon, tokens, str(dev_cuts))
    with seeded(options.seed):
        network = Network(features.mel_bins, len(tokens), options.network, options.dropout)
        _set_statistics(network, examples)
        network.to(best_device())
        task = _task(network, examples, dev, tokens, options)
    seconds = sum(example.cut.duration for example in examples)
    epochs = options.epochs(seconds)
    log.info(
        "acoustic model: %.1fM parameters, %d epochs of %.1f minutes, on %s",
        sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        epochs,
        seconds / 60,
        network.mean.device,
    )
    loop = LoopOptions(
        epochs,
        options.seed,
        Trapezoid(warmup=0.05, decay=0.7),
        average_last=1,  # the rate ends at zero, and a small dev set would only pick out luck
        evaluate_every=max(1, epochs // _EVALUATIONS),
    )
    checkpoint = Path(f"{Path(out_dir).resolve()}.checkpoint")
    history = train(task, loop, checkpoint=checkpoint)
    record = {
        "options": asdict(options),
        "skipped": {"train": skipped, "dev": dev_skipped},
        "history": [asdict(epoch) for epoch in history],
    }
    on_main(lambda: save_model(out_dir, AcousticModel(network, tokens, features), record))
    on_main(checkpoint.unlink)
    return history


def token_error(network: Network, examples: Sequence[Example], blank: int) -> float:
    """Percent edit distance of the best path from the targets, word boundaries included."""
    outputs = log_posteriors(network, ((str(index), one.features) for index, one in enumerate(examples)))
    errors = 0
    for example, (_, output) in zip(examples, outputs, strict=True):
        best = [token for token, _ in groupby(output.argmax(axis=1).tolist()) if token != blank]
        errors += edit_errors(example.target, best)
    return 100 * errors / sum(len(example.target) for example in examples)


def _set_statistics(network: Network, examples: Sequence[Example]) -> None:
    frames = sum(len(example.features) for example in examples)
    mean = sum(example.features.sum(axis=0, dtype=np.float64) for example in examples) / frames
    variance = sum(np.square(example.features - mean).sum(axis=0) for example in examples) / frames
    network.mean.copy_(torch.as_tensor(mean))
    network.deviation.copy_(torch.as_tensor(variance).sqrt().clamp_min(1.0))  # empty bands stay quiet


def _task(
    network: Network, examples: list[Example], dev: list[Example], tokens: Tokens, options: AcousticOptions
) -> Task[list[Example]]:
    by_id = {example.cut.id: example for example in examples}
    cuts = CutSet.from_cuts(example.cut for example in examples)
    distortion = Distortion(len(network.mean), options, network.mean.device)

    def batches(epoch: int) -> list[list[Example]]:
        sampler = SimpleCutSampler(
            cuts,
            max_duration=max(options.batch_seconds, *(cut.duration for cut in cuts)),
            concatenate_cuts=True,  # counts no padding
            shuffle=True,
            seed=options.seed,
        )
        sampler.set_epoch(epoch)
        return [[by_id[cut.id] for cut in batch] for batch in sampler]

    matrices = network.hidden_matrices()
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    return Task(
        name="acoustic model",
        model=network,
        optimisers=[
            Muon(matrices, lr=options.learning_rate, weight_decay=options.weight_decay),
            torch.optim.AdamW(others, options.learning_rate, (0.9, 0.98), weight_decay=0.0, fused=True),
        ],
        batches=batches,
        loss=lambda batch: _loss(network, batch, distortion, tokens.blank, options),
        evaluate=lambda: token_error(network, dev, tokens.blank),
        metric="dev token error %",
        inputs=fingerprint(
            options,
            tokens,
            len(dev),
            *(part for one in examples + dev for part in (one.features, one.target)),
        ),
        share=_share,
    )


def _share(batch: list[Example], rank: int, size: int) -> tuple[list[Example], float]:
    """Deal the utterances out, longest first, so that each process has about as many frames."""
    parts: list[list[Example]] = [[] for _ in range(size)]
    for example in sorted(batch, key=lambda one: -len(one.features)):
        min(parts, key=lambda part: sum(len(one.features) for one in part)).append(example)
    return parts[rank], sum(len(one.target) for one in parts[rank]) / sum(len(one.target) for one in batch)


def _loss(
    network: Network, batch: list[Example], distortion: Distortion, blank: int, options: AcousticOptions
) -> Tensor:
    """CTC per token; with `consistency`, over two copies that also learn from each other (CR-CTC)."""
    packed = network.pack([stretch(one.features, options.stretch, one.least_frames) for one in batch])
    copies = 2 if options.consistency else 1
    device = packed.features.device
    targets = torch.tensor([token for one in batch for token in one.target] * copies, device=device)
    frames = (
        torch.tensor(packed.starts, device=device) + torch.arange(max(packed.lengths), device=device)[:, None]
    )
    output = network(distortion(packed.features.repeat(copies, 1)), packed.mask.repeat(copies, 1))
    output = output.unflatten(0, (copies, -1))  # (copies, frames, tokens)
    # (longest, copies * utterances, tokens); CTC reads nothing past an utterance's length
    padded = output.index_select(1, frames.flatten() % output.shape[1]).unflatten(1, frames.shape)
    loss = functional.ctc_loss(
        padded.transpose(0, 1).flatten(1, 2),
        targets,
        torch.tensor(packed.lengths * copies),
        torch.tensor([len(one.target) for one in batch] * copies),
        blank,
        reduction="sum",
    )
    if options.consistency:
        divergence = functional.kl_div(output, output.detach().flip(0), reduction="none", log_target=True)
        loss = loss + options.consistency * (divergence * packed.mask[::STRIDE]).sum()
    return loss / len(targets)
