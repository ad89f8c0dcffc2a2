import random
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from plm.errors import InputError
from plm.training.checkpoint import fingerprint, load_checkpoint, save_checkpoint
from plm.training.loop import LoopOptions, Trainable, seeded, train
from plm.training.muon import Muon
from plm.training.schedules import Trapezoid
from tests.faults import room_for

CONSTANT = Trapezoid(warmup=0, decay=0)


class Killed(Exception):
    pass


def noisy_task(inputs="data", die_in=None, visited=None):
    with seeded(1):
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 4))
        x = torch.randn(32, 4)

    def batches(epoch):
        if epoch == die_in:
            raise Killed
        if visited is not None:
            visited.append(epoch)
        return x.split(8)

    vectors = [p for p in model.parameters() if p.dim() == 1]
    optimisers = [Muon([model[0].weight, model[3].weight], lr=0.05), torch.optim.AdamW(vectors, 0.05)]
    return Trainable(
        "test",
        model,
        optimisers,
        batches,
        lambda batch: (model(batch + random.random()) - batch).square().mean(),
        lambda: (model(x) - x).square().mean().item(),
        inputs=inputs,
    )


def sliding_task(slope=1.0, best=None):
    """One weight, which starts at 0 and falls by the learning rate times the slope in each of two steps."""
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    evaluate = None if best is None else lambda: abs(model.weight.item() - best)
    optimiser = torch.optim.SGD(model.parameters(), lr=1.0)
    return Trainable(
        "test", model, [optimiser], lambda _: [0, 0], lambda _: slope * model.weight.sum(), evaluate
    )


@pytest.mark.parametrize("average_last", [0, 4])
def test_a_killed_run_ends_like_an_unbroken_one(tmp_path, average_last):
    options, checkpoint = LoopOptions(6, average_last=average_last), tmp_path / "checkpoint"
    whole, visited = noisy_task(), []
    history = train(whole, options)
    with pytest.raises(Killed):
        train(noisy_task(die_in=4), options, checkpoint=checkpoint)
    resumed = noisy_task(visited=visited)
    assert train(resumed, options, checkpoint=checkpoint) == history
    assert visited == [4, 5]
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("change", ["inputs", "options", "cut short", "not a checkpoint"])
def test_a_checkpoint_that_does_not_fit_is_not_resumed(tmp_path, change):
    options, checkpoint, visited = LoopOptions(2), tmp_path / "checkpoint", []
    train(noisy_task(), options, checkpoint=checkpoint)
    if change in ("cut short", "not a checkpoint"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100] if change == "cut short" else b"hello")
    task = noisy_task("other data" if change == "inputs" else "data", visited=visited)
    train(task, replace(options, seed=int(change == "options")), checkpoint=checkpoint)
    assert visited == [0, 1]


@pytest.mark.parametrize(
    ("slope", "options", "expected"),
    [
        (0.5, LoopOptions(3, schedule=CONSTANT), -3),
        (50, LoopOptions(3, schedule=CONSTANT), -6),  # clipped
        (1, LoopOptions(4, schedule=CONSTANT, average_last=3), -(4 + 6 + 8) / 3),
        (1, LoopOptions(2, schedule=Trapezoid(0.25, 0.5)), -(0.5 + 1 + 0.75 + 0.25)),
    ],
)
def test_steps_match_a_hand_calculation(slope, options, expected):
    task = sliding_task(slope)
    train(task, options)
    assert task.model.weight.item() == pytest.approx(expected, abs=1e-4)


def test_early_stopping_keeps_the_best_weights():
    task = sliding_task(best=-4)
    history = train(task, LoopOptions(20, schedule=CONSTANT, patience=2))
    assert [epoch.dev_score for epoch in history] == pytest.approx([2, 0, 2, 4], abs=1e-4)
    assert task.model.weight.item() == pytest.approx(-4, abs=1e-4)


def test_a_run_that_stalls_cools_down_before_it_stops(tmp_path):
    """Dev stalls after four epochs. The rate then falls over two more: 7/8, 5/8, 3/8 and 1/8."""
    options = LoopOptions(20, schedule=CONSTANT, patience=2, cool_down=0.5, average_last=1)
    for _ in ("whole", "resumed"):
        task = sliding_task(best=-4)
        assert len(train(task, options, checkpoint=tmp_path / "checkpoint")) == 6
        assert task.model.weight.item() == pytest.approx(-8 - 2, abs=1e-4)


def test_a_diverging_run_is_refused():
    with pytest.raises(InputError, match="lower the learning rate"):
        train(sliding_task(float("nan")), LoopOptions(2))


def test_the_callers_generators_are_left_alone():
    before = random.getstate(), torch.get_rng_state()
    train(noisy_task(), LoopOptions(1))
    assert random.getstate() == before[0]
    assert torch.equal(torch.get_rng_state(), before[1])


def test_fingerprints_see_all_of_a_large_array():
    first, second = np.zeros(5000), np.zeros(5000)
    second[2500] = 1
    assert fingerprint(first) == fingerprint(first.copy()) != fingerprint(second)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    options, checkpoint, visited = LoopOptions(3), tmp_path / "checkpoint", []
    with pytest.raises(Killed):
        train(noisy_task(die_in=1), options, checkpoint=checkpoint)
    with pytest.raises(OSError, match=r"make room.*/checkpoint'"), room_for(2000):
        train(noisy_task(), options, checkpoint=checkpoint)
    train(noisy_task(visited=visited), options, checkpoint=checkpoint)
    assert visited == [1, 2] and list(tmp_path.iterdir()) == [checkpoint]


def test_a_second_run_waits_and_then_has_nothing_left_to_do(tmp_path, caplog):
    options, checkpoint, visited, first = LoopOptions(2), tmp_path / "checkpoint", [], noisy_task()
    task = noisy_task(visited=visited)
    second = threading.Thread(target=train, args=(task, options), kwargs={"checkpoint": checkpoint})

    def batches(epoch):
        if not epoch:
            second.start()
        while second.is_alive() and "Waiting for another run" not in caplog.text:
            second.join(0.01)
        return first.batches(epoch)

    train(replace(first, batches=batches), options, checkpoint=checkpoint)
    second.join()
    assert not visited
    torch.testing.assert_close(task.model.state_dict(), first.model.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_with_a_changed_byte_is_never_taken_for_sound(tmp_path):
    path, state, rng = tmp_path / "checkpoint", {"weights": torch.arange(200.0), "epoch": 3}, random.Random(0)
    save_checkpoint(path, "run", state)
    whole = path.read_bytes()
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        if found := load_checkpoint(path, "run"):
            torch.testing.assert_close(found, state, rtol=0, atol=0)
