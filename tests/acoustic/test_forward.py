import numpy as np
import pytest
import torch

from plm.acoustic import forward
from plm.acoustic.network import Network, subtract_mean
from plm.acoustic.options import NetworkOptions
from plm.training.loop import seeded


@pytest.fixture(params=[(3, 0, False, False), (3, 4, True, False), (7, 4, False, False), (5, 0, False, True)])
def network(request):
    kernel, channels, conformer, coarse = request.param
    with seeded(0):
        options = NetworkOptions(32, 1, 2, kernel, channels, conformer)
        network = Network(18, 5, options, encoded=8, coarse=coarse).eval()
        for parameter in network.parameters():
            torch.nn.init.normal_(parameter, std=0.25)  # so that distant frames count
    return network


def utterances(*lengths, step=2):
    rng = np.random.default_rng(0)
    encoded = [torch.tensor(rng.normal(size=(-(-length // step), 8))).bfloat16() for length in lengths]
    return [
        (str(n), rng.normal(size=(length, 18)).astype(np.float16), encoded[n])
        for n, length in enumerate(lengths)
    ]


def test_outputs_do_not_depend_on_batch_mates(network):
    batch = utterances(37, 1, 0, 128, 2, 3, 124, 50, step=network.encoded_stride)
    together = dict(forward.log_posteriors(network, batch))
    for key, features, encoded in batch:
        [(_, alone)] = forward.log_posteriors(network, [(key, features, encoded)])
        assert alone.shape == ((len(features) + 1) // 2, 5)
        np.testing.assert_allclose(together[key], alone, atol=1e-4)
        np.testing.assert_allclose(np.exp(alone).sum(axis=1), 1, atol=1e-5)


def test_cutting_a_long_utterance_changes_nothing(network, monkeypatch):
    [(_, whole)] = forward.log_posteriors(network, utterances(901, step=network.encoded_stride))
    monkeypatch.setattr(forward, "BATCH_FRAMES", 64)
    [(_, joined)] = forward.log_posteriors(network, utterances(901, step=network.encoded_stride))
    np.testing.assert_allclose(joined, whole, atol=1e-4)


def test_volume_does_not_matter():
    [(_, features, _)] = utterances(20)
    np.testing.assert_allclose(subtract_mean(features + np.float32(6)), subtract_mean(features), atol=0.005)
