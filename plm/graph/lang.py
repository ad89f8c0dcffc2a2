"""icefall's L.pt and L_disambig.pt: a lang directory's lexicon as k2 transducers from tokens to words."""

import math
from pathlib import Path

import numpy as np

from plm.files.atomic import add_to_record, atomic_path
from plm.files.lines import read_lines
from plm.graph.network import pack_arcs
from plm.graph.process import K2Process
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.text.symbols import BOUNDARY, parse_symbols

FILES = {"L.pt": "lexicon.txt", "L_disambig.pt": "lexicon_disambig.txt"}

_LOOP, _AFTER_WORD = 0, 1


def write_lexicon_fsts(lang: str | Path) -> None:
    """Write L.pt and L_disambig.pt into a lang directory.

    A boundary token acts as icefall's silence: it follows each word with probability one half.
    """
    lang = Path(lang)
    # Not read_symbols: two of a given model's tokens may be alike in NFC.
    tables = (parse_symbols(read_lines(lang / f), lang / f, str.split) for f in ("tokens.txt", "words.txt"))
    tokens, words = ({symbol: index for index, symbol in table.items()} for table in tables)
    with K2Process() as process:
        for name, source in FILES.items():
            arcs, aux_labels = _arcs(read_lexicon(lang / source), tokens, words, back_off="disambig" in name)
            with atomic_path(lang / name) as aside:
                process.call(
                    "save",
                    doing=f"writing {lang / name}",
                    advice="make the lang directory again",
                    path=str(aside),
                    arcs=arcs,
                    aux_labels=aux_labels,
                )
            add_to_record(lang / name)


def _arcs(
    lexicon: Lexicon, tokens: dict[str, int], words: dict[str, int], *, back_off: bool
) -> tuple[np.ndarray, ...]:
    arcs = [(_AFTER_WORD, _LOOP, tokens[BOUNDARY], 0.0, 0)] if BOUNDARY in tokens else []
    ends = (_LOOP, _AFTER_WORD) if arcs else (_LOOP,)
    if back_off:
        arcs.append((_LOOP, _LOOP, tokens["#0"], 0.0, words["#0"]))
    states = 2
    for word, variants in lexicon.items():
        for *phones, last in variants:
            state, output = _LOOP, words[word]  # the word sits on its first arc
            for phone in phones:
                arcs.append((state, states, tokens[phone], 0.0, output))
                state, output, states = states, 0, states + 1
            arcs += [(state, end, tokens[last], math.log(1 / len(ends)), output) for end in ends]
    arcs.append((_LOOP, states, -1, 0.0, -1))
    return pack_arcs(tuple(map(np.array, zip(*arcs, strict=True))))
