"""Training on a GPU, against the CPU. This file is also the program that torchrun runs."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from plm.acoustic.encoders import open_encoder
from plm.acoustic.features import read_cuts
from plm.acoustic.frame_store import stored_frames
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.training import train_acoustic_model
from plm.tasks.torchrun import rank, world_size
from plm.training import distributed
from plm.training.device import best_device
from plm.training.loop import LoopOptions, Trainable, seeded, train
from tests.acoustic.conftest import tones  # noqa: F401  (a fixture)
from tests.acoustic.joined import joined  # noqa: F401  (a fixture)
from tests.skips import excuse

# ruff: noqa: F811


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if not torch.cuda.is_available():
        excuse("no GPU")


@pytest.mark.parametrize("rate", [0, 0.001], ids=["frozen", "fine-tuned"])
def test_a_model_that_a_gpu_trained_hears_the_same_on_a_cpu(joined, tmp_path, monkeypatch, rate):
    history = train_acoustic_model(*joined.speech, tmp_path / "m", replace(joined.options, encoder_rate=rate))
    assert history[-1].dev_score < 10 < history[0].dev_score
    model, cuts = load_acoustic_model(tmp_path / "m"), read_cuts(joined.dev)[0]
    assert model.network.mean.is_cuda
    on_gpu = dict(model.cut_posteriors(cuts))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for key, output in load_acoustic_model(tmp_path / "m").cut_posteriors(cuts):
        assert np.abs(np.exp(output) - np.exp(on_gpu[key])).mean() < 0.01


def test_stored_frames_stay_on_the_gpu(joined, tmp_path):
    encoders = JoinedEncoders([open_encoder(joined.options.encoders[0])], coarse=True)
    [stored] = stored_frames(tmp_path, encoders, read_cuts(joined.dev)[0][:1])
    first = stored.load(best_device())
    next(tmp_path.glob("*/*")).unlink()
    assert first.is_cuda
    assert torch.equal(stored.load(best_device()), first)


def fitted(device):
    with seeded(0):
        model, rows = torch.nn.Linear(3, 1).to(device), torch.randn(8, 4).to(device)
    task = Trainable(
        "toy",
        model,
        [torch.optim.SGD(model.parameters(), lr=0.1)],
        lambda _: rows.split([5, 2, 1]),
        lambda batch: (model(batch[:, :3]) - batch[:, 3:]).square().mean(),
        share=lambda batch, rank, size: (batch[rank::size], len(batch[rank::size]) / len(batch)),
    )
    train(task, LoopOptions(3, mixed_precision=False))
    return model.weight.detach().cpu()


def work(folder):
    total = torch.full((3,), rank() + 1.0, device=best_device())
    distributed.add_up([total])
    assert torch.distributed.get_backend() == "nccl"
    assert total.tolist() == [world_size() * (world_size() + 1) / 2] * 3
    assert distributed.on_main(rank) == 0
    torch.save(fitted(best_device()), folder / f"weights{rank()}")


@pytest.mark.parametrize("processes", [1, 2])
def test_processes_that_talk_through_nccl_take_the_steps_of_one(tmp_path, processes):
    if torch.cuda.device_count() < processes:
        excuse(f"fewer than {processes} GPUs")
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command += ["--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    path = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path, "NCCL_SOCKET_IFNAME": "lo"}
    done = subprocess.run([*command, __file__, tmp_path], env=environment, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    for number in range(processes):
        torch.testing.assert_close(
            torch.load(tmp_path / f"weights{number}"), fitted("cpu"), atol=1e-4, rtol=0
        )


if __name__ == "__main__":
    work(Path(sys.argv[1]))
