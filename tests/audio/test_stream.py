import av
import numpy as np
import pytest
import soundfile

from plm.audio.stream import stream_audio
from plm.errors import InputError


def tone(rate, seconds=3):
    time = np.arange(seconds * rate) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 50 * time) * time)).astype(np.float32)


def whole(path, **options):
    return np.concatenate([np.zeros(0, np.float32), *stream_audio(path, 16000, **options)])


@pytest.mark.parametrize(
    ("name", "rate", "error"),
    [
        ("a.wav", 16000, 1e-4),
        ("a.flac", 44100, 1e-3),
        ("a.au", 8000, 1e-3),
        ("a.mp3", 48000, 0.05),
        ("a.ogg", 32000, 0.05),
    ],
)
def test_blocks_join_into_the_sound_at_the_wanted_rate(tmp_path, name, rate, error):
    soundfile.write(tmp_path / name, np.outer(tone(rate), [1.5, 0.5]), rate)
    samples = whole(tmp_path / name)
    assert samples.dtype == np.float32 and len(samples) == 48000
    assert abs(samples - tone(16000))[400:-400].max() < error
    assert abs(whole(tmp_path / name, channel=1) - tone(16000) / 2)[400:-400].max() < error


def test_a_container_that_only_ffmpeg_reads(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as container:
        stream = container.add_stream("aac", 44100, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(44100)[None], "fltp", "mono")
        frame.rate, frame.pts = 44100, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.corrcoef(whole(tmp_path / "a.m4a")[:48000], tone(16000))[0, 1] > 0.99


def test_no_samples_and_a_few(tmp_path):
    for count in (0, 3):
        soundfile.write(tmp_path / "a.wav", np.full(count, 0.1), 44100)
        assert len(whole(tmp_path / "a.wav")) <= count


def test_bad_files_are_named(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not a sound")
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 16000, "FLOAT")
    soundfile.write(tmp_path / "cut.flac", tone(16000), 16000)
    (tmp_path / "cut.flac").write_bytes((tmp_path / "cut.flac").read_bytes()[:5000])
    for name in ("empty.wav", "text.wav", "nan.wav", "cut.flac", "missing.wav"):
        with pytest.raises(InputError, match=name):
            whole(tmp_path / name)
    with pytest.raises(InputError, match="no channel 1"):
        whole(tmp_path / "nan.wav", channel=1)
