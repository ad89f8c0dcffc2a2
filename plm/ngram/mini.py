"""Mini-LMs: small models that score given n-grams exactly as a whole model does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plm.ngram.extract import Extractor
from plm.ngram.kenlm_binary import KenlmBinary
from plm.ngram.kinds import FoundLm, LmKind, find_lm
from plm.ngram.load import check_finished, load_model
from plm.ngram.mixture import interpolate, read_mixture
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, UNK, BackoffModel
from plm.ngram.options import ModelOptions
from plm.ngram.store import CountStore
from plm.ngram.trie import Trie, compile_trie, renumbered, trie_of_parts
from plm.text.words import split_words

PAD = -1


def text_ngrams(sentences: Sequence[Sequence[str]], order: int) -> tuple[list[str], np.ndarray]:
    """List the words and n-grams that a mini-LM needs to score these sentences."""
    ids = {word: i for i, word in enumerate(SPECIAL_WORDS)}
    opening, stream = [*[PAD] * (order - 1), BOS], [PAD] * order
    for sentence in sentences:
        stream += opening
        for word in split_words(sentence) if isinstance(sentence, str) else sentence:
            stream.append(ids.setdefault(word, len(ids)))
            if stream[-1] == EOS:  # scoring starts afresh after it
                stream += opening
        stream.append(EOS)
    rows = np.lib.stride_tricks.sliding_window_view(np.array(stream, np.int32), order)
    return list(ids), rows[rows[:, -1] != PAD]


class Source:
    """Any LM, opened once for many mini-LMs. Give each thread its own."""

    def __init__(self, path: str | Path | FoundLm, options: ModelOptions | None = None) -> None:
        options = options or ModelOptions()
        lm = find_lm(path).ngrams_for(options)
        self.parts: list[Source] = []  # of a mixture
        self.weights = [1.0]
        self._held: Extractor | KenlmBinary | BackoffModel | None = None
        if lm.kind is LmKind.MIXTURE:
            components = read_mixture(lm.path, options)
            self.parts = [Source(part.path, part.options) for part in components]
            self.weights = [part.weight for part in components]
        elif lm.kind is LmKind.COUNTS:
            self._held = Extractor(CountStore(lm.path), options)
        elif lm.kind is LmKind.KENLM:
            self._held = KenlmBinary(lm.path)
            check_finished(lm, self._held.order, options)
        else:
            self._held = load_model(lm, **vars(options))
        self.order: int = self._held.order if self._held else max(part.order for part in self.parts)

    def knows(self, word: str) -> bool:
        if isinstance(self._held, Extractor):
            return word in self._held.stored_words
        return word in self._held.ids if self._held else any(part.knows(word) for part in self.parts)

    def trie(self, words: Sequence[str], ngrams: np.ndarray) -> Trie:
        """Return the mini-LM in the form that `write_arpa` takes."""
        if isinstance(self._held, Extractor | KenlmBinary):
            return self._held.trie(words, ngrams)
        models = [part.model(words, ngrams) for part in self.parts or [self]]
        is_known = np.any([model.find(words) != UNK for model in models], axis=0)
        known = list(dict.fromkeys([*SPECIAL_WORDS, *(words[i] for i in np.flatnonzero(is_known).tolist())]))
        trie = trie_of_parts(known, renumbered(ngrams, words, known), self.order, None)
        interpolate(trie, models, self.weights)
        return trie

    def model(self, words: Sequence[str], ngrams: np.ndarray) -> BackoffModel:
        """Return the mini-LM for `ngrams`: integer rows of up to `order` places in `words`, oldest first.

        Short rows are filled with PAD, on either side. Rows may repeat, and so may `words`, which spells
        the sentence markers <s> and </s>. Every part of a row is served too. The model numbers words in
        its own way (`ids`), and lacks those that the whole model lacks.
        """
        if isinstance(self._held, BackoffModel):
            return self._held
        return compile_trie(self.trie(words, ngrams))
