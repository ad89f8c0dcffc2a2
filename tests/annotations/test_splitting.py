import numpy as np
import pytest

from plm.annotations.document import Segment
from plm.annotations.splitting import split_segment
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, Label
from plm.lattice.word import Word


def test_each_part_has_its_own_times_and_alternatives():
    """The paths are "a b c", "x b c" at -1 and "a b y" at -2. The segment begins at 10 s."""
    total = np.array([0.0, -1, 0, 0, -2])
    arcs = [0, 0, 1, 2, 2], [1, 1, 2, 3, 3], [1, 2, 3, 4, 5], [0.2, 0.2, 1.2, 4, 4], [1, 1, 2, 5, 5]
    labels = [EPSILON, *map(Label, "axbcy")]
    lattice = make_lattice(labels, *map(np.array, arcs), {ACOUSTIC: total}, total, start=0, final=3)
    words = Word("a", 10.2, 11), Word("b", 11.2, 12), Word("c", 14, 15)
    whole = Segment(10, 15.5, "a b c", words, speaker="Ana", checked=False, lattice=lattice)
    parts = split_segment(whole, [2, 1, 0, 3])
    assert [(one.begin, one.end, one.text, one.alternatives) for one in parts] == [
        (10, 11.1, "a", (("x", -1),)),
        (11.1, 12.3, "b", ()),
        (13.7, 15.5, "c", (("y", -2),)),
    ]
    assert {(one.speaker, one.checked) for one in parts} == {("Ana", False)}
    assert parts[2].lattice.begin[parts[2].lattice.label > 0] == pytest.approx([0.3, 0.3])
    assert split_segment(whole, []) == [whole]
    assert [one.text for one in split_segment(Segment(10, 16, "a b c", words), [2])] == ["a b", "c"]
