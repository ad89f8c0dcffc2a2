"""Sentences drawn from the phoneme LSTM."""

import numpy as np
import torch

from plm.errors import InputError
from plm.lexicon.entries import Pronunciation
from plm.lm.network import PhoneLstm
from plm.lm.weights import BOUNDARY_ID, END_ID, LstmWeights

MAX_SENTENCES = 1_000_000
MAX_SYMBOLS = 2000  # a longer sentence is cut
_ROWS = 256


@torch.inference_mode()
def sample(
    weights: LstmWeights, count: int, *, temperature: float = 1.0, seed: int = 0
) -> list[list[Pronunciation]]:
    """Draw sentences, each as its words' phones. A temperature below 1 favours the likelier symbols."""
    if not 0 < count <= MAX_SENTENCES:
        raise InputError(f"the number of sentences must be from 1 to {MAX_SENTENCES:,}, not {count}")
    if not 0.001 <= temperature <= 1000:
        raise InputError(f"the temperature must be from 0.001 to 1000, not {temperature}")
    model, generator = PhoneLstm(weights).eval(), torch.Generator().manual_seed(seed % 2**63)
    sentences = []
    for first in range(0, count, _ROWS):
        ids = torch.full((MAX_SYMBOLS + 1, min(_ROWS, count - first)), END_ID)
        rows, state = torch.arange(ids.shape[1]), None
        for step in range(MAX_SYMBOLS):
            logits, (hidden, cell) = model(ids[step, rows][None], state)
            drawn = torch.multinomial((logits[0] / temperature).softmax(1), 1, generator=generator)[:, 0]
            ids[step + 1, rows] = drawn
            going = drawn != END_ID
            rows, state = rows[going], (hidden[:, going], cell[:, going])
            if not len(rows):
                break
        sentences += [_words(row[row != END_ID], weights.symbols) for row in ids.numpy().T]
    return sentences


def _words(ids: np.ndarray, symbols: tuple[str, ...]) -> list[Pronunciation]:
    parts = np.split(ids, np.flatnonzero(ids == BOUNDARY_ID))
    words = (tuple(symbols[index] for index in part if index != BOUNDARY_ID) for part in parts)
    return list(filter(None, words))
