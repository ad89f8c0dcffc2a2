"""The model folder: all that is needed to turn one language's audio into words, wherever it is moved."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from plm.acoustic.bundles import bundle_name
from plm.acoustic.hub import is_cut_off, model_file
from plm.acoustic.interface import Acoustic
from plm.acoustic.loading import find_acoustic, open_acoustic
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.folders import find_files
from plm.files.model_folder import (
    ACOUSTIC,
    DESCRIPTION,
    FORMAT,
    LEXICON,
    LM,
    SETTINGS,
    STYLE,
    VOICES,
    is_model_folder,
    read_model_folder,
)
from plm.files.shared_model import check_shared_model, is_shared_model, read_shared_model, unpacked
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.lm.folder import LSTM, PHONE_COUNTS, LmFolder
from plm.ngram.kinds import (
    HUGGING_FACE_DESCRIPTION,
    HUGGING_FACE_LM,
    LM_DESCRIPTION,
    LM_LEXICON,
    WORD_COUNTS,
    WORD_MODEL,
    FoundLm,
    LmKind,
    find_lm,
)
from plm.ngram.load import load_model
from plm.options import from_table
from plm.pipeline.decoder import Decoder
from plm.pipeline.settings import (
    K2_METHODS,
    METHODS,
    SettingsSource,
    check_method,
    read_values,
    write_values,
)
from plm.speakers.known import Known, write_voices
from plm.text.normalise import Normaliser
from plm.writing.style import Style
from plm.writing.writer import Writer, has_own_marks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    acoustic: Acoustic
    method: str
    lm: Path | None = None
    lexicon: Path | None = None
    settings: SettingsSource | None = None
    normaliser: Normaliser | None = None  # the orthography that the model was trained in
    style: Style | None = None  # how its transcripts were written
    voices: Path | None = None  # the file of the voices whose names it knows

    def decoder(self) -> Decoder:
        return Decoder(
            self.acoustic.tokens,
            self.lexicon,
            self.lm,
            method=self.method,
            settings=self.settings,
            frame_seconds=self.acoustic.frame_seconds,
        )

    def writer(self) -> Writer | None:
        if not (self.style and self.normaliser) or has_own_marks(self.acoustic.tokens.texts, self.normaliser):
            return None
        return Writer(self.style, self.normaliser)


def export_model(
    out: str | Path,
    *,
    acoustic: str | Path,
    lm: str | Path | None = None,
    lexicon: str | Path | None = None,
    settings: SettingsSource | None = None,
    method: str = "fused",
    normaliser: Normaliser | None = None,
    style: Style | None = None,
    voices: Known | None = None,
    lang: str | None = None,
    facts: Mapping[str, object] | None = None,
) -> Path:
    """Copy any acoustic model and any LM into `out`, which may replace only an earlier model folder.

    `lang` chooses the adapter of a model that has one for each language. `facts` go into the description.
    """
    check_method(method)
    if style and not normaliser:
        raise InputError("a style needs the orthography that it was learnt with; give `normaliser` too")
    found_acoustic = find_acoustic(acoustic)
    if not lm and method != "greedy":
        lm = _hugging_face_lm(found_acoustic.path)
        if not (lm or lexicon or method in ("fused", "open")):
            raise InputError(f"the method {method} needs an LM or a lexicon; the method fused needs neither")
    found_lm = find_lm(lm) if lm else None
    for part in filter(None, (found_acoustic.path, found_lm.path if found_lm else None)):
        if Path(out).resolve().is_relative_to(part.resolve()):
            raise InputError(f"{out}: lies inside {part}, which it would hold; choose another place")
    lexicon, values = lexicon or (found_lm.lexicon if found_lm else None), read_values(settings)
    with atomic_folder(out, marker=DESCRIPTION) as aside:
        found_acoustic.copy(aside / ACOUSTIC, lang)
        if found_lm and method != "greedy":
            _export_lm(found_lm, aside / LM, method)
        if lexicon:
            write_lexicon(aside / LEXICON, read_lexicon(lexicon))
        if values:
            write_values(aside / SETTINGS, values)
        if style:
            style.write(aside / STYLE)
        if voices:
            write_voices(aside / VOICES, voices)
        FORMAT.write(
            aside / DESCRIPTION,
            method=method,
            parts=sorted(path.name for path in aside.iterdir()),
            orthography=({"word_rules": 2} | normaliser.as_table()) if normaliser else None,
            **(facts or {}),
        )
    return Path(out)


def _export_lm(lm: FoundLm, target: Path, method: str) -> None:
    if lm.kind is LmKind.FOLDER:
        needed = {"wfst": WORD_COUNTS, "graph": PHONE_COUNTS}.get(method)
        # They are named one by one, so that no user's notes go with them.
        for name in filter(None, (LM_DESCRIPTION, LSTM, LM_LEXICON, WORD_MODEL, needed)):
            _copy(LmFolder(lm).path / name, target / name)
    elif lm.kind is LmKind.KENLM and method not in K2_METHODS:
        shutil.copyfile(lm.path, target)
    elif lm.kind is LmKind.COUNTS and method in K2_METHODS:  # a graph is pruned by the counts
        _copy(lm.path, target)
    else:
        load_model(lm).save(target)


def _copy(source: Path, target: Path) -> None:
    """Copy contents alone: no links, which would not move with the folder, and no permissions."""
    for path in [source] if source.is_file() else find_files(source):
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def open_model(
    name: str | Path,
    *,
    lang: str | None = None,
    lm: str | Path | None = None,
    lexicon: str | Path | None = None,
    settings: SettingsSource | None = None,
    method: str | None = None,
    allow_code: bool = False,
) -> Model:
    """Open a model folder, a shared model or any acoustic model. What is given replaces its own parts.

    An LM folder or model folder given as `lm` brings its lexicon.
    """
    is_whole = is_model_folder(name) or is_shared_model(name)
    own_method, own, normaliser = read_parts(Path(name)) if is_whole else (None, {}, None)
    name = own.get(ACOUSTIC, name)
    tuned = read_values(settings) if settings else own_settings(own)
    lexicon = lexicon or (find_lm(lm).lexicon if lm else None) or own.get(LEXICON)
    acoustic = open_acoustic(name, lang=lang, allow_code=allow_code)
    if lm and own_method == "greedy":
        own_method = None
    lm = lm or own.get(LM)
    if not lm and (method or own_method) != "greedy":
        lm = _hugging_face_lm(name)
    return Model(
        acoustic,
        method or own_method or "fused",
        Path(lm) if lm else None,
        Path(lexicon) if lexicon else None,
        tuned or None,
        normaliser,
        own_style(own),
        own.get(VOICES),
    )


def read_parts(path: Path) -> tuple[str, dict[str, Path], Normaliser | None]:
    """Return the method, the parts and the orthography of a model folder or a shared model."""
    if is_shared_model(path):
        check_shared_model(path)
        (fields, parts), description = read_shared_model(path), path
    else:
        (fields, parts), description = read_model_folder(path), path / DESCRIPTION
    method, orthography = fields.get("method"), fields.get("orthography")
    if method not in METHODS:
        raise InputError(f"{description}: damaged; copy the model again")
    try:
        if not orthography:
            return method, parts, None
        normaliser = from_table(Normaliser, orthography, "orthography")
        return method, parts, replace(normaliser, word_rules=normaliser.word_rules or 1)  # as 0.3.0 wrote it
    except InputError as error:
        raise InputError(f"{description}: {error}") from error


def own_settings(parts: Mapping[str, Path]) -> dict[str, float]:
    """Read the settings among the parts that `read_parts` gave."""
    if SETTINGS in parts and is_shared_model(parts[SETTINGS]):
        with unpacked(parts[SETTINGS], SETTINGS) as file:
            return read_values(file)
    return read_values(parts.get(SETTINGS))


def own_style(parts: Mapping[str, Path]) -> Style | None:
    """Read the style among the parts that `read_parts` gave."""
    if STYLE in parts and is_shared_model(parts[STYLE]):
        with unpacked(parts[STYLE], STYLE) as file:
            return Style.read(file)
    return Style.read(parts[STYLE]) if STYLE in parts else None


def _hugging_face_lm(name: str | Path) -> Path | None:
    if Path(name).is_file() or bundle_name(name):
        return None
    try:
        attributes = model_file(name, f"{HUGGING_FACE_LM}/{HUGGING_FACE_DESCRIPTION}")
    except InputError:
        log.warning("%s: the hub supplied no LM for it, so none is used; --lm gives one", name)
        return None
    if not attributes and is_cut_off(name):
        log.warning("%s: the cache holds no LM for it, so none is used; --lm gives one", name)
    if not attributes or Path(name).is_dir() or is_cut_off(name):
        return attributes and attributes.parent
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(str(name), allow_patterns=f"{HUGGING_FACE_LM}/*")) / HUGGING_FACE_LM
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: its LM could not be fetched; give --lm, or --method greedy") from error
