import numpy as np

from plm.lexicon.entries import read_lexicon
from plm.lexicon.spelling import Analogy, Speller


def write(phones):
    """A digraph, a letter for two phones, and a spelling that depends on the next phone."""
    text = "".join(phones).replace("ks", "x").replace("ke", "que").replace("ki", "qui").replace("k", "c")
    return text.replace("t͡ʃ", "ch")


def test_learns_an_orthography_both_ways():
    rng = np.random.default_rng(0)
    onsets = [("k",), ("t͡ʃ",), ("m",), ("s",), ("k", "s"), ("p",)]
    words = [
        tuple(
            phone
            for _ in range(rng.integers(2, 5))
            for phone in (*onsets[rng.integers(6)], str(rng.choice(list("aeio"))))
        )
        for _ in range(700)
    ]
    known, new = words[:600], words[600:]
    speller, pronouncer = Speller(list(map(write, known)), known), Analogy(list(map(write, known)), known)
    assert list(map(speller, new)) == list(map(write, new))
    assert [pronouncer(write(phones)) for phones in new] == new


def test_letters_are_joined_and_composed():
    assert Speller(["ab"], [("a", "b")])(["▁z", "e", "\u0301"]) == "zé"


def test_spells_held_out_swahili_words(shared):
    entries = [(word, v[0]) for word, v in read_lexicon(shared / "bench/swahili/lexicon.txt").items()]
    speller, new = Speller(*zip(*entries[::2], strict=True)), entries[1::40]
    assert np.mean([speller(phones) == word for word, phones in new]) > 0.97
