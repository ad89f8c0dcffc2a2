"""Loading with transformers, from a folder or by hub name. Nothing that is loaded runs code."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from plm.errors import InputError


def transformers() -> Any:
    """The library, which is slow to import, without its notes on the weights that a task leaves unused."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(cls: Any, name: str | Path, **options: Any) -> Any:
    """`cls.from_pretrained`. Give a model `use_safetensors=True`, since the other format is a pickle."""
    try:
        return cls.from_pretrained(str(name), trust_remote_code=False, **options)
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{name}: cannot be loaded as a Hugging Face model: {cause}") from error


def model_file(name: str | Path, file: str) -> Path | None:
    """One file of a folder or hub model, or None if it has none. Unlike transformers, it starts quickly."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if (known := try_to_load_from_cache(str(name), file)) and not isinstance(known, str):
        return None  # the cache remembers what a model lacks
    try:
        return Path(hf_hub_download(str(name), file))
    except errors.RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: no such folder, and the Hugging Face hub did not supply its {file}; "
            "check the name, the network and, for a private model, `hf auth login`"
        ) from error
