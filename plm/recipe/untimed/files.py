"""An experiment's folder `aligned`."""

from dataclasses import dataclass
from pathlib import Path

from plm.corpora import manifests
from plm.corpora.corpus import Corpus, ReadOptions
from plm.recipe.orthography import OrthographyFiles

ALIGNED = "aligned"
BIBLE_FOLDER, CORPUS_FOLDER = "bible", "corpus"  # the alignments of `audio_bible` and of `corpus_dir`


@dataclass(frozen=True)
class AlignedFiles:
    folder: Path

    @property
    def plan(self) -> Path:
        return self.folder / "plan.json"

    @property
    def orthography(self) -> OrthographyFiles:
        """It is worked out before aligning, from the texts as they are written. The experiment adopts it."""
        return OrthographyFiles(self.folder)

    @property
    def transcribed(self) -> Path:
        """This corpus has some of the utterances that need no aligning."""
        return self.folder / "transcribed"

    @property
    def first(self) -> Path:
        """This corpus has what the pretrained aligner found."""
        return self.folder / "first"

    @property
    def features(self) -> Path:
        return self.folder / "features"

    @property
    def model(self) -> Path:
        return self.folder / "aligner"

    def corpus(self, name: str) -> Path:
        """This corpus has what the own aligner found in the source of that name."""
        return self.folder / name


def read_alignment(folder: Path) -> Corpus:
    """Read one of those corpora. A folder that is not there yet holds no utterances."""
    return manifests.read(folder, ReadOptions())
