"""Several processes under torchrun. Without it there is one, and nothing here imports torch."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from plm.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

Result = TypeVar("Result")

_PATIENCE = timedelta(days=1)  # the first process may work alone for long; torchrun ends all if one dies


def _from_torchrun(name: str, alone: int) -> int:
    """Clusters set RANK and the like for other purposes too, so only torchrun's count."""
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone


def rank() -> int:
    return _from_torchrun("RANK", 0)


def local_rank() -> int:
    """Among the processes of this machine."""
    return _from_torchrun("LOCAL_RANK", 0)


def world_size() -> int:
    return _from_torchrun("WORLD_SIZE", 1)


def is_main() -> bool:
    """Whether this is the process that logs and writes."""
    return rank() == 0


def share_of_cores(cores: int) -> int:
    """This process's part of a machine's cores."""
    return max(cores // _from_torchrun("LOCAL_WORLD_SIZE", 1), 1)


def on_main(work: Callable[[], Result]) -> Result:
    """Do `work` in the first process while the others wait. Each gets its result, or its InputError."""
    if world_size() == 1:
        return work()
    outcome: list[Any] = [None, None]
    if is_main():
        try:
            outcome[0] = work()
        except InputError as error:
            outcome[1] = str(error)
    with _group() as group:
        group.broadcast_object_list(outcome)
    if outcome[1] is not None:
        raise InputError(outcome[1])
    return outcome[0]


def add_up(tensors: Sequence["Tensor"]) -> None:
    """Replace each tensor by its sum over the processes, in one exchange."""
    import torch

    flat = torch.cat([tensor.flatten() for tensor in tensors])
    with _group() as group:
        group.all_reduce(flat)
    for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(total.view(tensor.shape))


@contextmanager
def _group() -> Iterator[Any]:
    """`torch.distributed`, joined on first use."""
    from torch import distributed

    from plm.training.device import best_device

    try:
        if not distributed.is_initialized():
            backend = "nccl" if best_device().type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=_PATIENCE)
            atexit.register(distributed.destroy_process_group)
        yield distributed
    except RuntimeError as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"process {rank()} lost touch with the others; see their errors ({cause})"
        ) from error
