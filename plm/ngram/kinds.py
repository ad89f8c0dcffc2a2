"""What any path that a user names as an LM is. Every command that takes an LM asks `find_lm`."""

from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from plm.errors import InputError
from plm.files import model_folder
from plm.files.shared_model import is_shared_model, read_shared_model
from plm.ngram.kenlm_binary import MAGIC as KENLM_MAGIC
from plm.ngram.mixture import is_mixture
from plm.ngram.model import DESCRIPTION_FILE as COMPILED_DESCRIPTION
from plm.ngram.options import ModelOptions
from plm.ngram.store import is_store

# These are the files of an LM folder. `plm.lm.folder` reads the rest of it.
LM_DESCRIPTION = "lm.json"
LM_LEXICON = "lexicon.txt"
WORD_MODEL = "words.model"
WORD_COUNTS = "words.counts"

HUGGING_FACE_LM = "language_model"  # the layout is pyctcdecode's, which transformers uses
HUGGING_FACE_DESCRIPTION = "attrs.json"
KENLM_SUFFIXES = (".bin", ".binary", ".arpa")

_OTHER_TOOLS = {
    b"\xd6\xfd\xb2\x7e": "an FST, such as Kaldi's G.fst",
    b"\0B<ConstArpaLm>": "Kaldi's G.carpa",
    b"PK\x03\x04": "a zip or .pt file, such as icefall's G.pt",
}


class LmKind(Enum):
    FOLDER = "an LM folder"
    COUNTS = "a count store"
    COMPILED = "a compiled model"
    MIXTURE = "a mixture"
    ARPA = "an ARPA file"
    KENLM = "a KenLM binary"
    SHARED = "a shared model"


@dataclass(frozen=True)
class FoundLm:
    kind: LmKind
    path: Path
    named: Path  # what the user gave: `path`, or a folder that holds it
    lexicon: Path | None = None  # the one that comes with an LM folder, a model folder or a shared model

    def refusal(self, why: str, way_out: str) -> InputError:
        """Make the error for a use that this kind cannot serve. `why` follows the word "which"."""
        verb = "is" if self.path == self.named else "its LM is"
        return InputError(f"{self.named}: {verb} {self.kind.value}, which {why}; {way_out}")

    def ngrams(self, *, prefer_counts: bool = False) -> "FoundLm":
        """Return the word n-grams of an LM folder, compiled or as counts. Any other kind returns itself."""
        if self.kind is not LmKind.FOLDER:
            return self
        if names := sorted(path.parent.name for path in self.path.glob(f"*/{LM_DESCRIPTION}")):
            raise InputError(
                f"{self.path}: holds the languages {', '.join(names)}; name one, as in {self.path / names[0]}"
            )
        if prefer_counts and is_store(self.path / WORD_COUNTS):  # a model folder leaves the counts out
            return replace(self, kind=LmKind.COUNTS, path=self.path / WORD_COUNTS)
        return replace(self, kind=LmKind.COMPILED, path=self.path / WORD_MODEL)

    def ngrams_for(self, options: ModelOptions) -> "FoundLm":
        """Return an LM folder's own word model, which weighs its texts, unless `options` need its counts."""
        return self.ngrams(prefer_counts=options != ModelOptions())

    def counts(self) -> Path:
        """Return the count store that this is or holds."""
        if (found := self.ngrams(prefer_counts=True)).kind is not LmKind.COUNTS:
            raise found.refusal("holds no counts", "give a count store, or a folder from `plm lm train`")
        return found.path


def find_lm(name: str | Path | FoundLm) -> FoundLm:
    """Say what kind of LM `name` is. A model folder, ours or Hugging Face's, stands for the LM in it."""
    if isinstance(name, FoundLm):
        return name
    path = Path(name)
    if model_folder.is_model_folder(path):
        return _in_model_folder(path)
    if is_shared_model(path):
        if model_folder.LM not in (parts := read_shared_model(path)[1]):
            raise InputError(f"{path}: is a shared model with no LM in it; name another LM")
        return FoundLm(LmKind.SHARED, path, path, parts.get(model_folder.LEXICON))
    if (path / LM_DESCRIPTION).is_file():
        return FoundLm(LmKind.FOLDER, path, path, path / LM_LEXICON)
    if is_store(path):
        return FoundLm(LmKind.COUNTS, path, path)
    if (path / COMPILED_DESCRIPTION).is_file():
        return FoundLm(LmKind.COMPILED, path, path)
    if not path.is_dir():
        return FoundLm(_kind_of_file(path), path, path)
    if file := _hugging_face_file(path):
        return FoundLm(_kind_of_file(file), file, path)
    raise InputError(
        f"{path}: holds no LM; `plm lm train` makes an LM folder, and `plm ngram count` a count store"
    )


def _in_model_folder(folder: Path) -> FoundLm:
    _, parts = model_folder.read_model_folder(folder)
    if not (lm := parts.get(model_folder.LM) or _hugging_face_file(parts[model_folder.ACOUSTIC])):
        raise InputError(f"{folder}: is a model folder with no LM in it; name another LM")
    found = find_lm(lm)
    return replace(found, named=folder, lexicon=parts.get(model_folder.LEXICON, found.lexicon))


def _hugging_face_file(path: Path) -> Path | None:
    for folder in (path, path / HUGGING_FACE_LM):
        if (folder / HUGGING_FACE_DESCRIPTION).is_file():
            files = [file for suffix in KENLM_SUFFIXES for file in sorted(folder.glob(f"*{suffix}"))]
            if not files:
                raise InputError(f"{folder}: holds no KenLM file ({', '.join(KENLM_SUFFIXES)})")
            return files[0]
    return None


def _kind_of_file(path: Path) -> LmKind:
    """Any file of no other kind is taken for ARPA, whose reader says what is wrong with it."""
    if not (path.exists() or str(path) == "-"):
        raise InputError(f"{path}: no such file or folder")
    if not path.is_file():  # a pipe can be read only once
        return LmKind.ARPA
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(KENLM_MAGIC):
        return LmKind.KENLM
    for magic, kind in _OTHER_TOOLS.items():
        if head.startswith(magic):
            raise InputError(f"{path}: is {kind}; give the ARPA file that it was made from")
    return LmKind.MIXTURE if is_mixture(path) else LmKind.ARPA
