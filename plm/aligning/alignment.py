"""What an aligner returns."""

from dataclasses import dataclass
from typing import NamedTuple

from plm.aligning.script import Passage

NOT_SAID = "not found in the audio"
DOUBTFUL = "the audio and the text differ"
UNPRONOUNCEABLE = "a number, or a word with no pronunciation"
SCRAP = "a part of a sentence too short to check"
TOO_LONG = "too long, with no place to cut"


class Phone(NamedTuple):
    phone: str
    begin: float  # seconds
    end: float


class AlignedWord(NamedTuple):
    word: str
    begin: float
    end: float
    confidence: float  # from 0 to 1: how well its phones match, and not a calibrated probability
    phones: tuple[Phone, ...]  # none if it has no pronunciation


class Utterance(NamedTuple):
    """A sentence or verse, or a part of one."""

    text: str  # normalised
    begin: float
    end: float  # equal to `begin` if it was not found
    doubt: float
    fault: str  # why it is no use for training; empty if it is
    passage: Passage  # the whole sentence or verse, as written
    words: tuple[AlignedWord, ...]  # those that were found


@dataclass(frozen=True)
class Alignment:
    utterances: list[Utterance]  # all the text, in order
    duration: float

    @property
    def words(self) -> list[AlignedWord]:
        return [word for utterance in self.utterances for word in utterance.words]

    @property
    def phones(self) -> list[Phone]:
        return [phone for word in self.words for phone in word.phones]

    @property
    def kept(self) -> list[Utterance]:
        """The utterances that are fit for training."""
        return [utterance for utterance in self.utterances if not utterance.fault]
