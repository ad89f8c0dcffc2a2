"""An icefall-style lang directory."""

import logging
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.lexicon.entries import Lexicon, Pronunciation, write_lexicon
from plm.text.pieces import WORD_START
from plm.text.symbols import BOUNDARY, write_symbols
from plm.text.tokens import BLANK

log = logging.getLogger(__name__)

_RESERVED = regex.compile(rf"<eps>|</?s>|#\d+|{BLANK}|{regex.escape(BOUNDARY)}")


def phones_of(lexicon: Lexicon) -> set[str]:
    return {phone for variants in lexicon.values() for pronunciation in variants for phone in pronunciation}


def write_lang_dir(path: str | Path, lexicon: Lexicon, *, phones: Iterable[str] | None = None) -> Lexicon:
    """Write lexicon.txt, lexicon_disambig.txt, tokens.txt and words.txt; return the lexicon written.

    The tokens are `phones`, or else the lexicon's own. Given the phones of the training transcripts, they
    stay the same whatever other text the lexicon covers; pronunciations with other phones are left out.
    Sentencepiece units mark the starts of words themselves, so they get no boundary token.
    """
    inventory = phones_of(lexicon) if phones is None else set(phones)
    if reserved := sorted(filter(_RESERVED.fullmatch, [*inventory, *lexicon])):
        raise InputError(f"the lexicon uses {reserved[0]!r}, which a lang directory reserves; remove it")
    kept = {word: list(filter(inventory.issuperset, variants)) for word, variants in lexicon.items()}
    kept = {word: variants for word, variants in kept.items() if variants}
    if not kept:
        raise InputError(f"{path}: no word has a pronunciation; check the language and its G2P")
    if len(kept) < len(lexicon):
        missing = " ".join(sorted(phones_of(lexicon) - inventory))
        log.warning(
            "left out %d words with phones that the training speech lacks: %s",
            len(lexicon) - len(kept),
            missing,
        )
    disambiguated, highest = _disambiguate(kept)
    marks = [f"#{number}" for number in range(highest + 1)]
    boundary = [] if any(phone.startswith(WORD_START) for phone in inventory) else [BOUNDARY]
    with atomic_folder(path, marker="lexicon_disambig.txt") as folder:
        write_lexicon(folder / "lexicon.txt", kept)
        write_lexicon(folder / "lexicon_disambig.txt", disambiguated)
        write_symbols(folder / "tokens.txt", [BLANK, *boundary, *sorted(inventory), *marks])
        write_symbols(folder / "words.txt", ["<eps>", *sorted(kept), "#0", "<s>", "</s>"])
    return kept


def _disambiguate(lexicon: Lexicon) -> tuple[Lexicon, int]:
    """Add #1, #2, … to each pronunciation that is repeated or starts another. Returns the highest too."""
    ordered = sorted(pronunciation for variants in lexicon.values() for pronunciation in variants)
    ambiguous = {first for first, second in pairwise(ordered) if second[: len(first)] == first}
    used: Counter[Pronunciation] = Counter()
    result: Lexicon = {word: [] for word in sorted(lexicon)}
    for word, variants in result.items():
        for pronunciation in lexicon[word]:
            if pronunciation in ambiguous:
                used[pronunciation] += 1
                pronunciation = (*pronunciation, f"#{used[pronunciation]}")
            variants.append(pronunciation)
    return result, max(used.values(), default=0)
