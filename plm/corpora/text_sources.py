"""The user's texts as sources of words, each under the replacements that the orthography has for it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from plm.corpora.texts import is_plain_text, read_sentences
from plm.text.normalise import BIBLE, Normaliser


def source_of(path: str | Path, normaliser: Normaliser) -> str:
    """The file's name without its endings, unless it is a Bible with no replacements under that name."""
    name = Path(path).name.partition(".")[0]
    return name if name in normaliser.sources or is_plain_text(Path(path)) else BIBLE


def count_words(
    path: Path, normaliser: Normaliser, *, keep_digits: bool = False, columns: Sequence[str] = ()
) -> Counter[str]:
    own = normaliser.for_source(source_of(path, normaliser))
    return Counter(chain.from_iterable(read_sentences(path, own, keep_digits=keep_digits, columns=columns)))
