"""Where a network runs, and in which precision it trains there."""

import torch

from plm.errors import InputError
from plm.tasks.torchrun import local_rank, world_size


def best_device() -> torch.device:
    """Choose a GPU where there is one. An empty CUDA_VISIBLE_DEVICES keeps work on the CPU."""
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
    return torch.backends.mkldnn.is_available() and _cpu_has_bfloat16() and _mkldnn_allows_bfloat16()


def _cpu_has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()  # older torch has only this


def _mkldnn_allows_bfloat16() -> bool:
    """Ask oneDNN, which ONEDNN_MAX_CPU_ISA can hold back. torch has no public call for this."""
    return getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)()
