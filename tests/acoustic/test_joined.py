import json
import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from plm.acoustic import training
from plm.acoustic.encoders import Encoder, open_encoder
from plm.acoustic.features import read_cuts
from plm.acoustic.frame_store import forget_others, note_probed, stored_frames
from plm.acoustic.joined import JoinedEncoders, forked
from plm.acoustic.loading import find_acoustic
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.network import Centring, output_frames
from plm.acoustic.options import acoustic_options
from plm.acoustic.probe import best_inputs
from plm.acoustic.training import train_acoustic_model
from plm.acoustic.utterances import cut_audio
from plm.errors import InputError
from tests.acoustic.joined import joined  # noqa: F401  (a fixture)

# ruff: noqa: F811

CPU = torch.device("cpu")


@pytest.fixture
def encoded(monkeypatch):
    """The lengths of all that is encoded from now on."""
    lengths, original = [], Encoder.frozen

    def frozen(self, utterances):
        for frames in original(self, utterances):
            lengths.append(len(frames))
            yield frames

    monkeypatch.setattr(Encoder, "frozen", frozen)
    return lengths


@pytest.fixture(scope="module")
def trained(joined, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    history = train_acoustic_model(*joined.speech, folder / "model", joined.options, store=folder / "frames")
    return folder, history


def both(joined, *layers):
    return JoinedEncoders([open_encoder(name, layers) for name in joined.options.encoders], coarse=True)


def test_a_probed_model_learns_and_names_no_folder(trained):
    folder, history = trained
    assert history[0].dev_score > history[-1].dev_score == 0
    assert "joined" not in (folder / "model/model.json").read_text()


def test_stored_frames_give_the_posteriors_of_the_audio(joined, trained, encoded):
    folder, _ = trained
    model, cuts = load_acoustic_model(folder / "model"), read_cuts(joined.dev)[0]
    stored = dict(model.cut_posteriors(cuts, folder / "frames"))
    assert not encoded
    for key, output in model.cut_posteriors(cuts):
        np.testing.assert_allclose(np.exp(stored[key]), np.exp(output), atol=0.03)


def test_training_goes_on_from_a_model_and_encodes_nothing_again(joined, trained, encoded, tmp_path):
    folder, history = trained
    options, more = (
        replace(joined.options, max_epochs=1, learning_rate=0.001),
        [(joined.dev, joined.speech[2])],
    )
    further = {"start": folder / "model", "more": more * 2, "store": folder / "frames"}
    [on] = train_acoustic_model(*joined.speech, tmp_path / "on", options, **further)
    [afresh] = train_acoustic_model(*joined.speech, tmp_path / "afresh", options, afresh=True, **further)
    assert on.dev_score == 0 < afresh.dev_score
    assert on.train_loss < history[0].train_loss / 3
    assert not encoded
    with pytest.raises(InputError, match="other features or sizes"):
        train_acoustic_model(*joined.speech, tmp_path / "wide", replace(options, width=32), **further)


@pytest.mark.parametrize("rate", [0, 0.01])
def test_a_copy_of_a_model_holds_both_encoders(joined, tmp_path, monkeypatch, rate):
    whisper, bert = joined.options.encoders
    monkeypatch.setattr(training, "choose_layers", lambda *_: {whisper: [1], bert: [1, 2]})
    options = replace(joined.options, max_epochs=1, encoder_rate=rate)
    train_acoustic_model(joined.dev, *joined.speech[1:], tmp_path / "model", options)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    find_acoustic(tmp_path / "model").copy(tmp_path / "copy")
    model = load_acoustic_model(tmp_path / "copy")
    assert [one.layers for one in model.encoders.members] == [(1,), (1, 2)]
    assert (model.encoders.members[1].identity == open_encoder(bert).identity) == (not rate)
    clips = {str(size): np.ones(size, np.float32) for size in (0, 5, 320, 960, 16000)}
    assert [len(output) for _, output in model.posteriors(clips.items())] == [0, 0, 1, 3, 50]
    shutil.rmtree(tmp_path / "copy/encoder-2")
    with pytest.raises(InputError, match="lacks its subfolder encoder-2"):
        load_acoustic_model(tmp_path / "copy")


def test_the_store_keeps_frames_to_within_half_a_level(joined, tmp_path):
    encoders, cuts = both(joined, 1, 2), read_cuts(joined.dev)[0]
    audio = dict(cut_audio(cuts, 16000))
    for cut, stored in zip(cuts, stored_frames(tmp_path, encoders, cuts), strict=True):
        inputs = [(audio[cut.id], output_frames(cut.num_frames))]
        fine = torch.cat([next(one.frozen(inputs)) for one in encoders.members], 1).float().cpu()
        expected = torch.stack([pair.mean(0) for pair in fine.split(2)])
        level = (expected.amax(0) - expected.amin(0)) / 255
        assert ((stored.load(CPU) - expected).abs() <= level / 2 + 0.004).all()


def test_only_what_the_store_lacks_is_encoded(joined, tmp_path, encoded):
    def count(encoders, cuts):
        encoded.clear()
        stored_frames(tmp_path, encoders, cuts)
        return len(encoded)

    first, second, cuts = both(joined, 1), both(joined, 2), read_cuts(joined.dev)[0]
    assert count(first, cuts[:3] * 2) == 2 * 3
    assert count(first, [cut.with_id(f"renamed {cut.id}") for cut in cuts]) == 2 * 1
    assert count(second, cuts) == 2 * 4
    assert count(both(joined, 1, 2), cuts) == 0
    path = next(tmp_path.glob("*/*"))
    path.write_bytes(path.read_bytes()[:-9])
    assert count(first, cuts) == 1
    other = read_cuts(joined.train)[0][:1]
    assert count(first, other) == 2
    forget_others(tmp_path, [joined.dev], [first, second], probes=False)
    assert (count(first, cuts), count(first, other)) == (0, 2)


def test_unused_layers_are_cleared_but_for_those_that_the_probe_read(joined, tmp_path, encoded):
    cuts, bert = read_cuts(joined.dev)[0], joined.options.encoders[1]
    every, used = both(joined, 1, 2), JoinedEncoders([open_encoder(bert, [2])], coarse=True)
    frames = stored_frames(tmp_path, every, cuts)
    before = [one.load(CPU)[:, -16:] for one in frames]
    note_probed(tmp_path, frames[:1])
    encoded.clear()
    forget_others(tmp_path, [joined.dev], [used], probes=True)
    stored_frames(tmp_path, every, cuts[:1])
    assert len([*tmp_path.glob("??/*")]) == len(cuts) + 1
    forget_others(tmp_path, [joined.dev], [used], probes=False)
    assert [set(load_file(path)) for path in tmp_path.glob("??/*")] == [{"2", "2.range"}] * len(cuts)
    assert all(map(torch.equal, before, (one.load(CPU) for one in stored_frames(tmp_path, used, cuts))))
    assert not encoded


def test_the_probe_finds_planted_inputs():
    """The targets are two causes. Two inputs hold one each, and two are noise."""
    generator = torch.Generator().manual_seed(0)
    large, small, noise = torch.randn(3, 3000, 4, generator=generator)
    inputs = dict(enumerate(part.split(2000) for part in (noise, small, large, noise.flip(0))))
    chosen = best_inputs(inputs, *(2 * large + small).split(2000))
    assert list(chosen) == [2, 1]
    left = (0.3 / 1.3) ** 2  # of what a ridge of 0.3 could have explained
    assert list(chosen.values()) == pytest.approx([(1 + 4 * left) / 5, left], abs=0.02)


def test_centring_removes_a_long_utterances_mean_and_little_of_a_short_ones():
    centring = Centring(1)
    centring.measure([torch.tensor([[-2.0], [2.0]]) + offset for offset in (0, 20)])
    assert (centring.mean.item(), centring.deviation.item()) == (10, 2)
    assert centring(torch.full((25, 1), 14.0)).unique().tolist() == [1.0]
    assert centring(torch.full((25_000, 1), 14.0)).abs().max() < 0.01


def test_forks_let_go_of_what_all_have_read():
    first, second = forked((np.full(1, number) for number in range(20)), 2)
    seen = []
    for number, (one, other) in enumerate(zip(first, second, strict=True)):
        assert one is other and one[0] == number
        seen.append(weakref.ref(one))
        assert all(earlier() is None for earlier in seen[:-3])
    assert len(seen) == 20


def test_one_encoder_and_a_list_do_not_go_together():
    with pytest.raises(InputError, match=r'write encoders = \["name"\]'):
        acoustic_options("auto", encoder="openai/whisper-tiny")


def test_version_3_opens():
    """A model on two encoders, with what it gave when it was written."""
    stored = Path(__file__).parent / "samples" / "model-v3"
    assert json.loads((stored / "model.json").read_text())["version"] == 3
    samples = np.random.default_rng(0).normal(size=1600).astype(np.float32)
    [(_, output)] = load_acoustic_model(stored).posteriors([("noise", samples)])
    np.testing.assert_allclose(output, np.loadtxt(stored.with_suffix(".txt")), atol=0.05)
