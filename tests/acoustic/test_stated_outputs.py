"""The blank and the frame length that a model states, against what its network does."""

import json

import numpy as np
import onnx
import pytest
import torch
from tokenizers import Tokenizer, models

from plm import Decoder
from plm.acoustic.hub import transformers
from plm.acoustic.loading import open_acoustic
from tests.acoustic.test_external import NOISE, run

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SYMBOLS = ["<s>", "<pad>", "</s>", "<unk>", "|", " ", "a", "b"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WAVEFORM = SIZES | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
FAMILIES = {  # the extractor, the options, the blank and the frame length
    "OmniASRCTC": ("OmniASR", {"audio_config": WAVEFORM}, 0, 0.02),
    "Wav2Vec2": ("Wav2Vec2", WAVEFORM | {"add_adapter": True, "num_adapter_layers": 1}, 1, 0.04),
    "WavLM": ("Wav2Vec2", WAVEFORM, 1, 0.02),
    "Wav2Vec2Bert": ("SeamlessM4T", SIZES | {"add_adapter": True}, 1, 0.04),
    "ParakeetCTC": ("Parakeet", {"encoder_config": SIZES | {"subsampling_conv_channels": 4}}, 1, 0.08),
    "LasrCTC": ("Lasr", {"encoder_config": SIZES | {"conv_kernel_size": 3}}, 1, 0.04),
    "GraniteSpeech5CTC": ("GraniteSpeech5", {"encoder_config": SIZES | {"vocab_size": 8}}, 1, 0.08),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_way_of_naming_a_model_gives_its_blank_and_its_frames(tmp_path, family):
    library, (extractor, options, blank, seconds) = transformers(), FAMILIES[family]
    config = getattr(library, f"{family}Config")(vocab_size=len(SYMBOLS), pad_token_id=1, **options)
    (network := library.AutoModelForCTC.from_config(config).eval()).save_pretrained(tmp_path)
    (features := getattr(library, f"{extractor}FeatureExtractor")()).save_pretrained(tmp_path)
    inner = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(SYMBOLS)}, []))
    library.ParakeetTokenizer(tokenizer_object=inner, pad_token="<pad>").save_pretrained(tmp_path)
    model = open_acoustic(tmp_path)
    assert (model.tokens.blank, model.tokens.boundary, model.frame_seconds) == (blank, 5, seconds)
    logits = network(**features(NOISE, sampling_rate=16000, return_tensors="pt")).logits[0].detach()
    np.testing.assert_allclose(run(model), logits.log_softmax(1), atol=1e-4)
    tokenizer = library.ParakeetTokenizer.from_pretrained(tmp_path)
    for source in (tmp_path, tmp_path / "tokenizer.json", tokenizer):
        decoder = Decoder(source, method="greedy")
        assert (decoder.tokens.blank, decoder.tokens.boundary, decoder.frame_seconds) == (blank, 5, seconds)
    assert Decoder(tmp_path, method="greedy", frame_seconds=0.5).frame_seconds == 0.5


def test_decode_asks_the_model_if_the_posteriors_do_not_say(plm, tmp_path):
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "a": 1}')
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "parakeet_ctc"}))
    np.savez(tmp_path / "x.npz", x=np.eye(2)[[0, 0, 1, 0]])
    options = "--tokens", tmp_path, "--method", "greedy", "--ctm", tmp_path / "ctm"
    assert plm("decode", tmp_path / "x.npz", *options, "--out", tmp_path / "text")[0] == 0
    assert list(map(float, (tmp_path / "ctm").read_text().split()[2:4])) == [0.16, 0.08]


class Waveform(torch.nn.Conv1d):
    def forward(self, x):
        return super().forward(x[:, None]).transpose(1, 2)


def test_sherpa_onnx_s_export_of_omnilingual_asr(tmp_path):
    network, path = Waveform(1, len(SYMBOLS), 400, 320), tmp_path / "model.onnx"
    names = {"input_names": ["x"], "output_names": ["logits"], "dynamic_axes": {"x": {0: "N", 1: "samples"}}}
    torch.onnx.export(network, torch.zeros(1, 1000), path, dynamo=False, **names)
    onnx.helper.set_model_props(export := onnx.load(path), {"model_type": "omnilingual-asr"})
    onnx.save(export, path)
    (tmp_path / "tokens.txt").write_text("".join(f"{symbol} {i}\n" for i, symbol in enumerate(SYMBOLS)))
    model = open_acoustic(tmp_path)
    assert (model.tokens.blank, model.tokens.boundary, model.frame_seconds) == (0, 5, 0.02)
    heard = torch.nn.functional.layer_norm(torch.tensor(NOISE + 0.3), NOISE.shape)[None]
    np.testing.assert_allclose(run(model, NOISE + 0.3), network(heard)[0].log_softmax(1).detach(), atol=1e-4)
    assert Decoder(tmp_path / "tokens.txt", method="greedy")(np.eye(8)[[6, 0, 6, 5, 7]]).text == "aa b"
