"""The tokens and the frame length of a NeMo CTC model, from its .nemo archive or its configuration."""

import math
import tarfile
import zlib
from pathlib import Path
from typing import Any

from plm.acoustic.posteriors import MAX_FRAME_SECONDS
from plm.errors import InputError
from plm.text.token_files import as_tokens
from plm.text.tokens import Tokens

SUFFIXES = (".nemo", ".yaml", ".yml")

_CONFIG = "model_config.yaml"
_MAX_CONFIG_BYTES = 1 << 22


def read_outputs(path: Path, blank: int | str | None = None) -> tuple[Tokens, float | None]:
    """NeMo's blank is the column after its labels. A hybrid model stands for its CTC head."""
    import yaml

    try:
        config = yaml.load(_config_bytes(path), yaml.BaseLoader)  # it makes only strings, lists and dicts
        config = config.get("model", config)
        labels = config.get("aux_ctc", config).get("decoder", {}).get("vocabulary")
        if not isinstance(labels, list):  # such as ${model.labels}
            labels = config["labels"]
        if not (isinstance(labels, list) and all(isinstance(label, str) for label in labels)):
            raise TypeError
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: lists no labels of a NeMo CTC model; name the trained model's .nemo file"
        ) from error
    tokens = as_tokens(labels, blank=len(labels) if blank is None else blank, source=str(path))
    return tokens, _frame_seconds(config)


def _config_bytes(path: Path) -> bytes:
    """Nothing else in an archive is read, since its weights are a pickle."""
    if path.suffix.lower() != ".nemo":
        with path.open("rb") as file:
            data = file.read(_MAX_CONFIG_BYTES + 1)
    else:
        try:
            with tarfile.open(path) as archive:
                member = next(one for one in archive if one.isfile() and Path(one.name).name == _CONFIG)
                data = archive.extractfile(member).read(_MAX_CONFIG_BYTES + 1)  # type: ignore[union-attr]
        except (tarfile.TarError, zlib.error, EOFError, StopIteration) as error:
            raise InputError(f"{path}: not a whole archive with a {_CONFIG}; copy it again") from error
    if len(data) > _MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a NeMo configuration may hold {_MAX_CONFIG_BYTES >> 20} MB")
    return data


def _frame_seconds(config: dict[str, Any]) -> float | None:
    try:
        encoder = config["encoder"]
        if "jasper" in encoder:  # QuartzNet and Citrinet too
            factor = math.prod(map(_block_stride, encoder["jasper"]))
        else:
            factor = float(encoder["subsampling_factor"])
        seconds = round(float(config["preprocessor"]["window_stride"]) * factor, 9)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return None
    return seconds if 0 < seconds <= MAX_FRAME_SECONDS else None


def _block_stride(block: dict[str, Any]) -> float:
    """Every repeat of a block strides, unless only the last is said to."""
    repeats = 1 if block.get("stride_last", "").lower() == "true" else int(block["repeat"])
    return float(block["stride"][0]) ** repeats
