"""The models that hear the waveform (wav2vec2, MMS, HuBERT and WavLM), run by transformers or by torchaudio.

Their convolutions are never trained here, so what those make of a window serves as its features.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plm.acoustic.bundles import bundle_network, open_bundle
from plm.acoustic.encoders.base import HOP, SAMPLE_RATE, Encoder, in_steps
from plm.acoustic.encoders.blocks import Batch
from plm.acoustic.encoders.checkpoint import Checkpoint
from plm.acoustic.hub import load_pretrained, transformers
from plm.errors import InputError
from plm.extras import require
from plm.training.device import best_device, has_fast_bfloat16

BUNDLE_TYPE = "torchaudio"  # the model_type of a saved bundle

type Convolutions = Sequence[Sequence[int]]  # the channels, the taps and the stride of each

_EDGE = 40  # samples of padding, which centre a frame's 400 samples on its hop


class _Waveform(Encoder):
    inner_key: str

    def __init__(self, checkpoint: Checkpoint, layers: Sequence[int], full_windows: bool, trainable: bool):
        super().__init__(checkpoint, layers, full_windows, trainable)
        if math.prod(stride for _, _, stride in self._convolutions(checkpoint)) != HOP:
            raise InputError(
                f"{checkpoint.name}: cannot be the encoder, since its frames are not 20 ms apart"
            )
        self.model: Any = self._load()
        (self.model.feature_extractor if trainable else self.model).requires_grad_(False)
        if not trainable and has_fast_bfloat16(best_device()):  # or each window would convert the matrices
            for part in self.model.modules():
                if type(part) is nn.Linear:
                    part.bfloat16()

    @classmethod
    def products(cls, checkpoint: Checkpoint, depth: int, frames: int) -> float:
        width = checkpoint.number(cls.width_key)
        layer = width * (4 * width + 2 * checkpoint.number(cls.inner_key) + 2 * frames)
        front, inputs, outputs = (
            8.0 * width * width,
            1,
            float(HOP),
        )  # first the convolution that gives positions
        for channels, taps, stride in cls._convolutions(checkpoint):
            outputs /= stride
            front, inputs = front + outputs * inputs * channels * taps, channels
        return frames * (front + depth * layer)

    @classmethod
    def _convolutions(cls, checkpoint: Checkpoint) -> Convolutions:
        raise NotImplementedError

    def _load(self) -> nn.Module:
        raise NotImplementedError

    def _convolve(self, samples: Tensor) -> Tensor:
        raise NotImplementedError

    def _padded_states(self, features: Tensor, real: Tensor | None) -> list[Tensor]:
        """Run the layers on (windows, longest, channels), of which `real` marks what is not padding."""
        raise NotImplementedError

    def _padded(self, frames: int) -> int:
        return in_steps(frames)

    def _features(self, samples: np.ndarray) -> Tensor:
        with self._fastest_floats():
            return self._convolve(torch.from_numpy(np.pad(samples, _EDGE)).to(self.device)[None]).float()

    def _states(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[int]]:
        lengths = [len(one) for one in inputs]
        batch = Batch(lengths, self.device)
        real = None if batch.real.all() else torch.from_numpy(batch.real).to(self.device)
        return [
            batch.unpad(state) for state in self._padded_states(batch.pad(torch.cat(list(inputs))), real)
        ], lengths

    def _tensors(self) -> Iterable[tuple[str, Tensor]]:
        return self.model.state_dict().items()


class WaveformEncoder(_Waveform):
    depth_key, width_key, inner_key = "num_hidden_layers", "hidden_size", "intermediate_size"

    @classmethod
    def _convolutions(cls, checkpoint: Checkpoint) -> Convolutions:
        return list(
            zip(*(checkpoint.config[f"conv_{part}"] for part in ("dim", "kernel", "stride")), strict=True)
        )

    def _load(self) -> nn.Module:
        library, name = transformers(), self.checkpoint.name
        config = load_pretrained(library.AutoConfig, name)
        config.num_hidden_layers = max(self.layers)
        config.add_adapter = False  # it would follow the last layer
        config.layerdrop, config.apply_spec_augment = 0.0, False  # the trainer masks, from its own seed
        model, report = load_pretrained(
            library.AutoModel,
            name,
            config=config,
            use_safetensors=True,
            use_kernels=False,  # or training on a GPU would fetch programs from the hub
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := set(report["missing_keys"]) - {"masked_spec_embed"}:
            raise InputError(f"{name}: its weights lack {min(missing)}; download or copy it again")
        if hasattr(model, "masked_spec_embed"):
            model.masked_spec_embed = None  # it is unused, and random if the checkpoint lacks it
        model.feature_extractor._freeze_parameters()
        self._seen = seen = threading.local()
        for layer in model.encoder.layers:
            layer.register_forward_hook(lambda _, __, output: seen.states.append(_first(output)))
        return model  # type: ignore[no-any-return]

    def _convolve(self, samples: Tensor) -> Tensor:
        return self.model.feature_extractor(samples)[0].T  # type: ignore[no-any-return]

    def _padded_states(self, features: Tensor, real: Tensor | None) -> list[Tensor]:
        encoder, self._seen.states = self.model.encoder, []
        encoder(_first(self.model.feature_projection(features)), attention_mask=real)
        states = [self._seen.states[layer - 1] for layer in self.layers]
        del self._seen.states
        # The last kept layer gets this norm, and a layer's frames must not depend on which is last.
        return list(map(encoder.layer_norm, states)) if self.model.config.do_stable_layer_norm else states


class BundleCheckpoint(Checkpoint):
    """A bundle of `torchaudio.pipelines`, whose configuration is the arguments of its model."""

    @cached_property
    def config(self) -> dict[str, Any]:
        bundle = open_bundle(self.name)
        if bundle.sample_rate != SAMPLE_RATE:
            raise InputError(
                f"{self.name}: cannot be the encoder, since it does not take {SAMPLE_RATE} Hz audio"
            )
        return {**bundle._params, "model_type": BUNDLE_TYPE}

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        return iter(bundle_network(self.name).state_dict().items())


class BundleEncoder(_Waveform):
    depth_key, width_key, inner_key = "encoder_num_layers", "encoder_embed_dim", "encoder_ff_interm_features"

    @classmethod
    def _convolutions(cls, checkpoint: Checkpoint) -> Convolutions:
        usual = [(512, 10, 5), *[(512, 3, 2)] * 4, *[(512, 2, 2)] * 2]
        return checkpoint.config["extractor_conv_layer_config"] or usual

    def _load(self) -> nn.Module:
        model = (
            bundle_network(self.checkpoint.name)
            if isinstance(self.checkpoint, BundleCheckpoint)
            else self._saved()
        )
        model.aux = None
        transformer = model.encoder.transformer
        del transformer.layers[max(self.layers) :]
        transformer.layer_norm.requires_grad_(transformer.layer_norm_first)  # otherwise it is unused
        return model  # type: ignore[no-any-return]

    def _saved(self) -> Any:
        require("torchaudio", "torchaudio", str(self.checkpoint.name))
        from torchaudio import models

        config = self.checkpoint.config
        sizes = {key: value for key, value in config.items() if key.startswith(("encoder_", "extractor_"))}
        build = models.wavlm_model if self._is_wavlm else models.wav2vec2_model
        with torch.device("meta"):
            model = build(**sizes | {self.depth_key: max(self.layers)}, aux_num_out=None)
        shapes = model.state_dict().items()
        weights = {name: self.checkpoint.tensor(name, *like.shape).float() for name, like in shapes}
        model.load_state_dict(weights, assign=True)
        return model

    def _convolve(self, samples: Tensor) -> Tensor:
        return self.model.feature_extractor(samples, None)[0][0]  # type: ignore[no-any-return]

    def _padded_states(self, features: Tensor, real: Tensor | None) -> list[Tensor]:
        # The encoder's own methods give WavLM's layers a kind of mask that they refuse.
        encoder, states, positions = self.model.encoder, [], None
        x, masks = encoder.feature_projection(features), {}
        if real is not None:
            x = x * real[..., None]
            masks = {"key_padding_mask": ~real}
            if not self._is_wavlm:
                masks = {"attention_mask": real[:, None, None].expand(-1, 1, real.shape[1], -1)}
        x = encoder.transformer._preprocess(x)
        for layer in encoder.transformer.layers:
            x, positions = layer(x, position_bias=positions, **masks)
            states.append(x)
        return [states[layer - 1] for layer in self.layers]

    @property
    def _is_wavlm(self) -> bool:
        return "encoder_num_buckets" in self.checkpoint.config


def _first(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    return output[0] if isinstance(output, tuple) else output
