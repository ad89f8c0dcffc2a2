"""An acoustic model, and the folder that holds everything needed to run it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lhotse import MonoCut
from torch import Tensor

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.acoustic.features import FRAME_SECONDS, fbank
from plm.acoustic.forward import log_posteriors
from plm.acoustic.frame_store import stored_frames
from plm.acoustic.joined import JoinedEncoders, forked, load_encoders
from plm.acoustic.network import STRIDE, Network, output_frames, subtract_mean
from plm.acoustic.options import FeatureOptions, NetworkOptions
from plm.acoustic.utterances import cut_audio
from plm.audio.volume import audible
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.text.symbols import write_symbols
from plm.text.token_files import read_tokens
from plm.text.tokens import Tokens
from plm.training.weights import load_weights, save_weights

FORMAT = Format("acoustic model", 3)  # version 1 has no encoder and no Conformer, and 2 one encoder at most
DESCRIPTION = OWN_DESCRIPTION
TOKENS = "tokens.txt"

_SINGLE_ENCODER = {"members": [{"layers": [], "full_windows": False}], "coarse": False}  # as in version 2


@dataclass(frozen=True)
class AcousticModel:
    network: Network
    tokens: Tokens
    features: FeatureOptions
    encoders: JoinedEncoders | None = None
    frame_seconds = STRIDE * FRAME_SECONDS

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    def posteriors(self, utterances: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        """From distinct ids and mono float32 samples to (frames, tokens) natural-log posteriors, in order."""
        heard: Iterator[tuple[str, np.ndarray, np.ndarray]]
        heard = ((key, subtract_mean(fbank(audible(one), self.features)), one) for key, one in utterances)
        encoded: Iterator[Tensor | None] = repeat(None)
        if self.encoders:
            heard, ahead = forked(heard, 2)
            encoded = self.encoders.frozen((one, output_frames(len(features))) for _, features, one in ahead)
        inputs = ((key, features, own) for (key, features, _), own in zip(heard, encoded, strict=False))
        return log_posteriors(self.network, inputs)

    def cut_posteriors(
        self, cuts: Sequence[MonoCut], store: str | Path | None = None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Likewise for the cuts of `compute_features`. The folder `store` keeps the encoders' frames."""
        encoded: Iterator[Tensor | None] = repeat(None)
        if self.encoders:
            if not store:
                return self.posteriors(cut_audio(cuts, self.sample_rate))
            device = self.network.mean.device
            encoded = (one.load(device) for one in stored_frames(Path(store), self.encoders, cuts))
        inputs = (
            (cut.id, subtract_mean(cut.load_features()), own) for cut, own in zip(cuts, encoded, strict=False)
        )
        return log_posteriors(self.network, inputs)


def save_model(folder: str | Path, model: AcousticModel, training: dict[str, Any]) -> None:
    """`training` is a record for the reader; loading ignores it."""
    with atomic_folder(folder, marker=DESCRIPTION) as aside:
        save_weights(aside, model.network, torch.float16)
        write_symbols(aside / TOKENS, model.tokens.symbols)
        FORMAT.write(
            aside / DESCRIPTION,
            frame_seconds=STRIDE * FRAME_SECONDS,
            blank=model.tokens.blank,
            features={"sample_rate": model.features.sample_rate, "mel_bins": model.features.mel_bins},
            network=asdict(model.network.options),
            encoders=model.encoders.save(aside) if model.encoders else None,
            training=training,
        )


def load_acoustic_model(folder: str | Path, *, trainable: bool = False) -> AcousticModel:
    """Load the model in eval mode, on a GPU if there is one. `trainable` encoders can be fine-tuned."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; name the folder of a trained acoustic model")
    description = FORMAT.read(folder / DESCRIPTION)
    with FORMAT.checking(folder / DESCRIPTION):
        features = FeatureOptions(**description["features"])
        options = NetworkOptions(**description["network"])
        blank = int(description["blank"])
        joined = _SINGLE_ENCODER if description.get("encoder") else description.get("encoders")
        encoders = load_encoders(folder, **joined, trainable=trainable) if joined else None
    tokens = read_tokens(folder / TOKENS, blank=blank)
    size, coarse = (encoders.size, encoders.coarse) if encoders else (0, False)
    build = partial(Network, features.mel_bins, len(tokens), options, encoded=size, coarse=coarse)
    return AcousticModel(
        load_weights(folder, build, f"{DESCRIPTION} and {TOKENS}"), tokens, features, encoders
    )
