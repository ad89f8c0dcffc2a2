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
