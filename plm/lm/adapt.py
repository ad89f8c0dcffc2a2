"""Where an LSTM for a new language starts: at another model, with new phones placed among their like."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.lexicon.nearest import neighbours
from plm.lexicon.rules import read_rule_table, table_speller
from plm.lm.languages import MARKS
from plm.lm.weights import LstmWeights
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

_TONES = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f"
_NEIGHBOURS = 3
_GATES_KEPT = 0.75


def loosened(weights: LstmWeights, counts: np.ndarray) -> LstmWeights:
    """Make a trained model less sure of its own languages, which it would be slow to unlearn.

    Its gates are further from saturation, and it predicts halfway to the new text's symbol `counts`.
    """
    return replace(
        weights,
        input_weight=_GATES_KEPT * weights.input_weight,
        hidden_weight=_GATES_KEPT * weights.hidden_weight,
        output_weight=weights.output_weight / np.float32(2),
        output_bias=(weights.output_bias + np.log((counts + 0.5) / counts.mean(), dtype=np.float32)) / 2,
    )


def start_from(
    source: LstmWeights, symbols: tuple[str, ...], counts: np.ndarray, ipa: str | Path | None = None
) -> LstmWeights:
    """Move `source` to other symbols, which the new text holds `counts` times. `ipa` says how they sound."""
    known = {symbol: index for index, symbol in enumerate(source.symbols)}
    phones = symbols[MARKS:]
    sounds = _sounds(phones, Path(ipa)) if ipa else {phone: phone for phone in phones}
    near = neighbours(set(sounds.values()) - known.keys(), source.symbols[MARKS:], _NEIGHBOURS)
    mix = np.zeros((len(symbols), len(known)), np.float32)  # each new row as a mean of old ones
    mix[:MARKS, :MARKS] = np.eye(MARKS)
    strange = []
    for row, phone in enumerate(phones, MARKS):
        if (sound := sounds[phone]) in known:
            mix[row, known[sound]] = 1
        elif sound in near:
            log.info("%s is new to the model, and starts from %s", phone, " ".join(near[sound]))
            mix[row, [known[other] for other in near[sound]]] = list(near[sound].values())
        else:
            strange.append(phone)
            mix[row, MARKS:] = 1 / (len(known) - MARKS)
    if len(strange) == len(phones):
        raise InputError(
            f"the model to adapt has no phone like those of the lexicon ({' '.join(phones[:8])}); "
            "use IPA in both, or give a table from letters to IPA with --ipa"
        )
    if strange:
        log.warning("not IPA, so starting from the average phone: %s; --ipa takes a table", " ".join(strange))
    # Symbols that start from one phone, such as a vowel's tones, divide its probability as the text does.
    seen = counts + 0.5
    share = seen / (mix @ (mix.T @ seen) / (mix * mix).sum(1))
    return replace(
        source,
        symbols=symbols,
        embedding=mix @ source.embedding,
        output_weight=mix @ source.output_weight,
        output_bias=(mix @ source.output_bias + np.log(share)).astype(np.float32),
    )


def _sounds(symbols: Sequence[str], table: Path) -> dict[str, str]:
    """Map each symbol to IPA by a rule table. A symbol that the table lacks is taken to be IPA already."""
    spell = table_speller(read_rule_table(table, Normaliser("und")), "", _TONES)
    return {symbol: "".join(spell(symbol.lower())[0]) or symbol for symbol in symbols}
