import pytest
import torch

from plm.acoustic.quick_head import QuickHead
from plm.text.tokens import Tokens


@pytest.mark.parametrize("seed", range(5))
def test_the_blank_leads_before_training_so_that_no_other_token_takes_its_place(seed):
    tokens = Tokens(("<blk>", "|", *"abcdefgh"), 0, 1)
    frames = torch.randn(200, 16, generator=torch.Generator().manual_seed(seed))
    (posteriors,) = QuickHead(16, tokens, seed).posteriors([frames])
    assert (posteriors.argmax(1) == tokens.blank).mean() > 0.95
