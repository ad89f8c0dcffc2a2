import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from plm.acoustic.encoders import HOP, open_encoder
from plm.acoustic.features import compute_features, fbank, read_cuts
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.options import FeatureOptions, acoustic_options
from plm.acoustic.training import train_acoustic_model
from plm.acoustic.utterances import cut_audio
from plm.errors import InputError
from tests.acoustic.joined import save_tiny_whisper
from tests.faults import room_for


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Random models of two layers, saved as the hub's are."""
    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    save_tiny_whisper(folder / "whisper")
    wav2vec2 = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=4,
        feat_extract_norm="layer",  # as in MMS
        do_stable_layer_norm=True,
    )
    transformers.Wav2Vec2ForCTC(wav2vec2).save_pretrained(folder / "wav2vec2")
    return folder


@pytest.fixture(scope="module")
def cuts(tones, tmp_path_factory):
    options = FeatureOptions(16000, 24, speeds=(0.9, 1.0))
    return compute_features(
        tones.dev.recordings, tones.dev.supervisions, tmp_path_factory.mktemp("f"), options
    )


def noise(frames):
    samples = np.random.default_rng(0).normal(size=frames * HOP).astype(np.float32)
    return (samples - samples.mean()) / samples.std()


def encoded(encoder, samples):
    frames = len(samples) // HOP
    return encoder([encoder.prepare(samples, frames)], [frames])[0]


@torch.no_grad()
def test_thirty_seconds_give_whispers_own_hidden_states(encoders):
    model = transformers.WhisperModel.from_pretrained(encoders / "whisper")
    mel = transformers.WhisperFeatureExtractor()(noise(1500) / 10, sampling_rate=16000, return_tensors="pt")
    expected = model.encoder(mel.input_features, output_hidden_states=True).hidden_states[1][0]
    found = encoded(open_encoder(encoders / "whisper", [1], trainable=True), 7 * noise(1500))
    torch.testing.assert_close(found, torch.layer_norm(expected, (16,)), atol=1e-3, rtol=0)


@torch.no_grad()
def test_a_long_recordings_frames_keep_their_places(encoders):
    encoder = open_encoder(encoders / "wav2vec2", [1], trainable=True)
    model = transformers.AutoModel.from_pretrained(encoders / "wav2vec2", num_hidden_layers=1)
    for one in (encoder.model, model):
        one.encoder.layers[0].attention.out_proj.weight.zero_()  # so that only near samples count
    whole = model(torch.tensor(np.pad(noise(3000), 40))[None]).last_hidden_state[0]
    torch.testing.assert_close(
        encoded(encoder, noise(3000)), torch.layer_norm(whole, (16,)), atol=1e-3, rtol=0
    )


def test_a_cuts_audio_is_what_its_features_came_from(cuts):
    found, options = read_cuts(cuts)
    samples = dict(cut_audio(found, 16000))
    for cut in found:
        assert np.abs(fbank(samples[cut.id], options, cut.duration) - cut.load_features()).mean() < 0.05


@pytest.mark.parametrize(("name", "rate"), [("whisper", 0), ("whisper", 0.003), ("wav2vec2", 0.003)])
def test_a_model_on_an_encoder_needs_only_its_own_folder(tones, encoders, cuts, tmp_path, name, rate):
    source = shutil.copytree(encoders / name, tmp_path / "source")
    sizes = {"width": 16, "coarse_blocks": 1, "front_channels": 0, "max_epochs": 3, "batch_seconds": 3}
    options = acoustic_options("demo", encoder=str(source), encoder_layers=1, encoder_rate=rate, **sizes)
    history = train_acoustic_model(cuts, cuts, tones.lexicon, tones.tokens, tmp_path / "m", options)
    assert history[-1].train_loss < history[0].train_loss
    shutil.rmtree(source)
    model, before = load_acoustic_model(tmp_path / "m"), open_encoder(encoders / name, [1]).state_dict()
    change = max(
        (values - before[key]).abs().max() for key, values in model.encoders.members[0].state_dict().items()
    )
    assert (change > 0.005) == bool(rate)
    clips = {"none": np.zeros(0, np.float32), "few": noise(1)[:5], "silent": 0 * noise(9), "noise": noise(50)}
    outputs = dict(model.posteriors(clips.items()))
    assert [len(output) for output in outputs.values()] == [0, 0, 9, 50]
    assert all(np.allclose(np.exp(output).sum(1), 1, atol=1e-4) for output in outputs.values())


def test_a_full_disk_is_reported_as_the_systems_error(encoders, tmp_path):
    encoder = open_encoder(encoders / "wav2vec2")
    with pytest.raises(OSError, match="too large"), room_for(5000):
        encoder.save(tmp_path)
    assert (tmp_path / "model.safetensors").exists()


def test_fine_tuning_fetches_no_gpu_kernels(encoders):
    assert not open_encoder(encoders / "wav2vec2").train().model.use_kernels


def test_a_wrong_encoder_gets_a_clear_message(encoders, tmp_path):
    with pytest.raises(InputError, match="has 2 layers"):
        open_encoder(encoders / "whisper", [3])
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="a bert model cannot be the encoder"):
        open_encoder(tmp_path)


def test_version_2_opens():
    """A Conformer on a Whisper encoder, with what it gave when it was written."""
    stored = Path(__file__).parent / "samples" / "model-v2"
    [(_, output)] = load_acoustic_model(stored).posteriors([("noise", noise(4))])
    np.testing.assert_allclose(output, np.loadtxt(stored.with_suffix(".txt")), atol=0.05)
