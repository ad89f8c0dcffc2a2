"""What makes a convolution block a Conformer's: self-attention and feed-forward layers around it.

Attention reaches a fixed number of frames within the utterance, so cost grows with the length alone, and a
long recording can be taken in pieces with the same result.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

REACH = 32  # frames on either side; packed batches are a multiple of it
HEAD_SIZE = 32


def _with_neighbours(x: Tensor) -> Tensor:
    """From (frames, channels) to (chunks, 3 * REACH, channels): each chunk between the two beside it."""
    chunks = functional.pad(x, (0, 0, REACH, REACH)).unflatten(0, (-1, REACH))
    return torch.cat([chunks[:-2], chunks[1:-1], chunks[2:]], 1)


def _offsets(device: torch.device) -> Tensor:
    """(REACH, 3 * REACH): how far each key lies after each query."""
    return torch.arange(-REACH, 2 * REACH, device=device) - torch.arange(REACH, device=device)[:, None]


def visible_frames(mask: Tensor) -> Tensor:
    """(chunks, 1, REACH, 3 * REACH): the keys that each frame may attend to, within its utterance."""
    inside = mask.long()
    runs = inside.diff(dim=0, prepend=inside[:1]).abs().cumsum(0) + 1  # of an utterance's frames, or a gap's
    same = runs.view(-1, REACH, 1) == _with_neighbours(runs).mT
    return (same & (_offsets(mask.device).abs() <= REACH))[:, None]


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.project = (nn.Linear(width, width) for _ in range(4))
        slopes = torch.logspace(0, -2, width // HEAD_SIZE)[:, None]  # at first, each head has its own range
        self.position = nn.Parameter(-slopes * torch.arange(-REACH, REACH + 1).abs())

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        x = self.norm(x)
        parts = self.query(x).unflatten(0, (-1, REACH)), *map(_with_neighbours, (self.key(x), self.value(x)))
        query, key, value = (part.unflatten(2, (-1, HEAD_SIZE)).transpose(1, 2) for part in parts)
        bias = self.position[:, _offsets(x.device).clamp(-REACH, REACH) + REACH]
        scores = (query @ key.mT * HEAD_SIZE**-0.5 + bias).masked_fill(~visible, -torch.inf)
        return self.project((scores.softmax(3) @ value).transpose(1, 2).reshape(x.shape))


def feed_forward(width: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
    )
