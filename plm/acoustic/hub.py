"""Loading with transformers, from a folder or by hub name. Nothing that is loaded runs code."""

import json
import re
import time
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from plm.errors import InputError
from plm.files.lines import read_json

CONFIG, WEIGHTS = "config.json", "model.safetensors"

# Behind a mirror, HF_HUB_ETAG_TIMEOUT may be set to years, which overflows the HTTP client's wait.
_LONGEST_WAIT_SECONDS = 2_000_000
_ASK_AGAIN_SECONDS = 60
_NOT_THERE = (403, 404)  # a mirror in an object store forbids what it lacks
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
        return cls.from_pretrained(
            str(name), trust_remote_code=False, local_files_only=is_cut_off(name), **options
        )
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
            raise refusal(name, part, f"lacks {part}; download or copy it again")
        paths.append(path)
    return paths


def _parts(name: str | Path) -> list[str]:
    """Name the files of a model whose weights are in several."""
    if not (index := model_file(name, f"{WEIGHTS}.index.json")):
        raise refusal(
            name,
            WEIGHTS,
            f"has no {WEIGHTS}, and a pickle is never read; if you trust it, "
            "load it in transformers, call save_pretrained, and name that folder",
        )
    try:
        return sorted(
            {Path(part).name for part in dict(json.loads(index.read_bytes())["weight_map"]).values()}
        )
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{index}: does not list the files of weights; download or copy it again") from error


def download_size(name: str | Path) -> int:
    """Count the bytes of weights that the hub has still to supply, without fetching them."""
    if not is_hub_name(name) or Path(name).exists() or _cached(name, WEIGHTS):
        return 0
    if is_cut_off(name):
        weight_files(name)  # the cache must hold them all
        return 0

    def size(file: str) -> int | None:
        try:
            return 0 if _cached(name, file) else _ask(name, file).size or 0
        except Exception as error:  # the hub's and its HTTP client's share no base
            if _is_absent(name, file, error):
                return None
            raise InputError(
                f"{name}: the Hugging Face hub did not answer ({type(error).__name__}); check the network"
            ) from error

    whole = size(WEIGHTS)
    return sum(size(part) or 0 for part in _parts(name)) if whole is None else whole


def model_file(name: str | Path, file: str) -> Path | None:
    """Find or fetch one file of a model, without importing transformers. Returns None if it has none."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    client = _client()
    try:
        known = client.try_to_load_from_cache(str(name), file)
        if known and not isinstance(known, str):
            return None  # the cache remembers what a model lacks
        if is_cut_off(name):
            return Path(known) if known else None
        return Path(client.hf_hub_download(str(name), file))
    except Exception as error:  # a download that breaks off raises the HTTP client's own
        if _is_absent(name, file, error):
            return None
        raise InputError(
            f"{name}: no such folder, and the Hugging Face hub did not supply its {file} "
            f"({type(error).__name__}); check the name, the network and, for a private model, `hf auth login`"
        ) from error


def model_table(name: str | Path, file: str) -> dict[str, Any]:
    """Read one of a model's JSON files. The table is empty if the model has no such file."""
    table = read_json(path) if (path := model_file(name, file)) else {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: expected one JSON object; copy the model again")
    return table


def refusal(name: str | Path, file: str, problem: str) -> InputError:
    """Refuse a model for want of a file. `problem` is said only if the file is known not to exist."""
    if is_cut_off(name):
        problem = f"the cache lacks its {file}, and the Hugging Face hub did not supply it; check the network"
    return InputError(f"{name}: {problem}")


def is_cut_off(name: str | Path) -> bool:
    """Tell whether the cache holds the model and the hub does not offer it, so that the cache must do."""
    if Path(name).exists() or not _cached(name, CONFIG):
        return False
    return not _is_offered(str(name), time.monotonic() // _ASK_AGAIN_SECONDS)


@lru_cache
def _is_offered(name: str, _period: float) -> bool:
    """One question serves for all files, for each of which the client would wait and retry."""
    try:
        _ask(name, CONFIG)
    except Exception:  # offline mode, a dead network and a refusal share no base
        return False
    return True


def _is_absent(name: str | Path, file: str, error: Exception) -> bool:
    """The hub says whether the file or the model is unknown. A mirror's bare status may mean either."""
    errors = _client().errors
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return True
    is_bare = any(
        type(one) is errors.HfHubHTTPError and one.response.status_code in _NOT_THERE
        for one in cast(Any, (error, error.__cause__))
    )
    return is_bare and file != CONFIG and bool(model_file(name, CONFIG))


def _cached(name: str | Path, file: str) -> bool:
    return isinstance(_client().try_to_load_from_cache(str(name), file), str)


def _ask(name: str | Path, file: str) -> Any:
    client = _client()
    url = client.hf_hub_url(str(name), file)
    return client.get_hf_file_metadata(url, timeout=client.constants.HF_HUB_ETAG_TIMEOUT)


def _client() -> Any:
    import huggingface_hub
    from huggingface_hub import constants, errors  # noqa: F401 (callers reach them through the package)

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    return huggingface_hub
