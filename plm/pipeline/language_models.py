"""Whatever a user names as `lm`, opened as the models that each method needs."""

from pathlib import Path

from plm.errors import InputError
from plm.lm.folder import LmFolder, is_lm_folder
from plm.lm.weights import LstmWeights
from plm.ngram.kenlm_binary import KenlmBinary, is_kenlm_binary
from plm.ngram.load import load_model
from plm.ngram.model import BackoffModel
from plm.ngram.store import CountStore, is_store
from plm.search.searcher import WordLm

LmSource = str | Path | BackoffModel | LmFolder

_FIRST_PASS_ORDER = 3
_LARGE_STORE = 500_000  # n-grams; above it, the WFST drops the trigrams that were seen once
_HUGGING_FACE_SUFFIXES = (".bin", ".binary", ".arpa")


def looks_like_lm(path: str | Path) -> bool:
    return Path(path).is_dir() or Path(str(path).removesuffix(".gz")).suffix in _HUGGING_FACE_SUFFIXES


def resolve(lm: LmSource) -> Path | BackoffModel | LmFolder:
    if not isinstance(lm, str | Path):
        return lm
    if is_lm_folder(lm):
        return LmFolder(lm)
    for folder in (Path(lm), Path(lm) / "language_model"):
        if (folder / "attrs.json").is_file():  # pyctcdecode's layout, which transformers uses
            files = [file for suffix in _HUGGING_FACE_SUFFIXES for file in sorted(folder.glob(f"*{suffix}"))]
            if not files:
                raise InputError(f"{folder}: holds no KenLM file ({', '.join(_HUGGING_FACE_SUFFIXES)})")
            return files[0]
    return Path(lm)


def search_models(lm: LmSource | None, method: str) -> tuple[WordLm | None, LstmWeights | None]:
    """Of an LM folder, `open` and `targeted` use only the phoneme LM, as published."""
    source = None if lm is None else resolve(lm)
    if isinstance(source, LmFolder):
        return source.word_model() if method == "fused" else None, source.lstm()
    if isinstance(source, Path):
        return KenlmBinary(source) if is_kenlm_binary(source) else load_model(source), None
    return source, None


def graph_model(lm: LmSource, method: str) -> BackoffModel:
    """A word model for `wfst`, or a phone model for `graph`."""
    source = resolve(lm)
    if isinstance(source, LmFolder):
        source = source.word_counts if method == "wfst" else source.phone_counts
        if not source.exists():  # a model folder keeps only what its own method needs
            raise InputError(f"{source}: missing, and {method} needs it; give the folder from `plm lm train`")
    if isinstance(source, BackoffModel):
        return source
    if is_kenlm_binary(source):
        raise InputError(f"{source}: k2 cannot use a KenLM binary; give the ARPA file that it came from")
    if method == "wfst" and is_store(source):
        levels = CountStore(source).levels[:_FIRST_PASS_ORDER]
        is_large = len(levels) == _FIRST_PASS_ORDER and sum(level.size for level in levels) > _LARGE_STORE
        return load_model(source, order=len(levels), cutoffs=(0, 0, 1) if is_large else None)
    return load_model(source)
