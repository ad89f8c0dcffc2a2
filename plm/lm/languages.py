"""One LSTM for several languages: the weights that they share, and the little that is each one's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from plm.lm.weights import LstmWeights

MARKS = 2  # the sentence end and the word boundary lead every list of symbols


@dataclass(frozen=True, eq=False)
class Offsets:
    """What each language adds to the shared weights. Its own boundary is the shared one plus an offset."""

    embedding: NDArray[np.float32]  # [L, E]: added to every input, so the LSTM always knows the language
    mark_embedding: NDArray[np.float32]  # [L, MARKS, E]
    mark_output: NDArray[np.float32]  # [L, MARKS, H]
    output_bias: NDArray[np.float32]  # [L, V]

    @classmethod
    def zeros(cls, shared: LstmWeights, languages: int) -> "Offsets":
        (v, e), h = shared.embedding.shape, shared.units
        shapes = [(e,), (MARKS, e), (MARKS, h), (v,)]
        return cls(*(np.zeros((languages, *shape), np.float32) for shape in shapes))


@dataclass(frozen=True, eq=False)
class Multilingual:
    shared: LstmWeights  # its symbols hold every language's phones
    inventories: Mapping[str, Sequence[str]]  # each language's symbols, in the order of the offsets
    offsets: Offsets

    def masks(self) -> NDArray[np.bool_]:
        """[L, V]: the symbols that each language may predict."""
        return np.array([np.isin(self.shared.symbols, symbols) for symbols in self.inventories.values()])

    def language(self, name: str) -> LstmWeights:
        """The model as one language sees it. Leaving out the other symbols is the masked softmax."""
        shared, offsets, index = self.shared, self.offsets, list(self.inventories).index(name)
        rows = [shared.symbols.index(symbol) for symbol in self.inventories[name]]
        embedding, output = shared.embedding[rows] + offsets.embedding[index], shared.output_weight[rows]
        embedding[:MARKS] += offsets.mark_embedding[index]
        output[:MARKS] += offsets.mark_output[index]
        return replace(
            shared,
            symbols=tuple(self.inventories[name]),
            embedding=embedding,
            output_weight=output,
            output_bias=(shared.output_bias + offsets.output_bias[index])[rows],
        )
