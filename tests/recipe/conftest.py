"""A tiny language whose phones are tones, with recordings, a "Bible" and a recipe."""

import numpy as np
import pytest
import soundfile

RATE = 8000
PITCHES = {"a": 300, "i": 550, "u": 850, "k": 1250, "m": 1750, "s": 2350, "t": 3050}

SETTINGS = """
corpus_dir = "speech files"
bible = "bible.txt"

[language]
lang = "swa"

[corpus]
held_out = 0.08

[features]
sample_rate = 8000
mel_bins = 24

[lm]
units = 64
effort = 0.3
phone_order = 4

[acoustic]
width = 32
coarse_blocks = 1
max_epochs = 8
batch_seconds = 8
learning_rate = 0.01
warp = 0
time_masking = 0
frequency_masking = 0

[decoding]
graph_order = 4
"""


def speak(words, rng):
    pieces = [np.zeros(RATE // 10)]
    for word in words:
        for letter in word:
            time = np.arange(int(RATE * rng.uniform(0.07, 0.1))) / RATE
            pieces.append(0.3 * np.sin(2 * np.pi * PITCHES[letter] * time))
        pieces.append(np.zeros(RATE // 10))
    samples = np.concatenate(pieces)
    return samples + rng.normal(0, 0.005, len(samples))


@pytest.fixture(scope="module")
def toy_recipe(tmp_path_factory):
    """The recipe's folder. Its Bible lacks ten of the spoken words, and has ten that are never spoken."""
    folder = tmp_path_factory.mktemp("recipes") / "toy tones"
    (folder / "speech files").mkdir(parents=True)
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "kmst" for vowel in "aiu"]
    words = rng.permutation([first + second for first in syllables for second in syllables])[:40]
    for number in range(80):
        sentence = rng.choice(words[:30], 4)
        soundfile.write(folder / "speech files" / f"{number}.wav", speak(sentence, rng), RATE)
        (folder / "speech files" / f"{number}.txt").write_text(" ".join(sentence).capitalize() + ".")
    (folder / "bible.txt").write_text("".join(" ".join(rng.choice(words[10:], 6)) + "\n" for _ in range(60)))
    (folder / "settings.toml").write_text(SETTINGS)
    return folder
