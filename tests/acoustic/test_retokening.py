"""A trained model under other tokens."""

import numpy as np
import pytest

from plm.acoustic.model import AcousticModel
from plm.acoustic.network import Network
from plm.acoustic.options import FeatureOptions, NetworkOptions
from plm.acoustic.retokening import with_tokens
from plm.text.tokens import BLANK, Tokens


def test_old_tokens_keep_their_odds_and_a_new_one_follows_its_like():
    old, new = (
        Tokens.from_symbols([BLANK, *symbols]) for symbols in (["a", "k", "s"], ["s", "a\u0301", "a"])
    )
    network = Network(24, len(old), NetworkOptions(width=16, coarse_blocks=1)).eval()
    model = AcousticModel(network, old, FeatureOptions(8000, 24))
    sound = [("u", np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32))]
    [(_, before)] = model.posteriors(sound)
    [(_, after)] = with_tokens(model, new).posteriors(sound)
    odds = (before - before[:, :1])[:, [0, 3, 1, 1]] - [0, 0, 3, 0]
    assert after - after[:, :1] == pytest.approx(odds, abs=0.01)
