"""The table `[aligning]` of a recipe's settings."""

from dataclasses import dataclass
from pathlib import Path

from plm.errors import InputError
from plm.options import PathOrName


@dataclass(frozen=True)
class AligningOptions:
    chapters: Path | None = None  # rows like `track1.mp3,MAT,5`, if the recordings' names do not say
    model: PathOrName = "facebook/wav2vec2-base-960h"  # the first aligner: any CTC model
    minutes: float = 20.0  # of speech that it should find, for plm's own aligner to learn from
    hours: float = 15.0  # of audio that the own aligner trains on, repeats included

    def __post_init__(self) -> None:
        for name in ("minutes", "hours"):
            if not 0 < (value := getattr(self, name)) <= 10**6:
                raise InputError(f"{name} is {value}; give a positive number, up to a million")
