"""One run of a recipe: where its sources are, and where each thing that it makes belongs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plm.corpora.texts import is_plain_text
from plm.errors import InputError
from plm.graph.process import find_k2_python
from plm.pipeline.recipe.settings import BIBLE, EGS, SETTINGS, TRANSCRIPTS, Recipe

HELD_OUT = ("dev", "test")
K2_METHODS = ("wfst", "wfst_lexicon", "graph")


@dataclass(frozen=True)
class Experiment:
    name: str
    recipe: Recipe
    folder: Path
    downloads: Path
    jobs: int = 1

    @cached_property
    def corpus_dir(self) -> Path:
        if self.recipe.corpus_dir:
            return self.recipe.corpus_dir
        assert self.recipe.download
        return self.downloads / self.recipe.download.corpus

    @cached_property
    def bible(self) -> Path | None:
        """With a corpus from disk nothing is downloaded, so a Bible is used only if it is at hand."""
        recipe = self.recipe
        if recipe.bible or not (recipe.download and recipe.download.bible):
            return recipe.bible
        if not recipe.corpus_dir:
            return self.downloads / recipe.download.bible
        if recipe.download.bible == recipe.download.corpus and not is_plain_text(recipe.corpus_dir):
            return recipe.corpus_dir  # a copy of a download that holds both
        downloaded = self.downloads / recipe.download.bible
        return downloaded if downloaded.exists() else None

    @property
    def bible_notice(self) -> str:
        if self.bible or not (self.recipe.download and self.recipe.download.bible):
            return ""
        return (
            "The Bible is left out: the corpus came from disk, and no Bible was found; `--bible` names one."
        )

    @cached_property
    def why_no_k2(self) -> str:
        """Empty where k2 is at hand."""
        try:
            find_k2_python()
        except InputError as error:
            return str(error)
        return ""

    @property
    def k2_notice(self) -> str:
        wanted = any(method in K2_METHODS for method in self.recipe.decoding.methods)
        return f"The k2 decoders are left out: {self.why_no_k2}." if wanted and self.why_no_k2 else ""

    @cached_property
    def text_sources(self) -> dict[str, Path]:
        """Of the LM texts other than the transcripts."""
        return ({BIBLE: self.bible} if self.bible else {}) | dict(self.recipe.texts)

    @property
    def texts(self) -> list[str]:
        return [TRANSCRIPTS, *self.text_sources]

    def manifests(self, split: str) -> list[Path]:
        return [self.folder / "data" / split / f"{kind}.jsonl.gz" for kind in ("recordings", "supervisions")]

    def reference(self, split: str) -> Path:
        return self.folder / "data" / split / "text"

    def features(self, split: str) -> Path:
        return self.folder / "features" / split

    def text(self, text: str) -> Path:
        return self.folder / "text" / f"{text}.txt"

    def text_lexicon(self, text: str) -> Path:
        return self.folder / "pronunciations" / "texts" / f"{text}.txt"

    def reference_lexicon(self, split: str) -> Path:
        """For error rates alone: no decoder or LM sees it."""
        return self.folder / "pronunciations" / f"{split}.txt"

    @property
    def tokens(self) -> Path:
        """The acoustic model's, in its order."""
        return self.folder / "tokens.txt"

    @property
    def lang(self) -> Path:
        return self.folder / "lang"

    @property
    def lexicon(self) -> Path:
        return self.lang / "lexicon.txt"

    def lm(self, text: str) -> Path:
        return self.folder / "lm" / text

    def first_pass_lm(self, text: str) -> Path:
        return self.folder / "lm" / f"{text}.first-pass.arpa"

    @property
    def acoustic_model(self) -> Path:
        return self.recipe.acoustic_model or self.folder / "acoustic"

    @property
    def acoustic_summary(self) -> Path:
        return self.folder / "posteriors" / "model.txt"

    def posteriors(self, split: str) -> Path:
        return self.folder / "posteriors" / f"{split}.npz"

    @property
    def results(self) -> Path:
        return self.folder / "RESULTS.md"


def make_experiment(settings: Path, recipe: Recipe, folder: Path | None, jobs: int) -> Experiment:
    """exp/ and download/ are in the checkout or, for an installed plm, in the working folder."""
    name = settings.parent.name if settings.name == SETTINGS else settings.stem
    home = EGS.parent if EGS.is_dir() else Path.cwd()
    # Recipes that use one script share what it fetched.
    download = recipe.download.script.stem.removeprefix("download_") if recipe.download else name
    exp = Experiment(
        name, recipe, (folder or home / "exp" / name).resolve(), home / "download" / download, jobs
    )
    lexicon = recipe.lexicon
    sources = recipe.corpus_dir, recipe.bible, recipe.acoustic_model, *recipe.texts.values()
    for path in filter(None, (*sources, *lexicon.word_lists, *lexicon.dictionaries)):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if exp.folder.is_relative_to(path):
            raise InputError(f"{exp.folder}: lies inside its own input {path}; choose another --exp-dir")
    return exp
