"""Words and pronunciations that a user already has."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import regex

from plm.corpora.annotated_texts import is_annotated
from plm.corpora.columns import ANY, Wanted
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.workbooks import is_workbook
from plm.lexicon import babel, kaldi, lift, spreadsheet, toolbox
from plm.lexicon.entries import Lexicon
from plm.text.normalise import DICTIONARY, Normaliser

log = logging.getLogger(__name__)

_LAST_DIGIT = regex.compile(r"(?<=^\P{N}*[\p{L}\p{M}\p{Sk}]['’:]?)[0-9₀-₉]$")
_NOT_A_WORD = regex.compile(r"<.*>|\[.*\]|!SIL|#\d+|-.*|.*-")

_SAMPLE_WORDS = 20_000
_TONED = 0.8  # if so many of the headwords end in a digit, it is no homograph's number

_Reader = Callable[[Path, Tally], Lexicon]


def _reader(
    path: Path, wanted: Wanted, writing_system: str = "", letters: str = "", *, is_known: bool = False
) -> _Reader | None:
    """Return the reader of the first format that fits the file. `is_known` says that it is a dictionary."""
    read_table = partial(spreadsheet.read, wanted=wanted, letters=letters)
    if not path.is_file() or is_annotated(path):
        return None
    if is_workbook(path):
        return read_table if is_known or spreadsheet.recognises(path, wanted) else None
    readers: tuple[tuple[Callable[[Path], bool], _Reader], ...] = (
        (lift.recognises, partial(lift.read, writing_system=writing_system, letters=letters)),
        (toolbox.recognises, partial(toolbox.read, letters=letters)),
        (babel.recognises, babel.read),
        (partial(spreadsheet.recognises, wanted=wanted), read_table),
        (partial(kaldi.recognises, any_units=is_known), kaldi.read),
        (lambda path: is_known or spreadsheet.is_word_list(path), read_table),
    )
    return next((read for recognises, read in readers if recognises(path)), None)


def is_dictionary(path: Path, wanted: Wanted = ANY) -> bool:
    try:
        return _reader(path, wanted) is not None
    except InputError:  # an archive, perhaps; whoever reads it will say what is wrong
        return False


class Dictionary(NamedTuple):
    """A dictionary as it is written."""

    path: Path
    entries: Lexicon
    account: Tally
    numbers_homographs: bool

    def sample(self) -> list[str]:
        """Return headwords from all through it, for working out the orthography."""
        words = [word for word in self.entries if not _NOT_A_WORD.fullmatch(word)]
        words = words[:: len(words) // _SAMPLE_WORDS + 1]
        if self.numbers_homographs and sum(word[-1:].isdigit() for word in words) < _TONED * len(words):
            return [_LAST_DIGIT.sub("", word) for word in words]
        return words


def open_dictionary(path: Path, normaliser: Normaliser, columns: Sequence[str] = ()) -> Dictionary:
    account, wanted = Tally(), Wanted(normaliser.lang, columns)
    system, letters = normaliser.writing_system, normaliser.letter_marks
    read = _reader(path, wanted, system, letters, is_known=True) or kaldi.read
    return Dictionary(path, read(path, account), account, read not in (babel.read, kaldi.read))


def read_dictionaries(
    paths: list[Path], normaliser: Normaliser, columns: Sequence[str] = (), tally: Tally | None = None
) -> Lexicon:
    """Read and normalise the files' words. A word with no pronunciation there gets an empty list.

    `columns` may name a table's column of words. All else is counted in `tally`, or without one is logged.
    """
    return normalise_dictionaries(
        (open_dictionary(path, normaliser, columns) for path in paths), normaliser, tally
    )


def normalise_dictionaries(
    dictionaries: Iterable[Dictionary], normaliser: Normaliser, tally: Tally | None = None
) -> Lexicon:
    normaliser = normaliser.for_source(DICTIONARY)
    lexicon: Lexicon = {}
    for path, entries, account, numbers_homographs in dictionaries:
        own: Lexicon = {}
        for headword, given in entries.items():
            words = normaliser(headword)
            # A last digit that the orthography has not taken for a tone or a letter numbers a homograph.
            if numbers_homographs and words and normaliser.is_number(words[-1]):
                words = normaliser(_LAST_DIGIT.sub("", headword))
            if _NOT_A_WORD.fullmatch(headword) or not words or (given and len(words) > 1):
                entry = " ".join([headword, *(phone for phones in given for phone in phones)])
                account.leave_out("headwords that are not one word", entry)
            else:
                for word in words:
                    own.setdefault(word, []).extend(given)
        if not own:
            raise InputError(f"{path}: holds no whole word; check that it is the dictionary")
        for word, variants in own.items():
            lexicon[word] = list(dict.fromkeys([*lexicon.get(word, ()), *variants]))
        if tally is not None:
            tally.add(account)
        else:
            log.info(
                "%s: a dictionary of %d words, %d pronounced", path, len(own), sum(map(bool, own.values()))
            )
            for line in account.describe_left_out(examples=1):
                log.info("  %s", line)
    return lexicon
