"""The folder that `plm lm train` writes. Opening it does not import torch."""

from pathlib import Path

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


class LmFolder:
    """Each model is read only when it is asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not is_lm_folder(path):
            cause = f"holds no {DESCRIPTION}" if self.path.is_dir() else "no such folder"
            raise InputError(f"{path}: {cause}; `plm lm train` makes a language model's folder")
        self.description = FORMAT.read(self.path / DESCRIPTION)
        self.lexicon = self.path / LEXICON
        self.word_counts = self.path / WORD_COUNTS
        self.phone_counts = self.path / PHONE_COUNTS  # of lines such as `p p | p p |`

    def lstm(self) -> LstmWeights:
        return read_weights(self.path / LSTM)

    def word_model(self) -> BackoffModel:
        """The word n-gram model of the full counts."""
        return BackoffModel.open(self.path / WORD_MODEL)
