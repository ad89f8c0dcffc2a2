"""Training the phoneme LSTM."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from plm.lm.batches import Batches
from plm.lm.network import PhoneLstm, random_weights
from plm.lm.options import Plan
from plm.lm.text import PhoneText
from plm.lm.weights import LstmWeights
from plm.training.checkpoint import fingerprint
from plm.training.device import best_device
from plm.training.loop import LoopOptions, Task, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid

LEARNING_RATE = 0.008


def fit_lstm(text: PhoneText, plan: Plan, checkpoint: Path) -> LstmWeights:
    device = best_device()
    with seeded(plan.seed):
        start = random_weights(text.symbols, plan.units)
    model = PhoneLstm(start, dropout=plan.dropout, weight_drop=plan.weight_drop).to(device)

    def named(*names: str) -> list[torch.Tensor]:
        return [model.arrays[name] for name in names]

    def loss(batch: np.ndarray) -> torch.Tensor:
        ids = torch.tensor(batch, dtype=torch.long, device=device)
        logits, _ = model(ids[:-1])
        return functional.cross_entropy(logits.flatten(0, 1), ids[1:].flatten())

    groups = [
        {"params": named("embedding", "input_weight", "output_weight"), "weight_decay": plan.weight_decay},
        {"params": named("bias", "output_bias"), "weight_decay": 0.0},
    ]
    optimisers = [
        Muon(named("hidden_weight"), lr=LEARNING_RATE, weight_decay=plan.weight_decay),
        torch.optim.AdamW(groups, lr=LEARNING_RATE, betas=(0.9, 0.99), fused=True),  # type: ignore[arg-type]
    ]
    batches = Batches(text, plan)
    inputs = fingerprint(
        plan, text.symbols, text.words, text.first_variant, text.first_symbol, text.spellings
    )
    options = LoopOptions(
        epochs=batches.epochs,
        seed=plan.seed,
        schedule=Trapezoid(warmup=0.02, decay=0.8),
        mixed_precision=device.type == "cpu",  # a GPU waits on the time steps, not on arithmetic
    )
    train(Task("phone LSTM", model, optimisers, batches, loss, inputs=inputs), options, checkpoint=checkpoint)
    return model.weights()
