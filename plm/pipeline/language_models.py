"""Whatever a user names as `lm`, opened as the models that each method needs."""

from pathlib import Path

from plm.lm.folder import LmFolder
from plm.lm.weights import LstmWeights
from plm.ngram.kenlm_binary import KenlmBinary
from plm.ngram.kinds import KENLM_SUFFIXES, FoundLm, LmKind, find_lm
from plm.ngram.load import load_model
from plm.ngram.model import BackoffModel
from plm.ngram.store import CountStore
from plm.search.searcher import WordLm

LmSource = str | Path | BackoffModel | LmFolder

_FIRST_PASS_ORDER = 3
_LARGE_STORE = 500_000  # n-grams; above it, the WFST drops the trigrams that were seen once


def looks_like_lm(path: str | Path) -> bool:
    """Tell by its name whether a path that was given as a lexicon was meant as the LM."""
    return Path(path).is_dir() or Path(str(path).removesuffix(".gz")).suffix in KENLM_SUFFIXES


def _found(lm: str | Path | LmFolder) -> FoundLm:
    return find_lm(lm.path if isinstance(lm, LmFolder) else lm)


def search_models(lm: LmSource | None, method: str) -> tuple[WordLm | None, LstmWeights | None]:
    """Open the word model and the LSTM. `open` and `targeted` use only an LM folder's LSTM, as published."""
    if lm is None or isinstance(lm, BackoffModel):
        return lm, None
    found = _found(lm)
    if found.kind is LmKind.FOLDER:
        folder = LmFolder(found)
        return folder.word_model() if method == "fused" else None, folder.lstm()
    return KenlmBinary(found.path) if found.kind is LmKind.KENLM else load_model(found), None


def graph_model(lm: LmSource, method: str) -> BackoffModel:
    """Open a word model for `wfst`, or a phone model for `graph`."""
    if isinstance(lm, BackoffModel):
        return lm
    found = _found(lm)
    if method == "graph" and found.kind is LmKind.FOLDER:
        if not (counts := LmFolder(found).phone_counts).exists():  # a model folder keeps what its method uses
            raise found.refusal(
                f"lacks the {counts.name} that the method graph needs", "give the folder from `plm lm train`"
            )
        return load_model(counts)
    found = found.ngrams(prefer_counts=True)
    if method == "wfst" and found.kind is LmKind.COUNTS:
        levels = CountStore(found.path).levels[:_FIRST_PASS_ORDER]
        is_large = len(levels) == _FIRST_PASS_ORDER and sum(level.size for level in levels) > _LARGE_STORE
        return load_model(found, order=len(levels), cutoffs=(0, 0, 1) if is_large else None)
    return load_model(found)
