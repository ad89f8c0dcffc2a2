"""One utterance to learn from or to label."""

from dataclasses import dataclass

from plm.lattice.lattice import Lattice


@dataclass(frozen=True)
class Example:
    id: str
    lattice: Lattice  # a path weighs exp(its total); a sentence is a lattice of one path
    label: str | None = None  # without one, it serves only to pre-train the LM
    source: str = ""  # the file that it is from
