"""Stage 0, and where the corpus and the synthesiser are."""

import shutil
from pathlib import Path

from plm.errors import InputError
from plm.extras import require
from plm.recipe.settings import EGS
from plm.recipe.stages.download import run_script

# Each part of the corpus, and its folder in the authors' repository.
PARTS = {"text": "snips_tts", "asr_1best": "snips_tts_asr", "lattice": "snips_tts_lattice"}

_SCRIPT = EGS.parent / "local" / "download_snips.sh"
_ESPEAK = "espeak-ng"


def check_packages() -> None:
    for module in ("num2words", "sklearn"):
        require(module, "snips", "this recipe")


def download(downloads: Path, *, corpus: bool) -> None:
    parts = ["corpus"] if corpus else []
    if not shutil.which(_ESPEAK):
        parts.append("espeak")
    if parts:
        run_script(_SCRIPT, downloads, *parts)


def find_espeak(downloads: Path) -> str:
    if program := shutil.which(_ESPEAK) or shutil.which(downloads / "espeak" / _ESPEAK):
        return str(program)
    raise InputError(f"{_ESPEAK} is not on the PATH; run stage 0, or install it")


def corpus_file(corpus: Path, name: str) -> Path:
    """`name` is such as "text/train". `corpus` holds the parts under either name, or is the repository."""
    part, split = name.split("/")
    for folder in (part, PARTS[part], f"data/{PARTS[part]}"):
        if (path := corpus / folder / f"{split}.csv").is_file():
            return path
    raise InputError(
        f"{corpus}: holds neither {name}.csv nor data/{PARTS[part]}/{split}.csv; "
        "run stage 0, or give the corpus's folder as --corpus-dir"
    )
