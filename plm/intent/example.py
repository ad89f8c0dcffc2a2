"""One utterance to learn from or to label."""

from dataclasses import dataclass

from plm.lattice.lattice import Lattice


@dataclass(frozen=True)
class Example:
    id: str
    lattice: Lattice  # a path weighs exp(its total); a sentence is a lattice of one path
    label: str | None = None  # without one, it serves only to pre-train the LM
    source: str = ""  # the file that it is from
    sentence: str = ""  # as it was typed, since an older model cuts it into words by its own rules
