"""What a Hugging Face CTC model's configuration says of its outputs, read without transformers."""

import math
from collections.abc import Mapping
from typing import Any

from plm.acoustic.hub import CONFIG, model_table
from plm.acoustic.posteriors import MAX_FRAME_SECONDS

_SAMPLE_RATE, _MEL_HOP = 16000, 160


def stated_blank(config: Mapping[str, Any]) -> Any:
    """Return the id of a blank that is not the padding token, as Omnilingual ASR's is not."""
    return config.get("blank_token_id", 0 if config.get("model_type") == "omniasr_ctc" else None)


def stated_frame_seconds(name: str) -> float | None:
    """Work out a frame's length from the strides. Returns None for an unknown or damaged configuration."""
    features = model_table(name, "preprocessor_config.json") or model_table(
        name, "processor_config.json"
    ).get("feature_extractor", {})
    config = model_table(name, CONFIG)
    try:
        seconds = _hop(config, features) / float(features.get("sampling_rate", _SAMPLE_RATE))
    except (AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
        return None
    return seconds if 0 < seconds <= MAX_FRAME_SECONDS else None


def _hop(config: Mapping[str, Any], features: Mapping[str, Any]) -> float:
    """Count the samples in a frame. The defaults are those of transformers."""
    encoder = config.get("encoder_config") or config.get("audio_config") or config
    hop, adapter_layers = float(features.get("hop_length", _MEL_HOP)), 3
    match config.get("model_type"):
        case "parakeet_ctc":
            hop *= encoder.get("subsampling_factor", 8)
        case "lasr_ctc":
            hop *= encoder.get("subsampling_conv_stride", 2) ** 2
        case "granite_speech5_ctc":  # its features come in pairs
            hop *= 2 * 2.0 ** len(encoder.get("subsample_layers", (0, 1)))
        case "wav2vec2-bert":
            hop, adapter_layers = hop * features.get("stride", 2), 1
        case _:
            hop = math.prod(map(float, encoder["conv_stride"]))
    if config.get("add_adapter"):
        hop *= float(config.get("adapter_stride", 2)) ** config.get("num_adapter_layers", adapter_layers)
    return float(hop)
