"""Word error against the amount of LM text, with LMs trained from scratch and adapted."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from plm.errors import InputError
from plm.graph.process import why_no_k2
from plm.lexicon.entries import read_lexicon
from plm.lm.corpus import MIN_WORDS
from plm.lm.options import LmOptions
from plm.ngram.kinds import WORD_COUNTS
from plm.report.blocks import Block, Heading, Table
from plm.scoring.alignment import Errors
from plm.scoring.bootstrap import difference_interval
from plm.scoring.rates import utterance_errors
from plm.studies.multilingual import recognisers
from plm.studies.multilingual.recognisers import HYPOTHESES, LEXICON, SETTINGS, SPEECH_FILES
from plm.studies.study_tasks import read_result, study_task
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts

log = logging.getLogger(__name__)

_SCRATCH, _ADAPTED = "scratch", "adapted"


@dataclass(frozen=True)
class SpeechTest:
    name: str
    folder: Path  # tokens.txt, lexicon.txt, and {dev,test}.{npz,txt}
    text: Path  # normalised, a sentence a line
    sizes: tuple[int | None, ...]  # words of the text, each subset inside the next; 0 or None is all
    letters: Path | None = None  # the same but for the lexicon, in letters, if `folder` is in phones
    ipa: Path | None = None  # the letters' sounds, for adaptation

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w -]{0,39}", self.name):
            raise InputError(f"name a speech test in up to 40 letters, digits, - and _, not {self.name!r}")
        if not self.sizes or any(size and size < MIN_WORDS for size in self.sizes):
            raise InputError(f"{self.name}: sizes are numbers of words from {MIN_WORDS} up, or 0 for all")

    @cached_property
    def in_letters(self) -> bool:
        """Tell whether `folder` is in letters: nearly every word is pronounced as it is spelled."""
        if self.letters:
            return False
        lexicon = read_lexicon(self.folder / LEXICON)
        return sum("".join(variants[0]) == word for word, variants in lexicon.items()) > 0.9 * len(lexicon)


@dataclass(frozen=True)
class _System:
    label: str
    method: str
    characters: bool = False  # on letter posteriors, with no lexicon
    start: str = _SCRATCH

    @property
    def on_k2(self) -> bool:
        return self.method.startswith("wfst")

    @property
    def units(self) -> str:
        return "characters" if self.characters else "lexicon"

    def speech(self, test: SpeechTest) -> Path:
        return test.letters if self.characters and test.letters else test.folder

    def lexicon(self, test: SpeechTest) -> Path | None:
        return None if self.characters else test.folder / LEXICON

    def lm_name(self, test: SpeechTest, size: int | None) -> str:
        return _name(test, size, f"lm-{self.units}-{self.start}")

    def name(self, test: SpeechTest, size: int | None) -> str:
        if self.method == "greedy":
            return f"recognition/{test.name}/greedy-{self.units}"
        start = "" if self.on_k2 else f"-{self.start}"
        return _name(test, size, f"{self.method}-{self.units}{start}")


def _name(test: SpeechTest, size: int | None, part: str) -> str:
    """Return the name of a task, and of its output under the experiment's folder."""
    return f"recognition/{test.name}/{size or 'all'}/{part}"


def _sizes(test: SpeechTest) -> list[int | None]:
    sizes: list[int | None] = [*sorted(set(filter(None, test.sizes)))]
    return sizes if all(test.sizes) else [*sizes, None]


def _greedy(test: SpeechTest) -> list[_System]:
    own = _System("letter posteriors" if test.in_letters else "phone posteriors", "greedy")
    return [own, _System("letter posteriors", "greedy", characters=True)] if test.letters else [own]


def _systems(test: SpeechTest) -> Iterator[_System]:
    yield _System("WFST, the text's words", "wfst")
    yield _System("WFST, whole lexicon", "wfst_lexicon")
    systems = []
    if test.letters or test.in_letters:
        systems.append(_System("Character LM, `open`", "open", characters=True))
    if not test.in_letters:
        systems.append(_System("Phoneme LM, `open`", "open"))
    systems += [_System("Phoneme LM, `targeted`", "targeted"), _System("Default, `fused`", "fused")]
    for system in systems:
        yield from (system, replace(system, start=_ADAPTED))


def _k2_notice() -> str:
    return f"The WFST is left out: {cause}." if (cause := why_no_k2()) else ""


