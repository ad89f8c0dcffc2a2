"""Hugging Face CTC models: wav2vec2 and its relatives, and MMS with its adapter for each language."""

from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from plm.acoustic.external import ExternalModel, measure
from plm.acoustic.hub import load_pretrained, model_file, refusal, transformers
from plm.acoustic.packed import pack_linear_layers
from plm.acoustic.vocabulary import read_vocabulary
from plm.errors import InputError
from plm.training.device import best_device, has_fast_bfloat16


def open_ctc_model(name: str, lang: str | None, *, bfloat16: bool = False) -> ExternalModel:
    vocabulary = read_vocabulary(name, lang)
    network, device = _network(name, vocabulary.adapter), best_device()
    extractor = load_pretrained(transformers().AutoFeatureExtractor, name)
    dtype = torch.bfloat16 if bfloat16 and has_fast_bfloat16(device) else torch.float32
    pack_linear_layers(network.to(device, dtype))

    @torch.no_grad()
    def scorer(samples: np.ndarray) -> np.ndarray:
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        return network(**inputs.to(device, dtype)).logits[0].float().cpu().numpy()

    hop, outputs = measure(scorer, extractor.sampling_rate, name)
    tokens = vocabulary.tokens(outputs, network.config.to_dict())
    return ExternalModel(scorer, tokens, extractor.sampling_rate, hop)


def _network(name: str, adapter: str | None) -> Any:
    network, report = load_pretrained(
        transformers().AutoModelForCTC,
        name,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    # transformers would fill these with random numbers. The mask's embedding serves only in training.
    if missing := [key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")]:
        raise InputError(
            f"{name}: its weights lack {min(missing)}; name a model that was fine-tuned with CTC"
        )
    if adapter and getattr(network.config, "adapter_attn_dim", None):
        file = f"adapter.{adapter}.safetensors"
        try:
            model_file(name, file)  # fetches it
            network.load_adapter(adapter, use_safetensors=True, local_files_only=True)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise refusal(name, file, f"{file} is missing or damaged; copy it again") from error
    return network.eval()
