"""A frozen BERT in the lattice LM's place, so that both are compared under one classifier."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from plm.acoustic.hub import load_pretrained, transformers
from plm.lm.lattice.batch import GraphBatch
from plm.memory import memory_reused
from plm.training.device import best_device, has_fast_bfloat16

_BATCH, _LAYER_STEP = 64, 4


class FrozenBert(nn.Module):
    """The states of the given sentences, computed once: of the embedding, and of every fourth layer.

    A word has the mean of its pieces' states, and `<s>` and `</s>` have those of [CLS] and [SEP].
    """

    @torch.no_grad()
    def __init__(self, name: str, sentences: Iterable[Sequence[str]]) -> None:
        super().__init__()
        device = best_device()
        dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        tokenizer = load_pretrained(transformers().AutoTokenizer, name)
        network = load_pretrained(transformers().AutoModel, name, use_safetensors=True, dtype=dtype).to(
            device
        )
        self.units = network.config.hidden_size // 2  # the lattice LM has two directions
        self.layers = network.config.num_hidden_layers // _LAYER_STEP
        self._states: dict[tuple[str, ...], Tensor] = {}
        distinct = sorted(dict.fromkeys(map(tuple, sentences)), key=lambda words: len(" ".join(words)))
        with memory_reused():
            for first in range(0, len(distinct), _BATCH):
                chunk = distinct[first : first + _BATCH]
                marked = [[tokenizer.cls_token, *words, tokenizer.sep_token] for words in chunk]
                pieces = tokenizer(
                    marked,
                    is_split_into_words=True,
                    add_special_tokens=False,
                    padding=True,
                    return_tensors="pt",
                )
                layers = network(**pieces.to(device), output_hidden_states=True).hidden_states
                states = torch.stack(layers[::_LAYER_STEP], 2).cpu()
                for row, words in enumerate(chunk):
                    owners = [word for word in pieces.word_ids(row) if word is not None]
                    shares = nn.functional.one_hot(torch.tensor(owners), len(words) + 2).T.to(dtype)
                    shares /= shares.sum(1, keepdim=True).clamp(min=1)
                    self._states[words] = torch.tensordot(shares, states[row, : len(owners)], 1)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Return [nodes, 1 + layers, 2 * units] for a batch of those sentences."""
        sentences = batch.word.cpu().split(batch.graph.bincount().tolist())
        keys = (tuple(batch.words[word] for word in each[1:-1].tolist()) for each in sentences)
        return torch.cat([self._states[key] for key in keys]).to(batch.word.device, torch.float32)
