"""Speech recognition for languages with a few hours of audio, a Bible and a word list."""

import importlib
from typing import Any

__version__ = "0.4.0.dev0"

# Imported on first use, so that `import plm` and `plm --help` stay quick.
_PUBLIC = {
    "AlignOptions": "plm.aligning.options",
    "Aligner": "plm.aligning.aligner",
    "Decoder": "plm.pipeline.decoder",
    "InputError": "plm.errors",
    "IntentModel": "plm.intent.model",
    "Settings": "plm.pipeline.settings",
    "Transcriber": "plm.pipeline.transcriber",
    "Transcript": "plm.pipeline.transcript",
    "tune": "plm.pipeline.tune",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'plm' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)
