"""The one lattice type that every decoder writes and everything downstream reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plm.lattice.doubts import Doubts

# Names of score columns. All are unweighted; all but the last are natural logs, and larger is better.
ACOUSTIC = "acoustic"
WORD_LM = "word_lm"  # beside PHONE_LM, -inf for a word that the word LM does not hold
PHONE_LM = "phone_lm"  # of the word's phones and its boundary
PHONE_PRIOR = "phone_prior"  # of the same, under a weak model that stands for what the acoustic model expects
GRAPH = "graph"  # a decoding graph's pronunciation and transition scores; they take the LM's weight
OTHER = "other"  # what is neither acoustic nor an LM's, such as a hot word's bonus; it has weight 1
NEW_WORD = "new_word"  # 1 on a word outside the lexicon


@dataclass(frozen=True)
class Weights:
    lm_weight: float = 1.0
    word_bonus: float = 0.0
    word_lm_share: float = 0.5  # the word LM's share of the probability, where there is a phone LM too
    new_word_cost: float = 0.0  # for each word outside the lexicon
    prior_share: float = 0.0  # how much of the phone prior is taken off the LM's score


class Label(NamedTuple):
    word: str
    pronunciation: tuple[str, ...] = ()
    attached: bool = False  # no space comes before it, as in Chinese


EPSILON = Label("")


@dataclass(frozen=True, eq=False)
class Lattice:
    """An acyclic word graph, held as one array per property of its arcs.

    State 0 starts, and the highest state is the only final one. Every arc has `source < target`, arcs
    are sorted by source, and every state lies on a path from start to end. The sentence end's LM
    score sits on epsilon arcs into the final state. A lattice with no arcs has one, empty, path.
    """

    labels: Sequence[Label]  # labels[0] is EPSILON
    source: np.ndarray  # int32
    target: np.ndarray  # int32
    label: np.ndarray  # int32, into `labels`
    begin: np.ndarray  # float32 seconds; NaN where a file gave no times
    end: np.ndarray
    scores: Mapping[str, np.ndarray]  # float32 columns, by the names above
    total: np.ndarray  # float64: the columns as last weighted. Paths are ranked by its sum
    partial: bool = False  # no hypothesis reached a word's end by the last frame
    alignment: np.ndarray | None = None  # from Kaldi only: `bytes` of each arc's int32 transition ids
    # The rest come from a decoder.
    weights: Weights | None = None  # those of `total`; where they changed on the way, the last
    joints: tuple[int, ...] = ()  # the states between segments, which every path passes, until it is rebuilt
    doubts: tuple[Doubts, ...] = ()  # one for each segment, in order of time

    @property
    def num_arcs(self) -> int:
        return len(self.source)

    @property
    def num_word_arcs(self) -> int:
        return int(np.count_nonzero(self.label))

    @property
    def num_states(self) -> int:
        return int(self.target.max(initial=0)) + 1
