"""Real posteriors, respelled in a larger vocabulary that no model at hand has."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, pairwise

import numpy as np

from plm.acoustic.posteriors import log_softmax, write_posteriors
from plm.text.symbols import write_symbols
from plm.text.tokens import WORD_START
from plm.text.transcripts import write_transcripts
from tests.bench.decoders.english import English
from tests.bench.decoders.tasks import make_arpa

SURE = 0.05  # a word is respelled if its frames give other tokens no more probability than this, in all
FIRST_CHARACTER = 0x4E00


def pieces_of(word, ids):
    """Byte-pair encoding as sentencepiece does it: join the neighbours whose token has the lowest id."""
    pieces = [WORD_START, *word]
    while joins := [(ids[a + b], i) for i, (a, b) in enumerate(pairwise(pieces)) if a + b in ids]:
        i = min(joins)[1]
        pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]
    return pieces if all(piece in ids for piece in pieces) else []


def _numbered(symbols):
    return {symbol: index for index, symbol in enumerate(symbols)}


def _widened(scores, size):
    """Each added column takes one of the lower half of its frame's scores."""
    ranks = np.random.default_rng(0).integers(scores.shape[1] // 2, size=size - scores.shape[1])
    return np.hstack([scores, np.sort(scores)[:, ranks]])


@dataclass(frozen=True)
class Respelled(English):
    """The model's tokens and longer pieces: the commonest runs of its tokens in the LM's text.

    A word that the model is sure of moves to the longer pieces, and a doubtful one stays as it was heard.
    So the decoders have the real choices to make, among more tokens.
    """

    size: int

    @cached_property
    def source(self):
        return English(f"{self.model}, {self.text_name}", self.data, self.work, self.model, self.text_name)

    @property
    def folder(self):
        return self.path("")

    @cached_property
    def source_ids(self):
        tokens = self.source.tokens
        return _numbered(
            WORD_START if i == tokens.boundary else x.lower() for i, x in enumerate(tokens.symbols)
        )

    def source_text(self):
        return self.source.word_arpa().with_suffix(".txt").read_text(encoding="utf-8")

    def symbols(self):
        runs = Counter()
        for word, count in Counter(self.source_text().split()).items():
            pieces = pieces_of(word, self.source_ids)
            for first, stop in combinations(range(len(pieces) + 1), 2):
                runs["".join(pieces[first:stop])] += count
        common = sorted(runs.keys() - self.source_ids.keys(), key=lambda run: (-runs[run], len(run), run))
        return [*self.source_ids, *common][: self.size]

    @cached_property
    def ids(self):
        return _numbered(self.tokens.symbols)

    def respell(self, scores):
        tokens, symbols = self.source.tokens, self.tokens.symbols
        if tokens.boundary is not None:  # the first word needs its mark too
            scores = np.vstack([scores[scores[:, tokens.boundary].argmax()], scores])
        best, wide = scores.argmax(axis=1), _widened(scores, self.size)
        onsets = np.flatnonzero((best != tokens.blank) & (np.diff(best, prepend=-1) != 0))
        starts = [frame for frame in onsets if symbols[best[frame]].startswith(WORD_START)]
        for first, stop in pairwise([*starts, len(best)]):
            frames = onsets[(first <= onsets) & (onsets < stop)]
            pieces = pieces_of("".join(symbols[token] for token in best[frames])[1:], self.ids)
            own = np.unique([tokens.blank, *best[frames]])
            others = np.exp(np.delete(scores[first:stop], own, axis=1)).sum()
            is_clear = all(scores[a:b, best[a]].max() > np.log1p(-SURE) for a, b in pairwise([*frames, stop]))
            repeats = any(a == b for a, b in pairwise(pieces))  # they would need a blank between them
            if 0 < len(pieces) < len(frames) and others < SURE and is_clear and not repeats:
                wide[first:stop, own] = np.median(scores[first:stop], axis=1, keepdims=True)
                heard = np.full(stop - first, tokens.blank)
                heard[frames[: len(pieces)] - first] = [self.ids[piece] for piece in pieces]
                wide[np.arange(first, stop), heard] = 0
        return log_softmax(wide)

    def rewritten(self, words):
        return words

    def prepare(self, splits):
        self.source.prepare(splits)
        if not self.path("tokens.txt").exists():
            write_symbols(self.path("tokens.txt"), self.symbols())
        for split in splits:
            if not (path := self.path(f"{split}.npz")).exists():
                references = self.source.references(split).items()
                write_transcripts(path.with_suffix(".txt"), {k: self.rewritten(x) for k, x in references})
                arrays = ((key, self.respell(x)) for key, x in self.source.posteriors(split).items())
                write_posteriors(path, arrays, self.source.frame_seconds)


@dataclass(frozen=True)
class Characters(Respelled):
    """Each of the model's pieces is renamed as a Chinese character, and the other characters are never said.

    The LM and the error rate are over characters.
    """

    def symbols(self):
        units = self.source.tokens.units.values()
        marks = {i: x for i, x in enumerate(self.source.tokens.symbols) if i not in units}
        return [marks.get(index, chr(FIRST_CHARACTER + index)) for index in range(self.size)]

    def respell(self, scores):
        return log_softmax(_widened(scores, self.size))

    @cache  # noqa: B019
    def _characters(self, word):
        return [chr(FIRST_CHARACTER + self.source_ids[piece]) for piece in pieces_of(word, self.source_ids)]

    def rewritten(self, words):
        return [character for word in words for character in self._characters(word)]

    def word_arpa(self):
        def sentences():
            text = [self.rewritten(line.split()) for line in self.source_text().splitlines()]
            return text + [[character] for character in self.tokens.units]

        return make_arpa(self.path("characters.arpa"), 4, sentences)

    def words(self, text):
        return list(text.replace(" ", ""))
