from fractions import Fraction

import numpy as np
import pytest
import torch
from lhotse.augmentation.resample import resample as lhotse_resample

from plm.audio.resampling import read_resampled, resample, resample_blocks

RATES = (8000, 11025, 22050, 44100, 48000, 96000)
RATIOS = [Fraction(wanted, rate) for rate in RATES for wanted in (8000, 16000)]


@pytest.mark.parametrize("ratio", [*RATIOS, Fraction(10, 9), Fraction(10, 11), Fraction(48), Fraction(1, 96)])
def test_the_filter_is_lhotses(ratio):
    for count in (1, 50, 9001):
        samples = np.random.default_rng(count).normal(0, 0.2, count).astype(np.float32)
        expected = lhotse_resample(torch.from_numpy(samples).double(), ratio.denominator, ratio.numerator)
        np.testing.assert_allclose(resample(samples, ratio), expected, atol=1e-6)


def test_blocks_of_any_size_give_the_same_samples():
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 0.2, (2, 400_000)).astype(np.float32)
    blocks = np.split(samples, np.sort(rng.integers(400_000, size=30)), axis=1)
    found = np.concatenate(list(resample_blocks(blocks, 2, 11025, 16000)), axis=1)
    np.testing.assert_allclose(found, resample(samples, Fraction(16000, 11025)), atol=1e-6)


@pytest.mark.parametrize("rate", [16001, 22051, 44056])
def test_an_odd_rate_has_not_drifted_after_ten_hours(rate):
    def tone(first, last, rate=rate):
        return np.sin(2 * np.pi * 440 * np.arange(first, last) / rate).astype(np.float32)

    first = 10 * 3600 * 16000
    found = read_resampled(tone, Fraction(16000, rate), first, first + 1000)
    np.testing.assert_allclose(found, tone(first, first + 1000, 16000), atol=2e-3)
