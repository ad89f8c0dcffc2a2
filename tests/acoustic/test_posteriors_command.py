import json
import shutil
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import soundfile
from lhotse import RecordingSet, SupervisionSet
from lhotse.utils import fastcopy
from scipy.signal import resample_poly

from plm.acoustic.inference import compute_posteriors
from plm.acoustic.posteriors import read_posteriors

MODEL = Path(__file__).parent / "samples" / "model-v1"  # knows the tones of conftest.py


def heard(posteriors):
    symbols = ["", " ", "a", "ch", "i"]
    return "".join(symbols[token] for token, _ in groupby(posteriors.argmax(axis=1)))


def test_the_stored_model_transcribes_a_corpus(plm, tones, tmp_path):
    *transcribed, last = tones.dev.supervisions
    RecordingSet(tones.dev.recordings).to_file(tmp_path / "recordings.jsonl.gz")
    SupervisionSet([*transcribed, fastcopy(last, text=None)]).to_file(tmp_path / "supervisions.jsonl.gz")
    assert plm("posteriors", tmp_path, "--model", MODEL, "--out", tmp_path / "out")[0] == 0
    posteriors = read_posteriors(tmp_path / "out/posteriors.npz")
    assert {key: heard(posteriors[key]) for key in posteriors} == {
        s.id: s.text for s in tones.dev.supervisions
    }
    assert (tmp_path / "out/reference.txt").read_text() == "".join(f"{s.id} {s.text}\n" for s in transcribed)
    assert (tmp_path / "out/tokens.txt").read_bytes() == (MODEL / "tokens.txt").read_bytes()
    compute_posteriors(MODEL, tones.dev.cuts, tmp_path / "cached.npz")
    np.testing.assert_allclose(
        read_posteriors(tmp_path / "cached.npz")[last.id], posteriors[last.id], atol=0.02
    )


def test_sound_files_of_any_rate_volume_and_length(plm, tones, tmp_path):
    segment = tones.dev.supervisions[0]
    [samples] = tones.dev.recordings[0].load_audio(duration=segment.duration)
    quiet = resample_poly(samples, 441, 80) / 10
    (tmp_path / "more").mkdir()
    soundfile.write(tmp_path / "day 1.FLAC", np.stack([0 * quiet, quiet], axis=1), 44100)
    soundfile.write(tmp_path / "more/click.wav", samples[:8], 8000)
    soundfile.write(tmp_path / "more/silence.wav", np.zeros(8000), 8000)
    inputs = tmp_path / "day 1.FLAC", tmp_path / "more"
    assert plm("posteriors", *inputs, "--model", MODEL, "--out", tmp_path / "out")[0] == 0
    posteriors = read_posteriors(tmp_path / "out/posteriors.npz")
    assert heard(posteriors["day_1"]) == segment.text
    assert (len(posteriors["click"]), len(posteriors["silence"])) == (0, 50)
    assert np.isfinite(posteriors["silence"]).all()
    assert not (tmp_path / "out/reference.txt").exists()


def test_very_faint_audio_is_heard(plm, tones, tmp_path):
    segment = tones.dev.supervisions[0]
    [samples] = tones.dev.recordings[0].load_audio(duration=segment.duration)
    soundfile.write(tmp_path / "faint.wav", samples * 1e-5, 8000, "FLOAT")
    assert plm("posteriors", tmp_path / "faint.wav", "--model", MODEL, "--out", tmp_path / "out")[0] == 0
    assert heard(read_posteriors(tmp_path / "out/posteriors.npz")["faint"]) == segment.text


def test_an_unreadable_file_in_a_folder_fails_the_command_but_not_the_others(plm, tmp_path):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/good.wav", np.zeros(8000), 8000)
    (tmp_path / "in/bad.wav").write_text("text")
    assert plm("posteriors", tmp_path / "in", "--model", MODEL, "--out", tmp_path / "out")[0] == 1
    assert list(read_posteriors(tmp_path / "out/posteriors.npz")) == ["good"]


def test_a_file_that_is_cut_short_gives_what_it_holds(plm, tmp_path, caplog):
    (tmp_path / "in").mkdir()
    for name in "ab":
        soundfile.write(tmp_path / f"in/{name}.flac", np.random.default_rng(0).normal(0, 0.1, 16000), 8000)
    cut = tmp_path / "in/b.flac"
    cut.write_bytes(cut.read_bytes()[:18000])
    status, _, error = plm("posteriors", tmp_path / "in", "--model", MODEL, "--out", tmp_path / "out")
    assert status == 0 and "b.flac: the file is cut short" in error + caplog.text
    found = read_posteriors(tmp_path / "out/posteriors.npz")
    assert len(found["b"]) == pytest.approx(len(found["a"]) / 2, abs=3)  # two of its four frames are whole


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_latin_1_gets_the_id_that_transcribe_gives(plm, tmp_path):
    soundfile.write(bytes(tmp_path) + b"/caf\xe9 1.wav", np.zeros(800), 8000)
    assert plm("posteriors", tmp_path, "--model", MODEL, "--out", tmp_path / "out")[0] == 0
    assert list(read_posteriors(tmp_path / "out/posteriors.npz")) == ["caf\\udce9_1"]


def edit(**fields):
    return lambda data: json.dumps(json.loads(data) | fields).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model/weights.safetensors", lambda data: data[:-50], "weights.safetensors: damaged"),
        ("model/tokens.txt", lambda data: data + b"u 5\n", "not made with this"),
        ("model/model.json", edit(version=99), "upgrade plm"),
        ("model/model.json", edit(network={"width": 10**9}), "model.json: damaged"),
        ("a.wav", lambda data: b"text", "a.wav: holds no audio"),
        ("out/notes.txt", lambda data: data, "out: exists and is not an earlier output"),
    ],
)
def test_bad_input_gets_one_line(plm, tmp_path, name, damage, message):
    shutil.copytree(MODEL, tmp_path / "model")
    soundfile.write(tmp_path / "a.wav", np.zeros(800), 8000)
    (tmp_path / "out").mkdir()
    (tmp_path / name).touch()
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    status, _, error = plm(
        "posteriors", tmp_path / "a.wav", "--model", tmp_path / "model", "--out", tmp_path / "out"
    )
    assert (status, error.count("\n")) == (1, 1)
    assert message in error
    assert not (tmp_path / "out/posteriors.npz").exists()
