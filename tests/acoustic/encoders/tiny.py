"""Random models of every family, saved as the hub's are, and what their own libraries make of audio."""

import numpy as np
import torch
import transformers

from plm.acoustic.encoders import HOP

WIDTH, DEPTH = 128, 3
OWN = ("whisper", "w2v-bert")  # which plm computes itself
WAVEFORM = ("wav2vec2", "mms", "hubert", "wavlm")

_SIZES = {
    "hidden_size": WIDTH,
    "num_hidden_layers": DEPTH,
    "num_attention_heads": 2,
    "intermediate_size": 192,
}
_WAVEFORM = _SIZES | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "initializer_range": 0.08}


def _whisper():
    sizes = {"encoder_layers": DEPTH, "encoder_attention_heads": 2, "encoder_ffn_dim": 192, "init_std": 0.08}
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 2, "vocab_size": 4}
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0)
    config = transformers.WhisperConfig(d_model=WIDTH, **sizes, **decoder, **ids)
    return transformers.WhisperForConditionalGeneration(config)


_MODELS = {
    "whisper": _whisper,
    "w2v-bert": lambda: transformers.Wav2Vec2BertForCTC(
        transformers.Wav2Vec2BertConfig(initializer_range=0.08, vocab_size=4, **_SIZES)
    ),
    "wav2vec2": lambda: transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**_WAVEFORM)),
    "mms": lambda: transformers.Wav2Vec2ForCTC(
        transformers.Wav2Vec2Config(feat_extract_norm="layer", do_stable_layer_norm=True, **_WAVEFORM)
    ),
    "hubert": lambda: transformers.HubertModel(transformers.HubertConfig(**_WAVEFORM)),
    "wavlm": lambda: transformers.WavLMModel(transformers.WavLMConfig(**_WAVEFORM)),
}


@torch.no_grad()
def save_tiny(family, folder, **options):
    torch.manual_seed(0)
    model = _MODELS[family]().eval()
    for values in model.parameters():
        if values.dim() == 1:  # biases start at 0 and norms at 1, which would hide a mistake in them
            values += 0.2 * torch.randn_like(values)
    model.half().float().save_pretrained(folder, **options)
    return model.base_model


def speech(frames, seed=0):
    """Noise whose loudness changes, at mean 0 and deviation 1, as a pair for `frozen`."""
    rng = np.random.default_rng(seed)
    samples = (rng.normal(size=(frames, HOP)) * rng.uniform(0.1, 1, (frames, 1))).astype(np.float32).ravel()
    return ((samples - samples.mean()) / samples.std() if frames else samples), frames


@torch.no_grad()
def hidden_states(family, model, samples):
    """Each layer's standardised frames, as transformers computes them. Whisper is padded to 30 seconds."""
    seen, options = [], {"sampling_rate": 16000, "return_tensors": "pt"}
    hooks = [
        layer.register_forward_hook(
            lambda _, __, output: seen.append(output[0] if type(output) is tuple else output)
        )
        for layer in model.encoder.layers
    ]
    if family == "whisper":
        model.encoder(transformers.WhisperFeatureExtractor()(samples / 10, **options).input_features)
    elif family == "w2v-bert":
        model(
            transformers.SeamlessM4TFeatureExtractor()(
                np.pad(samples / 10, 120, "reflect"), **options
            ).input_features
        )
    else:
        model(torch.tensor(np.pad(samples, 40))[None])
    for hook in hooks:
        hook.remove()
    states = map(model.encoder.layer_norm, seen) if family == "mms" else seen
    return [torch.layer_norm(state[0, : len(samples) // HOP], (WIDTH,)) for state in states]


def forward(encoder, utterances):
    return encoder([encoder.prepare(*one) for one in utterances], [frames for _, frames in utterances])


def distance(found, expected):
    """The root mean square of the difference. Standardised frames that have nothing in common give 1.4."""
    assert found.shape == expected.shape
    return float((found.detach().cpu().float() - expected.detach().cpu().float()).square().mean().sqrt())
