"""Opening whatever a user names as an acoustic model: ours, Hugging Face's, torchaudio's or icefall's."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from plm.acoustic import bundle_ctc, icefall, nemo
from plm.acoustic.anonymous import CONFIGURATIONS, OWN_DESCRIPTION, copy_anonymously
from plm.acoustic.bundles import bundle_name
from plm.acoustic.configuration import stated_blank, stated_frame_seconds
from plm.acoustic.hub import CONFIG, is_hub_name, model_file, model_table
from plm.acoustic.interface import Acoustic
from plm.acoustic.vocabulary import TOKENIZER, VOCABULARY, model_tokens, read_vocabulary, tokenizer_tokens
from plm.errors import InputError
from plm.files.model_folder import ACOUSTIC, is_model_folder, read_model_folder
from plm.files.shared_model import is_shared_model, unpacked
from plm.text.token_files import as_tokens
from plm.text.tokens import Tokens

_TOKENS = "tokens.txt"
_TOKEN_FILE_SUFFIXES = (".txt", ".json", ".gz", ".model", ".vocab", ".tokens", ".lst")
# A model's folder may also hold logs and notes, which are never copied.
_OWN_FILES = (
    OWN_DESCRIPTION,
    _TOKENS,
    "weights.safetensors",
    "encoder*/config.json",
    "encoder*/model.safetensors",
)
_HUGGING_FACE_FILES = (
    *CONFIGURATIONS,
    VOCABULARY,
    TOKENIZER,
    "added_tokens.json",
    "special_tokens_map.json",
    "model*.safetensors",
    "model.safetensors.index.json",
)


class AcousticKind(Enum):
    OWN = "a plm acoustic model"
    HUGGING_FACE = "a Hugging Face model"
    ICEFALL = "an icefall export"
    BUNDLE = "a torchaudio model"
    SHARED = "a shared model"


@dataclass(frozen=True)
class FoundAcoustic:
    kind: AcousticKind
    path: Path  # a folder, an export's or a shared model's file, or a name on the hub or in torchaudio

    def open(self, *, lang: str | None = None, allow_code: bool = False, bfloat16: bool = False) -> Acoustic:
        """Load the network, which imports torch. The options are those of `open_acoustic`."""
        if self.kind is AcousticKind.SHARED:
            with self._unpacked() as found:
                return found.open(lang=lang, bfloat16=bfloat16)
        if self.kind is AcousticKind.OWN:
            from plm.acoustic.model import load_acoustic_model

            return load_acoustic_model(self.path)
        if self.kind is AcousticKind.ICEFALL:
            return icefall.open_export(self.path, allow_code=allow_code)
        if self.kind is AcousticKind.BUNDLE:
            return bundle_ctc.open_bundle_model(self.path, bfloat16=bfloat16)
        from plm.acoustic.huggingface import open_ctc_model

        return open_ctc_model(self.path.as_posix(), lang, bfloat16=bfloat16)

    def tokens(
        self, lang: str | None = None, *, blank: int | str | None = None, way_out: str = "give --lang"
    ) -> Tokens:
        """Read the tokens without loading the network. `way_out` tells the user how to choose a `lang`."""
        if self.kind is AcousticKind.SHARED:
            with self._unpacked(weights=False) as found:
                return found.tokens(lang, blank=blank, way_out=way_out)
        if self.kind is AcousticKind.HUGGING_FACE:
            return model_tokens(read_vocabulary(self.path.as_posix(), lang, way_out), blank)
        if self.kind is AcousticKind.BUNDLE:
            return as_tokens(bundle_ctc.bundle_tokens(self.path), blank=blank)
        own = self.kind is AcousticKind.OWN
        return as_tokens(self.path / _TOKENS if own else icefall.export_tokens(self.path), blank=blank)

    def frame_seconds(self) -> float | None:
        """Read a frame's length without loading the network, if the model states it."""
        if self.kind is AcousticKind.SHARED:
            with self._unpacked(weights=False) as found:
                return found.frame_seconds()
        return stated_frame_seconds(self.path.as_posix()) if self.kind is AcousticKind.HUGGING_FACE else None

    def network_kind(self) -> AcousticKind:
        """Return the kind or, of a shared model, that of the acoustic model in it."""
        if self.kind is not AcousticKind.SHARED:
            return self.kind
        with self._unpacked(weights=False) as found:
            return found.kind

    def folder(self) -> Path:
        """Return where the model's files are. For a hub model that is its snapshot in the cache."""
        if self.kind is AcousticKind.ICEFALL:
            return self.path.parent
        config = None if self.path.is_dir() else model_file(self.path.as_posix(), CONFIG)
        return config.parent if config else self.path

    def copy(self, target: Path, lang: str | None = None) -> None:
        """Fill `target` with all that the model needs to run, and with one adapter if it has many.

        The descriptions lose the names of recordings, and the paths of whoever trained the model.
        """
        if self.kind is AcousticKind.SHARED:
            with self._unpacked() as found:
                found.copy(target, lang)
            return
        target.mkdir()
        if self.kind is AcousticKind.BUNDLE:
            bundle_ctc.copy_bundle(self.path, target)
            return
        if self.kind is AcousticKind.OWN:
            files = {
                path.relative_to(self.path): path for name in _OWN_FILES for path in self.path.glob(name)
            }
        elif self.kind is AcousticKind.ICEFALL:
            files = icefall.export_files(self.path)
        else:
            files = self._hugging_face_files(target, lang)
        for name, path in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            copy_anonymously(path, target / name)

    @contextmanager
    def _unpacked(self, *, weights: bool = True) -> Iterator["FoundAcoustic"]:
        with unpacked(self.path, ACOUSTIC, weights=weights) as folder:
            yield find_acoustic(folder)

    def _hugging_face_files(self, target: Path, lang: str | None) -> dict[Path, Path]:
        """List the files to copy. A vocabulary of many languages is written here, cut down to one."""
        if not self.path.is_dir():
            self.open(lang=lang)  # transformers knows which files to fetch
        folder, vocabulary = self.folder(), read_vocabulary(self.path.as_posix(), lang)
        paths = {path for pattern in _HUGGING_FACE_FILES for path in folder.glob(pattern)}
        if adapter := vocabulary.adapter:
            (target / VOCABULARY).write_text(json.dumps({adapter: vocabulary.ids}), encoding="utf-8")
            paths.remove(folder / VOCABULARY)
            paths |= {path for path in folder.iterdir() if path.name == f"adapter.{adapter}.safetensors"}
        return {Path(path.name): path for path in paths}


