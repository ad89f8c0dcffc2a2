"""The phoneme LSTM in torch, for training and for scoring text."""

import warnings
from dataclasses import fields, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.lm import cpu_lstm
from plm.lm.languages import MARKS, Multilingual, Offsets
from plm.lm.weights import LstmWeights
from plm.training.dropout import dropout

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


def _parameters(arrays: LstmWeights | Offsets) -> nn.ParameterDict:
    names = [field.name for field in fields(arrays) if field.name != "symbols"]
    return nn.ParameterDict({name: torch.tensor(getattr(arrays, name)) for name in names})


def _arrays(parameters: nn.ParameterDict) -> dict:
    return {name: values.detach().cpu().numpy() for name, values in parameters.items()}


class PhoneLstm(nn.Module):
    def __init__(self, weights: LstmWeights, *, dropout: float = 0.0, weight_drop: float = 0.0) -> None:
        super().__init__()
        self.symbols, self.dropout, self.weight_drop = weights.symbols, dropout, weight_drop
        self.arrays = _parameters(weights)

    def weights(self) -> LstmWeights:
        return LstmWeights(self.symbols, **_arrays(self.arrays))

    def forward(self, ids: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """From [time, rows] symbol ids to [time, rows, symbols] logits of the next symbol."""
        inputs = functional.embedding(ids, self.arrays["embedding"])
        outputs, state = self._layer(inputs, self.arrays["hidden_weight"], state)
        return self._logits(outputs), state

    def training_logits(self, ids: Tensor, languages: Tensor) -> Tensor:
        """Return logits as `forward` does, from a zero state and with dropout. `languages` is by row."""
        return self._logits(self._noisy_layer(functional.embedding(ids, self.arrays["embedding"])))

    def _logits(self, outputs: Tensor) -> Tensor:
        return functional.linear(outputs, self.arrays["output_weight"], self.arrays["output_bias"])

    def _noisy_layer(self, inputs: Tensor) -> Tensor:
        arrays = self.arrays
        recurrent = dropout(arrays["hidden_weight"], self.weight_drop if self.training else 0.0)
        if inputs.is_cpu and recurrent.shape[1] >= cpu_lstm.MIN_UNITS:
            outputs = cpu_lstm.wide_lstm(inputs, arrays["input_weight"], recurrent, arrays["bias"])
        else:
            outputs, _ = self._layer(inputs, recurrent, None)
        return dropout(outputs, self.dropout if self.training else 0.0)

    def _layer(self, inputs: Tensor, recurrent: Tensor, state: State | None) -> tuple[Tensor, State]:
        if state is None:
            zeros = inputs.new_zeros(1, inputs.shape[1], recurrent.shape[1])
            state = zeros, zeros
        bias = self.arrays["bias"]
        layer = [self.arrays["input_weight"], recurrent, bias, torch.zeros_like(bias)]
        with warnings.catch_warnings():  # cuDNN copies the weights, as it must when they are dropped anew
            warnings.filterwarnings("ignore", "RNN module weights")
            outputs, hidden, cell = torch.lstm(
                inputs, state, layer, True, 1, 0.0, self.training, False, False
            )
        return outputs, (hidden, cell)


class MultilingualLstm(PhoneLstm):
    """Trains every language at once. To score one, take its weights from `multilingual()`."""

    masks: Tensor

    def __init__(self, start: Multilingual, *, dropout: float = 0.0, weight_drop: float = 0.0) -> None:
        super().__init__(start.shared, dropout=dropout, weight_drop=weight_drop)
        self.start, self.offsets = start, _parameters(start.offsets)
        self.register_buffer("masks", torch.tensor(start.masks()), persistent=False)

    def multilingual(self) -> Multilingual:
        return replace(self.start, shared=self.weights(), offsets=Offsets(**_arrays(self.offsets)))

    def training_logits(self, ids: Tensor, languages: Tensor) -> Tensor:
        """Return each row's logits in its own language. Symbols outside it get no probability."""
        own = {name: values.index_select(0, languages) for name, values in self.offsets.items()}
        marks = (ids[..., None] == torch.arange(MARKS, device=ids.device)).float()
        inputs = functional.embedding(ids, self.arrays["embedding"]) + own["embedding"]
        outputs = self._noisy_layer(inputs + torch.einsum("trm,rme->tre", marks, own["mark_embedding"]))
        of_marks = torch.einsum("trh,rmh->trm", outputs, own["mark_output"])
        of_marks = functional.pad(of_marks, (0, len(self.symbols) - MARKS))
        logits = self._logits(outputs) + own["output_bias"] + of_marks
        return logits.masked_fill(~self.masks[languages], -torch.inf)
