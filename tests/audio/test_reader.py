"""Every container and codec: a stretch equals the stream, on a player's clock, for every command."""

from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from lhotse import Recording, SupervisionSegment

from plm.acoustic.features import extract, fbank
from plm.acoustic.long_audio import sample_blocks, speech_posteriors
from plm.acoustic.options import FeatureOptions
from plm.acoustic.utterances import utterance_audio
from plm.audio import track
from plm.audio.files import probe
from plm.audio.sound import Sound
from plm.corpora.corpus import Corpus
from plm.errors import InputError
from plm.report import audio as report
from tests.audio.making import ffmpeg, hiss, place_of, voice, whole

SECONDS = 6
PICTURE = ("-f", "lavfi", "-i", f"color=s=32x32:r=25:d={SECONDS + 3}")
VIDEOS = {"mp4", "m4v", "mov", "mkv", "avi", "wmv", "mpg", "mts"}
ROUNDING = 1e-6  # of a resampled sample
FILES = [
    ("wav", "pcm_s16le", 8000), ("wav", "pcm_s24le", 96000), ("wav", "pcm_f32le", 22051),
    ("wav", "adpcm_ima_wav", 11025), ("wav", "libmp3lame", 22050), ("w64", "pcm_s16le", 88200),
    ("aiff", "pcm_s16be", 44100), ("au", "pcm_mulaw", 8000), ("caf", "alac", 32000), ("sph", None, 8000),
    ("flac", "flac", 96000), ("flac", "flac", 16000), ("oga", "flac", 24000),
    ("ogg", "libvorbis", 44100), ("ogg", "libvorbis", 8000), ("opus", "libopus", 48000),
    ("opus", "libopus", 16000), ("mp3", "libmp3lame", 8000), ("mp3", "libmp3lame", 44100),
    ("m4a", "aac", 96000), ("m4a", "aac", 8000), ("m4a", "alac", 44100), ("aac", "aac", 22050),
    ("3gp", "aac", 16000), ("wma", "wmav2", 44100), ("wma", "wmav2", 8000), ("mka", "flac", 44100),
    ("webm", "libopus", 48000), ("webm", "libvorbis", 44100), ("mp4", "aac", 44100),
    ("mov", "pcm_s16le", 48000), ("mkv", "aac", 44100), ("avi", "libmp3lame", 44100),
    ("wmv", "wmav2", 32000), ("mpg", "mp2", 44100), ("mts", "ac3", 48000), ("mts", "aac", 48000),
]  # fmt: skip


def encode(folder, suffix, codec, rate, channels=1, *options):
    samples = np.outer(voice(SECONDS, rate) + hiss(SECONDS * rate, 0.002), [1, -0.7][:channels])
    path = folder / f"a.{suffix}"
    if codec is None:
        soundfile.write(path, samples, rate, format="NIST")
    else:
        soundfile.write(folder / "source.wav", samples, rate)
        picture = PICTURE if suffix in VIDEOS else ()
        ffmpeg(*picture, *options, "-i", folder / "source.wav", "-c:a", codec, path)
    return path


def as_played(path):
    """Return the first channel as the ffmpeg program places it on the file's clock."""
    sync = "aresample=16000:async=1:first_pts=0:min_hard_comp=0.01,pan=mono|c0=c0"
    # With no picture in its output, the program would start an MPEG file's clock at the sound.
    picture = ("-map", "0:v?", "-map", "0:a", "-c", "copy", "-f", "null", "-")
    return np.frombuffer(ffmpeg("-i", path, "-af", sync, "-f", "f32le", "-", *picture), np.float32)


