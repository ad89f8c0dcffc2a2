import pytest
import torch

from plm.training.loop import seeded
from plm.training.muon import Muon


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon to compare with")
def test_steps_match_torchs_muon():
    with seeded(0):
        ours = [torch.randn(shape) / 10 for shape in [(16, 32), (32, 16), (16, 32), (8, 8)]]
        theirs, start = [matrix.clone() for matrix in ours], [matrix.clone() for matrix in ours]
        optimisers = [
            Muon(ours, lr=0.1, weight_decay=0.5),
            torch.optim.Muon(theirs, lr=0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
        ]
        for _ in range(4):
            for one, other in zip(ours, theirs, strict=True):
                one.grad = torch.randn_like(one)
                other.grad = one.grad.clone()
            for optimiser in optimisers:
                optimiser.step()
    for one, other, first in zip(ours, theirs, start, strict=True):
        assert (one - other).norm() < 0.05 * (other - first).norm()  # bfloat16 rounds differently
