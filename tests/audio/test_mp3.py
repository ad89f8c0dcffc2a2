"""MP3s against libsndfile's decoding of the whole, clean file."""

import numpy as np
import pytest
import soundfile

from plm.audio.files import probe
from plm.audio.sound import Sound
from plm.errors import InputError

RATE, COUNT = 16000, 5 * 16000 + 123
TAG = b"ID3\3\0\0\0\0\2\0" + bytes(256)


@pytest.fixture
def mp3(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, COUNT) * (np.arange(COUNT) // RATE % 2)
    soundfile.write(path := tmp_path / "a.mp3", np.sin(np.arange(COUNT) ** 1.2 / 100) / 3 + noise, RATE)
    return path, soundfile.read(path)[0]


def test_a_segment_is_that_part_of_the_whole(mp3, capfd):
    path, whole = mp3
    assert probe(path) == (RATE, COUNT, 1)
    for first in range(0, 4 * RATE, 7000):
        found = Sound.open(path).stretch(first / RATE, first / RATE + 1, RATE)
        np.testing.assert_allclose(found, whole[first : first + RATE], atol=1e-4)
    assert capfd.readouterr().err == ""


def test_joined_files_are_read_to_the_end_with_one_clock(mp3):
    path, _ = mp3
    path.write_bytes((TAG + path.read_bytes()) * 2 + np.random.default_rng(0).bytes(3000))
    streamed = np.concatenate(list(Sound.open(path).stream(RATE)))
    assert probe(path).frames == pytest.approx(2 * COUNT, abs=RATE / 3)
    assert len(streamed) == pytest.approx(2 * COUNT, abs=RATE / 3)
    np.testing.assert_allclose(Sound.open(path).stretch(8, 9, RATE), streamed[8 * RATE : 9 * RATE], atol=1e-4)


@pytest.mark.parametrize(("name", "start"), [("a.mp3", b""), ("a.wav", b"\xff\xfb\x90\x00")])
def test_a_corrupt_file_gets_only_our_message(tmp_path, capfd, name, start):
    (tmp_path / name).write_bytes(start + b"hello" * 1000)
    with pytest.raises(InputError, match="cannot be read as audio"):
        list(Sound.open(tmp_path / name).stream(RATE))
    assert probe(tmp_path / name) is None
    assert capfd.readouterr().err == ""
