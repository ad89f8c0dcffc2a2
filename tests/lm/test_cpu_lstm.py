import pytest
import torch

from plm.lm.cpu_lstm import wide_lstm


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_outputs_and_gradients_are_those_of_torchs_layer(bfloat16, tolerance):
    torch.manual_seed(0)
    layer, inputs, direction = torch.nn.LSTM(8, 64), torch.randn(7, 3, 8), torch.randn(7, 3, 64)
    layer.bias_hh_l0.data.zero_()
    arguments = [inputs.requires_grad_(), layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0]
    expected = layer(inputs)[0]
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        found = wide_lstm(*arguments).float()
    ours, theirs = ([x, *torch.autograd.grad((x * direction).sum(), arguments)] for x in (found, expected))
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).abs().max() < tolerance * b.abs().max()
