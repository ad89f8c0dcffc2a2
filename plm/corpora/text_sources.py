"""The user's texts as sources of words, each under the replacements that the orthography has for it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from plm.corpora.texts import Text, is_plain_text
from plm.text.normalise import BIBLE, Normaliser

MOST_SAMPLES = 50  # each may hold a file open


def source_of(path: str | Path, normaliser: Normaliser) -> str:
    """The file's name without its endings, unless it is a Bible with no replacements under that name."""
    name = Path(path).name.partition(".")[0]
    return name if name in normaliser.sources or is_plain_text(Path(path)) else BIBLE


def samples_of(
    texts: Sequence[Text], normaliser: Normaliser, source: str = ""
) -> list[tuple[str, list[str]]]:
    """Return the start of each text after its source's name, for working out the orthography."""
    return [(source or source_of(text.path, normaliser), text.first_lines) for text in texts[:MOST_SAMPLES]]


def count_words(text: Text, normaliser: Normaliser, *, keep_digits: bool = False) -> Counter[str]:
    own = normaliser.for_source(source_of(text.path, normaliser))
    return Counter(chain.from_iterable(text.sentences(own, keep_digits=keep_digits)))
