"""The encoders' int8 matrix product for x86 CPUs without VNNI, by the short sums of `plm.byte_products`.

A sum cannot overflow: by the Cauchy-Schwarz inequality it is at most the product of its two stretches'
Euclidean lengths, and the rounding keeps those short enough.
"""

import numpy as np
import torch

from plm.byte_products import BLOCK, MACHINE, ROWS, Method, tile_product
from plm.jit import kernel

LONGEST_INPUT, LONGEST_WEIGHT = 190, 172  # of what goes to one sum; their product is under 2 ** 15
IS_FASTEST = MACHINE.method is Method.SHORT_SUMS

_CACHED_BYTES = 3 << 17  # of inputs, which are read again for each panel of weights
_tile = tile_product(ROWS)


def multiply(packed: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Multiply each row of bytes by the matrix, giving float32. The rows are a multiple of ROWS."""
    tiles = inputs.reshape(-1, ROWS, inputs.shape[1] // BLOCK, BLOCK).transpose(0, 2, 1, 3).copy()
    sums = torch.empty(len(inputs), len(packed) * MACHINE.columns).numpy()  # torch's start on a cache line
    _multiply(packed, tiles, sums)
    return sums


@kernel
def _multiply(packed: np.ndarray, inputs: np.ndarray, sums: np.ndarray) -> None:
    tiles = len(inputs)
    parts = inputs.size // _CACHED_BYTES + 1
    for part in range(parts):
        for panel in range(len(packed)):
            for tile in range(tiles * part // parts, tiles * (part + 1) // parts):
                _tile(packed, panel, inputs, tile * ROWS, sums)
