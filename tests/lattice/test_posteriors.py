import math

import numpy as np
import pytest

from plm.lattice.posteriors import arc_posteriors
from tests.lattice.examples import all_paths, from_arcs, random_lattice


@pytest.mark.parametrize("scale", [0, 0.3, 1])
def test_posteriors_agree_with_enumeration(scale):
    for lattice in map(random_lattice, range(100)):
        mass = np.zeros(lattice.num_arcs)
        for path in all_paths(lattice):
            mass[path] += math.exp(scale * lattice.total[path].sum())
        np.testing.assert_allclose(arc_posteriors(lattice, scale), mass / mass[lattice.source == 0].sum())


def test_very_low_and_impossible_scores():
    lattice = from_arcs([(0, 1, "a", -math.inf), (0, 2, "b", -1e5), (0, 2, "c", -1e5), (1, 2, "d", 0)])
    np.testing.assert_allclose(arc_posteriors(lattice), [0, 0.5, 0.5, 0])
