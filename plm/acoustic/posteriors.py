"""An acoustic model's scores: the `.npz` file of one array per utterance, and checking such an array."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_path
from plm.files.formats import Format

FORMAT = Format("posteriors", 1)  # in the archive's comment, which NumPy ignores and need not write
FRAME_SECONDS = 0.02
MAX_UTTERANCE_BYTES = 1 << 33

_PADDING = -100  # what transformers fills the rows after an utterance's end with


def write_posteriors(
    path: str | Path, posteriors: Iterable[tuple[str, np.ndarray]], frame_seconds: float = FRAME_SECONDS
) -> None:
    """Store natural-log posteriors as float16, one utterance in memory at a time."""
    with atomic_path(path) as aside, zipfile.ZipFile(aside, "w") as archive:
        archive.comment = FORMAT.describe(frame_seconds=frame_seconds).encode()
        for key, array in posteriors:
            # A ZipInfo's date is fixed, so equal posteriors give equal files.
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, np.float16), allow_pickle=False)


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{place}: not a readable array of numbers ({error})") from error


def read_pieces(pipe: Any) -> Iterator[np.ndarray]:
    """The `.npy` arrays that follow one another in a buffered binary stream, each as soon as it is whole."""
    while pipe.peek(1):
        with _reading("the input"):  # given a real file, NumPy would try to seek in it
            piece = np.lib.format.read_array(cast(Any, SimpleNamespace(read=pipe.read)), allow_pickle=False)
        yield piece


class Posteriors(Mapping[str, np.ndarray]):
    """Reads each utterance when it is asked for, so that a damaged one does not stop the others."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise InputError(
                f"{path}: not a whole .npz file; save one array per id with numpy.savez"
            ) from error
        self._members = {info.filename.removesuffix(".npy"): info for info in self._archive.infolist()}
        if not self._members:
            raise InputError(f"{path}: holds no utterances")
        if spaced := [key for key in self._members if key.split() != [key]]:
            raise InputError(
                f"{path}: the id {spaced[0]!r} holds white space, which a Kaldi text file cannot"
            )

    @property
    def frame_seconds(self) -> float:
        """As `write_posteriors` stored it, or the usual length."""
        comment = self._archive.comment.decode(errors="replace")
        if f"plm {FORMAT.name}" not in comment:
            return FRAME_SECONDS
        seconds = FORMAT.parse(comment, self.path).get("frame_seconds")
        if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise InputError(f"{self.path}: its frame length is damaged; give --frame-seconds")
        return seconds

    def __getitem__(self, key: str) -> np.ndarray:
        if self._members[key].file_size > MAX_UTTERANCE_BYTES:
            raise InputError(f"{self.path}: {key}: over {MAX_UTTERANCE_BYTES >> 30} GiB; cut the recording")
        with _reading(f"{self.path}: {key}"), self._archive.open(self._members[key]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def read_posteriors(path: str | Path) -> Posteriors:
    return Posteriors(path)


def as_log_scores(scores: Any, num_tokens: int) -> np.ndarray:
    """Probabilities, their logs or logits, as float32 logs that may be off by a constant in each row.

    `scores` is a (frames, tokens) array or tensor. Rows of padding at its end are dropped.
    """
    array = np.asarray(scores.detach().float().cpu() if hasattr(scores, "detach") else scores)
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise InputError(f"expected numbers in the shape (frames, tokens), found {array.dtype} {array.shape}")
    if array.shape[1] != num_tokens:
        hint = "; transpose them" if len(array) == num_tokens else ""
        raise InputError(f"the scores have {array.shape[1]} columns, but there are {num_tokens} tokens{hint}")
    array = np.require(array, np.float32, ["C", "W"])
    top = array.max(initial=-np.inf)
    if not top < np.inf:
        raise InputError(f"frame {np.argmin((array < np.inf).all(axis=1))} holds NaN or +inf")
    if len(array) and array[-1, 0] == array[-1, -1]:
        is_padding = (array == 0).all(axis=1) | (array <= _PADDING).all(axis=1) & (array == array[:, :1]).all(
            axis=1
        )
        array = array[: np.flatnonzero(~is_padding).max(initial=-1) + 1]
    low = array.min(initial=np.inf)
    if low == -np.inf and (dead := np.flatnonzero(array.max(axis=1) == -np.inf)).size:
        raise InputError(f"frame {dead[0]} gives every token a probability of 0")
    if low >= 0 and top <= 1.001:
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
