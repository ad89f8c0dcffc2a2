"""Rescoring a lattice with the phoneme LSTM."""

from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import PHONE_LM, Label, Lattice
from plm.lattice.weights import Weights, reweigh
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.lm.folder import LmFolder
from plm.lm.quantized import Lstm, States, advance, copy_state, new_states, quantize
from plm.lm.weights import BOUNDARY_ID, END_ID
from plm.rescore.expand import by_pronunciations

HISTORY = 2  # words; paths that end in the same ones share the LSTM state of the best of them

_MAX_ARCS = 200_000
_BATCH = 24  # arcs


class LstmRescorer:
    """A word without a pronunciation takes its first one in the LM's lexicon, or else its letters."""

    def __init__(self, folder: LmFolder) -> None:
        self._folder, weights = folder, folder.lstm()
        self._lstm, self._ids = quantize(weights), {symbol: i for i, symbol in enumerate(weights.symbols)}

    @cached_property
    def _lexicon(self) -> Lexicon:
        return read_lexicon(self._folder.lexicon)

    def _symbols(self, label: Label) -> list[int]:
        if not label.word:
            return []
        phones = label.pronunciation or self._lexicon.get(label.word, [label.word])[0]
        return [*(self._ids.get(phone, len(self._ids)) for phone in phones), BOUNDARY_ID]

    def __call__(self, lattice: Lattice, weights: Weights, *, history: int = HISTORY) -> Lattice:
        """The same paths with the LSTM's scores as PHONE_LM, and totals under `weights`."""
        lattice = by_pronunciations(lattice, history, _MAX_ARCS)
        words = list(map(self._symbols, lattice.labels))
        symbols = np.fromiter(chain.from_iterable(words), np.int32)
        offsets = np.array([0, *accumulate(map(len, words))])
        rest = reweigh(
            replace(lattice, scores={**lattice.scores, PHONE_LM: 0 * lattice.total}), weights
        ).total
        # A state holds an LSTM state from its first arc in until its last arc out.
        born = np.full(lattice.num_states, lattice.num_states)
        np.minimum.at(born, lattice.target, lattice.source)
        alive = np.cumsum(np.bincount(born[1:], minlength=lattice.num_states) - 1).max() + 3
        states = new_states(self._lstm, 1 + 2 * _BATCH + int(alive))
        arcs = lattice.source, lattice.target, offsets[lattice.label], offsets[lattice.label + 1]
        logp = _push(self._lstm, states, *arcs, symbols, rest, float(weights.lm_weight))
        return reweigh(replace(lattice, scores={**lattice.scores, PHONE_LM: logp}), weights)


@jit
def _push(
    lstm: Lstm, states: States, source: np.ndarray, target: np.ndarray, first: np.ndarray, stop: np.ndarray,
    symbols: np.ndarray, rest: np.ndarray, lm_weight: float,
) -> np.ndarray:  # fmt: skip
    """Each arc's log-probability. Arc a spells `symbols[first[a] : stop[a]]`; `rest` is its other score."""
    final = source[-1] + 1
    logp, best, slot = np.zeros(len(source), np.float32), np.zeros(final), np.zeros(final, np.int64)
    steps, at = np.zeros((_BATCH, 3), np.int32), np.zeros(_BATCH, np.int64)
    free = list(range(1 + 2 * _BATCH, len(states.hidden)))  # below these, each arc of a batch has two slots
    slot[0] = steps[0, 2] = free.pop()
    advance(lstm, states, steps[:1])
    low = 0
    while low < len(source):
        state, high = source[low], low
        while high < len(source) and source[high] == state and high - low < _BATCH:
            at[high - low] = slot[state]
            high += 1
        position, count = 0, 1
        while count:
            count = 0
            for arc in range(low, high):
                if first[arc] + position < stop[arc]:
                    i, symbol = arc - low, symbols[first[arc] + position]
                    logp[arc] += states.logp[at[i], symbol]
                    steps[count, 0], steps[count, 1] = at[i], symbol
                    steps[count, 2] = at[i] = 1 + 2 * i + position % 2
                    count += 1
            advance(lstm, states, steps[:count])
            position += 1
        for arc in range(low, high):
            end, score = target[arc], best[state] + rest[arc] + lm_weight * logp[arc]
            if end == final:
                logp[arc] = states.logp[slot[state], END_ID]
            elif not slot[end] or score > best[end]:
                best[end], slot[end] = score, slot[end] or free.pop()
                copy_state(states, at[arc - low], slot[end])
        if high == len(source) or source[high] != state:
            free.append(slot[state])
        low = high
    return logp
