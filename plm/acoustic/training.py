"""Training a phone CTC model."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby, starmap
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lhotse import CutSet, MonoCut
from lhotse.dataset import SimpleCutSampler
from torch import nn

from plm.acoustic.anonymous import anonymous_record
from plm.acoustic.augment import Distortion
from plm.acoustic.encoders import SAMPLE_RATE, Encoder, open_encoder
from plm.acoustic.examples import TrainingCut, make_examples, with_audio
from plm.acoustic.features import read_cuts
from plm.acoustic.forward import Utterance, log_posteriors
from plm.acoustic.loss import CtcLoss
from plm.acoustic.model import DESCRIPTION, AcousticModel, save_model
from plm.acoustic.network import Network, output_frames
from plm.acoustic.options import AcousticOptions
from plm.errors import InputError
from plm.files.edits import discard_checkpoint
from plm.files.guard import claim_folder
from plm.lexicon.entries import Lexicon
from plm.lexicon.lang_dir import phones_of
from plm.scoring.alignment import edit_errors
from plm.text.tokens import Tokens
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.distributed import on_main
from plm.training.loop import Epoch, LoopOptions, Trainable, seeded, train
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
    *,
    pooled: Sequence[tuple[str | Path, Lexicon]] = (),
) -> list[Epoch]:
    """Train on manifests from `compute_features`, write the model folder, and return the training curves.

    `pooled` holds other languages' manifests and lexicons. A phone that they share with `tokens` is one
    output. Until the folder is written, `<out_dir>.checkpoint` beside it lets a killed run resume.
    """
    claim_folder(out_dir, marker=DESCRIPTION)
    cuts, features = read_cuts(train_cuts)

    def read_alike(path: str | Path) -> list[MonoCut]:
        found, kind = read_cuts(path)
        if kind != features:
            raise InputError(f"{path}: its features differ from those of {train_cuts}; compute both alike")
        return found

    if options.encoder and features.sample_rate != SAMPLE_RATE:
        raise InputError(f"{train_cuts}: a pretrained encoder needs features with sample_rate {SAMPLE_RATE}")
    dev, dev_skipped = make_examples(read_alike(dev_cuts), lexicon, tokens, str(dev_cuts))
    own, skipped = make_examples(cuts, lexicon, tokens, str(train_cuts))
    inventories = [set(tokens.units), *(phones_of(other) for _, other in pooled)]
    shared = replace(
        tokens, symbols=(*tokens.symbols, *sorted(set().union(*inventories) - set(tokens.symbols)))
    )
    allowed = [[s in phones or s not in shared.units for s in shared.symbols] for phones in inventories]
    corpora = [own, *(make_examples(read_alike(path), other, shared, str(path))[0] for path, other in pooled)]
    with seeded(options.seed):
        layers = [options.encoder_layers] if options.encoder_layers else []
        encoder = (
            open_encoder(options.encoder, layers, full_windows=False, trainable=bool(options.encoder_rate))
            if options.encoder
            else None
        )
        if encoder:
            dev, *corpora = (
                with_audio(part, encoder, bool(options.encoder_rate)) for part in (dev, *corpora)
            )
        examples = [replace(one, language=index) for index, part in enumerate(corpora) for one in part]
        size = encoder.size if encoder else 0
        network = Network(features.mel_bins, len(shared), options.network, options.dropout, size)
        _set_statistics(network, examples)
        network.to(best_device())
        loss = CtcLoss(
            network,
            encoder if options.encoder_rate else None,
            Distortion(features.mel_bins, options, best_device()),
            tokens.blank,
            torch.tensor(allowed, device=best_device()),
            options,
        )
    task = _task(loss, examples, dev, tokens)
    seconds = sum(example.cut.duration for example in examples)
    epochs = options.epochs(seconds)
    log.info(
        "acoustic model: %.1fM parameters, %d epochs of %.1f minutes, on %s",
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
        evaluate_every=max(1, epochs // _EVALUATIONS),
    )
    checkpoint = Path(f"{Path(out_dir).resolve()}.checkpoint")
    history = train(task, loop, checkpoint=checkpoint)
    network.keep_tokens(len(tokens))
    record = anonymous_record(
        {
            "options": asdict(options),
            "skipped": {"train": skipped, "dev": dev_skipped},
            "history": [asdict(epoch) for epoch in history],
        }
    )
    on_main(lambda: save_model(out_dir, AcousticModel(network, tokens, features, encoder), record))
    on_main(lambda: discard_checkpoint(checkpoint))
    return history


def token_error(
    network: Network, examples: Sequence[TrainingCut], tokens: Tokens, encoder: Encoder | None = None
) -> float:
    """Percent edit distance of the best path from the targets, word boundaries included."""

    def inputs(index: int, one: TrainingCut) -> Utterance:
        if encoder and one.samples is not None:
            return (
                str(index),
                one.features,
                next(encoder.frozen([(one.samples, output_frames(len(one.features)))])),
            )
        return str(index), one.features, one.encoded

    outputs = log_posteriors(network, starmap(inputs, enumerate(examples)))
    errors = 0
    for example, (_, output) in zip(examples, outputs, strict=True):
        path = output[:, : len(tokens)].argmax(axis=1).tolist()
        best = [token for token, _ in groupby(path) if token != tokens.blank]
        errors += edit_errors(example.target, best)
    return 100 * errors / sum(len(example.target) for example in examples)


def _set_statistics(network: Network, examples: Sequence[TrainingCut]) -> None:
    frames = sum(len(example.features) for example in examples)
    mean = sum(example.features.sum(axis=0, dtype=np.float64) for example in examples) / frames
    variance = sum(np.square(example.features - mean).sum(axis=0) for example in examples) / frames
    network.mean.copy_(torch.as_tensor(mean))
    network.deviation.copy_(torch.as_tensor(variance).sqrt().clamp_min(1.0))  # empty bands stay quiet


def _task(
    loss: CtcLoss, examples: list[TrainingCut], dev: list[TrainingCut], tokens: Tokens
) -> Trainable[list[TrainingCut]]:
    network, encoder, options = loss.network, loss.encoder, loss.options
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
    if encoder:
        groups.append(
            {"params": [p for p in encoder.parameters() if p.requires_grad], "lr": options.encoder_rate}
        )
    return Trainable(
        name="acoustic model",
        model=nn.ModuleList([network, encoder]) if encoder else network,
        optimisers=[
            Muon(matrices, lr=options.learning_rate, weight_decay=options.weight_decay),
            torch.optim.AdamW(groups, options.learning_rate, (0.9, 0.98), weight_decay=0.0, fused=True),
        ],
        batches=batches,
        loss=loss,
        evaluate=lambda: token_error(network, dev, tokens, encoder),
        metric="dev token error %",
        inputs=fingerprint(
            options,
            tokens,
            len(dev),
            *(part for one in examples + dev for part in (one.features, one.target, one.language)),
        ),
        share=_share,
    )


def _share(batch: list[TrainingCut], rank: int, size: int) -> tuple[list[TrainingCut], float]:
    """Deal the utterances out, longest first, so that each process has about as many frames."""
    parts: list[list[TrainingCut]] = [[] for _ in range(size)]
    for example in sorted(batch, key=lambda one: -len(one.features)):
        min(parts, key=lambda part: sum(len(one.features) for one in part)).append(example)
    return parts[rank], sum(len(one.target) for one in parts[rank]) / sum(len(one.target) for one in batch)
