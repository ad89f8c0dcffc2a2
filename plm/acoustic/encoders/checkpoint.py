"""A Hugging Face model's configuration and tensors, read a tensor at a time and without transformers."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor

from plm.acoustic.hub import WEIGHTS, model_file, weight_files
from plm.errors import InputError

CONFIG = "config.json"

_ORIGIN = (
    "plm_origin"  # in a copy's configuration: from its own digest to that of the model that it came from
)
_SAMPLED = 4096  # values at each end of a tensor that go into a digest


class Checkpoint:
    def __init__(self, name: str | Path) -> None:
        self.name = name
        self.prefixes: tuple[str, ...] = ("",)  # what a task's model may put before the encoder's names

    @cached_property
    def config(self) -> dict[str, Any]:
        if not (path := model_file(self.name, CONFIG)):
            raise InputError(f"{self.name}: has no {CONFIG}; name a Hugging Face model or its folder")
        with self.checking():
            return {**json.loads(path.read_bytes())}

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report what a damaged configuration or file of weights raises as bad input."""
        try:
            yield
        except InputError:
            raise
        except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{self.name}: its {CONFIG} or its weights are damaged ({type(error).__name__}: {error}); "
                "download or copy it again"
            ) from error

    def number(self, key: str) -> int:
        if type(value := self.config[key]) is not int or value < 1:
            raise ValueError(f"{key} is {value!r}")
        return value

    def expect(self, key: str, *allowed: object) -> None:
        """Refuse a variant of a family that its adapter does not compute. The first value is the default."""
        if (value := self.config.get(key, allowed[0])) not in allowed:
            raise InputError(f"{self.name}: its {key} is {value!r}, and an encoder needs {allowed[0]!r}")

    def tensor(self, name: str, *shape: int) -> Tensor:
        """Read a tensor. The file is mapped only while the tensor lives, so its pages do not pile up."""
        if name not in self._places:
            raise InputError(f"{self.name}: its weights lack {name}; download or copy it again")
        path, key = self._places[name]
        with safe_open(path, "pt") as file:
            values: Tensor = file.get_tensor(key)
        if shape and values.shape != shape:
            raise ValueError(f"{name} has the shape {tuple(values.shape)}, not {shape}")
        return values

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        for path, places in groupby(self._places.items(), lambda place: place[1][0]):
            with safe_open(path, "pt") as file:
                yield from ((name, file.get_tensor(key)) for name, (_, key) in places)

    @cached_property
    def digest(self) -> str:
        """A digest of the weights, which a copy of some of their layers shares."""
        with self.checking():
            own = digest_of(self.tensors())
            return str(dict(self.config.get(_ORIGIN, {})).get(own, own))

    @cached_property
    def _places(self) -> dict[str, tuple[Path, str]]:
        places: dict[str, Path] = {}
        for path in weight_files(self.name):
            with safe_open(path, "pt") as file:
                places |= dict.fromkeys(file.keys(), path)
        prefix = next((start for start in self.prefixes if any(key.startswith(start) for key in places)), "")
        return {
            key.removeprefix(prefix): (path, key) for key, path in places.items() if key.startswith(prefix)
        }


def digest_of(tensors: Iterable[tuple[str, Tensor]]) -> str:
    """Digest the ends of each tensor. Any training changes them, and reading gigabytes would take seconds."""
    parts = []
    for name, values in tensors:
        flat = values.detach().flatten()
        ends = torch.cat([flat[:_SAMPLED], flat[-_SAMPLED:]]).half().cpu().numpy()
        parts.append(f"{name} {tuple(values.shape)} {hashlib.sha256(ends.tobytes()).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


def write_checkpoint(
    folder: Path, config: Mapping[str, Any], tensors: Iterable[tuple[str, Tensor]], origin: str | None
) -> None:
    """Write a Hugging Face folder in float16. safetensors' own writer would hide why a write failed."""
    weights = {
        name: values.detach().to("cpu", torch.float16, copy=True).contiguous() for name, values in tensors
    }
    config = {**config, _ORIGIN: {digest_of(weights.items()): origin} if origin else {}}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", encoding="utf-8")
    (folder / WEIGHTS).write_bytes(serialise(weights, metadata={"format": "pt"}))
