"""A CTC model of torchaudio's, by its bundle's name or from the copy that a model folder keeps of it.

A copy is a description and safetensors weights, so it needs no download and holds no pickle.
"""

from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.bundles import PREFIX, bundle_network, open_bundle
from plm.acoustic.external import ExternalModel, measure, plain_tokens
from plm.errors import InputError
from plm.extras import require
from plm.files.formats import Format
from plm.text.symbols import BOUNDARY
from plm.text.tokens import Tokens

FORMAT = Format("torchaudio model", 1)
DESCRIPTION, WEIGHTS = "bundle.json", "weights.safetensors"


def _describe(source: Path) -> dict[str, Any]:
    if source.is_dir():
        return FORMAT.read(source / DESCRIPTION)
    bundle = open_bundle(source)
    from torchaudio import pipelines

    if not isinstance(bundle, pipelines.Wav2Vec2ASRBundle):
        raise InputError(f"{source}: has no CTC output; name a bundle that has, such as {PREFIX}MMS_FA")
    # An aligner's star is no output of its network, but a column of zeros that would win every frame.
    # plm's aligner has a state of its own for speech that the text lacks.
    is_aligner = isinstance(bundle, pipelines.Wav2Vec2FABundle)
    return {
        "labels": bundle.get_labels(star=None) if is_aligner else bundle.get_labels(),
        "sample_rate": int(bundle.sample_rate),
        "normalises": bundle._normalize_waveform,
        "architecture": bundle._model_type,
        "parameters": bundle._params,
    }


def bundle_tokens(source: Path) -> Tokens:
    description = _describe(source)
    with FORMAT.checking(source):
        return plain_tokens(description["labels"], 0, BOUNDARY, str(source))


def copy_bundle(source: Path, target: Path) -> None:
    from safetensors.torch import save_file

    description = _describe(source)
    weights = _network(source, description).state_dict()
    save_file({name: tensor.contiguous() for name, tensor in weights.items()}, target / WEIGHTS)
    FORMAT.write(target / DESCRIPTION, **description)


def open_bundle_model(source: Path, *, bfloat16: bool = False) -> ExternalModel:
    import torch

    from plm.acoustic.packed import pack_linear_layers
    from plm.training.device import best_device, has_fast_bfloat16

    description, tokens, device = _describe(source), bundle_tokens(source), best_device()
    dtype = torch.bfloat16 if bfloat16 and has_fast_bfloat16(device) else torch.float32
    network = _network(source, description).to(device, dtype)
    pack_linear_layers(network)

    @torch.no_grad()
    def scorer(samples: np.ndarray) -> np.ndarray:
        waveform = torch.tensor(samples, dtype=torch.float32)[None]
        if description["normalises"]:
            waveform = torch.nn.functional.layer_norm(waveform, waveform.shape)
        return network(waveform.to(device, dtype))[0][0].float().cpu().numpy()

    with FORMAT.checking(source):
        if not 4000 <= (rate := description["sample_rate"]) <= 192_000:
            raise ValueError(f"its sample rate is {rate}")
        hop, outputs = measure(scorer, rate, str(source))
        if outputs != len(tokens):
            raise ValueError(f"it has {outputs} outputs and {len(tokens)} labels")
    return ExternalModel(scorer, tokens, rate, hop)


def _network(source: Path, description: dict[str, Any]) -> Any:
    if not source.is_dir():
        return bundle_network(source)
    require("torchaudio", "torchaudio", "a model of torchaudio's")
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file
    from torchaudio import models

    with FORMAT.checking(source):
        try:
            weights, parameters = load_file(source / WEIGHTS), description["parameters"]
            if parameters["encoder_num_layers"] > len(weights):
                raise ValueError("it lacks the weights of its layers")
            build = {"Wav2Vec2": models.wav2vec2_model, "WavLM": models.wavlm_model}
            with torch.device("meta"):  # so that only the weights themselves take memory
                network = build[description["architecture"]](**parameters)
            network.load_state_dict(weights, assign=True)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise ValueError(f"{WEIGHTS} is missing or does not fit") from error
    return network.eval()
