"""What the LSTM reads: each source's phones with its weight, and the words that are swapped in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plm.lm.corpus import LmData
from plm.lm.options import MAX_DEFAULT_SWAP
from plm.lm.plan import trust
from plm.lm.sources import Sources
from plm.lm.text import PhoneText, distinct_sentences, lexicon_ids, pooled, whole_sentences

_DISCOUNT = 0.6  # what each word gives up of its count to unseen words, as in absolute discounting
_HELD_OUT_SHARE, _HELD_OUT_WORDS, _STRETCHES = 0.2, 3000, 4


@dataclass(frozen=True, eq=False)
class Course:
    texts: Sequence[PhoneText]
    weights: Sequence[float]
    base_words: np.ndarray  # by word, its weighted probability in an adapted LM's word model

    @property
    def main(self) -> int:
        return int(np.argmax(self.weights))

    def with_stand_ins(self, index: int) -> PhoneText:
        """Return a text that meets unseen words about as often as speech would, and the likely ones most.

        Each comes as often as the weighted sources have it. Whatever share is left goes to all unseen words
        alike, but less to those that only a light source has.
        """
        text, counts = self.texts[index], np.array([one.word_counts() for one in self.texts])
        unseen = text.unseen_words()
        wanted = min(_DISCOUNT * np.count_nonzero(counts[index, 1:]) / text.num_words, MAX_DEFAULT_SWAP)
        known = (np.divide(self.weights, counts.sum(axis=1)) @ counts + self.base_words)[unseen]
        known *= wanted / max(known.sum(), wanted)
        trusted = np.where(counts.any(axis=0), (trust(self.weights)[:, None] * (counts > 0)).max(axis=0), 1)
        left = max(wanted - known.sum(), 0)
        stand_ins = np.zeros(counts.shape[1])
        stand_ins[unseen] = known + trusted[unseen] * min(left / max(len(unseen), 1), 1 / text.num_words)
        return replace(text, stand_ins=stand_ins)

    def hold_out(self) -> tuple["Course", PhoneText]:
        """Take a few stretches out of the main text. Words that only they have are not swapped in.

        A text of so few words that the stretches hold none is judged on itself.
        """
        text = self.texts[self.main]
        period = len(text.words) / _STRETCHES
        length = min(_HELD_OUT_SHARE * period, _HELD_OUT_WORDS / _STRETCHES)
        is_held = np.arange(len(text.words)) % period >= period - length
        rest, held = (replace(text, words=whole_sentences(text.words[mask])) for mask in (~is_held, is_held))
        if not held.num_words:
            return self, text
        texts = [rest if one is text else one for one in self.texts]
        own = np.setdiff1d(held.words, np.concatenate([one.words for one in texts]))
        barred = np.union1d(text.barred, own)
        return replace(self, texts=[replace(one, barred=barred) for one in texts]), held


def make_course(sources: Sources, corpus: LmData) -> Course:
    """`corpus` is of the texts that were kept. Words that only the others have are never swapped in."""
    every = pooled(sources.texts)
    ids = lexicon_ids(every.vocabulary, corpus.lexicon)
    barred = np.setdiff1d(ids[every.words], np.append(corpus.phones.words, -1))
    texts, weights = [], []
    for text, weight in zip(sources.texts, sources.weights.sources, strict=False):
        if weight and len(words := distinct_sentences(whole_sentences(ids[text.words]))):
            texts.append(replace(corpus.phones, words=words, barred=barred))
            weights.append(weight)
    base_words = np.zeros(len(corpus.phones.first_variant) - 1)
    if base := sources.base:
        places = lexicon_ids(base.words, corpus.lexicon)
        unigrams = np.exp(base.logp[1 : 1 + len(places)])
        base_words[places[places > 0]] = sources.weights.sources[-1] * unigrams[places > 0]
    return Course(texts, weights, base_words)
