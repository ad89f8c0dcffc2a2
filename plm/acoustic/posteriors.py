"""An acoustic model's scores: the `.npz` file of one array per utterance, and checking such an array."""

import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_path
from plm.files.formats import Format

FORMAT = Format("posteriors", 1)  # in the archive's comment, which NumPy ignores and need not write
FRAME_SECONDS = 0.02
MAX_FRAME_SECONDS = 60
MAX_UTTERANCE_BYTES = 1 << 33

_BLOCK_BYTES = 1 << 20
_HEADERS = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0


def write_posteriors(
    path: str | Path, posteriors: Iterable[tuple[str, np.ndarray]], frame_seconds: float = FRAME_SECONDS
) -> None:
    """Store natural-log posteriors as float16, one utterance in memory at a time."""
    with atomic_path(path) as aside, zipfile.ZipFile(aside, "w") as archive:
        archive.comment = FORMAT.describe(frame_seconds=frame_seconds).encode()
        for key, array in posteriors:
            # A ZipInfo's date is fixed, so equal posteriors give equal files.
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, np.float16, "C"), allow_pickle=False)


@contextmanager
def _reading(message: str) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # NumPy's parser, zipfile and its decompressors raise a dozen kinds
        raise InputError(f"{message} ({' '.join(str(error).split())[:200]})") from error


def _read_array(read: Callable[[int], bytes], place: str, limit: int) -> np.ndarray:
    """A `.npy` array of numbers. A header that promises over `limit` bytes is refused at once."""
    file = cast(Any, SimpleNamespace(read=read))  # given a real file, NumPy would try to seek in it
    with _reading(f"{place}: not a readable array of numbers"):
        shape, is_fortran, dtype = _HEADERS[np.lib.format.read_magic(file)[0] > 1](file)
        size = math.prod(shape) * dtype.itemsize
        if dtype.kind not in "fiu" or min(shape, default=0) < 0:
            raise ValueError(f"it holds {dtype} in the shape {shape}")
        if size > limit:
            raise ValueError(f"its shape {shape} needs over {limit:,} bytes")
        data = bytearray()
        while block := read(min(size - len(data), _BLOCK_BYTES)):
            data += block
        if len(data) < size:
            raise ValueError("it is cut short")
        return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")


def read_piped_arrays(pipe: Any) -> Iterator[np.ndarray]:
    """The `.npy` arrays that follow one another in a buffered binary stream, each as soon as it is whole."""
    while pipe.peek(1):
        yield _read_array(pipe.read, "the input", MAX_UTTERANCE_BYTES)


class Posteriors(Mapping[str, np.ndarray]):
    """Reads each utterance when it is asked for, so that a damaged one does not stop the others."""

    def __init__(
        self, path: str | Path, archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]
    ) -> None:
        self.path, self._archive, self._members = path, archive, members

    @property
    def frame_seconds(self) -> float:
        """As `write_posteriors` stored it, or the usual length."""
        return self.stored_frame_seconds or FRAME_SECONDS

    @property
    def stored_frame_seconds(self) -> float | None:
        comment = self._archive.comment.decode(errors="replace")
        if f"plm {FORMAT.name}" not in comment:
            return None
        seconds = FORMAT.parse(comment, self.path).get("frame_seconds")
        if not (isinstance(seconds, int | float) and 0 < seconds <= MAX_FRAME_SECONDS):
            raise InputError(f"{self.path}: its frame length is damaged; give --frame-seconds")
        return seconds

    def __getitem__(self, key: str) -> np.ndarray:
        if self._members[key].file_size > MAX_UTTERANCE_BYTES:
            raise InputError(f"{self.path}: {key}: over {MAX_UTTERANCE_BYTES >> 30} GiB; cut the recording")
        place, info = f"{self.path}: {key}", self._members[key]
        with _reading(f"{place}: not a readable array of numbers"), self._archive.open(info) as member:
            array = _read_array(member.read, place, info.file_size)
            if member.read(1):  # zipfile checks its sum only at the end
                raise ValueError("it is longer than its shape")
        return array

    def size(self, key: str) -> int:
        """The utterance's size in bytes, found without reading it."""
        return self._members[key].file_size

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def read_posteriors(path: str | Path, *, may_be_empty: bool = False) -> Posteriors:
    with _reading(f"{path}: not a whole .npz file; save one array per id with numpy.savez"):
        archive = zipfile.ZipFile(path)
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    if not (members or may_be_empty):
        raise InputError(f"{path}: holds no utterances")
    if spaced := [key for key in members if key.split() != [key]]:
        raise InputError(f"{path}: the id {spaced[0]!r} holds white space, which a Kaldi text file cannot")
    return Posteriors(path, archive, members)


def as_matrix(scores: Any, num_tokens: int, spare: int = 0) -> np.ndarray:
    """A (frames, tokens) array or tensor as an array, unread. It may lack `spare` of the last tokens."""
    try:
        array = np.asarray(scores.detach().float().cpu() if hasattr(scores, "detach") else scores)
    except ValueError as error:
        raise InputError("expected numbers in the shape (frames, tokens), found rows that differ") from error
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        hint = "; `decode_batch` takes a batch" if array.ndim == 3 else ""
        raise InputError(
            f"expected numbers in the shape (frames, tokens), found {array.dtype} {array.shape}{hint}"
        )
    if not 0 <= num_tokens - array.shape[1] <= spare:
        hint = "; transpose them" if len(array) == num_tokens else ""
        if array.shape[1] == num_tokens + 1:
            hint = f"; if the last column is a blank that they leave out, give {num_tokens} as the blank"
        elif array.shape[1] == num_tokens - 1:
            hint = "; if the blank is one of those listed, say which"
        raise InputError(f"the scores have {array.shape[1]} columns, but there are {num_tokens} tokens{hint}")
    return array


def may_be_probabilities(lowest: float, highest: float) -> bool:
    return lowest >= 0 and highest <= 1.001


def as_log_scores(scores: Any, num_tokens: int, spare: int = 0) -> np.ndarray:
    """Probabilities, their logs or logits, as float32 logs that may be off by a constant in each row.

    `scores` is as `as_matrix` says, and tokens that it lacks have a probability of 0. Last rows of one value
    each are padding, and are dropped.
    """
    array = as_matrix(scores, num_tokens, spare)
    if lacking := num_tokens - array.shape[1]:
        return np.pad(as_log_scores(array, array.shape[1]), ((0, 0), (0, lacking)), constant_values=-np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.require(array, np.float32, ["C", "W"])
    top = array.max(initial=-np.inf)
    if not top < np.inf:
        raise InputError(f"frame {np.argmin((array < np.inf).all(axis=1))} holds NaN or +inf")
    if len(array) and array[-1, 0] == array[-1, -1]:
        telling = (array != array[:, :1]).any(axis=1)
        array = array[: np.flatnonzero(telling).max(initial=-1) + 1]
    low = array.min(initial=np.inf)
    if low == -np.inf and (dead := np.flatnonzero(array.max(axis=1) == -np.inf)).size:
        raise InputError(f"frame {dead[0]} gives every token a probability of 0")
    if may_be_probabilities(low, top):
        sums = array.sum(axis=1)
        if (odd := np.flatnonzero(abs(sums - 1) > 0.1)).size:
            raise InputError(
                f"the scores look like probabilities, but frame {odd[0]} sums to {sums[odd[0]]:.3g}; "
                "give probabilities, their natural logs or logits"
            )
        with np.errstate(divide="ignore"):
            return np.log(array)
    return array


def log_softmax(log_scores: np.ndarray) -> np.ndarray:
    shifted = log_scores - log_scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
