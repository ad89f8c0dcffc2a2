"""The folder that `plm lm train` writes. Opening it does not import torch."""

from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format
from plm.lm.weights import LstmWeights, read_weights
from plm.ngram.kinds import LM_DESCRIPTION, LM_LEXICON, WORD_COUNTS, WORD_MODEL, FoundLm, LmKind, find_lm
from plm.ngram.model import BackoffModel

FORMAT = Format("language model", 1)

DESCRIPTION = LM_DESCRIPTION
LSTM = "lstm.safetensors"
LEXICON = LM_LEXICON
PHONE_COUNTS = "phones.counts"


def is_lm_folder(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION).is_file()


def _describe(lm: str | Path | FoundLm) -> tuple[Path, dict[str, Any]]:
    """Find the LM folder that `lm` is or holds, and read its description."""
    found = find_lm(lm)
    if found.kind is not LmKind.FOLDER:
        raise found.refusal("holds no phoneme LSTM, and this needs one", "give a folder from `plm lm train`")
    path = found.path
    fields = FORMAT.read(path / DESCRIPTION)
    names = fields.get("languages", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{path / DESCRIPTION}: "languages" must be a list of names')
    return path, fields


def languages(path: str | Path) -> list[str]:
    """List the subfolders of a multilingual model. A model of one language has none."""
    return _describe(path)[1].get("languages", [])


def shared_weights(path: str | Path) -> LstmWeights:
    """Read the LSTM of a model of one language, or what the languages of a multilingual one share."""
    return read_weights(_describe(path)[0] / LSTM)


class LmFolder:
    """An LM folder, or the one in a model folder. Each model is read only when it is asked for."""

    def __init__(self, path: str | Path | FoundLm) -> None:
        self.path, self.description = _describe(path)
        if names := self.description.get("languages"):
            raise InputError(
                f"{path}: holds the languages {', '.join(names)}; name one, as in {self.path / names[0]}, "
                "or adapt it to another with `plm lm train --init`"
            )
        self.letters = bool(self.description.get("letters"))  # a character LM
        self.source_weights = self.description.get("source_weights")  # an LM of one text has none
        self.lexicon = self.path / LEXICON
        self.word_counts = self.path / WORD_COUNTS
        self.phone_counts = self.path / PHONE_COUNTS  # of lines such as `p p | p p |`

    def lstm(self) -> LstmWeights:
        return read_weights(self.path / LSTM)

    def word_model(self) -> BackoffModel:
        """Open the unpruned word n-gram model, in which each text has its weight."""
        return BackoffModel.open(self.path / WORD_MODEL)
