"""The words that a script without spaces is cut into."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from plm.corpora.columns import Wanted
from plm.corpora.text_sources import MOST_SAMPLES, count_words
from plm.corpora.texts import Text
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.text.normalise import Normaliser
from plm.text.unspaced import LONG_WORD, has_unspaced, mean_length

_LONGER = 1.5  # a list's entries may be this much longer than a text's words, or than another list's


def uncut(normaliser: Normaliser) -> Normaliser:
    """Return the normaliser for the entries of a list, which are words as they stand."""
    return replace(normaliser, spaces=True) if normaliser.cuts_words else normaliser


def with_words(normaliser: Normaliser, words: Iterable[str]) -> Normaliser:
    if not normaliser.cuts_words:
        return normaliser
    return replace(normaliser, words=tuple(sorted({*normaliser.words, *filter(has_unspaced, words)})))


def with_word_lists(
    normaliser: Normaliser,
    paths: Sequence[Path],
    dictionaries: Sequence[Path] = (),
    columns: Sequence[str] = (),
) -> Normaliser:
    """Add the words of word lists and dictionaries to those that the normaliser cuts by."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file; name a word list or a dictionary")
    whole, wanted = uncut(normaliser), Wanted(normaliser.lang, columns)
    found = [path for path in paths if is_dictionary(path, wanted)]
    words = set(read_dictionaries([*dictionaries, *found], whole, columns))
    words.update(*(count_words(Text(path, wanted), whole) for path in paths if path not in found))
    return with_words(normaliser, words)


def find_word_lists(texts: Sequence[Text], known: Iterable[str], normaliser: Normaliser) -> list[Text]:
    """Pick those that are lists in a script without spaces: a word a line, about as short as those `known`.

    Short sentences look the same, so only the shortest entries are taken for words.
    """
    lengths = {}
    for text in texts[:MOST_SAMPLES]:
        lines = [normaliser.stretches(line) for line in filter(has_unspaced, text.first_lines)]
        if lines and sum(map(len, lines)) < 1.1 * len(lines):
            lengths[text] = mean_length(word for words in lines for word in words)
    shortest = min([mean_length(known) or LONG_WORD, LONG_WORD, *lengths.values()])
    return [text for text, length in lengths.items() if length <= _LONGER * shortest]
