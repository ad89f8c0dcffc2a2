"""Mini-LMs: small models that score given n-grams exactly as a whole model does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plm.ngram.load import load_trie
from plm.ngram.options import ModelOptions
from plm.ngram.trie import Trie, compile_trie
from plm.ngram.model import BackoffModel

PAD = -1


class Source:
    """A count store, a mixture, an ARPA file or a compiled model, opened once for many mini-LMs."""

    def __init__(self, path: str | Path, options: ModelOptions | None = None) -> None:
        options = options or ModelOptions()
        self._trie = load_trie(path, order=options.order, cutoffs=options.cutoffs)
        self.order = len(self._trie.sizes)

    def trie(self, words: Sequence[str], ngrams: np.ndarray) -> Trie:
        """The mini-LM in the form that `write_arpa` takes."""
        return self._trie

    def model(self, words: Sequence[str], ngrams: np.ndarray) -> BackoffModel:
        """The mini-LM for `ngrams`: integer rows of up to `order` places in `words`, oldest word first.

        Short rows are filled with PAD, on either side. Rows may repeat, and so may `words`, which spells
        the sentence markers <s> and </s>. Every part of a row is served too. The model numbers words in
        its own way (`ids`), and lacks those that the whole model lacks.
        """
        return compile_trie(self.trie(words, ngrams))