def find_acoustic(name: str | Path) -> FoundAcoustic:
    """Say what kind of acoustic model `name` is. A model folder stands for the acoustic model in it."""
    path = Path(name)
    if is_model_folder(path):
        return find_acoustic(read_model_folder(path)[1][ACOUSTIC])
    if is_shared_model(path):
        return FoundAcoustic(AcousticKind.SHARED, path)
    if (path / OWN_DESCRIPTION).is_file():
        return FoundAcoustic(AcousticKind.OWN, path)
    if bundle_name(name) or (path / bundle_ctc.DESCRIPTION).is_file():
        return FoundAcoustic(AcousticKind.BUNDLE, path)
    if (path / ACOUSTIC).is_dir():  # an experiment
        return find_acoustic(path / ACOUSTIC)
    if (path / CONFIG).is_file() or (path / VOCABULARY).is_file():
        return FoundAcoustic(AcousticKind.HUGGING_FACE, path)
    if path.exists():
        if export := icefall.find_export(path):
            return FoundAcoustic(AcousticKind.ICEFALL, export)
        raise InputError(
            f"{path}: not an acoustic model; name a folder with model.json or config.json, "
            "or an icefall export (.onnx or .pt)"
        )
    if not is_hub_name(name):
        raise InputError(f"{path}: no such folder; name a model's folder, or a hub model as owner/name")
    if not model_file(path.as_posix(), CONFIG):
        raise InputError(f"{path}: has no config.json; download an icefall export and name its file")
    return FoundAcoustic(AcousticKind.HUGGING_FACE, path)


