"""The one training loop, for every network in plm."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from plm.errors import InputError
from plm.memory import memory_reused
from plm.progress import Progress
from plm.tasks.torchrun import is_main, rank, world_size
from plm.training.checkpoint import fingerprint, load_checkpoint, save_checkpoint, sole_run
from plm.training.device import has_fast_bfloat16
from plm.training.distributed import add_up, on_main
from plm.training.schedules import Trapezoid

log = logging.getLogger(__name__)


CURVE_POINTS = 24  # a run with under half as many epochs records its loss within them too


@dataclass(frozen=True)
class LoopOptions:
    epochs: int
    seed: int = 0
    schedule: Callable[[float], float] = field(default_factory=Trapezoid)  # a dataclass, for a stable repr
    clip_norm: float = 1.0
    mixed_precision: bool = True  # bfloat16, where the hardware has it
    average_last: int = 0  # end with the mean weights of this many last epochs; 0 ends with the best on dev
    patience: int | None = None  # stop after this many evaluations without a better dev score
    cool_down: float = 0.0  # first go on for this share of the epochs so far, while the rate falls to zero
    evaluate_every: int = 1  # epochs between evaluations; each is followed by a checkpoint


@dataclass(frozen=True)
class Trainable[Batch]:
    """What to learn. The model is on its device already, and `loss` moves each batch there."""

    name: str  # starts each progress line
    model: nn.Module
    optimisers: Sequence[Optimizer]  # their learning rates are the schedule's peak
    batches: Callable[[int], Sequence[Batch]]  # an epoch's batches, from its index alone
    loss: Callable[[Batch], Tensor]  # a mean
    evaluate: Callable[[], float] | None = None  # lower is better; runs in eval mode and float32
    metric: str = "dev loss"  # what `evaluate` returns
    inputs: str = ""  # a `fingerprint` of the data, and of every option that is not in LoopOptions
    # Under torchrun: from a batch, a rank and the number of processes to that rank's part, and the part's
    # weight in the batch's mean loss (0 if it is empty). Without it, every process takes the whole batch.
    share: Callable[[Batch, int, int], tuple[Batch, float]] | None = None


@dataclass(frozen=True)
class Epoch:
    """One point of the training curves."""

    number: int  # from 1
    train_loss: float
    dev_score: float | None
    part_losses: list[float] = field(default_factory=list)  # of its successive parts, in a run of few epochs


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's and Python's generators within the block, and restore them after. Build models in one."""
    python_state = random.getstate()
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(seed)
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)


@memory_reused()
def train[Batch](
    task: Trainable[Batch], options: LoopOptions, *, checkpoint: Path | None = None
) -> list[Epoch]:
    """Train `task.model` in place, leave it in eval mode with the kept weights, and return the history.

    A run resumes from `checkpoint` if the same inputs and options made it, and ends as it would have
    without the break. The caller removes the checkpoint once the model is saved. A second run with the
    same checkpoint waits for the first.

    Under torchrun every process calls this. They split each batch, so the steps are those of one process.
    """
    with sole_run(checkpoint):
        return _train(task, options, checkpoint)


def _train[Batch](task: Trainable[Batch], options: LoopOptions, checkpoint: Path | None) -> list[Epoch]:
    run = _Run(task, options)
    if on_main(lambda: run.fingerprint) != run.fingerprint:
        raise InputError(f"{task.name}: process {rank()} has other inputs or options than the first")
    if checkpoint and (state := on_main(lambda: load_checkpoint(checkpoint, run.fingerprint))):
        run.restore(state)
        log.info("%s: resuming after epoch %d", task.name, len(run.history))
        run.progress = Progress(log, done=len(run.history) / run.epochs)
    while not run.finished():
        number = len(run.history) + 1
        with seeded(options.seed * 1_000_003 + number + (rank() << 20)):
            train_loss, part_losses = run.train_epoch(number)
        milestone = number % options.evaluate_every == 0 or number == run.epochs
        epoch = Epoch(number, train_loss, on_main(run.evaluate) if milestone else None, part_losses)
        run.record(epoch)
        if milestone:
            dev = "" if epoch.dev_score is None else f", {task.metric} {epoch.dev_score:.3f}"
            line = f"{task.name}: epoch {number} of {run.epochs}, loss {train_loss:.3f}{dev}"
            done = None if run.finished() else number / run.epochs
            run.progress.log("%s", line, done=done, at_most=options.patience is not None)
            if checkpoint and is_main():
                save_checkpoint(checkpoint, run.fingerprint, run.state())
    if run.kept:
        task.model.load_state_dict(run.kept)
    task.model.eval()
    return run.history


