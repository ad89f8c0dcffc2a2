"""A stand-in for Silero's network, which rightly hears no speech in the tests' tones and buzzes.

tests/conftest.py puts this folder on PYTHONPATH, so that every process of a test has the stand-in.
"""

import os
import sys
from importlib.machinery import PathFinder

SWITCH = "PLM_TESTS_HEAR_TONES"


def tone_probabilities(spectra):
    """A frame counts as speech if it is loud, rises above what lasts, and has peaks in its spectrum."""
    import numpy as np
    from scipy import ndimage

    low = spectra[:, :, :56].mean(axis=1)
    level = np.sqrt(np.square(spectra).mean(axis=(1, 2)))
    rises = ndimage.white_tophat(np.log10(level + 1e-4), 47) > 0.35
    active = (level > 0.05) & rises & (low.max(axis=1) > 3.5 * np.quantile(low, 0.25, axis=1))
    return ndimage.grey_closing(active.astype(float), 5)


def stand_in(module):
    real = module.speech_probabilities
    module.speech_probabilities = lambda spectra: (tone_probabilities if os.getenv(SWITCH) else real)(spectra)


class OnImport:
    """Waits for the module, since other tests check what a command imports."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name != "plm.audio.silero":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), stand_in(module))
        return spec


if not any(getattr(finder, "__name__", "") == OnImport.__name__ for finder in sys.meta_path):
    sys.meta_path.insert(0, OnImport)
