"""An acoustic model that a recipe is given, in place of the one that it would train."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plm.acoustic import icefall
from plm.acoustic.interface import Acoustic
from plm.acoustic.loading import AcousticKind, FoundAcoustic
from plm.acoustic.vocabulary import piece_tokenizer
from plm.lexicon.in_tokens import Cutter
from plm.lexicon.pieces import piece_speller
from plm.text.tokens import Tokens


@dataclass(frozen=True)
class GivenModel:
    found: FoundAcoustic
    lang: str  # it chooses the adapter of a model that has many
    allow_code: bool

    @property
    def is_own(self) -> bool:
        """Our own models read stored features, and keep a record of their training."""
        return self.found.kind is AcousticKind.OWN

    @cached_property
    def trained_by_plm(self) -> bool:
        """This also holds for our own model inside a shared one."""
        return self.found.network_kind() is AcousticKind.OWN

    @property
    def is_on_hub(self) -> bool:
        return not self.found.path.exists()

    @cached_property
    def inputs(self) -> list[Path]:
        """A task that uses the model counts these files. For a hub model, `options` has the commit."""
        if self.found.kind is AcousticKind.ICEFALL:
            return list(icefall.export_files(self.found.path).values())
        return [] if self.is_on_hub else [self.found.path]

    @cached_property
    def options(self) -> dict[str, str]:
        """A task that uses the model counts these too."""
        if self.found.kind is not AcousticKind.HUGGING_FACE:
            return {}
        return {"adapter": self.lang, "commit": self.found.folder().name if self.is_on_hub else ""}

    @cached_property
    def tokens(self) -> Tokens:
        return self.found.tokens(self.lang, way_out="set acoustic_adapter to")

    def check(self) -> None:
        """Refuse a model that could not be run, before any LM is trained for it."""
        if self.found.kind is AcousticKind.ICEFALL:
            icefall.check_allowed(self.found.path, self.allow_code)
        self.tokens  # noqa: B018 (reading them checks them)

    def open(self) -> Acoustic:
        return self.found.open(lang=self.lang, allow_code=self.allow_code)

    def cutter(self, piece_model: Path | None) -> Cutter | None:
        """Return the tokenizer of a model of word pieces: `piece_model`, or else one that came with it."""
        if not self.tokens.marks_word_starts:
            return None
        if self.found.kind is AcousticKind.ICEFALL:
            piece_model = piece_model or icefall.find_piece_model(self.found.path)
        if piece_model:
            spell = piece_speller(piece_model)
            return lambda word: spell(word)[0]
        if self.found.kind is AcousticKind.HUGGING_FACE and (
            tokenizer := piece_tokenizer(self.found.path.as_posix())
        ):
            return lambda word: tokenizer.encode(word, add_special_tokens=False).tokens
        return None