class _Run[Batch]:
    def __init__(self, task: Trainable[Batch], options: LoopOptions) -> None:
        self.task, self.options = task, options
        self.history: list[Epoch] = []
        self.kept: dict[str, Tensor] = {}
        self.device = next(task.model.parameters()).device
        self.bfloat16 = options.mixed_precision and has_fast_bfloat16(self.device)
        self.peak_rates = [group["lr"] for group in self._groups()]
        self.fingerprint = fingerprint(task.inputs, options, task.model, self.peak_rates)
        self.progress = Progress(log)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.task.optimisers for group in optimiser.param_groups]

    def _scores(self) -> list[float]:
        return [epoch.dev_score for epoch in self.history if epoch.dev_score is not None]

    def _stall(self) -> int | None:
        """Find the epoch after which patience ran out, if it has."""
        best, waited = math.inf, 0
        for epoch in self.history:
            if epoch.dev_score is not None:
                best, waited = (epoch.dev_score, 0) if epoch.dev_score < best else (best, waited + 1)
                if self.options.patience is not None and waited >= self.options.patience:
                    return epoch.number
        return None

    @property
    def epochs(self) -> int:
        """This is the run's length, as far as dev has shown yet."""
        stall, most = self._stall(), self.options.epochs
        return min(most, stall + math.ceil(self.options.cool_down * stall)) if stall else most

    def finished(self) -> bool:
        return len(self.history) >= self.epochs

    def _rate(self, epochs: float) -> float:
        """Return the factor on the peak rates after so many epochs."""
        schedule, most, last = self.options.schedule, self.options.epochs, self.epochs
        if last < most and (stall := self._stall()):
            return schedule(stall / most) * (last - epochs) / (last - stall)
        return schedule(epochs / most)

    def _backward(self, batch: Batch, weight: float = 1.0) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            loss = weight * self.task.loss(batch)
        loss.backward()
        return loss.detach()

    def _shared_backward(self, batch: Batch) -> Tensor:
        """Leave every process with the gradients and the loss of the whole batch."""
        share, size = self.task.share, world_size()
        part, weight = share(batch, rank(), size) if share else (batch, 1 / size)
        loss = self._backward(part, weight) if weight else torch.zeros((), device=self.device)
        gradients = []
        for parameter in self.task.model.parameters():
            if parameter.requires_grad:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                gradients.append(parameter.grad)
        add_up([loss, *gradients])
        return loss

    def train_epoch(self, number: int) -> tuple[float, list[float]]:
        task, options = self.task, self.options
        parameters = list(task.model.parameters())
        backward = self._shared_backward if world_size() > 1 else self._backward
        batches = task.batches(number - 1)
        total = torch.zeros((), device=self.device)  # summed there, so that a GPU is not waited for
        parts = min(CURVE_POINTS // options.epochs, len(batches))
        totals = {(part + 1) * len(batches) // parts: total for part in range(parts)} if parts > 1 else {}
        task.model.train()
        for index, batch in enumerate(batches):
            factor = self._rate(number - 1 + (index + 0.5) / len(batches))
            for group, peak in zip(self._groups(), self.peak_rates, strict=True):
                group["lr"] = peak * factor
            total += backward(batch)
            if index + 1 in totals:
                totals[index + 1] = total.clone()
            nn.utils.clip_grad_norm_(parameters, options.clip_norm, foreach=True)
            for optimiser in task.optimisers:
                optimiser.step()
                optimiser.zero_grad()
            if self.progress.is_due():
                place = f"epoch {number} of {self.epochs}, batch {index + 1} of {len(batches)}"
                line = f"{task.name}: {place}, loss {total / (index + 1):.3f}"
                done = (number - 1 + (index + 1) / len(batches)) / self.epochs
                self.progress.log("%s", line, done=done, at_most=options.patience is not None)
        if not math.isfinite(mean := total.item() / len(batches)):
            raise InputError(
                f"{task.name}: the loss became {mean} in epoch {number}; lower the learning rate"
            )
        sums = [(0, 0.0), *((done, value.item()) for done, value in totals.items())]
        return mean, [(b - a) / (j - i) for (i, a), (j, b) in pairwise(sums)]

    @torch.no_grad()
    def evaluate(self) -> float | None:
        self.task.model.eval()
        return self.task.evaluate() if self.task.evaluate else None

    def record(self, epoch: Epoch) -> None:
        weights = self.task.model.state_dict()
        if self.options.average_last:
            count = epoch.number - max(self.epochs - self.options.average_last, 0)
            if count >= 1:
                self.kept = {
                    name: self.kept[name].to(value).lerp(value, 1 / count)
                    if count > 1 and value.is_floating_point()
                    else value.clone()
                    for name, value in weights.items()
                }
        elif epoch.dev_score is not None and epoch.dev_score <= min(self._scores(), default=math.inf):
            self.kept = {name: value.clone() for name, value in weights.items()}
        self.history.append(epoch)

    def state(self) -> dict[str, Any]:
        return {
            "model": self.task.model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.task.optimisers],
            "kept": self.kept,
            "history": [asdict(epoch) for epoch in self.history],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.task.model.load_state_dict(state["model"])
        for optimiser, saved in zip(self.task.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.kept = state["kept"]
        self.history = [Epoch(**epoch) for epoch in state["history"]]
