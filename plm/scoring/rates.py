"""Error rates of a set of utterances. An utterance with no hypothesis counts as deleted."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from plm.errors import InputError
from plm.scoring.alignment import Errors, align, count_errors

Transcripts = Mapping[str, Sequence[str]]


class Recall(NamedTuple):
    found: int
    total: int

    @property
    def rate(self) -> float | None:
        """The recall in percent, or None where there was nothing to find."""
        return 100 * self.found / self.total if self.total else None


def paired(
    references: Transcripts, hypotheses: Transcripts, *, source: str = "hypotheses"
) -> Iterator[tuple[str, Sequence[str], Sequence[str]]]:
    """Each reference's id, its words and the hypothesis's words."""
    if unknown := [key for key in hypotheses if key not in references]:
        raise InputError(
            f"{source}: utterance id {unknown[0][:60]!r} has no reference ({len(unknown)} such in all); "
            "score against the same set, with an id first on each line"
        )
    return ((key, words, hypotheses.get(key, ())) for key, words in references.items())


def utterance_errors(
    references: Transcripts, hypotheses: Transcripts, *, sclite: bool = False, source: str = "hypotheses"
) -> list[Errors]:
    """Count each utterance's errors, in the order of `references`."""
    pairs = paired(references, hypotheses, source=source)
    return [count_errors(reference, hypothesis, sclite=sclite) for _, reference, hypothesis in pairs]


def word_errors(references: Transcripts, hypotheses: Transcripts, *, sclite: bool = False) -> Errors:
    return sum(utterance_errors(references, hypotheses, sclite=sclite), Errors())


def speaker_errors(errors: Mapping[str, Errors], speakers: Mapping[str, str]) -> dict[str, Errors]:
    """Add up each speaker's utterances, in the order of their names. `speakers` is by utterance id."""
    totals: defaultdict[str, Errors] = defaultdict(Errors)
    for key in errors.keys() & speakers.keys():
        totals[speakers[key]] += errors[key]
    return dict(sorted(totals.items()))


def phone_errors(
    references: Transcripts, hypotheses: Transcripts, pronounce: Callable[[str], Sequence[str]]
) -> Errors:
    """Errors between the words' phones. Word boundaries do not count."""
    phones = cache(pronounce)
    return word_errors(pronounced(references, phones), pronounced(hypotheses, phones))


def pronounced(transcripts: Transcripts, pronounce: Callable[[str], Sequence[str]]) -> Transcripts:
    return {key: [phone for word in words for phone in pronounce(word)] for key, words in transcripts.items()}


def spelt(transcripts: Transcripts) -> Transcripts:
    """Return each utterance's characters, with a space between words, for the character error rate."""
    return {key: " ".join(words) for key, words in transcripts.items()}


def unseen_recall(references: Transcripts, hypotheses: Transcripts, vocabulary: Container[str]) -> Recall:
    """Count the running reference words that `vocabulary` lacks, and how many of them were recognised."""
    right = [
        said == heard
        for _, reference, hypothesis in paired(references, hypotheses)
        for said, heard in align(reference, hypothesis)
        if said and said not in vocabulary
    ]
    return Recall(sum(right), len(right))
