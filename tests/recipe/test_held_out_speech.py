"""Held-out speech is known again by its phones and their intervals."""

import numpy as np

from plm.acoustic.posteriors import log_softmax
from plm.recipe.held_out_speech import HeldOutSpeech
from plm.text.tokens import Tokens

TOKENS = Tokens.from_symbols(["<blk>", "|", *"abcdefghijklmnopqrst"])


def say(rng, count):
    """Return the phones, and the frames of their spikes."""
    return rng.integers(2, len(TOKENS), count), np.cumsum(rng.integers(3, 9, count))


def hear(phones, frames):
    best = np.zeros(frames[-1] + 5, int)
    best[frames] = phones
    return log_softmax(8 * np.eye(len(TOKENS), dtype=np.float32)[best]).astype(np.float16)


def test_a_worse_recording_of_held_out_speech_is_left_out_and_other_speech_is_not():
    rng = np.random.default_rng(0)
    said = [say(rng, count) for count in rng.integers(25, 200, 20)]
    stretches = {f"other{number}": hear(*say(rng, 80)) for number in range(40)}
    others = set(stretches)
    for number, (phones, frames) in enumerate(said):
        misheard = np.where(rng.random(len(phones)) < 0.25, say(rng, len(phones))[0], phones)
        moved = (1.01 * frames + rng.uniform(0, 2, len(frames))).astype(int)  # the tape is slow, too
        stretches[f"within{number}"] = np.vstack((hear(*say(rng, 30)), hear(misheard, moved)))
        stretches[f"cut{number}"] = hear(phones, frames)[frames[-20] :]
    held_out = HeldOutSpeech((hear(*one) for one in said), TOKENS)
    kept = dict(held_out.leave_out(stretches.items())).keys()
    assert kept <= others and len(kept) >= 36


def test_silence_matches_nothing():
    silence, speech = hear([0], [50]), hear(*say(np.random.default_rng(0), 30))
    assert not HeldOutSpeech([silence], TOKENS).is_in(silence)
    assert not HeldOutSpeech([speech], TOKENS).is_in(silence)
    assert not HeldOutSpeech([speech], TOKENS).is_in(speech[:0])
