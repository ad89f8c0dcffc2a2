"""A network's weights in a safetensors file."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from plm.errors import InputError
from plm.training.device import best_device

WEIGHTS = "weights.safetensors"


def save_weights(folder: Path, network: nn.Module, matrices: torch.dtype = torch.float32) -> None:
    """Write the weights, with the matrices in the precision `matrices`.

    They are nearly all of the size, and other tensors, such as statistics, might overflow.
    """
    weights = {
        name: (tensor.to(matrices) if tensor.dim() > 1 else tensor).cpu().contiguous().clone()
        for name, tensor in network.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(weights))


def load_weights[Network: nn.Module](
    folder: Path, build: Callable[[], Network], described_by: str
) -> Network:
    """Load the folder's weights into what `build` makes.

    It is left in eval mode, on a GPU if there is one.
    """
    damaged = f"{folder / WEIGHTS}: damaged, or not made with this {described_by}; copy it again"
    try:
        with torch.device("meta"), _Uninitialised():  # allocates nothing before the weights are known to fit
            network = build()
        network.load_state_dict(weights := load_file(folder / WEIGHTS), assign=True)
    except (SafetensorError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(damaged) from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(damaged)
    return network.to(best_device(), torch.float32).eval()


class _Uninitialised(torch.overrides.TorchFunctionMode):
    """Skips `nn.init.normal_`, which on the meta device would spend a second importing torch's compiler."""

    def __torch_function__(self, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        if function is nn.init.normal_:
            return kwargs["tensor"]
        return function(*args, **(kwargs or {}))
