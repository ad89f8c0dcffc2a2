"""A small CTC head that learns from encoders' frames in seconds, where many must be trained and none kept."""

import random
from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.text.tokens import Tokens
from plm.training.device import best_device
from plm.training.dropout import dropout
from plm.training.loop import LoopOptions, Trainable, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid

_AXES = 256
_SAMPLED_UTTERANCES, _SAMPLED_FRAMES = 160, 100  # that show the axes
_WIDTH, _BLOCKS, _DROPOUT = 96, 2, 0.25
_BATCH_FRAMES = 600
_RATE = 0.01
_BLANK_LEAD = 3.0  # nats at the start, or the word boundary may take the blank's place for good


def principal_frames(count: int, frames_of: Callable[[int], Tensor]) -> list[Tensor]:
    """Give each utterance's frames, less their mean, along the axes in which all of them vary most.

    They take 46 MB an hour. No transcript plays a part, so none can be learnt by heart here.
    """

    def centred(number: int) -> Tensor:
        frames = frames_of(number)
        return frames - frames.mean(0)

    sampled = map(centred, range(0, count, -(-count // _SAMPLED_UTTERANCES)))
    sample = torch.cat([frames[:: -(-len(frames) // _SAMPLED_FRAMES)] for frames in sampled])
    deviation = sample.square().mean(0).sqrt().clamp_min(1e-3)
    with seeded(0):
        axes = torch.svd_lowrank(sample / deviation, min(_AXES, *sample.shape), niter=1)[2]
    axes = axes / deviation[:, None]
    axes /= (sample @ axes).square().mean().sqrt().clamp_min(1e-3)  # a scale for each would cost accuracy
    return [(centred(number) @ axes).half().cpu() for number in range(count)]


class QuickHead(nn.Module):
    frame_seconds = 0.04  # of its input; it gives two outputs for each

    def __init__(self, size: int, tokens: Tokens, seed: int = 0) -> None:
        super().__init__()
        self.tokens, self.seed = tokens, seed
        with seeded(seed):
            self.first = nn.Linear(size, _WIDTH)
            self.blocks = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in range(_BLOCKS))
            self.output = nn.Linear(_WIDTH, 2 * len(tokens))
        self.output.bias.data.view(2, -1)[:, tokens.blank] += _BLANK_LEAD
        self.to(best_device())

    def forward(self, utterances: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return each one's log-posteriors. They are laid end to end, with a frame of zeros between."""
        rate, gap = _DROPOUT if self.training else 0.0, utterances[0].new_zeros(1, utterances[0].shape[1])
        x = torch.cat([part for one in utterances for part in (one, gap)]).to(self.first.weight)
        inside = x.any(1, keepdim=True)
        x = self.first(dropout(x, rate))
        for block in self.blocks:
            y = functional.pad(functional.gelu(functional.layer_norm(x, (_WIDTH,))) * inside, (0, 0, 1, 1))
            x = x + block(torch.cat([y[:-2], y[1:-1], y[2:]], 1))
        x = self.output(functional.gelu(functional.layer_norm(x, (_WIDTH,))))
        outputs = x.float().view(-1, len(self.tokens)).log_softmax(1)
        return outputs.split([size for one in utterances for size in (2 * len(one), 2)])[::2]

    def learn(
        self, frames: Sequence[Tensor], targets: Sequence[Sequence[int]], epochs: int, name: str = "head"
    ) -> None:
        size = max(1, round(_BATCH_FRAMES * len(frames) / sum(map(len, frames))))

        def batches(epoch: int) -> list[tuple[int, ...]]:
            order = random.Random(f"{self.seed} {epoch}").sample(range(len(frames)), len(frames))
            return list(batched(order, size))

        def loss(batch: tuple[int, ...]) -> Tensor:
            outputs = self([frames[number] for number in batch])
            target = torch.tensor([token for number in batch for token in targets[number]])
            total = functional.ctc_loss(
                nn.utils.rnn.pad_sequence(list(outputs)),
                target.to(outputs[0].device),
                torch.tensor([*map(len, outputs)]),
                torch.tensor([len(targets[number]) for number in batch]),
                self.tokens.blank,
                reduction="sum",
                zero_infinity=True,
            )
            return total / len(target)

        matrices = [self.first.weight, *(block.get_parameter("weight") for block in self.blocks)]
        others = [p for p in self.parameters() if not any(p is matrix for matrix in matrices)]
        optimisers = [
            Muon(matrices, lr=_RATE, weight_decay=0.1, momentum=0.9),
            torch.optim.AdamW(others, _RATE, (0.9, 0.98), weight_decay=0.0, fused=True),
        ]
        schedule = Trapezoid(warmup=0.05, decay=0.7)
        options = LoopOptions(epochs, self.seed, schedule, average_last=1, evaluate_every=epochs)
        train(Trainable(name, self, optimisers, batches, loss), options)

    @torch.no_grad()
    def posteriors(self, frames: Sequence[Tensor]) -> list[np.ndarray]:
        self.eval()
        return [output.cpu().numpy() for batch in batched(frames, 32) for output in self(batch)]
