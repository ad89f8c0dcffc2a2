import json
from dataclasses import replace

import numpy as np
import pytest

from plm import Decoder, InputError, Settings, tune
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.doubts import CHANGE, RIVAL
from plm.lattice.prune import prune
from plm.lattice.splicing import within
from plm.pipeline.transcript import Transcript
from plm.rescore.ngram import rescore
from plm.scoring.calibration import calibration, correct_words
from tests.search.toys import LETTERS, frames, noisy_speech, spelled, word_model

WORDS = ["go", "home", "a", "cat", "cap", "car", "the"]
CAT = [*"go|a|ca", {"t": 0.75, "p": 0.25}, "|"]


def make(method, **options):
    return Decoder(LETTERS, spelled(*WORDS), word_model(["a cat", "a cap"]), method=method, **options)


def sure(transcript):
    return [word.confidence for word in transcript.words]


def test_doubt_about_where_a_token_ends_is_no_doubt():
    path = ["g", {"g": 0.6, "_": 0.4}, "_", {"o": 0.7, "a": 0.3}, "_", {"_": 0.8, "t": 0.2}, "_"]
    values = make("greedy")(frames(path)).lattice.doubts[0].values
    assert values[:, CHANGE] == pytest.approx([0, 0, 0, 0.3, 0, 0.2, 0], abs=1e-4)
    assert values[:, RIVAL] == pytest.approx([0, 0, 0, 0.3, 0, 0, 0], abs=1e-4)


@pytest.mark.parametrize("method", ["greedy", "fused"])
def test_a_doubtful_word_and_its_neighbours_are_less_sure(method):
    decoder = make(method)
    clear, doubtful = (sure(decoder(frames(path, doubt=1e-5))) for path in ("go|a|cat|", CAT))
    assert doubtful[2] < doubtful[0] < clear[0] < 1
    assert min(clear) > 0.9


def test_settings_of_version_1_keep_their_confidences(tmp_path):
    weights = {"lm_weight": 0.0, "word_bonus": 0.0, "new_word_cost": 4.5, "prior_share": 0.45}
    stored = {"weights": weights, "posterior_scale": 0.5, "top_confidence": 0.9}
    (tmp_path / "old.json").write_text(json.dumps({"format": "plm settings file", "version": 1} | stored))
    Settings.read(tmp_path / "old.json").write(tmp_path / "new.json")
    for name in ("old.json", "new.json"):
        found = sure(make("fused", settings=tmp_path / name)(frames(CAT, doubt=1e-30)))
        assert found[2] == pytest.approx(0.9 * 3**0.5 / (1 + 3**0.5), abs=0.01)


@pytest.mark.parametrize("method", ["greedy", "fused"])
def test_stored_lattices_give_the_same_words(tmp_path, method):
    decoder = make(method)
    transcript = decoder(frames([*CAT, *"_" * 70, *CAT], doubt=1e-4))
    write_lattices(tmp_path / "lat", [("u", transcript.lattice)])
    assert Transcript(dict(read_lattices(tmp_path / "lat"))["u"], decoder.settings).words == transcript.words


@pytest.mark.parametrize("method", ["greedy", "fused"])
def test_rebuilt_lattices_keep_their_confidences(tmp_path, method):
    """The LM is the first pass's, so only the loss of the frames could change them."""
    decoder = make(method, settings=Settings())
    transcript = decoder(frames([*"_" * 50, *CAT, *"_" * 70, *"go|a|cat|"], doubt=1e-4))
    old, expected = transcript.lattice, pytest.approx(sure(transcript), abs=1e-3)
    rescored = rescore(old, word_model(["a cat", "a cap"]), transcript.weights)
    write_lattices(tmp_path / "lat", [("u", rescored)])
    stored = dict(read_lattices(tmp_path / "lat"))["u"]
    for lattice in (rescored, stored, prune(old, 10), within(old, 0.5, 9)):
        assert sure(Transcript(lattice, decoder.settings)) == expected


def test_words_that_the_model_did_not_hear_make_none_surer():
    noise = [{"_": 0.6, "a": 0.4}, "_", {"_": 0.6, "|": 0.4}] * 6
    scores = frames([*CAT, *noise], doubt=1e-6)
    plain, filled = (make("fused", settings={"word_bonus": x, "lm_weight": 0})(scores) for x in (-6, 6))
    assert (plain.text, filled.text) == ("go a cat", "go a cat" + " a" * 6)
    assert sure(filled)[0] == pytest.approx(sure(plain)[0], abs=0.01)
    assert max(sure(filled)[3:]) < sure(filled)[1]


@pytest.mark.parametrize("joints", [(0,), (10**6,), (1, 1)])
def test_a_file_with_false_joints_is_refused(tmp_path, joints):
    write_lattices(tmp_path / "lat", [("u", replace(make("fused")(frames(CAT)).lattice, joints=joints))])
    with pytest.raises(InputError, match="its segments do not meet"):
        list(read_lattices(tmp_path / "lat"))


def test_tuning_calibrates_greedy():
    rng, decoder = np.random.default_rng(0), make("greedy")
    references, scores = zip(*(noisy_speech(rng, WORDS, 10, noise=3) for _ in range(600)), strict=True)
    tune(decoder, scores[:300], references[:300])
    found = decoder.decode_batch(scores[300:])
    right = [
        x
        for said, one in zip(references[300:], found, strict=True)
        for x in correct_words(said, one.text.split())
    ]
    result = calibration([x for one in found for x in sure(one)], right)
    assert result.error < 0.08 and result.information > 0
    assert decoder.settings.posterior_weight == 0 and decoder.settings.confidence_shift != 0
