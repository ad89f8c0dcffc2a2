"""What alignment can be told. A cost is in nats below the acoustic model's own best path."""

import math
from dataclasses import dataclass, fields

from plm.errors import InputError

UNKNOWN_LANGUAGE = "und"


@dataclass(frozen=True)
class AlignOptions:
    max_seconds: float = 20.0  # of a training utterance
    max_doubt: float = 12.0  # an utterance with more is dropped
    margin: float = 0.5  # the most seconds of silence that an utterance keeps at each end
    beam: float = 60.0
    garbage: float = 3.0  # the cost of each frame of speech that the text lacks
    hesitation: float = 0.05  # of each blank frame inside a word, so that none reaches across a pause
    interruption: float = 8.0  # of leaving the text inside a sentence
    torn_sentence: float = 0.0  # more doubt for all parts of one with other speech in a long pause
    word_skip: float = 6.0  # of each word that was not said
    sentence_skip: float = 10.0  # of a run of sentences that were not said

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if math.isnan(value) or value < 0 or (not value and field.name in ("max_seconds", "beam")):
                raise InputError(f"{field.name} is {value}; give a positive number")
