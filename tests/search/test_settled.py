import numpy as np

from plm.search.backtrace import SOURCE, TARGET
from plm.search.settled import Settled, joined


def test_the_path_follows_winners_as_pieces_come_and_its_end_moves():
    rng, settled, parent = np.random.default_rng(0), Settled(), {}
    for first in range(1, 200, 10):
        targets = np.arange(first, first + 10).repeat(2)  # a winner, then a rival
        whole = np.zeros((6, 20), np.int32)
        whole[SOURCE], whole[TARGET] = (targets - rng.integers(1, 8, 20)).clip(0), targets
        settled.pieces.append((whole, np.tile([1.0, 0.0], (5, 10))))
        parent |= dict(zip(whole[TARGET, ::2].tolist(), whole[SOURCE, ::2].tolist(), strict=True))
        for end in rng.integers(1, first + 10, 5).tolist():
            expected = [end]
            while parent[expected[0]]:
                expected.insert(0, parent[expected[0]])
            arcs, scores = joined(settled.best_path_to(end))
            assert arcs[TARGET].tolist() == expected and scores.all()
