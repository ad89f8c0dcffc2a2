"""Several processes under torchrun. Without it there is one, and nothing here imports torch."""

import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from plm.errors import InputError
from plm.tasks.torchrun import is_main, rank, world_size

if TYPE_CHECKING:
    from torch import Tensor


_PATIENCE = timedelta(days=1)  # the first process may work alone for long; torchrun ends all if one dies


def on_main[Result](work: Callable[[], Result]) -> Result:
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
    """Yield `torch.distributed`, joining the process group on first use."""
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
