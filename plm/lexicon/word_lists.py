"""The words that a script without spaces is cut into."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plm.corpora.text_sources import count_words
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.text.normalise import Normaliser
from plm.text.unspaced import has_unspaced


def with_words(
    normaliser: Normaliser, paths: Sequence[Path], dictionaries: Sequence[Path] = ()
) -> Normaliser:
    """Add the words of word lists and dictionaries to those that the normaliser cuts by."""
    if not normaliser.cuts_words:
        return normaliser
    for path in (*paths, *dictionaries):
        if not path.exists():
            raise InputError(f"{path}: no such file; name a word list or a dictionary")
    whole, found = replace(normaliser, spaces=True), [*filter(is_dictionary, paths)]
    words = {*normaliser.words, *read_dictionaries([*dictionaries, *found], whole)}
    words.update(*(count_words(path, whole) for path in paths if path not in found))
    return replace(normaliser, words=tuple(sorted(filter(has_unspaced, words))))
