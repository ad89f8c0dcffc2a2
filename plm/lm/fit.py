"""Training the phoneme LSTM, of one language or of several."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from plm.lm.batches import Batch, Batches
from plm.lm.languages import Multilingual, Offsets
from plm.lm.network import MultilingualLstm, PhoneLstm, random_weights
from plm.lm.plan import TrainingPlan
from plm.lm.score import text_perplexity
from plm.lm.text import PhoneText
from plm.lm.weights import LstmWeights
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.loop import Epoch, LoopOptions, Trainable, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid

EVALUATIONS = 10  # at least, in a run with a development text
PATIENCE = 0.4  # the share of a run that may pass without a better development perplexity


def fit_lstm(
    texts: Sequence[PhoneText],
    plans: Sequence[TrainingPlan],
    checkpoint: Path | None,
    *,
    start: LstmWeights | None = None,
    dev: PhoneText | None = None,
) -> tuple[LstmWeights, list[Epoch]]:
    """Train on texts of one language, whose plans differ only in their lengths and swapped shares."""
    plan = plans[0]
    start = start or _random(texts[0].symbols, plan)
    model = PhoneLstm(start, dropout=plan.dropout, weight_drop=plan.weight_drop)
    history = _fit(model, texts, plans, checkpoint, [(model.weights, dev)] if dev else [])
    return model.weights(), history


def fit_multilingual(
    texts: Mapping[str, PhoneText],
    symbols: tuple[str, ...],
    plans: Sequence[TrainingPlan],
    checkpoint: Path | None,
    *,
    start: LstmWeights | None = None,
    devs: Mapping[str, PhoneText],
) -> tuple[Multilingual, list[Epoch]]:
    """Train one LSTM on several languages. Each text is in its own symbols, and `symbols` holds them all."""
    plan = plans[0]
    shared = start or _random(symbols, plan)
    inventories = {name: text.symbols for name, text in texts.items()}
    model = MultilingualLstm(
        Multilingual(shared, inventories, Offsets.zeros(shared, len(texts))),
        dropout=plan.dropout,
        weight_drop=plan.weight_drop,
    )

    def view(name: str) -> Callable[[], LstmWeights]:
        return lambda: model.multilingual().language(name)

    renumbered = [text.in_symbols(symbols) for text in texts.values()]
    history = _fit(model, renumbered, plans, checkpoint, [(view(name), dev) for name, dev in devs.items()])
    return model.multilingual(), history


def _random(symbols: tuple[str, ...], plan: TrainingPlan) -> LstmWeights:
    with seeded(plan.seed):
        return random_weights(symbols, plan.units)


def _fit(
    model: PhoneLstm,
    texts: Sequence[PhoneText],
    plans: Sequence[TrainingPlan],
    checkpoint: Path | None,
    devs: Sequence[tuple[Callable[[], LstmWeights], PhoneText]],
) -> list[Epoch]:
    device, plan = best_device(), plans[0]
    parts: list[object] = [
        part
        for text in [*texts, *(dev for _, dev in devs)]
        for part in (text.symbols, text.words, text.first_variant, text.first_symbol, text.spellings)
    ]
    parts += [part for text in texts for part in (text.barred, text.stand_ins)]
    inputs = fingerprint(plans, *parts, *model.parameters())
    model.to(device)

    def loss(batch: Batch) -> torch.Tensor:
        ids, languages = (torch.tensor(array, dtype=torch.long, device=device) for array in batch)
        logits = model.training_logits(ids[:-1], languages)
        return functional.cross_entropy(logits.flatten(0, 1), ids[1:].flatten())

    def evaluate() -> float:
        """Return the geometric mean of the languages' perplexities, so that each counts alike."""
        return float(np.exp(np.mean([np.log(text_perplexity(now(), dev).per_phone) for now, dev in devs])))

    batches = Batches(texts, plans, min_epochs=EVALUATIONS if devs else 1)
    options = LoopOptions(
        epochs=batches.epochs,
        seed=plan.seed,
        schedule=Trapezoid(warmup=0.02, decay=0.8),
        mixed_precision=device.type == "cpu",  # a GPU waits on the time steps, not on arithmetic
        patience=max(round(PATIENCE * batches.epochs), 1),
    )
    task = Trainable(
        "phone LSTM",
        model,
        _optimisers(model, plan),
        batches,
        loss,
        evaluate=evaluate if devs else None,
        metric="dev perplexity",
        inputs=inputs,
        share=_share,
    )
    return train(task, options, checkpoint=checkpoint)


def _share(batch: Batch, rank: int, size: int) -> tuple[Batch, float]:
    part = Batch(batch.ids[:, rank::size], batch.languages[rank::size])
    return part, len(part.languages) / len(batch.languages)


def _optimisers(model: PhoneLstm, plan: TrainingPlan) -> list[torch.optim.Optimizer]:
    def named(*endings: str) -> list[torch.Tensor]:
        return [values for name, values in model.named_parameters() if name.endswith(endings)]

    rate = plan.learning_rate
    quick = rate * (3 if plan.adapting else 1)  # what a phone means changes most between languages
    groups: list[dict[str, Any]] = [
        {"params": named("input_weight", "output_weight", "mark_output"), "weight_decay": plan.weight_decay},
        {"params": named("embedding"), "lr": quick, "weight_decay": min(plan.weight_decay, 0.15)},
        {"params": named("bias"), "lr": quick, "weight_decay": 0.0},
    ]
    return [
        Muon(named("hidden_weight"), lr=rate, weight_decay=plan.weight_decay),
        torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.99), fused=True),
    ]
