"""The constants of every training after the first, and the rules that end and judge them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from plm.acoustic.options import AcousticOptions
from plm.scoring.alignment import Errors
from plm.scoring.bootstrap import Interval, difference_interval


@dataclass(frozen=True)
class Lesson:
    """How a model learns after the first."""

    length: float  # a share of `hours` and `max_epochs`
    rate: float = 1.0  # a share of the learning rates
    afresh: bool = False  # it starts from new weights, and not from those of the model before it
    transcribed: float = 0.25  # transcribed speech is repeated until it is this share of an epoch
    # In a brief lesson, which keeps to its length exactly, the speech that is new to the model is repeated
    # until it is this share of an epoch.
    new: float = 0.0

    def options(self, first: AcousticOptions) -> AcousticOptions:
        return replace(
            first,
            hours=first.hours * self.length,
            max_epochs=math.ceil(first.max_epochs * self.length),
            learning_rate=first.learning_rate * self.rate,
            encoder_rate=first.encoder_rate * self.rate,
            patience=0,  # dev is too small to end a lesson, or is part of it
        )


@dataclass(frozen=True)
class RoundPlan:
    keep: float  # the surest share of the plausible speech is learnt from
    lesson: Lesson
    doubt: float = 3.0  # speech is implausible if it scores this many deviations below dev's median


# The first student starts afresh, since its teacher has learnt a few minutes by heart. The others go on from
# the one before and are relabelled often, as in iterative pseudo-labelling, under a filter that loosens.
ROUNDS = (
    RoundPlan(0.5, Lesson(1.0, afresh=True)),
    RoundPlan(0.7, Lesson(0.25)),
    RoundPlan(0.85, Lesson(0.25)),
    RoundPlan(0.95, Lesson(0.25)),
    RoundPlan(0.95, Lesson(0.25)),
)
FINAL = Lesson(0.15, rate=0.3)
# A run that goes on from the last has these two, which together are a sixth of a full run's training.
CONTINUED = Lesson(0.15, rate=0.6, new=0.35)
CONTINUED_ROUND = RoundPlan(ROUNDS[-1].keep, CONTINUED)  # with self-training, it is the only round
CONTINUED_FINAL = Lesson(0.035, rate=0.3, new=0.5)
HELD_OUT_REPEATS = 2  # times as often as the training speech, since the final model hears it only briefly

_LEVEL = 0.8  # of the intervals by which rounds are compared
_LEAST_GAIN = 0.01  # the share of the character errors that is worth a round
_PATIENCE = 2  # rounds in a row that do not beat the best


class Outcome(NamedTuple):
    """A model's errors on dev. Characters are counted by utterance, since they are the steadier measure."""

    words: Errors
    characters: Sequence[Errors]

    @property
    def character_errors(self) -> int:
        return sum(one.total for one in self.characters)

    def rise_from(self, other: "Outcome") -> Interval:
        return difference_interval(self.characters, other.characters, level=_LEVEL)


def is_worse(new: Outcome, earlier: Outcome) -> bool:
    """A small dev set's words are too few to say so where its characters say the opposite."""
    return new.words.total > earlier.words.total and new.character_errors >= earlier.character_errors


def _best(outcomes: Sequence[Outcome]) -> int:
    return min(range(len(outcomes)), key=lambda number: outcomes[number].character_errors)


def is_gaining(outcomes: Sequence[Outcome]) -> bool:
    """Tell whether the teacher and its students so far leave hope for another round.

    One round ends them only if dev rules out that it gained, which a small dev set seldom can.
    """
    *earlier, last = outcomes
    if not earlier:
        return True
    before = earlier[_best(earlier)]
    least = _LEAST_GAIN * sum(before.characters, Errors()).rate
    return len(earlier) - _best(outcomes) < _PATIENCE and -last.rise_from(before).low > least


def choose(outcomes: Sequence[Outcome]) -> int:
    """Return the number of the last model that dev does not show to be worse than another.

    It makes no more word errors than the teacher, which is number 0.
    """
    fit = {n: one for n, one in enumerate(outcomes) if one.words.total <= outcomes[0].words.total}
    best = min(fit.values(), key=lambda one: one.character_errors)
    return max(number for number, one in fit.items() if one.rise_from(best).low <= 0)
