"""The runs that make an LSTM of a course: from scratch, or from another model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from plm.lm.adapt import loosened
from plm.lm.course import Course
from plm.lm.fit import fit_lstm
from plm.lm.options import LmOptions
from plm.lm.plan import (
    CONTINUED,
    FIRST_SIGHT,
    REVISION,
    Settling,
    TrainingPlan,
    describe,
    longer_settlings,
    plan_settling,
    plan_sources,
    plan_training,
)
from plm.lm.score import text_perplexity
from plm.lm.text import PhoneText
from plm.lm.weights import LstmWeights, blend
from plm.training.distributed import on_main
from plm.training.loop import Epoch

log = logging.getLogger(__name__)

_BLENDS = (1.0, 0.75, 0.5, 0.25, 0.0)  # of the way from a run's start to its end


@dataclass(frozen=True)
class Learnt:
    weights: LstmWeights
    plan: TrainingPlan  # the main text's
    history: list[Epoch]


class Learner:
    """With `dev`, a held-out text, each run keeps its best weights."""

    def __init__(self, options: LmOptions, checkpoint: Path, dev: PhoneText | None = None) -> None:
        self._options, self._checkpoint, self._dev = options, checkpoint, dev
        self.checkpoints: set[Path] = set()  # for the caller to remove once the model is saved

    def train(self, course: Course, base: LstmWeights | None = None, name: str = "") -> Learnt:
        """Learn all the texts together, and then settle on the heaviest. A `base` is made less sure first."""
        if len(course.texts) == 1:
            return self._together(course, course.texts, base, name)
        options, main = self._sized(base), course.texts[course.main]
        together = plan_sources(course.texts, course.weights, options)[course.main]
        # If the main text gets far fewer passes than it would alone, held-out text says how many to add.
        longer = longer_settlings(plan_training(main, options).passes, together.passes)
        trial, held_out = course.hold_out() if longer and not self._dev else (course, self._dev)
        first = self._together(trial, self._texts(trial, [trial.main]), base, name)
        best: tuple[float, Settling, Learnt] | None = None
        for settling in (REVISION, *longer):
            last = self.settle(trial, first.weights, settling, f"{name}-settled-{settling.passes}")
            score = _perplexity(last.weights, held_out) if held_out else 0.0
            if held_out:
                log.info("held-out perplexity %.3f", score)
            if best and score >= best[0]:
                break
            best = score, settling, last
        assert best
        _, settling, last = best
        if trial is not course:
            last = self.settle(course, first.weights, settling, f"{name}-settled")
        later = [replace(epoch, number=len(first.history) + epoch.number) for epoch in last.history]
        return Learnt(last.weights, first.plan, first.history + later)

    def _together(
        self, course: Course, texts: Sequence[PhoneText], base: LstmWeights | None, name: str
    ) -> Learnt:
        plans = plan_sources(texts, course.weights, self._sized(base), adapting=bool(base))
        start = base and loosened(base, np.sum([text.symbol_counts() for text in texts], axis=0))
        return self._run("adapting" if base else "training", course, texts, plans, start, name)

    def settle(self, course: Course, start: LstmWeights, settling: Settling, name: str = "") -> Learnt:
        texts = self._texts(course, range(len(course.texts)))
        plans = plan_settling(texts, course.weights, self._sized(start), settling)
        return self._run("settling", course, texts, plans, start, name)

    def go_on(self, course: Course, start: LstmWeights, held_out: PhoneText | None) -> Learnt:
        """Settle briefly, and keep as much of the change as helps on `held_out`, which may be none of it."""
        learnt = self.settle(course, start, CONTINUED)
        share = _best_blend(start, learnt.weights, held_out) if held_out else 1.0
        log.info("the LSTM is moved %.0f%% of the way to that run's end", 100 * share)
        return replace(learnt, weights=blend(start, learnt.weights, share))

    def best_of(self, course: Course, base: LstmWeights) -> Learnt:
        """Return whichever is best on held-out text: `base`, one of two ways to adapt it, or a new model.

        Without `dev`, part of the main text is held out, and the winner is then trained on all of it.
        """
        trial, held_out = (course, self._dev) if self._dev else course.hold_out()
        settled = self.settle(trial, base, FIRST_SIGHT, "-settled-trial")
        share = _best_blend(base, settled.weights, held_out)

        def part_way(learnt: Learnt) -> Learnt:
            return replace(learnt, weights=blend(base, learnt.weights, share))

        ways: list[tuple[str, Learnt, Callable[[], Learnt]]] = [
            (
                f"moved {share:.0%} of the way to a short run's end",
                part_way(settled),
                lambda: part_way(self.settle(course, base, FIRST_SIGHT)),
            ),
            ("adapted in full", self.train(trial, base, "-adapted"), partial(self.train, course, base)),
            ("set aside for a new one", self.train(trial, None, "-new"), partial(self.train, course)),
        ]
        scores = [_perplexity(learnt.weights, held_out) for _, learnt, _ in ways]
        for (way, _, _), score in zip(ways, scores, strict=True):
            log.info("held-out perplexity %.3f with the model %s", score, way)
        way, learnt, again = ways[scores.index(min(scores))]
        log.info("the model is %s", way)
        return learnt if self._dev else again()

    def _sized(self, start: LstmWeights | None) -> LmOptions:
        return replace(self._options, units=start.units) if start else self._options

    def _texts(self, course: Course, weighed: Sequence[int]) -> list[PhoneText]:
        """Return the texts, with stand-ins for the `weighed` ones unless the user set the swapped share."""
        return [
            course.with_stand_ins(index) if index in weighed and self._options.swap is None else text
            for index, text in enumerate(course.texts)
        ]

    def _run(
        self,
        verb: str,
        course: Course,
        texts: Sequence[PhoneText],
        plans: Sequence[TrainingPlan],
        start: LstmWeights | None,
        name: str,
    ) -> Learnt:
        log.info("%s %d units on %s", verb, plans[0].units, "; ".join(map(describe, texts, plans)))
        self.checkpoints.add(checkpoint := self._checkpoint.with_name(self._checkpoint.name + name))
        weights, history = fit_lstm(texts, plans, checkpoint, start=start, dev=self._dev)
        return Learnt(weights, plans[course.main], history)


def _perplexity(weights: LstmWeights, text: PhoneText) -> float:
    return on_main(lambda: text_perplexity(weights, text).per_phone)


def _best_blend(start: LstmWeights, end: LstmWeights, held_out: PhoneText) -> float:
    return min(_BLENDS, key=lambda share: _perplexity(blend(start, end, share), held_out))
