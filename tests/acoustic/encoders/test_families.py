import json
import shutil
from itertools import count

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode
from torchaudio import models, pipelines

from plm.acoustic.encoders import base, encoder_cost, open_encoder, stack, whisper
from plm.errors import InputError
from tests.acoustic.encoders.tiny import (
    DEPTH,
    OWN,
    WAVEFORM,
    WIDTH,
    distance,
    forward,
    hidden_states,
    save_tiny,
    speech,
)

ROUNDING = 0.05  # of int8 or bfloat16


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """From each family to its folder and transformers' own model."""
    root = tmp_path_factory.mktemp("tiny")
    return {family: (root / family, save_tiny(family, root / family)) for family in OWN + WAVEFORM}


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("family", OWN + WAVEFORM)
def test_frames_are_transformers_hidden_states(tiny, family, monkeypatch):
    monkeypatch.setattr(whisper, "FRAMES_PER_STAND_IN", 1)  # which is the same as padding
    (folder, model), (samples, frames) = tiny[family], speech(100)
    first, second, _ = hidden_states(family, model, samples)
    expected, louder = torch.cat([second, first], 1), [(7 * samples + 1, frames)]
    assert distance(forward(open_encoder(folder, [2, 1], trainable=True), louder)[0], expected) < (
        0.002 if family in OWN else ROUNDING / 2
    )
    assert distance(next(open_encoder(folder, [2, 1]).frozen(louder)), expected) < ROUNDING


def test_a_few_stand_ins_do_for_whispers_padding(tiny):
    (folder, model), utterance = tiny["whisper"], speech(75)
    padded = hidden_states("whisper", model, utterance[0])[-1]
    full, bare = (
        distance(forward(open_encoder(folder, full_windows=full, trainable=True), [utterance])[0], padded)
        for full in (True, False)
    )
    assert full < 0.1 * bare


@pytest.mark.parametrize("family", OWN + WAVEFORM)
def test_a_training_batch_gives_each_utterance_its_own_frames(tiny, family):
    encoder = open_encoder(tiny[family][0], [1, 2], trainable=True)
    utterances = [speech(frames, frames) for frames in (30, 0, 1, 90)]
    together = forward(encoder, utterances)
    for found, utterance in zip(together, utterances, strict=True):
        torch.testing.assert_close(found, forward(encoder, [utterance])[0], atol=1e-3, rtol=0)
    (torch.cat(together) * torch.randn(encoder.size)).sum().backward()
    assert all(p.grad.isfinite().all() for p in encoder.parameters() if p.requires_grad)


@pytest.mark.parametrize("family", ["whisper", "w2v-bert", "wav2vec2"])
def test_frames_depend_neither_on_neighbours_nor_on_threads(tiny, family, threads):
    encoder = open_encoder(tiny[family][0], [1, 2])
    utterances = [speech(frames, frames) for frames in (130, 0, 1, 600, 7)] + [(np.zeros(999, np.float32), 3)]
    threads(1)
    alone = [next(encoder.frozen([one])) for one in utterances]
    threads(3)
    for found, expected, (_, frames) in zip(encoder.frozen(utterances), alone, utterances, strict=True):
        assert found.shape == (frames, 2 * WIDTH)
        assert torch.equal(found, expected)
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("family", OWN)
def test_every_path_agrees_on_long_and_nearly_full_windows(tiny, family, monkeypatch):
    utterances = [speech(frames) for frames in (1495, 20, 1620)]
    with torch.no_grad():
        expected = forward(open_encoder(tiny[family][0], [1], trainable=True), utterances)
    fastest = list(open_encoder(tiny[family][0], [1]).frozen(utterances))
    monkeypatch.setattr(stack, "has_int8", lambda _: False)
    monkeypatch.setattr(stack.Stack, "_frozen_on_cpu", base.Encoder._frozen_on_gpu)
    floats = list(open_encoder(tiny[family][0], [1]).frozen(utterances))
    assert max(map(distance, fastest + floats, expected + expected)) < ROUNDING


def test_utterances_are_read_only_a_batch_ahead(tiny, threads):
    threads(1)
    numbers = count()
    next(open_encoder(tiny["w2v-bert"][0], [1]).frozen(speech(0) for _ in numbers))
    assert next(numbers) < 100


@pytest.mark.parametrize("family", ["whisper", "w2v-bert", "mms"])
def test_a_saved_copy_has_the_same_identity_and_frames(tiny, family, tmp_path):
    encoder = open_encoder(tiny[family][0], [2, 3])
    encoder.save(tmp_path, 2)
    copy = open_encoder(tmp_path)
    assert (copy.layers, copy.identity) == ((2,), encoder.identity)
    assert not any(
        "layers.2." in name for name in load_file(tmp_path / "model.safetensors") if "conv_" not in name
    )
    assert torch.equal(next(copy.frozen([speech(40)])), next(encoder.frozen([speech(40)]))[:, :WIDTH])


