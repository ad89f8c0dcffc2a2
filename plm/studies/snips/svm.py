"""The baseline with no network: TF-IDF of the 1-best's word and character n-grams, and a linear SVM."""

from collections.abc import Sequence
from typing import Any

from plm.intent.example import Example
from plm.lattice.paths import best_path, path_words
from plm.studies.snips.scores import SCORED, Splits, accuracy, score

_COSTS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def svm_run(splits: Splits) -> dict[str, Any]:
    """C is the lowest of those that do best on valid."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.svm import LinearSVC

    tfidf = make_union(
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char", ngram_range=(2, 5), sublinear_tf=True),
    )
    train, labels = tfidf.fit_transform(_texts(splits["train"])), [each.label for each in splits["train"]]
    features = {split: tfidf.transform(_texts(splits[split])) for split in SCORED}
    models = (LinearSVC(C=cost, random_state=0).fit(train, labels) for cost in _COSTS)
    best = max(models, key=lambda model: accuracy(score(splits["valid"], model.predict(features["valid"]))))
    return {"C": best.C, **{split: score(splits[split], best.predict(features[split])) for split in SCORED}}


def _texts(examples: Sequence[Example]) -> list[str]:
    return [f" {' '.join(path_words(each.lattice, best_path(each.lattice)))} " for each in examples]
