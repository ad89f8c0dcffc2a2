"""One run of a recipe: where its sources are, and where each thing that it makes belongs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from plm.acoustic.bundles import bundle_name
from plm.acoustic.hub import is_hub_name
from plm.acoustic.loading import find_acoustic
from plm.corpora import babel
from plm.corpora.texts import is_plain_text
from plm.errors import InputError
from plm.graph.process import why_no_k2
from plm.pipeline.settings import K2_METHODS
from plm.recipe.given_model import GivenModel
from plm.recipe.orthography import OrthographyFiles
from plm.recipe.settings import (
    BIBLE,
    EGS,
    LITTLE,
    SETTINGS,
    TRANSCRIPTS,
    DecodingOptions,
    LexiconOptions,
    Recipe,
)
from plm.recipe.untimed.files import ALIGNED, BIBLE_FOLDER, CORPUS_FOLDER, AlignedFiles
from plm.text.normalise import Normaliser

HELD_OUT = ("dev", "test")
UNTRANSCRIBED = "untranscribed"  # it has manifests and features, as a split does
K2_SYSTEMS = (*K2_METHODS, "wfst_lexicon")  # the last is `wfst` on a graph with more words
LETTERS = "letters"
QUOTE_WORDS = 5, 8  # a text quotes speech by a whole sentence of the first length, or any run of the second


@dataclass(frozen=True)
class Experiment:
    name: str
    recipe: Recipe
    folder: Path
    downloads: Path
    cores: int = 1
    parent: "Experiment | None" = None  # whose manifests, features and texts this one shares
    model_only: bool = False  # make what the exported model needs, and nothing for comparison
    allow_code: bool = False  # the user lets a given TorchScript model run
    aligns: bool = True  # if not, speech with no times is used only as far as an earlier run aligned it
    continues: bool = False  # models go on from the last run's, so they do not follow from the inputs alone

    @cached_property
    def given(self) -> GivenModel | None:
        """This is the acoustic model that the recipe names, if it trains none."""
        if not (name := self.recipe.acoustic_model):
            return None
        lang = self.recipe.acoustic_adapter or self.recipe.language.lang
        return GivenModel(find_acoustic(name), lang, self.allow_code)

    @cached_property
    def letters(self) -> "Experiment | None":
        """The character baseline has the same LM and acoustic model over letters, and an open vocabulary."""
        if not self.recipe.character_baseline:
            return None
        recipe = replace(
            self.recipe,
            character_baseline=False,
            acoustic_model=None,
            untranscribed=(),
            babel=self.recipe.babel and replace(self.recipe.babel, lexicon=False),
            lexicon=LexiconOptions(method="letters"),
            decoding=DecodingOptions(methods=("open",), rescore=(), graph_order=1),
        )
        return replace(self, recipe=recipe, folder=self.folder / LETTERS, parent=self)

    @cached_property
    def corpus_dir(self) -> Path:
        if given := self.recipe.corpus_dir:
            return self.recipe.babel.pack(given) if self.recipe.babel else given
        if self.recipe.download:
            return self.downloads / self.recipe.download.corpus
        return self.aligned.corpus(BIBLE_FOLDER)

    @property
    def aligned(self) -> AlignedFiles:
        return AlignedFiles(self._shared / ALIGNED)

    @property
    def has_only_audio_bible(self) -> bool:
        """The aligned audio Bible is then the corpus, and dev and test are held out of it."""
        return not (self.recipe.corpus_dir or self.recipe.download)

    @property
    def aligned_notice(self) -> str:
        if self.has_only_audio_bible:
            return (
                "No transcripts were given. Dev and test are held out of the verses that plm aligned, and "
                "are left out of the LM's texts and the lexicon. They have the voices and the style of "
                "training, and only verses that aligned well, so expect many more errors on other speech."
            )
        if self.aligned.plan.exists() and self.aligned.corpus(CORPUS_FOLDER).exists():
            return (
                "plm cut the long recordings into utterances, and dropped those that aligned badly. "
                "Held-out speech that comes from them is thus easier than the rest."
            )
        return ""

    @property
    def more_speech(self) -> list[Path]:
        """These corpora go to training alone."""
        aligned = self.aligned.corpus(BIBLE_FOLDER)
        joins = (
            self.recipe.audio_bible and not self.has_only_audio_bible and (self.aligns or aligned.exists())
        )
        return [*self.recipe.more_speech, *([aligned] if joins else [])]

    @property
    def corpus_files(self) -> list[Path]:
        """Most of a Babel pack is never read."""
        if not self.recipe.babel:
            return [self.corpus_dir]
        return [self.corpus_dir / split for split in babel.TRANSCRIBED]

    @property
    def pack_lexicon(self) -> Path | None:
        return self.corpus_dir / babel.LEXICON if self.recipe.babel and self.recipe.babel.lexicon else None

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
        if self.bible or not (self.recipe.babel or (self.recipe.download and self.recipe.download.bible)):
            return ""
        return (
            "The Bible is left out: the corpus came from disk, and no Bible was found; `--bible` names one."
        )

    @cached_property
    def why_no_k2(self) -> str:
        return why_no_k2()

    @property
    def k2_notice(self) -> str:
        wanted = any(method in K2_SYSTEMS for method in self.recipe.decoding.methods)
        return f"The k2 decoders are left out: {self.why_no_k2}." if wanted and self.why_no_k2 else ""

    @cached_property
    def text_sources(self) -> dict[str, Path]:
        """These are the sources of the LM texts other than the transcripts."""
        return ({BIBLE: self.bible} if self.bible else {}) | dict(self.recipe.texts)

    @property
    def column_options(self) -> dict[str, object]:
        """These are for the stamps of tasks that read tables. With no column named, older stamps hold."""
        return {"columns": self.recipe.columns} if self.recipe.columns else {}

    @property
    def texts(self) -> list[str]:
        return [TRANSCRIPTS, *([LITTLE] if self.recipe.little_text else []), *self.text_sources]

    @property
    def joined_text(self) -> str | None:
        """This names all the texts together, each with its weight. No user's text can have such a name."""
        if not (self.model_only and self.text_sources):
            return None
        return f"{TRANSCRIPTS}+{min(self.text_sources) if len(self.text_sources) == 1 else 'others'}"

    @property
    def lm_texts(self) -> list[str]:
        """These texts get an LM. A Bible alone is only of interest for comparison."""
        if not self.joined_text:
            return self.texts
        return [TRANSCRIPTS, self.joined_text] if self.has_pooled_lm else [self.joined_text]

    @property
    def has_pooled_lm(self) -> bool:
        """The joined text's LM is of release 0.3.0, which gave the texts no weights. That can hurt."""
        from plm.lm.folder import LmFolder  # imports numba

        with suppress(InputError):  # none is trained yet
            return bool(self.joined_text and not LmFolder(self.lm(self.joined_text)).source_weights)
        return False

    def lm_sources(self, text: str) -> list[Path]:
        """List the files that the LM of `text` weighs. The later ones quote no held-out speech."""
        if text != self.joined_text:
            return [self.text(text)]
        return [self.text(TRANSCRIPTS), *(self.text(f"{text}/{name}") for name in self.text_sources)]

    @property
    def dev_sentences(self) -> Path:
        """The texts are weighed on these."""
        return self.text("dev.sentences")

    @property
    def _shared(self) -> Path:
        return (self.parent or self).folder

    @property
    def orthography(self) -> OrthographyFiles:
        return OrthographyFiles(self._shared)

    @property
    def worked_out(self) -> OrthographyFiles:
        """Where there is speech to align, the orthography is worked out before that, and then adopted."""
        return self.aligned.orthography if self.aligned.plan.exists() else self.orthography

    @cached_property
    def has_early_words(self) -> bool:
        """The words follow the rules of release 0.3.0, and nothing is worked out."""
        rules = self.recipe.language.word_rules
        return rules == 1 if rules else self.orthography.is_early()

    @property
    def normaliser(self) -> Normaliser:
        """A task that uses this counts `recipe.language` and `orthography_inputs`."""
        return (
            replace(self.recipe.language, word_rules=1) if self.has_early_words else self.orthography.read()
        )

    @property
    def orthography_inputs(self) -> list[Path]:
        return [] if self.has_early_words else [self.orthography.stored]

    @property
    def early_words_notice(self) -> str:
        if not self.has_early_words or self.recipe.language.word_rules:
            return ""
        return (
            "This experiment keeps the words of release 0.3.0, and so its models. Set word_rules = 2 under "
            "[language] to work out its orthography; if any word changes, it trains again."
        )

    def manifests(self, split: str) -> list[Path]:
        return [self._shared / "data" / split / f"{kind}.jsonl.gz" for kind in ("recordings", "supervisions")]

    @property
    def split_ledger(self) -> Path:
        return self._shared / "data" / "splits.json"

    def reference(self, split: str) -> Path:
        return self._shared / "data" / split / "text"

    def features(self, split: str) -> Path:
        return self._shared / "features" / split

    @property
    def frames(self) -> Path:
        """This folder keeps the encoders' frames. They can be made again, so no stamp counts it."""
        return self._shared / "frames"

    def speech_digest(self, split: str) -> Path:
        return self._shared / "features" / f"{split}.digest"

    def text(self, text: str) -> Path:
        return self._shared / "text" / f"{text}.txt"

    def text_lexicon(self, text: str) -> Path:
        return self.folder / "pronunciations" / "texts" / f"{text}.txt"

    @property
    def piece_model(self) -> Path | None:
        lexicon = self.recipe.lexicon
        return lexicon.piece_model or (
            self.folder / "pronunciations" / "pieces.model" if lexicon.in_pieces else None
        )

    @property
    def spelling_report(self) -> Path:
        return self.folder / "pronunciations" / "spellings.txt"

    def reference_lexicon(self, split: str) -> Path:
        """This lexicon serves error rates alone: no decoder or LM sees it."""
        return self.folder / "pronunciations" / f"{split}.txt"

    @property
    def tokens(self) -> Path:
        """This file has the acoustic model's tokens, in its order."""
        return self.folder / "tokens.txt"

    @property
    def lang(self) -> Path:
        return self.folder / "lang"

    @property
    def lexicon(self) -> Path:
        return self.lang / "lexicon.txt"

    def lm(self, text: str) -> Path:
        return self.folder / "lm" / text

    def counts(self, text: str) -> Path:
        return self.folder / "lm" / f"{text}.counts"

    def first_pass_lm(self, text: str) -> Path:
        return self.folder / "lm" / f"{text}.first-pass.arpa"

    @property
    def trains_itself(self) -> bool:
        return bool(self.recipe.untranscribed) and not self.recipe.acoustic_model

    @property
    def untranscribed_notice(self) -> str:
        is_unused = self.recipe.untranscribed and not self.trains_itself
        return "The untranscribed audio is not used, since the acoustic model is given." if is_unused else ""

    @property
    def first_acoustic(self) -> Path:
        """This model learns from transcribed speech alone."""
        return self.folder / "acoustic"

    @property
    def rounds(self) -> Path:
        return self.folder / "rounds"

    @property
    def chosen_labels(self) -> Path:
        """This file has the untranscribed speech that `acoustic_model` learnt from, with its words."""
        return self.rounds / "labels.json"

    @property
    def acoustic_model(self) -> Path:
        """This is the model that is tuned and scored."""
        if self.given:
            return self.given.found.path
        return self.rounds / "acoustic" if self.trains_itself else self.first_acoustic

    @property
    def acoustic_inputs(self) -> list[Path]:
        """A task that uses the acoustic model counts these files, and `acoustic_options`."""
        return self.given.inputs if self.given else [self.acoustic_model]

    @property
    def acoustic_options(self) -> dict[str, str]:
        return self.given.options if self.given else {}

    @property
    def has_own_acoustic(self) -> bool:
        """The acoustic model is plm's, whether it is trained here or given."""
        return not self.given or self.given.is_own

    @property
    def acoustic_summary(self) -> Path:
        return self.folder / "posteriors" / "model.txt"

    def posteriors(self, split: str) -> Path:
        return self.folder / "posteriors" / f"{split}.npz"

    @property
    def results(self) -> Path:
        return self.folder / "RESULTS.md"

    @property
    def final(self) -> Path:
        """This folder has the parts that have also learnt from held-out speech."""
        return self.folder / "final"

    @property
    def runs(self) -> Path:
        """This file has the error rates of every run of `plm train`."""
        return self.folder / "runs.json"

    @property
    def last_run(self) -> Path:
        return self.folder / "last-run"

    @property
    def scored_model(self) -> Path:
        """This is the model that the figures are of, if `model` has learnt more since."""
        return self.folder / "scored-model"

    @property
    def model(self) -> Path:
        """This is the folder for `plm transcribe`."""
        return self.folder / "model"


