"""An acoustic model's descriptions, without the names and paths that training leaves in them."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plm.acoustic.bundles import bundle_name
from plm.acoustic.hub import is_hub_name
from plm.errors import InputError
from plm.files.lines import read_json

OWN_DESCRIPTION = "model.json"
CONFIGURATIONS = ("config.json", "preprocessor_config.json", "processor_config.json", "tokenizer_config.json")

_PATH_KEYS = ("_path", "_file", "_dir")  # as in transformers' `_name_or_path` and `tokenizer_file`


def anonymous_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Count a training record's skipped utterances by reason, and name its encoder only if the hub does.

    A split's `skipped` maps either ids to reasons, with any word in brackets, or reasons to counts.
    """
    options, skipped = dict(record.get("options", {})), {}
    if options.get("encoder"):
        options["encoder"] = _public(options["encoder"])
    if options.get("encoders"):
        options["encoders"] = [*map(_public, options["encoders"])]
    used = [*map(_public, record.get("encoders") or filter(None, [options.get("encoder")]))]
    for split, table in record.get("skipped", {}).items():
        reasons = Counter(value.partition(" (")[0] for value in table.values() if isinstance(value, str))
        skipped[split] = dict(reasons or table)
    return {"options": options, "encoders": used, "skipped": skipped, "history": record.get("history", [])}


def _public(encoder: str) -> str:
    return encoder if is_hub_name(encoder) or bundle_name(encoder) else "a local folder"


def copy_anonymously(source: Path, target: Path) -> None:
    """Copy one file of an acoustic model."""
    if source.name not in (OWN_DESCRIPTION, *CONFIGURATIONS):
        shutil.copyfile(source, target)
        return
    table = read_json(source)
    try:
        if source.name == OWN_DESCRIPTION:
            table["training"] = anonymous_record(table.get("training", {}))
        else:
            table = _without_paths(table)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{source}: damaged; copy the model again") from error
    target.write_text(json.dumps(table, indent=1) + "\n", encoding="utf-8")


def _without_paths(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_paths(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if not (key.endswith(_PATH_KEYS) and isinstance(value, str))
    }
