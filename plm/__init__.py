"""Speech recognition for languages with a few hours of audio, a Bible and a word list."""

import importlib
from typing import TYPE_CHECKING

from plm.version import __version__ as __version__

__all__ = [
    "AlignOptions",
    "Aligner",
    "Alignment",
    "Alternative",
    "Decoder",
    "Document",
    "Hypothesis",
    "InputError",
    "IntentModel",
    "Lattice",
    "Phone",
    "Prediction",
    "Rescorer",
    "Segment",
    "Settings",
    "SpeechOptions",
    "Stream",
    "Transcriber",
    "Transcript",
    "Weights",
    "Word",
    "fill_file",
    "read_document",
    "read_documents",
    "read_lattices",
    "tune",
    "write_document",
    "write_lattices",
]

if TYPE_CHECKING:
    from plm.aligning.aligner import Aligner
    from plm.aligning.options import AlignOptions
    from plm.annotations.document import Alignment, Alternative, Document, Segment
    from plm.annotations.files import read_document, read_documents, write_document
    from plm.audio.speech_detection import SpeechOptions
    from plm.errors import InputError
    from plm.intent.model import IntentModel, Prediction
    from plm.lattice.archive import read_lattices, write_lattices
    from plm.lattice.lattice import Lattice
    from plm.lattice.weights import Weights
    from plm.lattice.word import Phone, Word
    from plm.pipeline.decoder import Decoder
    from plm.pipeline.filling import fill_file
    from plm.pipeline.settings import Settings
    from plm.pipeline.stream import Stream
    from plm.pipeline.transcriber import Transcriber
    from plm.pipeline.transcript import Hypothesis, Transcript
    from plm.pipeline.tune import tune
    from plm.rescore.rescorer import Rescorer
else:
    # Each is imported on first use, so that `import plm` and `plm --help` stay quick.
    _NAMES = {
        "plm.aligning.aligner": ("Aligner",),
        "plm.aligning.options": ("AlignOptions",),
        "plm.annotations.document": ("Alignment", "Alternative", "Document", "Segment"),
        "plm.lattice.word": ("Phone", "Word"),
        "plm.annotations.files": ("read_document", "read_documents", "write_document"),
        "plm.audio.speech_detection": ("SpeechOptions",),
        "plm.errors": ("InputError",),
        "plm.intent.model": ("IntentModel", "Prediction"),
        "plm.lattice.archive": ("read_lattices", "write_lattices"),
        "plm.lattice.lattice": ("Lattice",),
        "plm.lattice.weights": ("Weights",),
        "plm.pipeline.decoder": ("Decoder",),
        "plm.pipeline.filling": ("fill_file",),
        "plm.pipeline.stream": ("Stream",),
        "plm.pipeline.settings": ("Settings",),
        "plm.pipeline.transcriber": ("Transcriber",),
        "plm.pipeline.transcript": ("Hypothesis", "Transcript"),
        "plm.pipeline.tune": ("tune",),
        "plm.rescore.rescorer": ("Rescorer",),
    }

    def __getattr__(name):
        for module, names in _NAMES.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'plm' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
