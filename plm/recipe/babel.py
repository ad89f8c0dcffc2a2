"""What a recipe needs of a licensed Babel pack."""

from dataclasses import dataclass
from pathlib import Path

from plm.corpora import babel
from plm.errors import InputError


@dataclass(frozen=True)
class BabelOptions:
    language: str  # as in the pack's title
    code: int  # Babel's number for the language, which is in each file's name
    ldc: str  # the catalogue number
    lexicon: bool = False  # pronounce the training words as the pack's lexicon does, in place of G2P

    @property
    def advice(self) -> str:
        return (
            f"this recipe needs {self.ldc}, the IARPA Babel {self.language} Language Pack; license it from "
            f"the Linguistic Data Consortium (https://catalog.ldc.upenn.edu/{self.ldc}), unpack it, "
            "and give its folder as --corpus-dir"
        )

    def pack(self, corpus_dir: Path) -> Path:
        """Check the pack, and return its `conversational` folder."""
        if not (pack := babel.find_pack(corpus_dir)):
            raise InputError(
                f"{corpus_dir}: holds no {babel.SPEECH}/training with transcripts; {self.advice}"
            )
        if others := babel.language_codes(pack) - {self.code}:
            raise InputError(f"{pack}: is of Babel language {min(others)}, not {self.code}; {self.advice}")
        if not (pack / "dev" / "transcription").is_dir():
            raise InputError(f"{pack}: holds no dev/transcription to report on; unpack the whole pack")
        if self.lexicon and not (pack / babel.LEXICON).is_file():
            raise InputError(f"{pack / babel.LEXICON}: no such file; set babel.lexicon=false to use G2P")
        return pack
