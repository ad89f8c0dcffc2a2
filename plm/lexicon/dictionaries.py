"""Words and pronunciations that a user already has."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.lexicon import babel, lift, spreadsheet, toolbox
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.lexicon.ipa import split_phones
from plm.text.normalise import DICTIONARY, Normaliser
from plm.text.words import split_words

log = logging.getLogger(__name__)

_ARPABET = regex.compile(r"[A-Z]{2}[012]?|(?i:a[aehowy]|e[hry]|i[hy]|o[wy]|u[hw]|[cdhjstz]h)[012]?")
_LAST_DIGIT = regex.compile(r"(?<=^\D*[\p{L}\p{M}])[0-9]$")
_NOT_A_WORD = regex.compile(r"<.*>|\[.*\]|!SIL|#\d+|-.*|.*-")


def _is_kaldi_lexicon(path: Path) -> bool:
    """Whether most of what follows each line's first word is single phones, which is true of no prose."""
    lines = (split_words(line) for _, line in read_lines(path) if not line.startswith(";;;"))
    sample = list(islice(filter(None, lines), 1000))
    rest = [field for fields in sample for field in fields[1:] if not regex.fullmatch(r"[01]\.\d+", field)]
    phones = sum(bool(_ARPABET.fullmatch(f) or (f[0].isalpha() and len(split_phones(f)) == 1)) for f in rest)
    return len(rest) >= len(sample) and phones > 0.6 * len(rest)


def _read_kaldi_lexicon(path: Path) -> Lexicon:
    lexicon = read_lexicon(path)
    marked = sum(any(mark in phones for phones in given for mark in '."%') for given in lexicon.values())
    if marked > 0.3 * len(lexicon):
        raise InputError(
            f'{path}: has syllable or stress marks (. " %) among its phones; remove them, or, if it is '
            "a Babel lexicon, save it with a tab after each word and nothing but entries"
        )
    return lexicon


def _reader(path: Path, writing_system: str = "") -> Callable[[Path], Lexicon] | None:
    """Return the reader of the first format that fits the file, or None."""
    readers: tuple[tuple[Callable[[Path], bool], Callable[[Path], Lexicon]], ...] = (
        (lift.recognises, partial(lift.read, writing_system=writing_system)),
        (toolbox.recognises, toolbox.read),
        (babel.recognises, babel.read),
        (spreadsheet.recognises, spreadsheet.read),
        (_is_kaldi_lexicon, _read_kaldi_lexicon),
    )
    return next((read for recognises, read in readers if path.is_file() and recognises(path)), None)


def is_dictionary(path: Path) -> bool:
    try:
        return _reader(path) is not None
    except InputError:  # an archive, perhaps; whoever reads it will say what is wrong
        return False


def read_dictionaries(paths: list[Path], normaliser: Normaliser) -> Lexicon:
    """Read and normalise the files' words. A word with no pronunciation there gets an empty list."""
    normaliser = normaliser.for_source(DICTIONARY)
    lexicon: Lexicon = {}
    for path in paths:
        own: Lexicon = {}
        skipped = []
        read = _reader(path, normaliser.writing_system) or _read_kaldi_lexicon
        for headword, given in read(path).items():
            words = normaliser(headword)
            # A last digit that the orthography has not taken for a tone numbers a homograph.
            if read not in (babel.read, _read_kaldi_lexicon) and words and words[-1][-1].isdigit():
                words = normaliser(_LAST_DIGIT.sub("", headword))
            if _NOT_A_WORD.fullmatch(headword) or (given and len(words) != 1):
                skipped.append(headword)
            else:
                for word in words:
                    own.setdefault(word, []).extend(given)
        if not own:
            raise InputError(f"{path}: holds no whole word; check that it is the dictionary")
        for word, variants in own.items():
            lexicon[word] = list(dict.fromkeys([*lexicon.get(word, ()), *variants]))
        log.info("%s: a dictionary of %d words, %d pronounced", path, len(own), sum(map(bool, own.values())))
        if skipped:
            log.warning(
                "  left out %d that are not one word, such as %s", len(skipped), ", ".join(skipped[:5])
            )
    return lexicon
