"""The files of the two tokenizer libraries: sentencepiece's model, and Hugging Face's tokenizer.json."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.text.pieces import WORD_END, WORD_START

_CONTINUES = "##"


def open_piece_model(path: Path) -> Any:
    import sentencepiece

    try:
        model = sentencepiece.SentencePieceProcessor(model_file=str(path))
        model.id_to_piece(list(range(len(model))))  # a damaged piece is not UTF-8
        return model
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a sentencepiece model; name its .model file") from error


def tokenizer_ids(description: dict[str, Any], source: str | Path) -> dict[str, int]:
    """Map the symbols of a tokenizer.json to their ids.

    The word marks that it states become the usual ones, so that the symbols alone show the tokenizer's kind,
    in any file that they are copied to.
    """
    try:
        model = description["model"]
        ids = model["vocab"]
        if isinstance(ids, list):  # a unigram model has pieces and scores
            ids = {piece: index for index, (piece, _) in enumerate(ids)}
        added = {token["content"]: token["id"] for token in description.get("added_tokens") or ()}
        marks, restate = {*added, model.get("unk_token")}, _restater(description, ids)
        ids = {symbol if symbol in marks else restate(symbol): index for symbol, index in ids.items()} | added
        if not all(type(symbol) is str and type(index) is int for symbol, index in ids.items()):
            raise TypeError
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: does not list a tokenizer's symbols; copy the model again") from error
    return ids


def _restater(description: dict[str, Any], symbols: Collection[str]) -> Callable[[str], str]:
    prefix, suffix = map(description["model"].get, ("continuing_subword_prefix", "end_of_word_suffix"))
    if suffix:
        return lambda s: (
            s.removesuffix(suffix) + WORD_END if s.endswith(suffix) else s.removeprefix(prefix or "")
        )
    if prefix and any(symbol.startswith(prefix) for symbol in symbols):
        return lambda s: _CONTINUES + s.removeprefix(prefix) if s.startswith(prefix) else s
    for step in _steps(description.get("decoder")):
        if step.get("type") == "WordPiece":  # all its pieces are whole words
            return lambda s: WORD_START + s
        if step.get("type") == "Metaspace":
            mark = step["replacement"]
            return lambda s: s.replace(mark, WORD_START)
    return str


def _steps(decoder: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if decoder:
        yield decoder
        for step in decoder.get("decoders", ()):
            yield from _steps(step)
