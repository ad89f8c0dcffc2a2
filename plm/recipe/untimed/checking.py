"""Telling whether a text is what was read, by whether it fits better than its own words in reverse order.

The limits on doubt cannot tell, since a weak model needs such lenient ones that any text yields utterances.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plm.aligning.aligner import Aligner
from plm.aligning.batch import Aligned, Job, align_recording
from plm.aligning.graph import Spelling, TextGraph, build_graph
from plm.aligning.viterbi import best_states
from plm.recipe.untimed.weak_models import drop, drop_incomplete

OTHER_TEXT = "its recording's text is not what is read there"

_LEAST_LEAD = 0.07  # of the stake; the true texts of a weak model have 0.2 or more, and others under 0.03
_LEAST_STAKE = 1000.0  # in nats, which is about half a minute of speech; less cannot be judged


@dataclass(frozen=True)
class Fit:
    lead: float = 0.0  # the nats by which the text beats its reverse
    stake: float = 0.0  # the most that it could gain, by the speech or by the text, whichever is less

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(self.lead + other.lead, self.stake + other.stake)

    @property
    def is_wrong(self) -> bool:
        return self.stake >= _LEAST_STAKE and self.lead < _LEAST_LEAD * self.stake


class CheckingAligner(Aligner):
    _fit = Fit()

    def align_checked(self, job: Job) -> tuple[Aligned, Fit]:
        """Keep only the utterances whose every word is found, and none of a recording with the wrong text."""
        self._fit = Fit()
        result = drop_incomplete(align_recording(self, job))
        return drop(result, OTHER_TEXT, lambda _: self._fit.is_wrong), self._fit

    def _search(self, spelt: Sequence[Sequence[Spelling]], text: TextGraph, costs: np.ndarray) -> np.ndarray:
        reverse = build_graph(
            [words[::-1] for words in spelt[::-1]], self.acoustic.tokens.blank, self.options
        )
        own, other = (self._cost(one, costs) for one in (text, reverse))
        tokens = sum(len({begin for begin, _, _ in word}) for words in spelt for word in words)
        self._fit += Fit(other - own, min(float(costs[:, 0].sum()), self.options.garbage * tokens))
        return super()._search(spelt, text, costs)

    def _cost(self, text: TextGraph, costs: np.ndarray) -> float:
        path = best_states(text.graph, costs, self.options.beam)
        return float(costs[np.arange(len(path)), text.graph.column[path]].sum())
