"""Synthetic people, who say vowels at their own pitch and with their own length of vocal tract."""

import numpy as np
from scipy.signal import lfilter

from plm.annotations.document import Document, Segment
from plm.audio.sound import Sound
from plm.lattice.word import Word

RATE = 16000
PEOPLE = {"Ana": (220, 1.18), "Ben": (105, 0.85), "Cy": (150, 1.0)}
VOWELS = [(730, 1090, 2440), (270, 2290, 3010), (300, 870, 2240), (530, 1840, 2480), (570, 840, 2410)]
WORD = 0.36  # seconds


def word(person, rng):
    (pitch, scale), parts = PEOPLE[person], []
    for formants in rng.permutation(VOWELS)[:3]:
        part = rng.normal(0, 0.003, round(RATE * WORD / 3))
        part[:: round(RATE / pitch / rng.uniform(0.9, 1.1))] += 1
        for formant in scale * formants * rng.uniform(0.97, 1.03, 3):
            part = lfilter([1], [1, -1.95 * np.cos(2 * np.pi * formant / RATE), 0.95], part)
        parts.append(0.05 * part / part.std())
    return np.concatenate(parts).astype(np.float32)


def talk(people, seed=0):
    """Return samples and their draft. A turn has 8 words, which are its speaker's name; a segment has 16."""
    rng, parts, words = np.random.default_rng(seed), [], []
    for turn, person in enumerate(people):
        parts += [*(word(person, rng) for _ in range(8)), np.zeros(RATE // 5, np.float32)]
        times = (turn * (8 * WORD + 0.2) + WORD * np.arange(9)).round(3).tolist()
        words += map(Word, [person] * 8, times, times[1:])
    groups = (tuple(words[first : first + 16]) for first in range(0, len(words), 16))
    segments = [
        Segment(own[0].begin, own[-1].end, " ".join(one.word for one in own), own, checked=False)
        for own in groups
    ]
    return np.concatenate(parts), Document(segments)


def sound(*channels):
    return Sound.of_samples("talk", np.array(channels), RATE, range(len(channels)))


def who(document):
    """Return the pairs of a true speaker and a given one."""
    return {(one.word, segment.speaker) for segment in document.segments for one in segment.words}
