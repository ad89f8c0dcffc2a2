"""Frozen encoders' frames on disk, so that no utterance is encoded twice and none need stay in memory.

A file holds one encoder's layers for one utterance, and is named by digests of both. The utterance's digest
is that of its filter bank, which is known without reading the audio. Each channel has 8 bits, between its
least and its greatest value in the utterance. The files are scratch: one that does not fit is made again.
"""

import hashlib
import logging
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from lhotse import MonoCut
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor

from plm.acoustic.encoders import SAMPLE_RATE, Encoder
from plm.acoustic.features import read_cuts
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.network import output_frames
from plm.acoustic.utterances import cut_audio
from plm.files.atomic import atomic_path
from plm.memory import memory_reused
from plm.progress import Progress
from plm.tasks.torchrun import rank, world_size

log = logging.getLogger(__name__)

_SUFFIX = ".safetensors"
_PROBED = "probed.txt"  # names the files that the last probe read
_GPU_SHARE = 0.5  # frames stay on a GPU while less than this share of its memory is in use


@dataclass(eq=False)
class StoredFrames:
    """One utterance's frames."""

    layers: list[tuple[Path, int]]  # a file and a layer in it, in the order in which they are joined
    _on_gpu: tuple[Tensor, Tensor] | None = field(default=None, repr=False)

    def load(self, device: torch.device) -> Tensor:
        """Return float32 (frames, size)."""
        levels, ranges = self._on_gpu or self._read(device)
        return torch.addcmul(ranges[0], levels, ranges[1])

    def _read(self, device: torch.device) -> tuple[Tensor, Tensor]:
        parts = []
        for path, layer in self.layers:
            with safe_open(path, "pt") as file:
                parts.append((file.get_tensor(f"{layer}"), file.get_tensor(f"{layer}.range")))
        levels, ranges = (torch.cat(part, 1).to(device) for part in zip(*parts, strict=True))
        if device.type == "cuda":
            total = torch.cuda.get_device_properties(device).total_memory
            if torch.cuda.memory_reserved(device) < _GPU_SHARE * total:
                self._on_gpu = levels, ranges
        return levels, ranges


def stored_frames(store: Path, encoders: JoinedEncoders, cuts: Sequence[MonoCut]) -> list[StoredFrames]:
    """Find each cut's frames in the folder `store`, after encoding those that it lacks."""
    digests, frames = [*map(_digest, cuts)], [StoredFrames([]) for _ in cuts]
    for encoder in encoders.members:
        name = _name(encoders, encoder)
        paths = [store / digest[:2] / f"{digest}-{name}" for digest in digests]
        wanted = [*dict(zip(paths, cuts, strict=True)).items()]
        if world_size() > 1:  # each process does its share first, and then finds most of the rest done
            _fill(encoders, encoder, wanted[rank() :: world_size()])
        _fill(encoders, encoder, wanted)
        for one, path in zip(frames, paths, strict=True):
            one.layers += [(path, layer) for layer in encoder.layers]
    return frames


def note_probed(store: Path, frames: Iterable[StoredFrames]) -> None:
    """Note what the probe has read. The next training tries those layers again, though no model has them."""
    names = {path.name for one in frames for path, _ in one.layers}
    with atomic_path(store / _PROBED, scratch=True) as aside:
        aside.write_text("\n".join(sorted(names)), encoding="utf-8")


def forget_others(
    store: Path, manifests: Iterable[Path], used: Iterable[JoinedEncoders], *, probes: bool
) -> None:
    """Keep only the `used` encoders' layers, for the utterances of these manifests from `compute_features`.

    With `probes`, what the last probe read of them stays too. Nothing may use the store meanwhile.
    """
    digests = {_digest(cut) for manifest in manifests for cut in read_cuts(manifest)[0]}
    layers = defaultdict[str, set[str]](set)
    for encoders in used:
        for encoder in encoders.members:
            layers[_name(encoders, encoder)].update(map(str, encoder.layers))
    note = store / _PROBED
    probed = set(note.read_text(encoding="utf-8").split() if probes and note.exists() else ())
    for path in store.glob(f"??/*ms{_SUFFIX}"):
        digest, _, name = path.name.partition("-")
        if digest not in digests:
            path.unlink()
        elif path.name not in probed:
            _keep_layers(path, layers[name])


def _keep_layers(path: Path, layers: set[str]) -> None:
    names = _read_layers(path, True).keys()
    dropped = {name for name in names if name.partition(".")[0] not in layers}
    if dropped == names:
        path.unlink()
    elif dropped:
        _rewrite(path, {}, dropped)


def _name(encoders: JoinedEncoders, encoder: Encoder) -> str:
    """Give what follows the utterance's digest in a file's name."""
    return f"{encoder.identity}-{40 if encoders.coarse else 20}ms{_SUFFIX}"


def _digest(cut: MonoCut) -> str:
    return hashlib.sha256(cut.load_features().tobytes()).hexdigest()[:32]


def _read_layers(path: Path, names_only: bool = False) -> dict[str, Tensor]:
    """The tensors are copies, since Windows cannot replace a file that is mapped."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: torch.empty(0) if names_only else file.get_tensor(name).clone() for name in names}
    except (FileNotFoundError, SafetensorError):
        return {}


def _rewrite(path: Path, added: dict[str, Tensor], dropped: Container[str] = ()) -> None:
    """The file is read under its lock, since another model's training may be adding other layers to it."""
    with atomic_path(path, scratch=True) as aside:
        kept = {name: values for name, values in _read_layers(path).items() if name not in dropped}
        aside.write_bytes(serialise(kept | added))


@memory_reused()
def _fill(encoders: JoinedEncoders, encoder: Encoder, wanted: Sequence[tuple[Path, MonoCut]]) -> None:
    layers = set(map(str, encoder.layers))
    # Cuts of different corpora may share an id.
    cuts = {str(path): cut for path, cut in wanted if not layers <= _read_layers(path, True).keys()}
    if not cuts:
        return
    name = Path(encoder.checkpoint.name).name
    seconds, done = sum(cut.duration for cut in cuts.values()), 0.0
    log.info("%s: encoding %d utterances, %.1f minutes", name, len(cuts), seconds / 60)
    waiting, progress = deque[str](), Progress(log)

    def utterances() -> Iterator[tuple[np.ndarray, int]]:
        for key, samples in cut_audio([cut.with_id(key) for key, cut in cuts.items()], SAMPLE_RATE):
            waiting.append(key)
            yield samples, output_frames(cuts[key].num_frames)

    for frames in encoder.frozen(utterances()):
        path = Path(key := waiting.popleft())
        tensors = {}
        parts = encoders.at_rate(frames).float().split(encoder.width, 1)
        for layer, part in zip(encoder.layers, parts, strict=True):
            tensors[f"{layer}"], tensors[f"{layer}.range"] = _in_8_bits(part)
        _rewrite(path, tensors)
        done += cuts[key].duration
        progress("%s: encoded %.0f of %.0f minutes", name, done / 60, seconds / 60, done=done / seconds)


def _in_8_bits(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Return the levels, and each channel's lowest value and step."""
    low, high = frames.aminmax(dim=0) if len(frames) else frames.new_zeros(2, frames.shape[1])
    step = ((high - low) / 255).clamp_min(1e-8)
    return ((frames - low) / step).round().byte().cpu().contiguous(), torch.stack([low, step]).cpu()
