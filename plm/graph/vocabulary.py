"""The words of a graph, spelled in the graph's labels."""

from dataclasses import dataclass

import numpy as np

from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.lexicon.units import Units, sample_phones
from plm.text.tokens import Tokens

# icefall's words.txt has these before and after the words.
FIRST_SYMBOLS = ("<eps>",)
LAST_SYMBOLS = ("#0", "<s>", "</s>")


def label_columns(tokens: Tokens) -> list[int]:
    """The posterior column of each graph label. k2 wants the blank at 0; the rest keep their order."""
    return [tokens.blank, *(column for column in range(len(tokens)) if column != tokens.blank)]


def boundary_label(tokens: Tokens) -> int | None:
    return None if tokens.boundary is None else label_columns(tokens).index(tokens.boundary)


@dataclass(frozen=True)
class GraphLexicon:
    """An entry is one pronunciation of one word; entries are numbered in the lexicon's order."""

    tokens: Tokens
    lexicon: Lexicon  # sorted by word
    phones: dict[int, str]  # by label, in the lexicon's letter case
    word: np.ndarray  # of each entry, as an index into the lexicon
    labels: np.ndarray  # entry i is labels[offsets[i] : offsets[i + 1]]
    offsets: np.ndarray
    left_out: int  # pronunciations that the tokens cannot spell


def spell(tokens: Tokens, lexicon: Lexicon) -> GraphLexicon:
    words = sorted(lexicon.keys() - {*FIRST_SYMBOLS, *LAST_SYMBOLS})
    lexicon = {word: list(dict.fromkeys(lexicon[word])) for word in words}
    units = Units(tokens, sample_phones(lexicon), split_pieces=False)
    entries = units.encode(lexicon)
    if not entries.words:
        raise InputError("the lexicon holds no word")
    label, phones = np.zeros(len(units.names), np.int32), {}
    for index, column in enumerate(label_columns(tokens)):
        for unit in units.of_token[column]:
            label[unit], phones[index] = index, units.names[unit]
    kept: Lexicon = {}
    for word, pronunciation in zip(entries.words, entries.pronunciations, strict=True):
        kept.setdefault(word, []).append(pronunciation)
    return GraphLexicon(
        tokens,
        kept,
        phones,
        word=np.repeat(np.arange(len(kept), dtype=np.int32), list(map(len, kept.values()))),
        labels=label[entries.units],
        offsets=entries.offsets,
        left_out=sum(map(len, lexicon.values())) - len(entries.words),
    )
