"""Speakers with a channel each are heard apart, and all other recordings are mixed."""

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from plm.audio.sound import Sound
from plm.audio.speech_detection import find_speech
from plm.audio.voices import find_voices
from plm.corpora.channels import channel_choices
from plm.corpora.corpus import FOUND_CHANNEL, ReadOptions
from plm.corpora.speech import read_corpus
from tests.audio.making import hiss, voice

RATE, SECONDS = 16000, 20
TURNS = {"A": [(0, 3), (8, 12), (17, 19)], "B": [(4, 7), (10, 15)]}


def speaker(turns, seed):
    samples = np.zeros(SECONDS * RATE, np.float32)
    for start, end in turns:
        samples[start * RATE : end * RATE] = voice(end - start, RATE, seed + start)
    return samples


A, B = speaker(TURNS["A"], 100), speaker(TURNS["B"], 200)


def noisy(channels):
    return np.array([one + hiss(len(one), 1e-4, seed) for seed, one in enumerate(channels)], np.float32)


def voices(*channels):
    return find_voices(Sound.of_samples("test", noisy(channels), RATE, range(len(channels))))


@pytest.mark.parametrize(
    ("channels", "groups"),
    [
        ((A + B,), [[0]]),
        ((A + B, -A - B), [[0, 1]]),
        ((A + B / 2, A / 2 + B), [[0, 1]]),
        ((A + B, np.roll(A + B, RATE // 5)), [[0, 1]]),
        ((A + B, (A + B) / 50), [[0, 1]]),
        ((A + B, 0 * A), [[0, 1]]),
        ((0 * A, 0 * A), [[0, 1]]),
        ((hiss(len(A), 0.2, 9), A + B), [[1]]),
        ((A, B), [[0], [1]]),
        ((A, B / 50), [[0], [1]]),
        ((A + B / 5, B + A / 5), [[0], [1]]),
        ((A, A, B, 0 * A, -B), [[0, 1], [2, 4]]),
    ],
)
def test_groups(channels, groups):
    assert voices(*channels).groups == groups


@pytest.mark.parametrize("leak", [0, 0.03, 0.2])
def test_each_group_gives_its_own_speaker_once(leak):
    found = voices(A + leak * np.roll(B, 50), B + leak * np.roll(A, 50))
    for group, (turns, source) in enumerate(zip(TURNS.values(), (A, B), strict=True)):
        blocks = list(found.stream(group, RATE))
        pieces = [(piece.begin / RATE, piece.end / RATE) for piece in find_speech(blocks, RATE)]
        np.testing.assert_allclose(pieces, turns, atol=0.5)
        assert np.concatenate(blocks) @ source / (source @ source) == pytest.approx(1, abs=0.02)


def test_a_neighbours_echo_is_not_heard_as_speech():
    ring = np.random.default_rng(0).normal(size=RATE // 2) * np.logspace(0, -3, RATE // 2)
    ring *= 0.1 / np.linalg.norm(ring)
    found = voices(A + fftconvolve(B, ring)[: len(B)], B + fftconvolve(A, ring)[: len(A)])
    for group, turns in enumerate(TURNS.values()):
        pieces = find_speech(found.stream(group, RATE), RATE)
        np.testing.assert_allclose([(one.begin / RATE, one.end / RATE) for one in pieces], turns, atol=0.6)


def read(folder, channels, tiers):
    """`tiers` gives each tier's annotations, as times and perhaps text."""
    soundfile.write(folder / "talk.wav", noisy(channels).T, RATE)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', 0, SECONDS, "<exists>", len(tiers)]
    for name, annotations in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, SECONDS, len(annotations)]
        for start, end, *text in annotations:
            lines += [start, end, f'"{"".join(text) or "some words"}"']
    (folder / "talk.TextGrid").write_text("\n".join(map(str, lines)) + "\n")
    return list(read_corpus(folder, ReadOptions(tiers=tuple(tiers))).supervisions.values())


@pytest.mark.parametrize(
    ("channels", "tiers", "expected"),
    [
        ((A, B), TURNS, [0, 0, 0, 1, 1]),
        ((B + A / 5, (A + B / 5) / 10), TURNS, [1, 1, 1, 0, 0]),
        ((B, A), {"A": TURNS["A"]}, [1, 1, 1]),
        ((A + B / 2, A / 2 + B), TURNS, [[0, 1]] * 5),
        ((A, B), {"both": [(0, 3), (4, 7), (12, 15), (17, 19)]}, [[0, 1]] * 4),
        ((B, A), {"A": [(0, 3), (5, 6), (8, 12), (17, 19)]}, [1, [0, 1], 1, 1]),
        ((speaker([(9, 10)], 7), A), {"A": TURNS["A"], "yes": [(9, 10)]}, [1, 1, 1, 0]),
    ],
)
def test_each_tier_is_heard_on_its_channel(tmp_path, caplog, channels, tiers, expected):
    records = read(tmp_path, channels, tiers)
    assert [record["channel"] for record in records] == expected
    assert [FOUND_CHANNEL in record["custom"] for record in records] == [one != [0, 1] for one in expected]
    assert not caplog.text


@pytest.mark.parametrize(("lengths", "expected"), [((6, 6), [0, 1]), ((6, 3), [0, 1]), ((3, 6), [1, 0])])
def test_tiers_with_the_same_times_go_by_their_text_and_then_their_order(tmp_path, caplog, lengths, expected):
    channels = [speaker([(0, length)], 10 * seed) for seed, length in enumerate(lengths)]
    texts = ["word " * 3 * length for length in sorted(lengths, reverse=True)]
    records = read(tmp_path, channels, {"A": [(0, 6, texts[0])], "B": [(0, 6, texts[1])]})
    assert [channel_choices(record) for record in records] == [[[one], [1 - one]] for one in expected]
    assert "guessed" in caplog.text
