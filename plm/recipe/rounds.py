"""Self-training. In each round the last model labels the untranscribed speech, and a student learns from it.

Round 0 only tunes and scores the teacher. The tasks of every round are listed, and those after the round that
ends the run are not needed.
"""

import logging
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.files.atomic import atomic_folder, atomic_path, link_tree
from plm.files.formats import Format
from plm.pipeline.settings import Settings
from plm.recipe import schedule
from plm.recipe.continuing import CHOICE, is_continued, kept_rates, last_settings
from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED, Experiment
from plm.recipe.keeping import hear, keep_better, measure
from plm.recipe.learning import find_start, has_untranscribed, learning_task, train_further
from plm.recipe.pseudo_labels import label, read_labels, select, write_labels
from plm.recipe.schedule import Outcome, choose, is_gaining
from plm.recipe.settings import DEFAULT_METHOD
from plm.recipe.systems import System, candidates
from plm.scoring.alignment import Errors
from plm.tasks.stamps import note_continued
from plm.tasks.task import Task, task_cores
from plm.text.transcripts import read_transcripts

log = logging.getLogger(__name__)

OUTCOME = Format("round", 1)


@dataclass(frozen=True)
class Round:
    exp: Experiment
    number: int

    @property
    def folder(self) -> Path:
        return self.exp.rounds / str(self.number)

    @property
    def acoustic(self) -> Path:
        return self.folder / "acoustic" if self.number else self.exp.first_acoustic

    @property
    def labels(self) -> Path:
        """This file has what the round's student learnt."""
        return self.folder / "labels.json"

    @property
    def settings(self) -> Path:
        return self.folder / "settings.json"

    @property
    def record(self) -> Path:
        """This file has the model's errors on dev, and the decoder that labels with it."""
        return self.folder / "round.json"

    @property
    def teacher(self) -> "Round":
        return replace(self, number=self.number - 1)

    @property
    def plan(self) -> schedule.RoundPlan:
        return schedule.CONTINUED_ROUND if is_continued(self.exp) else schedule.ROUNDS[self.number - 1]

    def outcome(self) -> Outcome:
        fields = OUTCOME.read(self.record)
        return Outcome(Errors(*fields["words"]), [Errors(*counts) for counts in fields["characters"]])

    def system(self) -> System:
        return System(self.exp, *OUTCOME.read(self.record)["system"])

    def is_due(self) -> bool:
        """Ask only once the earlier rounds are done. Files that another run left here have no say."""
        earlier = [replace(self, number=number) for number in range(self.number)]
        if not earlier:
            return has_untranscribed(self.exp)
        if is_continued(self.exp):
            return self.number == 1 and self.teacher.has_model()
        return self.teacher.has_model() and is_gaining([one.outcome() for one in earlier])

    def has_model(self) -> bool:
        return self.is_due() and (
            not self.number or is_continued(self.exp) or bool(read_labels(self.labels)[0])
        )


def _rounds(exp: Experiment) -> list[Round]:
    return [Round(exp, number) for number in range(len(schedule.ROUNDS) + 1)]


def records(exp: Experiment) -> list[Path]:
    """List the files that tell how the rounds went. Those of rounds that were not needed may be missing."""
    files = (path for one in _rounds(exp) for path in (one.labels, one.record))
    return [exp.speech_digest(UNTRANSCRIBED), *files]


def tasks(exp: Experiment) -> Iterator[Task]:
    decoding = [exp.tokens, exp.lexicon, *dict.fromkeys(exp.lm(one.text) for one in candidates(exp))]
    decoding += [exp.speech_digest("dev")]
    for one in _rounds(exp):
        name, teacher = f"rounds/{one.number}", one.teacher
        if one.number:
            plan = schedule.ROUNDS[one.number - 1]
            yield Task(
                f"{name}/labels",
                partial(_label, one),
                [
                    *decoding,
                    exp.speech_digest("test"),
                    exp.speech_digest(UNTRANSCRIBED),
                    teacher.acoustic,
                    teacher.settings,
                    teacher.record,
                ],
                [one.labels],
                {"keep": plan.keep, "doubt": plan.doubt},
                kept_on_upgrade=True,
                derived=[*map(exp.features, (*HELD_OUT, UNTRANSCRIBED))],
                heavy=True,
                is_needed=one.is_due,
            )
            task = learning_task(
                exp,
                f"{name}/model",
                partial(_learn, one),
                one.acoustic,
                [UNTRANSCRIBED],
                [teacher.acoustic, one.labels],
                lesson=plan.lesson,
            )
            yield replace(task, is_needed=one.has_model)
        yield Task(
            f"{name}/tuning",
            partial(_tune, one),
            [*decoding, exp.reference("dev"), one.acoustic, *([teacher.record] if one.number else [])],
            [one.settings, one.record],
            {"decoder": exp.recipe.decoder, "systems": [system.name for system in candidates(exp)]},
            kept_on_upgrade=True,
            derived=[exp.features("dev")],
            heavy=True,
            is_needed=one.has_model,
        )
    yield Task(
        CHOICE,
        partial(_choose, exp),
        [*records(exp), *(one.acoustic for one in _rounds(exp))],
        [exp.acoustic_model, exp.chosen_labels],
        kept_on_upgrade=True,
    )


