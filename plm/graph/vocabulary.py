"""The words of a graph, spelled in the graph's labels."""

import logging
from dataclasses import dataclass
from itertools import chain

import numpy as np

from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

# icefall's words.txt has these before and after the words.
FIRST_SYMBOLS = ("<eps>",)
LAST_SYMBOLS = ("#0", "<s>", "</s>")


def label_columns(tokens: Tokens) -> list[int]:
    """The posterior column of each graph label. k2 wants the blank at 0; the rest keep their order."""
    return [tokens.blank, *(column for column in range(len(tokens)) if column != tokens.blank)]


def boundary_label(tokens: Tokens) -> int | None:
    return None if tokens.boundary is None else label_columns(tokens).index(tokens.boundary)


@dataclass(frozen=True)
class Vocabulary:
    """An entry is one pronunciation of one word; entries are numbered in the lexicon's order."""

    tokens: Tokens
    lexicon: Lexicon  # sorted by word
    word: np.ndarray  # of each entry, as an index into the lexicon
    labels: np.ndarray  # entry i is labels[offsets[i] : offsets[i + 1]]
    offsets: np.ndarray
    left_out: int  # pronunciations that the tokens cannot spell


def spell(tokens: Tokens, lexicon: Lexicon) -> Vocabulary:
    label = {tokens.symbols[column]: index for index, column in enumerate(label_columns(tokens))}
    units = set(tokens.units)
    kept: Lexicon = {}
    lacking: set[str] = set()
    left_out = 0
    for word in sorted(lexicon.keys() - {*FIRST_SYMBOLS, *LAST_SYMBOLS}):
        for pronunciation in dict.fromkeys(lexicon[word]):
            if pronunciation and units.issuperset(pronunciation):
                kept.setdefault(word, []).append(pronunciation)
            else:
                lacking |= set(pronunciation) - units
                left_out += 1
    examples = " ".join(sorted(lacking)[:10])
    if not kept:
        raise InputError(
            f"the tokens can spell no word of the lexicon (they lack: {examples}); "
            "use a lexicon written in the acoustic model's tokens"
        )
    if left_out:
        log.warning("left out %d pronunciations with phones that the tokens lack: %s", left_out, examples)
    entries = list(chain.from_iterable(kept.values()))
    return Vocabulary(
        tokens,
        kept,
        word=np.repeat(np.arange(len(kept), dtype=np.int32), list(map(len, kept.values()))),
        labels=np.fromiter((label[phone] for entry in entries for phone in entry), np.int32),
        offsets=np.cumsum([0, *map(len, entries)]),
        left_out=left_out,
    )