@pytest.mark.parametrize(("suffix", "codec", "rate"), FILES)
def test_a_stretch_equals_the_stream(tmp_path, monkeypatch, caplog, suffix, codec, rate):
    monkeypatch.setattr(track, "_KEPT_SECONDS", 0)  # so that going back starts the decoder again
    number = FILES.index((suffix, codec, rate))
    rng, channels = np.random.default_rng(number), 1 + number % 2
    path = encode(tmp_path, suffix, codec, rate, channels)
    info, reused = probe(path), Sound.open(path)
    assert (info.rate, info.channels) == (rate, channels)
    assert info.frames / rate == pytest.approx(SECONDS, abs=0.15)
    for wanted in (rate, 16000):
        stream = whole(path, wanted)
        assert len(stream) == -(-info.frames * wanted // rate)
        for start, end in np.sort([*rng.uniform(0, SECONDS - 0.1, (4, 2)), (0, 0.01), (5.8, 5.9)]):
            expected = stream[round(start * wanted) : round(end * wanted)]
            for sound in (Sound.open(path), reused):
                found = sound.stretch(start, end, wanted)
                np.testing.assert_allclose(found, expected, rtol=0, atol=0 if wanted == rate else ROUNDING)
    part = voice(SECONDS, 16000)[4 * 16000 : 5 * 16000]
    assert place_of(part, stream) == pytest.approx(place_of(part, as_played(path)), abs=0.008)
    assert not caplog.text

    # Training, `posteriors`, the report and `align` get the samples that `transcribe` gives the model.
    heard = {}
    model = SimpleNamespace(sample_rate=16000, frame_seconds=0.02)
    model.posteriors = lambda pieces: ((key, heard.setdefault(key, samples)) for key, samples in pieces)
    [(piece, _)] = speech_posteriors(model, sample_blocks(path, None, 16000))
    [samples] = heard.values()
    (corpus := Corpus(tmp_path)).add_recording("r", path)
    end = min((piece.origin + len(samples)) / 16000, SECONDS - 0.2)
    corpus.add_utterance("u", "r", "text", start=piece.origin / 16000, end=end)
    samples = samples[: round(end * 16000) - piece.origin]
    records = [corpus.recordings["r"]], [corpus.supervisions["u"]]
    manifests = (
        [Recording.from_dict(dict(records[0][0]))],
        [SupervisionSegment.from_dict(dict(records[1][0]))],
    )
    monkeypatch.setattr(report, "clip", lambda samples: samples)
    for [(_, found)] in (utterance_audio(*manifests, 16000), report.clips(*records)):
        np.testing.assert_allclose(found, samples, rtol=0, atol=ROUNDING)
    [(_, features)] = extract(*manifests, FeatureOptions())
    np.testing.assert_allclose(features, fbank(samples, FeatureOptions()), atol=0.05)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp3", "libmp3lame"), ("m4a", "aac"), ("opus", "libopus"), ("webm", "libopus")]
)
def test_an_encoders_delay_is_taken_off(tmp_path, suffix, codec):
    samples = whole(encode(tmp_path, suffix, codec, 48000))
    assert place_of(voice(SECONDS, 16000)[16000:32000], samples) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp4", "aac"), ("mov", "pcm_s16le"), ("mkv", "flac"), ("mts", "ac3"), ("mpg", "mp2")],
)
def test_sound_that_starts_after_the_picture(tmp_path, caplog, suffix, codec):
    path = encode(tmp_path, suffix, codec, 48000, 1, "-itsoffset", 2.5)
    part = voice(SECONDS, 16000)[16000:32000]
    assert place_of(part, whole(path)) == pytest.approx(3.5, abs=0.002)
    assert place_of(part, Sound.open(path).stretch(3, 5, 16000)) == pytest.approx(0.5, abs=0.002)
    assert probe(path).frames / 48000 == pytest.approx(SECONDS + 2.5, abs=0.05)
    assert not caplog.text


def test_an_edit_list_trims_the_start(tmp_path):
    ffmpeg("-ss", 1.3, "-i", encode(tmp_path, "m4a", "aac", 44100), "-c", "copy", tmp_path / "b.m4a")
    part = voice(SECONDS, 16000)[32000:48000]
    assert place_of(part, whole(tmp_path / "b.m4a")) == pytest.approx(0.7, abs=0.001)


