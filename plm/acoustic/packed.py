"""Faster float32 linear layers for other people's networks on a CPU.

A plain product lays its weights out anew at every call. For the few dozen frames of an utterance that costs
as much as the arithmetic, so here it is done once.
"""

import torch
from torch import Tensor, nn

from plm.memory import release_file_pages, release_memory

_USUAL_ROWS = 64


class _PackedLinear(nn.Linear):
    """It packs its weights when first called, so a layer whose owner reads them itself is left as it is."""

    _packed: Tensor | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), _USUAL_ROWS)
            release_file_pages(self.weight.data_ptr(), self.weight.nbytes)  # the biases keep it mapped
            # The stand-in keeps the shape and the type, and frees the memory.
            self.weight = nn.Parameter(torch.tensor(torch.nan).expand_as(self.weight), requires_grad=False)
            release_memory()
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), self._packed, self.bias, "none", [], "")


def pack_linear_layers(network: nn.Module) -> None:
    """Speed up a network, which can then only be run: not trained, moved or saved."""
    # With AVX2 alone, oneDNN's products are no faster than the plain ones.
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
                layer.__class__ = _PackedLinear
