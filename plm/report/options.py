"""What a recipe's web page may hold."""

from dataclasses import dataclass

from plm.errors import InputError

REPORT, NEW_WORDS = "report.html", "new_words.tsv"  # beside RESULTS.md
NEW_WORDS_LIFT = "new_words.lift"
PRIVATE = "report-private"  # a folder beside the page, with all that speakers said


@dataclass(frozen=True)
class ReportOptions:
    """Past either limit, the utterances with the most errors are kept."""

    audio: bool = True  # put the test set's speech in the private folder
    max_utterances: int = 5000
    max_audio_minutes: float = 120.0

    def __post_init__(self) -> None:
        if not (self.max_utterances >= 0 and self.max_audio_minutes >= 0):
            raise InputError("max_utterances and max_audio_minutes must be 0 or more")
