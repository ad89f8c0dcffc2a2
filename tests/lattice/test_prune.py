import math

import pytest

from plm.lattice.paths import best_path
from plm.lattice.prune import prune
from tests.lattice.examples import all_paths, assert_well_formed, random_lattice


@pytest.mark.parametrize("beam", [0, 1, 3, math.inf])
def test_exactly_the_arcs_of_paths_in_the_beam_stay(beam):
    for lattice in map(random_lattice, range(100)):
        paths = [lattice.total[path] for path in all_paths(lattice)]
        floor = max(map(sum, paths)) - beam
        pruned = prune(lattice, beam)
        assert_well_formed(pruned)
        assert set(pruned.total) == {score for path in paths if sum(path) >= floor for score in path}


@pytest.mark.parametrize("max_arcs", [0, 4, 8])
def test_max_arcs_keeps_the_best_paths_that_fit(max_arcs):
    for lattice in map(random_lattice, range(100)):
        paths = sorted((lattice.total[path] for path in all_paths(lattice)), key=sum, reverse=True)
        wanted = set(paths[0])
        for path in paths:
            if len(wanted | set(path)) > max_arcs:
                break
            wanted |= set(path)
        pruned = prune(lattice, math.inf, max_arcs)
        assert_well_formed(pruned)
        assert wanted <= set(pruned.total)
        assert pruned.num_arcs <= max(max_arcs, len(best_path(lattice)))
