"""Working out from a corpus what a user has not declared of an orthography.

Only marks, digits and capitals are learnt, and never a word, so no held-out word reaches a lexicon this way.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import regex

from plm.text import evidence
from plm.text.evidence import Evidence, Sample, Weight
from plm.text.normalise import Normaliser
from plm.text.unspaced import LONG_WORD, has_unspaced, mean_length

log = logging.getLogger(__name__)

# In their standard spellings an apostrophe marks elision, a suffix or a digraph, and a hyphen a compound.
_STANDARD = """afr aze azj bel bre cat ceb ces cym dan deu ell eng est eus fil fin fra gla gle glg hat hil
hrv hun ilo ind ita jav kaz khk kir lav lit mlt mon msa nld nno nob nor oci pol por ron rus slk slv spa sqi
srp swa swe swh tgl tur ukr uzb uzn xho zsm zul"""

_SAMPLE_CHARACTERS = 300_000

Texts = Iterable[tuple[str | None, Sequence[str]]]  # the lines of each, after its name in `for_source`
Fitter = Callable[[Normaliser, Sequence[str]], Normaliser]  # as `fit_to_transcripts`


class _Question(NamedTuple):
    text: str
    setting: str
    search: Callable[[Sample], Evidence]
    is_open: Callable[[Normaliser], bool]


# An alphabet answers all that it could. Tones come before digits, which they may account for.
_QUESTIONS = (
    _Question(
        "Is an apostrophe a letter, as for a glottal stop or an ejective?",
        "apostrophes",
        evidence.apostrophes,
        lambda known: known.apostrophes is None and not known.letters and "'" not in known.letter_marks,
    ),
    _Question(
        "Are the ʻokina, the saltillo and the apostrophe one letter?",
        "glottal_letter",
        evidence.glottal_letter,
        lambda known: (
            known.glottal_letter is None
            and known.apostrophes != "silent"
            and not known.letters
            and "'" not in (known.marks or "")
        ),
    ),
    _Question(
        "Do hyphens and equals signs break a word into morphemes?",
        "joiners",
        evidence.joiners,
        lambda known: known.joiners is None,
    ),
    _Question(
        "Is other punctuation a letter?",
        "marks",
        evidence.marks,
        lambda known: known.marks is None and not known.letters,
    ),
    _Question(
        "Is punctuation before a letter a click?",
        "clicks",
        evidence.clicks,
        lambda known: known.clicks is None and known.marks is None and not known.letters,
    ),
    _Question(
        "Are tones written with digits or tone letters?",
        "tone_marks",
        evidence.tones,
        lambda known: (
            known.digits is None and not known.tone_marks and not any(map(str.isdigit, known.letter_marks))
        ),
    ),
    _Question(
        "Is a digit a letter?",
        "digits",
        evidence.digits,
        lambda known: known.digits is None and not known.letters,
    ),
    _Question(
        "Is a capital another letter than its small one?",
        "capitals",
        evidence.capitals,
        lambda known: known.capitals is None and not known.letters,
    ),
)


class Finding(NamedTuple):
    question: str
    setting: str
    value: str  # what was taken
    other: str | None  # the other answer, if the evidence is split
    examples: str  # of the convention, if it was found

    def __str__(self) -> str:
        taken = f"took {self.setting} = {toml_text(self.value)}"
        if self.other is None:
            return f"{taken}, from {self.examples}"
        return (
            f"{self.question} The evidence is split: {self.examples}. plm {taken}; "
            f"if that is wrong, set {self.setting} = {toml_text(self.other)} in the orthography"
        )


def toml_text(value: object) -> str:
    """Write text, a truth value, a list or a table on one line."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{toml_text(key)} = {toml_text(item)}' for key, item in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def work_out(
    declared: Normaliser, texts: Texts, earlier: Normaliser | None = None, *, warns_if_uncut: bool = True
) -> tuple[Normaliser, list[Finding]]:
    """Answer the open questions, and log what was found. A convention that one text shows holds for all.

    Where the evidence is split, the `earlier` answer stands, or else the convention is not taken.
    """
    texts = list(texts)
    if warns_if_uncut:
        warn_if_uncut(declared, texts)
    questions = [question for question in _QUESTIONS if question.is_open(declared)]
    if declared.word_rules == 1 or not questions:
        return declared, []
    samples = [_sample(declared.for_source(source), lines) for source, lines in texts]
    findings: list[Finding] = []
    for question in questions:
        found = max(map(question.search, samples), key=_strength, default=evidence.NOTHING)
        if question.setting == "digits" and _took_tone_digits(findings):
            found = evidence.NOTHING
        findings.append(_finding(question, found, declared, earlier))
    for finding in findings:
        if finding.examples:
            log.log(logging.INFO if finding.other is None else logging.WARNING, "orthography: %s", finding)
    answers: dict[str, Any] = {"digits": declared.digits or ""}  # which settles the tones too
    answers |= {finding.setting: finding.value for finding in findings}
    return replace(declared, **answers), findings


def first_lines(lines: Iterator[str]) -> list[str]:
    """Take enough of a long text to show its conventions. The iterator goes on from there."""
    first, size = [], 0
    for line in lines:
        first.append(line)
        if (size := size + len(line) + 1) >= _SAMPLE_CHARACTERS:
            break
    return first


def fit_to_transcripts(declared: Normaliser, lines: Sequence[str]) -> Normaliser:
    """Work out the orthography for transcripts, whose own replacements `declared` already has."""
    return work_out(declared, [("", lines)])[0]


def warn_if_uncut(normaliser: Normaliser, texts: Texts) -> None:
    if normaliser.words or not normaliser.cuts_words:
        return
    lines = (line for _, lines in texts for line in filter(has_unspaced, lines[:200]))
    if mean_length(word for line in lines for word in normaliser(line)) > LONG_WORD:
        log.warning(
            "this script has no spaces between words, and there is no word list to cut it by, so each phrase "
            "counts as one word; give --word-list, or in a recipe lexicon.word_lists or lexicon.dictionaries"
        )


def _sample(normaliser: Normaliser, lines: Sequence[str]) -> Sample:
    """Declared respellings come first, so that what they deal with is no evidence."""
    capitals = "".join(regex.findall(r"\p{Lu}", "".join(set("".join(lines)))))
    spell = replace(normaliser, capitals=capitals, replacements={}, words=()).spell
    return Sample(spell("\n".join(lines)).split("\n"), is_standard=normaliser.lang in _STANDARD.split())


def _strength(found: Evidence) -> tuple[bool, Weight, bool, int, float]:
    return bool(found.words), found.weight, found.value != "inner", len(found.value), found.share


def _took_tone_digits(findings: Sequence[Finding]) -> bool:
    return any(one.setting == "tone_marks" and any(map(str.isdigit, one.value)) for one in findings)


def _finding(
    question: _Question, found: Evidence, declared: Normaliser, earlier: Normaliser | None
) -> Finding:
    usual = {"apostrophes": "silent", "joiners": declared.usual_joiners}.get(question.setting, "")
    if found.weight == Weight.NONE or not found.words:
        return Finding(question.text, question.setting, found.value if found.weight else usual, None, "")
    examples = f"{', '.join(word for word, _ in found.words.most_common(4))} ({found.share:.1%} of the words)"
    if found.weight == Weight.CLEAR:
        return Finding(question.text, question.setting, found.value, None, examples)
    if (before := getattr(earlier, question.setting, None)) and before != usual:
        return Finding(question.text, question.setting, before, usual, examples)
    return Finding(question.text, question.setting, usual, found.value, examples)