def recognition_tasks(test: SpeechTest, base: Path, exp: Path, options: LmOptions) -> list[Task]:
    """`base` is the LM folder to adapt. It must not have seen the speech test's dev or test sentences."""
    folders = filter(None, (test.folder, test.letters))
    speech = [folder / name for folder in folders for name in SPEECH_FILES]
    for path in filter(None, (*speech, test.folder / LEXICON, test.text, test.ipa)):
        if not path.is_file():
            raise InputError(f"{path}: no such file; the speech test {test.name} needs it")
    if no_k2 := _k2_notice():
        log.warning("%s: %s", test.name, no_k2)
    systems = [system for system in _systems(test) if not (system.on_k2 and no_k2)]
    tasks = [_decoding_task(test, system, None, exp) for system in _greedy(test)]
    for size in _sizes(test):
        name = _name(test, size, "text")
        text = exp / f"{name}.txt"
        work = partial(recognisers.write_subset, test.text, size, text)
        tasks.append(study_task(exp, name, work, [test.text], [text], cost=1, revision=None))
        for name, system in {system.lm_name(test, size): system for system in systems}.items():
            lexicon, init = system.lexicon(test), base if system.start == _ADAPTED else None
            ipa = test.ipa if init and (system.characters or test.in_letters) else None
            work = partial(recognisers.train, text, lexicon, exp / name, options, init, ipa)
            inputs = list(filter(None, (text, lexicon, init, ipa)))
            cost = (size or test.text.stat().st_size / 6) ** 0.5 / 10
            tasks.append(study_task(exp, name, work, inputs, [exp / name], {"lm": options}, cost))
        tasks += [_decoding_task(test, system, size, exp) for system in systems]
    return tasks


def _decoding_task(test: SpeechTest, system: _System, size: int | None, exp: Path) -> Task:
    name, speech, lexicon = system.name(test, size), system.speech(test), system.lexicon(test)
    lm = None if system.method == "greedy" else exp / system.lm_name(test, size)
    used = lm / WORD_COUNTS if lm and system.on_k2 else lm
    return study_task(
        exp,
        name,
        partial(recognisers.recognise, speech, lexicon, lm, system.method, exp / name),
        [*(speech / file for file in SPEECH_FILES), *filter(None, (lexicon, used))],
        [exp / name / file for file in ([HYPOTHESES, SETTINGS] if lm else [HYPOTHESES])],
        cost=10 if system.on_k2 else 5,
        revision=None,
    )


def recognition_section(tests: Sequence[SpeechTest], exp: Path) -> list[Block]:
    """Report whatever has run so far. The section is empty if nothing has."""
    parts = [part for test in tests for part in _test_parts(test, exp)]
    if not parts:
        return []
    explanation = (
        "% WER on test, by words of LM text. Each system's weights were tuned on dev at each size. The "
        "lexicon is the same at every size; the character LM uses none. A difference is adapted minus "
        "scratch, with its 95% interval by a paired bootstrap over utterances: below zero, adaptation helps."
    )
    return [Heading("Recognition"), explanation, *parts]


def _test_parts(test: SpeechTest, exp: Path) -> list[Block]:
    sizes, rows = _sizes(test), []
    found = {system: [_errors(test, system, size, exp) for size in sizes] for system in _systems(test)}
    if not any(map(any, found.values())):
        return []
    for system, errors in found.items():
        if any(errors):
            label = system.label if system.on_k2 else f"{system.label}, {system.start}"
            rows.append([label, *map(_rate, errors)])
        if any(errors) and system.start == _ADAPTED:
            rows.append(["… difference", *map(_difference, errors, found[replace(system, start=_SCRATCH)])])
    header = []
    for size in sizes:
        result = None if size else read_result(exp, _name(test, size, "text"))
        header.append(f"{size:,}" if size else "All" + (f" ({result['words']:,})" if result else ""))
    references = read_transcripts(test.folder / "test.txt")
    greedy = (f"{_rate(_errors(test, one, None, exp))} on the {one.label}" for one in _greedy(test))
    notes = [
        f"{len(references):,} test utterances of {sum(map(len, references.values())):,} words.",
        f"Greedy decoding gets {' and '.join(greedy)}.",
    ]
    if test.letters:
        notes.append("Only the character LM decodes the letter posteriors, which come from another model.")
    if not any(any(errors) for system, errors in found.items() if system.on_k2):
        notes.append(_k2_notice())
    return [Heading(test.name, 3), Table(["System", *header], rows, prose=True), " ".join(notes)]


def _errors(test: SpeechTest, system: _System, size: int | None, exp: Path) -> list[Errors]:
    """Return each utterance's errors, or none if the system has not run."""
    path = exp / system.name(test, size) / HYPOTHESES
    if not path.is_file():
        return []
    references = read_transcripts(system.speech(test) / "test.txt")
    return utterance_errors(references, read_transcripts(path), source=str(path))


def _rate(errors: Sequence[Errors]) -> str:
    return f"{sum(errors, Errors()).rate:.1f}" if errors else "–"


def _difference(adapted: Sequence[Errors], scratch: Sequence[Errors]) -> str:
    if not (adapted and scratch):
        return "–"
    return "{:+z.1f} ({:+z.1f}, {:+z.1f})".format(*difference_interval(adapted, scratch))