def _posteriors(one: Round, *splits: str) -> Iterator[Iterator[tuple[str, np.ndarray]]]:
    from plm.acoustic.model import load_acoustic_model

    model = load_acoustic_model(one.acoustic)
    return (hear(one.exp, model, split) for split in splits)


def _learn(one: Round) -> None:
    new: Collection[str] = ()
    if is_continued(one.exp):
        note_continued()
        new = find_start(one.exp).new
    train_further(one.exp, one.teacher.acoustic, one.acoustic, one.plan.lesson, labels=one.labels, new=new)


def _tune(one: Round) -> None:
    """The teacher is tuned with every system that may be exported, and its fewest word errors set the bar."""
    [found] = _posteriors(one, "dev")
    posteriors = dict(found)
    systems = [one.teacher.system()] if one.number else candidates(one.exp)
    tuned = {system.name: _tuned(system, posteriors) for system in systems}
    system = min(
        systems, key=lambda other: (other.method != DEFAULT_METHOD, tuned[other.name][1].words.total)
    )
    settings, outcome = tuned[system.name]
    words = min((outcome.words for _, outcome in tuned.values()), key=lambda errors: errors.total)
    rates = words.rate, sum(outcome.characters, Errors()).rate
    log.info("round %d: %.1f%% of dev's words and %.1f%% of its characters are wrong", one.number, *rates)
    settings.write(one.settings)
    characters = [*map(astuple, outcome.characters)]
    OUTCOME.write(
        one.record, system=[system.text, system.method], words=astuple(words), characters=characters
    )


def _tuned(system: System, posteriors: Mapping[str, np.ndarray]) -> tuple[Settings, Outcome]:
    from plm.pipeline.tune import tune

    references = read_transcripts(system.exp.reference("dev"))
    with system.decoder(system.exp.recipe.decoder) as decoder:
        last = last_settings(system.exp, system.name)
        settings = tune(decoder, posteriors, references, jobs=task_cores(), last=last)
        return settings, measure(system.exp, decoder, posteriors, "dev")


def _label(one: Round) -> None:
    from plm.recipe.held_out_speech import HeldOutSpeech

    if is_continued(one.exp):
        note_continued()
    found = _posteriors(one.teacher, "dev", "test", UNTRANSCRIBED)
    heard = list(next(found))
    with one.teacher.system().decoder(one.teacher.settings) as decoder:
        held_out = HeldOutSpeech((scores for _, scores in chain(heard, next(found))), decoder.tokens)
        dev, labels = (
            [*label(decoder, posteriors, task_cores())]
            for posteriors in (heard, held_out.leave_out(next(found)))
        )
    write_labels(one.labels, select(labels, dev, one.plan))


def _choice(exp: Experiment) -> tuple[Round, list[Outcome]]:
    outcomes = [one.outcome() for one in _rounds(exp) if one.has_model()]
    if is_continued(exp):  # its one student has to beat the last run's model, as any other has
        return Round(exp, max(len(outcomes) - 1, 0)), outcomes
    return Round(exp, choose(outcomes) if outcomes else 0), outcomes


def _choose(exp: Experiment) -> None:
    chosen = _choice(exp)[0]
    with atomic_folder(exp.acoustic_model, marker=OWN_DESCRIPTION) as aside:
        link_tree(chosen.acoustic, aside)
    if last := find_start(exp).last:
        keep_better(exp, last, exp.acoustic_model)
    with atomic_path(exp.chosen_labels) as aside:
        if chosen.number:
            shutil.copyfile(chosen.labels, aside)
        else:
            write_labels(aside, [])


def describe(exp: Experiment) -> str:
    """Say what self-training did, in words that may be sent to others."""
    chosen, outcomes = _choice(exp)
    if len(outcomes) < 2:
        return "None of the untranscribed audio was fit to learn from"
    rates = ", ".join(f"{outcome.words.rate:.1f}" for outcome in outcomes[1:])
    course = f"Self-training took dev WER from {outcomes[0].words.rate:.1f} to {rates}, round by round"
    if kept_rates(exp):
        return f"{course}; the last run's model was better, and is kept"
    if not chosen.number:
        return f"{course}; no student was better, so the first model is kept"
    minutes = read_labels(chosen.labels)[1] / 60
    learnt = f"{minutes:,.1f} minutes of untranscribed speech"
    return f"{course}; the model is that of round {chosen.number}, which learnt from {learnt}"
