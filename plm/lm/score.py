"""The phoneme LSTM's probability of a text."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from plm.errors import InputError
from plm.lexicon.entries import read_lexicon
from plm.lm.folder import LmFolder
from plm.lm.network import PhoneLstm
from plm.lm.text import phone_symbols, pronounce, read_word_text
from plm.lm.weights import END_ID, LstmWeights

_BATCH_SYMBOLS = 16_384
_PADDING = -1


@torch.inference_mode()
def sentence_logps(weights: LstmWeights, sentences: Sequence[np.ndarray]) -> np.ndarray:
    """The natural-log probability of each sentence, given as symbol ids with END_ID last."""
    model = PhoneLstm(weights).eval()
    logps = np.zeros(len(sentences))
    longest_first = np.argsort([-len(sentence) for sentence in sentences])
    done = 0
    while done < len(sentences):
        chosen = longest_first[done:][: max(_BATCH_SYMBOLS // len(sentences[longest_first[done]]), 1)]
        done += len(chosen)
        rows = [torch.tensor(np.r_[END_ID, sentences[index]], dtype=torch.long) for index in chosen]
        ids = pad_sequence(rows, padding_value=_PADDING)
        state = None
        for inputs, targets in zip(
            ids[:-1].split(_BATCH_SYMBOLS), ids[1:].split(_BATCH_SYMBOLS), strict=True
        ):
            logits, state = model(inputs.clamp(min=0), state)
            costs = functional.cross_entropy(logits.mT, targets, ignore_index=_PADDING, reduction="none")
            logps[chosen] -= costs.double().sum(0).numpy()
    return logps


def phone_perplexity(lm: LmFolder, path: str | Path, lexicon: str | Path | None = None) -> float:
    """Per predicted symbol: phones, boundaries and sentence ends. A word takes its first pronunciation."""
    weights = lm.lstm()
    lexicon = lexicon or lm.lexicon
    entries = read_lexicon(lexicon)
    if unknown := set(phone_symbols(entries, lexicon)) - set(weights.symbols):
        raise InputError(
            f"{lexicon}: {lm.path} does not know the phone {min(unknown)!r}; train it with this lexicon"
        )
    sentences = list(pronounce(read_word_text([path]), entries, weights.symbols).sentences())
    return math.exp(-sentence_logps(weights, sentences).sum() / sum(map(len, sentences)))
