"""What every family of encoders shares: windows, batches, standardised frames and saving."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from plm.acoustic.encoders.checkpoint import Checkpoint, digest_of, write_checkpoint
from plm.acoustic.encoders.threads import in_parallel
from plm.errors import InputError
from plm.training.device import has_fast_bfloat16

SAMPLE_RATE = 16000
HOP = 320  # samples per frame
WINDOW = 1500  # frames that are encoded at once

_MARGIN = 100  # frames at each end of a window that are only context
_VERSION = 1  # of the arithmetic; frames that were stored under another are computed again
_THREAD_FRAMES, _MOST_FRAMES = 1500, 12_000  # in a batch
_GPU_BATCHES = 4  # that are read ahead, so that windows of like length can go together
_LEAST_FRAMES = 50  # that a window counts for in a batch, since a family may pad it


class Window(NamedTuple):
    start: int  # a frame of the utterance
    length: int
    kept: slice  # of its own frames; the others are context


class Piece(NamedTuple):
    samples: np.ndarray
    window: Window
    is_last: bool  # of its utterance


class Encoder(nn.Module):
    """Some layers of a pretrained model. A family supplies the methods that are not implemented here."""

    depth_key: ClassVar[str]  # the configuration's names for the number of layers and for their width
    width_key: ClassVar[str]
    prefixes: ClassVar[tuple[str, ...]] = ("",)
    anchor: Tensor

    def __init__(self, checkpoint: Checkpoint, layers: Sequence[int], full_windows: bool, trainable: bool):
        super().__init__()
        depth = checkpoint.number(self.depth_key)
        self.layers = tuple(layers) or (depth,)
        if not 1 <= min(self.layers) <= max(self.layers) <= depth:
            raise InputError(
                f"{checkpoint.name}: has {depth} layers; choose encoder_layers from 1 to {depth}"
            )
        checkpoint.prefixes = self.prefixes
        self.checkpoint, self.full_windows, self.trainable = checkpoint, full_windows, trainable
        self.width = checkpoint.number(self.width_key)
        self.size = self.width * len(self.layers)
        self.register_buffer("anchor", torch.empty(0), persistent=False)  # follows the module to a device

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    @property
    def identity(self) -> str:
        """A digest of all that decides a layer's frames. It is the same whichever layers are open."""
        weights = digest_of(self.state_dict().items()) if self.trainable else self.checkpoint.digest
        return hashlib.sha256(repr((_VERSION, weights, self._settings())).encode()).hexdigest()[:32]

    def frozen(self, utterances: Iterable[tuple[np.ndarray, int]]) -> Iterator[Tensor]:
        """Encode pairs of 16 kHz samples and a number of frames, of any length and volume, with no gradient.

        Yields float16 (frames, size): the layers side by side, with each frame of each standardised.
        """
        on_cpu, parts = self.device.type == "cpu", []
        frames = (
            min(_THREAD_FRAMES * torch.get_num_threads(), _MOST_FRAMES)
            if on_cpu
            else _GPU_BATCHES * _MOST_FRAMES
        )
        for batch in _batches((piece for one in utterances for piece in self._pieces(*one)), frames):
            inputs = in_parallel(self._features, [piece.samples for piece in batch])
            outputs = self._frozen_on_cpu(inputs) if on_cpu else self._frozen_on_gpu(inputs)
            for piece, output in zip(batch, outputs, strict=True):
                parts.append(output[piece.window.kept])
                if piece.is_last:
                    yield torch.cat(parts)
                    parts = []

    def prepare(self, samples: np.ndarray, frames: int) -> Tensor:
        """Compute the input of `forward`, on the CPU. Training does not change it."""
        return torch.cat(
            in_parallel(lambda piece: self._features(piece.samples).cpu(), self._pieces(samples, frames))
        )

    def forward(self, prepared: Sequence[Tensor], frames: Sequence[int]) -> list[Tensor]:
        """Encode a batch as `frozen` does, but in float32 and with gradients."""
        windows = [self._windows(count) for count in frames]
        flat = [window for own in windows for window in own]
        rows = [self._rows(window.length) for window in flat]
        inputs = torch.cat(list(prepared)).to(self.device, torch.float32).split(rows)
        with self._attention_kernels():
            states, lengths = self._states(inputs)
        starts = np.cumsum([0, *lengths])
        kept = np.concatenate(
            [np.arange(start, start + w.length)[w.kept] for start, w in zip(starts, flat, strict=False)]
        )
        index = torch.from_numpy(kept).to(self.device)
        return list(self._standardised(states).index_select(0, index).split(list(frames)))

    def save(self, folder: Path, depth: int = 0) -> None:
        """Write the first `depth` layers, or for 0 all up to the deepest open one, for `open_encoder`."""
        depth = depth or max(self.layers)
        if not 1 <= depth <= max(self.layers):
            raise ValueError(f"only {max(self.layers)} layers are open, so {depth} cannot be saved")
        config = self.checkpoint.config | {self.depth_key: depth}
        tensors = ((name, values) for name, values in self._tensors() if _layer_of(name) <= depth)
        write_checkpoint(folder, config, tensors, None if self.trainable else self.checkpoint.digest)

    @classmethod
    def products(cls, checkpoint: Checkpoint, depth: int, frames: int) -> float:
        """Count the multiplications that a window of `frames` needs to pass `depth` layers."""
        raise NotImplementedError

    def _features(self, samples: np.ndarray) -> Tensor:
        """Turn a window's samples into the (rows, values) input of `_states`."""
        raise NotImplementedError

    def _states(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[int]]:
        """Return each open layer's (rows, width) for the windows end to end, and the rows of each window."""
        raise NotImplementedError

    def _tensors(self) -> Iterable[tuple[str, Tensor]]:
        """List the open layers' weights under the names that the family's checkpoints use."""
        raise NotImplementedError

    def _settings(self) -> object:
        """Describe what changes the frames, other than the weights."""
        return None

    def _padded(self, frames: int) -> int:
        """Count the frames of a window that holds `frames` of audio and any silence after them."""
        return frames

    def _rows(self, frames: int) -> int:
        """Count the rows of `_features` for a window of `frames`."""
        return frames

    def _frozen_on_cpu(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # A float product's rounding depends on its size, so each window goes alone.
        return in_parallel(lambda one: self._frozen_together([one])[0], inputs)

    def _frozen_on_gpu(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Attention pads a batch to its longest window.
        order = sorted(range(len(inputs)), key=lambda at: -len(inputs[at]))
        outputs: dict[int, Tensor] = {}
        for longest in (remaining := iter(order)):
            group = [longest, *islice(remaining, _MOST_FRAMES // len(inputs[longest]) - 1)]
            outputs |= zip(group, self._frozen_together([inputs[at] for at in group]), strict=True)
        return [outputs[at] for at in range(len(inputs))]

    @torch.no_grad()
    def _frozen_together(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        moved = torch.cat(list(inputs)).to(self.device).split([len(one) for one in inputs])
        with self._fastest_floats(), self._attention_kernels():
            states, lengths = self._states(moved)
        return list(self._standardised(states).half().split(lengths))

    def _fastest_floats(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device))

    def _attention_kernels(self) -> AbstractContextManager[object]:
        """Keep a GPU from cuDNN's attention, which makes a new plan for each shape of batch."""
        allowed = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        return sdpa_kernel(allowed) if self.device.type == "cuda" else nullcontext()

    def _standardised(self, states: Sequence[Tensor]) -> Tensor:
        return torch.cat([functional.layer_norm(state.float(), (self.width,)) for state in states], 1)

    def _windows(self, frames: int) -> list[Window]:
        windows, step = [], WINDOW if frames <= WINDOW else WINDOW - 2 * _MARGIN
        for first in range(0, max(frames, 1), step):
            start, last = max(first - _MARGIN, 0), min(first + step, frames)
            length = self._padded(max(min(last + _MARGIN, frames) - start, 1))
            windows.append(Window(start, length, slice(first - start, last - start)))
        return windows

    def _pieces(self, samples: np.ndarray, frames: int) -> Iterator[Piece]:
        mean, deviation = (samples.mean(), max(samples.std(), 1e-7)) if len(samples) else (0, 1)
        for window in (windows := self._windows(frames)):
            own = ((samples[window.start * HOP :][: window.length * HOP] - mean) / deviation).astype(
                np.float32
            )
            yield Piece(np.pad(own, (0, window.length * HOP - len(own))), window, window is windows[-1])


def in_steps(frames: int) -> int:
    """Round up to half a second, as stored models of Whisper and of the waveform families expect."""
    return frames + -frames % 25


def _batches(pieces: Iterable[Piece], frames: int) -> Iterator[list[Piece]]:
    batch, total = [], 0
    for piece in pieces:
        batch.append(piece)
        total += max(piece.window.length, _LEAST_FRAMES)
        if total >= frames:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _layer_of(name: str) -> int:
    """Find the layer that a tensor belongs to, or 0 if it is in none."""
    _, found, rest = f".{name}".partition(".layers.")
    return int(rest.partition(".")[0]) + 1 if found else 0
