"""Loading with transformers, from a folder or by hub name. Nothing that is loaded runs code."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from plm.errors import InputError

WEIGHTS = "model.safetensors"

# Behind a mirror, HF_HUB_ETAG_TIMEOUT may be set to years, which overflows the HTTP client's wait.
_LONGEST_WAIT_SECONDS = 2_000_000
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_hub_name(name: str | Path) -> bool:
    """Whether `name` reads as owner/name. If a folder `owner` is here, it is taken for a path instead."""
    text = name if isinstance(name, str) else name.as_posix()
    return bool(_HUB_NAME.fullmatch(text)) and not Path(name).parent.exists()


def transformers() -> Any:
    """Import transformers, which is slow, and silence its notes on the weights that a task leaves unused."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(cls: Any, name: str | Path, **options: Any) -> Any:
    """Call `cls.from_pretrained`. Give a model `use_safetensors=True`, since the other format is a pickle."""
    # Checked first, or transformers would have the hub convert the model, which opens a pull request on it.
    if options.get("use_safetensors"):
        weight_files(name)
    try:
        return cls.from_pretrained(str(name), trust_remote_code=False, **options)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # those of the hub, its HTTP client and a bad configuration share no base
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{name}: cannot be loaded as a Hugging Face model: {cause}") from error


def weight_files(name: str | Path) -> list[Path]:
    """Find or fetch a model's safetensors files, of which a large model has several."""
    if whole := model_file(name, WEIGHTS):
        return [whole]
    paths = []
    for part in _parts(name):
        if not (path := model_file(name, part)):
            raise InputError(f"{name}: lacks {part}; download or copy it again")
        paths.append(path)
    return paths


def _parts(name: str | Path) -> list[str]:
    """Name the files of a model whose weights are in several."""
    if not (index := model_file(name, f"{WEIGHTS}.index.json")):
        raise InputError(
            f"{name}: has no {WEIGHTS}, and a pickle is never read; if you trust it, "
            "load it in transformers, call save_pretrained, and name that folder"
        )
    try:
        return sorted(
            {Path(part).name for part in dict(json.loads(index.read_bytes())["weight_map"]).values()}
        )
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{index}: does not list the files of weights; download or copy it again") from error


def download_size(name: str | Path) -> int:
    """Count the bytes of weights that the hub has still to supply, without fetching them."""
    if not is_hub_name(name) or Path(name).exists():
        return 0
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    def size(file: str) -> int:
        if isinstance(try_to_load_from_cache(str(name), file), str):
            return 0
        return get_hf_file_metadata(hf_hub_url(str(name), file)).size or 0

    try:
        with suppress(errors.RemoteEntryNotFoundError):
            return size(WEIGHTS)
        return sum(map(size, _parts(name)))
    except InputError:
        raise
    except Exception as error:  # the hub's and its HTTP client's share no base
        raise InputError(
            f"{name}: the Hugging Face hub did not answer ({type(error).__name__}); check the network"
        ) from error


def model_file(name: str | Path, file: str) -> Path | None:
    """Find or fetch one file of a model, without importing transformers. Returns None if it has none."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    try:
        if (known := try_to_load_from_cache(str(name), file)) and not isinstance(known, str):
            return None  # the cache remembers what a model lacks
        return Path(hf_hub_download(str(name), file))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # a download that breaks off raises the HTTP client's own
        raise InputError(
            f"{name}: no such folder, and the Hugging Face hub did not supply its {file} "
            f"({type(error).__name__}); check the name, the network and, for a private model, `hf auth login`"
        ) from error
