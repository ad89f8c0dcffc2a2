"""Loading with transformers, from a folder or by hub name. Nothing that is loaded runs code."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from plm.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_NO_SAFETENSORS = "file named model.safetensors"
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_CONVERTER = "SFconvertbot"  # the hub's own account


def is_hub_name(name: str | Path) -> bool:
    """Whether it reads as owner/name, and cannot be a slip for something in a folder that is here."""
    text = name if isinstance(name, str) else name.as_posix()
    return bool(_HUB_NAME.fullmatch(text)) and not Path(name).parent.exists()


def transformers() -> Any:
    """The library, which is slow to import, without its notes on the weights that a task leaves unused."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(cls: Any, name: str | Path, **options: Any) -> Any:
    """`cls.from_pretrained`. Give a model `use_safetensors=True`, since the other format is a pickle."""
    try:
        return _load(cls, str(name), trust_remote_code=False, **options)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # those of the hub, its HTTP client and a bad configuration share no base
        cause = " ".join(str(error).split())[:300]
        if isinstance(error, OSError) and _NO_SAFETENSORS in cause:
            cause = (
                "it has no model.safetensors, and a pickle is never read; "
                "if you trust it, load it in transformers and call save_pretrained"
            )
        raise InputError(f"{name}: cannot be loaded as a Hugging Face model: {cause}") from error


def _load(cls: Any, name: str, **options: Any) -> Any:
    """Left alone, transformers has the hub convert a pickled model, which opens a pull request on it."""
    was_set = _NO_CONVERSION in os.environ
    os.environ.setdefault(_NO_CONVERSION, "1")
    try:
        return cls.from_pretrained(name, **options)
    except OSError as error:
        if _NO_SAFETENSORS not in str(error) or Path(name).exists() or not (revision := _converted(name)):
            raise
        return cls.from_pretrained(name, revision=revision, **options)
    finally:
        if not was_set:
            os.environ.pop(_NO_CONVERSION, None)


def _converted(name: str) -> str | None:
    """A revision in which the hub has already converted the model's present weights."""
    from huggingface_hub import HfApi

    api = HfApi()
    with suppress(Exception):  # offline, or a mirror without discussions: the first error stands
        latest = api.list_repo_commits(name)[0].commit_id
        for request in api.get_repo_discussions(name, author=_CONVERTER, discussion_type="pull_request"):
            if api.list_repo_commits(name, revision=request.git_reference)[1].commit_id == latest:
                return request.git_reference
    return None


def model_file(name: str | Path, file: str) -> Path | None:
    """One file of a folder or hub model, or None if it has none. Unlike transformers, it starts quickly."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        if (known := try_to_load_from_cache(str(name), file)) and not isinstance(known, str):
            return None  # the cache remembers what a model lacks
        return Path(hf_hub_download(str(name), file))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # a download that breaks off raises the HTTP client's own
        raise InputError(
            f"{name}: no such folder, and the Hugging Face hub did not supply its {file}; "
            "check the name, the network and, for a private model, `hf auth login`"
        ) from error
