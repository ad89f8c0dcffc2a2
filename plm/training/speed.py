"""How fast this machine's processor multiplies matrices, from a second's trial."""

import platform
import time
from typing import NamedTuple

import torch

from plm.training.device import has_fast_bfloat16

_SIZE, _SECONDS = 768, 0.7
# An int8 encoder's speed over that of float32 products, with and without the instructions for it.
_WITH_VNNI, _WITHOUT_VNNI, _FLOAT = 2.5, 1.3, 0.7


class Speed(NamedTuple):
    """These are in GFLOP a second, on the cores asked for and beside whatever else is running."""

    plain: float  # in float32
    training: float  # in the precision that training uses
    encoding: float  # of a frozen encoder


def measure_speed(cores: int) -> Speed:
    threads = torch.get_num_threads()
    torch.set_num_threads(cores)
    try:
        plain = training = _products(torch.float32)
        if has_fast_bfloat16(torch.device("cpu")):  # about half of a step's time is not in products
            training = 2 / (1 / plain + 1 / _products(torch.bfloat16))
    finally:
        torch.set_num_threads(threads)
    return Speed(plain, training, plain * _encoding_factor())


def _products(dtype: torch.dtype) -> float:
    matrix = torch.ones(_SIZE, _SIZE, dtype=dtype)
    torch.mm(matrix, matrix)  # the first starts the threads
    count, start = 0, time.perf_counter()
    while (taken := time.perf_counter() - start) < _SECONDS:
        torch.mm(matrix, matrix)
        count += 1
    return count * 2 * _SIZE**3 / taken / 1e9


def _encoding_factor() -> float:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return _FLOAT
    has: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return _WITH_VNNI if has.get("avx512_vnni") or has.get("avx_vnni") else _WITHOUT_VNNI
