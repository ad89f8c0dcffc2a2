"""Finding speech that has no transcript, and none that has one."""

import shutil
from itertools import chain

import numpy as np
import pytest
import soundfile

from plm.audio.track import Track
from plm.corpora.corpus import Corpus
from plm.corpora.measurements import Measurements
from plm.corpora.untranscribed import find_untranscribed, input_files
from plm.tasks.digests import Memo

RATE = 16000


def babble(seconds, seed):
    """Syllables of a voice whose pitch and timbre wander."""
    rng, time = np.random.default_rng(seed), np.arange(int(seconds * RATE)) / RATE
    knots = np.arange(0, seconds + 0.1, 0.08)
    phase = 2 * np.pi * np.cumsum(np.interp(time, knots, rng.uniform(100, 160, len(knots)))) / RATE
    voice = sum(np.interp(time, knots, rng.random(len(knots)) ** 3) * np.sin(n * phase) for n in range(1, 30))
    return 0.04 * voice * np.sin(4 * np.pi * time) ** 2


def story(*seeds):
    """Utterance n lasts from 1 + 4n to 3 + 4n seconds."""
    samples = np.concatenate([np.pad(babble(2, seed), RATE) for seed in seeds])
    return samples + np.random.default_rng(seeds).normal(0, 1e-4, len(samples))


@pytest.fixture
def transcribed(tmp_path):
    """The first and last utterances of a recording of three."""
    (tmp_path / "corpus").mkdir()
    soundfile.write(tmp_path / "corpus/story.wav", story(0, 1, 2), RATE)
    corpus = Corpus(tmp_path / "corpus")
    corpus.add_recording("story", tmp_path / "corpus/story.wav")
    corpus.add_utterance("first", "story", "a", start=1, end=3)
    corpus.add_utterance("last", "story", "b", start=9, end=11)
    return corpus


@pytest.fixture
def find(tmp_path, transcribed):
    def find(*names):
        memo = Memo(tmp_path / ".memo")
        found = find_untranscribed(
            [tmp_path / one for one in names], [transcribed], Measurements(memo=memo), 2
        )
        memo.save()
        return found

    return find


def times(corpus):
    return sorted(
        (round(one["start"]), round(one["start"] + one["duration"])) for one in corpus.supervisions.values()
    )


def test_a_partly_transcribed_recording_gives_the_rest_once_wherever_it_lies(tmp_path, find):
    shutil.copytree(tmp_path / "corpus", tmp_path / "copy")
    assert times(find("corpus")) == [(5, 7)]
    assert find("copy", "corpus/story.wav").supervisions == find("corpus").supervisions


@pytest.mark.parametrize("name", ["session.mp3", "session.ogg"])
def test_transcribed_speech_is_found_in_another_file(tmp_path, find, name):
    soundfile.write(tmp_path / name, 0.3 * story(7, 2, 8, 0)[157:], RATE)
    assert times(find(name)) == [(1, 3), (9, 11)]


def test_a_later_run_decodes_only_sound_that_is_new(tmp_path, find, transcribed, monkeypatch):
    soundfile.write(tmp_path / "a.wav", story(7, 1, 2), RATE)
    transcribed.add_utterance("middle", "story", "c", start=5, end=7)
    assert times(find("a.wav")) == [(1, 3)]
    del transcribed.supervisions["middle"]
    with monkeypatch.context() as patch:
        patch.delattr(Track, "read")
        assert times(find("a.wav")) == [(1, 3), (5, 7)]
    soundfile.write(tmp_path / "a.wav", story(2, 7, 1), RATE)
    assert times(find("a.wav")) == [(5, 7), (9, 11)]


def test_speech_that_runs_into_transcribed_speech_is_cut_there(tmp_path, find):
    soundfile.write(tmp_path / "a.wav", np.concatenate([babble(3, 5), babble(2, 0), babble(2, 6)]), RATE)
    assert times(find("a.wav")) == [(0, 3), (5, 7)]


def test_listed_segments_are_kept_and_their_text_is_not(tmp_path, find):
    (folder := tmp_path / "kaldi").mkdir()
    soundfile.write(folder / "new.wav", story(3, 4), RATE)
    soundfile.write(folder / "long.wav", np.pad(story(5), (0, 60 * RATE)), RATE)
    (folder / "wav.scp").write_text("new new.wav\nlong long.wav\nold ../corpus/story.wav\ngone gone.wav\n")
    (folder / "segments").write_text("a new 2 8\nb old 0.9 3.1\nc gone 0 1\nd long 0 64\n")
    (folder / "text").write_text("a secret\n")
    found = find("kaldi")
    assert times(found) == [(1, 3), (2, 8)]
    assert {one["text"] for one in found.supervisions.values()} == {""}
    for names in (("kaldi", "kaldi/new.wav"), ("kaldi/new.wav", "kaldi")):
        assert times(find(*names)) == [(1, 3), (1, 3), (5, 7)]  # a recording that is named is heard whole


def test_unreadable_files_and_silence_are_counted(tmp_path, find):
    (folder := tmp_path / "more").mkdir()
    (folder / "broken.mp3").write_bytes(b"no sound")
    (folder / "notes.txt").write_text("no sound")
    soundfile.write(folder / "quiet.wav", np.zeros(3 * RATE), RATE)
    soundfile.write(folder / "short.wav", np.zeros(3), RATE)
    found = find("more")
    assert not found.supervisions
    assert sorted(chain(*found.dropped.by_reason().values())) == ["broken.mp3", "quiet.wav", "short.wav"]
    assert [path.name for path in input_files([folder])] == ["broken.mp3", "quiet.wav", "short.wav"]
