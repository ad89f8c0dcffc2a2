"""Tiny models and frames for the decoder's tests."""

import numpy as np

from plm.lm.weights import LstmWeights
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS

LETTERS = ["<blk>", "|", *"abcdefghijklmnopqrstuvwxyz"]


def word_model(sentences, order=3):
    sentences = [sentence.split() for sentence in sentences]
    words = [*SPECIAL_WORDS, *sorted({word for sentence in sentences for word in sentence})]
    ids = [i for sentence in sentences for i in (*map(words.index, sentence), EOS)]
    return model_from_ids(np.array(ids), words, order)


def random_lstm(phones, rng, units=64):
    symbols = ("</s>", "|", *phones)
    shapes = [(len(symbols), 8), (4 * units, 8), (4 * units, units), (4 * units,), (len(symbols), units)]
    arrays = [rng.normal(0, 0.3, shape).astype(np.float32) for shape in [*shapes, (len(symbols),)]]
    return LstmWeights(symbols, *arrays)


def lstm_logps(weights, symbols):
    """Each symbol's log-probability, by the textbook equations in float64."""
    hidden = cell = np.zeros(weights.hidden_weight.shape[1])
    previous, result = 0, []
    for symbol in map(weights.symbols.index, symbols):
        gates = weights.input_weight @ weights.embedding[previous] + weights.hidden_weight @ hidden
        i, f, g, o = np.split(gates + weights.bias, 4)
        cell = cell / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        hidden = np.tanh(cell) / (1 + np.exp(-o))
        logits = weights.output_weight @ hidden + weights.output_bias
        result.append(logits[symbol] - np.logaddexp.reduce(logits))
        previous = symbol
    return result


def frames(spelled, tokens=LETTERS, doubt=1e-9):
    """Log-posteriors that spell one token a frame. `_` is the blank, and a dict shares a frame."""
    rows = np.full((len(spelled), len(tokens)), doubt)
    for row, choice in zip(rows, spelled, strict=True):
        for token, share in (choice if isinstance(choice, dict) else {choice: 1}).items():
            row[tokens.index("<blk>" if token == "_" and "<blk>" in tokens else token)] = share
    return np.log(rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def spelled(*words):
    return {word: [tuple(word)] for word in words}


def noisy_speech(rng, words, length, noise=2.0):
    """A random sentence, and logits in which its letters stand out from noise."""
    sentence = [words[i] for i in rng.integers(len(words), size=length)]
    path = [
        c for letter in "|".join(sentence) for c in letter * rng.integers(1, 3) + "_" * rng.integers(1, 4)
    ]
    scores = frames(path, doubt=1e-5)
    return sentence, (scores + rng.normal(0, noise, scores.shape)).astype(np.float32)
