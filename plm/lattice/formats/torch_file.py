"""Files that `torch.save` wrote: checking one, and loading its tensors without k2 or running its code."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

from plm.errors import InputError
from plm.files.lines import open_bytes

MAX_BYTES = 1 << 32  # of a file that is loaded here, packed or not

_FOLDER = 0x10  # torch leaves a tensor unfilled if its zip entry has this attribute
_RAGGED_NAMES = ("_k2.ragged.RaggedTensor", "k2.ragged.RaggedTensor", "k2.RaggedTensor")
_SYMBOLS_NAME = "k2.symbol_table.SymbolTable"  # an Fsa's labels_sym and aux_labels_sym


class Ragged:
    """Stands in for k2's RaggedTensor, and only keeps what was stored."""

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Ignored:
    def __setstate__(self, state: Any) -> None:
        pass


def matches_checksums(file: Path | IO[bytes], max_bytes: float = MAX_BYTES) -> bool:
    """Whether the zip archive that `torch.save` wrote is whole. torch itself ignores its checksums."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > max_bytes:
                return False
            if any(member.external_attr & _FOLDER and member.file_size for member in members):
                return False
            return not any(member.CRC for member in members) or archive.testzip() is None  # they are optional
    except Exception:  # zipfile raises almost any type on a damaged file
        return False


def load(path: str | Path) -> Any:
    import torch

    if torch.__version__ < "2.6":  # compared as versions; older ones can be made to run a file's code
        raise InputError(f"{path}: reading .pt files safely needs torch 2.6 or later; upgrade torch")
    data = io.BytesIO()
    with open_bytes(path) as file:
        is_zip = (block := file.read(1 << 24)).startswith(b"PK")
        while data.write(block):
            if data.tell() > MAX_BYTES:
                raise InputError(
                    f"{path}: a .pt file may hold {MAX_BYTES >> 30} GiB; save one for each batch"
                )
            block = file.read(1 << 24)
    if is_zip and not matches_checksums(data):
        raise InputError(f"{path}: is cut short or damaged; copy or save it again")
    data.seek(0)
    try:
        allowed: list[Any] = [*((Ragged, name) for name in _RAGGED_NAMES), (_Ignored, _SYMBOLS_NAME)]
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
            return torch.load(data, map_location="cpu", weights_only=True)
    except Exception as error:  # so does torch
        raise InputError(
            f"{path}: is damaged, or holds more than tensors; save each lattice's as_dict() instead"
        ) from error
