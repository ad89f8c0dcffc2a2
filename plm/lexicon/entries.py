"""The lexicon, and its file of `word phone phone …` lines."""

import re
from collections.abc import Mapping
from itertools import dropwhile
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.files.model_folder import LEXICON
from plm.files.shared_model import is_shared_model, unpacked
from plm.memory import collector_paused
from plm.text.symbols import BOUNDARY
from plm.text.words import split_words

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]

_PROBABILITY = re.compile(r"[01]?\.\d+(e-\d+)?|\d(\.\d+)?e-\d+")
_DECIMAL = re.compile(r"\d+\.\d+")
_CELLS = re.compile(r"[^\W\d][,;]\S")  # where a spreadsheet's first two meet
_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")


@collector_paused()
def read_lexicon(path: str | Path, tally: Tally | None = None) -> Lexicon:
    """Read a lexicon.txt, Flashlight's, CMU's, or Kaldi's lexiconp.txt, whose probabilities are ignored.

    A shared model stands for the lexicon in it.
    """
    if is_shared_model(path):
        with unpacked(path, LEXICON) as file:
            return _read_lines(file, Tally())
    return _read_lines(path, tally or Tally())


def _read_lines(path: str | Path, tally: Tally) -> Lexicon:
    lexicon: Lexicon = {}
    phones: dict[str, str] = {}  # one string object per phone keeps a large lexicon small
    all_weighted = True  # only then is a leading 1 a probability and not a phone
    for number, line in read_lines(path):
        if not (fields := split_words(line)):
            continue
        if line.startswith(";;;"):
            tally.leave_out("comments", line, f"line {number}")
            continue
        word, *rest = fields
        if word[-1] == ")":
            word = _VARIANT_NUMBER.sub("", word)
        if " # " in line and rest[0].isupper() and "#" in rest[1:-1]:
            tally.leave_out("comments", line[line.index(" # ") :], f"line {number}")
            del rest[rest.index("#") :]
        if rest and rest[0][0] in "0123456789." and _PROBABILITY.fullmatch(rest[0]):
            rest = list(dropwhile(_DECIMAL.fullmatch, rest[1:]))  # lexiconp_silprob.txt has three more
        else:
            all_weighted = all_weighted and len(rest) > 1 and rest[0] == "1"
        if not rest:
            raise InputError(
                f"{path}:{number}: {word[:60]!r} has no pronunciation; "
                "`plm lexicon` makes a lexicon from a word list"
            )
        if BOUNDARY in rest:
            rest = _without_boundaries(rest)
        pronunciation = tuple(map(phones.setdefault, rest, rest))
        variants = lexicon.setdefault(word, [])
        if pronunciation not in variants:
            variants.append(pronunciation)
    if not lexicon:
        raise InputError(f"{path}: the lexicon is empty")
    if all(map(_CELLS.search, lexicon)):
        raise InputError(f"{path}: {next(iter(lexicon))[:60]!r} is no word; put a tab after each word")
    if all_weighted:
        for variants in lexicon.values():
            variants[:] = dict.fromkeys(p[1:] if p[0] == "1" and len(p) > 1 else p for p in variants)
    return lexicon


def _without_boundaries(phones: list[str]) -> list[str]:
    """Flashlight and torchaudio end a spelling with the boundary, or begin it so. Here that is implied."""
    return phones[phones[:1] == [BOUNDARY] : len(phones) - (phones[-1:] == [BOUNDARY])] or phones


def as_lexicon(lexicon: str | Path | Mapping[str, Any]) -> Lexicon:
    """Make a lexicon of a file or a mapping.

    A mapping's value is a string such as `"t u"`, or a list of such strings or of phone sequences.
    """
    if isinstance(lexicon, str | Path):
        return read_lexicon(lexicon)
    if not hasattr(lexicon, "items"):
        raise InputError(f"a lexicon must be a file or a dict of words, not a {type(lexicon).__name__}")
    result: Lexicon = {}
    for word, variants in lexicon.items():
        lines = [
            v if isinstance(v, str) else " ".join(v)
            for v in ([variants] if isinstance(variants, str) else variants)
        ]
        spelled = split_words(word)
        pronunciations = [tuple(_without_boundaries(split_words(line))) for line in lines]
        if len(spelled) != 1 or not pronunciations or not all(pronunciations):
            raise InputError(f"lexicon entry {word!r}: expected one word with at least one pronunciation")
        result[spelled[0]] = list(dict.fromkeys(result.get(spelled[0], []) + pronunciations))
    return result


def write_lexicon(path: str | Path, lexicon: Lexicon) -> None:
    with atomic_write(path) as file:
        for word in sorted(lexicon):
            for pronunciation in lexicon[word]:
                print(word, *pronunciation, file=file)
