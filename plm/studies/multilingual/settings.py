"""The multilingual recipe's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from plm.errors import InputError
from plm.lexicon.g2p import G2pOptions
from plm.lm.corpus import MIN_WORDS
from plm.lm.options import LmOptions
from plm.options import Changes, from_table
from plm.recipe.settings import EGS, settings_table
from plm.studies.multilingual.recognition import SpeechTest
from plm.studies.multilingual.text import TextOptions
from plm.text.normalise import Normaliser

DEFAULT_SETTINGS = EGS / "multilingual" / "experiments.toml"


@dataclass(frozen=True)
class LanguageOptions:
    spelling: Normaliser
    name: str = ""
    babel: int | None = None  # Babel's number for the language
    g2p: G2pOptions = field(default_factory=G2pOptions)


@dataclass(frozen=True)
class TaskOptions:
    """The fields are those of `SpeechTest`. A test with no folder is left out."""

    lang: str
    folder: Path | None = None
    text: str = "lm_train.txt"  # a file in `folder`
    sizes: tuple[int, ...] = (0,)
    letters: Path | None = None
    ipa: Path | None = None


@dataclass(frozen=True)
class MultilingualStudy:
    """Languages are named by their ISO 639-3 codes."""

    pooled: tuple[str, ...]
    held_out: tuple[str, ...] = ()  # pooled, but not in the base model
    new: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()  # in words
    description: str = ""  # opens RESULTS.md
    languages: Mapping[str, LanguageOptions] = field(default_factory=dict)
    packs: tuple[Path, ...] = ()  # of Babel
    texts: Mapping[str, Path] = field(default_factory=dict)
    text_dir: Path | None = None
    text: TextOptions = field(default_factory=TextOptions)
    small: LmOptions = field(default_factory=LmOptions)
    large: LmOptions = field(default_factory=LmOptions)
    multilingual: LmOptions = field(default_factory=LmOptions)
    base: LmOptions = field(default_factory=LmOptions)
    scratch: LmOptions = field(default_factory=LmOptions)
    adapted: LmOptions = field(default_factory=LmOptions)
    recognition: Mapping[str, TaskOptions] = field(default_factory=dict)
    recognition_lm: LmOptions = field(default_factory=LmOptions)

    def __post_init__(self) -> None:
        if len(set(self.used)) < len(self.used):
            raise InputError("pooled and new name a language twice between them; name each once")
        if unknown := set(self.held_out) - {*self.used, *self.languages}:
            raise InputError(
                f"held_out names {min(unknown)!r}, which is no language of this study; "
                f"choose from {', '.join(self.pooled)}"
            )
        if len(self.base_languages) < 2:
            raise InputError("pooled needs two languages or more that are not in held_out")
        if unused := self.texts.keys() - set(self.used):
            raise InputError(f"there is a text for {min(unused)}, which is in neither pooled nor new")
        if list(self.sizes) != sorted(set(self.sizes)) or min(self.sizes, default=MIN_WORDS) < MIN_WORDS:
            raise InputError(f"sizes must rise, from {MIN_WORDS} words or more")
        if self.scratch.swap or self.adapted.swap:
            raise InputError("swap would show the curves' models words from beyond their text; remove it")
        for code in self.used:
            self.language(code)
        for test in self.speech_tests:
            if (code := self.recognition[test.name].lang) in self.base_languages:
                raise InputError(
                    f"recognition.{test.name}: the base model has seen {code}; add it to held_out"
                )

    @property
    def speech_tests(self) -> list[SpeechTest]:
        return [
            SpeechTest(name, test.folder, test.folder / test.text, test.sizes, test.letters, test.ipa)
            for name, test in self.recognition.items()
            if test.folder
        ]

    @property
    def used(self) -> tuple[str, ...]:
        return self.pooled + self.new

    @property
    def base_languages(self) -> tuple[str, ...]:
        return tuple(code for code in self.pooled if code not in self.held_out)

    def language(self, code: str) -> LanguageOptions:
        return self.languages.get(code) or LanguageOptions(Normaliser(code))

    def name(self, code: str) -> str:
        return self.language(code).name or code


def read_study(path: Path, changes: Changes = ()) -> MultilingualStudy:
    with settings_table(path, changes) as table:
        if isinstance(languages := table.get("languages"), dict):
            for code, entry in languages.items():
                if isinstance(entry, dict) and isinstance(entry.setdefault("spelling", {}), dict):
                    entry["spelling"].setdefault("lang", code)
        return from_table(MultilingualStudy, table)