@pytest.mark.parametrize("family", ["whisper", "w2v-bert", "wavlm"])
def test_a_tuned_encoder_is_saved_as_it_now_is(tiny, family, tmp_path):
    encoder = open_encoder(tiny[family][0], [2], trainable=True)
    with torch.no_grad():
        for values in encoder.parameters():
            values += 0.03 * torch.randn_like(values)
    encoder.save(tmp_path)
    assert open_encoder(tmp_path).identity != open_encoder(tiny[family][0]).identity
    assert (
        distance(next(open_encoder(tmp_path).frozen([speech(40)])), forward(encoder, [speech(40)])[0])
        < ROUNDING
    )


def test_identity_follows_weights_and_windows(tiny, tmp_path):
    folder = tiny["whisper"][0]
    open_encoder(folder).save(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    changed = {name: values.clone() for name, values in weights.items()}
    changed[f"layers.{DEPTH - 1}.fc2.weight"] *= 1.01
    save_file(changed, tmp_path / "model.safetensors")
    found = [open_encoder(folder), open_encoder(folder, full_windows=False), open_encoder(tmp_path)]
    assert len({encoder.identity for encoder in found}) == 3


def test_weights_may_be_in_several_files(tiny, tmp_path):
    save_tiny("w2v-bert", tmp_path, max_shard_size="1MB")
    whole, parts = open_encoder(tiny["w2v-bert"][0]), open_encoder(tmp_path)
    assert whole.identity == parts.identity
    assert torch.equal(next(whole.frozen([speech(9)])), next(parts.frozen([speech(9)])))
    max(tmp_path.glob("model-*")).unlink()
    with pytest.raises(InputError, match="lacks model-"):
        open_encoder(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 64}, "damaged"),
        ({"num_attention_heads": 3}, "damaged"),
        ({"num_hidden_layers": "many"}, "damaged"),
        ({"num_hidden_layers": 10**9}, "weights lack encoder.layers.3"),
        ({"position_embeddings_type": "rotary"}, "needs 'relative_key'"),
    ],
)
def test_a_configuration_must_fit_the_weights(tiny, tmp_path, change, message, threads):
    threads(2)
    folder = shutil.copytree(tiny["w2v-bert"][0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | change), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        open_encoder(folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_file_that_is_cut_short_gets_a_clear_message(tiny, tmp_path, file):
    folder = shutil.copytree(tiny["whisper"][0], tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        open_encoder(folder)


@pytest.mark.parametrize("family", ["whisper", "w2v-bert"])
def test_the_cost_is_near_what_torch_counts(tiny, family):
    encoder = open_encoder(tiny[family][0], trainable=True)
    prepared = encoder.prepare(*speech(100))
    with (
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        encoder([prepared], [100])
    assert 2e9 * encoder_cost(tiny[family][0], seconds=2) == pytest.approx(counter.get_total_flops(), rel=0.1)


def test_the_cost_needs_only_a_configuration(tmp_path):
    transformers.Wav2Vec2Config().save_pretrained(tmp_path)
    assert encoder_cost(tmp_path, 5) == encoder_cost("torchaudio.pipelines.WAV2VEC2_BASE", 5)


@pytest.mark.parametrize(
    ("like", "build"), [("MMS_FA", models.wav2vec2_model), ("WAVLM_BASE", models.wavlm_model)]
)
def test_a_bundle_gives_torchaudios_frames_and_is_saved_whole(like, build, tmp_path, monkeypatch):
    sizes = getattr(pipelines, like)._params | {
        "extractor_conv_layer_config": [(8, 10, 5), *[(8, 3, 2)] * 4, *[(8, 2, 2)] * 2],
        "encoder_embed_dim": 32,
        "encoder_num_layers": 3,
        "encoder_num_heads": 2,
        "encoder_ff_interm_features": 8,
        "encoder_pos_conv_kernel": 4,
    }
    torch.manual_seed(0)
    model, weights = build(**sizes).eval(), tmp_path / "hub" / "checkpoints" / "tiny.pt"
    weights.parent.mkdir(parents=True)
    torch.save(model.state_dict(), weights)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    kind = getattr(pipelines, like)._model_type
    monkeypatch.setattr(
        pipelines, "TINY", pipelines.Wav2Vec2Bundle("tiny.pt", sizes, 16000, False, kind), raising=False
    )
    utterances = [speech(25), speech(75)]
    states, _ = model.extract_features(torch.tensor(np.pad(utterances[0][0], 40))[None])
    expected = torch.layer_norm(states[1][0], (32,))

    tuned = open_encoder("torchaudio.pipelines.TINY", [2], trainable=True)
    found = forward(tuned, utterances)[0]
    assert distance(found, expected) < 0.02
    found[:, 0].sum().backward()
    assert all(p.grad is not None for p in tuned.parameters() if p.requires_grad)

    encoder = open_encoder("torchaudio.pipelines.TINY", [2])
    encoder.save(tmp_path / "copy")
    weights.unlink()
    copy = open_encoder(tmp_path / "copy")
    assert copy.identity == encoder.identity
    assert distance(next(copy.frozen(utterances)), expected) < 0.02
