"""The model folder: all that is needed to turn one language's audio into words, wherever it is moved."""

import logging
import shutil
from collections.abc import Container
from dataclasses import asdict, dataclass
from pathlib import Path

from plm.acoustic.hub import model_file
from plm.acoustic.interface import Acoustic
from plm.acoustic.loading import open_acoustic
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.folders import find_files
from plm.files.formats import Format
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.lm.folder import PHONE_COUNTS, WORD_COUNTS, LmFolder, is_lm_folder
from plm.ngram.kenlm_binary import is_kenlm_binary
from plm.ngram.load import load_model
from plm.options import from_table
from plm.pipeline.decoder import Decoder
from plm.pipeline.language_models import resolve
from plm.pipeline.settings import K2_METHODS, METHODS, Settings
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

FORMAT = Format("model folder", 1)

DESCRIPTION = "plm.json"
ACOUSTIC = "acoustic"
LM = "lm"
LEXICON = "lexicon.txt"
SETTINGS = "settings.json"

_HUGGING_FACE_LM = "language_model"


@dataclass(frozen=True)
class Model:
    acoustic: Acoustic
    method: str
    lm: Path | None = None
    lexicon: Path | None = None
    settings: Settings | None = None
    normaliser: Normaliser | None = None  # the orthography that the model was trained in

    def decoder(self) -> Decoder:
        return Decoder(
            self.acoustic.tokens,
            self.lexicon,
            self.lm,
            method=self.method,
            settings=self.settings,
            frame_seconds=self.acoustic.frame_seconds,
        )


def is_bundle(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION).is_file()


def export_model(
    out: str | Path,
    *,
    acoustic: str | Path,
    lm: str | Path | None = None,
    lexicon: str | Path | None = None,
    settings: Settings | str | Path | None = None,
    method: str = "fused",
    normaliser: Normaliser | None = None,
) -> Path:
    """Copy the parts into `out`, which may replace only an earlier model folder."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; the choices are {', '.join(METHODS)}")
    if method != "greedy" and lm is None and lexicon is None:
        raise InputError(f"the method {method} needs an LM or a lexicon; `greedy` needs neither")
    if not Path(acoustic).is_dir():
        raise InputError(f"{acoustic}: no such folder; name the folder of a trained acoustic model")
    for part in filter(None, (acoustic, lm)):
        if Path(out).resolve().is_relative_to(Path(part).resolve()):
            raise InputError(f"{out}: lies inside {part}, which it would hold; choose another place")
    lexicon, has_lm = lexicon or _own_lexicon(lm), lm is not None and method != "greedy"
    with atomic_folder(out, marker=DESCRIPTION) as aside:
        _copy(Path(acoustic), aside / ACOUSTIC)
        if lm and has_lm:
            _export_lm(lm, aside / LM, method)
        if lexicon:
            write_lexicon(aside / LEXICON, read_lexicon(lexicon))
        if tuned := _as_settings(settings):
            tuned.write(aside / SETTINGS)
        FORMAT.write(
            aside / DESCRIPTION,
            method=method,
            parts=sorted(path.name for path in aside.iterdir()),
            orthography=asdict(normaliser) if normaliser else None,
        )
    return Path(out)


def _export_lm(lm: str | Path, target: Path, method: str) -> None:
    source = resolve(lm)
    if isinstance(source, LmFolder):
        needed = {"wfst": WORD_COUNTS, "graph": PHONE_COUNTS}.get(method)
        _copy(source.path, target, without={WORD_COUNTS, PHONE_COUNTS} - {needed})
        return
    assert isinstance(source, Path)
    if is_kenlm_binary(source):
        shutil.copyfile(source, target)
    elif method in K2_METHODS and source.is_dir():  # a graph is pruned by the counts
        _copy(source, target)
    else:
        load_model(source).save(target)


def _copy(source: Path, target: Path, without: Container[str] = ()) -> None:
    """Contents alone: no links, which would not move with the folder, and no permissions."""
    for path in find_files(source):
        if (name := path.relative_to(source)).parts[0] not in without:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / name)


def open_model(
    name: str | Path,
    *,
    lang: str | None = None,
    lm: str | Path | None = None,
    lexicon: str | Path | None = None,
    settings: Settings | str | Path | None = None,
    method: str | None = None,
    allow_code: bool = False,
) -> Model:
    """A model folder, a bare acoustic model or anyone's; what is given takes the place of its own parts.

    An LM folder brings its lexicon. With no LM from anywhere, decoding is greedy.
    """
    own_method, own, normaliser = _describe(Path(name)) if is_bundle(name) else (None, {}, None)
    name = own.get(ACOUSTIC, name)
    tuned = _as_settings(settings or own.get(SETTINGS))
    lexicon = lexicon or _own_lexicon(lm) or own.get(LEXICON)
    acoustic = open_acoustic(name, lang=lang, allow_code=allow_code)
    if lm and own_method == "greedy":
        own_method = None
    lm = lm or own.get(LM)
    if not lm and (method or own_method) != "greedy":
        lm = _hugging_face_lm(name)
    return Model(
        acoustic,
        method or own_method or ("fused" if lm else "greedy"),
        Path(lm) if lm else None,
        Path(lexicon) if lexicon else None,
        tuned,
        normaliser,
    )


def _describe(folder: Path) -> tuple[str, dict[str, Path], Normaliser | None]:
    fields = FORMAT.read(folder / DESCRIPTION)
    method, names, orthography = map(fields.get, ("method", "parts", "orthography"))
    if method not in METHODS or not isinstance(names, list) or ACOUSTIC not in names:
        raise InputError(f"{folder / DESCRIPTION}: damaged; copy the model again")
    parts = {name: folder / name for name in (ACOUSTIC, LM, LEXICON, SETTINGS) if name in names}
    for path in parts.values():
        if not path.exists():
            raise InputError(f"{path}: is missing; copy the whole model folder again")
    try:
        return method, parts, from_table(Normaliser, orthography, "orthography") if orthography else None
    except InputError as error:
        raise InputError(f"{folder / DESCRIPTION}: {error}") from error


def _as_settings(settings: Settings | str | Path | None) -> Settings | None:
    return Settings.read(settings) if isinstance(settings, str | Path) else settings


def _own_lexicon(lm: str | Path | None) -> Path | None:
    return LmFolder(lm).lexicon if lm and is_lm_folder(lm) else None


def _hugging_face_lm(name: str | Path) -> Path | None:
    try:
        attributes = None if Path(name).is_file() else model_file(name, f"{_HUGGING_FACE_LM}/attrs.json")
    except InputError:  # offline, or through a mirror, a missing file cannot be told from a failure
        log.warning("%s: the hub supplied no LM for it, so none is used; --lm gives one", name)
        return None
    if not attributes or Path(name).is_dir():
        return attributes and attributes.parent
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(str(name), allow_patterns=f"{_HUGGING_FACE_LM}/*")) / _HUGGING_FACE_LM
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: its LM could not be fetched; give --lm, or --method greedy") from error
