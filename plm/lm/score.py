"""The phoneme LSTM's probability of a text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from plm.lm.corpus import read_held_out
from plm.lm.folder import LmFolder
from plm.lm.network import PhoneLstm
from plm.lm.text import PhoneText
from plm.lm.weights import END_ID, LstmWeights
from plm.training.device import best_device

_BATCH_SYMBOLS = 16_384
_PADDING = -1


@dataclass(frozen=True)
class Perplexity:
    logp: float  # natural
    symbols: int  # phones, boundaries and sentence ends
    words: int
    sentences: int

    @property
    def per_phone(self) -> float:
        return math.exp(-self.logp / self.symbols)

    @property
    def per_word(self) -> float:
        """The perplexity per word. Sentence ends count as words, as they do for an n-gram."""
        cost = -self.logp / (self.words + self.sentences)
        return math.exp(cost) if cost < 700 else math.inf


@torch.inference_mode()
def sentence_logps(weights: LstmWeights, sentences: Sequence[np.ndarray]) -> np.ndarray:
    """The natural-log probability of each sentence, given as symbol ids with END_ID last."""
    device = best_device()
    model = PhoneLstm(weights).to(device).eval()
    logps = np.zeros(len(sentences))
    longest_first = np.argsort([-len(sentence) for sentence in sentences])
    done = 0
    while done < len(sentences):
        chosen = longest_first[done:][: max(_BATCH_SYMBOLS // len(sentences[longest_first[done]]), 1)]
        done += len(chosen)
        rows = [torch.tensor(np.r_[END_ID, sentences[index]], dtype=torch.long) for index in chosen]
        ids = pad_sequence(rows, padding_value=_PADDING).to(device)
        state = None
        for inputs, targets in zip(
            ids[:-1].split(_BATCH_SYMBOLS), ids[1:].split(_BATCH_SYMBOLS), strict=True
        ):
            logits, state = model(inputs.clamp(min=0), state)
            costs = functional.cross_entropy(logits.mT, targets, ignore_index=_PADDING, reduction="none")
            logps[chosen] -= costs.double().sum(0).cpu().numpy()
    return logps


def text_perplexity(weights: LstmWeights, text: PhoneText) -> Perplexity:
    logp = float(sentence_logps(weights, list(text.sentences())).sum())
    return Perplexity(logp, text.num_symbols, text.num_words, text.num_sentences)


def perplexity(lm: LmFolder, path: str | Path, lexicon: str | Path | None = None) -> Perplexity:
    """Score a text. Each word takes its first pronunciation in `lexicon`, or else in the model's own."""
    weights = lm.lstm()
    lexicon = lexicon or (None if lm.letters else lm.lexicon)
    return text_perplexity(weights, read_held_out(path, lexicon, weights.symbols, lm.path))
