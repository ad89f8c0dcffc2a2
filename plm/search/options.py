"""What a user can set about the search, beside the weights of the scores."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 64  # hypotheses kept after each frame
    threshold: float = 0.0  # and how many nats below the best one they may be; 0 follows the beam
    lattice_beam: float = 12.0  # nats below the best path
    blank_cost: float = 0.3  # on every blank frame
    split_cost: float = 9.0  # of ending a word where the acoustic model gave no boundary
    join_cost: float = 2.5  # of reading one of its boundary frames as a blank, inside a lexicon prefix
    blank_run: float = 7.0  # frames whose blank leads every token by this many nats are searched as one
    merge: bool = True  # join histories that end in the same word and n-gram state; else lattices are trees

    @property
    def nats(self) -> float:
        """The threshold in force: by default 15 at beam 8, and 20 at beam 64."""
        return self.threshold or 10 + 5 * math.log(self.beam, 8)
