"""The folder that `plm lm train` writes. Opening it does not import torch."""

from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format
from plm.lm.weights import LstmWeights, read_weights
from plm.ngram.model import BackoffModel

FORMAT = Format("language model", 1)

DESCRIPTION = "lm.json"
LSTM = "lstm.safetensors"
LEXICON = "lexicon.txt"
WORD_MODEL = "words.model"
WORD_COUNTS = "words.counts"
PHONE_COUNTS = "phones.counts"


def is_lm_folder(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION).is_file()


def _describe(path: str | Path) -> dict[str, Any]:
    if not is_lm_folder(path):
        cause = f"holds no {DESCRIPTION}" if Path(path).is_dir() else "no such folder"
        raise InputError(f"{path}: {cause}; `plm lm train` makes a language model's folder")
    fields = FORMAT.read(Path(path) / DESCRIPTION)
    names = fields.get("languages", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{Path(path) / DESCRIPTION}: "languages" must be a list of names')
    return fields


def languages(path: str | Path) -> list[str]:
    """The subfolders of a multilingual model; none for a model of one language."""
    return _describe(path).get("languages", [])


def shared_weights(path: str | Path) -> LstmWeights:
    """The LSTM of a model of one language, or what the languages of a multilingual one share."""
    _describe(path)
    return read_weights(Path(path) / LSTM)


class LmFolder:
    """Each model is read only when it is asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path, self.description = Path(path), _describe(path)
        if names := self.description.get("languages"):
            raise InputError(
                f"{path}: holds the languages {', '.join(names)}; name one, as in {self.path / names[0]}, "
                "or adapt it to another with `plm lm train --init`"
            )
        self.letters = bool(self.description.get("letters"))  # a character LM
        self.lexicon = self.path / LEXICON
        self.word_counts = self.path / WORD_COUNTS
        self.phone_counts = self.path / PHONE_COUNTS  # of lines such as `p p | p p |`

    def lstm(self) -> LstmWeights:
        return read_weights(self.path / LSTM)

    def word_model(self) -> BackoffModel:
        """The word n-gram model of the full counts."""
        return BackoffModel.open(self.path / WORD_MODEL)
