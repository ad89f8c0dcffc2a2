"""Options of features, networks and training, and their presets. This module does not import torch."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from plm.errors import InputError
from plm.options import PathOrName

CUTS = "cuts.jsonl.gz"  # the manifest in a folder of features
MOST_ENCODERS = 4
MAX_SECONDS = 120  # CTC's memory grows with the square of an utterance's length


def _require(options: object, low: float, high: float, *names: str, whole: bool = False) -> None:
    for name in names:
        value = getattr(options, name)
        if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            raise InputError(f"acoustic option {name} must be {kind} from {low} to {high}, not {value!r}")


@dataclass(frozen=True)
class FeatureOptions:
    sample_rate: int = 16000  # audio at any other rate is resampled
    mel_bins: int = 80
    speeds: tuple[float, ...] = (1.0,)  # one copy of each utterance per speed; for training only

    def __post_init__(self) -> None:
        _require(self, 8000, 48000, "sample_rate", whole=True)
        _require(self, 16, 128, "mel_bins", whole=True)
        if self.sample_rate % 200:
            raise InputError("acoustic option sample_rate must be a multiple of 200, such as 8000 or 16000")
        if not self.speeds or not all(type(s) in (int, float) and 0.5 <= s <= 2 for s in self.speeds):
            raise InputError(f"acoustic option speeds must list numbers from 0.5 to 2, not {self.speeds!r}")


@dataclass(frozen=True)
class NetworkOptions:
    width: int = 192
    fine_blocks: int = 1  # at 20 ms frames; this many before the coarse blocks, and as many after
    coarse_blocks: int = 6  # at 40 ms frames
    kernel: int = 7  # frames that a block's convolution spans
    front_channels: int = 32  # of the convolutions over time and frequency at the input; 0 for none
    conformer: bool = False  # the coarse blocks also have self-attention and feed-forward layers

    def __post_init__(self) -> None:
        if self.conformer and type(self.width) is int and self.width % 32:
            raise InputError(
                f"acoustic option width must be a multiple of 32 for a Conformer, not {self.width}"
            )
        _require(self, 8, 2048, "width", whole=True)
        _require(self, 1, 64, "fine_blocks", "coarse_blocks", whole=True)
        _require(self, 3, 63, "kernel", whole=True)
        _require(self, 0, 256, "front_channels", whole=True)
        if self.kernel % 2 == 0:
            raise InputError(f"acoustic option kernel must be odd, not {self.kernel}")


@dataclass(frozen=True)
class AcousticOptions(NetworkOptions):
    hours: float = 150.0  # of audio to train on, repeats included; sets the number of epochs
    max_epochs: int = 200
    batch_seconds: float = 60.0
    learning_rate: float = 0.008
    weight_decay: float = 0.15
    dropout: float = 0.1
    stretch: float = 0.2  # each utterance's length changes by up to this fraction
    warp: float = 0.05  # and its frequency axis by up to this one
    time_masking: float = 0.3  # SpecAugment: the most that is masked, as a fraction of the frames
    frequency_masking: float = 0.2  # the widest of its two bands, as a fraction of the bins
    consistency: float = 0.0  # weight on the agreement of two augmented copies; doubles the work
    # What an alignment pays, in nats, for a token in a pause. Without it, minutes of speech can teach CTC to
    # guess an utterance's first and last sounds at its very edges.
    silence_cost: float = 0.0
    average: int = 1  # the model is the mean of this many last epochs' weights
    encoder: PathOrName = ""  # a pretrained model's hub name or folder; its frames join the filter bank's
    encoder_layers: int = 0  # how many of its layers to keep; 0 for all
    encoder_rate: float = 0.0  # its learning rate; 0 keeps it frozen
    encoders: tuple[PathOrName, ...] = ()  # in place of `encoder`: those among whose layers a probe chooses
    patience: int = 0  # training winds down after this many evaluations with no gain on dev; 0 for never
    plenty: float = 0.0  # hours of speech from which training is `eased`; 0 for never
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self, 0, 1000, "encoder_layers", whole=True)
        _require(self, 1, 10**6, "average", whole=True)
        _require(self, 0, 0.01, "encoder_rate")
        if (self.encoder_layers or self.encoder_rate) and not (self.encoder or self.encoders):
            raise InputError("acoustic options encoder_layers and encoder_rate need an encoder; name one")
        if self.encoder and self.encoders:
            raise InputError(
                "acoustic option encoder does not go with encoders, which the preset auto sets; "
                'write encoders = ["name"]'
            )
        if len(self.encoders) > MOST_ENCODERS:
            raise InputError(f"acoustic option encoders may list {MOST_ENCODERS} at most")
        _require(self, 0, 1000, "patience", whole=True)
        _require(self, 1, 10**6, "max_epochs", whole=True)
        _require(self, 0, 2**32, "seed", whole=True)
        _require(self, 0, 10**6, "hours", "plenty")
        _require(self, 1, 10**4, "batch_seconds")
        _require(self, 0, 1, "learning_rate", "weight_decay", "consistency")
        _require(self, 0, 0.9, "dropout", "time_masking", "frequency_masking")
        _require(self, 0, 100, "silence_cost")
        _require(self, 0, 0.5, "stretch", "warp")

    @property
    def network(self) -> NetworkOptions:
        return NetworkOptions(**{field.name: getattr(self, field.name) for field in fields(NetworkOptions)})

    def eased(self, corpus_seconds: float) -> "AcousticOptions":
        """Suit the training to a corpus that is too large to be learnt by heart, if this one is."""
        if not 0 < self.plenty * 3600 <= corpus_seconds:
            return self
        return replace(
            self,
            dropout=self.dropout * 0.6,
            consistency=0.0,
            batch_seconds=self.batch_seconds * 2,
            weight_decay=self.weight_decay * 0.6,
            plenty=0.0,
        )

    def epochs(self, corpus_seconds: float) -> int:
        return max(1, min(self.max_epochs, math.ceil(self.hours * 3600 / corpus_seconds)))


_PRETRAINED = AcousticOptions(
    width=256,
    coarse_blocks=5,
    front_channels=16,
    hours=80,
    dropout=0.2,
    encoder="openai/whisper-small",
    encoder_layers=6,  # later layers need the padding that this preset does without
)

PRESETS = {
    "auto": AcousticOptions(
        coarse_blocks=3,
        kernel=5,
        front_channels=0,
        hours=80,
        max_epochs=40,
        batch_seconds=25,
        learning_rate=0.005,
        weight_decay=0.2,
        dropout=0.3,
        consistency=0.5,
        encoders=("openai/whisper-small", "facebook/w2v-bert-2.0"),
        encoder_layers=12,
        silence_cost=4.0,
        patience=4,
        plenty=1.0,
    ),
    "demo": AcousticOptions(
        width=128,
        coarse_blocks=3,
        kernel=5,
        hours=40,
        batch_seconds=30,
        learning_rate=0.01,
        weight_decay=0.2,
        dropout=0.15,
        stretch=0.25,
        warp=0.04,
    ),
    "laptop": AcousticOptions(),
    "pretrained": _PRETRAINED,
    "gpu": AcousticOptions(
        width=384, fine_blocks=2, coarse_blocks=10, hours=300, batch_seconds=200, consistency=0.2
    ),
    "gpu_pretrained": replace(
        _PRETRAINED, encoder_layers=0, encoder_rate=5e-5, hours=200, batch_seconds=120, learning_rate=0.004
    ),
}


def acoustic_options(preset: str = "laptop", **overrides: Any) -> AcousticOptions:
    """A preset with some of its fields replaced."""
    if preset not in PRESETS:
        raise InputError(f"there is no acoustic preset {preset!r}; choose from {', '.join(PRESETS)}")
    names = [field.name for field in fields(AcousticOptions)]
    if unknown := overrides.keys() - names:
        raise InputError(f"there is no acoustic option {min(unknown)!r}; choose from {', '.join(names)}")
    return replace(PRESETS[preset], **overrides)
