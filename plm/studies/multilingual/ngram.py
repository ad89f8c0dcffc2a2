"""The baseline: a phone n-gram over the LSTM's symbols, with the order and smoothing that suit dev best."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from plm.lexicon.entries import Lexicon, read_lexicon
from plm.lexicon.lang_dir import phones_of
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, BackoffModel
from plm.ngram.options import MAX_ORDER, SMOOTHINGS
from plm.studies.multilingual.text import TextFolder, read_prepared, text_length
from plm.text.symbols import BOUNDARY

_LEAST_GAIN = 1e-4  # of the perplexity, for a higher order to be worth trying


def tuned_ngram(train: Path, text: TextFolder) -> dict[str, Any]:
    lexicon, scoring = read_lexicon(text.lexicon), read_lexicon(text.scoring_lexicon)
    symbols = [*SPECIAL_WORDS, BOUNDARY, *sorted(phones_of(lexicon))]
    number = {symbol: index for index, symbol in enumerate(symbols)}
    ids = np.array([i for line in _spelled(train, lexicon) for i in (*map(number.__getitem__, line), EOS)])
    dev = _spelled(text.part("dev"), scoring)
    tried: dict[tuple[int, str], float] = {}
    for smoothing in SMOOTHINGS:
        previous = math.inf
        for order in range(2, MAX_ORDER + 1):
            model = model_from_ids(ids, symbols, order, smoothing=smoothing)
            tried[order, smoothing] = perplexity = _scores(model, dev)["per_phone"]
            if perplexity > previous * (1 - _LEAST_GAIN):
                break
            previous = perplexity
    order, smoothing = min(tried, key=tried.__getitem__)
    model = model_from_ids(ids, symbols, order, smoothing=smoothing)
    return {
        "order": order,
        "smoothing": smoothing,
        "words": text_length(read_prepared(train)),
        "dev": _scores(model, dev),
        "test": _scores(model, _spelled(text.part("test"), scoring)),
    }


def _spelled(path: Path, lexicon: Lexicon) -> list[list[str]]:
    return [[s for word in line for s in (*lexicon[word][0], BOUNDARY)] for line in read_prepared(path)]


def _scores(model: BackoffModel, sentences: list[list[str]]) -> dict[str, float]:
    """Count the scores as `plm.lm.score.Perplexity` does, which cannot be imported without torch."""
    cost = -float(model.score(sentences).sum())
    symbols = sum(map(len, sentences)) + len(sentences)
    words = sum(sentence.count(BOUNDARY) for sentence in sentences)
    return {
        "per_phone": math.exp(cost / symbols),
        "per_word": math.exp(cost / (words + len(sentences))),
        "logp": -cost,
        "symbols": symbols,
        "words": words,
        "sentences": len(sentences),
    }
