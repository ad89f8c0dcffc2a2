"""The estimate of a run, against sums worked by hand."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from plm.acoustic.hub import download_size
from plm.acoustic.options import acoustic_options
from plm.recipe.estimate import estimate
from plm.recipe.experiment import Experiment
from plm.recipe.settings import Recipe
from plm.recipe.workload import Workload
from plm.text.normalise import Normaliser
from plm.training.speed import Speed

SPEED = Speed(plain=100, training=100, encoding=200)
HOUR = Workload(train=3000, dev=300, test=300, transcripts=40_000)


def estimated(load=HOUR, speed=SPEED, preset="laptop", **acoustic):
    recipe = Recipe(Normaliser("swa"), corpus_dir=Path(), acoustic=acoustic_options(preset, **acoustic))
    return estimate(Experiment("test", recipe, Path(), Path()), load, speed)


def test_an_encoder_is_counted_from_its_configuration_alone(tmp_path):
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "wav2vec2-bert", **sizes}))
    found = estimated(encoder=str(tmp_path), encoder_layers=12)
    weights = 12 * 1024 * (7 * 1024 + 4 * 4096)
    assert found.seconds["encoding"] == pytest.approx(3600 * 50 * 2 * weights / 200e9, rel=0.03)  # attention
    assert found.disk == pytest.approx(3600 * 50 * 1024 + 2 * weights, rel=0.03) and found.download == 0


def test_the_time_follows_the_options_the_material_and_the_machine():
    plain = estimated(hours=10).seconds
    assert estimated(hours=20).seconds["acoustic model"] == pytest.approx(2 * plain["acoustic model"])
    faster = estimated(speed=Speed(200, 200, 400), hours=10).seconds
    assert faster == pytest.approx({part: seconds / 2 for part, seconds in plain.items()})
    more = estimated(HOUR._replace(untranscribed=7200, texts=1e6), hours=10).seconds
    assert "self-training" not in plain and more["self-training"] > plain["acoustic model"]
    assert more["language model"] > 2 * plain["language model"]


def test_only_weights_that_are_not_at_hand_are_downloaded(monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda _, timeout: SimpleNamespace(size=7))
    monkeypatch.setattr(
        "huggingface_hub.try_to_load_from_cache", lambda name, _: name == "we/have" and "path"
    )
    assert (download_size("we/have"), download_size("we/lack")) == (0, 7)
