from itertools import groupby, pairwise, product

import pytest

from plm.errors import InputError
from plm.lexicon.entries import read_lexicon
from plm.lexicon.g2p import G2pOptions
from plm.studies.multilingual.text import TextFolder, TextOptions, prepare_text, read_prepared, subset
from plm.text.normalise import Normaliser

WORDS = ["".join(letters) for letters in product("kmstaiu", repeat=4)]
SENTENCES = [("na", word) for word in WORDS[:1000]]


def prepare(folder, sentences, **options):
    out = TextFolder(folder)
    counts = prepare_text(sentences, Normaliser("swa"), out, TextOptions(**options), G2pOptions("letters"))
    return out, counts, {part: read_prepared(out.part(part)) for part in ("train", "dev", "test")}


def test_blocks_are_dealt_and_held_out_words_stay_out_of_the_lexicon(tmp_path):
    sentences = [*SENTENCES[:300], SENTENCES[0], ("na", "1999")]
    sentences[41] = ("na", "zaa")  # in the first dev block, with a phone of its own
    out, counts, parts = prepare(tmp_path, sentences, block=10)
    assert parts["test"] == SENTENCES[90:100] + SENTENCES[190:200] + SENTENCES[290:300]
    assert parts["dev"] == [SENTENCES[40], *SENTENCES[42:50], *SENTENCES[140:150], *SENTENCES[240:250]]
    assert len(parts["train"]) == 240
    assert (counts["repeated"], counts["unpronounced"], counts["unseen_phone"]) == (1, 1, 1)
    assert read_lexicon(out.lexicon).keys() == {word for line in parts["train"] for word in line}
    assert read_lexicon(out.scoring_lexicon).keys() == {w for s in parts["dev"] + parts["test"] for w in s}


def test_the_limit_takes_whole_blocks_from_all_over(tmp_path):
    _, counts, parts = prepare(tmp_path, SENTENCES, block=5, max_words=500)
    places = sorted(SENTENCES.index(sentence) for part in parts.values() for sentence in part)
    assert counts["over_limit"] == 750
    assert {len(list(block)) for _, block in groupby(places, lambda place: place // 5)} == {5}
    assert max(after - before for before, after in pairwise([0, *places, 1000])) < 40


def test_subsets_are_nested_and_spread():
    small, large = subset(SENTENCES, 101), subset(SENTENCES, 500)
    assert (len(small), len(large)) == (51, 250)
    assert set(small) < set(large)
    assert {SENTENCES.index(sentence) // 200 for sentence in small} == set(range(5))
    assert subset(SENTENCES, 10**6) == SENTENCES


def test_too_little_text(tmp_path):
    with pytest.raises(InputError, match="swa: too little text: 10 of its 40 sentences"):
        prepare(tmp_path, SENTENCES[:10] * 4)
