"""A voice, and whether two are of one person.

A microphone or a room shifts the mean of the cepstra as far as another speaker does, but leaves their
covariance alone. So voices are compared by the covariance, and by pitch.
"""

from typing import NamedTuple, Self

import numpy as np

from plm.speakers.features import BROAD, CEPSTRUM, PAIRS, PITCH, PITCHES, PRODUCTS, SECONDS

FEWEST_SECONDS = 2.0  # of clear speech, that show a voice; one steady sound is like every voice

_OWN_RANGE = 0.33  # the divergence that one person's voice reaches, however long it is heard
_CHANCE = 2.0  # what a short sample adds to that, times its seconds
_PITCH_WEIGHT, _WIDEST_INTERVAL = 1.3, 0.6


class Voice(NamedTuple):
    seconds: float  # of clear speech that it was measured on
    pitch: float  # the mean, in log hertz
    covariance: np.ndarray  # (BROAD, BROAD)

    @classmethod
    def of(cls, sums: np.ndarray) -> Self:
        """Make a voice from one row of sums."""
        sums = sums.astype(np.float64)
        seconds, products = sums[SECONDS], np.empty((BROAD, BROAD))
        products[PAIRS] = products.T[PAIRS] = sums[PRODUCTS] / seconds
        mean = sums[CEPSTRUM][:BROAD] / seconds
        pitch = np.average(PITCHES, weights=sums[PITCH] + 1e-3)
        return cls(float(seconds), float(pitch), products - np.outer(mean, mean))


def divergence(one: Voice, other: Voice) -> float:
    """Measure how unlike two voices are. A factor on a whole covariance, as from noise, does not count."""
    ridge = 0.1 * (one.covariance + other.covariance + 0.1 * np.eye(BROAD))
    whiten = np.linalg.inv(np.linalg.cholesky(other.covariance + ridge))
    ratios = np.linalg.eigvalsh(whiten @ (one.covariance + ridge) @ whiten.T)
    return float(
        np.log(ratios).var() * np.exp(_PITCH_WEIGHT * min(abs(one.pitch - other.pitch), _WIDEST_INTERVAL))
    )


def difference(one: Voice, other: Voice) -> float:
    """Return the divergence beside the most that one person's samples of these lengths show.

    Above 1, they are two people.
    """
    return divergence(one, other) / (_OWN_RANGE + _CHANCE * (1 / one.seconds + 1 / other.seconds))
