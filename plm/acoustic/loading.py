"""Opening whatever a user names as an acoustic model: ours, a Hugging Face one, or an icefall export."""

from pathlib import Path

from plm.acoustic import icefall
from plm.acoustic.hub import is_hub_name, model_file
from plm.acoustic.interface import Acoustic
from plm.errors import InputError


def open_acoustic(
    dir_or_hub_name: str | Path, *, lang: str | None = None, allow_code: bool = False, bfloat16: bool = False
) -> Acoustic:
    """lang: chooses the adapter of a model that has one for each language, such as MMS; others ignore it.

    allow_code: permits TorchScript, which can do whatever a program can.
    bfloat16: runs a Hugging Face model in half precision where the hardware is faster so; others ignore it.
    """
    path = Path(dir_or_hub_name)
    if (path / "model.json").is_file():
        from plm.acoustic.model import load_model  # imports torch, which a mistyped name should not wait for

        return load_model(path)
    if (path / "acoustic").is_dir():
        return open_acoustic(path / "acoustic", lang=lang, allow_code=allow_code, bfloat16=bfloat16)
    if not path.exists():
        if not is_hub_name(dir_or_hub_name):
            raise InputError(f"{path}: no such folder; name a model's folder, or a hub model as owner/name")
        if not model_file(path.as_posix(), "config.json"):
            raise InputError(f"{path}: has no config.json; download an icefall export and name its file")
    elif not (path / "config.json").is_file():
        if export := icefall.find_export(path):
            return icefall.open_export(export, allow_code=allow_code)
        raise InputError(
            f"{path}: not an acoustic model; name a folder with model.json or config.json, "
            "or an icefall export (.onnx or .pt)"
        )
    from plm.acoustic.huggingface import open_ctc_model

    return open_ctc_model(path.as_posix(), lang, bfloat16=bfloat16)
