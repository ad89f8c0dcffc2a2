"""The weights of a phoneme LSTM as NumPy arrays, and their file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.formats import Format
from plm.lm.options import UNITS_STEP
from plm.text.symbols import BOUNDARY

END = "</s>"  # ends a sentence; as the input to a zero state, it starts one
END_ID, BOUNDARY_ID = 0, 1


# The description is in the file's header. Readers skip fields and arrays that they do not know.
FORMAT = Format("phoneme LSTM", 1)
_ARRAYS = ("embedding", "input_weight", "hidden_weight", "bias", "output_weight", "output_bias")
_LARGEST = 1e4  # far above any trained weight; sums of larger ones could overflow in the search


@dataclass(frozen=True, eq=False)
class LstmWeights:
    """One LSTM layer, with the gates in torch's order (i, f, g, o).

    A sentence is `p p | p p | </s>`: the last word ends in the boundary too, so that a sentence's
    probability factors into words.
    """

    symbols: tuple[str, ...]  # END, BOUNDARY, then the phones
    embedding: NDArray[np.float32]  # [V, E]
    input_weight: NDArray[np.float32]  # [4H, E]
    hidden_weight: NDArray[np.float32]  # [4H, H]
    bias: NDArray[np.float32]  # [4H]
    output_weight: NDArray[np.float32]  # [V, H]
    output_bias: NDArray[np.float32]  # [V]

    def __post_init__(self) -> None:
        if self.symbols[:2] != (END, BOUNDARY) or len(set(self.symbols)) != len(self.symbols):
            raise ValueError(f"the symbols must be distinct and start with {END} and {BOUNDARY}")
        if len(self.symbols) == 2 or not all(isinstance(symbol, str) for symbol in self.symbols):
            raise ValueError("the symbols must be text, and hold a phone")
        v, e, h = len(self.symbols), self.embedding.shape[-1], self.hidden_weight.shape[-1]
        shapes = [(v, e), (4 * h, e), (4 * h, h), (4 * h,), (v, h), (v,)]
        for name, shape in zip(_ARRAYS, shapes, strict=True):
            array = getattr(self, name)
            if array.shape != shape or array.dtype != np.float32 or not (abs(array) <= _LARGEST).all():
                raise ValueError(f"{name} must hold finite float32, up to {_LARGEST:g}, in the shape {shape}")
        if not h or h % UNITS_STEP:
            raise ValueError(f"{h} units are not a multiple of {UNITS_STEP}")

    @property
    def units(self) -> int:
        return self.hidden_weight.shape[1]


def blend(first: LstmWeights, second: LstmWeights, share: float) -> LstmWeights:
    """Go `share` of the way from one LSTM to another that was trained on from it."""
    arrays = {name: (1 - share) * getattr(first, name) + share * getattr(second, name) for name in _ARRAYS}
    return replace(first, **arrays)


def write_weights(path: str | Path, weights: LstmWeights) -> None:
    arrays = {name: np.ascontiguousarray(getattr(weights, name)) for name in _ARRAYS}
    with atomic_write(path, binary=True) as file:
        file.write(save(arrays, metadata={"description": FORMAT.describe(symbols=weights.symbols)}))


def read_weights(path: str | Path) -> LstmWeights:
    try:
        with FORMAT.checking(path), safe_open(path, framework="numpy") as file:
            description = FORMAT.parse((file.metadata() or {}).get("description", "null"), path)
            arrays = {name: file.get_tensor(name) for name in _ARRAYS}
            return LstmWeights(tuple(description["symbols"]), **arrays)
    except SafetensorError as error:
        raise InputError(f"{path}: damaged ({error}); make it again with `plm lm train`") from error
