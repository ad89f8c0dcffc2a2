"""Moving a trained acoustic model to other tokens, as when the transcripts have gained a letter."""

from dataclasses import replace

import torch
from torch import nn

from plm.acoustic.model import AcousticModel
from plm.lexicon.nearest import neighbours
from plm.text.tokens import Tokens

_NEIGHBOURS = 3
_NEW_COST = 3.0  # nats by which a new token is less likely than those that it is heard as


@torch.no_grad()
def with_tokens(model: AcousticModel, tokens: Tokens) -> AcousticModel:
    """Change the network's outputs in place. A new token is heard where the phones most like it are."""
    if tokens == model.tokens:
        return model
    known, output = {symbol: row for row, symbol in enumerate(model.tokens.symbols)}, model.network.output
    new = [symbol for symbol in tokens.symbols if symbol not in known]
    near, anything = neighbours(new, model.tokens.units, _NEIGHBOURS), model.tokens.units
    mix = output.weight.new_zeros(len(tokens), len(known))
    for row, symbol in enumerate(tokens.symbols):
        shares = {symbol: 1.0} if symbol in known else near.get(symbol)
        for other, share in (shares or dict.fromkeys(anything, 1 / len(anything))).items():
            mix[row, known[other]] = share
    costs = mix.new_tensor([0.0 if symbol in known else _NEW_COST for symbol in tokens.symbols])
    output.weight, output.bias = nn.Parameter(mix @ output.weight), nn.Parameter(mix @ output.bias - costs)
    output.out_features = len(tokens)
    return replace(model, tokens=tokens)
