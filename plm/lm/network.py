"""The phoneme LSTM in torch, for training and for scoring text."""

import warnings
from dataclasses import fields

import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.lm.weights import LstmWeights

EMBEDDING_SIZE = 64

State = tuple[Tensor, Tensor]


def random_weights(symbols: tuple[str, ...], units: int) -> LstmWeights:
    def uniform(*shape: int) -> Tensor:
        return (2 * torch.rand(shape) - 1) / units**0.5

    return LstmWeights(
        symbols,
        embedding=torch.randn(len(symbols), EMBEDDING_SIZE).numpy(),
        input_weight=uniform(4 * units, EMBEDDING_SIZE).numpy(),
        hidden_weight=uniform(4 * units, units).numpy(),
        bias=torch.zeros(4 * units).numpy(),
        output_weight=uniform(len(symbols), units).numpy(),
        output_bias=torch.zeros(len(symbols)).numpy(),
    )


class PhoneLstm(nn.Module):
    def __init__(self, weights: LstmWeights, *, dropout: float = 0.0, weight_drop: float = 0.0) -> None:
        super().__init__()
        self.symbols, self.dropout, self.weight_drop = weights.symbols, dropout, weight_drop
        names = [field.name for field in fields(weights) if field.name != "symbols"]
        self.arrays = nn.ParameterDict({name: torch.tensor(getattr(weights, name)) for name in names})

    def weights(self) -> LstmWeights:
        return LstmWeights(
            self.symbols, **{name: x.detach().cpu().numpy() for name, x in self.arrays.items()}
        )

    def forward(self, ids: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """From [time, rows] symbol ids to [time, rows, symbols] logits of the next symbol."""
        arrays = self.arrays
        inputs = functional.embedding(ids, arrays["embedding"])
        recurrent = self._drop(arrays["hidden_weight"], self.weight_drop)
        if state is None:
            zeros = inputs.new_zeros(1, ids.shape[1], recurrent.shape[1])
            state = zeros, zeros
        layer = [arrays["input_weight"], recurrent, arrays["bias"], torch.zeros_like(arrays["bias"])]
        with warnings.catch_warnings():  # cuDNN copies the weights, as it must when they are dropped anew
            warnings.filterwarnings("ignore", "RNN module weights")
            outputs, hidden, cell = torch.lstm(
                inputs, state, layer, True, 1, 0.0, self.training, False, False
            )
        outputs = self._drop(outputs, self.dropout)
        return functional.linear(outputs, arrays["output_weight"], arrays["output_bias"]), (hidden, cell)

    def _drop(self, values: Tensor, share: float) -> Tensor:
        """Dropout with eight decisions per random number, since drawing them is slow on a CPU."""
        dropped = round(256 * share)
        if not self.training or not dropped:
            return values
        bits = torch.empty(values.numel() // 8, dtype=torch.int64, device=values.device).random_(
            -(2**63), None
        )
        kept = bits.view(torch.uint8).view(values.shape) >= dropped
        return values * kept * (256 / (256 - dropped))
