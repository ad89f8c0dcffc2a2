import json
import random
import shutil
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from plm.errors import InputError
from plm.intent import train
from plm.intent.counts import CountClassifier
from plm.intent.example import Example
from plm.intent.model import IntentModel
from plm.intent.options import IntentOptions
from plm.intent.simulated_errors import Mishearing
from plm.intent.train import train_classifier, train_intents
from plm.lattice import nodes
from plm.lattice.build import sentence_lattice
from plm.lattice.nodes import word_graph
from plm.lm.lattice.batch import make_batch
from plm.lm.lattice.options import LatticeLmOptions
from plm.training import loop
from plm.training.weights import save_weights
from tests.lattice.examples import assert_well_formed, from_arcs, random_lattice

STORED = Path(__file__).with_name("model-v1")
TINY = IntentOptions(units=8, epochs=2, lm=LatticeLmOptions(units=8, text_epochs=2, lattice_epochs=2))


def said(text, label=None, key="u"):
    return Example(key, sentence_lattice(text.split()), label)


def runner_up(word, filler):
    """The best path is the same whatever `word` is."""
    return from_arcs([(0, 1, filler, 0), (1, 2, "the", -0.4), (1, 2, word, -1.1), (2, 3, "now", 0)])


EXAMPLES = [
    Example(f"{word}-{filler}", runner_up(word, filler), word.title())
    for word, filler in product(["music", "weather"], "abcdefghijklmnop")
] + [said("play the music", "Music"), said("how is the weather", "Weather"), said("no label")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    options = replace(TINY, units=16, epochs=25, mishearing=False, counts=False)
    return train_intents(EXAMPLES, tmp_path_factory.mktemp("intents") / "model", options=options)


def test_a_word_that_lost_to_the_best_path_decides(model):
    found = list(model.predict(runner_up(word, "unseen") for word in ["weather", "music"]))
    assert [prediction.label for prediction in found] == ["Weather", "Music"]
    assert all(prediction.probability > 0.7 for prediction in found)


def test_a_prediction_does_not_depend_on_batch_mates(tmp_path):
    model = train_intents(EXAMPLES, tmp_path / "model", options=TINY)
    lattices = [*map(random_lattice, range(20)), "Play the music!", sentence_lattice(["long"] * 300)]
    for lattice, together in zip(
        lattices, IntentModel.load(tmp_path / "model").predict(lattices), strict=True
    ):
        assert next(model.predict(lattice)).probabilities == pytest.approx(together.probabilities, abs=1e-5)


@pytest.mark.parametrize("saves", [1, 3, 5])
def test_a_killed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch, saves):
    whole, real, done = train_intents(EXAMPLES, tmp_path / "whole", options=TINY), loop.save_checkpoint, []

    def save(*args):
        real(*args)
        done.append(args[0])
        if len(done) == saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", save)
    with pytest.raises(KeyboardInterrupt):
        train_intents(EXAMPLES, tmp_path / "broken", options=TINY)
    assert not (tmp_path / "broken").exists()
    resumed = train_intents(EXAMPLES, tmp_path / "broken", options=TINY)
    assert len(done) == 6  # no epoch was repeated
    assert list(resumed.predict(["the music"])) == list(whole.predict(["the music"]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]


def test_held_out_examples_calibrate_the_probabilities():
    examples = [said(word, word) for word in ["yes", "no"] * 20]
    options = replace(TINY, epochs=10, mishearing=False)
    sure, unsure = (
        next(train_classifier(examples, valid * 25, None, options, keep_last=True).predict("yes")).probability
        for valid in (examples[:2], [said("yes", "yes"), said("yes", "no")])
    )
    assert 0.5 < unsure < sure - 0.05


def test_an_utterance_is_held_out_with_all_its_versions():
    examples = [said(text, "ab"[n % 2], str(n)) for text in ("said", "heard") for n in range(2000)]
    kept, held = train._hold_out([*examples, said("once", "rare")], 0)
    assert len(held) == 200
    assert not {example.id for example in kept} & {example.id for example in held}
    assert train._hold_out(examples[:500], 0)[1] == []


def test_one_label_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="different labels, not 1"):
        train_intents([said("a", "x"), said("b")], tmp_path / "model")
    assert not any(tmp_path.iterdir())


