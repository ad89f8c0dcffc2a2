"""The user's texts as sources of words, each under the replacements that the orthography has for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from plm.corpora.annotated_texts import annotated_files
from plm.corpora.columns import ANY
from plm.corpora.texts import Text, is_plain_text
from plm.files.lines import read_lines
from plm.text.conventions import work_out
from plm.text.normalise import BIBLE, UNDETERMINED, Normaliser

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


def normalised_lines(path: str | Path) -> Iterator[str]:
    """Yield the lines of a text that is normalised already, or the sentences of ELAN, Praat or FLEx files.

    Those are normalised as `plm text` does it when it is told nothing of the language.
    """
    if not annotated_files(Path(path)):
        return (line for _, line in read_lines(path))
    text, plain = Text(path, ANY), Normaliser(UNDETERMINED)
    return map(" ".join, text.sentences(work_out(plain, samples_of([text], plain))[0]))
