"""The start of an utterance's lattice, which no later frame can add to."""

import numpy as np

from plm.search.backtrace import SOURCE, TARGET

Arcs = tuple[np.ndarray, np.ndarray]  # whole numbers and scores, as `harvest` gives them


class Settled:
    """Pieces of arcs, and a best path through them that is extended, not found again, as a stream goes on."""

    def __init__(self) -> None:
        self.pieces: list[Arcs] = []
        self._indexed = 0  # pieces
        self._way_in: dict[int, tuple[int, int]] = {}  # the piece and column of each state's best arc
        self._length = {0: 0}  # of the path up to each of its states, in their order
        self._path: list[Arcs] = []  # one piece, once there is any

    def best_path_to(self, state: int) -> list[Arcs]:
        for piece in range(self._indexed, len(self.pieces)):
            for column, target in enumerate(self.pieces[piece][0][TARGET].tolist()):
                self._way_in.setdefault(target, (piece, column))  # a winner comes before its rivals
        self._indexed = len(self.pieces)
        added: dict[int, Arcs] = {}
        while state not in self._length:
            piece, column = self._way_in[state]
            whole, scores = self.pieces[piece]
            added[state] = whole[:, column, None], scores[:, column, None]
            state = int(whole[SOURCE, column])
        shared = self._length[state]
        while len(self._length) > shared + 1:
            self._length.popitem()
        self._length.update((target, length) for length, target in enumerate(reversed(added), shared + 1))
        self._path = [(whole[:, :shared], scores[:, :shared]) for whole, scores in self._path]
        if added:
            self._path = [joined([*self._path, *reversed(added.values())])]
        return self._path


def joined(pieces: list[Arcs]) -> Arcs:
    whole, scores = map(np.hstack, zip(*pieces, strict=True))
    return whole, scores
