import itertools
import random
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import signal

from plm import Aligner
from plm.aligning import aligner as aligner_module
from plm.aligning.occupancy import STEPS, Band, occupancy
from plm.aligning.sounds import sounds_of
from plm.aligning.spectra import Spectra
from plm.text.tokens import Tokens

RATE = 16000
TOKENS = Tokens.from_symbols(["<blk>", "|", *"aimnst"])
SOUNDS = {  # the band in Hz, and the amplitude
    "a": ((200, 2500), 0.2),
    "i": ((150, 3500), 0.15),
    "m": ((100, 400), 0.08),
    "n": ((100, 500), 0.08),
    "s": ((3500, 7000), 0.05),
    "t": ((300, 6000), 0.004),
}


@dataclass
class Model:
    tokens: Tokens = TOKENS
    sample_rate: int = RATE
    frame_seconds: float = 0.02


def speak(rng, words, lag):
    """Return bands of noise for the letters, spikes `lag` after their middles, and each word's true times."""
    noise, parts, spikes, times = np.random.default_rng(0), [np.zeros(RATE // 2)], {}, []
    now = 0.5
    for word in words:
        begin = now
        for letter in word:
            seconds, (band, amplitude) = rng.randint(7, 16) / 100, SOUNDS[letter]
            shape = signal.butter(4, band, "bandpass", fs=RATE, output="sos")
            sound = signal.sosfilt(shape, noise.normal(size=round(seconds * RATE)))
            parts.append(amplitude * sound / sound.std())
            spikes[int((now + seconds / 2 + lag) * 50)] = TOKENS.symbols.index(letter)
            now += seconds
        times.append((begin, now))
        now += (pause := rng.choice([0, 0, 0.5]))
        parts.append(np.zeros(round(pause * RATE)))
    samples = np.concatenate([*parts, np.zeros(RATE // 2)])
    scores = np.full((len(samples) // 320, len(TOKENS)), -9, np.float32)
    scores[range(len(scores)), [spikes.get(frame, 0) for frame in range(len(scores))]] = 0
    return (samples + 5e-4 * noise.normal(size=len(samples))).astype(np.float32), scores, np.array(times)


def align(monkeypatch, samples, scores, text):
    def hear(_, blocks, speech):
        list(blocks)
        yield type("Piece", (), {"begin": 0}), scores

    monkeypatch.setattr(aligner_module, "speech_posteriors", hear)
    return Aligner(Model())(samples, text, RATE)


def some_words(rng, count):
    return [
        "".join(rng.choice("mnst") + rng.choice("ai") for _ in range(rng.randint(1, 3))) for _ in range(count)
    ]


@pytest.mark.parametrize("lag", [-0.08, 0, 0.08])
@pytest.mark.parametrize("count", [5, 60])
def test_edges_follow_the_sound_whatever_the_models_lag(monkeypatch, lag, count):
    words = some_words(rng := random.Random(count), count)
    samples, scores, times = speak(rng, words, lag)
    found = align(monkeypatch, samples, scores, " ".join(words)).words
    errors = abs(np.array([(word.begin, word.end) for word in found]) - times)
    assert np.median(errors) < 0.021 and np.mean(errors < 0.051) >= 0.8


@pytest.mark.parametrize("seed", range(20))
def test_times_are_in_order_when_the_sound_has_nothing_to_do_with_the_spikes(monkeypatch, seed):
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    words = [rng.choice([word, word, word, "7"]) for word in some_words(rng, 30)]
    best = [
        token
        for word in words
        for letter in word.replace("7", "sis")
        for token in [TOKENS.symbols.index(letter), *[0] * rng.choice([0, 0, 0, seed % 5, 5 * seed])]
    ]
    scores = np.where(np.arange(len(TOKENS)) == np.array(best)[:, None], 0, -9).astype(np.float32)
    loudness = np.repeat(noise.choice([0, 0.01, 0.3], len(best) // 20 + 1), 6400)[: 320 * len(best)]
    samples = (loudness * noise.normal(size=len(loudness))).astype(np.float32)
    result = align(
        monkeypatch, samples, scores, [" ".join(part) for part in itertools.batched(words, 6, strict=True)]
    )
    assert result.words and all(phone.begin < phone.end for phone in result.phones)
    edges = [0.0]
    for one in filter(lambda one: one.timed, result.utterances):
        edges += [one.begin, *(edge for word in one.words for edge in (word.begin, word.end)), one.end]
    assert [*edges, result.duration] == sorted([*edges, result.duration])


def test_posteriors_are_those_of_all_paths():
    rng = np.random.default_rng(0)
    allowed = [range(2), range(4), range(1, 5), range(3, 6), range(4, 6)]
    steps, scores = rng.random((6, STEPS)), [{s: rng.normal() for s in states} for states in allowed]
    expected = np.zeros((len(allowed), 6))
    for path in itertools.product(*allowed):
        moves = [steps[a, b - a] if 0 <= b - a < STEPS else 0 for a, b in itertools.pairwise(path)]
        expected[range(len(path)), path] += np.prod(moves) * np.exp(sum(map(dict.get, scores, path)))
    band = Band(np.array([states[0] for states in allowed]), np.cumsum([0, *map(len, allowed)]))
    found = occupancy(band, steps, np.array([score for frame in scores for score in frame.values()]))
    assert found == pytest.approx(expected[expected > 0] / expected[0].sum())


def test_spectra_do_not_depend_on_the_blocks():
    samples = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    whole, parts = Spectra(22050), Spectra(22050)
    whole.add(samples)
    for block in np.split(samples, [0, 3, 500, 501, 4000]):
        parts.add(block)
    assert len(whole.decibels()) == 22 and np.array_equal(whole.decibels(), parts.decibels())


def test_tokens_of_any_script_have_sounds():
    expected = {
        "à": "a",
        "aː": "a",
        "ʃ": "s",
        "t͡ʃʰ": "ts",
        "▁THE": "te",
        "ш": "s",
        "ማ": "ma",
        "ε": "e",
        "'": "l",
        "\udcc3": "l",
    }
    assert {symbol: sounds_of(symbol) for symbol in expected} == expected


def test_a_lone_utterance_seldom_gives_times_to_another_text():
    rng, aligner, timed = random.Random(0), Aligner(Model()), 0
    for _ in range(100):
        said = "".join(some_words(rng, rng.randint(3, 10)))
        best = [token for letter in said for token in (TOKENS.symbols.index(letter), 0, 0, 0)]
        scores = np.where(np.arange(len(TOKENS)) == np.array(best)[:, None], 0, -6).astype(np.float32)
        other = ["".join(rng.choices("aimnst", k=rng.randint(2, 6))) for _ in range(rng.randint(4, 10))]
        timed += bool(aligner.from_posteriors(scores, " ".join(other)).words)
    assert timed < 15  # with six letters, some words are there by chance


def test_a_badly_heard_sentence_is_found_and_another_in_its_place_is_not():
    rng = random.Random(0)
    said, other = some_words(rng, 12), some_words(rng, 12)
    heard = [rng.choice([letter, letter, "<blk>", "<blk>", rng.choice("aimnst")]) for letter in "".join(said)]
    best = [token for symbol in heard for token in (TOKENS.symbols.index(symbol), 0, 0, 0)]
    scores = np.where(np.arange(len(TOKENS)) == np.array(best)[:, None], 0, -9).astype(np.float32)
    result = Aligner(Model()).from_posteriors(scores, " ".join(said))
    assert len(result.words) >= 11 and not result.kept
    assert not Aligner(Model()).from_posteriors(scores, " ".join(other)).words

    # A model that hears all the rest would have heard that sentence too.
    rest = some_words(rng, 60)
    clear = [token for letter in "".join(rest) for token in (TOKENS.symbols.index(letter), 0, 0, 0)]
    before = np.where(np.arange(len(TOKENS)) == np.array(clear)[:, None], 0, -9).astype(np.float32)
    result = Aligner(Model()).from_posteriors(np.vstack((before, scores)), [" ".join(rest), " ".join(said)])
    assert [word.word for word in result.words] == rest
