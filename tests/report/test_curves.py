from types import SimpleNamespace

import numpy as np
import pytest
import torch

from plm.lattice.archive import write_lattices
from plm.lattice.lattice import ACOUSTIC, EPSILON, WORD_LM, Label, Lattice
from plm.lattice.weights import Weights, reweigh
from plm.pipeline.settings import Settings
from plm.recipe.stages.report import weight_curve
from plm.report.training import training_charts
from plm.training.loop import LoopOptions, Trainable, train


def test_the_word_changes_at_the_weight_worked_by_hand(tmp_path):
    """`a` scores -2w and `b` -0.7 - w, so `b` wins above 0.7. The other utterance has no lattice."""
    zeros, scores = np.zeros(2, np.int32), {ACOUSTIC: np.float32([0, -0.7]), WORD_LM: np.float32([-2, -1])}
    labels, times = [EPSILON, Label("a"), Label("b")], np.zeros(2, np.float32)
    lattice = Lattice(labels, zeros, zeros + 1, np.int32([1, 2]), times, times + 1, scores, np.zeros(2))
    write_lattices(tmp_path / "dev", [("one", reweigh(lattice, Weights()))])
    Settings(Weights()).write(tmp_path / "settings")
    system = SimpleNamespace(settings=tmp_path / "settings", lattices=tmp_path.joinpath, label="fused")
    curve = weight_curve(system, {"one": ["b"], "two": ["c"]})
    assert curve.ringed == (1.0, 50.0) and len(curve.points) == 9
    assert all(rate == (50 if weight > 0.7 else 100) for weight, rate in curve.points)


def test_a_run_of_one_epoch_has_a_curve():
    model = torch.nn.Linear(1, 1)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    task = Trainable(
        "toy", model, [optimiser], lambda _: range(48), lambda batch: 0 * model.bias.sum() + batch
    )
    history = [vars(epoch) for epoch in train(task, LoopOptions(epochs=1))]
    (chart,) = training_charts("toy", {"": history}, "loss", "score")
    assert np.array(chart.series[0].points) == pytest.approx(
        np.array([((n + 1) / 24, 2 * n + 0.5) for n in range(24)])
    )
