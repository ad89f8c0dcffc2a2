"""How much of a lattice's probability passes each arc."""

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import Lattice


def arc_posteriors(lattice: Lattice, scale: float = 1.0) -> np.ndarray:
    """Each arc's posterior, where a path weighs `exp(scale * its total)`. Zero if no path is possible."""
    return _posteriors(lattice.source, lattice.target, lattice.total, float(scale))


@jit
def entry_shares(source: np.ndarray, target: np.ndarray, total: np.ndarray, scale: float) -> np.ndarray:
    """For each arc, its share of the probability that enters its target."""
    forward = np.empty(source[-1] + 2 if len(source) else 1, np.float64)
    forward[:] = -np.inf
    forward[0] = 0.0
    share = np.empty(len(source), np.float64)
    for arc in range(len(source)):
        share[arc] = forward[source[arc]] + scale * total[arc]
        if share[arc] > -np.inf:
            forward[target[arc]] = np.logaddexp(forward[target[arc]], share[arc])
    for arc in range(len(source)):
        share[arc] = np.exp(share[arc] - forward[target[arc]]) if share[arc] > -np.inf else 0.0
    return share


@jit
def _posteriors(source: np.ndarray, target: np.ndarray, total: np.ndarray, scale: float) -> np.ndarray:
    posterior = entry_shares(source, target, total, scale)
    mass = np.zeros(source[-1] + 2 if len(source) else 1, np.float64)
    mass[-1] = 1.0
    for arc in range(len(source) - 1, -1, -1):
        posterior[arc] *= mass[target[arc]]
        mass[source[arc]] += posterior[arc]
    return posterior
