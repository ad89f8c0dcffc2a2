"""The last finished run of `plm train`: its models, and what each has learnt.

The folder is replaced only once another run has its model, so a run that fails or is killed starts from the
same place again. No stamp counts it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from plm.corpora.identity import Utterance
from plm.errors import InputError
from plm.files.formats import Format
from plm.files.model_folder import ACOUSTIC, is_model_folder
from plm.recipe.experiment import Experiment

FORMAT = Format("last run", 1)
DESCRIPTION, SCORED, FINAL, TEXTS = "run.json", "scored-model", "final-acoustic", "texts"


@dataclass(frozen=True)
class Past:
    """What a model has learnt, with all those that it was continued from."""

    options: Mapping[str, Any]  # as a stamp has them
    first_seconds: float  # of training speech, when it was last trained afresh
    speech: Sequence[Utterance]  # with the held-out speech, which tells it from any that it overlaps


@dataclass(frozen=True)
class LastRun:
    folder: Path
    system: str  # its LM text and method
    decoder: Mapping[str, float]  # the settings that the recipe gave
    lm: Past
    acoustic: Past | None  # None for a given model

    @classmethod
    def of(cls, exp: Experiment) -> Self | None:
        """Return None if there is none, or its model has been deleted to make room."""
        path = exp.last_run / DESCRIPTION
        if not (path.exists() and is_model_folder(exp.last_run / SCORED)):
            return None
        fields = FORMAT.read(path)
        try:
            lm, acoustic = (fields[name] and _past(**fields[name]) for name in ("lm", "acoustic"))
            return cls(exp.last_run, fields["system"], fields["decoder"], lm, acoustic)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged; remove its folder, and training starts afresh") from error

    @property
    def model(self) -> Path:
        """This is the scored model, which has learnt neither dev nor test."""
        return self.folder / SCORED

    @property
    def scored_acoustic(self) -> Path:
        return self.model / ACOUSTIC

    @property
    def final_acoustic(self) -> Path:
        return self.folder / FINAL if (self.folder / FINAL).exists() else self.scored_acoustic

    def text(self, number: int) -> Path:
        """This is one of the texts that the LM weighed. The transcripts are number 0."""
        return self.folder / TEXTS / f"{number}.txt"


def _past(options: Mapping[str, Any], first_seconds: float, speech: Sequence[Sequence[Any]]) -> Past:
    return Past(dict(options), float(first_seconds), [*map(Utterance.of_row, speech)])
