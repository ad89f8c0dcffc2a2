"""Checkpoints of a run in progress. They are scratch files: one that does not fit is ignored."""

import hashlib
import logging
import zipfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch

from plm.files.atomic import atomic_path
from plm.files.locks import sole_writer
from plm.tasks.torchrun import is_main

log = logging.getLogger(__name__)


def fingerprint(*parts: object) -> str:
    """A digest of arrays and tensors by their content, and of anything else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | torch.Tensor):
            array = part.detach().cpu().numpy() if isinstance(part, torch.Tensor) else part
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.tobytes())
        else:
            digest.update(repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def sole_run(path: Path | None) -> AbstractContextManager[object]:
    """Keep other runs that have this checkpoint, or folder of checkpoints, waiting."""
    return sole_writer(path) if path and is_main() else nullcontext()


def save_checkpoint(path: Path, run: str, state: dict[str, Any]) -> None:
    with atomic_path(path, scratch=True) as aside, aside.open("wb") as file:
        torch.save({"run": run, "state": state}, file)


def load_checkpoint(path: Path, run: str) -> dict[str, Any] | None:
    """The state at `path`, if the run with this fingerprint saved it."""
    if not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():  # torch.load does not check the sums
                raise zipfile.BadZipFile(damaged)
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # torch reports damage with errors of many kinds
        log.warning("%s: not a readable checkpoint; training from the start", path)
        return None
    if not isinstance(saved, dict) or saved.get("run") != run:
        log.info("%s: made from other inputs or options; training from the start", path)
        return None
    return saved["state"]