def home_folder() -> Path:
    """exp/ and download/ are in the checkout or, for an installed plm, in the working folder."""
    return EGS.parent if EGS.is_dir() else Path.cwd()


def make_experiment(
    settings: Path, recipe: Recipe, folder: Path | None, cores: int, *, allow_code: bool = False
) -> Experiment:
    name = settings.parent.name if settings.name == SETTINGS else settings.stem
    home = home_folder()
    # Recipes that use one script share what it fetched.
    download = recipe.download.script.stem.removeprefix("download_") if recipe.download else name
    folder = (folder or home / "exp" / name).resolve()
    recipe = replace(recipe, language=OrthographyFiles(folder).with_edits(recipe.language))
    exp = Experiment(name, recipe, folder, home / "download" / download, cores, allow_code=allow_code)
    if exp.has_only_audio_bible:  # a shorter sentence could not be told from a phrase that any text may have
        least = max(recipe.corpus.held_out_min_words, QUOTE_WORDS[0])
        exp = replace(exp, recipe=replace(recipe, corpus=replace(recipe.corpus, held_out_min_words=least)))
    if recipe.babel and recipe.corpus_dir:
        recipe.babel.pack(recipe.corpus_dir)  # a wrong folder stops the run before any work
    lexicon = recipe.lexicon
    model = Path(recipe.acoustic_model) if recipe.acoustic_model else None
    # A path that is there is absolute.
    if model and not model.is_absolute() and not (is_hub_name(model) or bundle_name(model)):
        raise InputError(f"{model}: no such file or folder, and not a hub name; correct acoustic_model")
    sources = (
        recipe.corpus_dir,
        recipe.bible,
        recipe.audio_bible,
        recipe.aligning.chapters,
        *recipe.untranscribed,
        *(exp.given.inputs if exp.given else ()),
        *recipe.texts.values(),
    )
    rules = lexicon.rule_table, lexicon.piece_model
    for path in filter(
        None, (*sources, *recipe.more_speech, *lexicon.word_lists, *lexicon.dictionaries, *rules)
    ):
        if not path.exists():
            raise InputError(
                f"{path}: no such file or folder; correct its name, or remove it from {settings.name}"
            )
        if exp.folder.is_relative_to(path):
            raise InputError(f"{exp.folder}: lies inside its own input {path}; choose another --exp-dir")
    if exp.given:
        exp.given.check()
    return exp
