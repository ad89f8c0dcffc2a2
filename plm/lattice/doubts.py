"""What a lattice keeps of the frames that it was decoded from."""

from typing import NamedTuple

import numpy as np

CHANGE = 0  # the probability of the tokens that would change the spelling, were they the frame's best
RIVAL = 1  # the runner-up's part of that, if neither it nor the best is the blank
STRAY = 2  # the runner-up's probability where the best is a blank or boundary, and 1 elsewhere
NEW_TOKEN = 3  # 1 where a letter, phone or piece begins
COLUMNS = 4


class Doubts(NamedTuple):
    values: np.ndarray  # float32 (frames, COLUMNS), from 0 to 1
    first: int  # which of the utterance's frames is the first
    frame_seconds: float
    is_greedy: bool = False  # no rival of the likeliest tokens was tried, so a posterior says nothing

    def later(self, seconds: float) -> "Doubts":
        return self._replace(first=self.first + round(seconds / self.frame_seconds))
