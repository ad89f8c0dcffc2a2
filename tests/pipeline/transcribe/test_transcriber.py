import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter, resample_poly

from plm import InputError, Transcriber
from plm.audio.speech_detection import SpeechOptions, find_speech
from plm.lattice.paths import best_path, nbest, path_words
from tests.pipeline.transcribe.conftest import PHRASE, RATE, phrases


def check_times(result):
    edges = [edge for word in result.words for edge in (word.begin, word.end)]
    assert edges == sorted(edges) and edges[0] >= 0 and edges[-1] <= result.duration
    assert all(word.begin < word.end and 0 < word.confidence <= 1 for word in result.words)
    assert all(one.begin <= one.words[0].begin and one.words[-1].end <= one.end for one in result.segments)
    assert all(one.end <= other.begin for one, other in pairwise(result.segments))


def test_an_hour_takes_the_memory_of_minutes_and_loses_no_word(transcriber, tmp_path):
    """Each half minute has the phrase, which drifts across the places where the reader moves on."""
    speech, starts = phrases(1)
    period = np.pad(speech, (0, 30 * RATE + 777 - len(speech)))
    transcriber(speech, RATE)
    peaks = []
    for count in (10, 120):
        soundfile.write(tmp_path / "long.wav", np.tile(period, count), RATE)
        tracemalloc.start()
        result = transcriber(tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.text.split() == PHRASE * count
        expected = np.add.outer(np.arange(count) * len(period) / RATE, starts).ravel()
        assert [word.begin for word in result.words[::3]] == pytest.approx(expected, abs=0.12)
        check_times(result)
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("pause", [0, 1])
def test_no_word_is_lost_or_doubled_at_a_join(transcriber, pause):
    """Without pauses, cuts fall inside words. The speech also outlasts what is held at a time."""
    speech, starts = phrases(130, pause)
    result = Transcriber(transcriber.model, speech=SpeechOptions(longest=5))(speech, RATE)
    assert result.text.split() == PHRASE * 130
    assert [word.begin for word in result.words[::3]] == pytest.approx(starts, abs=0.12)
    check_times(result)
    assert len(result.segments) > 20 and max(one.end - one.begin for one in result.segments) <= 5
    for one in result.segments:
        lattice, arcs = one.lattice, best_path(one.lattice)
        assert " ".join(path_words(lattice, arcs)) == one.text
        begins = one.begin + lattice.begin[arcs[lattice.label[arcs] > 0]]
        assert begins == pytest.approx([word.begin for word in one.words], abs=0.05)
        assert lattice.begin.min() >= 0 and lattice.end.max() <= one.end - one.begin + 1e-4
        rivals = [" ".join(path_words(lattice, path)) for path in nbest(lattice, 5)[1:]]
        assert [text for text, score in one.alternatives if score <= 0] == rivals
    assert any(one.alternatives for one in result.segments)
    assert any(piece.continues for piece in find_speech([speech], RATE, SpeechOptions(longest=5))) == (
        pause == 0
    )


@pytest.mark.parametrize(("longest", "pause"), [(1, 0.7), (2.5, 0.1), (8, 0.7), (30, 3)])
def test_the_limit_holds_and_changes_no_word(transcriber, longest, pause):
    speech = np.concatenate([phrases(12, 0.35)[0], phrases(3)[0], np.zeros(RATE), phrases(12, 0)[0]])
    result = Transcriber(transcriber.model, speech=SpeechOptions(pause, 0.3, longest))(speech, RATE)
    assert result.text.split() == PHRASE * 27
    assert longest / 2 < max(one.end - one.begin for one in result.segments) <= longest
    check_times(result)


def test_a_long_stretch_is_cut_at_its_longest_pause():
    clips = [phrases(2, 0)[0], np.zeros(RATE // 10), phrases(1, 0)[0], np.zeros(RATE // 4), phrases(3, 0)[0]]
    first, second = find_speech([np.concatenate(clips)], RATE, SpeechOptions(longest=4.5))
    pause = sum(map(len, clips[:3]))
    assert pause - RATE // 10 < first.end <= second.begin < pause + RATE * 0.35 and not first.continues


def test_volume_rate_and_sample_type_do_not_matter(transcriber):
    speech = np.pad(phrases(1, 2)[0], RATE // 10)
    assert transcriber(np.concatenate([speech, speech / 100, speech]), RATE).text.split() == PHRASE * 3
    assert (
        transcriber((resample_poly(speech, 6, 1) * 32767).astype(np.int16), 6 * RATE).text.split() == PHRASE
    )


@pytest.mark.real_detector
def test_what_is_not_speech_gives_no_words(transcriber):
    rng, time = np.random.default_rng(0), np.arange(10 * RATE) / RATE
    hiss = rng.normal(0, 0.1, len(time))
    sounds = {
        "nothing": hiss[:0],
        "a few samples": hiss[:3],
        "silence": 0 * hiss,
        "hiss": hiss,
        "hiss between silences": hiss * (time % 5 < 2),
        "rustles": hiss * (time % 1 < 0.3),
        "wind": lfilter([0.1], [1, -0.99], hiss) * (1.1 + np.sin(5 * time)),
        "clicks": 1.0 * (rng.random(len(time)) < 0.0005),
        "beeps": np.sin(2 * np.pi * 1000 * time) * (time % 1 < 0.3) + hiss / 100,
        "hum": np.sin(2 * np.pi * 120 * time) * (time % 6 < 3) + hiss / 100,
    }
    assert {name: text for name, sound in sounds.items() if (text := transcriber(sound, RATE).text)} == {}


def test_bad_samples_are_refused(transcriber):
    for arguments in [(np.zeros(9),), (np.zeros((9, 2)), RATE), (np.full(9, np.nan), RATE)]:
        with pytest.raises(InputError):
            transcriber(*arguments)


def test_progress_lines_give_the_time_left(transcriber, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("plm.progress.Progress.is_due", lambda _: True)
    speech = np.pad(phrases(1)[0], (0, 20 * RATE))
    soundfile.write(tmp_path / "a.wav", speech, RATE)
    with caplog.at_level("INFO", "plm"):
        transcriber(tmp_path / "a.wav")
        transcriber(speech, RATE)
    assert [line.endswith(" left") for line in caplog.messages if "transcribed" in line] == [True, True]
