"""The lexicon, and its file of `word phone phone …` lines."""

from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.text.words import split_words

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]


def read_lexicon(path: str | Path) -> Lexicon:
    lexicon: Lexicon = {}
    phones: dict[str, str] = {}  # one string object per phone keeps a large lexicon small
    for number, line in read_lines(path):
        if not (fields := split_words(line)):
            continue
        word, *rest = fields
        if not rest:
            raise InputError(
                f"{path}:{number}: {word[:60]!r} has no pronunciation; "
                "`plm lexicon` makes a lexicon from a word list"
            )
        pronunciation = tuple(map(phones.setdefault, rest, rest))
        variants = lexicon.setdefault(word, [])
        if pronunciation not in variants:
            variants.append(pronunciation)
    if not lexicon:
        raise InputError(f"{path}: the lexicon is empty")
    return lexicon


def write_lexicon(path: str | Path, lexicon: Lexicon) -> None:
    with atomic_write(path) as file:
        for word in sorted(lexicon):
            for pronunciation in lexicon[word]:
                print(word, *pronunciation, file=file)