def test_mishearing_learns_from_an_utterances_second_version():
    pairs = [("start my playlist", "x"), ("star my play list", "x"), ("rain", "y"), ("something else", "y")]
    mishear = Mishearing([said(text, label) for text, label in pairs])
    assert mishear.heard == {"start": [("star",)], "my": [("my",)], "playlist": [("play", "list")]}
    random.seed(0)
    expected = Counter()
    for _ in range(300):
        assert_well_formed(lattice := mishear(2))
        graph = word_graph(lattice)
        expected.update(dict(zip(graph.words, graph.posterior / 300, strict=True)))
    assert expected["rain"] == pytest.approx(0.94 - 0.28 / 3, abs=0.06)
    assert any("list" in word_graph(mishear(0)).words for _ in range(5))
    for seed in range(50):
        assert_well_formed(Mishearing([Example("u", random_lattice(seed))])(0))


def test_mishearing_pairs_only_files_that_are_parallel():
    rng = random.Random(0)
    words = ["jazz", "rock", "some", "loud", "new", "old", "my", "her", "songs", "tunes"]
    first, second = ([["play", "the", *rng.sample(words, 4)] for _ in range(60)] for _ in range(2))

    def table(name, sentences):
        return [Example(str(i), sentence_lattice(each), "x", name) for i, each in enumerate(sentences)]

    transcripts, heard = table("a", first), table("b", [["pray", *each[1:]] for each in first])
    assert not Mishearing([*transcripts, *table("c", second)]).heard
    assert Mishearing([*transcripts, *table("c", second), *heard]).heard["play"] == [("pray",)] * 60
    commands = [["lights", "on"]] * 60  # all alike, so that no pairing is better than another
    repeated = table("a", commands) + table("b", [[rng.choice(words), "on"] for _ in commands])
    assert len(Mishearing(repeated).transcripts) == 60


def test_the_counts_of_a_lattice_are_the_mean_of_its_paths():
    counts, device = CountClassifier(5, 3), torch.device("cpu")
    torch.nn.init.normal_(counts.table)
    graphs = [word_graph(said(f"a {word} now").lattice) for word in ("the", "music")]
    shares = torch.tensor([-0.4, -1.1]).softmax(0)
    whole = counts(make_batch([word_graph(runner_up("music", "a"))], device))[0]
    torch.testing.assert_close(whole, shares @ counts(make_batch(graphs, device)))


def test_version_1_opens():
    found = list(IntentModel.load(STORED).predict(["play the music", runner_up("weather", "z")]))
    np.testing.assert_allclose([each.probabilities["Music"] for each in found], [0.81124, 0.36248], atol=1e-4)


def test_a_model_cuts_sentences_as_it_was_trained_to(model, plm, tmp_path):
    (tmp_path / "said.csv").write_text("id,text\na,play music˥\nb,play music\n", encoding="utf-8")
    model.save(tmp_path / "new")
    for folder, alike in ((STORED, True), (tmp_path / "new", False)):
        first, second = IntentModel.load(folder).predict(["play music˥", "play music"])
        assert (first.probabilities == pytest.approx(second.probabilities, abs=1e-6)) == alike
    lines = plm("intent", "predict", STORED, tmp_path / "said.csv", "--probability")[1].splitlines()
    assert len(lines) == 2 and lines[0].split()[1:] == lines[1].split()[1:]


def test_mishearing_pairs_a_transcript_with_a_recognisers_capitals():
    mishear = Mishearing([said("start my list", "x"), said("STAR MY LIST", "x")])
    assert mishear.heard["start"] == [("STAR",)]


def test_errors_that_take_a_lattice_past_the_limit_do_not_end_training(monkeypatch):
    monkeypatch.setattr(nodes, "MAX_NODES", 102)
    examples = [said("a " * 100, "x"), said("b", "y")]
    assert len(train_classifier(examples, [], None, TINY).training["history"]) == 2


def test_a_checkpoint_is_not_used_once_ids_pair_other_examples(tmp_path):
    def trained(key, checkpoint):
        examples = [said("start my list", "x"), said("star my list", "x", key), said("rain", "y")]
        return next(train_classifier(examples, [], None, TINY, checkpoint=checkpoint).predict("star"))

    unpaired = trained("other", tmp_path / "checkpoint")
    assert trained("u", tmp_path / "checkpoint") == trained("u", None) != unpaired


@pytest.mark.parametrize(
    ("name", "change"),
    [("intent.json", {"units": 8.0}), ("lm/lattice-lm.json", {"words": []})],
)
def test_a_damaged_description_is_refused(tmp_path, name, change):
    path = shutil.copytree(STORED, tmp_path / "model") / name
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        IntentModel.load(tmp_path / "model")


def test_weights_that_are_not_numbers_are_refused(tmp_path):
    classifier = IntentModel.load(folder := shutil.copytree(STORED, tmp_path / "model")).classifier
    classifier.output.bias.data[0] = torch.nan
    save_weights(folder, classifier)
    with pytest.raises(InputError, match="damaged"):
        IntentModel.load(folder)
