"""Two tiny random encoders, and options and features that train on them in seconds."""

from types import SimpleNamespace

import pytest
import torch
import transformers

from plm.acoustic.features import compute_features
from plm.acoustic.options import FeatureOptions, acoustic_options


def save_tiny_whisper(folder):
    sizes = {
        f"{part}_{name}": 2
        for part in ("encoder", "decoder")
        for name in ("layers", "attention_heads", "ffn_dim")
    }
    config = transformers.WhisperConfig(d_model=16, init_std=0.2, **sizes)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)


@pytest.fixture(scope="session")
def joined(tones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    torch.manual_seed(0)
    save_tiny_whisper(folder / "whisper")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    bert = transformers.Wav2Vec2BertConfig(initializer_range=0.2, **sizes)
    transformers.Wav2Vec2BertModel(bert).save_pretrained(folder / "bert")
    train, dev = (
        compute_features(split.recordings, split.supervisions, folder / name, FeatureOptions(16000, 24))
        for name, split in (("train", tones.train), ("dev", tones.dev))
    )
    options = acoustic_options(
        "auto",
        encoders=(str(folder / "whisper"), str(folder / "bert")),
        width=24,
        coarse_blocks=1,
        kernel=9,
        batch_seconds=2.5,
        max_epochs=12,
        learning_rate=0.02,
        time_masking=0,
        frequency_masking=0,
        dropout=0.05,
        consistency=0.1,
        patience=0,
    )
    return SimpleNamespace(
        speech=(train, dev, tones.lexicon, tones.tokens), train=train, dev=dev, options=options
    )
