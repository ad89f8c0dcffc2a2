import json
from dataclasses import replace
from itertools import groupby

import pytest
from lhotse import SupervisionSegment
from lhotse.dataset import SimpleCutSampler
from lhotse.utils import fastcopy
from safetensors.torch import load_file

from plm.acoustic.examples import make_examples
from plm.acoustic.features import compute_features, read_cuts
from plm.acoustic.inference import compute_posteriors
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.options import FeatureOptions, acoustic_options
from plm.acoustic.posteriors import read_posteriors
from plm.acoustic.training import train_acoustic_model
from plm.errors import InputError
from plm.text.tokens import Tokens

SMALL = acoustic_options(
    "demo",
    width=24,
    fine_blocks=1,
    coarse_blocks=1,
    kernel=9,
    front_channels=4,
    batch_seconds=2.5,
    max_epochs=12,
    learning_rate=0.02,
    time_masking=0,
    frequency_masking=0,
    dropout=0.05,
    consistency=0,
)


@pytest.mark.parametrize(
    "changes",
    [
        {"consistency": 0.2},
        {"conformer": True, "width": 32, "average": 3, "learning_rate": 0.008, "max_epochs": 16},
    ],
)
def test_a_model_learns_to_transcribe_unheard_utterances(tones, tmp_path, changes):
    options = replace(SMALL, warp=0.03, **changes)
    history = train_acoustic_model(
        tones.train.cuts, tones.dev.cuts, tones.lexicon, tones.tokens, tmp_path / "m", options
    )
    assert history[0].dev_score > history[-1].dev_score == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    compute_posteriors(tmp_path / "m", tones.dev.cuts, tmp_path / "dev.npz")
    posteriors = read_posteriors(tmp_path / "dev.npz")
    for segment in tones.dev.supervisions:
        heard = [tones.tokens.symbols[t] for t, _ in groupby(posteriors[segment.id].argmax(axis=1)) if t]
        assert "".join(heard) == segment.text.replace("ch", "t͡ʃ").replace(" ", "|")
        assert len(posteriors[segment.id]) == pytest.approx(segment.duration / 0.02, abs=1)


def test_unusable_utterances_are_skipped_and_named(tones, tmp_path, caplog):
    segments = [
        SupervisionSegment("short", "train", 0, 0.07, text="aa i"),  # a, blank, a, |, i
        SupervisionSegment("just fits", "train", 0, 0.09, text="aa i"),
        SupervisionSegment("unknown", "train", 0, 1, text="i zebra"),
        SupervisionSegment("silent", "train", 0, 1),
    ]
    lexicon = {"aa": [("a", "a")], "i": [("i",)]}
    cuts = compute_features(tones.train.recordings, segments, tmp_path / "f", FeatureOptions(8000, 24))
    [example], _ = make_examples(read_cuts(cuts)[0], lexicon, tones.tokens, "cuts")
    assert example.target == [2, 2, 1, 4]
    history = train_acoustic_model(
        cuts, cuts, lexicon, tones.tokens, tmp_path / "m", replace(SMALL, max_epochs=5, stretch=0.5)
    )
    assert all(0 < epoch.train_loss < float("inf") for epoch in history)
    assert all(values.isfinite().all() for values in load_file(tmp_path / "m/weights.safetensors").values())
    assert json.loads((tmp_path / "m/model.json").read_text())["training"]["skipped"]["train"] == {
        "too short for the transcript": 1,
        "a word that the lexicon lacks": 1,
        "no transcript": 1,
    }
    assert "unknown (zebra)" in caplog.text and "too short for the transcript: short" in caplog.text


