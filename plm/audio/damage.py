"""Telling the user, once for each file, that it is damaged."""

import logging
from pathlib import Path

import numpy as np

log = logging.getLogger(__name__)

CUT_SHORT = "the file is cut short"
UNFINISHED = "its header is unfinished, and gives the wrong length or none"
CORRUPT = "some of the sound is damaged or missing"

_LOUDEST = 2.0**32  # even a file of floats on the scale of integers stays under this

_reported: set[Path] = set()


def report_damage(path: Path, fault: str) -> None:
    if (place := path.absolute()) not in _reported:
        _reported.add(place)
        log.warning("%s: %s; reading all the sound that it holds", path, fault)


def without_nonsense(path: Path, samples: np.ndarray) -> np.ndarray:
    """Return the samples, with silence in place of any that are infinite or not numbers."""
    if samples.min(initial=0) >= -_LOUDEST and samples.max(initial=0) <= _LOUDEST:
        return samples
    report_damage(path, CORRUPT)
    return np.where(abs(samples) <= _LOUDEST, samples, np.float32(0))
