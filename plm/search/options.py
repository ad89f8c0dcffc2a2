"""What a user can set about the search, beside the weights of the scores."""

import math
from dataclasses import dataclass

from plm.lattice.weights import Weights

# These weights follow each utterance, unless they are given.
FOLLOWERS = ("lm_weight", "prior_share", "word_bonus", "new_word_cost")

Phrase = tuple[str, ...]
MAX_BONUS = 80.0  # nats, either way; the search multiplies probabilities, and some are float32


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

    def nats(self, weights: Weights) -> float:
        """Return the threshold in force: 15 at beam 8 and 20 at beam 64, or less under a light LM.

        A closed lexicon needs all of it, however light its LM.
        """
        share = min(0.4 + 0.6 * weights.lm_weight, 1) if weights.new_word_cost < math.inf else 1
        return self.threshold or share * (10 + 5 * math.log(self.beam, 8))
