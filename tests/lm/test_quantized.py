import os
import subprocess
import sys

import numpy as np
import pytest

from plm.lm.quantized import advance, new_states, quantize
from plm.lm.simd import multiply, pack, quick_exp
from tests.search.toys import lstm_logps, random_lstm


@pytest.mark.parametrize("count", range(9))
def test_products_are_exact(count):
    rng = np.random.default_rng(count)
    matrix = rng.choice([-127, -3, 0, 50, 127], (100, 128)).astype(np.int8)
    inputs = rng.choice([0, 1, 128, 255], (8, 128)).astype(np.uint8)
    sums = np.zeros((8, 128), np.int32)
    multiply(pack(matrix), inputs, count, sums)
    assert np.array_equal(sums[:count, :100], inputs[:count].astype(int) @ matrix.T)
    assert not sums[count:].any()


def test_products_are_exact_on_a_processor_without_vnni():
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_products_are_exact"]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    assert subprocess.run(command, env=environment, capture_output=True).returncode == 0


def test_quick_exp():
    for x in np.linspace(-79, 79, 999, dtype=np.float32):
        assert quick_exp(x) == pytest.approx(np.exp(float(x)), rel=1e-5)


def test_follows_the_float_model_whatever_the_batch():
    rng = np.random.default_rng(0)
    weights = random_lstm("abcde", rng, units=128)
    weights.hidden_weight[:] *= 0.3
    lstm, sentences = quantize(weights), rng.integers(1, 7, (17, 20))
    inputs = np.pad(sentences, ((0, 0), (1, 0)))
    slots = np.pad(np.arange(1, sentences.size + 1).reshape(sentences.shape), ((0, 0), (1, 0)))
    together, alone = (new_states(lstm, sentences.size + 1) for _ in range(2))
    for t in range(sentences.shape[1]):
        steps = np.stack([slots[:, t], inputs[:, t], slots[:, t + 1]], axis=1).astype(np.int32)
        advance(lstm, together, steps)
        for row in range(len(steps)):
            advance(lstm, alone, steps[row : row + 1])
    assert np.array_equal(together.logp, alone.logp)
    expected = [lstm_logps(weights, [weights.symbols[i] for i in sentence]) for sentence in sentences]
    assert together.logp[slots[:, 1:], sentences] == pytest.approx(np.array(expected), abs=0.06)
