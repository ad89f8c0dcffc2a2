"""Pronunciations that a user already has."""

import logging
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import regex

from plm.files.lines import read_lines
from plm.lexicon import babel
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.lexicon.ipa import split_phones
from plm.text.normalise import Normaliser
from plm.text.words import split_words

log = logging.getLogger(__name__)

_ARPABET = regex.compile(r"[A-Z]{2}[012]?")
_PROBABILITY = regex.compile(r"[01]\.\d+")
_NOT_A_WORD = regex.compile(r"<.*>|\[.*\]|!SIL|#\d+")
_VARIANT_NUMBER = regex.compile(r"\(\d+\)$")


def _is_kaldi_lexicon(path: Path) -> bool:
    """Whether most of what follows each line's first word is single phones, which is true of no prose."""
    lines = list(islice(filter(None, (split_words(line) for _, line in read_lines(path))), 1000))
    rest = [field for fields in lines for field in fields[1:]]
    phones = sum(bool(_ARPABET.fullmatch(f) or (f[0].isalpha() and len(split_phones(f)) == 1)) for f in rest)
    return len(rest) >= len(lines) and phones > 0.6 * len(rest)


def _read_kaldi_lexicon(path: Path) -> Lexicon:
    """Also Kaldi's lexiconp.txt, whose probabilities are passed over."""
    return {
        word: [p[1:] if len(p) > 1 and _PROBABILITY.fullmatch(p[0]) else p for p in variants]
        for word, variants in read_lexicon(path).items()
    }


# Whether a file is of a format, and its entries as written. The first that fits reads it.
READERS: tuple[tuple[Callable[[Path], bool], Callable[[Path], Lexicon]], ...] = (
    (babel.recognises, babel.read),
    (_is_kaldi_lexicon, _read_kaldi_lexicon),
)


def is_dictionary(path: Path) -> bool:
    return path.is_file() and any(recognises(path) for recognises, _ in READERS)


def read_dictionaries(paths: list[Path], normaliser: Normaliser) -> Lexicon:
    """Every pronunciation in the files, under normalised headwords."""
    lexicon: Lexicon = {}
    for path in paths:
        readers = (read for recognises, read in READERS if path.is_file() and recognises(path))
        entries = next(readers, _read_kaldi_lexicon)(path)
        skipped = []
        for headword, pronunciations in entries.items():
            words = normaliser(_VARIANT_NUMBER.sub("", headword))
            if len(words) != 1 or _NOT_A_WORD.fullmatch(headword):
                skipped.append(headword)
            else:
                lexicon[words[0]] = list(dict.fromkeys([*lexicon.get(words[0], ()), *pronunciations]))
        log.info("%s: a dictionary of %d words", path, len(entries) - len(skipped))
        if skipped:
            log.warning(
                "  left out %d that are not one word, such as %s", len(skipped), ", ".join(skipped[:5])
            )
    return lexicon
