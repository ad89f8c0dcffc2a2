"""Pretrained speech encoders as sources of 20 ms frames, with an adapter for each family of models."""

from collections.abc import Sequence
from pathlib import Path

from plm.acoustic.bundles import bundle_name
from plm.acoustic.encoders.base import HOP, SAMPLE_RATE, WINDOW, Encoder
from plm.acoustic.encoders.checkpoint import Checkpoint
from plm.acoustic.encoders.w2v_bert import W2vBert
from plm.acoustic.encoders.waveform import BUNDLE_TYPE, BundleCheckpoint, BundleEncoder, WaveformEncoder
from plm.acoustic.encoders.whisper import Whisper
from plm.errors import InputError
from plm.training.device import best_device

__all__ = ["HOP", "SAMPLE_RATE", "Encoder", "encoder_cost", "encoder_depth", "encoder_width", "open_encoder"]

_FAMILIES: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "wav2vec2-bert": W2vBert,
    "wav2vec2": WaveformEncoder,
    "hubert": WaveformEncoder,
    "wavlm": WaveformEncoder,
    BUNDLE_TYPE: BundleEncoder,
}


def open_encoder(
    name: str | Path, layers: Sequence[int] = (), *, full_windows: bool = True, trainable: bool = False
) -> Encoder:
    """Open a hub model, a bundle or a folder, on a GPU if there is one.

    `layers` count from 1, and none means the last. With `full_windows`, Whisper hears each utterance as if it
    were padded to 30 seconds.
    """
    family, checkpoint = _find(name)
    with checkpoint.checking():
        encoder = family(checkpoint, layers, full_windows, trainable)
    return encoder.to(best_device()).eval()


def encoder_depth(name: str | Path) -> int:
    """Count a model's layers, from its configuration alone."""
    family, checkpoint = _find(name)
    with checkpoint.checking():
        return checkpoint.number(family.depth_key)


def encoder_width(name: str | Path) -> int:
    """Give the size of a layer's frames, likewise."""
    family, checkpoint = _find(name)
    with checkpoint.checking():
        return checkpoint.number(family.width_key)


def encoder_cost(name: str | Path, layer: int = 0, seconds: float = 5.0) -> float:
    """Estimate the GFLOP for a second of audio up to `layer` (0 is the last), in utterances of `seconds`."""
    frames = min(max(round(seconds * SAMPLE_RATE / HOP), 1), WINDOW)
    family, checkpoint = _find(name)
    with checkpoint.checking():
        products = family.products(checkpoint, layer or checkpoint.number(family.depth_key), frames)
    return 2 * products / frames * SAMPLE_RATE / HOP / 1e9


def _find(name: str | Path) -> tuple[type[Encoder], Checkpoint]:
    checkpoint = BundleCheckpoint(name) if bundle_name(name) else Checkpoint(name)
    kind = str(checkpoint.config.get("model_type"))
    if kind not in _FAMILIES:
        raise InputError(
            f"{name}: a {kind} model cannot be the encoder; "
            "name a w2v-BERT, Whisper, wav2vec2, MMS, HuBERT or WavLM model"
        )
    return _FAMILIES[kind], checkpoint
