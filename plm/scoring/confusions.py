"""Which words, or phones, are taken for which."""

from collections import Counter
from typing import NamedTuple

from plm.scoring.alignment import align
from plm.scoring.rates import Transcripts, paired


class Confusion(NamedTuple):
    said: str  # empty for an insertion
    heard: str  # empty for a deletion
    times: int
    share: float | None  # of the times that `said` was said


def confusions(references: Transcripts, hypotheses: Transcripts) -> list[Confusion]:
    """Count each substitution, insertion and deletion, and list the commonest first."""
    pairs = Counter(pair for _, said, heard in paired(references, hypotheses) for pair in align(said, heard))
    spoken = Counter(word for words in references.values() for word in words)
    found = (Confusion(a, b, n, n / spoken[a] if a else None) for (a, b), n in pairs.items() if a != b)
    return sorted(found, key=lambda one: (-one.times, one.said, one.heard))
