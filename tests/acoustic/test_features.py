import numpy as np
import pytest
import soundfile
from lhotse import AudioSource, CutSet, Fbank, Recording, SupervisionSegment, validate

from plm.acoustic.features import compute_features, extract
from plm.acoustic.options import FeatureOptions
from plm.errors import InputError


def record(path, samples, rate):
    soundfile.write(path, samples, rate)
    return Recording.from_file(path, "r")


def tone(hertz, rate):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


def test_features_equal_lhotses_however_long_the_utterance(tmp_path):
    recording = record(tmp_path / "r.wav", np.random.default_rng(0).normal(0, 0.1, 16000 * 63), 16000)
    segments = [SupervisionSegment("long", "r", 1.25, 61.5), SupervisionSegment("../x", "r", 0.5, 1.007)]
    cuts = CutSet.from_file(compute_features([recording], segments, tmp_path / "out", FeatureOptions(), 2))
    assert sorted(cut.id for cut in cuts) == ["../x", "long"]
    for cut in cuts:
        validate(cut, read_data=True)
        np.testing.assert_allclose(cut.load_features(), Fbank().extract(cut.load_audio(), 16000), atol=0.01)


def test_very_faint_audio_is_lifted_off_the_floor(tmp_path):
    noise = np.random.default_rng(0).normal(0, 1, 16000).astype("f")
    soundfile.write(tmp_path / "r.wav", 1e-6 * noise, 16000, "FLOAT")
    recording = Recording.from_file(tmp_path / "r.wav", "r")
    [(_, features)] = extract([recording], [SupervisionSegment("u", "r", 0, 1)], FeatureOptions())
    np.testing.assert_allclose(features, Fbank().extract(0.03 * noise / abs(noise).max(), 16000), atol=0.01)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 22051])
def test_rate_and_speed_move_a_tone_as_they_should(tmp_path, rate):
    recording = record(tmp_path / "r.wav", tone(1000, rate), rate)
    options = FeatureOptions(speeds=(0.8, 1.0, 1.25))
    results = list(extract([recording], [SupervisionSegment("u", "r", 0, 1)], options))
    assert [cut.id for cut, _ in results] == ["u_sp0.8", "u", "u_sp1.25"]
    assert [len(features) for _, features in results] == [125, 100, 80]
    for (_, features), hertz in zip(results, [800, 1000, 1250], strict=True):
        assert features[40].argmax() == Fbank().extract(tone(hertz, 16000).astype("f"), 16000)[40].argmax()


def test_each_utterance_hears_its_own_channel(tmp_path):
    recording = record(tmp_path / "r.wav", np.stack([tone(300, 16000), tone(3000, 16000)], axis=1), 16000)
    segments = [SupervisionSegment(str(channel), "r", 0, 1, channel) for channel in (0, 1, [0, 1])]
    low, high, both = (features[50] for _, features in extract([recording], segments, FeatureOptions()))
    assert low.argmax() < 15 < 45 < high.argmax()
    assert [both[low.argmax()], both[high.argmax()]] == pytest.approx(
        [low.max() - np.log(4), high.max() - np.log(4)], abs=0.02
    )


def test_channels_in_separate_files_and_names_that_a_shell_would_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {1: "high; touch ran; .sph", 0: "low.sph"}
    for channel, name in names.items():
        soundfile.write(name, tone(3000 if channel else 300, 16000), 16000, format="NIST")
    sources = [AudioSource("file", [channel], name) for channel, name in names.items()]
    segments = [SupervisionSegment(str(channel), "r", 0, 0.9, channel) for channel in (0, 1)]
    recording = Recording("r", sources, 16000, 16000, 1.0)
    low, high = (features[50] for _, features in extract([recording], segments, FeatureOptions()))
    assert low.argmax() < 15 < 45 < high.argmax()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([("u", "r", 0, 0.5), ("u", "r", 0.5, 0.5)], "appears twice"),
        ([("u", "other", 0, 1)], "is not listed"),
        ([("u", "r", 2, 1)], "correct its times"),
        ([("u", "r", 0, 1, 3)], "no channel 3"),
    ],
)
def test_bad_supervisions_are_refused_and_nothing_is_left(tmp_path, segments, message):
    recording = record(tmp_path / "r.wav", tone(300, 8000), 8000)
    with pytest.raises(InputError, match=message):
        compute_features(
            [recording], [SupervisionSegment(*s) for s in segments], tmp_path / "o", FeatureOptions()
        )
    assert [path.name for path in tmp_path.iterdir()] == ["r.wav"]


def test_damaged_audio_is_named(tmp_path):
    recording = record(tmp_path / "r.wav", tone(300, 8000), 8000)
    (tmp_path / "r.wav").write_bytes(b"not audio")
    with pytest.raises(InputError, match=r"r\.wav: cannot be read"):
        list(extract([recording], [SupervisionSegment("u", "r", 0, 1)], FeatureOptions()))
