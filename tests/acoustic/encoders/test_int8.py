import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from plm.acoustic.encoders import blocks, int8, kernels, short_sums
from plm.acoustic.encoders.stack import has_int8
from tests.acoustic.encoders.tiny import distance
from tests.skips import excuse

CPU = torch.device("cpu")
HELD_TO_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


@pytest.fixture(params=["oneDNN", "short sums"])
def products(request, monkeypatch):
    if not has_int8(CPU) or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        excuse("needs an x86 CPU with AVX2")
    monkeypatch.setattr(short_sums, "IS_FASTEST", request.param == "short sums")


def test_no_sum_overflows(products):
    """Inputs that match a row of weights make the largest sums. Lone values mix into flat rows."""
    torch.manual_seed(0)
    lone = torch.eye(192)
    weights = torch.cat([torch.randn(64, 192), lone, torch.ones(64, 192), (lone + lone.roll(1, 0))[:64]])
    x = torch.cat([weights, -weights[:5]]).numpy()
    matrix = int8._Matrix([blocks.Dense(weights.clone(), None)])
    inputs, rounded = (
        kernels.Rounded(np.empty(like.shape, kind), np.empty(len(like), np.float32), matrix.is_short)
        for like, kind in ((x, np.uint8), (weights, np.int8))
    )
    kernels.round_rows(x, np.empty(192, np.float32), inputs)
    kernels.round_weights(weights.numpy().copy(), rounded, np.empty(len(weights), np.float32))
    product = matrix(len(x), kernels.round_rows, x)
    expected = (inputs.values.astype(np.int64) - kernels.ZERO) @ rounded.values.astype(np.int64).T
    np.testing.assert_array_equal(product.sums[: len(x)] - product.offset, expected)


def test_no_sum_overflows_with_avx2_alone(products):
    if not short_sums.IS_FASTEST:  # one run covers both kinds of product
        test = f"{__file__}::test_no_sum_overflows"
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", test], env=os.environ | HELD_TO_AVX2, check=True
        )


def test_a_huge_channel_leaves_precision_for_the_others(products):
    torch.manual_seed(0)
    weights, bias, x = torch.randn(64, 768) / 28, torch.randn(64), torch.randn(50, 768)
    x[:, 5], weights[:, 5] = 100, 0  # with plain rounding, the error would be 0.23
    found = int8.quantized(blocks.Dense(weights.clone(), bias))(x)
    assert distance(found, x @ weights.T + bias) < 0.1


@pytest.mark.parametrize("activation", ["gelu", "silu"])
def test_activations_hold_over_a_wide_range(activation):
    """A flat row mixes into one value, 64 times as large, so its step shows the activation unrounded."""
    x = np.concatenate([np.linspace(-8, 8, 161), [-1e6, -99, 99, 1e6]]).astype(np.float32)
    ones, out = np.ones(64, np.float32), kernels.Rounded(np.empty((len(x), 64), np.uint8), x.copy(), False)
    product = kernels.Product(np.outer(x, ones), np.ones_like(x), 0 * ones, ones, 0 * ones)
    kernels.round_activated(product, int8._CURVES[activation], ones.copy(), out)
    found = out.steps * (out.values[:, 0].astype(int) - kernels.ZERO) / 64
    expected = getattr(torch.nn.functional, activation)(torch.from_numpy(x))
    np.testing.assert_allclose(found, expected, atol=4e-4, rtol=1e-4)


@pytest.mark.parametrize("distances", [None, torch.linspace(-1, 1, 5 * 32).sin().view(5, 32)])
def test_attention_in_bfloat16_is_close(products, monkeypatch, distances):
    """CPUs with bfloat16 take this path, and others can emulate it."""
    monkeypatch.setattr(int8, "has_fast_bfloat16", lambda _: True)
    torch.manual_seed(0)
    layers = [blocks.Dense(torch.randn(64, 64) / 8, torch.randn(64)) for _ in range(4)]
    block = blocks.Attention(
        blocks.Norm(torch.ones(64), torch.zeros(64), 1e-5), layers[:3], layers[3], 2, distances, 3
    )
    x, batch = (
        torch.randn(30, 64),
        blocks.Batch([20, 10], CPU, torch.randn(30) if distances is None else None),
    )
    expected = block(x, batch)
    assert distance(int8.quantized(block)(x, batch), expected) < 0.03
