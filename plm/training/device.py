"""Where a network runs, and in which precision it trains there."""

import torch

from plm.errors import InputError
from plm.training.distributed import local_rank, world_size


def best_device() -> torch.device:
    """A GPU where there is one; an empty CUDA_VISIBLE_DEVICES keeps work on the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if world_size() > 1:
        if local_rank() >= (count := torch.cuda.device_count()):
            raise InputError(f"more processes than GPUs; give torchrun --nproc-per-node {count}")
        torch.cuda.set_device(local_rank())
    return torch.device("cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        torch.cpu._is_avx512_bf16_supported()
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
