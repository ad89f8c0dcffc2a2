"""Faint audio, whose log-mel features would meet their floor."""

import numpy as np

_LOWEST_PEAK = 0.03


def audible(samples: np.ndarray) -> np.ndarray:
    """The samples, amplified if they are faint."""
    peak = float(abs(samples).max(initial=1e-9))
    return samples * (_LOWEST_PEAK / peak) if peak < _LOWEST_PEAK else samples
