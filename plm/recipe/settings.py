"""A recipe's settings: one TOML file, whose tables are the options of plm's packages."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from plm.acoustic.options import AcousticOptions, FeatureOptions, acoustic_options
from plm.corpora.prepare import CorpusOptions
from plm.errors import InputError
from plm.lexicon.g2p import G2pOptions
from plm.lm.options import LmOptions
from plm.options import Changes, PathOrName, check_table, from_table, options_file
from plm.pipeline.settings import given_values
from plm.recipe.babel import BabelOptions
from plm.recipe.untimed.options import AligningOptions
from plm.report.options import ReportOptions
from plm.text.normalise import Normaliser
from plm.text.orthography import with_orthography

SETTINGS = "settings.toml"
EGS = Path(__file__).resolve().parents[2] / "egs"

TRANSCRIPTS, LITTLE, BIBLE = "transcripts", "little", "bible"

Method = Literal["greedy", "wfst", "wfst_lexicon", "graph", "open", "targeted", "fused"]
DEFAULT_METHOD: Method = "fused"

_TEXT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Download:
    script: Path  # fills the folder that it is given
    corpus: str = "."  # places in that folder
    bible: str = ""


@dataclass(frozen=True)
class LexiconOptions(G2pOptions):
    word_lists: tuple[Path, ...] = ()  # more words to pronounce
    dictionaries: tuple[Path, ...] = ()  # more words, with pronunciations that take the place of G2P's


@dataclass(frozen=True)
class FirstPassOptions:
    """The pruned word model of the WFST."""

    order: int = 3
    cutoffs: tuple[int, ...] = (0, 0, 1)  # n-grams seen this often or less are dropped, by order

    def __post_init__(self) -> None:
        if [0, *self.cutoffs] != sorted([0, *self.cutoffs]):
            raise InputError("cutoffs may not be negative or decrease")


@dataclass(frozen=True)
class DecodingOptions:
    methods: tuple[Method, ...] = ("greedy", "wfst", "wfst_lexicon", "graph", "open", "targeted", "fused")
    rescore: tuple[Method, ...] = ("wfst", "wfst_lexicon", "graph", "open", "targeted", "fused")
    graph_order: int = 6  # of the phone n-gram in the targeted lexicon graph

    def __post_init__(self) -> None:
        if not self.methods:
            raise InputError("methods is empty; name at least one")
        if "greedy" in self.rescore:
            raise InputError("greedy decoding leaves nothing to rescore; remove it from rescore")


@dataclass(frozen=True)
class Recipe:
    language: Normaliser
    description: str = ""  # opens RESULTS.md
    download: Download | None = None
    babel: BabelOptions | None = None  # the corpus is this pack
    corpus_dir: Path | None = None
    more_speech: tuple[Path, ...] = ()  # further corpora, such as `plm align`'s, for training alone
    untranscribed: tuple[Path, ...] = ()  # audio with no text, which the model labels for itself
    learn_held_out: bool = True  # after scoring, the model also learns from the speech that plm held out
    bible: Path | None = None
    audio_bible: Path | None = None  # recordings of its chapters, or long ones with a text beside each
    texts: Mapping[str, Path] = field(default_factory=dict)  # further LM texts, by name
    columns: tuple[str, ...] = ()  # to take from tables with several texts, if not the language's
    little_text: float = 0.0  # this share of the transcripts is a further LM text
    character_baseline: bool = False  # also a letter CTC model, decoded under a character LM
    acoustic_model: PathOrName | None = None  # already trained: ours, Hugging Face's or icefall's
    acoustic_adapter: str = ""  # of a model such as MMS, if its name is not language.lang
    pooled: tuple[Path, ...] = ()  # other languages' experiments, whose speech the acoustic model also learns
    corpus: CorpusOptions = field(default_factory=CorpusOptions)
    aligning: AligningOptions = field(default_factory=AligningOptions)
    features: FeatureOptions = field(default_factory=FeatureOptions)
    lexicon: LexiconOptions = field(default_factory=LexiconOptions)
    lm: LmOptions = field(default_factory=LmOptions)
    first_pass: FirstPassOptions = field(default_factory=FirstPassOptions)
    acoustic: AcousticOptions = field(default_factory=AcousticOptions)
    decoding: DecodingOptions = field(default_factory=DecodingOptions)
    decoder: Mapping[str, float] = field(default_factory=dict)  # of `Settings`; tuning starts from these
    report: ReportOptions = field(default_factory=ReportOptions)

    def __post_init__(self) -> None:
        if self.babel and not self.corpus_dir:
            raise InputError(self.babel.advice)
        if not 0 <= self.little_text < 1:
            raise InputError(f"little_text is a share of the transcripts, below 1, not {self.little_text}")
        if self.little_text and LITTLE in self.texts:
            raise InputError(f"texts.{LITTLE}: little_text makes a text of that name; choose another")
        if not (self.corpus_dir or self.download or self.audio_bible):
            raise InputError("no speech corpus is named; set corpus_dir or audio_bible, or give --corpus-dir")
        for name, order, counts, counted in (
            ("first_pass.order", self.first_pass.order, "word_order", self.lm.word_order),
            ("decoding.graph_order", self.decoding.graph_order, "phone_order", self.lm.phone_order),
        ):
            if not 1 <= order <= counted:
                raise InputError(f"{name} must be from 1 to lm.{counts}, which is {counted}, not {order}")
        for name in self.texts:
            if name in (TRANSCRIPTS, BIBLE) or not _TEXT_NAME.fullmatch(name):
                raise InputError(
                    f"texts.{name}: name a text in lower-case ASCII letters, digits, - and _, "
                    f"and neither {TRANSCRIPTS} nor {BIBLE}"
                )


def find_settings(recipe: str) -> Path:
    """Find the settings file of a folder under egs/, or of a user's own folder or file."""
    given = Path(recipe)
    for path in (given, given / SETTINGS, EGS / given / SETTINGS):
        if path.is_file():
            return path.resolve()
    names = ", ".join(sorted(path.parent.name for path in EGS.glob(f"*/{SETTINGS}")))
    raise InputError(
        f"{recipe}: no such recipe; name a settings file or a folder with a {SETTINGS}"
        + (f", or one of {names}" if names else "")
    )


def settings_table(path: Path, changes: Changes) -> AbstractContextManager[dict[str, Any]]:
    """Open the settings of a recipe or a study, as `options_file` does."""
    if path.is_relative_to(EGS) and not EGS.is_dir():
        raise InputError(
            "pip does not install the recipes; run this one with ./run.sh in plm's source folder"
        )
    return options_file(path, changes)


def read_recipe(path: Path, changes: Changes = ()) -> Recipe:
    with settings_table(path, changes) as table:
        if isinstance(table.get("language"), dict):
            table["language"] = with_orthography(table["language"])
        check_table(acoustic := table.pop("acoustic", {}), "acoustic")
        preset = acoustic_options(str(acoustic.pop("preset", "laptop")))
        options = from_table(AcousticOptions, acoustic, "acoustic", preset)
        decoder = given_values(table.pop("decoder", {}), "decoder")
        return replace(from_table(Recipe, table), acoustic=options, decoder=decoder)
