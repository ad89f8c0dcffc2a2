"""A damaged file gives the sound that it holds, at the right times, with one warning."""

import numpy as np
import pytest
import soundfile

from plm.audio.files import probe
from plm.audio.sound import Sound
from tests.audio.making import ffmpeg, hiss, place_of, voice, whole

RATE, SECONDS = 16000, 12
SOUND = voice(SECONDS, RATE) + hiss(SECONDS * RATE, 0.01)
CODECS = {
    "wav": (), "rf64.wav": ("-rf64", "always"), "adpcm.wav": ("-c:a", "adpcm_ima_wav"), "aiff": (), "w64": (),
    "caf": (), "au": (), "flac": (), "ogg": (), "opus": (), "mp3": (), "aac": (), "wma": (), "mka": (),
    "webm": ("-cluster_time_limit", 1000), "m4a": ("-movflags", "faststart"), "avi": (), "mts": (),
    "fragments.mp4": ("-movflags", "empty_moov", "-frag_duration", 1_000_000),
}  # fmt: skip


def encode(folder, kind, *options):
    soundfile.write(folder / "source.wav", SOUND, RATE)
    ffmpeg("-i", folder / "source.wav", *CODECS[kind], *options, path := folder / f"a.{kind}")
    return path


def read_with_one_warning(path, caplog):
    samples, info = whole(path), probe(path)
    assert len(samples) == -(-info.frames * RATE // info.rate)
    for start in range(len(samples) // RATE):
        found = Sound.open(path).stretch(start, start + 1, RATE)
        np.testing.assert_allclose(found, samples[start * RATE :][:RATE], atol=1e-6)
    [warning] = caplog.messages
    assert str(path) in warning
    return samples


@pytest.mark.parametrize("kind", sorted(CODECS.keys() - {"mts"}))  # a transport stream has no end
def test_a_file_that_is_cut_short(tmp_path, caplog, kind):
    path = encode(tmp_path, kind)
    complete, data = whole(path), path.read_bytes()
    path.write_bytes(data[: len(data) * 6 // 10 + 1])
    samples = read_with_one_warning(path, caplog)
    assert 5.5 * RATE < len(samples) < 8 * RATE
    np.testing.assert_allclose(
        samples[: 5 * RATE], complete[: 5 * RATE], atol=0.1 if kind == "opus" else 1e-4
    )


@pytest.mark.parametrize("share", [0, 0.25])
@pytest.mark.parametrize("kind", ["wav", "rf64.wav", "adpcm.wav", "aiff", "w64", "caf", "au"])
def test_a_header_that_was_not_brought_up_to_date(tmp_path, caplog, kind, share):
    data = encode(tmp_path, kind).read_bytes()
    header = encode(tmp_path, kind, "-t", share * SECONDS).read_bytes()[:400]
    same = next(at for at in range(len(header), -1, -1) if header[at - 1 : at] != data[at - 1 : at])
    (path := tmp_path / f"b.{kind}").write_bytes(header[:same] + data[same:])
    samples = read_with_one_warning(path, caplog)
    assert len(samples) == pytest.approx(len(SOUND), abs=2100)
    np.testing.assert_allclose(
        samples[2100 : len(SOUND)], SOUND[2100:], atol=0.1 if "adpcm" in kind else 1e-4
    )


def test_a_flac_file_that_states_no_length(tmp_path, caplog):
    (path := tmp_path / "b.flac").write_bytes(ffmpeg("-i", encode(tmp_path, "wav"), "-f", "flac", "-"))
    np.testing.assert_allclose(read_with_one_warning(path, caplog), SOUND, atol=1e-4)


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize("kind", ["flac", "ogg", "opus", "mp3", "aac", "m4a", "webm", "mts"])
def test_sound_after_a_corrupt_stretch_keeps_its_times(tmp_path, caplog, kind, filling):
    path = encode(tmp_path, kind)
    part, data = SOUND[10 * RATE : 11 * RATE], bytearray(path.read_bytes())
    expected, at, count = place_of(part, whole(path)), len(data) * 4 // 10, len(data) // 10
    data[at : at + count] = bytes(count) if filling == "zeros" else np.random.default_rng(0).bytes(count)
    path.write_bytes(data)
    samples = read_with_one_warning(path, caplog)
    bare = kind in ("mp3", "aac")  # the lost time is reckoned from the bytes
    assert place_of(part, samples) == pytest.approx(expected, abs=0.1 if bare else 0.005)


def test_samples_that_are_not_numbers_are_silence(tmp_path, caplog):
    broken = SOUND.copy()
    broken[100:103] = np.nan, np.inf, -1e30
    soundfile.write(path := tmp_path / "a.wav", broken, RATE, "FLOAT")
    broken[100:103] = 0
    np.testing.assert_array_equal(read_with_one_warning(path, caplog), broken)


@pytest.mark.parametrize(
    "tail", [b"LIST\4\0\0\0INFO" * 3, b"TAG" + bytes(125), b"ID3\3" + bytes(99), bytes(300)]
)
def test_what_may_follow_the_samples_is_no_damage(tmp_path, caplog, tail):
    path = encode(tmp_path, "wav")
    path.write_bytes(path.read_bytes() + tail)
    assert probe(path) == (RATE, len(SOUND), 1) and not caplog.text


def test_a_wav_file_from_a_pipe_is_no_damage(tmp_path, caplog):
    (path := tmp_path / "b.wav").write_bytes(ffmpeg("-i", encode(tmp_path, "wav"), "-f", "wav", "-"))
    assert probe(path) == (RATE, len(SOUND), 1) and not caplog.text
