"""A recipe's settings: one TOML file, whose tables are the options of plm's packages."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from plm.acoustic.options import AcousticOptions, FeatureOptions, acoustic_options
from plm.corpora.prepare import CorpusOptions
from plm.errors import InputError
from plm.files.lines import read_text
from plm.lexicon.g2p import G2pOptions
from plm.lm.options import LmOptions
from plm.options import from_table
from plm.pipeline.settings import Settings
from plm.recipe.babel import BabelOptions
from plm.report.options import ReportOptions
from plm.text.normalise import Normaliser
from plm.text.orthography import with_orthography

SETTINGS = "settings.toml"
EGS = Path(__file__).resolve().parents[2] / "egs"

TRANSCRIPTS, LITTLE, BIBLE = "transcripts", "little", "bible"

Method = Literal["greedy", "wfst", "wfst_lexicon", "graph", "open", "targeted", "fused"]
DEFAULT_METHOD: Method = "fused"

MAX_BYTES = 1 << 20
MAX_NESTING = 32

# tomllib needs the square of a dotted key's length, so these are refused before it reads them.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_NESTING}}}""")
_TOO_DEEP = f"settings may be nested {MAX_NESTING} deep"
_TEXT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_PATHS = re.compile(
    r"corpus_dir|more_speech|bible|acoustic_model|pooled|texts\..*|download\.script|language\.orthography"
    r"|lexicon\.(word_lists|dictionaries|rule_table|piece_model)"
)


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
    bible: Path | None = None
    texts: Mapping[str, Path] = field(default_factory=dict)  # further LM texts, by name
    little_text: float = 0.0  # this share of the transcripts is a further LM text
    character_baseline: bool = False  # also a letter CTC model, decoded under a character LM
    acoustic_model: Path | None = None  # already trained
    pooled: tuple[Path, ...] = ()  # other languages' experiments, whose speech the acoustic model also learns
    corpus: CorpusOptions = field(default_factory=CorpusOptions)
    features: FeatureOptions = field(default_factory=FeatureOptions)
    lexicon: LexiconOptions = field(default_factory=LexiconOptions)
    lm: LmOptions = field(default_factory=LmOptions)
    first_pass: FirstPassOptions = field(default_factory=FirstPassOptions)
    acoustic: AcousticOptions = field(default_factory=AcousticOptions)
    decoding: DecodingOptions = field(default_factory=DecodingOptions)
    decoder: Settings = field(default_factory=Settings)  # tuning starts from these
    report: ReportOptions = field(default_factory=ReportOptions)

    def __post_init__(self) -> None:
        if self.babel and not self.corpus_dir:
            raise InputError(self.babel.advice)
        if not 0 <= self.little_text < 1:
            raise InputError(f"little_text is a share of the transcripts, below 1, not {self.little_text}")
        if self.little_text and LITTLE in self.texts:
            raise InputError(f"texts.{LITTLE}: little_text makes a text of that name; choose another")
        if not (self.corpus_dir or self.download):
            raise InputError("no speech corpus is named; set corpus_dir, or give --corpus-dir")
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
    """The settings file of a folder under egs/, or of a user's own folder or file."""
    given = Path(recipe)
    for path in (given, given / SETTINGS, EGS / given / SETTINGS):
        if path.is_file():
            return path.resolve()
    names = ", ".join(sorted(path.parent.name for path in EGS.glob(f"*/{SETTINGS}")))
    raise InputError(
        f"{recipe}: no such recipe; name a settings file or a folder with a {SETTINGS}"
        + (f", or one of {names}" if names else "")
    )


def parse_change(text: str) -> tuple[str, Any]:
    """`KEY=VALUE` from a command line. A value that is not TOML is text, so text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: expected KEY=VALUE, such as first_pass.order=2")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


@contextmanager
def settings_table(
    path: Path, changes: Sequence[tuple[str, Any]], paths: re.Pattern[str]
) -> Iterator[dict[str, Any]]:
    """Yield the file's table with `changes`; an InputError in the block then names the file.

    `paths` matches the dotted keys of paths. In the file they start at its folder, and in `changes` at the
    working folder.
    """
    if path.is_relative_to(EGS) and not EGS.is_dir():
        raise InputError(
            "pip does not install the recipes; run this one with ./run.sh in plm's source folder"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold {MAX_BYTES:,} bytes; is this the right file?")
    if _LONG_KEY.search(text := read_text(path)):
        raise InputError(f"{path}: {_TOO_DEEP}")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not TOML: {error}") from error
    try:
        table = _anchored(table, path.parent, paths)
        for key, value in changes:
            _change(table, key, _anchored(value, Path.cwd(), paths, key, key.count(".")))
        yield table
    except InputError as error:
        raise InputError(f"{path}{' with its options' * bool(changes)}: {error}") from error


def read_recipe(path: Path, changes: Sequence[tuple[str, Any]] = ()) -> Recipe:
    with settings_table(path, changes, _PATHS) as table:
        if isinstance(table.get("language"), dict):
            table["language"] = with_orthography(table["language"])
        acoustic = table.pop("acoustic", {})
        preset = acoustic_options(str(acoustic.pop("preset", "laptop"))) if type(acoustic) is dict else None
        options = from_table(AcousticOptions, acoustic, "acoustic", preset)
        base = Path.cwd() if "acoustic.encoder" in dict(changes) else path.parent
        if options.encoder and Path(folder := _absolute(options.encoder, base)).is_dir():  # or a hub name
            options = replace(options, encoder=folder)
        return replace(from_table(Recipe, table), acoustic=options)


def _anchored(value: Any, base: Path, paths: re.Pattern[str], key: str = "", depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise InputError(_TOO_DEEP)
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{key} holds the character U+0000; remove it")
    if isinstance(value, dict):
        return {
            name: _anchored(item, base, paths, f"{key}.{name}".lstrip("."), depth + 1)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_anchored(item, base, paths, key, depth + 1) for item in value]
    if isinstance(value, str) and value and paths.fullmatch(key):
        return _absolute(value, base)
    return value


def _absolute(path: str, base: Path) -> str:
    return os.path.realpath(base / os.path.expanduser(path))  # noqa: PTH111  (Path's may raise)


def _change(table: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f"{key} is not a setting, since {parent} is not a table")
    table[name] = value
