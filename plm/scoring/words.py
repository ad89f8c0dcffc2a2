"""The words by which transcripts are compared under an orthography."""

import logging
from collections.abc import Sequence
from functools import cache

from plm.text.conventions import work_out
from plm.text.normalise import Normaliser
from plm.text.unspaced import clusters_of, has_unspaced

log = logging.getLogger(__name__)


class ScoredWords:
    """It cuts every line alike, by an orthography worked out from `texts`: lines, each under its source.

    In a script without spaces, the same letters give the same words wherever a writer put spaces.
    """

    def __init__(self, declared: Normaliser, texts: Sequence[tuple[str, Sequence[str]]]) -> None:
        normaliser, _ = work_out(declared, texts, warns_if_uncut=False)
        self._for_source = cache(normaliser.for_source)
        is_unspaced = any(has_unspaced(line) for _, lines in texts for line in lines)
        if is_unspaced and normaliser.cuts_words and not normaliser.words:
            log.warning(
                "this script has no spaces between words, so each character or Tibetan syllable counts as "
                "one; give --word-list to count words"
            )

    def __call__(self, line: str, source: str = "") -> list[str]:
        words, plain = self._for_source(source)(line), self._for_source(None)
        if not (plain.cuts_words and has_unspaced(line)):
            return words
        if plain.words:
            return plain(plain.join(words))
        return [cluster for word in plain(plain.join(words)) for cluster in clusters_of(word)]
