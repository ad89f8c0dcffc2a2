import numpy as np
import pytest

from plm.audio.sound import Sound
from tests.audio.making import hiss, voice

RATE = 44100
A, B = voice(6, RATE, 1), voice(6, RATE, 2)
NOISE = [hiss(len(A), 0.002, seed) for seed in range(2)]
HUM = 0.3 * np.sin(2 * np.pi * 50 * np.arange(len(A)) / RATE) + 0.2


def mix(*channels):
    sound = Sound.of_samples("test", np.array(channels, np.float32), RATE, range(len(channels)))
    mixed = np.concatenate(list(sound.stream(RATE)))
    np.testing.assert_array_equal(
        sound.stretch(1.26, 3.1, RATE), mixed[round(1.26 * RATE) : round(3.1 * RATE)]
    )
    return mixed


def gains(mixed, source):
    """Return how much of `source` each half second holds."""
    mixed, source = (samples.reshape(-1, RATE // 2)[:-1] for samples in (mixed, source))
    return abs((mixed * source).sum(axis=1) / (source**2).sum(axis=1))


@pytest.mark.parametrize(
    "channels",
    [(A, A), (A + NOISE[0], 0.6 * np.roll(A, 3) + NOISE[1]), (A, 0 * A), (A + B / 2, A / 2 + B), NOISE],
)
def test_ordinary_stereo_is_the_plain_mean(channels):
    np.testing.assert_array_equal(mix(*channels), np.array(channels, np.float32).mean(axis=0))


@pytest.mark.parametrize(
    ("channels", "gain"),
    [
        ((A, -A), 1),
        ((A + NOISE[0] * 10, NOISE[1] * 10 - A), 1),
        ((A + HUM, HUM - A), 1),
        ((A, np.where(np.arange(len(A)) < 2.5 * RATE, A, -A)), 1),
        ((A, -A / 2), 0.75),
        ((0 * A, A, -A), 2 / 3),
        ((B, B, 0 * A, 0 * A, A, -A), 1 / 3),
        ((A, -A, -A, A), 1),
    ],
)
def test_opposite_channels_do_not_cancel(channels, gain):
    assert gains(mix(*channels), A) == pytest.approx(gain, rel=0.2)


@pytest.mark.parametrize("milliseconds", [0.7, 2, 10, 20])
def test_a_delayed_copy_takes_out_no_frequency(milliseconds):
    mixed = mix(A, np.roll(A, round(milliseconds * RATE / 1000)))
    assert np.median(gains(mixed, A)) > 0.85


def test_a_voice_on_each_channel_is_kept():
    for source in (A, B):
        assert gains(mix(A, B), source).min() > 0.3
