import numpy as np
import pytest

from plm.lm import quantized
from plm.lm.quantized import advance, copy_state, new_states, quantize
from plm.lm.simd import quick_exp
from tests.search.toys import lstm_logps, random_lstm


@pytest.mark.parametrize("count", range(13))
def test_no_hidden_values_make_a_sum_overflow(count):
    """Weights of one size lose nothing in rounding, and inputs that match them make the largest sums."""
    rng = np.random.default_rng(count)
    signs = np.vstack([np.ones(128), -np.ones(128), rng.choice([-1, 1], (98, 128))])
    packed, scale = quantized._round(signs)
    hidden = (quantized._ZERO + quantized._LEVELS * signs[:12]).astype(np.uint8)
    inputs, sums = hidden.reshape(2, 6, 2, 64).transpose(0, 2, 1, 3).copy(), np.zeros((12, 128), np.float32)
    quantized._multiply(packed, inputs, count, sums)
    size = round(1 / (scale[0] * quantized._LEVELS))
    assert np.array_equal(sums[:count, :100], signs[:count] @ signs.T * size * quantized._LEVELS)
    assert not sums[count:].any()


def test_tanh():
    for x in np.linspace(-9, 9, 999, dtype=np.float32):
        assert quantized._tanh(x) == pytest.approx(np.tanh(x), abs=5e-5)
        assert abs(quantized._tanh(x)) <= 1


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


def test_shared_products_change_no_result():
    """Slots are read many times, overwritten, stepped in place and copied. Each step is then made afresh."""
    rng = np.random.default_rng(0)
    lstm, slots = quantize(random_lstm("abcde", rng, units=64)), 120
    states = new_states(lstm, slots)
    states.hidden[1:] = rng.integers(1, 128, states.hidden[1:].shape)
    for _ in range(60):
        order, count = rng.permutation(slots), rng.integers(1, 50)
        targets, sources = order[:count], rng.choice(order[count:][: rng.integers(1, 60)], count)
        steps = np.stack([sources, rng.integers(0, 7, count), targets], axis=1).astype(np.int32)
        steps[::5, 0] = steps[::5, 2]
        hidden, cell = states.hidden.copy(), states.cell.copy()
        advance(lstm, states, steps)
        for old, symbol, new in steps:
            fresh = new_states(lstm, 2)
            fresh.hidden[0], fresh.cell[0] = hidden[old], cell[old]
            advance(lstm, fresh, np.array([[0, symbol, 1]], np.int32))
            assert np.array_equal(states.cell[new], fresh.cell[1])
            assert np.array_equal(states.logp[new], fresh.logp[1])
        copy_state(states, order[-1], sources[0])