def open_acoustic(
    dir_or_hub_name: str | Path, *, lang: str | None = None, allow_code: bool = False, bfloat16: bool = False
) -> Acoustic:
    """Open our acoustic folder, model folder or shared model, or Hugging Face's, torchaudio's or icefall's.

    lang: chooses the adapter of a model that has one for each language, such as MMS; others ignore it.
    allow_code: permits TorchScript, which can do whatever a program can.
    bfloat16: runs Hugging Face's and torchaudio's models in half precision where the hardware is faster so.
    """
    return find_acoustic(dir_or_hub_name).open(lang=lang, allow_code=allow_code, bfloat16=bfloat16)


class Tokenizer(Protocol):
    """A tokenizer of transformers has this."""

    def get_vocab(self) -> dict[str, int]: ...


class Processor(Protocol):
    """A processor of transformers has this. It gets its `tokenizer` only at run time."""

    def check_argument_for_proper_class(self, argument_name: str, argument: object) -> object: ...


TokenSource = str | Path | Tokens | Sequence[str] | Mapping[str, int] | Tokenizer | Processor


class Outputs(NamedTuple):
    """What the columns and the rows of a model's scores stand for."""

    tokens: Tokens
    frame_seconds: float | None = None  # if the source states it


def open_outputs(source: TokenSource, *, blank: int | str | None = None) -> Outputs:
    """Read any acoustic model without its weights, a transformers tokenizer, or what `as_tokens` takes."""
    if hasattr(tokenizer := getattr(source, "tokenizer", source), "get_vocab"):
        config, seconds = _stated(getattr(tokenizer, "name_or_path", None))
        return Outputs(tokenizer_tokens(tokenizer, config, blank), seconds)
    if isinstance(source, str | Path):
        path = Path(source)
        if (path / _TOKENS).is_file() and not icefall.holds_export(path):  # such as a lang directory
            return Outputs(as_tokens(path / _TOKENS, blank=blank), _stated(path)[1])
        if path.suffix.lower() in nemo.SUFFIXES and not path.is_dir():
            return Outputs(*nemo.read_outputs(path, blank))
        if path.name in (VOCABULARY, TOKENIZER) and path.is_file():
            config, seconds = _stated(path.parent)
            stated = index if type(index := stated_blank(config)) is int else None
            return Outputs(as_tokens(path, blank=stated if blank is None else blank), seconds)
        on_hub = is_hub_name(source) and path.suffix.lower() not in _TOKEN_FILE_SUFFIXES
        if path.is_dir() or on_hub or bundle_name(source) or icefall.is_export(path) or is_shared_model(path):
            found = find_acoustic(source)
            tokens = found.tokens(blank=blank, way_out="pass its processor, set to")
            return Outputs(tokens, found.frame_seconds())
    elif not isinstance(source, Tokens | Iterable):
        raise InputError(
            f"tokens must be a file, a list, a dict or a tokenizer, not a {type(source).__name__}"
        )
    return Outputs(as_tokens(source, blank=blank))  # type: ignore[arg-type]


def open_tokens(source: TokenSource, *, blank: int | str | None = None) -> Tokens:
    return open_outputs(source, blank=blank).tokens


def _stated(origin: object) -> tuple[dict[str, Any], float | None]:
    """Return the configuration and the frame length of the model that some tokens came from, if any."""
    if origin and isinstance(origin, str | Path) and (Path(origin).is_dir() or is_hub_name(origin)):
        with suppress(InputError):  # a tokenizer may be published without a model
            name = Path(origin).as_posix()
            if config := model_table(name, CONFIG):
                return config, stated_frame_seconds(name)
    return {}, None
