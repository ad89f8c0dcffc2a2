"""A pretrained speech encoder (wav2vec2, MMS, HuBERT, WavLM or Whisper) as a source of 20 ms frames."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save as serialise
from torch import Tensor, nn
from torch.nn import functional

from plm.acoustic.hub import WEIGHTS, load_pretrained, transformers
from plm.errors import InputError
from plm.training.device import has_fast_bfloat16

SAMPLE_RATE = 16000
HOP = 320  # samples per frame

_WAVEFORM_MODELS = ("wav2vec2", "hubert", "wavlm")
_WINDOW, _MARGIN = 1500, 100  # frames that are encoded at once, and those at each end that are only context
_ROUND_FRAMES = 25  # few distinct sizes, since torch prepares kernels for each


class Encoder(nn.Module):
    """The first `layers` layers of a model, or all for 0."""

    def __init__(self, name: str | Path, layers: int = 0) -> None:
        super().__init__()
        library = transformers()
        config = load_pretrained(library.AutoConfig, name)
        self.is_whisper = config.model_type == "whisper"
        if not self.is_whisper and (
            config.model_type not in _WAVEFORM_MODELS or config.inputs_to_logits_ratio != HOP
        ):
            raise InputError(
                f"{name}: a {config.model_type} model cannot be the encoder; "
                "name a wav2vec2, MMS, HuBERT, WavLM or Whisper model with 20 ms frames"
            )
        if layers > config.num_hidden_layers:
            raise InputError(f"{name}: has {config.num_hidden_layers} layers; lower encoder_layers")
        config.num_hidden_layers = layers or config.num_hidden_layers
        if self.is_whisper:
            self.mel = library.WhisperFeatureExtractor(feature_size=config.num_mel_bins)
            cls = library.models.whisper.modeling_whisper.WhisperEncoder
            options = {"key_mapping": {r"^(model\.)?encoder\.": ""}}
        else:
            config.layerdrop, config.apply_spec_augment = 0.0, False  # the trainer masks, from its own seed
            cls, options = library.AutoModel, {}
        self.model, report = load_pretrained(
            cls,
            name,
            config=config,
            use_safetensors=True,
            use_kernels=False,  # or training on a GPU would fetch programs from the hub
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
        if missing := set(report["missing_keys"]) - {"masked_spec_embed"}:
            raise InputError(f"{name}: its weights lack {min(missing)}; download or copy it again")
        if not self.is_whisper:
            self.model.feature_extractor._freeze_parameters()
        self.size: int = config.hidden_size
        self.eval()

    def for_inference(self) -> "Encoder":
        """Hold the matrices in the precision that `frozen` uses, or each utterance would convert them all."""
        if has_fast_bfloat16(self.model.device):
            for layer in self.model.modules():
                if type(layer) in (nn.Linear, nn.Conv1d):
                    layer.bfloat16()
        return self

    def save(self, folder: Path) -> None:
        """Write a Hugging Face folder in float16. `save_pretrained` would hide why a write failed."""
        weights = {name: values.half().contiguous() for name, values in self.model.state_dict().items()}
        self.model.config.save_pretrained(folder)
        (folder / WEIGHTS).write_bytes(serialise(weights, metadata={"format": "pt"}))

    def forward(self, samples: np.ndarray, frames: int) -> Tensor:
        """Encode 16 kHz samples of any length and volume. Returns (frames, size), each frame standardised."""
        samples = (samples - samples.mean()) / max(samples.std(), 1e-7) if len(samples) else samples
        pieces, step = [], _WINDOW if frames <= _WINDOW else _WINDOW - 2 * _MARGIN
        for first in range(0, max(frames, 1), step):
            start, last = max(first - _MARGIN, 0), min(first + step, frames)
            length = max(min(last + _MARGIN, frames) - start, 1)
            length += -length % _ROUND_FRAMES
            piece = samples[start * HOP :][: length * HOP].astype(np.float32)
            encoded = self._encode(np.pad(piece, (0, length * HOP - len(piece))))
            pieces.append(encoded[first - start : last - start])
        return functional.layer_norm(torch.cat(pieces).float(), (self.size,))

    @torch.no_grad()
    def frozen(self, samples: np.ndarray, frames: int) -> Tensor:
        """Encode as `forward` does but with no gradient, and return bfloat16 frames on the CPU."""
        device = self.model.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            return self(samples, frames).bfloat16().cpu()

    def _encode(self, samples: np.ndarray) -> Tensor:
        model = self.model
        if not self.is_whisper:  # the padding centres a frame's 400 samples on its hop
            return model(torch.tensor(np.pad(samples, 40), device=model.device)[None]).last_hidden_state[0]
        # The model's own forward insists on 30 s, which would be ten times the work for a short utterance.
        with torch.autocast("cpu", enabled=False):
            mel = self.mel(samples / 10, sampling_rate=SAMPLE_RATE, padding=False, return_tensors="pt")
        x = functional.gelu(model.conv2(functional.gelu(model.conv1(mel.input_features.to(model.device))))).mT
        x = x + model.embed_positions.weight[: x.shape[1]]
        for layer in model.layers:
            x = layer(x, None)
        return x[0]
