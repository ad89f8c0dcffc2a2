import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice.build import make_lattice
from tests.lattice.examples import LABELS, all_paths, assert_well_formed, from_arcs


@pytest.mark.parametrize("spread", [1, -3, 10**12])
def test_any_order_and_numbering_keeps_exactly_the_whole_paths(spread):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        pairs = np.array([sorted(rng.choice(8, 2, replace=False)) for _ in range(14)])
        label, names, serial = rng.integers(5, size=14), rng.permutation(8) * spread, np.arange(14)

        def walk(state, pairs=pairs):
            arcs = np.flatnonzero(pairs[:, 0] == state)
            return [[]] if state == 6 else [[arc, *rest] for arc in arcs for rest in walk(pairs[arc, 1])]

        source, target = names[pairs].T
        lattice = make_lattice(
            LABELS,
            source,
            target,
            label,
            serial,
            serial + 1,
            {"x": -serial},
            serial,
            start=names[1],
            final=names[6],
        )
        assert_well_formed(lattice)
        assert lattice.partial == (not walk(1))
        assert sorted(lattice.total[path].tolist() for path in all_paths(lattice)) == sorted(walk(1) or [[]])
        old = lattice.total.astype(int)
        assert [lattice.labels[each] for each in lattice.label] == [LABELS[each] for each in label[old]]
        assert np.array_equal([lattice.begin, lattice.end - 1, -lattice.scores["x"]], [old] * 3)


@pytest.mark.parametrize("back", [(1, 1), (1, 0), (2, 1), (3, 2), (3, 3)])
def test_a_cycle_is_refused(back):
    with pytest.raises(InputError, match="cycle"):
        from_arcs([(0, 1, "a", 0), (1, 2, "b", 0), (2, 3, "", 0), (*back, "c", 0)])


def test_a_cycle_off_every_path_is_trimmed():
    assert from_arcs([(0, 3, "a", 0), (0, 1, "b", 0), (1, 2, "b", 0), (2, 1, "b", 0)]).num_arcs == 1