def test_inputs_that_do_not_fit_are_refused(tones, tmp_path):
    def train(dev=tones.dev.cuts, lexicon=tones.lexicon, tokens=tones.tokens, out=tmp_path / "m"):
        train_acoustic_model(tones.train.cuts, dev, lexicon, tokens, out, SMALL)

    with pytest.raises(InputError, match="no utterance is usable"):
        train(lexicon={"x": [("a",)]})
    with pytest.raises(InputError, match="not among the tokens"):
        train(tokens=Tokens.from_symbols(["<blk>", "|", "a"]))
    with pytest.raises(InputError, match="features differ"):
        train(
            dev=compute_features(
                tones.dev.recordings, tones.dev.supervisions, tmp_path / "f", FeatureOptions()
            )
        )
    with pytest.raises(InputError, match="not an earlier output"):
        train(out=tmp_path)


@pytest.mark.parametrize(
    "bad", [{"preset": "huge"}, {"depth": 3}, {"width": "9"}, {"kernel": 4}, {"hours": -1}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        acoustic_options(**bad)


def test_a_phone_heard_only_in_another_language_is_recognised(tones, tmp_path):
    """The model's own training speech has no `a`. The other language has it, and another name for `t͡ʃ`."""
    own = [one for one in tones.train.supervisions if "a" not in one.text.split()[0]]
    features = FeatureOptions(8000, 24)
    first_words = [fastcopy(one, duration=0.4, text="ich") for one in own]
    cuts = compute_features(tones.train.recordings, first_words, tmp_path / "own", features)
    other = {word: [tuple(p.replace("t͡ʃ", "q") for p in phones)] for word, [phones] in tones.lexicon.items()}
    options, pooled = replace(SMALL, max_epochs=10), [(tones.train.cuts, other)]
    train_acoustic_model(
        cuts, tones.dev.cuts, tones.lexicon, tones.tokens, tmp_path / "m", options, pooled=pooled
    )
    model = load_acoustic_model(tmp_path / "m")
    assert model.tokens == tones.tokens
    outputs = dict(model.cut_posteriors(read_cuts(tones.dev.cuts)[0]))
    for segment in tones.dev.supervisions:
        heard = [tones.tokens.symbols[t] for t, _ in groupby(outputs[segment.id].argmax(axis=1))]
        assert heard.count("a") == segment.text.count("a")


def test_an_interrupted_run_ends_like_a_whole_one(tones, tmp_path, monkeypatch, caplog):
    def run(name):
        options = replace(SMALL, max_epochs=3, average=2, time_masking=0.2)
        train_acoustic_model(
            tones.dev.cuts, tones.dev.cuts, tones.lexicon, tones.tokens, tmp_path / name, options
        )
        return (tmp_path / name / "weights.safetensors").read_bytes()

    def interrupt(self, epoch, original=SimpleCutSampler.set_epoch):
        if epoch == 2:
            raise KeyboardInterrupt
        original(self, epoch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SimpleCutSampler, "set_epoch", interrupt)
        run("broken")
    with caplog.at_level("INFO", "plm"):
        assert run("broken") == run("whole")
    assert "resuming after epoch 2" in caplog.text


def test_every_process_draws_every_batch(tones, tmp_path, monkeypatch):
    def run(name):
        options = replace(SMALL, max_epochs=1)
        return train_acoustic_model(
            tones.train.cuts, tones.dev.cuts, tones.lexicon, tones.tokens, tmp_path / name, options
        )

    alone = run("alone")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert run("ranked") == alone


def test_training_is_eased_from_the_stated_amount_of_speech(tones, tmp_path):
    seconds = sum(one.duration for one in tones.train.supervisions)
    for name, plenty, consistency in (("little", 1.1 * seconds, 0.5), ("much", 0.9 * seconds, 0)):
        options = replace(SMALL, max_epochs=1, consistency=0.5, plenty=plenty / 3600)
        train_acoustic_model(
            tones.train.cuts, tones.dev.cuts, tones.lexicon, tones.tokens, tmp_path / name, options
        )
        recorded = json.loads((tmp_path / name / "model.json").read_bytes())["training"]["options"]
        assert recorded["consistency"] == consistency
