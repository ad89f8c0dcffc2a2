"""Two real torchrun processes against one. This file is also the program that they run."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from plm.cli.main import main
from plm.errors import InputError
from plm.lm.folder import LmFolder
from plm.tasks.torchrun import is_main, rank, world_size
from plm.training.distributed import on_main
from plm.training.loop import LoopOptions, Trainable, seeded, train
from tests.recipe.conftest import toy_recipe  # noqa: F401  (a fixture)
from tests.skips import excuse

OPTIONS = LoopOptions(epochs=4, mixed_precision=False, clip_norm=0.5)


def regression(seen, stop_at=None):
    """Batches of 5, 2 and 1 rows: split unevenly, evenly, and with nothing for the second process."""
    with seeded(0):
        model, rows = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(4, 1)), torch.randn(8, 4)

    def batches(epoch):
        if epoch == stop_at:
            raise KeyboardInterrupt
        return rows.roll(epoch, 0).split([5, 2, 1])

    def loss(batch):
        seen.append(len(batch))
        return (model(batch[:, :3]) - batch[:, 3:]).square().mean()

    def evaluate():
        assert is_main()
        return (model(rows[:, :3]) - rows[:, 3:]).square().mean().item()

    def share(batch, rank, size):
        return batch[rank::size], len(batch[rank::size]) / len(batch)

    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)  # unlike Adam, it feels the scale
    return Trainable("toy", model, [optimiser], batches, loss, evaluate, share=share)


def outcome(task, **arguments):
    history = train(task, OPTIONS, **arguments)
    return task.model.state_dict(), [[epoch.train_loss, epoch.dev_score] for epoch in history]


def refuse():
    raise InputError("only the first process looked")


def run_in_float32(commands):
    with patch("torch.cpu._is_avx512_bf16_supported", return_value=False):
        for command in commands:
            assert main(command) == 0


def lm_commands(exp, out):
    """So few passes call for no dropout."""
    lexicon, text, bible = (
        str(exp / x) for x in ("lang/lexicon.txt", "text/transcripts.txt", "text/bible.txt")
    )
    options = ["--units", "64", "--passes", "8", "--phone-order", "3"]
    languages = ["--language", "a", lexicon, text, "--language", "b", lexicon, bible]
    return [
        ["lm", "train", text, "--lexicon", lexicon, "--out", str(out / "one"), *options],
        ["lm", "multilingual", *languages, "--out", str(out / "several"), *options],
    ]


def work(folder):
    seen, resumed, checkpoint = [], [], folder / f"checkpoint{rank()}"
    results = {"split": outcome(regression(seen)), "whole": outcome(replace(regression([]), share=None))}
    with pytest.raises(KeyboardInterrupt):
        train(regression([], stop_at=3), OPTIONS, checkpoint=checkpoint)
    results["resumed"] = outcome(regression(resumed), checkpoint=checkpoint)
    with pytest.raises(InputError, match="only the first"):
        on_main(refuse)
    torch.save((results, seen, resumed), folder / f"result{rank()}")
    run_in_float32(json.loads((folder / "commands.json").read_text()))


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", *map(str, arguments)]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": ""}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def two(tmp_path_factory, toy_recipe):  # noqa: F811
    """One launch for every test, since most of its time goes to importing torch."""
    folder = tmp_path_factory.mktemp("torchrun")
    recipe = ["--recipe", str(toy_recipe), "--exp-dir", str(folder / "exp"), "--nj", "1"]
    recipe += ["--set", "lexicon.method=letters", "--set", "acoustic.max_epochs=4"]
    with pytest.MonkeyPatch.context() as changed:
        changed.setenv("K2_PYTHON", str(folder / "absent"))
        assert main(["stage", "data", *recipe]) == main(["stage", "lexicon", *recipe]) == 0
    commands = (
        [["stage", "acoustic", *recipe]] * 2
        + [["stage", "lm", *recipe]]
        + lm_commands(folder / "exp", folder)
    )
    (folder / "commands.json").write_text(json.dumps(commands))
    return folder, torchrun(__file__, folder)


def test_two_processes_take_the_steps_of_one(two):
    folder, _ = two
    alone = outcome(regression([]))
    for process, sizes in enumerate(([3, 1, 1], [2, 1])):
        results, seen, resumed = torch.load(folder / f"result{process}")
        assert (seen, resumed) == (sizes * 4, sizes)
        for result in results.values():
            torch.testing.assert_close(result, alone, rtol=1e-5, atol=1e-6)
    assert [path.name for path in folder.glob("checkpoint*")] == ["checkpoint0"]


def test_a_stage_trains_together_and_does_the_rest_once(two):
    folder, log = two
    history = json.loads((folder / "exp/acoustic/model.json").read_text())["training"]["history"]
    assert history[-1]["train_loss"] < history[0]["train_loss"] / 2
    for line in ("acoustic model: epoch 4 of 4", "posteriors/test", "ran 0, skipped 5", "lm/bible/models"):
        assert log.count(line) == 1


def test_language_models_come_out_as_from_one_process(two, tmp_path):
    if torch.cuda.is_available():
        excuse("the two processes ran on the CPU")
    folder, _ = two
    run_in_float32(lm_commands(folder / "exp", tmp_path))
    for name in ("one", "several/b"):
        shared, alone = (LmFolder(place / name).lstm() for place in (folder, tmp_path))
        for array in ("embedding", "hidden_weight", "output_weight", "output_bias"):
            np.testing.assert_allclose(getattr(shared, array), getattr(alone, array), atol=1e-4)


def test_a_rank_that_torchrun_did_not_set_is_ignored(monkeypatch):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "8")
    assert (is_main(), world_size(), on_main(lambda: "done")) == (True, 1, "done")


if __name__ == "__main__":
    work(Path(sys.argv[1]))