@pytest.mark.parametrize(("suffix", "codec"), [("mka", "flac"), ("m4a", "aac"), ("mts", "mp2")])
def test_a_gap_in_the_timestamps_is_silence(tmp_path, suffix, codec):
    source, path = encode(tmp_path, "wav", "pcm_s16le", 48000), tmp_path / f"b.{suffix}"
    ffmpeg("-i", source, "-af", "asetpts='PTS+gte(T,2)*3/TB'", "-c:a", codec, path)
    samples, planted = whole(path), voice(SECONDS, 16000)
    assert place_of(planted[8000:24000], samples) == pytest.approx(0.5, abs=0.015)
    assert place_of(planted[64000:80000], samples) == pytest.approx(7, abs=0.015)
    assert probe(path).frames / 48000 == pytest.approx(SECONDS + 3, abs=0.05)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mts", "mp2"), ("ogg", "libvorbis"), ("opus", "libopus"), ("mp3", "libmp3lame")]
)
def test_joined_files_follow_one_another(tmp_path, suffix, codec):
    source, path = encode(tmp_path, "wav", "pcm_s16le", 48000), tmp_path / f"b.{suffix}"
    parts = []
    for start in (0, 3):
        ffmpeg("-ss", start, "-t", 3, "-i", source, "-c:a", codec, path)
        parts.append(path.read_bytes())
    path.write_bytes(b"".join(parts))
    assert place_of(voice(SECONDS, 16000)[64000:80000], whole(path)) == pytest.approx(4, abs=0.1)


def test_opus_that_was_joined_by_copying_is_heard_to_its_end(tmp_path):
    source, path = encode(tmp_path, "opus", "libopus", 16000), tmp_path / "b.opus"
    ffmpeg("-stream_loop", 2, "-i", source, "-c", "copy", path)
    planted, found = voice(SECONDS, 16000)[64000:80000], whole(path)[2 * SECONDS * 16000 :]
    assert place_of(planted, found) == pytest.approx(4, abs=0.05)


def test_joined_mp3s_of_different_rates_keep_their_pitch(tmp_path):
    parts = [encode(tmp_path, "mp3", "libmp3lame", *kind).read_bytes() for kind in ((44100, 2), (16000, 1))]
    (tmp_path / "b.mp3").write_bytes(b"".join(parts))
    planted, found = voice(SECONDS, 16000)[64000:80000], whole(tmp_path / "b.mp3")[SECONDS * 16000 :]
    assert place_of(planted, found) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "flac"), ("mp4", "aac")])
def test_every_track_is_heard_whatever_its_rate_and_start(tmp_path, caplog, suffix, codec):
    soundfile.write(tmp_path / "one.wav", np.outer(voice(2, 16000, 1), [1, 1]), 16000)
    soundfile.write(tmp_path / "two.wav", voice(3, 44100, 2), 44100)
    inputs = ("-i", tmp_path / "one.wav", "-itsoffset", 2.5, "-i", tmp_path / "two.wav")
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-c:a", codec, path := tmp_path / f"a.{suffix}")
    assert probe(path) == (44100, pytest.approx(5.5 * 44100, abs=1500), 3)
    mixed = whole(path)
    assert place_of(voice(2, 16000, 1), mixed) == pytest.approx(0, abs=0.002)
    for samples in (mixed, whole(path, channels=[2])):
        assert place_of(voice(3, 16000, 2), samples) == pytest.approx(2.5, abs=0.002)
    np.testing.assert_allclose(Sound.open(path).stretch(1.5, 4, 16000), mixed[24000:64000], atol=ROUNDING)
    assert not Sound.open(path).stretch(4, 5, 16000, [0]).any()
    assert not caplog.text


def test_utterances_in_order_decode_a_file_once(tmp_path, monkeypatch):
    import av

    path, opened, real = encode(tmp_path, "m4a", "aac", 16000), [], av.open
    monkeypatch.setattr(av, "open", lambda *a, **k: opened.append(1) or real(*a, **k))
    for start in range(5):
        Sound.of_files([(path, [0])]).stretch(start, start + 1.5, 8000)
    assert len(opened) == 2  # for the header, and for the sound


def test_no_samples_and_a_few(tmp_path):
    for count, expected in ((0, 0), (3, 2)):
        soundfile.write(tmp_path / "a.wav", np.full((count, 2), 0.1), 44100)
        assert len(whole(tmp_path / "a.wav")) == expected


def test_bad_files_are_named(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not a sound")
    ffmpeg(*PICTURE, tmp_path / "picture.mp4")
    for name in ("empty.wav", "text.wav", "picture.mp4", "missing.wav"):
        assert probe(tmp_path / name) is None
        with pytest.raises(InputError, match=name):
            whole(tmp_path / name)
    soundfile.write(path := tmp_path / "a.wav", np.zeros(8000), 8000)
    with pytest.raises(InputError, match="no channel 1"):
        whole(path, channels=[1])
    with pytest.raises(InputError, match="has changed"):
        Sound.open(path).stretch(0, 2, 8000)
