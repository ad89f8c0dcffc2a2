"""An acoustic model, and the folder that holds everything needed to run it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lhotse import MonoCut

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.acoustic.encoders import Encoder, open_encoder
from plm.acoustic.features import FRAME_SECONDS, fbank
from plm.acoustic.forward import Utterance, log_posteriors
from plm.acoustic.network import STRIDE, Network, output_frames, subtract_mean
from plm.acoustic.options import FeatureOptions, NetworkOptions
from plm.acoustic.utterances import cut_audio
from plm.audio.volume import audible
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.text.symbols import write_symbols
from plm.text.tokens import Tokens, read_tokens
from plm.training.weights import load_weights, save_weights

FORMAT = Format("acoustic model", 2)  # version 1 has no encoder and no Conformer
DESCRIPTION = OWN_DESCRIPTION
TOKENS = "tokens.txt"
ENCODER = "encoder"


@dataclass(frozen=True)
class AcousticModel:
    network: Network
    tokens: Tokens
    features: FeatureOptions
    encoder: Encoder | None = None
    frame_seconds = STRIDE * FRAME_SECONDS

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    def posteriors(self, utterances: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        """From distinct ids and mono float32 samples to (frames, tokens) natural-log posteriors, in order."""
        return log_posteriors(self.network, (self._inputs(key, samples) for key, samples in utterances))

    def cut_posteriors(self, cuts: Sequence[MonoCut]) -> Iterator[tuple[str, np.ndarray]]:
        """Likewise for the cuts of `compute_features`."""
        if self.encoder:
            return self.posteriors(cut_audio(cuts, self.sample_rate))
        return log_posteriors(
            self.network, ((cut.id, subtract_mean(cut.load_features()), None) for cut in cuts)
        )

    def _inputs(self, key: str, samples: np.ndarray) -> Utterance:
        features = subtract_mean(fbank(audible(samples), self.features))
        return (
            key,
            features,
            next(self.encoder.frozen([(samples, output_frames(len(features)))])) if self.encoder else None,
        )


def save_model(folder: str | Path, model: AcousticModel, training: dict[str, Any]) -> None:
    """`training` is a record for the reader; loading ignores it."""
    with atomic_folder(folder, marker=DESCRIPTION) as aside:
        save_weights(aside, model.network, torch.float16)
        write_symbols(aside / TOKENS, model.tokens.symbols)
        if model.encoder:
            model.encoder.save(aside / ENCODER)
        FORMAT.write(
            aside / DESCRIPTION,
            frame_seconds=STRIDE * FRAME_SECONDS,
            blank=model.tokens.blank,
            features={"sample_rate": model.features.sample_rate, "mel_bins": model.features.mel_bins},
            network=asdict(model.network.options),
            encoder=bool(model.encoder),
            training=training,
        )


def load_acoustic_model(folder: str | Path) -> AcousticModel:
    """The model in eval mode, on a GPU if there is one."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; name the folder of a trained acoustic model")
    description = FORMAT.read(folder / DESCRIPTION)
    with FORMAT.checking(folder / DESCRIPTION):
        features = FeatureOptions(**description["features"])
        options = NetworkOptions(**description["network"])
        blank = int(description["blank"])
    tokens = read_tokens(folder / TOKENS, blank=blank)
    encoder = None
    if description.get("encoder"):
        if not (folder / ENCODER).is_dir():
            raise InputError(f"{folder}: lacks its subfolder {ENCODER}; copy the model again")
        encoder = open_encoder(folder / ENCODER, full_windows=False)
    build = partial(Network, features.mel_bins, len(tokens), options, encoded=encoder.size if encoder else 0)
    return AcousticModel(
        load_weights(folder, build, f"{DESCRIPTION} and {TOKENS}"), tokens, features, encoder
    )
