"""What a user can set about the search, beside the weights of the scores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 64  # hypotheses kept after each frame
    threshold: float = 20.0  # nats below the best one
    lattice_beam: float = 12.0  # nats below the best path
    blank_cost: float = 0.3  # on every blank frame
    split_cost: float = 9.0  # of ending a word where the acoustic model gave no boundary
    join_cost: float = 2.5  # of reading one of its boundary frames as a blank, inside a lexicon prefix
    blank_run: float = 7.0  # frames whose blank leads every token by this many nats are searched as one
    merge: bool = True  # join histories that end in the same word and n-gram state; else lattices are trees
